"""A calibration and its file."""

import importlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from codedlight.errors import CalibrationError
from codedlight.files import refuse_overwrite, replacing
from codedlight.pipeline.storage import hdf5
from codedlight.pipeline.storage.journal import Arrays


def _rice() -> Any:
    return importlib.import_module("codedlight.pipeline.flatcam.rice")


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def differences(then: Mapping[str, Any], now: Mapping[str, Any], among_others: bool = False) -> str:
    """List the settings that differ between two descriptions of a bench, or return an empty string.

    With `among_others`, `now` may hold settings that `then` does not.
    """
    then, now = _flat(json.loads(json.dumps(then))), _flat(json.loads(json.dumps(now)))
    changed = [key for key in (then if among_others else then | now) if then.get(key) != now.get(key)]
    return "; ".join(f"{key} was {then.get(key)} and is now {now.get(key)}" for key in changed)


def _flat(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat = {}
    for key, value in tree.items():
        flat.update(_flat(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


@dataclass(frozen=True, eq=False)
class Calibration:
    """Plain arrays, their quality, and the bench that they belong to.

    Attributes
    ----------
    camera : str
    arrays : dict of ndarray
    quality : dict of float
        Among them `held_out_error`, beside `uncalibrated_error` and `noise_floor`.
    binding : dict
        The devices and settings that it holds for.
    notes : tuple of str
        What the user should know.
    """

    camera: str
    arrays: Arrays
    quality: dict[str, float] = field(default_factory=dict)
    binding: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    created: str = field(default_factory=timestamp)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read a calibration file, or a FlatCam's .mat in the Rice layout."""
        if Path(path).suffix.lower() == ".mat":
            return _rice().read_rice(Path(path))
        with hdf5.opened(Path(path), "calibration") as file:
            return cls.from_tree(hdf5.read_tree(file))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a calibration file, or for a name that ends in .mat a FlatCam's matrices in the Rice layout."""
        if Path(path).suffix.lower() == ".mat":
            _rice().write_rice(self, Path(path), overwrite)
            return
        refuse_overwrite(Path(path), overwrite)
        with replacing(Path(path)) as temporary, hdf5.creating(temporary, "calibration") as file:
            hdf5.write_tree(file, self.tree())

    def tree(self) -> dict[str, Any]:
        return {**vars(self), "binding": json.dumps(self.binding), "notes": json.dumps(self.notes)}

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        decoded = {"binding": json.loads(tree["binding"]), "notes": tuple(json.loads(tree["notes"]))}
        return cls(**{item.name: tree[item.name] for item in fields(cls)} | decoded)

    def require_bench(self, binding: Mapping[str, Any], among_others: bool = False) -> None:
        """Refuse a bench whose devices or settings differ from those that were calibrated."""
        if self.camera != binding["camera"]:
            raise CalibrationError(f"The calibration is for a {self.camera} camera, not {binding['camera']}.")
        # A foreign .mat names no bench.
        if self.binding and (changed := differences(self.binding, binding, among_others)):
            raise CalibrationError(
                f"The calibration was made with other settings: {changed}. Restore them, or calibrate again."
            )


CalibrationSource = Calibration | str | Path | None


def as_calibration(source: CalibrationSource) -> Calibration | None:
    """Open a calibration that is given by its path."""
    return Calibration.open(source) if isinstance(source, str | Path) else source
