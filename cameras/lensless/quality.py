"""Judges the measurements of a lensless calibration, and says what to do about poor ones."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic, point_spread
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.lensless.geometry import SIGNIFICANT, matched
from codedlight.errors import CalibrationError, ClippingError
from codedlight.findings import Finding
from codedlight.readings import Arrays, Values

_FAINTEST_COLOUR = 0.1  # of the brightest. No white lamp gives less, under any filters
_POOR = 0.5  # of the error without a calibration
_MORE_LIGHT = {
    True: "Darken the room, turn the screen up, or raise `calibration.longest_exposure_s`, `frames` or `point_px`",
    False: "Darken the room, use a brighter lamp, or raise `calibration.longest_exposure_s` or `frames`",
}


class Judged(NamedTuple):
    """The function to keep, its figures and its findings."""

    psf: NDArray[Any]
    quality: dict[str, float]
    findings: list[Finding]


def judge(psf: NDArray[Any], halves: NDArray[Any], binning: int, on_screen: bool) -> Judged:
    """Test `psf` on two `halves` of the frames of a moved point. Only the shift and the gains are fitted to them."""
    findings = []
    colours = np.atleast_1d(psf.sum((0, 1)))
    if colours.min() < _FAINTEST_COLOUR * colours.max() and psf.ndim == 3:
        brightest = int(colours.argmax())
        psf = psf[..., brightest]
        halves = halves[..., brightest]
        seen = f"The point is {('red', 'green', 'blue')[brightest]}, so that colour's function serves for all three."
        findings.append(Finding("coloured-point", "corrected", seen, "For true colours, calibrate with a white one."))
    found = matched(psf, halves.mean(0))
    if found.significance < SIGNIFICANT or colours.max() <= 0:
        remedy = _MORE_LIGHT[on_screen] + ("" if on_screen else ", and move the lamp less far")
        seen = "The point's pattern does not show above the noise, or not again once the point is moved"
        raise CalibrationError(seen, remedy[0].lower() + remedy[1:], code="underexposed")
    predicted, known = point_spread.moved(psf, found.shift)
    on_grid = [psf_model.binned(each[known], binning) for each in (predicted, *halves)]
    quality = point_spread.held_out_errors(on_grid[0], np.array(on_grid[1:]))
    findings += _doubts(quality, on_screen)
    quality |= {"held_out_shift": float(np.linalg.norm(found.shift)) / binning, "resolution": found.width / binning}
    return Judged(psf, quality, findings)


def _doubts(quality: dict[str, float], on_screen: bool) -> list[Finding]:
    """The function has about as much noise as the held-out frame, so noise alone gives the root of 2 times its floor."""
    error = quality["held_out_error"]
    floor = quality["noise_floor"]
    if error < _POOR * quality["uncalibrated_error"]:
        return []
    seen = f"The function predicts the frame of a moved point to only {error:.0%}, and noise alone leaves {floor:.0%}."
    if error < 2 * floor:
        return [Finding("underexposed", "doubtful", seen, _MORE_LIGHT[on_screen] + ".")]
    remedy = (
        "Keep the point further away and at one distance, hold the diffuser still, and keep the room's light steady."
    )
    return [Finding("poor-calibration", "doubtful", seen, remedy)]


def require_motion(geometry: Arrays) -> None:
    """The pattern must be found again, and have moved by at least a pixel both ways."""
    least_shift = np.linalg.svd(geometry["motion"] * geometry["reach"], compute_uv=False).min()
    if geometry["significance"] < SIGNIFICANT or least_shift < 1:
        raise CalibrationError(
            "A point on the screen casts no pattern that shows above the noise and moves with it",
            "darken the room, raise `calibration.longest_exposure_s` or `point_px`, or leave out `modulator` to "
            "calibrate with a lamp, which is far brighter",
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
