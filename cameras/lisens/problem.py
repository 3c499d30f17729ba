"""Turns a LiSens run into readings and the operator that explains them.

With a calibration the readings are ``Y = phi @ (response * X) @ matrix.T``, where ``X`` is the scene as the tilt shears
it. The sensor has many pixels for each column, so ``matrix = Q R`` and ``Y Q`` keeps all of the signal.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import flat_field, line_tilt
from codedlight.calibration.corrections.coefficients import coefficients
from codedlight.calibration.detector import NoiseModel
from codedlight.calibration.line import even_columns
from codedlight.cameras.patterned.move_monitor import move_findings
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.corrections import Corrections
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Header, Run
from codedlight.readings import OFF, ON, Arrays, ReadingTable, Values
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem

_UNCALIBRATED = Finding(
    "uncalibrated",
    "doubtful",
    "The run has no calibration, so the lit part of the sensor was shared out evenly among the columns. The image may "
    "be mirrored, stretched and streaked.",
    "Run `codedlight calibrate`, and reconstruct with `calibration=`.",
)


def pose(run: Run, ratio: float | None, corrections: Corrections) -> InverseProblem:
    return pose_table(run.header, run.table(), ratio, corrections)


def pose_table(header: Header, table: ReadingTable, ratio: float | None, corrections: Corrections) -> InverseProblem:
    metadata = PatternedMetadata.of(header)
    corrections = metadata.allowed(corrections)
    patterns = header.patterns
    assert patterns is not None
    assert header.setup is not None
    found = coefficients(
        table, patterns, metadata.passes, metadata.meaning, None, metadata.full_scale, corrections, step=metadata.step
    )
    findings = (*found.findings, *move_findings(header, table))
    kept = found.kept(patterns.pixels, ratio)
    lines = found.values[kept].swapaxes(0, 1)  # colours, patterns, pixels
    phi = [patterns.take(kept).matrix(k).astype(np.float64) for k in range(len(lines))]
    scale = found.noise_gain / np.sqrt(found.repeats[kept].mean())
    # The references' scatter is that of the whole line's mean, so only pairs show the noise of a pixel.
    scatter = found.noise if metadata.meaning == "pairs" else None

    if header.calibration:
        arrays = header.calibration.arrays
        _require_same_bench(arrays, lines, phi[0])
        modelled = NoiseModel(*(arrays[name].T for name in NoiseModel._fields)).mean_noise(found.level)
        noises = [scale * each for each in (modelled, scatter) if each is not None]
        return replace(_calibrated(arrays, lines, phi, noises), findings=findings, corrections=found.steps)
    light = table.readings[table.pattern == ON].mean(0) - table.readings[table.pattern == OFF].mean(0)
    share = even_columns(light, header.setup["region"]["size"][1]).astype(np.float64)
    share /= share.sum(0)
    readings = _colours_last(lines @ share)
    operator = operators.Line(phi, (patterns.shape[0], *readings.shape[1:]))
    noise = None if scatter is None else scale * np.sqrt(np.mean(scatter**2 @ share**2, axis=1))
    return InverseProblem(
        readings, operator, noise if np.any(noise) else None, (_UNCALIBRATED, *findings), corrections=found.steps
    )


def _colours_last(planes: Any) -> Values:
    """A single colour gets no axis."""
    return planes[0] if len(planes) == 1 else np.stack(planes, axis=-1)


def _require_same_bench(arrays: Arrays, lines: Values, phi: Values) -> None:
    made = len(arrays["response"]), len(arrays["matrix"]), arrays["matrix"].shape[2]
    given = phi.shape[1], lines.shape[2], len(lines)
    if made != given:
        words = "{} rows, {} sensor pixels and {} colours".format
        raise CalibrationError(
            f"The calibration is for {words(*made)}, but the run has {words(*given)}", "use this bench's calibration"
        )


def _calibrated(arrays: Arrays, lines: Values, phi: list[Values], noises: list[Values]) -> InverseProblem:
    """`noises` holds estimates (colours, pixels) of a coefficient's noise, of which the largest is taken."""
    matrices = np.moveaxis(arrays["matrix"], -1, 0).astype(np.float64)
    responses = np.moveaxis(flat_field.floored(arrays["response"]), -1, 0).astype(np.float64)
    spreads = np.moveaxis(arrays["spread"], -1, 0).astype(np.float64)
    tilts = arrays["tilt"]
    margin = (matrices.shape[2] - responses.shape[2]) // 2
    bases, right = np.linalg.qr(matrices)
    weights = (matrices**2).sum(2)
    noise = np.sqrt(np.max([np.average(each**2, axis=1, weights=weights) for each in noises], axis=0))
    response = _colours_last([line_tilt.sheared_response(*each, margin) for each in zip(responses, tilts, strict=True)])
    operator = operators.Illuminated(operators.Separable(phi, list(right), response.shape), response)

    def finish(image: NDArray[Any]) -> NDArray[Any]:
        colours = zip(np.moveaxis(np.atleast_3d(image), -1, 0), spreads, tilts, strict=True)
        return _colours_last([line_tilt.straightened(*colour, margin) for colour in colours]).astype(image.dtype)

    return InverseProblem(_colours_last(lines @ bases), operator, noise, finish=finish)
