"""Reads a bench file or a preset, and words its mistakes."""

import difflib
import importlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from codedlight.config.schema import BenchConfig
from codedlight.config.text import parsed
from codedlight.errors import ConfigError

Model = TypeVar("Model", bound=BaseModel)
PRESETS = Path(__file__).parent / "presets"
CAMERAS = ("spc", "lisens", "flatcam", "binary")
"""Each has a schema `config.<name>.Config`, a preset `sim-<name>` and a package `pipeline.<name>`."""
_MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class BenchFile:
    """A checked bench file, its text, and the folder from which its relative paths start."""

    config: BenchConfig
    text: str
    folder: Path


def preset_path(camera: str) -> Path:
    """Return the commented bench file of a simulated camera."""
    if camera not in CAMERAS:
        raise ConfigError(f"There is no camera {camera!r}; choose from {', '.join(CAMERAS)}.")
    return PRESETS / f"sim-{camera}.yaml"


def load_bench(source: str | Path, changes: Mapping[str, Any] | None = None) -> BenchFile:
    """Read a YAML file or a preset. `changes` is merged into it, section by section."""
    presets = {f"sim-{camera}": preset_path(camera) for camera in CAMERAS}
    path = Path(source) if Path(source).is_file() else presets.get(str(source))
    if path is None:
        raise ConfigError(
            f"{source} is neither a file nor a preset ({', '.join(presets)}); `codedlight init` writes a bench file."
        )
    if path.stat().st_size > _MAX_BYTES:
        raise ConfigError(f"{source} is over 1 MB, so it is no bench file; `codedlight init` writes one.")
    text, content = parsed(path.read_bytes(), str(source))
    if isinstance(content, dict) and changes:
        content = _merged(content, changes)
        text = yaml.safe_dump(content, sort_keys=False)
    named = content.get("camera") if isinstance(content, dict) else None
    if (camera := str(named).lower()) not in CAMERAS:
        found = f", not {named!r}" if named else ""
        raise ConfigError(
            f"{source} must name its camera in a line such as `camera: spc` ({', '.join(CAMERAS)}){found}."
        )
    schema = importlib.import_module(f"codedlight.config.{camera}").Config
    config = validated(schema, content | {"camera": camera}, str(source))
    return BenchFile(config, text, Path.cwd() if path.parent == PRESETS else path.resolve().parent)


def validated(model: type[Model], content: object, source: str, section: str = "") -> Model:
    """Check `content` against `model`, or raise one `ConfigError` that names each wrong key."""
    try:
        return model.model_validate(content)
    except ValidationError as error:
        problems = []
        for problem in sorted(error.errors(), key=lambda problem: problem["type"] != "extra_forbidden"):
            *parents, last = [str(part) for part in problem["loc"]] or [""]
            key = ".".join(part for part in (section, *parents, last) if part)
            if problem["type"] == "extra_forbidden":
                problems.append(f"`{key}` is not a setting; {suggestion(last, _keys(model, parents))}")
            elif problem["type"] == "missing":
                problems.append(f"`{key}` is missing.")
            else:
                given = "" if isinstance(problem["input"], dict) else f" is {problem['input']!r}"
                problems.append(f"`{key}`{given}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}.")
                if problem["type"].endswith("_parsing") and "," in str(problem["input"]):
                    problems.append("Write decimals with a point, and a size as 64x48.")
                elif problem["type"] in ("tuple_type", "list_type"):
                    problems.append("Write a list in brackets, such as [1.2, 1, 0.8].")
        raise ConfigError(f"{source}: {' '.join(problems)}") from None


def suggestion(word: str, known: list[str]) -> str:
    """Offer the nearest known word, or else list them all."""
    near = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean `{near[0]}`?" if near else f"choose from {', '.join(known)}."


def _keys(model: Any, parents: list[str]) -> list[str]:
    for parent in parents:
        field = getattr(model, "model_fields", {}).get(parent)
        model = field.annotation if field else None
    return list(getattr(model, "model_fields", {}))


def _merged(content: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested sections. A device entry that names another driver replaces the old one whole."""
    result = dict(content)
    for key, value in changes.items():
        old = result.get(key)
        if isinstance(value, Mapping):
            same = isinstance(old, dict) and value.get("driver", old.get("driver")) == old.get("driver")
            result[key] = _merged(old if same else {}, value)  # type: ignore[arg-type]
        else:
            result[key] = (
                value.tolist() if hasattr(value, "tolist") else str(value) if isinstance(value, Path) else value
            )
    return result
