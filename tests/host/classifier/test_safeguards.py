"""What would harm a learner is refused, and what was interrupted or unwanted is taken back."""

import warnings

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from weeks import clouds, lived, score, stored

from unfading.host import (
    Classifier,
    LearningWarning,
    Predictor,
    UnfadingError,
    open_device,
)
from unfading.host.cli import main

pytestmark = pytest.mark.filterwarnings(
    "error::unfading.host.LearningWarning", "ignore::sklearn.exceptions.ConvergenceWarning"
)


def test_a_lesson_that_the_data_ends_resumes_from_every_batch(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    week, stops = clouds(range(3), 200, 1), 0
    while not (tmp_path / "broken/learner.safetensors").exists():
        with Classifier(tmp_path / "broken", checkpoint_seconds=0) as classifier:
            try:
                classifier.learn_task(*week, progress=interrupt)
            except KeyboardInterrupt:
                stops += 1
    with Classifier(tmp_path / "whole") as whole, Classifier(tmp_path / "broken") as broken:
        whole.learn_task(*week)
        assert stops > 20 and broken.learner.weights_sha256() == whole.learner.weights_sha256()
        assert broken.learner.epochs == whole.learner.epochs


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda x: x * 1000, r"'f0' runs from .*likewise 'f3'"),
        (lambda x: x / 1000, "'f0' runs from"),
        (lambda x: x * np.where(np.arange(20) == 7, 1000, 1), r"before: 'f7' runs from [^;]*$"),
        (lambda x: x + np.where(np.arange(20) == 7, 273, 0), r"before: 'f7' runs from [^;]*$"),
    ],
)
def test_a_week_in_the_wrong_units_is_stopped(tmp_path, change, named):
    def table(x, y):
        return pandas.DataFrame(x).add_prefix("f").assign(label=y)

    x, y = clouds(range(4), 100, 2)
    with Classifier(tmp_path) as classifier:
        classifier.learn_task(table(*clouds(range(4), 100, 1)))
        before = stored(tmp_path)
        for learn in classifier.learn, classifier.learn_task:
            with pytest.raises(UnfadingError, match=named):
                learn(table(change(x), y))
    assert stored(tmp_path) == before
    with Classifier(tmp_path, allow="shift,damage", epochs=1) as classifier:
        assert classifier.learn_task(table(change(x), y))


def test_a_new_class_may_lie_anywhere_and_known_ones_may_drift(taught):
    x, y = clouds([4], 100, 3)
    drifted = [(1.5 * x + 1, y) for x, y in (clouds(range(4), 100, seed) for seed in (2, 4))]
    assert lived(taught, drifted[:1], drifted[1]) > 0.85
    assert lived(taught, [(x + 100, y)], (x + 100, y)) == 1


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("spoil", "settings"),
    [
        (lambda x, y: (x, (y + 1) % 4), {}),
        (lambda x, y: (x, np.random.RandomState(0).permutation(y)), {}),
        (lambda x, y: (x[::-1], y), {"rate": 0.2}),
        (lambda x, y: (x, np.array([1, 0, 2, 3])[y]), {}),
        (lambda x, y: (1000 * x, y), {"allow": "shift"}),
    ],
    ids=["labels swapped", "labels shuffled", "rows reversed", "two swapped", "other units"],
)
def test_a_task_that_ruins_the_learner_is_not_saved(taught, stream, spoil, settings):
    (x, y), before = clouds(range(4), 150, 2), stored(taught)
    quietly = warnings.catch_warnings(action="ignore", category=LearningWarning)
    with quietly, Classifier(taught, **settings) as classifier:
        with pytest.raises(UnfadingError, match="would ruin the learner"):
            (classifier.learn if stream else classifier.learn_task)(*spoil(x, y))
        assert score(classifier, x, y) > 0.85
    assert stored(taught) == before and not (taught / "checkpoint.safetensors").exists()


@pytest.mark.filterwarnings("ignore:In task")
def test_data_with_little_to_learn_is_no_damage(tmp_path):
    random = np.random.RandomState(0)
    with Classifier(tmp_path) as classifier:
        for rows in 60, 60, 1000:
            x, y = clouds(range(2), rows, rows + classifier.labels.count("0"))
            assert classifier.learn_task(random.normal(x, 12), y)


def test_swapped_labels_are_noticed_without_exemplars(tmp_path):
    x, y = clouds(range(4), 100, 2)
    with pytest.raises(UnfadingError, match="as if swapped"):
        lived(tmp_path, [clouds(range(4), 100, 1), (x, (y + 1) % 4)], (x, y), method="ewc")


def test_forgotten_classes_may_be_taught_again(tmp_path):
    weeks = [clouds(classes, 100, 1) for classes in (range(3), range(3, 6), range(6))]
    assert lived(tmp_path, weeks, clouds(range(6), 100, 2), method="sgd") > 0.8


def test_a_ruinous_chunk_takes_no_good_ones_with_it(taught):
    x, y = clouds(range(4), 150, 3)
    with Classifier(taught, checkpoint_seconds=3600) as classifier:
        for label in 4, 5:
            classifier.learn(*clouds([label], 50, label))
        with pytest.raises(UnfadingError, match="without the latest 600 samples"):
            classifier.learn(x, (y + 1) % 4)
        assert len(classifier.labels) == 6


def test_new_units_can_replace_the_old(tmp_path):
    (x, y), test = clouds(range(4), 150, 1), clouds(range(4), 200, 3)
    lived(tmp_path, [(1000 * x, y)], (1000 * x, y))
    with pytest.raises(UnfadingError, match="would all look alike"):
        lived(tmp_path, [clouds(range(4), 150, 2)], test, allow="shift")
    assert lived(tmp_path, [clouds(range(4), 150, 2)], test, allow="shift,damage") > 0.9


def test_many_new_classes_are_no_damage(taught):
    assert lived(taught, [clouds(range(4, 40), 40, 2)], clouds(range(40), 50, 3)) > 0.45


def test_the_last_task_can_be_taken_back(taught):
    before, undo = stored(taught), ["learn", str(taught), "--undo"]
    lived(taught, [clouds([4], 50, 2)], clouds([4], 5, 3))
    assert "Tasks: 1; classes: 4" in CliRunner().invoke(main, undo).stdout
    assert stored(taught) == before and (taught / "undone.safetensors").exists()
    assert "nothing to go back to" in CliRunner().invoke(main, undo).stderr

    with Classifier(taught, checkpoint_seconds=0) as classifier:
        for seed in range(3):
            classifier.learn(*clouds([4], 20, seed))
        classifier.consolidate()
        classifier.undo()
        assert len(classifier.labels) == 4
    assert stored(taught) == before


def test_undo_after_an_interruption_drops_only_the_unfinished_task(taught):
    def interrupt(_):
        raise KeyboardInterrupt

    lived(taught, [clouds([4], 50, 2)], clouds([4], 5, 3))
    before = stored(taught)
    with pytest.raises(KeyboardInterrupt), Classifier(taught) as classifier:
        classifier.learn_task(*clouds([5], 50, 2), progress=interrupt)
    assert "an unfinished task" in CliRunner().invoke(main, ["learn", str(taught), "--undo"]).stdout
    assert stored(taught) == before and not (taught / "checkpoint.safetensors").exists()


def test_data_that_was_just_added_is_recognised(taught, tmp_path):
    np.savez(week := tmp_path / "week.npz", *clouds([4], 50, 2))
    command = ["learn", str(taught), "--data", str(week)]
    assert "Classes found (1): 4 (50)" in CliRunner().invoke(main, command).stdout
    before, again = stored(taught), CliRunner().invoke(main, command)
    assert (again.exit_code, stored(taught)) == (0, before)
    assert "was not added" in again.stdout and "Task 2:" in again.stdout
    assert "Task 3:" in CliRunner().invoke(main, [*command, "--set", "allow=repeat"]).stdout


def test_the_advice_to_lower_the_weight_point_can_be_followed(taught):
    with Classifier(taught) as classifier:
        before, point = classifier.learner.weights(), classifier.learner.settings.weight_point
    with Classifier(taught, weight_point=point - 1) as classifier:
        for old, new in zip(before, classifier.learner.weights(), strict=True):
            assert np.abs(new - old).max() <= 2.0**-point
        classifier.learn_task(*clouds([4], 100, 2))
        assert score(classifier, *clouds(range(5), 100, 3)) > 0.8
    with pytest.raises(UnfadingError, match="cannot rise"):
        Classifier(taught, weight_point=point)


def test_repeats_are_not_copied(tmp_path):
    def interrupt(_):
        raise KeyboardInterrupt

    images = np.random.RandomState(0).randint(256, size=(3000, 16, 16), dtype=np.uint8)
    with Classifier(tmp_path, epochs=1, hidden=8, checkpoint_seconds=0) as classifier:
        classifier.learn_task(images[:400], np.arange(400) % 100)
        with pytest.raises(KeyboardInterrupt):
            classifier.learn_task(images, np.full(3000, 100), progress=interrupt)
    copied = 100 * images.nbytes
    assert (tmp_path / "checkpoint.safetensors").stat().st_size < copied / 10


def test_a_predictor_on_a_classifiers_device_leaves_it_whole(taught, tmp_path):
    (x, y), other = clouds(range(4), 100, 2), clouds([7, 8], 50, 3)
    lived(tmp_path / "other", [other], other)
    with open_device() as device, Classifier(taught, device=device) as classifier:
        before = classifier.predict(x)
        with Predictor(tmp_path / "other", device=device) as predictor:
            for _ in range(2):
                assert score(predictor, *other) > 0.95
                assert classifier.predict(x).tolist() == before.tolist()
            classifier.learn_task(x, y)
        with Classifier(tmp_path / "alone") as alone:
            alone.learn_task(*clouds(range(4), 150, 1))
            alone.learn_task(x, y)
            assert alone.learner.weights_sha256() == classifier.learner.weights_sha256()


def test_learn_takes_a_plug_in_and_never_imports_it_by_itself(tmp_path):
    plugin, folder = tmp_path / "mine.py", str(tmp_path / "learner")
    plugin.write_text(
        "from unfading.host import Method\n"
        "class Mine(Method):\n"
        "    class Settings(Method.Settings):\n"
        "        mine_size: int = 1\n"
        "    def consolidate(self, learner):\n"
        "        print('size', self.settings.mine_size)\n"
    )
    weeks = [str(tmp_path / f"{n}.npz") for n in range(2)]
    for seed, week in enumerate(weeks):
        np.savez(week, *clouds(range(3), 30, seed))
    invoke, given = CliRunner().invoke, ["--plugin", str(plugin)]
    first = ["learn", folder, "--data", weeks[0], "--method", "replay+mine", "--set", "mine_size=5"]
    assert "size 5" in invoke(main, [*first, *given]).stdout
    assert "--plugin" in invoke(main, ["learn", folder, "--data", weeks[1]]).stderr
    assert "size 5" in invoke(main, ["learn", folder, "--data", weeks[1], *given]).stdout
    assert invoke(main, ["predict", folder, weeks[0]]).exit_code == 0
