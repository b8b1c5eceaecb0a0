"""What the device is given when images are shifted and flipped, and how the rate warms up."""

import numpy as np

from unfading.host import Learner, Method


class Spy(Method):
    def start(self, learner):
        self.inputs, self.rates = [], []

    def observe(self, learner, inputs, jobs):
        self.inputs += list(inputs)
        self.rates += [learner.deployment.rule.rates[-1]] * len(jobs)


def spied(x, **settings):
    spy = Spy()
    Learner(x.shape[1:], 2, hidden=4, methods=[spy], **settings).learn(x, np.zeros(len(x)))
    return spy


def test_every_shift_and_flip_occurs_and_no_other():
    x = np.zeros((100, 10, 12, 3), np.uint8)
    x[:, 4, 2] = 1, 2, 3
    images = np.reshape(spied(x, shifts=0.1, flips=True).inputs, (-1, 10, 12, 3))
    _, down, across = np.nonzero((images == [1, 2, 3]).all(axis=-1))
    assert len(down) == 300
    assert set(zip(down, across, strict=True)) == {
        (line, pixel) for line in (3, 4, 5) for pixel in (1, 2, 3, 8, 9, 10)
    }


def test_the_rate_rises_for_at_most_a_quarter_of_the_lesson():
    x = np.ones((400, 4), np.uint8)
    for warm_up, steps in (50, 5), (5000, 10):
        rates = spied(x, warm_up=warm_up, epochs=1, rate=0.1, anneal=1).rates
        np.testing.assert_allclose(rates, np.minimum(np.arange(400) // steps + 1, 10) / 100)
