"""What every group of settings is made of."""

import difflib
from collections.abc import Collection, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from unfading.rtl.errors import UnfadingError


def _listed(value: object) -> object:
    if isinstance(value, str):
        return [] if value in ("[]", "()") else value.strip("[]() ").split(",")
    return [value] if isinstance(value, int | float) else value


#: A tuple that may be typed as ``400,400``.
type Listed[T] = Annotated[tuple[T, ...], BeforeValidator(_listed)]


class Checked(BaseModel):
    """A group of settings: typed fields with defaults, which also take values as they are typed."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Raises an ``UnfadingError`` that names the first bad setting."""
        if cls.model_config["extra"] == "forbid":
            check_names(values, cls.model_fields)
        try:
            return cls(**values)
        except ValidationError as invalid:
            error = invalid.errors()[0]
        name, problem = str(error["loc"][0]), error["msg"].replace("Input", "It", 1)
        raise UnfadingError(f"{name} cannot be {values.get(name)!r}. {problem}.")

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """The same, of those values that belong to this group."""
        return cls.of({name: values[name] for name in values if name in cls.model_fields})

    def check_unused(self) -> None:
        """Refuse values that would mislead where the method that they belong to is not used."""


def check_names(given: Collection[str], known: Collection[str]) -> None:
    """Refuse a setting that does not exist, and suggest one that does."""
    for name in given:
        if name not in known:
            near = difflib.get_close_matches(name, known, n=1)
            hint = f"Did you mean '{near[0]}'?" if near else f"Use {', '.join(known)}."
            raise UnfadingError(f"There is no setting '{name}'. {hint}")
