"""Turns a FlatCam's run into readings and the operator that explains them."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.calibration.separable_terms import merged
from codedlight.cameras.bare_sensor.problem import mean_frame, pose_convolution, required_calibration
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.flatcam.adapt import in_region
from codedlight.cameras.flatcam.model import SeparableModel, mismatch, unexplained_share
from codedlight.formats import Calibration, Run
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.operators.separable_sum import SeparableSum

_PLANES_OF_COLOUR = (slice(0, 1), slice(1, 3), slice(3, 4))


def pose(run: Run) -> InverseProblem:
    calibration = required_calibration(run)
    metadata = LenslessMetadata.of(run.header)
    frame = mean_frame(run)
    if metadata.model == "convolution":  # as earlier releases stored an import with a point-spread function
        return pose_convolution(frame, calibration.arrays, metadata)
    return pose_frame(frame / metadata.full_scale, metadata.bayer, calibration)


def pose_frame(frame: NDArray[Any], bayer: str, calibration: Calibration) -> InverseProblem:
    """Pose a raw frame, in fractions of full scale, as an RGB problem. The model's error counts as noise."""
    model = SeparableModel.of(calibration)
    planes = model.planes(frame, bayer)
    fitted = model.reduced(planes)
    readings, terms = zip(*(merged(fitted[colour]) for colour in _PLANES_OF_COLOUR), strict=True)
    unexplained = unexplained_share(planes, fitted)
    error = calibration.quality.get("model_error")
    if error is None:  # what lies outside the model's range then stands for both the noise and the model's error
        sensor = np.array([fit.unexplained for fit in fitted])
        allowed = 0.0
    else:
        sensor = mosaic.fine_noise(planes)
        allowed = max(error, unexplained)
    shared = [allowed**2 * np.sum(fit.readings**2) / fit.rank for fit in fitted]
    noise = [np.sqrt(np.mean(sensor[k] ** 2) / len(sensor[k]) + np.mean(shared[k])) for k in _PLANES_OF_COLOUR]

    left, right = (np.stack(side, axis=1) for side in zip(*terms, strict=True))
    shape = (left.shape[-1], right.shape[-1], 3)
    operator = SeparableSum(left, right, shape) if len(left) > 1 else operators.Separable(left[0], right[0], shape)
    findings = mismatch(unexplained, calibration)
    finish = partial(in_region, calibration.arrays)
    return InverseProblem(np.stack(readings, -1), operator, np.array(noise), findings, finish=finish)
