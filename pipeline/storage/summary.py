"""Describes a run or a calibration in a few lines."""

from pathlib import Path

from codedlight.pipeline.storage import hdf5
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Journal
from codedlight.pipeline.storage.runs import Run, header_path

Facts = list[tuple[str, str]]


def describe(path: Path) -> Facts:
    """Return the facts of a run, finished or not, or of a calibration."""
    if path.is_dir() or header_path(Journal(path)).exists() or hdf5.kind_of(path) == "run":
        return describe_run(Run.open(path))
    calibration = Calibration.open(path)
    return [("Calibration of", calibration.camera), ("Made", calibration.created), *describe_calibration(calibration)]


def describe_calibration(calibration: Calibration) -> Facts:
    facts = [(_label(name), f"{value:.4g}") for name, value in calibration.quality.items()]
    return facts + [("Note", note) for note in calibration.notes]


def describe_run(run: Run) -> Facts:
    header = run.header
    origin = f"imported from {header.source}" if header.source else "simulated" if header.simulated else "captured"
    state = "complete" if run.complete else f"unfinished, {run.blocks_taken} of {header.blocks} blocks"
    facts = [("Camera", f"{header.camera}, {origin}"), ("State", state), ("Made", header.created)]
    if header.sample:
        facts.append(("Sample", header.sample))
    if (patterns := header.patterns) is not None:
        facts.append(("Patterns", f"{len(patterns)} {patterns.kind}, ratio {len(patterns) / patterns.pixels:.3g}"))
        facts.append(("Pattern size", "{} x {}".format(*patterns.shape)))
    facts.append(("Readings", " x ".join(map(str, run.shape_of("readings")))))
    facts += [
        (_label(name), str(value)) for name, value in header.settings.items() if isinstance(value, str | int | float)
    ]
    facts += [(_label(role), ", ".join(identity.values())) for role, identity in header.devices.items()]
    if header.calibration is None:
        return [*facts, ("Calibration", "none")]
    return [*facts, ("Calibration", header.calibration.created), *describe_calibration(header.calibration)]


def _label(name: str) -> str:
    words = name.replace("held_out", "held-out").replace("_", " ").capitalize()
    return f"{words[:-2]} (s)" if words.endswith(" s") else words
