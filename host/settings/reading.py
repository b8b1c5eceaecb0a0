"""The settings that say how to read a user's own files."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field

from unfading.rtl.errors import UnfadingError

from .group import Checked, Listed

#: With these, files are read as they were for a folder in format 1.
FORMAT_1_READING: dict[str, Any] = {
    "header": True,
    "keep_counters": True,
    "rows_are_samples": True,
    "exact_labels": True,
    "labels_from": "folder",
    "class_level": 1,
    "exclude": ("val*.csv", "dev.csv", "*_val", "*_valid", "*_validation"),
    "image_bits": 8,
    "channels": "last",
    "transposed": False,
    "series": False,
}
#: A folder reads later files with these settings as it read the first.
LASTING = {
    *("label", "keep_counters", "rows_are_samples", "class_level", "name_pattern"),
    *("image_size", "image_bits", "channels", "transposed"),
    *("window", "hop", "length", "recording", "gap"),
}


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("give an encoding that Python knows, such as cp1252 or utf-16") from None
    return name


def _pattern(pattern: str) -> str:
    try:
        if re.compile(pattern).groups:
            return pattern
    except re.PatternError as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    raise ValueError("put brackets around the label, as in '(.*)_'")


_Side = Annotated[int, Field(ge=1, le=4096)]
_Steps = Annotated[int, Field(ge=1, le=1 << 24)]
_Column = Annotated[str, Field(coerce_numbers_to_str=True)]


class Reading(Checked):
    """How to read your own files."""

    label: _Column | None = None
    """The column or array of labels, by its name. A column may be given by its number, from 1."""
    ignore: Listed[_Column] = ()
    """Columns that are not features."""
    keep_counters: bool = False
    """Learn from columns of numbers that count the rows or tell the time, too."""
    header: bool | None = None
    """Whether a table's first row names its columns. By default its cells decide."""
    decimal: Literal[".", ","] | None = None
    """A table's decimal mark. By default a point, or a comma between semicolons or tabs."""
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    """That of text files, if it is not UTF-8."""
    rows_are_samples: bool = False
    """Take each row for a sample, even where rows come in blocks that look like series."""
    exact_labels: bool = False
    """Labels that are spelt differently, such as `1` and `01`, are different classes."""
    labels_from: Literal["folder", "name", "list"] | None = None
    """What labels a file that holds no labels: its folder, its name, or a list of files."""
    class_level: int | None = Field(default=None, ge=1)
    """Which level of folders names the classes, from 1. `train/` and `test/` do not count."""
    name_pattern: Annotated[str, AfterValidator(_pattern)] | None = None
    """A regular expression whose first group finds the label in a file's name."""
    exclude: Listed[str] = ()
    """Files, folders, sheets and arrays to pass over. `*` stands for any text."""
    image_size: Annotated[Listed[_Side], Field(min_length=2, max_length=2)] | None = None
    """Resize images to this height and width."""
    image_bits: Annotated[int, Field(ge=8, le=16, multiple_of=8)] | None = None
    """Bring image files to 8 or 16 bits a channel. By default they keep what they have."""
    channels: Literal["first", "last"] | None = None
    """Where an array of images or series has its channels. By default its shape decides."""
    transposed: bool | None = None
    """Whether IDX files hold images column by column. By default those of EMNIST do."""
    series: bool | None = None
    """Whether the data is series. By default 3-D arrays are, unless they hold bytes, and so are
    tables whose rows come in many blocks for each class."""
    window: _Steps | None = None
    """Cut recordings into samples of this many steps."""
    hop: _Steps | None = None
    """The steps from the start of one window to that of the next. By default a window's length."""
    length: _Steps | None = None
    """Bring series to this many steps. By default it is that of the longest."""
    recording: Listed[_Column] | None = None
    """Columns whose values tell a table's recordings apart, beside those that their names show."""
    gap: float | None = Field(default=None, gt=0)
    """A longer step of the clock ends a recording: in its own units, or in seconds for dates."""
    glitches: Literal["clip", "keep"] = "clip"
    """Hold values that lie far outside the rest at its edge, or take them as they are."""
    group: _Column | None = None
    """A column or array, such as the subject: no group is both learned from and tested on."""
    time: _Column | None = None
    """A column or array of numbers or ISO dates: the latest samples are the test set."""

    @property
    def wants_series(self) -> bool | None:
        """Whether the settings say that the data is series, or None where the data decides."""
        if self.series is None and (self.window or self.length or self.recording):
            return True
        return self.series

    def suiting(self, network: str) -> Self:
        """The same for a new learner. A network of images takes any 3-D array for images."""
        takes_images = network not in ("mlp", "cnn1d") and self.wants_series is None
        return self.model_copy(update={"series": False}) if takes_images else self

    @property
    def keys(self) -> list[str]:
        """The column or array to split by, if there is one."""
        if self.group and self.time:
            raise UnfadingError("Both group and time are set. Split by one, and ignore the other.")
        return [name for name in (self.group, self.time) if name]
