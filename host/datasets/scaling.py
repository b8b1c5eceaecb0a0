"""Brings a user's features to the size that the core learns well from."""

import warnings
from collections.abc import Sequence
from math import prod
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from unfading.rtl.errors import UnfadingError
from unfading.rtl.formats import ACTIVATION_POINT, WORD_MAX, WORD_MIN

from ..errors import LearningWarning
from .raw_data import RawData, is_series
from .screening import screen
from .series import Learned
from .shapes import flattened
from .summary import Floats, Summary, parts

_ONE = 1 << ACTIVATION_POINT
#: The inputs that the core can hold.
LEAST, MOST = WORD_MIN / _ONE, WORD_MAX / _ONE
#: A feature that is rarely far from its mean is scaled to at most this part of that range.
_HEADROOM = 8
#: A value is held within this share of the range seen outside that range, or so many spreads.
_MARGIN, _LEAST_MARGIN = 1 / 2, 3
#: It is worth a warning when a value lay this many times the allowed range outside it.
_FAR = 2
#: A feature keeps its scaling while that is off by less than this share of its spread.
_TOLERANCE = 1 / 4
#: A feature is compressed where its deviation is this many times that of the quieter classes. Its
#: spread is then so many of theirs, and its inputs are held within the last figure.
_TOO_LOUD, _QUIET_REACH, _COMPRESSED_MOST = 16, 2, 6


class Scaling(BaseModel):
    """The network's input is ``(feature - offset) / spread``, to the nearest 1/256."""

    #: Of one sample: `(features,)`, `(steps, channels)` or `(height, width, channels)`.
    shape: tuple[int, ...]
    #: The names of the features or of a series' channels, if they came from a table.
    columns: tuple[str, ...] | None = None
    #: This and the rest are for each feature, or one for all. A channel's steps share theirs.
    offset: list[float] = [0.0]
    spread: list[float] = [_ONE]
    #: Where true, an input beyond 1 gives way to its fourth root, so that the quiet classes stay
    #: apart beside far louder ones.
    compressed: list[bool] = [False]
    #: The inputs are held between these, so that a glitch cannot drown the other features.
    least: list[float] = [LEAST]
    most: list[float] = [MOST]
    #: The most steps that a series had before it was brought to that shape.
    longest: int = 0

    @classmethod
    def fit(
        cls, data: RawData, y: NDArray[np.int64], *, keep: bool = False, alike: bool = False
    ) -> tuple[Self, Summary, NDArray[np.bool_]]:
        """The scaling for a learner's first data; what that data is like; and its sound rows.

        Pixels keep their zeros, which cost the device nothing. All else is standardised, each
        feature by itself or all ``alike``, and a series always channel by channel. Glitches are
        passed over, unless told to ``keep`` them.
        """
        scaling = cls(shape=data.x.shape[1:], columns=data.columns).including(data)
        x = scaling.rows(data)
        screened = screen(x, y, int(y.max()) + 1, keep=keep, channels=scaling.channels)
        seen, sound = screened.summary, screened.sound
        if not sound.any():
            raise UnfadingError(f"{data.origin} holds only glitches, such as {x[0, 0]:g}.")
        x = x if sound.all() else x[sound]
        like_an_image = x.shape[1] >= 64 and x.max() >= 128 and (x.min(axis=0) == 0).mean() > 0.5
        is_image = like_an_image or (x.dtype == np.uint8 and len(scaling.shape) > 1)
        if scaling.of_series:
            scaling = scaling._with(*_suiting(seen, keep))
        elif not (is_image and _are_bytes(x)):
            scaling = scaling._with(*_suiting(seen.alike() if alike else seen, keep))
        return scaling.following(seen, keep=keep), seen, sound

    def including(self, data: RawData) -> Self:
        """The same, once these samples are learned too."""
        if data.spans is None:
            return self
        longest = int((data.spans["end"] - data.spans["first"]).max())
        return self.model_copy(update={"longest": max(longest, self.longest)})

    def following(self, seen: Summary, *, keep: bool = False, fixed: bool = False) -> Self:
        """The scaling that suits all that has been ``seen``. If ``fixed``, only its bounds move."""
        seen, new = seen.alike() if len(self.offset) == 1 else seen, self
        overall = seen.overall()
        still_pixels = self.of_pixels and overall.low[0] >= -_ONE and overall.high[0] <= 2 * _ONE
        if not (fixed or still_pixels):
            old = np.array(self.offset), np.array(self.spread), np.array(self.compressed)
            wanted = _suiting(seen, keep)
            off = np.maximum(abs(wanted[0] - old[0]), abs(wanted[1] - old[1]))
            moves = (off > _TOLERANCE * np.minimum(wanted[1], old[1])) | (wanted[2] != old[2])
            new = self._with(*(np.where(moves, *pair) for pair in zip(wanted, old, strict=True)))
        low, high = new._unbounded(overall.low), new._unbounded(overall.high)
        margin = np.inf if keep else np.maximum((high - low) * _MARGIN, _LEAST_MARGIN)
        reach = np.where(new.compressed, _COMPRESSED_MOST, np.inf)
        bounds = np.maximum(-reach, LEAST), np.minimum(reach, MOST)
        least, most = np.floor(low - margin).clip(*bounds), np.ceil(high + margin).clip(*bounds)
        return new.model_copy(update={"least": least.tolist(), "most": most.tolist()})

    @property
    def of_series(self) -> bool:
        """Whether a sample is a series, whose ``shape`` is ``(steps, channels)``."""
        return is_series(self.shape)

    @property
    def channels(self) -> int | None:
        """Those of a series."""
        return self.shape[1] if self.of_series else None

    @property
    def series(self) -> Learned | None:
        """What later series are made like."""
        steps = self.shape[0]
        return Learned(steps, self.channels, self.longest or steps) if self.channels else None

    @property
    def of_pixels(self) -> bool:
        """Whether a byte is its own code."""
        return (self.offset, self.spread) == ([0], [_ONE])

    @property
    def names(self) -> Sequence[str]:
        """What to call each feature in a message."""
        quoted = [f"'{name}'" for name in self.columns or ()]
        if self.channels:
            return [*(quoted or (f"channel {n}" for n in range(self.channels)))] * self.shape[0]
        return quoted or [f"feature {n}" for n in range(prod(self.shape))]

    def powers(self, seen: Summary) -> Floats:
        """For each class with samples, about the mean sum of the squares of a sample's inputs."""
        distance = np.sqrt(seen.variance + np.square(seen.mean - self.offset))
        reach = np.abs([self.least, self.most]).max(axis=0)
        typical = np.minimum(self._unbounded(self.offset + distance), reach)
        return np.square(typical).sum(axis=1)[seen.count > 0]

    def rows(self, data: RawData) -> np.ndarray:
        """A row of raw features for each sample."""
        x = flattened(data, self.shape)
        if x.dtype.kind == "f" and max(-float(x.min()), float(x.max())) > 1e100:
            raise UnfadingError(f"{data.origin} has values beyond 1e100. Remove or rescale them.")
        return x

    def codes(self, x: Floats) -> NDArray[np.int16]:
        """What the device is given for these rows of raw features."""
        return np.rint(self._unbounded(x).clip(self.least, self.most) * _ONE).astype(np.int16)

    def features(self, codes: NDArray[np.integer]) -> Floats:
        """The raw features that give these codes."""
        inputs = codes / _ONE
        if any(self.compressed):
            cube = np.maximum(np.abs(inputs) * np.square(inputs), 1)
            inputs = np.where(self.compressed, inputs * cube, inputs)
        return inputs * self.spread + self.offset

    def apply(self, data: RawData) -> NDArray[np.uint8] | NDArray[np.float32]:
        """Inputs for a ``Learner``. Warns of any that lay far outside what it has seen."""
        x = flattened(data, self.shape)
        if self.of_pixels and _are_bytes(x):
            return x.astype(np.uint8, copy=False)
        if self.of_pixels and np.abs(x).max() <= 1:
            raise UnfadingError(
                f"The pixels of {data.origin} are at most 1, but this learner's run from 0 to 255. "
                "Multiply them by 255."
            )
        inputs, clipped = np.empty(x.shape, np.float32), np.zeros(x.shape[1], np.int64)
        least, most = np.array(self.least), np.array(self.most)
        room = _FAR * (most - least)
        lowest, highest = np.maximum(least - room, LEAST), np.minimum(most + room, MOST)
        for rows, part in parts(x):
            scaled = np.rint(self._unbounded(part) * _ONE) / _ONE
            inputs[rows] = scaled.clip(least, most)
            clipped += ((scaled < lowest) | (scaled > highest)).sum(axis=0)
        if clipped.any():
            warnings.warn(self._clipping(data, clipped), LearningWarning, stacklevel=2)
        return inputs

    def _with(self, offset: Floats, spread: Floats, compressed: np.ndarray) -> Self:
        values = {"offset": offset, "spread": spread, "compressed": compressed}
        return self.model_copy(update={name: each.tolist() for name, each in values.items()})

    def _unbounded(self, x: Floats) -> Floats:
        inputs = (x - self.offset) / self.spread
        if not any(self.compressed):
            return inputs
        # Unlike a logarithm, a square root has the same bits on every machine.
        roots = np.copysign(np.sqrt(np.sqrt(np.abs(inputs))), inputs)
        return np.where((np.abs(inputs) > 1) & self.compressed, roots, inputs)

    def _clipping(self, data: RawData, clipped: NDArray[np.int64]) -> str:
        worst, bounds = int(clipped.argmax()), np.multiply([self.least, self.most], _ONE)
        low, high = (each[worst % len(each)] for each in self.features(bounds))
        return (
            f"Values of {data.origin} were clipped ({clipped.sum():,}), most often in "
            f"{self.names[worst]}, which this learner holds from {low:.4g} to {high:.4g}. "
            "They may be glitches, or in other units."
        )


def _suiting(seen: Summary, keep: bool) -> tuple[Floats, Floats, NDArray[np.bool_]]:
    """Each feature's offset and spread, and whether it is compressed."""
    overall, quiet = seen.overall(), seen.quiet_core()
    farthest = np.maximum(overall.high - overall.mean, overall.mean - overall.low)
    spread = np.maximum(np.sqrt(overall.variance), farthest * _HEADROOM / MOST)
    # A feature that has not varied yet has only its size to go by.
    constant = (overall.low == overall.high) | (spread == 0)
    spread = np.where(constant, np.maximum(np.abs(overall.low), 1), spread)

    deviation = np.sqrt(quiet.variance)
    compressed = (quiet.low < quiet.high) & (spread > _TOO_LOUD * deviation) & (deviation > 0)
    compressed &= not keep
    offset = np.where(compressed, quiet.mean, overall.mean)
    return offset, np.where(compressed, _QUIET_REACH * deviation, spread), compressed


def _are_bytes(x: np.ndarray) -> bool:
    return x.dtype == np.uint8 or all(
        (part == np.rint(part).clip(0, 255)).all() for _, part in parts(x)
    )
