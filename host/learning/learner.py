"""A network that learns, one task after another, on a device."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import reduce
from math import prod
from operator import or_
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.firmware.device import ENTRY_TYPES, Counts, Device
from unfading.firmware.layers.layer import Layer
from unfading.firmware.network import Needs, Rule
from unfading.rtl.errors import UnfadingError

from ..devices import open_device
from ..errors import LearningWarning
from ..networks.architectures import build_network, image_shape
from ..networks.backbone import backbone_inputs
from ..networks.importing.importer import Importer
from ..networks.initial import initial_codes, untrained
from ..networks.pretrained import Pretrained
from ..settings.training import Settings
from .augmentation import augments
from .catalogue import Catalogue, OwnMethods, Plugins
from .deployment import Deployment
from .diagnosis import Watch
from .encoding import as_rows, encode_inputs, encode_labels
from .feeding import Feed
from .protection import protect, start_decay, with_pull
from .rescaling import make_room, shrink
from .samples import Indices, Inputs, Jobs, Rows, make_jobs
from .schedule import SHRINKAGE, Lesson
from .view import LearnerView

#: Told the size of each batch that has been learned.
type Progress = Callable[[int], object]


class Learner(LearnerView):
    """Learns ``outputs`` classes from ``inputs`` features, or from samples of that shape.

    ``device`` is ``"model"``, ``"sim"``, a serial port or an open ``Device``. ``methods`` are your
    own, added to those that ``method=`` names, which may come from the files in ``plugins``. Other
    keywords are settings. ``pretrained`` stands in for the ONNX file that ``network=`` names,
    and a ``body`` is a graph of your own in place of any.
    """

    def __init__(
        self,
        inputs: int | Sequence[int],
        outputs: int,
        *,
        device: str | Device = "model",
        methods: OwnMethods = (),
        plugins: Plugins = (),
        body: Sequence[Layer] = (),
        pretrained: Pretrained | None = None,
        **settings: Any,
    ) -> None:
        catalogue = Catalogue(methods, plugins)
        resolved = catalogue.resolve(Settings, settings)
        self.parts, self.methods = catalogue.parts(resolved.method), catalogue.create(resolved)
        self._take(resolved)
        self.shape = tuple(np.atleast_1d(inputs).tolist())
        pretrained = untrained(body, self.shape, outputs, resolved) if body else pretrained
        #: Kept until the first lesson, whose samples calibrate the file's network for good.
        self._importer = (
            Importer(resolved, self.shape) if resolved.imports and not pretrained else None
        )
        self._has_met_samples = False
        self.pretrained = self._importer.for_raw(None, outputs) if self._importer else pretrained
        network = build_network(self.shape, outputs, self.settings, self.pretrained)
        self.network = replace(network, frozen=self.settings.frozen)
        augments(self)
        self.task, self.steps = 0, 0
        #: How much the device's counters grew in each epoch so far.
        self.epochs: list[Counts] = []
        #: What went wrong, for each task in which something did.
        self.diagnoses: dict[int, str] = {}
        self.lesson: Lesson | None = None
        self.watch = Watch()
        self._output_layer: tuple[tuple[int, int], NDArray[np.int16] | None] | None = None

        with ExitStack() as opened:
            if isinstance(device, str):
                device = opened.enter_context(open_device(device))
            decay = Needs(penalties=self.settings.weight_decay > 0)
            needs = reduce(or_, (method.needs for method in self.methods), decay)
            self.deployment = Deployment(self.network, needs, device, imported=resolved.imports)
            opened.callback(self.deployment.release)
            self._initialise()
            self._opened = opened.pop_all()

    def configure(self, settings: Settings) -> None:
        """Take up settings. The network stays as it was built, but for what is ``frozen``."""
        if settings.frozen != self.network.frozen:
            network = replace(self.network, frozen=settings.frozen)
            self.deployment.rearrange(network)
            self.network = network
        self._take(settings)

    def learn(
        self,
        x: ArrayLike,
        y: ArrayLike,
        *,
        outputs: range | None = None,
        permutation: ArrayLike | None = None,
        progress: Progress | None = None,
        resume: bool = False,
    ) -> None:
        """Train on the current task for ``epochs`` shuffled passes, as the rate anneals.

        Only ``outputs`` take part in the softmax. ``progress`` is told the size of each batch done.
        With ``resume``, go on with the call that a restored snapshot was taken in, if there is one.
        If ``x`` is ``originals[:, permutation]``, saying so spares a board their second upload.
        """
        self._calibrate(x, for_good=True)
        inputs, outputs = self.encode(x), self._active(outputs)
        jobs = given = make_jobs(encode_labels(y, len(inputs), outputs), outputs)
        lesson = self.lesson = (resume and self.lesson) or self._begin(inputs, jobs)
        rows, jobs = lesson.training_set or (Rows(inputs, np.arange(len(inputs))), jobs)
        feed = Feed(self, rows, self._order(permutation))
        period = self._shrink_period()
        for epoch, stretch in lesson.stretches(self.settings, jobs, self.steps, period):
            if epoch == len(lesson.mistakes):
                lesson.mistakes.append(0)
                self.epochs.append(Counts())
            if stretch.shrinks:
                shrink(self, 1 - self.rates[-1] * stretch.annealed * self.settings.shrink * period)
                make_room(self, self.methods)
            for batch in self._batches(stretch.samples):
                self.deployment.load(self.rule(stretch.annealed))
                mistakes, counts = self._train(feed, batch, jobs[batch])
                lesson.mistakes[epoch] += mistakes
                self.epochs[epoch - len(lesson.mistakes)].update(counts)
                if progress:
                    progress(len(batch))
        for method in self.methods:
            method.learned(self, inputs, given)
        self.lesson = self._output_layer = None
        if self.task not in self.diagnoses and (fault := self.watch.diagnose(self, self.methods)):
            self.diagnoses[self.task] = fault
            warnings.warn(fault, LearningWarning, stacklevel=2)

    def predict(
        self, x: ArrayLike, *, outputs: range | None = None, permutation: ArrayLike | None = None
    ) -> NDArray[np.int64]:
        """The likeliest of ``outputs`` for each sample. It changes nothing on the device."""
        self._calibrate(x, for_good=False)
        inputs, outputs = self.encode(x), self._active(outputs)
        predictions = np.empty(len(inputs), np.int64)
        samples = self.device.keep(inputs, self._order(permutation))
        with self._predicting():
            for batch in self._batches(np.arange(len(inputs))):
                jobs = make_jobs(np.full(len(batch), outputs[0]), outputs)
                predictions[batch], _ = self.deployment.run(samples, batch, jobs, train=False)
        return predictions

    def encode(self, x: ArrayLike) -> Inputs:
        """The codes that the device is given for these samples."""
        if self.pretrained and self.pretrained.takes_raw:
            x = self.pretrained.scaled(as_rows(x, prod(self.shape)))
        codes = encode_inputs(x, prod(self.shape))
        if self.settings.network != "resnet18":
            return codes
        if codes.dtype != np.uint8:
            raise UnfadingError("resnet18 takes images of bytes. Give pixels as uint8, 0 to 255.")
        return backbone_inputs(
            codes.view(np.uint8).reshape(-1, *image_shape(self.shape, "resnet18"))
        )

    def output_layer(self) -> NDArray[np.int16] | None:
        """The codes that a method predicts with in place of the last layer's, if any does."""
        now = self.task, self.steps
        if self._output_layer is None or self._output_layer[0] != now:
            offered = (method.output_layer(self) for method in self.methods)
            self._output_layer = now, next((each for each in offered if each is not None), None)
        return self._output_layer[1]

    def remembered(self) -> tuple[Inputs, NDArray[np.int64]] | None:
        """The codes and labels of the samples that a method trains on again, if any method does."""
        offered = (method.remembered(self) for method in self.methods)
        inputs, jobs = next((each for each in offered if each is not None), (None, None))
        return None if inputs is None or jobs is None else (inputs, jobs["label"].astype(np.int64))

    def consolidate(self) -> None:
        """End the current task, and let each method protect what was learned."""
        for method in self.methods:
            method.consolidate(self)
        self.task += 1
        self.watch = Watch()
        protect(self, self.methods)

    @override
    def rule(self, annealed: float = 1) -> Rule:
        rule = with_pull(self, super().rule(annealed), annealed)
        for method in self.methods:
            rule = method.rule(self, rule)
        return rule

    @property
    def kept_bytes(self) -> dict[str, int]:
        """What the methods keep besides the weights, on the host and on the device."""
        memory = self.memory
        regions = [*memory.integrals, *memory.penalties, memory.history]
        regions += [memory.biased_relu] if memory.needs.biased_relus else []
        return {
            "host": sum(each.nbytes for method in self.methods for each in method.state.values()),
            "device": sum(each.size * ENTRY_TYPES[each.memory].itemsize for each in regions),
        }

    @property
    def counts(self) -> Counts:
        """Verdicts, saturations and cycles of all training so far."""
        total = Counts()
        for epoch in self.epochs:
            total.update(epoch)
        return total

    @property
    def awaits_calibration(self) -> bool:
        """Whether it has read an ONNX file, and has had no lesson yet."""
        return self._importer is not None

    def close(self) -> None:
        """Leave the device to others, and close it if this learner opened it."""
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_opened": ExitStack()}

    def _take(self, settings: Settings) -> None:
        self.settings = settings
        for method in self.methods:
            if method.Settings.model_fields:
                method.settings = method.Settings.among(settings.model_extra or {})

    def _calibrate(self, x: ArrayLike, *, for_good: bool) -> None:
        if self._importer and (for_good or not self._has_met_samples) and np.size(x):
            outputs, frozen = self.network.outputs, self.network.frozen
            self.pretrained = self._importer.for_raw(as_rows(x, prod(self.shape)), outputs)
            self.network = replace(self.pretrained.network, outputs=outputs, frozen=frozen)
            self.deployment.rearrange(self.network)
            self._initialise()
            self._importer, self._has_met_samples = None if for_good else self._importer, True

    def _initialise(self) -> None:
        memory, device, rule = self.memory, self.device, self.rule()
        if memory.penalties:  # Later tasks add the pull: find out now if that is too long.
            self.deployment.load(replace(rule, period=1))
        self.deployment.load(rule)
        for layer, region in enumerate(memory.weights):
            device.write(region, initial_codes(self.network, layer, self.settings))
        if self.pretrained:
            starting = self.pretrained.starting_codes(self.network.outputs)
            for region, codes in zip(memory.weights, starting, strict=True):
                device.write(region, codes)
        key = int(self.random("dither").randint(1 << 32, dtype="u4"))
        device.write(memory.registers, [key, 0])
        start_decay(self)
        for method in self.methods:
            method.start(self)

    @contextmanager
    def _predicting(self) -> Iterator[None]:
        top, stand_in = self.memory.weights[-1], self.output_layer()
        with ExitStack() as swapped:
            if stand_in is not None:
                swapped.callback(self.device.write, top, self.device.read(top))
                self.device.write(top, stand_in)
            yield

    def _begin(self, given_inputs: Inputs, given_jobs: Jobs) -> Lesson:
        inputs: Any = given_inputs
        jobs = given_jobs
        for method in self.methods:
            inputs, jobs = method.training_set(self, inputs, jobs)
            if len(inputs) != len(jobs) or jobs.dtype != given_jobs.dtype:
                raise UnfadingError(
                    f"training_set of {method.name} must return a job for each row of inputs, "
                    "in records like those that it is given."
                )
        if inputs is given_inputs and jobs is given_jobs:
            return Lesson(self.steps, None)
        rows = inputs if isinstance(inputs, Rows) else Rows(inputs, np.arange(len(inputs)))
        return Lesson(self.steps, (rows, jobs))

    def _order(self, permutation: ArrayLike | None) -> Indices | None:
        if permutation is None or self.settings.network == "resnet18":
            return None
        if not np.array_equal(np.sort(permutation, axis=None), range(self.network.inputs)):
            raise UnfadingError(
                f"permutation should hold each of {range(self.network.inputs)} once."
            )
        return np.ravel(permutation)

    def _train(self, feed: Feed, batch: Indices, jobs: Jobs) -> tuple[int, Counts]:
        predictions, counts, inputs = feed.train(batch, jobs)
        self.steps += len(jobs)
        self.watch.see(jobs["label"], predictions, counts)
        for method in self.methods:
            method.observe(self, inputs, jobs)
        return int((predictions != jobs["label"]).sum()), counts

    def _shrink_period(self) -> int:
        decay = self.rates[-1] * self.settings.shrink
        return max(round(SHRINKAGE / decay), 1) if decay else 0

    def _batches(self, samples: Indices) -> Iterator[Indices]:
        while len(samples):
            batch, samples = np.split(samples, [self.device.batch])
            yield batch

    def _active(self, outputs: range | None) -> range:
        every = range(self.network.outputs)
        if outputs is None:
            return every
        if not outputs or every[outputs.start : outputs.stop] != outputs:
            raise UnfadingError(f"outputs should be a stretch of {every}, not {outputs}.")
        return outputs
