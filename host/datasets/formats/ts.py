"""The ``.ts`` files of the UEA archive, sktime and aeon: a series a line, a channel a field."""

import re

import numpy as np

from unfading.rtl.errors import UnfadingError

from ...settings.reading import Reading
from ..raw_data import ragged
from ..wording import shortened
from .archives import File
from .arrays import Arrays, without_padding

#: As in ``(2025-01-31 14:30:00,1.5)``. The value is the group.
_STAMPED = re.compile(r"\([^(),]*,([^()]*)\)")


def is_ts(file: File, reading: Reading) -> bool:
    """Whether it is one, and not a program or a video with the same suffix."""
    try:
        with file.text(reading.encoding) as text:
            return bool(re.match(r"\s*([#%]|@problemname|@timestamps)", text.read(256), re.I))
    except UnfadingError:
        return False


def read_ts(file: File, reading: Reading) -> Arrays:
    """Its series as ``x`` and, if it has any, its labels as ``y``."""
    tags: dict[str, list[str]] = {}
    series: list[np.ndarray] = []
    labels = []
    with file.text(reading.encoding) as text:
        for number, line in enumerate(map(str.strip, text), start=1):
            if not line or line.startswith(("#", "%")):
                continue
            if "@data" not in tags:
                tag, *values = line.lower().split()
                tags[tag] = values[:1]
                continue
            if tags.get("@timestamps") == ["true"]:
                line = _STAMPED.sub(r"\1", line)
            fields = line.replace("?", "nan").split(":")
            if tags.get("@classlabel") == ["true"]:
                labels.append(line.rpartition(":")[2])
                fields.pop()
            series.append(_steps(f"Line {number} of {file}", fields, series[:1]))
    if tags.get("@targetlabel") == ["true"]:
        raise UnfadingError(f"{file} holds quantities to estimate, not classes. Give other data.")
    if not series:
        raise UnfadingError(f"{file} holds no series below a line '@data'. Check the file.")
    return Arrays(str(file), {"x": ragged(series)} | ({"y": labels} if labels else {}))


def _steps(place: str, fields: list[str], earlier: list[np.ndarray]) -> np.ndarray:
    channels = earlier[0].shape[1] if earlier else max(len(fields), 1)
    if len(fields) != channels or not all(map(str.strip, fields)):
        raise UnfadingError(
            f"{place} does not have {channels} channels, each with its values. "
            "Correct or remove the line."
        )
    if len({field.count(",") for field in fields}) > 1:
        raise UnfadingError(f"{place} has channels of different lengths. Make them alike.")
    try:
        steps = without_padding(np.loadtxt(fields, delimiter=",", comments=None, ndmin=2).T)
    except ValueError as error:
        cause = shortened(str(error).partition(" at row")[0], 90)
        raise UnfadingError(f"{place} is not all numbers ({cause}). Correct it.") from error
    if not np.isfinite(steps).all():
        raise UnfadingError(f"{place} has missing values. Fill them in, or remove the line.")
    return steps
