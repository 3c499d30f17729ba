"""All that shared code knows of a kind of camera."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.camera import CameraT
from codedlight.cameras.live import LiveView
from codedlight.cameras.vocabulary import Fact, Vocabulary
from codedlight.config.import_options import ImportOptions
from codedlight.config.schema import BenchConfig
from codedlight.corrections import Corrections
from codedlight.errors import ConfigError
from codedlight.formats import Calibration, Header, Run
from codedlight.formats.panels import PALETTE, draw_histogram, label
from codedlight.readings import ReadingTable, mean_levels
from codedlight.reconstruction.names import LINEAR, SolverFamily

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from codedlight.reconstruction.inverse_problem import InverseProblem


class ImportedRun(NamedTuple):
    """Another program's recording as a run. `sources` are any further files that were read for it."""

    header: Header
    blocks: Iterable[ReadingTable]
    sources: Sequence[Path] = ()


class CameraKind(ABC, Generic[CameraT]):
    """A kind of camera: its bench file, its open devices, and what its runs mean.

    Every command loads every built-in kind. So their methods import what they need, and only `pose` and `live_view`
    may load torch.

    Attributes
    ----------
    name, title : str
        As the `camera` of a bench file, and for people.
    config_model : subclass of BenchConfig
        The schema of its bench file.
    preset : Path, optional
        The bench file ``sim-<name>``, which `init` and `demo` use.
    solvers : SolverFamily
        The solvers that suit its operator.
    vocabulary : Vocabulary
        Explains its settings, the figures of its calibration and its charts in a report.
    """

    name: str
    title: str
    config_model: type[BenchConfig]
    preset: Path | None = None
    solvers: SolverFamily = LINEAR
    vocabulary = Vocabulary()

    @abstractmethod
    def camera_class(self) -> type[CameraT]:
        """Return the class that opens the devices, and calibrates, checks and captures with them."""

    @abstractmethod
    def pose(self, run: Run, ratio: float | None, corrections: Corrections) -> "InverseProblem":
        """Return the corrected readings of `run` and their operator.

        Only a run with patterns is given a `ratio`. `corrections` names those that the user allows.
        """

    def live_view(self, camera: CameraT, calibration: Calibration | None) -> LiveView[CameraT]:
        """Return what aligns and previews with an open `camera` for the live page, under any `calibration`."""
        raise ConfigError(f"The camera {self.name!r} has no live view", "give its kind a method `live_view`")

    @staticmethod
    def describe_readings(run: Run) -> Fact:
        """Say how many readings `run` holds, and of what size."""
        count, *each = run.shape_of("readings")
        size = f", each of {' x '.join(map(str, each))} values" if math.prod(each) > 1 else ""
        return Fact(
            "Readings", f"{count:,}{size}", "All that the detector gave, with any readings that test the light."
        )

    def draw_readings(self, run: Run, left: "Axes", right: "Axes") -> None:
        """Draw the raw readings of `run` in the report's two panels, `left` and `right`."""
        left.plot(np.concatenate([mean_levels(piece) for piece in run.stream("readings")]), ".", color=PALETTE[0])
        label(left, "In the order taken", "reading", "level")
        draw_histogram(right, next(run.stream("readings")), "The first readings")

    def calibration_map(self, calibration: Calibration) -> tuple[str, NDArray[Any]] | None:
        """Return a title and the picture by which the report shows a `calibration`, if it has one."""
        if "response" not in calibration.arrays:
            return None
        return "Response to white", np.atleast_3d(calibration.arrays["response"]).mean(2)

    def read_recording(self, path: Path, options: ImportOptions) -> ImportedRun | None:
        """Read another program's recording at `path`, or return None if the `options` are not for this camera."""
        return None

    def __repr__(self) -> str:
        return f"<CameraKind {self.name}: {self.title}>"
