"""What a FlatCam calibration holds, and how it is applied to a frame."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic
from codedlight.calibration.separable_terms import Reduced, Terms, reduced
from codedlight.errors import CalibrationError
from codedlight.findings import Finding
from codedlight.formats import Calibration
from codedlight.readings import Arrays

_WIDEST_MARGIN = 1.15  # a plane's side over the crop's, where a calibration does not name its sensor
_ERROR_TOLERANCE = 0.02  # of a shadow's RMS, for scenes that are harder than the held-out picture
_NOISE_TOLERANCE = 0.1  # of the noise's variance, which is known no better
_PRESUMED_ERROR = 0.22  # of a calibration that does not give its own


@dataclass(frozen=True, eq=False)
class SeparableModel:
    """The arrays of a calibration. Frames are in fractions of full scale, and the scene in those of the screen's white.

    A Rice file gives only the first three. Planes are in the order of `mosaic.split`.

    Attributes
    ----------
    left, right : ndarray, shapes (4, terms, rows, height) and (4, terms, columns, width)
    angle_deg : ndarray, shape ()
        The anticlockwise turn that makes a frame square to the mask.
    sensor_shape : ndarray, shape (2,)
    hot_pixels : ndarray, shape (count, 2)
    black_level : ndarray, shape (4,)
    fixed_pattern : ndarray, shape (4, rows, columns)
        What uneven gain, shading and dust add to a centred plane, for each unit of its level above black.
    """

    left: NDArray[Any]
    right: NDArray[Any]
    angle_deg: NDArray[Any]
    sensor_shape: NDArray[Any] | None = None
    hot_pixels: NDArray[Any] | None = None
    black_level: NDArray[Any] | None = None
    fixed_pattern: NDArray[Any] | None = None

    @classmethod
    def of(cls, calibration: Calibration) -> Self:
        if calibration.camera != "flatcam" or "left" not in calibration.arrays:
            raise CalibrationError(
                f"The calibration is for a {calibration.camera} camera and holds no FlatCam matrices",
                "give a FlatCam's, from `codedlight calibrate` or as a Rice .mat",
            )
        return cls(**{name: each for name, each in calibration.arrays.items() if name in cls.__dataclass_fields__})

    @classmethod
    def fitted(cls, terms: list[Terms], alignment: mosaic.Alignment, white: NDArray[Any], black: NDArray[Any]) -> Self:
        """Complete each plane's terms with the fixed pattern that makes them exact for a white scene."""
        terms = [each.compressed(len(each.left)) for each in terms]
        planes, levels = alignment.planes(white - black)
        planes -= [each.left.sum(2).T @ each.right.sum(2) for each in terms]
        left, right = (np.array(side, np.float32) for side in zip(*terms, strict=True))
        return cls(
            left,
            right,
            angle_deg=np.array(alignment.angle_deg),
            sensor_shape=np.array(white.shape),
            hot_pixels=alignment.hot,
            black_level=alignment.planes(black)[1],
            fixed_pattern=planes / levels[:, None, None],
        )

    def arrays(self) -> Arrays:
        return {name: np.asarray(each) for name, each in vars(self).items() if each is not None}

    @property
    def crop(self) -> tuple[int, int]:
        return self.left.shape[2], self.right.shape[2]

    @property
    def terms(self) -> list[Terms]:
        return [Terms(*sides) for sides in zip(self.left, self.right, strict=True)]

    def require_sensor(self, shape: tuple[int, ...]) -> None:
        """Refuse frames of another size than those that were calibrated."""
        if self.sensor_shape is None:
            fits = all(crop <= side // 2 <= _WIDEST_MARGIN * crop for side, crop in zip(shape, self.crop, strict=True))
            wanted = f"a little over {2 * self.crop[0]} x {2 * self.crop[1]}"
        else:
            fits = shape == tuple(self.sensor_shape)
            wanted = f"{self.sensor_shape[0]} x {self.sensor_shape[1]}"
        if not fits:
            raise CalibrationError(
                f"The frames are {shape[0]} x {shape[1]}, but the calibration is for a sensor of {wanted}",
                "use this camera's own calibration, and frames that are neither cropped nor binned",
            )

    def planes(self, frame: NDArray[Any], bayer: str) -> mosaic.Planes:
        """Return the four planes that the matrices predict."""
        self.require_sensor(frame.shape)
        hot = mosaic.hot_pixels(frame) if self.hot_pixels is None else self.hot_pixels
        planes, levels = mosaic.Alignment(bayer, hot, float(self.angle_deg), self.crop).planes(frame)
        if self.fixed_pattern is not None and self.black_level is not None:
            planes -= (levels - self.black_level)[:, None, None] * self.fixed_pattern
        return planes

    def reduced(self, planes: mosaic.Planes) -> list[Reduced]:
        return [reduced(plane, terms) for plane, terms in zip(planes, self.terms, strict=True)]


def unexplained_share(planes: mosaic.Planes, fitted: list[Reduced]) -> float:
    """Return the RMS of the shadow that no scene could cast through these matrices, against that of the whole shadow.

    No solver sees that part of a frame. With a correct calibration it is only noise, and the result is zero.
    """
    noise = mosaic.fine_noise(planes) ** 2
    excess = np.square([fit.unexplained for fit in fitted]) - noise
    if excess.sum() < _NOISE_TOLERANCE * noise.sum():
        return 0.0
    outside = 1 - np.array([fit.rank for fit in fitted]) / planes[0].size
    signal = np.maximum(planes.var((1, 2)) - noise, 0.2 * noise).sum()
    return float(np.sqrt(max((outside * excess).sum(), 0) / (signal + 1e-30)))


def mismatch(unexplained: float, calibration: Calibration) -> tuple[Finding, ...]:
    """Say so if a capture shows a much larger error than the calibration found in its own held-out picture."""
    if unexplained <= _ERROR_TOLERANCE + 2 * calibration.quality.get("model_error", _PRESUMED_ERROR):
        return ()
    seen = (
        f"The calibration cannot cast {unexplained:.0%} of the shadow in this capture, so the image may be blurred or "
        "displaced. The mask has moved, the calibration is another camera's, or light comes from outside its field."
    )
    return (Finding("wrong-calibration", "doubtful", seen, "Calibrate again, or shade what lies outside the field."),)
