"""The measurements that calibrate a scanner: its dark reading, and its response across the field."""

import numpy as np
from numpy.polynomial import legendre

from codedlight.calibration.held_out import ERRORS, error_at_best_gain
from codedlight.cameras import Steps
from codedlight.cameras.prompter import Prompter
from codedlight.cameras.scan.scanner import REPEATS, Pixels, Scanner, noise_of
from codedlight.cameras.scan.settings import ScanCalibration
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Journal
from codedlight.progress import Progress
from codedlight.readings import Arrays, Values

_DEGREE = 4
_HELD_OUT = 4  # pixels along each side
_LEAST_SIGNAL = 10  # times the noise
_BETTER = 0.5  # the share of an even response's error that a fitted one may leave
_UNEVEN = 0.05  # of the light
_NO_DARK = Finding(
    "offset",
    "doubtful",
    "The detector was not capped, so its dark reading stays in the image.",
    "Calibrate at a terminal, with `calibration.cap: true`.",
)
_NOT_SMOOTH = Finding(
    "poor-calibration",
    "doubtful",
    "The white target does not read smoothly across the field, so only its mean is used.",
    "Fill the whole field with it, or fix a white diffuser in front of the detector.",
)


def calibrate(
    scanner: Scanner, prompter: Prompter, settings: ScanCalibration, journal: Journal, progress: Progress
) -> Calibration:
    """Read the capped detector, and then the white target at a few pixels, through which a smooth surface is laid."""
    capped = settings.cap and prompter.attended
    steps = Steps(journal, progress, 2 + capped)

    def dark() -> Arrays:
        prompter.place("cap")
        scanner.go(0)
        return {"readings": scanner.repeated(8 * REPEATS)}

    def white(pixels: Pixels) -> Arrays:
        prompter.place("white")
        scanner.quick_test()
        return {"readings": np.array([_at(scanner, pixel) for pixel in pixels])}

    offset = np.atleast_1d(steps.take("cap", dark)["readings"].mean(0)) if capped else np.zeros(1)
    fitted = _grid(scanner.shape, np.linspace(0, 1, settings.grid) if settings.grid > 1 else np.array([0.5]))
    unseen = _grid(scanner.shape, (np.arange(_HELD_OUT) + 0.45) / _HELD_OUT)
    repeats = steps.take("white", lambda: white(np.append(fitted, unseen)))["readings"]
    repeats = repeats.reshape(len(repeats), REPEATS, -1) - offset
    lights, held_out = np.split(repeats.mean(1), [len(fitted)])
    noise = max(noise_of(repeats.swapaxes(0, 1)) / np.sqrt(REPEATS), scanner.step / np.sqrt(12))
    gain = lights.mean(0)
    if np.abs(gain).max() < _LEAST_SIGNAL * noise:
        journal.clear()
        raise CalibrationError(
            f"The white target reads {gain.mean():.3g} above the dark, with a noise of {noise:.2g}",
            "check the light and the lens cap, or raise the gain",
        )

    response = _surface(scanner.shape, fitted, lights)
    fitted_error, even_error = (
        float(np.sqrt(np.mean(error_at_best_gain(predicted, held_out) ** 2)))
        for predicted in (response.reshape(-1, len(gain))[unseen], np.ones_like(held_out))
    )
    findings = [] if capped else [_NO_DARK]
    if fitted_error > _BETTER * even_error:
        response = np.broadcast_to(gain, response.shape).copy()
        fitted_error = even_error
        if even_error > _UNEVEN * np.abs(gain).mean() + 3 * noise:
            findings.append(_NOT_SMOOTH)
    steps.advance()
    quality = dict(zip(ERRORS, (fitted_error, even_error, float(noise)), strict=True))
    quality |= {"offset": float(offset.mean()), "gain": float(gain.mean())}
    return Calibration("scan", {"offset": offset, "response": response}, quality, findings=tuple(findings))


def _at(scanner: Scanner, pixel: int) -> Values:
    scanner.go(pixel)
    return scanner.repeated()


def _grid(shape: tuple[int, int], shares: Values) -> Pixels:
    """Return the pixels at these shares of each side, with every other row backwards."""
    rows, columns = (np.unique(np.rint(shares * (side - 1)).astype(np.intp)) for side in shape)
    pixels = rows[:, None] * shape[1] + columns
    pixels[1::2] = pixels[1::2, ::-1]
    return pixels.ravel()


def _surface(shape: tuple[int, int], pixels: Pixels, lights: Values) -> Values:
    """Fit a polynomial to the `lights` (pixels, channels) of a grid, and return it as (rows, columns, channels)."""
    places = np.unravel_index(pixels, shape)
    down, across = (
        legendre.legvander(np.linspace(-1, 1, side), min(_DEGREE, len(np.unique(used)) - 1))
        for side, used in zip(shape, places, strict=True)
    )
    design = down[places[0], :, None] * across[places[1], None, :]
    weights = np.linalg.lstsq(design.reshape(len(pixels), -1), lights)[0].reshape(*design.shape[1:], -1)
    return np.einsum("ri,cj,ijk->rck", down, across, weights, optimize=True)
