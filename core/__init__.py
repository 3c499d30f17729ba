"""Run a computational camera: drivers, calibration, capture and reconstruction.

The public names load on first use, so that importing the package does not load torch.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from codedlight import errors as errors
    from codedlight import patterns as patterns
    from codedlight.pipeline.acquisition.video import record as record
    from codedlight.pipeline.bench import Bench as Bench
    from codedlight.pipeline.hardware.devices import Driver as Driver
    from codedlight.pipeline.imaging.inpainting import inpaint as inpaint
    from codedlight.pipeline.imaging.reconstruct import pose as pose
    from codedlight.pipeline.imaging.reconstruct import reconstruct as reconstruct
    from codedlight.pipeline.imaging.series import reconstruct_series as reconstruct_series
    from codedlight.pipeline.importing.files import import_file as import_file
    from codedlight.pipeline.reporting.report import report as report
    from codedlight.pipeline.storage.calibrations import Calibration as Calibration
    from codedlight.pipeline.storage.export import export as export
    from codedlight.pipeline.storage.images import save_image as save_image
    from codedlight.pipeline.storage.runs import Run as Run
    from codedlight.reconstruction import operators as operators
    from codedlight.reconstruction.solve import Result as Result

__version__ = "0.1.0"

_HOMES = {
    "Bench": "pipeline.bench:Bench",
    "Calibration": "pipeline.storage.calibrations:Calibration",
    "Driver": "pipeline.hardware.devices:Driver",
    "Result": "reconstruction.solve:Result",
    "Run": "pipeline.storage.runs:Run",
    "errors": "errors:",
    "export": "pipeline.storage.export:export",
    "import_file": "pipeline.importing.files:import_file",
    "inpaint": "pipeline.imaging.inpainting:inpaint",
    "operators": "reconstruction.operators:",
    "patterns": "patterns:",
    "pose": "pipeline.imaging.reconstruct:pose",
    "reconstruct": "pipeline.imaging.reconstruct:reconstruct",
    "reconstruct_series": "pipeline.imaging.series:reconstruct_series",
    "record": "pipeline.acquisition.video:record",
    "report": "pipeline.reporting.report:report",
    "save_image": "pipeline.storage.images:save_image",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'codedlight' has no attribute {name!r}")
    globals()[name] = pkgutil.resolve_name(f"codedlight.{_HOMES[name]}")
    return globals()[name]


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
