"""Turns a LiSens run into readings and the operator that explains them.

With a calibration the readings are ``Y = phi @ (response * X) @ matrix.T``, where ``X`` is the scene as the tilt shears
it. The sensor has many pixels for each column, so ``matrix = Q R`` and ``Y Q`` keeps all of the signal.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import flat_field, line_tilt
from codedlight.calibration.detector import NoiseModel
from codedlight.calibration.line import Values, even_columns
from codedlight.errors import CalibrationError
from codedlight.patterns import BlockPatterns, FourierPatterns, Patterns, RasterPatterns, StoredPatterns
from codedlight.pipeline.camera import Posed
from codedlight.pipeline.patterned.coefficients import coefficients, kept_patterns
from codedlight.pipeline.patterned.schedule import OFF, ON
from codedlight.pipeline.storage.journal import Arrays
from codedlight.pipeline.storage.runs import Run
from codedlight.reconstruction import operators

_UNCALIBRATED = (
    "The run has no calibration, so the lit part of the sensor was shared out evenly among the columns. The image may "
    "be mirrored, stretched and streaked; run `codedlight calibrate`, and reconstruct with --calibration."
)


def pose(run: Run, ratio: float | None) -> Posed:
    header, patterns, columns = run.header, run.header.patterns, run.columns()
    assert patterns is not None
    meaning = header.settings["meaning"]
    found = coefficients(
        columns, len(patterns), header.settings["passes"], meaning, None, header.settings["full_scale"]
    )
    kept = kept_patterns(found, patterns.pixels, ratio)
    lines = found.values[kept].swapaxes(0, 1)  # colours, patterns, pixels
    phi = [_codes(patterns.take(kept), k) for k in range(len(lines))]
    scale = found.noise_gain / np.sqrt(found.repeats[kept].mean())
    # The references' scatter is that of the whole line's mean, so only pairs show the noise of a pixel.
    scatter = found.noise if meaning == "pairs" else None

    if header.calibration:
        arrays = header.calibration.arrays
        _require_fit(arrays, lines, phi[0])
        modelled = NoiseModel(*(arrays[name].T for name in NoiseModel._fields)).mean_noise(found.level)
        noises = [scale * each for each in (modelled, scatter) if each is not None]
        return replace(_calibrated(arrays, lines, phi, noises), notes=found.notes)
    light = np.subtract(*(columns["readings"][columns["pattern"] == kind].mean(0) for kind in (ON, OFF)))
    share = even_columns(light, header.settings["bench"]["region"]["size"][1]).astype(np.float64)
    share /= share.sum(0)
    readings = _for_solvers(lines @ share)
    operator = operators.Line(phi, (patterns.shape[0], *readings.shape[1:]))
    noise = None if scatter is None else scale * np.sqrt(np.mean(scatter**2 @ share**2, axis=1))
    return Posed(readings, operator, noise if np.any(noise) else None, notes=(_UNCALIBRATED, *found.notes))


def _codes(patterns: Patterns, channel: int) -> Values:
    if isinstance(patterns, StoredPatterns | BlockPatterns):
        weights: NDArray[Any] = patterns.weights
    elif isinstance(patterns, FourierPatterns):
        weights = patterns.fringes(slice(None))
    elif isinstance(patterns, RasterPatterns):
        weights = patterns.frames(slice(None))
    else:
        weights = 2.0 * patterns.frames(slice(None), channel) - 1
    return weights.reshape(len(patterns), -1).astype(np.float64)


def _for_solvers(planes: Any) -> Values:
    """Put the colours last, or drop the axis of a single one."""
    return planes[0] if len(planes) == 1 else np.stack(planes, axis=-1)


def _require_fit(arrays: Arrays, lines: Values, phi: Values) -> None:
    made = len(arrays["response"]), len(arrays["matrix"]), arrays["matrix"].shape[2]
    if made != (given := (phi.shape[1], lines.shape[2], len(lines))):
        words = "{} rows, {} sensor pixels and {} colours".format
        raise CalibrationError(
            f"The calibration is for {words(*made)}, but the run has {words(*given)}; use this bench's calibration."
        )


def _calibrated(arrays: Arrays, lines: Values, phi: list[Values], noises: list[Values]) -> Posed:
    """`noises` holds estimates (colours, pixels) of a coefficient's noise, of which the largest is taken."""
    matrices, responses, spreads = (
        np.moveaxis(each, -1, 0).astype(np.float64)
        for each in (arrays["matrix"], flat_field.floored(arrays["response"]), arrays["spread"])
    )
    tilts, margin = arrays["tilt"], (matrices.shape[2] - responses.shape[2]) // 2
    bases, right = np.linalg.qr(matrices)
    weights = (matrices**2).sum(2)
    noise = np.sqrt(np.max([np.average(each**2, axis=1, weights=weights) for each in noises], axis=0))
    response = _for_solvers([line_tilt.sheared_response(*each, margin) for each in zip(responses, tilts, strict=True)])
    operator = operators.Illuminated(operators.Separable(phi, list(right), response.shape), response)

    def finish(image: NDArray[Any]) -> NDArray[Any]:
        colours = zip(np.moveaxis(np.atleast_3d(image), -1, 0), spreads, tilts, strict=True)
        return _for_solvers([line_tilt.straightened(*colour, margin) for colour in colours]).astype(image.dtype)

    return Posed(_for_solvers(lines @ bases), operator, noise, finish)
