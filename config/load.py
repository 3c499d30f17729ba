"""Reads a bench file, with a script's changes to it."""

from collections.abc import Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from codedlight.config.changes import Unset
from codedlight.config.text import parsed
from codedlight.errors import ConfigError

_MAX_BYTES = 1 << 20


def read_bench(path: Path, source: str, *changes: Mapping[str, Any]) -> tuple[str, Any]:
    """Return the text of a bench file and its content, with the `changes` merged in section by section."""
    if path.stat().st_size > _MAX_BYTES:
        raise ConfigError(f"{source} is over 1 MB, so it is no bench file", "`codedlight init` writes one")
    text, content = parsed(path.read_bytes(), source)
    if isinstance(content, dict) and any(changes):
        return written_bench(content, *changes)
    return text, content


def written_bench(sections: Mapping[str, Any], *changes: Mapping[str, Any]) -> tuple[str, Any]:
    """Return the text and the content of a bench file with these `sections`, and each of the `changes` merged in."""
    content = reduce(_merged, changes, dict(sections))
    return yaml.safe_dump(content, sort_keys=False), content


def _merged(content: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested sections. A device entry that names another driver replaces the old one whole."""
    result = dict(content)
    for key, value in changes.items():
        if isinstance(value, Mapping):
            old = result.get(key)
            if not isinstance(old, dict) or value.get("driver", old.get("driver")) != old.get("driver"):
                old = {}
            result[key] = _merged(old, value)
        elif value is Unset.DEFAULT:
            result.pop(key, None)
        else:
            result[key] = _plain(value)
    return result


def _plain(value: Any) -> Any:
    """Turn paths and NumPy's values into what YAML can hold, inside lists too."""
    if isinstance(value, list | tuple):
        return [_plain(each) for each in value]
    if isinstance(value, Path):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value
