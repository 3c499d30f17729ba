"""A calibration and its file."""

import hashlib
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from codedlight import notebook
from codedlight.errors import CalibrationError
from codedlight.files import refuse_overwrite
from codedlight.findings import Finding, HasFindings
from codedlight.formats import hdf5, rice
from codedlight.formats.migrations import with_findings
from codedlight.readings import Arrays

_AS_JSON = ("binding", "notes", "findings", "adapted_from")
Changes = dict[str, tuple[Any, Any]]
"""The old and the new value of each setting, by its dotted key."""


def timestamp() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> str:
    """List the settings that differ between two descriptions of a bench, or return an empty string."""
    return described(changed_settings(then, now))


def changed_settings(then: Mapping[str, Any], now: Mapping[str, Any], among_others: bool = False) -> Changes:
    """Like `differences`, but as data. With `among_others`, `now` may hold settings that `then` does not."""
    then, now = (flat_settings(json.loads(json.dumps(each))) for each in (then, now))
    keys = then if among_others else then | now
    return {key: (then.get(key), now.get(key)) for key in keys if then.get(key) != now.get(key)}


def described(changes: Changes) -> str:
    return "; ".join(f"{key} was {then} and is now {now}" for key, (then, now) in changes.items())


def flat_settings(tree: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return the values of nested sections by their dotted keys."""
    flat = {}
    for key, value in tree.items():
        flat.update(flat_settings(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value})
    return flat


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(HasFindings):
    """Plain arrays, their quality, and the bench that they belong to.

    Parameters
    ----------
    camera : str
        The name of the camera's kind.
    arrays : dict of ndarray
    quality : dict of float
        Among them `held_out_error`, beside `uncalibrated_error` and `noise_floor`.
    binding : dict
        The devices and settings that it holds for. `Bench.calibrate` fills this in.
    findings : tuple of Finding
        What the user should know. `notes` has their text.
    created : str
        The time, in ISO 8601.
    adapted_from : dict
        Empty, unless it was made with other settings. It then has the original's `checksum`, and the `changes` as text.
    """

    camera: str
    arrays: Arrays
    quality: dict[str, float] = field(default_factory=dict)
    binding: Mapping[str, Any] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    created: str = field(default_factory=timestamp)
    adapted_from: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def open(cls, path: str | Path) -> Self:
        """Read the calibration file at `path`, or a .mat in the layout of Rice University's FlatCam code."""
        path = Path(path)
        if path.suffix.lower() == ".mat":
            return cls._from_plain(rice.read_rice(path))
        with hdf5.opened(path, "calibration") as file:
            return cls.from_tree(hdf5.read_tree(file))

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a calibration file, or the Rice layout if `path` ends in .mat. `overwrite` replaces an old file."""
        path = Path(path)
        refuse_overwrite(path, overwrite)
        if path.suffix.lower() == ".mat":
            rice.write_rice(self._plain(), path)
            return
        hdf5.write(path, "calibration", self.tree())

    def tree(self) -> dict[str, Any]:
        """Return the groups and attributes of its file."""
        return {name: json.dumps(value) if name in _AS_JSON else value for name, value in self._plain().items()}

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        """Undo `tree`."""
        return cls._from_plain({name: json.loads(value) if name in _AS_JSON else value for name, value in tree.items()})

    def _plain(self) -> dict[str, Any]:
        return vars(self) | self._stored_findings()

    @classmethod
    def _from_plain(cls, stored: dict[str, Any]) -> Self:
        stored = stored | {"findings": tuple(Finding(**each) for each in with_findings(stored)["findings"])}
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__ if name in stored})

    @property
    def checksum(self) -> str:
        """A digest of the arrays, which is the same after `save` and `open`."""
        digest = hashlib.sha256()
        for name in sorted(self.arrays):
            digest.update(name.encode())
            digest.update(np.ascontiguousarray(self.arrays[name], "<f8").data)
        return digest.hexdigest()

    def comes_from(self, other: "Calibration") -> bool:
        """Say whether it is the `other` one, or was adapted from it."""
        if self.adapted_from and self.adapted_from["checksum"] == other.checksum:
            return True
        return all(np.array_equal(self.arrays.get(name, ()), each) for name, each in other.arrays.items())

    def require_bench(
        self, binding: Mapping[str, Any], among_others: bool = False, but: Callable[[str], bool] = lambda key: False
    ) -> None:
        """Refuse a `binding` that differs from its own. With `among_others` that may hold further settings.

        `but` is given the key of each setting that differs, and says whether that is allowed.
        """
        if self.camera != binding["camera"]:
            raise CalibrationError(f"The calibration is for a {self.camera} camera, not {binding['camera']}.")
        changes = changed_settings(self.binding, binding, among_others) if self.binding else {}  # a .mat may name none
        if changed := described({key: both for key, both in changes.items() if not but(key)}):
            raise CalibrationError(
                f"The calibration was made with other settings: {changed}. Restore them, or calibrate again."
            )

    def __repr__(self) -> str:
        error = f", held-out error {self.quality['held_out_error']:.3g}" if "held_out_error" in self.quality else ""
        return f"<Calibration of {self.camera}, made {self.created}{error}>"

    def _repr_html_(self) -> str:
        rows = {"Camera": self.camera, "Made": self.created}
        rows |= {name: f"{value:.3g}" for name, value in self.quality.items()}
        return notebook.table("Calibration", rows, self.findings)


CalibrationSource = Calibration | str | Path | None


def as_calibration(source: CalibrationSource) -> Calibration | None:
    """Open a calibration that is given by its path."""
    return Calibration.open(source) if isinstance(source, str | Path) else source
