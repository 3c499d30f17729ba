"""Finds the settings in which some runs differ."""

import json
from collections.abc import Sequence
from typing import Any

from codedlight.config.text import parsed
from codedlight.formats import Header
from codedlight.formats.calibrations import flat_settings
from codedlight.formats.run_folders import numbers_in_order

Setting = str | int | float | bool | None


def differing_settings(headers: Sequence[Header]) -> list[dict[str, Setting]]:
    """Return for each run the value of every setting that is not the same in all. Keys are dotted."""
    each_run = [_settings(header) for header in headers]
    keys = dict.fromkeys(key for settings in each_run for key in settings)
    differing = [key for key in keys if any(each.get(key) != each_run[0].get(key) for each in each_run)]
    return [{key: settings.get(key) for key in differing} for settings in each_run]


def in_order(value: Setting) -> tuple[bool, float, tuple[str, ...]]:
    """A sort key that puts numbers by their size, and then everything else by its text."""
    return (False, value, ()) if isinstance(value, int | float) else (True, 0, numbers_in_order(str(value)))


def _settings(header: Header) -> dict[str, Setting]:
    """The values that the devices took count. The bench file adds those on which no calibration depends."""
    written = parsed(header.bench.encode(), "The run's bench file")[1] or {}
    used: dict[str, Any] = dict(header.setup or {})
    if not used and header.patterns is not None:
        used = {"patterns": {"kind": header.patterns.kind}, "region": {"size": header.patterns.shape}}
    settings = flat_settings({"camera": header.camera, **used})
    settings |= flat_settings({"sample": header.sample, "view": header.view.model_dump(mode="json")})
    settings["calibrated"] = header.calibration is not None
    sections = {key.rpartition(".")[0] for key in settings}
    settings |= {key: value for key, value in flat_settings(written).items() if key not in {*settings, *sections}}
    return {key: _plain(value) for key, value in settings.items()}


def _plain(value: Any) -> Setting:
    if isinstance(value, list | tuple) and len(value) == 2 and all(type(each) is int for each in value):
        return "{}x{}".format(*value)
    return value if isinstance(value, Setting) else json.dumps(value, default=str)
