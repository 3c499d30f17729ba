"""Turns a frame and its point-spread function into readings and the operator that explains them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.errors import CalibrationError
from codedlight.formats import Calibration, Run
from codedlight.readings import Arrays, Values
from codedlight.reconstruction import operators
from codedlight.reconstruction.inverse_problem import InverseProblem

_PSF_ERROR = 0.02  # the least relative error of a measured point spread function


def required_calibration(run: Run) -> Calibration:
    if run.header.calibration is None:
        raise CalibrationError(
            f"{run.path} has no calibration, and a lensless camera gives no image without one",
            "run `codedlight calibrate`, then reconstruct with `calibration=`",
        )
    return run.header.calibration


def mean_frame(run: Run) -> Values:
    total = sum(piece.sum(0, np.float64) for piece in run.stream("readings"))
    return np.asarray(total) / run.shape_of("readings")[0]


def convolution(psf: Values, shape: tuple[int, ...]) -> operators.Convolution:
    """The operator of a measured function, scaled so that each colour keeps its light."""
    return operators.Convolution(psf / psf.sum((0, 1)), shape, _PSF_ERROR)


def pose_convolution(frame: NDArray[Any], arrays: Arrays, metadata: LenslessMetadata) -> InverseProblem:
    """The whole image is solved for and then cropped, because light from outside the crop is in the frame too."""
    readings = psf_model.light_of_frame(frame, arrays, metadata)
    psf = psf_model.light_of_psf(frame.shape, arrays, metadata)
    kept = psf_model.kept_part(frame.shape, metadata)
    return InverseProblem(readings, convolution(psf, readings.shape), finish=lambda image: image[kept])
