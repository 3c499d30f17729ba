"""The kinds of camera by name. This is the only shared module that imports one."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from codedlight.cameras.binary.kind import BinaryKind
from codedlight.cameras.flatcam.kind import FlatCamKind
from codedlight.cameras.kind import CameraKind
from codedlight.cameras.lensless.kind import LenslessKind
from codedlight.cameras.lisens.kind import LisensKind
from codedlight.cameras.scan.kind import ScanKind
from codedlight.cameras.spc.kind import SinglePixelKind
from codedlight.config import shipped_presets
from codedlight.config.base import validated
from codedlight.config.changes import ChangedBench, nested
from codedlight.config.schema import BenchConfig, BenchFile, BenchSource
from codedlight.errors import ConfigError
from codedlight.registry import Registry

CAMERAS = Registry[CameraKind[Any]](
    "camera",
    "codedlight.cameras",
    lambda item: isinstance(item, CameraKind),
    "an instance of `codedlight.CameraKind`",
    {
        kind.name: kind
        for kind in (SinglePixelKind(), LisensKind(), FlatCamKind(), BinaryKind(), LenslessKind(), ScanKind())
    },
    "name",
)


def camera_kind(name: str) -> CameraKind[Any]:
    kind = CAMERAS.get(name)
    if kind is None:
        raise ConfigError(
            f"There is no camera {name!r}", f"choose from {', '.join(CAMERAS.names())}, or install its code"
        )
    return kind


def presets() -> dict[str, Path]:
    """Return the commented bench files of simulated rigs: each camera's own, and the others of the presets' folder."""
    return {kind.name: kind.preset for kind in CAMERAS.known.values() if kind.preset} | shipped_presets()


def preset_path(name: str) -> Path:
    """Return the bench file of the simulated rig or camera `name`, which may begin with ``sim-``."""
    name = name.removeprefix("sim-")
    if name in presets():
        return presets()[name]
    kind = CAMERAS.get(name)
    if kind is None:
        raise ConfigError(
            f"There is no camera or rig {name!r}", f"choose from {', '.join(presets())}, or install its code"
        )
    if kind.preset is None:
        raise ConfigError(f"The camera {name!r} has no preset", "write its bench file yourself")
    return kind.preset


def load_bench(source: BenchSource, changes: Mapping[str, Any] | None = None) -> BenchFile[BenchConfig]:
    """Read a bench file, a preset or a script's sections, merge `changes` into it, and check it against its schema."""
    from codedlight.config.load import read_bench, written_bench  # importing and reconstructing do without YAML

    changes = nested((changes or {}).items())
    if isinstance(source, Mapping):
        camera = ScanKind.name if "motor" in {**source, **changes} else SinglePixelKind.name
        return _checked("The bench", *written_bench({"camera": camera}, source, changes), Path.cwd())
    given = source if isinstance(source, ChangedBench) else ChangedBench(source)
    path = Path(given.source)
    folder = path.resolve().parent
    if not path.is_file():
        name = str(source).removeprefix("sim-")
        if name == str(source) or (name not in presets() and CAMERAS.get(name) is None):
            known = ", ".join(f"sim-{each}" for each in presets())
            raise ConfigError(
                f"{source} is neither a file nor a preset ({known})", "`codedlight init` writes a bench file"
            )
        path = preset_path(name)
        folder = Path.cwd()
    return _checked(str(source), *read_bench(path, str(source), given.changes, changes), folder)


def _checked(source: str, text: str, content: Any, folder: Path) -> BenchFile[BenchConfig]:
    named = content.get("camera") if isinstance(content, dict) else None
    kind = CAMERAS.get(str(named).lower())
    if kind is None:
        found = f", not {named!r}" if named else ""
        known = ", ".join(CAMERAS.names())
        raise ConfigError(f"{source} must name its camera in a line such as `camera: spc` ({known}){found}.")
    return BenchFile(validated(kind.config_model, content | {"camera": kind.name}, source), text, folder)
