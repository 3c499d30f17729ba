"""The exposures that calibrate a binary sensor: one in the dark, and flat fields of several levels."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import jots
from codedlight.cameras import Steps
from codedlight.drivers.binary_sensor import BinarySensor
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Journal
from codedlight.patterns.thresholds import tiled
from codedlight.progress import Progress
from codedlight.readings import Arrays, joined

_LEAST_FRAMES = 10
_HELD_OUT = 5  # one frame in so many


def calibrate(
    sensor: BinarySensor,
    tile: NDArray[np.int32],
    lights: Sequence[Callable[[], object]],
    frames: int,
    journal: Journal,
    progress: Progress,
) -> Calibration:
    """Each of `lights` sets up one exposure, the first of them the dark."""
    designed = tiled(tile, sensor.shape)
    steps = Steps(journal, progress, len(lights) + 1)
    jots.distinct(tile)  # refuses too many distinct thresholds, before any exposure
    taken = [steps.take(f"exposure-{k}", partial(_expose, sensor, light, frames)) for k, light in enumerate(lights)]
    columns = joined(taken)
    fitted = jots.Exposures(columns["ones"][0::2], columns["frames"][0::2])
    held_out = jots.Exposures(columns["ones"][1::2], columns["frames"][1::2])
    found = jots.estimate(designed, fitted)
    quality = jots.held_out_errors(designed, found, held_out)
    quality |= {
        "share_of_thresholds_corrected": float((found.thresholds != designed)[found.usable].mean()),
        "median_dark_rate": float(np.median(found.dark[found.usable])),
        **{f"share_of_{name}_jots": float(getattr(found, name).mean()) for name in ("hot", "dead", "erratic")},
    }
    steps.advance()
    arrays = {"tile": tile, "usable": found.usable, **found._asdict()}
    return Calibration("binary", arrays, quality, findings=tuple(_findings(found, quality)))


def as_designed(tile: NDArray[np.int32], shape: tuple[int, int]) -> Calibration:
    """What is assumed of a recording that comes without a dark one."""
    maps = {"thresholds": tiled(tile, shape), "dark": np.zeros(shape, np.float32), "usable": np.ones(shape, np.bool_)}
    remedy = "Give `detector.dark`, and if you can `detector.flats`."
    finding = Finding("uncalibrated", "doubtful", "Nothing was calibrated, so hot jots will show.", remedy)
    return Calibration("binary", {"tile": tile, **maps}, findings=(finding,))


def _expose(sensor: BinarySensor, light: Callable[[], object], frames: int) -> Arrays:
    """Sum the frames to fit, and then those to hold out."""
    light()
    frames = min(frames, sensor.available or frames)
    if frames < _LEAST_FRAMES:
        raise CalibrationError(f"A recording for calibration has {frames} frames", f"record {_LEAST_FRAMES} or more")
    held_out = frames // _HELD_OUT
    fitted = frames - held_out
    ones = [sensor.accumulate(fitted), sensor.accumulate(held_out, fitted)]
    return {"ones": np.array(ones, np.min_scalar_type(frames)), "frames": np.array([fitted, held_out])}


def _findings(found: jots.Estimate, quality: dict[str, float]) -> Iterator[Finding]:
    if len(found.levels) == 1:
        seen = "There were no flat fields, so thresholds and dead jots were not measured."
        yield Finding("no-flat-fields", "doubtful", seen, "Give `detector.flats` or `calibration.levels`.")
    if quality["held_out_error"] > 1.5 * quality["noise_floor"] + 0.002:
        seen = "The fit misses the held-out frames by more than their noise."
        remedy = "Check that the flat fields are even and steady, and that `sensor.thresholds` is the sensor's tile."
        yield Finding("poor-calibration", "doubtful", seen, remedy)
    unusable = 1 - found.usable.mean()
    if unusable > 0.05:
        seen = f"{unusable:.0%} of the jots are hot, dead or erratic, and are ignored."
        yield Finding("unusable-jots", "corrected", seen)
