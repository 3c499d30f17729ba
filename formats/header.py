"""Everything in a run but its readings."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict

from codedlight.config.base import Settings, validated
from codedlight.config.schema import View
from codedlight.errors import InputError
from codedlight.findings import Finding, HasFindings
from codedlight.formats.calibrations import Calibration, timestamp
from codedlight.patterns import PatternSet
from codedlight.patterns.registry import PATTERN_SETS
from codedlight.pictures.cubes import MixedCube
from codedlight.readings import ChannelAxis


class Metadata(Settings):
    """What a camera needs to read its own runs. Each camera declares the fields in a subclass."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def of(cls, header: "Header") -> Self:
        """Return the metadata of a run as this type."""
        return validated(cls, header.metadata.model_dump(exclude_unset=True), "The run's settings")


class PixelLayout(Settings):
    """The `places`, counted row by row, of the image's first pixels in a picture of `shape` that is otherwise dark."""

    shape: tuple[int, ...]
    places: list[int]


class Ending(Settings):
    """Why a capture was finished early: the `cause` in `patterns.until` and its `limit`.

    `blocks` were taken in each colour. `error` is the bound on the image's error.
    `spent_s` is the time that a capture with a budget took.
    """

    cause: Literal["seconds", "error"]
    limit: float
    blocks: int
    error: float | None = None
    spent_s: float | None = None

    def __str__(self) -> str:
        if self.error is None:
            spent = "" if self.spent_s is None else f" after {self.spent_s:,.1f} s,"
            return f"ended{spent} for its time budget of {self.limit:g} s"
        return f"ended when the image's error was at most {self.error:.3g}, and {self.limit:g} was asked for"


class Film(Settings):
    """Each frame shows so many `patterns` of the run's set, and after a `cycle` of frames they repeat.

    `clock_zero_s` is the time at which a virtual bench's clock read zero.
    """

    patterns: int
    cycle: int
    interval_s: float = 0.0
    clock_zero_s: float | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Header(HasFindings):
    """Everything in a run but its readings.

    Attributes
    ----------
    camera : str
        The name of the camera's kind.
    unknown_patterns : mapping, optional
        The stored fields of an added pattern set whose code is not installed. `patterns` is then None.
    findings : tuple of Finding
        What happened during the capture or the import.
    stop_reason : Finding, optional
        Why an unfinished capture ended. A process that was killed leaves none.
    ending : Ending, optional
        Why a capture was finished before it had shown all its patterns.
    bench, source : str
        The text of the bench file, or the name of the file that was imported.
    setup : mapping, optional
        The devices and settings of a capture, which a resume and a calibration must match.
    devices : dict
        The identity of each device.
    scene, scene_peak : ndarray and float, optional
        The ground truth of a simulated run, and the value of its white. A spectral one is kept as a `MixedCube`.
    blocks : int
        How many blocks make the run whole. Of a film, how many frames.
    film : Film, optional
        Only for a film. Its column `repetition` numbers the frames, and its `scene` has a picture for each.
    """

    camera: str
    metadata: Metadata = field(default_factory=Metadata)
    patterns: PatternSet | None = None
    unknown_patterns: Mapping[str, Any] | None = None
    calibration: Calibration | None = None
    channels: ChannelAxis = field(default_factory=ChannelAxis)
    view: View = field(default_factory=View)
    layout: PixelLayout | None = None
    findings: tuple[Finding, ...] = ()
    stop_reason: Finding | None = None
    ending: Ending | None = None
    sample: str = ""
    bench: str = ""
    source: str = ""
    setup: Mapping[str, Any] | None = None
    devices: dict[str, dict[str, str]] = field(default_factory=dict)
    simulated: bool = False
    scene: NDArray[np.floating] | MixedCube | None = None
    scene_peak: float = 1.0
    blocks: int = 1
    film: Film | None = None
    created: str = field(default_factory=timestamp)
    identifier: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def viewed_peak(self) -> float:
        """The most that the scene can be under the view's white balance. A score clips the image there."""
        is_colour = isinstance(self.scene, np.ndarray) and self.scene.shape[-1] == 3
        gains = self.view.white_balance if is_colour else None
        return self.scene_peak * max(gains or [1.0])

    @property
    def block_name(self) -> str:
        """What `blocks` counts."""
        return "frames" if self.film else "blocks"

    @property
    def settings(self) -> dict[str, Any]:
        """The file's attribute `settings`: the camera's metadata, and the fields that have no place of their own."""
        wavelengths = self.channels.wavelengths_nm
        shared = {
            "channels": self.channels.kind,
            "wavelengths_nm": None if wavelengths is None else [float(each) for each in wavelengths],
            "view": self.view.model_dump(mode="json", exclude=None if self.view.pixel_size_um else {"pixel_size_um"}),
            "layout": self.layout and self.layout.model_dump(mode="json"),
            "film": self.film and self.film.model_dump(mode="json"),
            "stop_reason": self.stop_reason and asdict(self.stop_reason),
            "ending": self.ending and self.ending.model_dump(mode="json"),
            "bench": self.setup,
            "peak": None if self.scene_peak == 1 else self.scene_peak,
        }
        own = self.metadata.model_dump(mode="json", exclude_unset=True)
        if taken := sorted(own.keys() & {*shared, "notes", "findings"}):
            raise InputError(
                f"A camera's metadata cannot have the field `{taken[0]}`, which every run uses", "rename it"
            )
        return own | {name: value for name, value in shared.items() if value} | self._stored_findings()

    def tree(self) -> dict[str, Any]:
        """Return the groups and attributes of its file."""
        return {name: getattr(self, name) for name in _STORED_AS_THEY_ARE} | {
            "settings": json.dumps(self.settings),
            "simulated": int(self.simulated),
            "scene": vars(self.scene) if isinstance(self.scene, MixedCube) else self.scene,
            "patterns": self.unknown_patterns
            if self.patterns is None
            else {"kind": self.patterns.kind, **_fields_of(self.patterns)},
            "calibration": self.calibration and self.calibration.tree(),
        }

    @classmethod
    def from_tree(cls, tree: Mapping[str, Any]) -> Self:
        """Undo `tree`."""
        settings = json.loads(tree["settings"])
        settings.pop("notes", None)
        stored = dict(tree["patterns"])
        set_class = PATTERN_SETS.get(stored.pop("kind")) if stored else None
        return cls(
            **{name: tree[name] for name in _STORED_AS_THEY_ARE if name in tree},
            simulated=bool(tree["simulated"]),
            scene=MixedCube(**tree["scene"]) if isinstance(tree.get("scene"), dict) else tree.get("scene"),
            patterns=set_class(**stored) if set_class else None,
            unknown_patterns=tree["patterns"] if stored and not set_class else None,
            calibration=Calibration.from_tree(tree["calibration"]) if "calibration" in tree else None,
            channels=ChannelAxis(settings.pop("channels"), settings.pop("wavelengths_nm", None)),
            view=View(**settings.pop("view", {})),
            layout=PixelLayout(**settings.pop("layout")) if "layout" in settings else None,
            film=Film(**settings.pop("film")) if "film" in settings else None,
            findings=tuple(Finding(**each) for each in settings.pop("findings")),
            stop_reason=Finding(**settings.pop("stop_reason")) if "stop_reason" in settings else None,
            ending=Ending(**settings.pop("ending")) if "ending" in settings else None,
            setup=settings.pop("bench", None),
            scene_peak=settings.pop("peak", 1.0),
            metadata=Metadata(**settings),  # what is left
        )

    def __repr__(self) -> str:
        return f"<Header of a {self.camera} run, made {self.created}>"


_STORED_AS_THEY_ARE = ("camera", "sample", "bench", "source", "devices", "blocks", "created", "identifier")


def _fields_of(patterns: Any) -> dict[str, Any]:
    return {each.name: getattr(patterns, each.name) for each in fields(patterns)}
