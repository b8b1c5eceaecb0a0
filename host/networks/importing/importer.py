"""The whole way from the setting ``network`` and some samples to a ``Pretrained`` network."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.errors import UnfadingError
from unfading.sim.probe import Probe

from ...datasets.scaling import Scaling
from ...datasets.summary import some
from ...seeding import generator
from ...settings.training import Settings
from ..pretrained import Pretrained
from .calibration import Calibrated, calibrate
from .inputs import fit_inputs, units
from .outputs import beats_guessing, checked_names, guessed_names

#: Calibration takes this many samples from all over the data, and these that lie farthest out.
_TYPICAL, _EXTREME = 240, 16
#: The core must give the file's answer, or one within this of it in logits, for this share of them.
_NEAR_TIE, _LEAST_AGREEMENT = 0.25, 0.98


class Importer:
    """Reads the file that ``settings.network`` names, for samples of this shape or of its own."""

    def __init__(self, settings: Settings, shape: tuple[int, ...] | None = None) -> None:
        self._path = Path(settings.network)
        if settings.hidden:
            raise UnfadingError("An imported network has its own layers. Leave out --hidden.")
        try:
            from .reading import load_model, own_shape, read_network
        except ModuleNotFoundError as error:
            raise UnfadingError("Importing a network needs: pip install '.[onnx]'") from error
        with self._blamed():
            model = load_model(self._path)
            self.shape = shape = shape or own_shape(model)
            fused = read_network(model, shape)
            self.network, self._units = fused.network, units(fused, settings, shape)
            named = settings.output_labels
            if not named and model.producer_name == "unfading":
                notes = {each.key: each.value for each in model.metadata_props}
                named = json.loads(notes.get("labels", "[]"))
            self._names = checked_names(named, self.network.network.outputs) if named else None

    @property
    def labels(self) -> list[str]:
        """Those of its outputs, for want of any in the data."""
        return list(map(str, self._names or range(self.network.network.outputs)))

    def calibrated(
        self,
        x: np.ndarray,
        y: NDArray[np.int64] | None,
        labels: Sequence[str],
        like: Scaling | None = None,
        *,
        checked: bool = True,
    ) -> Pretrained:
        """The network for rows of raw values like ``x``, with an output for each of the ``labels``.

        ``y`` are the rows' places in those, if known. Its scaling keeps the names of ``like``.
        """
        offset, unit = self._units
        typical = some(np.arange(len(x)) if y is None else np.argsort(y, kind="stable"), _TYPICAL)
        # The loudest features' own extremes, as a sample's largest value would be one feature's.
        ends = np.concatenate([x.min(axis=0), x.max(axis=0)]).reshape(2, -1)
        loudest = np.argsort(-np.abs((ends - offset) / unit).max(axis=0), kind="stable")[:_EXTREME]
        extreme = np.abs(x[:, loudest] - offset[loudest]).argmax(axis=0)
        rows = np.union1d(typical, extreme)
        raw = x[rows].astype(np.float64)
        if not np.isfinite(ends).all():
            raise UnfadingError("The samples hold values that are not finite numbers.")

        like = like or Scaling(shape=self.shape)
        network, scaling, input_scale = fit_inputs(self.network, offset, unit, raw, like)
        with self._blamed(), np.errstate(over="raise", invalid="raise"):
            result = calibrate(network, (raw - scaling.offset) / scaling.spread, input_scale)
            if checked:
                _check_agreement(result, scaling.codes(raw))
        answers, outputs = result.logits.argmax(axis=1), result.network.outputs
        y = None if y is None else y[rows]
        names = self._names or guessed_names(labels, outputs, y, answers)
        knows = y is None or beats_guessing(names, [labels[each] for each in y], answers)
        made = Pretrained(
            result.network, result.codes, result.paces, names, scaling, result.gain, knows
        )
        return made.answering(labels)

    def for_raw(self, x: np.ndarray | None, outputs: int) -> Pretrained:
        """The same for a learner that is given raw values and numbers for labels."""
        rows = self.made_up_samples() if x is None else x
        labels = list(map(str, range(outputs)))
        return replace(self.calibrated(rows, None, labels, checked=x is not None), takes_raw=True)

    def made_up_samples(self) -> np.ndarray:
        """For want of real ones: bytes for an image, and otherwise what a network is usually
        given, which is numbers of about one. They have every contrast up to that."""
        random, (offset, unit) = generator(0, "calibration"), self._units
        noise = random.random_sample((_EXTREME, prod(self.shape)))
        noise *= np.arange(1, _EXTREME + 1)[:, None] / _EXTREME
        noise[::2] = noise[::2].max(axis=1, keepdims=True) * (noise[::2] > noise[::2].mean())
        if len(self.shape) == 3:
            return (noise * 256).astype(np.uint8)
        return offset + unit * 4 * (noise - noise.mean(axis=1, keepdims=True))

    @contextmanager
    def _blamed(self) -> Iterator[None]:
        try:
            yield
        except UnfadingError as error:
            raise UnfadingError(f"Cannot import {self._path}: {error}") from error.__cause__
        except (FloatingPointError, OverflowError) as error:
            raise UnfadingError(
                f"Cannot import {self._path}: its values overflow on these samples. Check "
                "input_mean and input_std."
            ) from error


def _check_agreement(result: Calibrated, codes: NDArray[np.int16]) -> None:
    """Sixteen bits a layer can be too few, as where some channels are far louder than others."""
    (logits,) = Probe(result.network, result.codes).activations(codes, slice(-1, None))
    chosen = np.take_along_axis(result.logits, logits.argmax(axis=1, keepdims=True), axis=1)
    agreement = np.mean(result.logits.max(axis=1, keepdims=True) - chosen <= _NEAR_TIE)
    if agreement < _LEAST_AGREEMENT:
        raise UnfadingError(
            f"in 16 bits it gives its own answer for only {agreement:.0%} of the samples. Check "
            "input_mean and input_std, and look for glitches in the data."
        )
