"""Turns a single-pixel run into readings and the operator that explains them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import flat_field
from codedlight.calibration.detector import Memory, NoiseModel
from codedlight.calibration.offset import offset
from codedlight.patterns import BlockPatterns, NearHadamardPatterns, StoredPatterns
from codedlight.pipeline.camera import Posed
from codedlight.pipeline.patterned.coefficients import coefficients, kept_patterns
from codedlight.pipeline.spc.operator import operator_of
from codedlight.pipeline.storage.runs import Run
from codedlight.reconstruction import operators


def pose(run: Run, ratio: float | None) -> Posed:
    header, patterns = run.header, run.header.patterns
    assert patterns is not None
    meaning, arrays = header.settings["meaning"], header.calibration.arrays if header.calibration else {}
    memory = Memory(*(arrays[name] for name in Memory._fields)) if arrays else None
    passes, full_scale = header.settings["passes"], header.settings.get("full_scale", 0.0)
    found = coefficients(run.columns(), len(patterns), passes, meaning, memory, full_scale, patterns)
    notes = found.notes
    kept = kept_patterns(found, patterns.pixels, ratio)
    patterns, values = patterns.take(kept), found.values[kept]

    # Pair sums show the noise only if every pair adds up to the same light.
    uneven = isinstance(patterns, StoredPatterns | BlockPatterns) and np.ptp(np.abs(patterns.weights))
    noise = None if uneven and not found.referenced else found.noise
    if arrays:
        model = NoiseModel(*(arrays[name] for name in NoiseModel._fields))
        calibrated = model.mean_noise(found.level.ravel()).reshape(found.level.shape)
        noise = calibrated if noise is None else np.maximum(calibrated, 0.9 * noise)
    if isinstance(patterns, BlockPatterns):  # the readings of a pattern are one for each block
        values, noise = values.reshape(len(kept), -1, len(patterns.positions)).transpose(2, 0, 1), None
    else:
        values = values.reshape(len(kept), -1)
    bare = meaning == "values" and not found.referenced
    if bare and isinstance(patterns, StoredPatterns) and (constant := offset(patterns.weights, values)).any():
        values = values - constant
        notes += (f"A detector offset of {constant.mean():.4g} was found in the readings, and subtracted.",)
    if noise is not None:
        noise = noise.ravel() * found.noise_gain / np.sqrt(found.repeats[kept].mean())
        noise = np.minimum(noise, _quietest(found.values.reshape(len(found.values), -1)[kept_patterns(found, 1, None)]))
        noise = np.maximum(noise, found.rounding * found.noise_gain)

    channels = values.shape[-1]
    shape = patterns.shape if channels == 1 else (*patterns.shape, channels)
    operator = operator_of(patterns, shape)
    readings = values.reshape(operator.reading_shape)
    if meaning == "masks" and not found.referenced:
        readings = _without_offset(readings, operator, isinstance(patterns, NearHadamardPatterns))
    if arrays:
        operator = operators.Illuminated(operator, flat_field.floored(arrays["response"]).reshape(shape))
    return Posed(readings, operator, noise if np.any(noise) else None, notes=notes)


def _quietest(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """An upper bound on the noise: the RMS of the weakest stretch of coefficients, with a margin for chance.

    Pair sums also hold the flicker of the lamp, which the differences do not.
    """
    stretches = np.array_split(values, max(1, min(8, len(values) // 256)))
    return np.min([np.sqrt(np.mean(each**2, 0)) * (1 + 2 / np.sqrt(len(each))) for each in stretches], axis=0)


def _without_offset(readings: NDArray[np.float64], operator: operators.LinearOperator, oblique: bool) -> NDArray[Any]:
    """Subtract the constant that half the light and any offset add to every unpaired reading.

    No reading can tell it from light in the one pixel that is on in every Hadamard mask, so take the constant that
    makes the image smoothest there. The adjoint gives that image, unless the patterns are `oblique` (not orthogonal).
    """
    centred = readings - np.median(readings, axis=0)
    both = np.stack([centred, np.ones_like(centred)])
    image, spike = _least_squares(both, operator) if oblique else operator.adjoint(both)
    overlap = sum((np.diff(image, axis=k) * np.diff(spike, axis=k)).sum((0, 1)) for k in (0, 1))
    energy = sum((np.diff(spike, axis=k) ** 2).sum((0, 1)) for k in (0, 1))
    return centred - overlap / np.maximum(energy, 1e-300)


def _least_squares(readings: NDArray[np.float64], operator: operators.LinearOperator) -> NDArray[Any]:
    """Return the images of least norm that give these readings."""
    planes, batch = operator.reading_planes(readings)
    system = operator.system(planes.device)
    undamped = system.gains.new_zeros(*planes.shape[:2], 1)
    images = system.solve(system.rotate(planes.float()) / system.norm, undamped)
    return operator.image_from(images, batch).double().numpy()
