"""Describes a run or a calibration as plain values, for programs."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from codedlight.formats import hdf5
from codedlight.formats.calibrations import Calibration
from codedlight.formats.journal import Journal
from codedlight.formats.runs import Run, header_path


def open_run_or_calibration(path: Path) -> Run | Calibration:
    if path.is_dir() or header_path(Journal(path)).exists() or hdf5.kind_of(path) == "run":
        return Run.open(path)
    return Calibration.open(path)


def plain_summary(stored: Run | Calibration) -> dict[str, Any]:
    """Return what is known of it, with its findings."""
    if isinstance(stored, Calibration):
        about = {"camera": stored.camera, "created": stored.created, "quality": stored.quality}
        return {"type": "calibration", **about, "findings": stored.findings}
    header = stored.header
    patterns = header.patterns
    return {
        "type": "run",
        **{name: getattr(header, name) for name in ("camera", "created", "sample", "source", "simulated", "devices")},
        "complete": stored.complete,
        "blocks": header.blocks,
        "blocks_taken": stored.blocks_taken,
        "stop_reason": header.stop_reason,
        "ending": header.ending and header.ending.model_dump(mode="json"),
        "readings_shape": stored.shape_of("readings") if stored.blocks_taken else (0,),
        "channels": asdict(header.channels),
        "patterns": patterns and {"kind": patterns.kind, "count": len(patterns), "shape": patterns.shape},
        "film": header.film and header.film.model_dump(exclude={"clock_zero_s"}),
        "metadata": header.metadata.model_dump(mode="json"),
        "calibration": header.calibration and plain_summary(header.calibration),
        "findings": stored.findings,
    }
