"""Fills in what the user left unsaid, from the tuned values in ``defaults.toml``."""

import tomllib
from collections.abc import Collection, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from .training import NETWORKS


def tuned(
    values: Mapping[str, Any], given: Collection[str], method: str, parts: set[str]
) -> dict[str, Any]:
    """The ``values``, with tuned ones for those not ``given``.

    ``method`` joins the built-in methods in use, and ``parts`` also has those that others extend.
    """
    values = dict(values)
    kind, _, data_set = values.get("benchmark", "").partition("-")
    facts = {"kind": kind, "set": data_set, "method": method}
    facts |= {} if values["network"] in NETWORKS else {"network": "imported"}
    for rule in _rules():
        when, known = dict(rule["when"]), values | facts
        every, some = set(when.pop("parts", [])), set(when.pop("any_part", []))
        has_parts = every <= parts and (not some or some & parts)
        if has_parts and all(_meets(known.get(name), when[name]) for name in when):
            values |= {name: rule[name] for name in rule if name in values and name not in given}
    return values


@cache
def _rules() -> list[dict[str, Any]]:
    return tomllib.loads(files(__package__).joinpath("defaults.toml").read_text("utf-8"))["default"]


def _meets(value: object, wanted: object) -> bool:
    if isinstance(wanted, dict):
        return bool(value < wanted["below"])
    return value in wanted if isinstance(wanted, list) else value == wanted
