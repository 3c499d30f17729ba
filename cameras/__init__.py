"""One package for each kind of camera. The names here are what such a package, ours or yours, is built from."""

from codedlight.cameras.adaptation import Adaptation
from codedlight.cameras.camera import Camera, Forecast, Plan
from codedlight.cameras.checks import judged
from codedlight.cameras.devices import Driver
from codedlight.cameras.kind import CameraKind, ImportedRun
from codedlight.cameras.live import AlignmentPattern, LevelHistory, LiveUpdate, LiveView, Meter
from codedlight.cameras.steps import Steps
from codedlight.cameras.vocabulary import Fact, Term, Vocabulary
from codedlight.config.schema import BenchConfig
from codedlight.formats import Metadata

__all__ = [
    "Adaptation",
    "AlignmentPattern",
    "BenchConfig",
    "Camera",
    "CameraKind",
    "Driver",
    "Fact",
    "Forecast",
    "ImportedRun",
    "LevelHistory",
    "LiveUpdate",
    "LiveView",
    "Metadata",
    "Meter",
    "Plan",
    "Steps",
    "Term",
    "Vocabulary",
    "judged",
]
