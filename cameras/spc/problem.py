"""Turns a single-pixel run into readings and the operator that explains them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import flat_field
from codedlight.calibration.corrections.coefficients import Coefficients, coefficients
from codedlight.calibration.detector import Memory, NoiseModel
from codedlight.calibration.walsh_order import likelier_order
from codedlight.calibration.white_reference import lit_bands
from codedlight.cameras.patterned.move_monitor import move_findings
from codedlight.cameras.patterned.settings import PatternedMetadata
from codedlight.corrections import Corrections
from codedlight.findings import Finding
from codedlight.formats import Header, Run
from codedlight.patterns import BlockPatterns, HadamardPatterns, PatternSet, WalshPatterns
from codedlight.readings import Arrays, ReadingTable, Values
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem

_COARSEST = 3  # all on, and the two patterns that halve the field


def pose(run: Run, ratio: float | None, corrections: Corrections) -> InverseProblem:
    found = run.fitted(corrections, lambda: _corrected(run.header, run.table(), corrections))
    return _posed(run.header, found, ratio)


def pose_table(header: Header, raw: ReadingTable, ratio: float | None, corrections: Corrections) -> InverseProblem:
    return _posed(header, _corrected(header, raw, corrections), ratio)


def _corrected(header: Header, raw: ReadingTable, corrections: Corrections) -> Coefficients:
    """The corrections are fitted to all the readings, whatever the ratio."""
    metadata = PatternedMetadata.of(header)
    corrections = metadata.allowed(corrections)
    whole = header.patterns
    assert whole is not None
    calibrated = header.calibration.arrays if header.calibration else {}
    memory = Memory.stored_in(calibrated)
    readout = metadata.readout
    table, divided, steps = readout.plain_run(raw, metadata.meaning == "pairs", corrections)
    found = coefficients(
        table,
        whole,
        metadata.passes,
        metadata.meaning,
        memory,
        metadata.full_scale,
        corrections,
        counting=readout.plain_counting,
        step=metadata.step,
    )
    findings = (*divided, *found.findings, *move_findings(header, table), *_order_findings(found, whole))
    return replace(found, findings=findings, steps=steps + found.steps)


def _posed(header: Header, found: Coefficients, ratio: float | None) -> InverseProblem:
    whole = header.patterns
    assert whole is not None
    calibrated = header.calibration.arrays if header.calibration else {}
    kept = found.kept(whole.pixels, ratio)
    patterns = whole.take(kept)
    values: Values = found.values[kept].reshape(len(kept), -1)
    noise = _noise(found, kept, patterns, calibrated)

    pattern_axis = 0
    if isinstance(patterns, BlockPatterns):  # the readings of a pattern are one for each block
        values = values.reshape(len(kept), -1, len(patterns.positions)).transpose(2, 0, 1)
        noise = None
        pattern_axis = 1
    shape = patterns.shape if values.shape[-1] == 1 else (*patterns.shape, values.shape[-1])
    operator = operators.operator_of(patterns, shape)
    readings = values.reshape(operator.reading_shape)
    lit = lit_bands(calibrated) if calibrated and header.channels.kind == "spectral" else np.ones(1, np.bool_)
    if calibrated:
        response = np.where(lit, calibrated["response"], 1)
        operator = operators.Illuminated(operator, flat_field.floored(response).reshape(shape))
    # Imported values may be anything, such as another program's coefficients.
    is_light = found.referenced or PatternedMetadata.of(header).meaning != "values"
    findings = (*found.findings, *_ratio_findings(whole, kept if ratio else None))
    problem = InverseProblem(
        readings, operator, noise, findings, is_light=is_light, pattern_axis=pattern_axis, corrections=found.steps
    )
    if lit.all():
        return problem
    return replace(problem, readings=readings * lit, finish=lambda image: image * lit)  # no white, so no reflectance


def _order_findings(found: Coefficients, patterns: PatternSet) -> tuple[Finding, ...]:
    """A capture knows its order. An import was only told it."""
    if found.referenced or not isinstance(patterns, HadamardPatterns) or not found.taken.all():
        return ()
    values = found.values.reshape(len(patterns), -1).mean(1)
    order = likelier_order(patterns, np.where((found.repeats >= 1).all(1), values, np.nan))
    if order is None:
        return ()
    seen = f"The readings make a far more plausible picture if the patterns were shown in the order {order}."
    return (Finding("wrong-order", "doubtful", seen, f"Import them again with `order={order!r}`, and compare."),)


def _ratio_findings(whole: PatternSet, kept: NDArray[np.intp] | None) -> tuple[Finding, ...]:
    """Without the two patterns that halve the field, nothing says in which half a feature lies."""
    if kept is None or not isinstance(whole, WalshPatterns) or whole.columns is not None:
        return ()
    halving = np.flatnonzero(np.add(*whole.sequencies()) == 1)
    if (halving < max(kept[-1] + 1, _COARSEST)).all():
        return ()
    seen = "This ratio leaves out some of the coarsest patterns, as they come late in the run's order."
    remedy = "Use the whole run, or the image may be repeated or smeared. To stop early, record in the order zigzag."
    return (Finding("coarse-patterns-unused", "doubtful", seen, remedy),)


def _noise(found: Coefficients, kept: NDArray[np.intp], patterns: PatternSet, calibrated: Arrays) -> Values | None:
    """The noise of a coefficient in each channel, if the run or its calibration shows it."""
    noise = found.noise if found.referenced or patterns.pairs_add_up else None
    if calibrated:
        model = NoiseModel(*(calibrated[name] for name in NoiseModel._fields))
        modelled = model.mean_noise(found.level.ravel()).reshape(found.level.shape)
        noise = modelled if noise is None else np.maximum(modelled, 0.9 * noise)
    if noise is None:
        return None
    noise = noise.ravel() * found.noise_gain / np.sqrt(found.repeats[kept].mean())
    noise = np.minimum(noise, _quietest(found.values.reshape(len(found.values), -1)[found.kept(1, None)]))
    noise = np.maximum(noise, found.rounding * found.noise_gain)
    return noise if noise.any() else None


def _quietest(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """An upper bound on the noise: the RMS of the weakest stretch of coefficients, with a margin for chance.

    Pair sums also hold the flicker of the lamp, which the differences do not.
    """
    stretches = np.array_split(values, max(1, min(8, len(values) // 256)))
    return np.min([np.sqrt(np.mean(each**2, 0)) * (1 + 2 / np.sqrt(len(each))) for each in stretches], axis=0)
