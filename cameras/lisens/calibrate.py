"""The measurements that calibrate a LiSens camera on a white target."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from codedlight.calibration import detector, flat_field, line_fit, line_tilt
from codedlight.calibration.held_out import ERRORS
from codedlight.calibration.line import LineOptics, lit_span
from codedlight.cameras import Steps
from codedlight.cameras.checks import uneven_exposure
from codedlight.cameras.lisens.settings import CalibrationSettings
from codedlight.cameras.patterned.blocks import with_complements
from codedlight.cameras.patterned.rig import Rig
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Journal
from codedlight.progress import Progress
from codedlight.readings import Arrays, Values

GEOMETRY_CODES = ("tilt", "blur", "off-sensor", "unlit")
"""The codes of the `geometry_findings`."""
_REPEATS = 8
_HELD_OUT = 8
_LARGEST_NONLINEARITY = 0.04  # of the white level
_LARGEST_BLUR = 0.6  # columns of blur


class _Colour(NamedTuple):
    optics: LineOptics
    response: Values
    noise: detector.NoiseModel
    errors: tuple[float, ...]


def calibrate(rig: Rig, settings: CalibrationSettings, journal: Journal, progress: Progress) -> Calibration:
    """Measure the dark levels, noise, optics and response of each colour."""
    steps = Steps(journal, progress, rig.passes * (4 + len(line_fit.comb_bands(rig.shape[0]))))
    colours = []
    for channel in range(rig.passes):
        rig.quick_test([channel])

        def measure(name: str, frames: line_fit.Frames, channel: int = channel) -> Values:
            return steps.take(f"{name}-{channel}", lambda: {"readings": read_lines(rig, channel, frames)})["readings"]

        colours.append(_colour(rig, settings, measure))

    margin = line_tilt.margin_for(rig.shape[0], np.array([colour.optics.tilt for colour in colours]))
    each = [_arrays(colour, margin) for colour in colours]
    arrays = {name: np.stack([colour[name] for colour in each], axis=-1) for name in each[0]}
    quality = _quality(rig, colours)
    if quality["held_out_error"] > max(0.5 * quality["uncalibrated_error"], 3 * quality["noise_floor"]):
        raise CalibrationError(
            f"The calibration predicts new patterns to {quality['held_out_error']:.3g} counts, hardly better than the "
            f"{quality['uncalibrated_error']:.3g} of none",
            "straighten and focus the sensor, keep the target still, and use `overwrite=True`",
        )
    return Calibration("lisens", arrays, quality, findings=tuple(_findings(rig, arrays, quality)))


def read_lines(rig: Rig, channel: int, frames: line_fit.Frames) -> Values:
    """A dark frame goes first, and takes the transient after an upload."""
    return rig.take(np.concatenate([np.zeros_like(frames[:1]), frames]), channel).values[1:]


def noise_and_light(rig: Rig, read: Callable[[line_fit.Frames], Values]) -> tuple[detector.NoiseModel, Values]:
    """Have all off and all on `read` in turn. Return the noise of each pixel, and the difference of the two."""
    lit = np.arange(2 * _REPEATS) % 2 == 1
    levels = read(rig.uniform(lit))
    model = detector.noise_model(np.stack([levels[~lit], levels[lit]]), rig.timing.samples, rig.step)
    return model, levels[lit].mean(0) - model.offset


def _colour(rig: Rig, settings: CalibrationSettings, measure: Callable[[str, line_fit.Frames], Values]) -> _Colour:
    model, white = noise_and_light(rig, partial(measure, "levels"))

    def noise_at(share: float) -> float:
        return math.sqrt(np.mean(model.mean_noise(model.offset + share * white)[lit_span(white)] ** 2))

    gray = measure("gray", line_fit.gray_frames(rig.shape))
    combs = []
    for band, rows in enumerate(line_fit.comb_bands(rig.shape[0])):  # each between dark frames, as they are faint
        readings = measure(f"comb-{band}", np.pad(line_fit.comb_frames(rig.shape, rows), ((1, 1), (0, 0), (0, 0))))
        combs.append(readings[1:-1] - readings[[0, -1]].mean(0))
    optics = line_fit.fit_optics(rig.shape, white, noise_at(1) / math.sqrt(_REPEATS), gray, np.array(combs))

    bands = measure("bands", with_complements(line_fit.band_frames(rig.shape, settings.bands)))
    _require_linear(bands, white)
    response = line_fit.fit_response(optics, bands[0::2] - bands[1::2])
    frames = line_fit.held_out_frames(rig.shape, _HELD_OUT)
    held_out = measure("held-out", with_complements(frames))
    errors = line_fit.held_out_errors(optics, response, white, frames, held_out[0::2] - held_out[1::2])
    return _Colour(optics, response, model, (*errors, math.sqrt(2) * noise_at(0.5)))


def _require_linear(bands: Values, white: Values) -> None:
    """Two halves of the light must add up to all of it: the first pair is all on and all off, and the others halves."""
    sums = bands[0::2] + bands[1::2]
    bright = white > 0.9 * np.quantile(white, 0.99)
    lost = float((sums[1:].mean(0) - sums[0])[bright].mean() / white[bright].mean())
    if lost > _LARGEST_NONLINEARITY:
        raise CalibrationError(
            f"All mirrors on reads {lost:.0%} less than its two halves together, so the sensor clips below its full "
            "scale",
            "dim the light or lower `exposure_s` (and a TCD1304's `clip_level`), and use `overwrite=True`",
        )


def _arrays(colour: _Colour, margin: int) -> Arrays:
    optics = colour.optics
    return {
        "matrix": optics.matrix(margin=margin).toarray().astype(np.float32),
        "position": optics.position,
        "gain": optics.gain,
        "spread": optics.spread[0],
        "tilt": np.array(optics.tilt),
        "response": colour.response,
        **colour.noise._asdict(),
    }


def _quality(rig: Rig, colours: list[_Colour]) -> dict[str, float]:
    errors = np.sqrt(np.mean(np.square([colour.errors for colour in colours]), axis=0))
    quality = dict(zip(ERRORS, errors.tolist(), strict=True)) | geometry(rig, colours[rig.middle_channel].optics)
    if rig.modulator.latency_s:
        quality["latency_s"] = rig.modulator.latency_s
    return quality


def geometry(rig: Rig, optics: LineOptics) -> dict[str, float]:
    """Return the qualities that describe how the region lies on the sensor."""
    pitch = rig.placement.pitch
    seen = np.flatnonzero((optics.position > 0) & (optics.position < rig.shape[1] - 1))
    slope, first = np.polyfit(optics.position[seen], seen, 1)
    return {
        "tilt_degrees": math.degrees(math.atan(optics.tilt * pitch[1] / pitch[0])),
        "pixels_per_column": float(slope),
        "pixel_of_first_column": float(first),
        "blur_in_columns": optics.blur,
        "gain_spread": float(optics.gain[seen].std()),
    }


def geometry_findings(rig: Rig, arrays: Arrays, quality: dict[str, float]) -> Iterator[Finding]:
    shift = np.abs(arrays["tilt"]).max() * (rig.shape[0] - 1)
    if shift > 1:
        seen = (
            f"The sensor is tilted by {quality['tilt_degrees']:.2f} degrees, which puts the first and last rows "
            f"{shift:.1f} columns apart. That is corrected."
        )
        yield Finding("tilt", "corrected", seen, "A straight sensor keeps the finest detail.")
    blur = quality["blur_in_columns"]
    pixels = abs(quality["pixels_per_column"])
    if blur > _LARGEST_BLUR or pixels < 1:
        seen = f"A column is blurred by {blur:.2g} columns and has {pixels:.2g} pixels, so fine detail is lost."
        yield Finding("blur", "doubtful", seen, "Improve the focus, or use fewer columns.")
    columns = np.arange(rig.shape[1])
    missed = np.count_nonzero((columns < arrays["position"].min()) | (columns > arrays["position"].max()))
    if missed:
        seen = f"{missed} of {len(columns)} columns fall off the sensor, so the image there is a guess."
        yield Finding("off-sensor", "doubtful", seen, "Move the sensor or the region.")
    else:
        yield from flat_field.unlit_findings(arrays["response"])


def _findings(rig: Rig, arrays: Arrays, quality: dict[str, float]) -> Iterator[Finding]:
    yield from geometry_findings(rig, arrays, quality)
    if quality["held_out_error"] > 3 * quality["noise_floor"]:
        seen = "The held-out error is over three times the noise floor."
        remedy = "Look for glare in the optics, a flickering lamp or a marked target."
        yield Finding("poor-calibration", "doubtful", seen, remedy)
    yield from uneven_exposure(rig.detector.exposure_s, rig.modulator.refresh_hz)
