"""Makes samples of one length, ``x[sample, step, channel]``, of recordings of any length."""

import os
import warnings
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from unfading.rtl.config import LIMITS
from unfading.rtl.errors import UnfadingError

from ..errors import LearningWarning
from ..settings.reading import Reading
from .raw_data import SPAN, Break, RawData, are_recordings, check_size
from .wording import listed_names

type Indices = NDArray[np.intp]

#: An array is ``x[sample, channel, step]`` if its last axis is so many times the one before it,
#: and has at least so many entries.
_LOPSIDED, _MANY_STEPS = 8, 32
#: A recording to label that is so many times as long as any learned holds several samples. And one
#: to learn that is so many times as long as the others is no sample like them.
_SEVERAL, _UNLIKE = 2, 4
#: Whole recordings longer than this are more likely to want a window.
_MOST_STEPS = 1000
_VALUES_AT_ONCE = 1 << 20


@dataclass(frozen=True)
class Learned:
    """What the series of a learner are like."""

    steps: int
    channels: int
    #: The most steps that any had as it was recorded.
    longest: int


@dataclass(frozen=True, eq=False)
class _Pieces:
    """Runs of consecutive steps."""

    first: Indices
    lengths: Indices

    @classmethod
    def between(cls, begins: NDArray[np.bool_]) -> _Pieces:
        first = np.flatnonzero(begins)
        return cls(first, np.diff(first, append=len(begins)))

    def holding(self, steps: Indices) -> Indices:
        """The piece that each of these steps is in."""
        return self.first.searchsorted(steps, "right") - 1

    def cut(self, chosen: NDArray[np.bool_], window: int, hop: int | None) -> _Pieces:
        """The chosen ones give way to their windows."""
        hop = hop or window
        counts = np.where(chosen, np.maximum((self.lengths - window) // hop + 1, 0), 1)
        check_size("The windows", 8 * int(counts.sum()))
        source = np.repeat(np.arange(len(counts)), counts)
        nth = np.arange(len(source)) - (np.cumsum(counts) - counts)[source]
        lengths = np.where(chosen, window, self.lengths)[source]
        return _Pieces(self.first[source] + hop * nth, lengths)


def as_samples(data: RawData, reading: Reading, learned: Learned | None, labelled: bool) -> RawData:
    """What a reader gave, as samples. Unless ``labelled``, they are to be predicted."""
    x, wants = data.x, reading.wants_series
    if reading.hop and not (reading.window or learned):
        raise UnfadingError("hop is the distance between windows. Set window too.")
    if reading.window and not wants:
        raise UnfadingError(
            "window cuts series, but this learner's samples are none. Leave it out, or choose a "
            "new folder and leave out series=false."
        )
    if x.ndim == 1 and wants is False:
        raise UnfadingError(
            f"{data.origin} holds series, or images of different sizes. Give data like that which "
            "was learned, or choose a new folder and leave out series=false."
        )
    if x.ndim == 3 and not (x.dtype != np.uint8 if wants is None else wants):
        return replace(data, x=x[..., None])
    if x.ndim in (1, 3):
        return _of_series(_steps_first(data, reading, learned), reading, learned, labelled)
    are_steps = data.decided.get("series") or bool(reading.window)
    if learned and not data.columns:
        are_steps = x.shape[1] == learned.channels
    if x.ndim == 2 and are_steps and wants is not False:
        return _of_rows(data, reading, learned, labelled)
    data = replace(data, breaks=None, starts=None, files=None) if x.ndim == 2 else data
    if learned and x.shape[1:] == (learned.steps * learned.channels,):
        data = replace(data, x=x.reshape(len(x), learned.steps, -1))
        return _of_series(data, reading, learned, labelled)
    has_a_series_a_row = x.ndim == 2 and wants and (learned is None or learned.channels == 1)
    if has_a_series_a_row:
        return _of_series(replace(data, x=x[..., None]), reading, learned, labelled)
    if x.ndim > 3 and wants and learned is None:
        raise UnfadingError(
            f"The samples of {data.origin} have shape {x.shape[1:]}, so they are no series. "
            "Give x[sample, step, channel], or leave out window and series."
        )
    return data


def places(data: RawData) -> dict[str, np.ndarray]:
    """Each series' ``start``, and its ``time``, which is None without a clock."""
    if data.starts is None:
        raise UnfadingError(f"The samples of {data.origin} are no series. Call predict instead.")
    times = np.full(len(data.x), None) if data.times is None else data.times
    return {"start": data.starts, "time": times}


def _steps_first(data: RawData, reading: Reading, learned: Learned | None) -> RawData:
    if data.x.ndim == 1:
        return data
    _, middle, last = data.x.shape
    if learned and (middle == learned.channels) != (last == learned.channels):
        is_turned = middle == learned.channels
    elif reading.channels:
        is_turned = reading.channels == "first"
    else:
        is_turned = last > _LOPSIDED * middle and last >= _MANY_STEPS
    if not is_turned:
        return data
    return replace(data, x=data.x.swapaxes(1, 2)).noting(
        "The channels came first, and are put last (channels=last leaves them)"
    )


def _of_series(data: RawData, reading: Reading, learned: Learned | None, labelled: bool) -> RawData:
    """Each entry of ``x`` is a recording."""
    x = data.x
    steps = np.concatenate(list(x)) if x.ndim == 1 else x.reshape(-1, x.shape[2])
    lengths = np.array([len(each) for each in x]) if x.ndim == 1 else np.full(len(x), x.shape[1])
    recordings = pieces = _Pieces(np.cumsum(lengths) - lengths, lengths)
    if reading.window and not (learned and (lengths == learned.steps).all()):
        pieces = recordings.cut(np.ones(len(x), bool), reading.window, reading.hop)
        data = _noting_short(data, lengths, reading.window, labelled)
    source = recordings.holding(pieces.first)
    samples = replace(data, x=np.empty(len(x))).rows(source)
    samples = replace(samples, starts=pieces.first - recordings.first[source])
    if x.ndim == 3 and reading.wants_series is None:
        samples = samples.noting("Read as series (series=false reads grey images)")
    return _finished(samples, steps, pieces, source, reading, learned)


def _of_rows(data: RawData, reading: Reading, learned: Learned | None, labelled: bool) -> RawData:
    """Each row of ``x`` is a step."""
    count, window = len(data.x), reading.window
    breaks = np.zeros(count, np.int8) if data.breaks is None else data.breaks
    begins = breaks == Break.RECORDING
    for each in data.y, data.is_test, data.keys if reading.group else None:
        begins[1:] |= False if each is None else each[1:] != each[:-1]
    begins[0] = True
    blocks, gaps = _Pieces.between(begins), breaks == Break.GAP

    # A gap does not make two of a recording that is one sample.
    if learned and not window:
        gaps &= np.repeat(blocks.lengths >= _SEVERAL * learned.longest, blocks.lengths)
    elif not window and data.y is not None:
        gaps &= not are_recordings(blocks.lengths, len(np.unique_values(data.y[blocks.first])))
    recordings = _Pieces.between(begins | gaps)
    lengths = recordings.lengths
    data = _noting_short(data, lengths, window or 2, labelled)
    pieces = _Pieces(recordings.first[lengths > 1], lengths[lengths > 1])
    if window:
        pieces = recordings.cut(np.ones(len(lengths), bool), window, reading.hop)
    elif learned and not labelled:
        pieces = pieces.cut(
            pieces.lengths >= _SEVERAL * learned.longest, learned.longest, reading.hop
        )
    elif not reading.length:
        _refuse_unlike(data, pieces.lengths, learned)
    if gaps.any():
        data = data.noting(f"Gaps in time: {gaps.sum():,} (gap=N sets the longest step)")
    starts = np.arange(count) if data.starts is None else data.starts
    samples = replace(data, starts=starts, breaks=None).rows(pieces.first)
    return _finished(samples, data.x, pieces, recordings.holding(pieces.first), reading, learned)


def _noting_short(data: RawData, lengths: Indices, least: int, labelled: bool) -> RawData:
    """Say how many recordings have under ``least`` steps. It is an error if all have."""
    if (short := lengths < least).all():
        raise UnfadingError(
            f"In {data.origin}, no recording has {least:,} steps: the longest has "
            f"{lengths.max():,}, up to a gap in time or a change of label or subject. Give longer "
            "ones, set a shorter window, or allow longer steps of the clock with --set gap=N."
        )
    if not short.any():
        return data
    if labelled and data.y is not None:
        y = data.y if len(data.y) == len(lengths) else data.y[np.cumsum(lengths) - lengths]
        if len(lost := np.setdiff1d(y, y[~short])):
            message = f"In {data.origin}, no recording of {listed_names(lost)} has {least:,} steps"
            warnings.warn(f"{message}, so all are passed over.", LearningWarning, stacklevel=2)
    return data.noting(f"Passed over: {short.sum():,} recordings (fewer than {least:,} steps)")


def _refuse_unlike(data: RawData, lengths: Indices, learned: Learned | None) -> None:
    usual, longest = int(np.median(lengths)), int(lengths.max())
    if learned and longest > _UNLIKE * learned.longest:
        raise UnfadingError(
            f"The recordings in {data.origin} have up to {longest:,} steps, but those learned had "
            f"at most {learned.longest:,}. Cut them into samples with --set "
            f"window={learned.longest}. If each is one sample, add --set length={learned.steps}."
        )
    if not learned and longest > min(_UNLIKE * usual, _MOST_STEPS):
        raise UnfadingError(
            f"The recordings in {data.origin} have up to {longest:,} steps, and usually {usual:,}. "
            "Cut them into samples with --set window=N. If each is one sample, bring them to one "
            "length with --set length=N. If each row is one, add --set rows_are_samples=true."
        )


def _finished(
    samples: RawData,
    steps: np.ndarray,
    pieces: _Pieces,
    recordings: Indices,
    reading: Reading,
    learned: Learned | None,
) -> RawData:
    """``samples`` has all but ``x`` for each of the ``pieces`` of ``steps``."""
    origin, channels = samples.origin, steps.shape[1]
    shortest, longest = int(pieces.lengths.min()), int(pieces.lengths.max())
    length = learned.steps if learned else reading.length or longest
    if learned and channels != learned.channels:
        raise UnfadingError(
            f"The series of {origin} have {channels} channels, but this learner's have "
            f"{learned.channels}. Give x[sample, step, channel], with the same channels."
        )
    if length * channels > LIMITS["inputs"]:
        raise UnfadingError(
            f"A sample of {origin} would have {length:,} steps of {channels:,} channels, over the "
            f"limit of {LIMITS['inputs']:,} values. Set a shorter window=N, or length=N."
        )
    check_size(origin, len(recordings) * length * channels * steps.itemsize)
    notes = []
    if (pieces.lengths == length).all():
        is_all = len(steps) == len(recordings) * length and (np.diff(pieces.first) == length).all()
        x = steps if is_all else steps[pieces.first[:, None] + np.arange(length)]
    else:
        x = _resampled(steps, pieces, length)
        had = f"{shortest:,}" + f" to {longest:,}" * (longest > shortest)
        notes.append(f"Series of {had} steps are brought to {length:,}")
    if len(recordings) > (distinct := len(np.unique(recordings))):
        notes.append(f"Windows: {len(recordings):,}, from {distinct:,} recordings")
    elif samples.columns and reading.wants_series is None:
        notes.append("Each recording is a sample (rows_are_samples=true takes each row for one)")

    spans = np.empty(len(recordings), SPAN)
    spans["recording"], spans["first"] = recordings, pieces.first
    spans["end"] = pieces.first + pieces.lengths
    files = None
    if samples.files is not None and (samples.files != origin).any():
        files = np.array([name.removeprefix(origin + os.sep) for name in samples.files])
    x = x.reshape(len(recordings), length, channels)
    return replace(samples, x=x, spans=spans, files=files).noting(*notes)


def _resampled(steps: np.ndarray, pieces: _Pieces, length: int) -> np.ndarray:
    """Along straight lines between the steps, in plain arithmetic that is alike everywhere."""
    x = np.empty((len(pieces.first), length, steps.shape[1]))
    at_once, spaces = max(_VALUES_AT_ONCE // x[0].size, 1), max(length - 1, 1)
    for start in range(0, len(x), at_once):
        lot = slice(start, start + at_once)
        whole, rest = np.divmod((pieces.lengths[lot, None] - 1) * np.arange(length), spaces)
        places = pieces.first[lot, None] + whole
        before, after = (steps[at].astype(np.float64) for at in (places, places + (rest > 0)))
        x[lot] = before + (after - before) * (rest / spaces)[..., None]
    return x
