"""Turns a scan into the readings of its pixels and the operator that explains them."""

import numpy as np

from codedlight.calibration import flat_field
from codedlight.calibration.corrections.correction import drift_finding
from codedlight.calibration.likelihood import MARGIN, excess_variance
from codedlight.calibration.row_shift import aligned, row_shift
from codedlight.cameras.scan.scanner import REPEATS
from codedlight.cameras.scan.settings import ScanMetadata
from codedlight.corrections import Corrections, Step
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Run
from codedlight.patterns import pattern_count
from codedlight.readings import Values, mean_levels
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem

_LEAST_DRIFT = 0.02  # of the light, to be worth a finding
_LEAST_LIGHT = 30  # times the noise; a dimmer reference would add more error than it removes


def pose(run: Run, ratio: float | None, corrections: Corrections) -> InverseProblem:
    header = run.header
    assert header.patterns is not None
    metadata = ScanMetadata.of(header)
    shape = header.patterns.shape
    table = run.table()
    values = table.readings.reshape(len(table), -1).astype(np.float64)
    response = None
    if header.calibration:
        response = header.calibration.arrays["response"]
        if response.shape != (*shape, values.shape[1]):
            raise CalibrationError("The calibration is for another size or another detector", "use this bench's")
        polarity = np.sign(response.mean())  # more light may read less
        values = (values - header.calibration.arrays["offset"]) * polarity
        response = flat_field.floored(response * polarity)

    scanned = table.sign > 0
    visits = values[~scanned].reshape(-1, REPEATS, values.shape[1])
    noise = np.maximum(np.sqrt(visits.var(1, ddof=1).mean(0)), metadata.step / np.sqrt(12))
    findings: list[Finding] = []
    steps: list[Step] = []
    if "drift" in corrections:
        places = np.arange(len(table), dtype=np.float64)
        visited = places[~scanned].reshape(-1, REPEATS).mean(1)
        values = values / _light(visits.mean(2), visited, places, metadata.step, findings, steps)[:, None]

    rows = int(scanned.sum()) // shape[1]  # an unfinished scan has only its first rows
    image = values[scanned][np.argsort(table.pattern[scanned])].reshape(rows, shape[1], -1)
    backwards = np.arange(rows) % 2 == 1
    shift = row_shift(image.mean(2), backwards) if metadata.serpentine and "lag" in corrections else None
    if shift and shift.evidence > MARGIN:
        image = aligned(image, backwards, shift.pixels)
        seen = f"The rows that were scanned backwards lay {abs(shift.pixels):.2g} pixels aside, which was undone."
        findings.append(Finding("backlash", "corrected", seen, "`scan.serpentine: false` gives a sharper image."))
        steps.append(Step("lag", shift.evidence))

    count = pattern_count(ratio, header.patterns.pixels, rows * shape[1])
    image_shape = shape if values.shape[1] == 1 else (*shape, values.shape[1])
    operator = operators.operator_of(header.patterns.take(slice(count)), image_shape)
    readings = image.reshape(-1, values.shape[1])[:count].reshape(operator.reading_shape)
    if response is not None:
        operator = operators.Illuminated(operator, response.reshape(image_shape))
    known = noise if noise.all() else None
    is_light = response is not None or bool(mean_levels(image).min() >= 0)
    return InverseProblem(readings, operator, known, tuple(findings), is_light=is_light, corrections=tuple(steps))


def _light(
    visits: Values, visited: Values, places: Values, step: float, findings: list[Finding], steps: list[Step]
) -> Values:
    """Return the light at these `places` of the run over its mean, if the `visits` (count, repeats) show a change."""
    lights = visits.mean(1)
    noise = max(np.sqrt(visits.var(1, ddof=1).mean() / REPEATS), step / np.sqrt(12), 1e-300)
    evidence = excess_variance(lights / noise)
    if evidence <= MARGIN or lights.min() < _LEAST_LIGHT * noise:
        return np.ones(len(places))
    steps.append(Step("drift", evidence))
    if np.ptp(lights) > _LEAST_DRIFT * lights.mean():
        findings.append(drift_finding(lights))
    return np.interp(places, visited, lights / lights.mean())
