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


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where YAML readers silently take the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = [str(key.value) for key, _ in node.value]
        for place, (key, _) in enumerate(node.value):
            if keys[place] in keys[:place]:
                raise yaml.MarkedYAMLError(problem=f"`{key.value}` is given twice", problem_mark=key.start_mark)
        return super().construct_mapping(node, deep)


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
    try:
        loader = _Loader(path.read_bytes())
        content = loader.get_single_data()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigError(f"{source}, line {line}: {error.problem}. Correct the YAML; indent with spaces.") from error
    except yaml.YAMLError as error:
        raise ConfigError(f"{source} is not UTF-8 text; save the bench file as UTF-8.") from error
    text = path.read_text(loader.encoding).lstrip("\ufeff")
    if isinstance(content, dict) and changes:
        content = _merged(content, changes)
        text = yaml.safe_dump(content, sort_keys=False)
    if not isinstance(content, dict) or content.get("camera") not in CAMERAS:
        raise ConfigError(f"{source} must name its camera in a line such as `camera: spc` ({', '.join(CAMERAS)}).")
    schema = importlib.import_module(f"codedlight.config.{content['camera']}").Config
    folder = Path.cwd() if path.parent == PRESETS else path.resolve().parent
    return BenchFile(validated(schema, content, str(source)), text, folder)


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
