"""Run a computational camera: drivers, calibration, capture and reconstruction.

The public names load on first use, so that importing the package does not load torch.
"""

import pkgutil
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from codedlight import errors as errors
    from codedlight import patterns as patterns
    from codedlight.pipeline.bench import Bench as Bench
    from codedlight.pipeline.calibrations import Calibration as Calibration
    from codedlight.pipeline.devices import Driver as Driver
    from codedlight.pipeline.export import export as export
    from codedlight.pipeline.images import save_image as save_image
    from codedlight.pipeline.importing.files import import_file as import_file
    from codedlight.pipeline.inpainting import inpaint as inpaint
    from codedlight.pipeline.reconstruct import pose as pose
    from codedlight.pipeline.reconstruct import reconstruct as reconstruct
    from codedlight.pipeline.report import report as report
    from codedlight.pipeline.runs import Run as Run
    from codedlight.pipeline.series import reconstruct_series as reconstruct_series
    from codedlight.pipeline.video import record as record
    from codedlight.reconstruction import operators as operators
    from codedlight.reconstruction.solve import Result as Result

__version__ = "0.1.0"

_HOMES = {
    "Bench": "pipeline.bench:Bench",
    "Calibration": "pipeline.calibrations:Calibration",
    "Driver": "pipeline.devices:Driver",
    "Result": "reconstruction.solve:Result",
    "Run": "pipeline.runs:Run",
    "errors": "errors:",
    "export": "pipeline.export:export",
    "import_file": "pipeline.importing.files:import_file",
    "inpaint": "pipeline.inpainting:inpaint",
    "operators": "reconstruction.operators:",
    "patterns": "patterns:",
    "pose": "pipeline.reconstruct:pose",
    "reconstruct": "pipeline.reconstruct:reconstruct",
    "reconstruct_series": "pipeline.series:reconstruct_series",
    "record": "pipeline.video:record",
    "report": "pipeline.report:report",
    "save_image": "pipeline.images:save_image",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'codedlight' has no attribute {name!r}")
    globals()[name] = pkgutil.resolve_name(f"codedlight.{_HOMES[name]}")
    return globals()[name]


def __dir__() -> list[str]:
    return [*_HOMES, "__version__"]
