"""Puts text from a user's files into messages: short, and safe to print."""

import re
from collections.abc import Iterable, Sequence

#: A terminal's escape sequences, and the control characters that are not spaces.
_CONTROL = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]"
    r"|(?:\x1b\]|\x9d)[^\x07\x1b\x9c]*(?:\x07|\x1b\\|\x9c)"
    r"|[\x00-\x08\x0e-\x1f\x7f-\x9f\ud800-\udfff]"
)
_LINE_BREAKS = re.compile(r"[\n\v\f\r]+")


def without_controls(text: str) -> str:
    """The text on one line, without anything that a terminal would obey."""
    return _LINE_BREAKS.sub(" ", _CONTROL.sub("", text))


def shortened(text: object, most: int = 60) -> str:
    """Printable text of at most ``most`` characters, cut in the middle."""
    line = without_controls(str(text))
    return line if len(line) <= most else f"{line[: most // 2]}...{line[3 - most // 2 :]}"


def quoted(text: object) -> str:
    """A name or a value, as a message shows it."""
    return f"'{shortened(text)}'"


def listed(items: Iterable[str], most: int = 12) -> str:
    """The items between commas; of a long list, only the first and the last."""
    shown = list(items)
    if len(shown) > most:
        shown = [*shown[: most - 3], "...", *shown[-2:]]
    return ", ".join(shown) or "nothing"


def listed_names(names: Iterable[object], most: int = 12) -> str:
    """Quoted names between commas."""
    return listed(map(quoted, names), most)


def passed_over(names: Sequence[str], why: str) -> list[str]:
    """The note that says so, if there are any."""
    return [f"Passed over: {listed(map(shortened, names), 6)} ({why})"] if names else []
