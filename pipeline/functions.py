"""Puts the functions that a script gives to `Bench.open` in the place of a bench file's devices."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from codedlight.config.schema import ROLES, BenchConfig, BenchFile
from codedlight.drivers.functions import UserFunction
from codedlight.errors import InputError


def naming(changes: Mapping[str, Any] | None, functions: Mapping[str, Any]) -> Mapping[str, Any] | None:
    """Return the `changes` to a bench file, with an entry for each role that has one of the `functions`."""
    for role in ROLES:
        if (function := functions.get(role)) is None:
            continue
        if not callable(function):
            raise InputError(f"The {role} is a {type(function).__name__}", "pass the function itself, with no brackets")
        entry = {**(changes or {}).get(role, {}), "driver": "function", "name": _name_of(function)}
        changes = {**(changes or {}), role: entry}
    return changes


def holding(file: BenchFile[BenchConfig], functions: Mapping[str, Any]) -> BenchFile[BenchConfig]:
    """Return the bench `file`, with those entries holding the `functions` themselves. Its text only names them."""
    entries: dict[str, Any] = {
        role: entry.model_copy(update={"given": UserFunction(function, _name_of(function))})
        for role, entry in file.config.device_entries.items()
        if (function := functions.get(role)) is not None
    }
    return replace(file, config=file.config.model_copy(update=entries))


def _name_of(function: object) -> str:
    """An object that can be called, such as a `partial`, has only the name of its class."""
    return str(getattr(function, "__name__", type(function).__name__))
