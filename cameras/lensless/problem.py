"""Turns a lensless run into readings and the operator that explains them."""

import math
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.problem import convolution, mean_frame, pose_convolution, required_calibration
from codedlight.cameras.bare_sensor.psf_model import Shape
from codedlight.cameras.bare_sensor.settings import LenslessMetadata
from codedlight.cameras.lensless import grid
from codedlight.cameras.lensless.light import scene_light
from codedlight.formats import Calibration, Run
from codedlight.readings import Values
from codedlight.reconstruction.inverse_problem import InverseProblem
from codedlight.reconstruction.operators import Convolution


def pose(run: Run) -> InverseProblem:
    calibration = required_calibration(run)
    frame = mean_frame(run)
    return PsfModel(calibration, LenslessMetadata.of(run.header), frame.shape).pose(frame)


class PsfModel:
    """Poses any number of frames of one `frame_shape` with the same operator."""

    def __init__(self, calibration: Calibration, metadata: LenslessMetadata, frame_shape: Shape) -> None:
        self._arrays = calibration.arrays
        self._metadata = metadata
        self._frame_shape = frame_shape

    def pose(self, frame: NDArray[Any]) -> InverseProblem:
        """`frame` is in the camera's counts."""
        arrays = self._arrays
        if "dark_frame" not in arrays:  # an import's function, with its own dark level and background
            return pose_convolution(frame, arrays, self._metadata)
        light, findings = scene_light(frame, arrays, self._metadata.exposure_s)
        readings = self._as_blurred_as_the_psf(psf_model.light_of_frame(light, {}, self._metadata)) / self._white
        return InverseProblem(readings, self._operator, findings=findings, finish=self._kept)

    def _kept(self, image: NDArray[Any]) -> NDArray[Any]:
        """Cut off any margin, and then what lies outside the crop or the screen's field."""
        rows, columns = self._psf.shape[:2]
        top = (len(image) - rows) // 2
        left = (image.shape[1] - columns) // 2
        on_sensor = image[top : top + rows, left : left + columns]
        return on_sensor[grid.kept_part(self._frame_shape, self._metadata, grid.field_of(self._arrays))]

    def _as_blurred_as_the_psf(self, light: Values) -> Values:
        """A screen's point that is wider than a pixel blurs the function. It then explains a frame with that blur."""
        if "field" not in self._arrays:
            return light
        side = math.sqrt(self._arrays["point_area"]) / grid.step_of(self._metadata)
        reach = math.ceil(side / 2)
        covered = np.clip(side / 2 + 0.5 - np.abs(np.arange(-reach, reach + 1)), 0, 1)
        for axis in (0, 1):
            light = scipy.ndimage.convolve1d(light, covered / covered.sum(), axis, mode="nearest")
        return light

    @cached_property
    def _psf(self) -> Values:
        return psf_model.light_of_psf(self._frame_shape, self._arrays, self._metadata)

    @cached_property
    def _operator(self) -> Convolution:
        colours = (3,) if self._metadata.bayer else self._frame_shape[2:]
        margins = grid.margins(self._psf) if self._metadata.wide_scene else (0, 0)
        rows, columns = (side + 2 * margin for side, margin in zip(self._psf.shape, margins, strict=False))
        return convolution(self._psf, (rows, columns, *colours))

    @cached_property
    def _white(self) -> Values:
        """The counts that the image shows as 1, for each colour. So the calibration's point is white."""
        if "point_area" not in self._arrays:
            return np.ones(1)
        pixels = self._arrays["point_area"] / grid.step_of(self._metadata) ** 2
        return np.asarray(self._psf.sum((0, 1)) * self._metadata.exposure_s / pixels)
