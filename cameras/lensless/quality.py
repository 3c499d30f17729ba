"""Judges the measurements of a lensless calibration, and says what to do about poor ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic, point_spread
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.lensless.geometry import ALIKE, matched
from codedlight.errors import CalibrationError, ClippingError
from codedlight.findings import Finding
from codedlight.readings import Arrays, Values

_FAINTEST_COLOUR = 0.1  # of the brightest. No white lamp gives less, under any filters
_POOR = 0.5  # of the error without a calibration
_LEAST_SIGNAL = 2**0.5  # the function's RMS over its noise, where its pattern is as strong as that noise
_NOT_FOUND_AGAIN = Finding(
    "poor-calibration",
    "doubtful",
    "The pattern was not found again once the point was moved, so the function could not be tested.",
    "Move the lamp less far, and keep it lit and at the same distance.",
)
_MORE_LIGHT = {
    True: "darken the room, turn the screen up, or raise `calibration.longest_exposure_s`, `frames` or `point_px`",
    False: "darken the room, use a brighter lamp, or raise `calibration.longest_exposure_s` or `frames`",
}


class Judged(NamedTuple):
    """The function to keep, its figures and its findings."""

    psf: NDArray[Any]
    quality: dict[str, float]
    findings: list[Finding]


def judge(psf: NDArray[Any], halves: NDArray[Any], binning: int, on_screen: bool) -> Judged:
    """Test `psf` on two `halves` of the frames of a moved point, in its units. A shift and gains are fitted to them."""
    findings = []
    colours = np.atleast_1d(psf.sum((0, 1)))
    if psf.ndim == 3 and colours.min() < _FAINTEST_COLOUR * colours.max():
        brightest = int(colours.argmax())
        psf = psf[..., brightest]
        halves = halves[..., brightest]
        seen = f"The point is {('red', 'green', 'blue')[brightest]}, so that colour's function serves for all three."
        findings.append(Finding("coloured-point", "corrected", seen, "For true colours, calibrate with a white one."))
    noise = psf_model.binned(halves[0] - halves[1], binning).std() / 2
    if colours.max() <= 0 or psf_model.binned(psf, binning).std() < _LEAST_SIGNAL * noise:
        raise CalibrationError(
            "The point's pattern does not show above the noise",
            f"{_MORE_LIGHT[on_screen]}, and start again with `overwrite=True`",
            code="underexposed",
        )
    found = matched(psf, halves.mean(0))
    if found.likeness < ALIKE or (np.abs(found.shift) > np.divide(psf.shape[:2], 2)).any():
        return Judged(psf, {}, [*findings, _NOT_FOUND_AGAIN])
    predicted, known = point_spread.moved(psf, found.shift)
    on_grid = [psf_model.binned(each[known], binning) for each in (predicted, *halves)]
    quality = point_spread.held_out_errors(on_grid[0], np.array(on_grid[1:]))
    findings += _doubts(quality, on_screen)
    quality |= {"held_out_shift": float(np.linalg.norm(found.shift)) / binning, "resolution": found.width / binning}
    return Judged(psf, quality, findings)


def _doubts(quality: dict[str, float], on_screen: bool) -> list[Finding]:
    """The function is about as noisy as the held-out frame, so noise alone gives the root of 2 times the floor."""
    error = quality["held_out_error"]
    floor = quality["noise_floor"]
    if error < _POOR * quality["uncalibrated_error"]:
        return []
    seen = f"The function misses the frame of a moved point by {error:.0%}, and noise alone would by {floor:.0%}."
    if error < 2 * floor:
        return [Finding("underexposed", "doubtful", seen, f"For more light, {_MORE_LIGHT[on_screen]}.")]
    remedy = "Keep the point further away and at one distance, and keep the diffuser and the room's light steady."
    return [Finding("poor-calibration", "doubtful", seen, remedy)]


def require_motion(geometry: Arrays) -> None:
    """The pattern must be found again, and have moved by at least a pixel both ways."""
    least_shift = np.linalg.svd(geometry["motion"] * geometry["reach"], compute_uv=False).min()
    if geometry["likeness"] < ALIKE or least_shift < 1:
        raise CalibrationError(
            "A point on the screen casts no pattern that shows above the noise and moves with it",
            f"{_MORE_LIGHT[True]}, or leave out `modulator` and calibrate with a lamp, which is far brighter",
            code="underexposed",
        )


def require_unclipped_point(unclipped: NDArray[np.bool_], exposure_s: float) -> None:
    """`unclipped` marks the pixels of the shortest exposure."""
    if (share := 1 - unclipped.mean()) > mosaic.MOST_CLIPPED:
        raise ClippingError(
            f"{share:.1%} of the pixels clip even in the shortest exposure, {exposure_s:.3g} s",
            "dim the point, or lower the camera's gain",
        )


def require_unclipped_room(frame: Values | NDArray[np.float32], full_scale: int) -> None:
    if np.mean(frame >= full_scale) > mosaic.MOST_CLIPPED:
        raise ClippingError("The room's light alone clips the camera", "dim it, or lower `detector.exposure_s`")
