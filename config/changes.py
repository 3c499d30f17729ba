"""Settings that replace a bench file's, as a command line gives them. This loads no YAML until a value is read."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any

from codedlight.errors import ConfigError


class Unset(Enum):
    """The value of a setting that is given with none. It takes the key out of the file, so that its default holds."""

    DEFAULT = "default"


@dataclass(frozen=True)
class ChangedBench:
    """A bench file or a preset, and the `changes` to its sections."""

    source: str | Path
    changes: Mapping[str, Any] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.source)


def read_changes(assignments: Iterable[str]) -> dict[str, Any]:
    """Turn texts such as ``patterns.ratio=0.1`` into sections. Each value is read as in a bench file."""
    return nested((key, _value(text, key)) for key, text in map(_split, assignments))


def read_grid(assignments: Iterable[str]) -> dict[str, list[Any]]:
    """Turn texts such as ``patterns.ratio=0.1,0.5`` into the values of each key. The list's brackets are optional."""
    grid: dict[str, list[Any]] = {}
    for key, text in map(_split, assignments):
        if key in grid:
            raise ConfigError(f"`{key}` is given twice", "list all of its values at once, with commas between them")
        values = _value(f"[{text}]", key)
        grid[key] = values[0] if len(values) == 1 and isinstance(values[0], list) else values
    return grid


def nested(settings: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Gather values with dotted keys into sections, refusing a setting that is given twice."""
    sections: dict[str, Any] = {}
    for path, value in (leaf for key, given in settings for leaf in _leaves(_parts(key), given)):
        section = sections
        for depth, name in enumerate(path[:-1], 1):
            section = section.setdefault(name, {})
            if not isinstance(section, dict):
                raise ConfigError(f"`{'.'.join(path[:depth])}` is given twice", "give it once")
        if path[-1] in section:
            raise ConfigError(f"`{'.'.join(path)}` is given twice", "give it once")
        section[path[-1]] = value
    return sections


def short_names(keys: Collection[str]) -> dict[str, str]:
    """Name each dotted key by its last part, unless another has the same."""
    last = {key: key.rpartition(".")[2] for key in keys}
    return {key: name if list(last.values()).count(name) == 1 else key for key, name in last.items()}


def _leaves(path: list[str], value: Any) -> Iterator[tuple[list[str], Any]]:
    if isinstance(value, Mapping) and value:
        for name, each in value.items():
            yield from _leaves([*path, str(name)], each)
    else:
        yield path, {} if isinstance(value, Mapping) else value


def _parts(key: str) -> list[str]:
    if not isinstance(key, str) or not all(key.split(".")):
        raise ConfigError(f"{key!r} is not the key of a setting", "write one such as patterns.ratio")
    return key.split(".")


def _split(assignment: str) -> tuple[str, str]:
    key, equals, text = assignment.partition("=")
    if not equals or len(text.splitlines()) > 1:
        raise ConfigError(f"{assignment!r} is not one line of KEY=VALUE", "write it as in patterns.ratio=0.1")
    return key.strip(), text


def _value(text: str, key: str) -> Any:
    from codedlight.config.text import parsed

    _, content = parsed(f"value: {text}".encode(errors="surrogateescape"), f"The value of `{key}`")
    return content.get("value", Unset.DEFAULT)
