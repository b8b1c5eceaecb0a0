"""The text of labels: which spellings are one class, and the order of the classes."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from unfading.rtl.errors import UnfadingError

from .wording import quoted, without_controls

#: The most characters in a label.
LONGEST_LABEL = 1000

_WHOLE_FLOAT = re.compile(r"(-?\d+)\.0*")
#: Before three digits, a comma may mark thousands.
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+|\d+,\d\d?)(e[-+]?\d{1,3})?", re.IGNORECASE)
#: As C's ``%e`` and so ``numpy.savetxt`` write a number. Nobody names a class like that.
_PRINTED_FLOAT = re.compile(r"-?\d([.,]\d+)?e[-+]\d{2,3}", re.IGNORECASE)
#: These cannot be seen either, but they shape emoji and some scripts.
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"


def as_text(origin: object, labels: ArrayLike) -> NDArray[np.str_]:
    """Labels as they are written, but that ``3``, ``3.0`` and ``" 3"`` all become ``3``."""
    labels = np.asarray(labels)
    if labels.dtype.kind in "OT":  # One long label must not widen the whole array first.
        places: dict[str, int] = {}
        which = np.array([places.setdefault(str(x), len(places)) for x in labels.tolist()], int)
        names = list(places)
    else:
        sortable = labels if labels.dtype.kind in "iu" else labels.astype(str)  # Numbers are fast.
        distinct, which = np.unique(sortable, return_inverse=True)
        names = list(map(str, distinct.tolist()))
    if len(longest := max(names, key=len, default="")) > LONGEST_LABEL:
        raise UnfadingError(
            f"In {origin}, the label {quoted(longest)} has {len(longest):,} characters, over the "
            f"limit of {LONGEST_LABEL:,}. Shorten it, or look for a quotation mark left open."
        )
    return np.array([written(name) if visible(name) else "" for name in names], str)[which]


def written(label: str) -> str:
    """One label, as ``as_text`` gives it."""
    label = unicodedata.normalize("NFC", without_controls(label)).strip()
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(label)) else label


def visible(text: str) -> str:
    """The text without what cannot be seen, and with one plain space between its words."""
    if text.isascii() and text.isprintable():
        return " ".join(text.split())
    kept = (c for c in without_controls(text) if c in _JOINERS or unicodedata.category(c) != "Cf")
    text = re.sub(r"[^\S\t]+", " ", "".join(kept)).strip(f" \t{_JOINERS}")
    return unicodedata.normalize("NFC", text)


def meaning(label: str) -> str | Decimal:
    """What all the spellings of one label have in common."""
    text = visible(label).translate(dict.fromkeys(map(ord, _JOINERS)))
    number = _shortest(text.replace("\N{MINUS SIGN}", "-"))
    return Decimal(number.replace(",", ".")) if _NUMBER.fullmatch(number) else text


def common_spellings(labels: Iterable[str]) -> dict[str, str]:
    """For each label, the shortest spelling among those that mean the same.

    Fractions such as ``1.1`` and ``1.10`` stay apart, as they may be codes.
    """
    spellings: dict[object, str] = {}
    plain = {label: written(_shortest(visible(label))) for label in labels}

    def key(name: str) -> object:
        value = meaning(name)
        return name if isinstance(value, Decimal) and value != value.to_integral() else value

    for name in sorted(plain.values(), key=lambda name: (len(name), name)):
        spellings.setdefault(key(name), name)
    return {label: spellings[key(name)] for label, name in plain.items()}


def _shortest(label: str) -> str:
    """0.1 for 1.000000000000000056e-01."""
    return repr(float(label.replace(",", "."))) if _PRINTED_FLOAT.fullmatch(label) else label


def mapped[T](labels: NDArray[np.str_], change: Callable[[str], T]) -> np.ndarray:
    """``change`` of each label, called once for each distinct one."""
    distinct = np.sort(np.unique_values(labels))
    return np.array([change(name) for name in distinct.tolist()])[distinct.searchsorted(labels)]


def class_names(labels: Iterable[str]) -> list[str]:
    """The distinct labels in order: whole numbers by value, and then words."""

    def order(name: str) -> tuple[float, str]:
        return (float(name) if re.fullmatch(r"-?\d+", name) else np.inf), name

    distinct = np.unique_values(labels) if isinstance(labels, np.ndarray) else set(labels)
    return sorted(map(str, distinct), key=order)


def numbered(labels: NDArray[np.str_], names: Iterable[str]) -> NDArray[np.int64]:
    """The place of each label in ``names``."""
    places = {name: place for place, name in enumerate(names)}
    return mapped(labels, places.__getitem__).astype(np.int64)


def same_division(one: Sequence | np.ndarray, other: Sequence | np.ndarray) -> bool:
    """Whether two labellings put the same samples together."""
    pairs = set(zip(one, other, strict=True))
    return len(pairs) == len(dict(pairs)) == len({second for _, second in pairs})
