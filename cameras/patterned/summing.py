"""How the frames of an area camera become readings: the bench file's section, and the arithmetic."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field, model_validator

from codedlight.config.base import Settings
from codedlight.drivers.camera import AreaCamera
from codedlight.errors import ConfigError
from codedlight.readings import Values

Form = Literal["bucket", "colours", "line"]
_DEMOSAIC_REACH = 2
Share = Annotated[float, Field(ge=0, le=1)]


class Area(Settings):
    """The part of the frame that is summed. Its edges are shares of the frame, so they outlast a change of size."""

    top: Share = Field(default=0.0, description="Its upper edge.")
    left: Share = Field(default=0.0, description="Its left edge.")
    bottom: Share = Field(default=1.0, description="Its lower edge.")
    right: Share = Field(default=1.0, description="Its right edge.")

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if self.top >= self.bottom or self.left >= self.right:
            raise ValueError("`top` must be less than `bottom`, and `left` less than `right`")
        return self


class SummingSettings(Settings):
    """For a detector that is an area camera."""

    area: Area = Area()
    tone_curve: Literal["auto", "measure"] | Annotated[float, Field(ge=1, le=4)] = Field(
        default="auto",
        description="`auto` measures it unless the camera is linear, and `measure` always. A number is a gamma to "
        "undo; 1 leaves the counts alone.",
    )
    line: Literal["across", "down"] = Field(
        default="across",
        description="For LiSens: which way the line runs in the frame. `down` suits a camera that lies on its side.",
    )


@dataclass
class FrameSum:
    """Sums the chosen area of a camera's frames.

    It works on cells, (rows, columns, colours): pixels, or a mosaic's groups of four.

    Attributes
    ----------
    table : ndarray, optional
        The linear light for each count.
    """

    camera: AreaCamera
    settings: SummingSettings
    form: Form
    table: NDArray[np.float32] | None = None
    _left_out: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))
    _neighbours: NDArray[np.intp] = field(default_factory=lambda: np.zeros(0, np.intp))

    def __post_init__(self) -> None:
        camera = self.camera
        area = self.settings.area
        side = 2 if camera.bayer else 1
        rows, columns = (pixels // side for pixels in camera.shape)
        self._rows = slice(side * math.floor(area.top * rows), side * math.ceil(area.bottom * rows))
        self._columns = slice(side * math.floor(area.left * columns), side * math.ceil(area.right * columns))
        colours = camera.bayer or ("RGB" if camera.rgb else "Y")
        if self.form == "colours" and colours == "Y":
            raise ConfigError(
                f"`colour: channels` needs a colour camera, and this {type(camera).__name__} gives mono frames",
                "choose a colour format for it, or `colour: leds` or `filters`",
            )
        rows, columns, _ = self.cells(np.zeros(camera.frame_shape, np.uint8)).shape
        shapes = {"bucket": (), "colours": (3,), "line": (columns,)}
        self.shape: tuple[int, ...] = shapes[self.form]
        # Each colour counts the same, although a mosaic has two greens.
        self._mixing = np.array([[(own == colour) / colours.count(own) for colour in "RGBY"] for own in colours])
        summed = rows if self.form == "line" else rows * columns
        self.full_scale = float(camera.full_scale * summed * (1 if self.form == "colours" else len(set(colours))))

    def cells(self, frame: NDArray[Any]) -> NDArray[Any]:
        """The cells of the area. For a line sensor they are turned so that it runs across."""
        part = frame[self._rows, self._columns]
        if self.camera.bayer:
            part = np.stack([part[row::2, column::2] for row in (0, 1) for column in (0, 1)], axis=-1)
        part = np.atleast_3d(part)
        return np.ascontiguousarray(part.swapaxes(0, 1) if self.settings.line == "down" else part)

    def leave_out(self, hot: NDArray[np.bool_], highlight: NDArray[np.bool_]) -> None:
        """From now on, read the nearest sound value of the same colour in place of each of these.

        That keeps a reading linear in the light, which a value that clips under some patterns would not.
        """
        unsound = hot | highlight
        if self.camera.rgb:  # demosaicing has mixed a highlight's clipped values into their neighbours
            wider = hot | scipy.ndimage.maximum_filter(highlight, 2 * _DEMOSAIC_REACH + 1, axes=(0, 1))
            unsound = np.where(wider.all((0, 1)), unsound, wider)
        places = np.arange(unsound.size).reshape(unsound.shape)
        for colour in np.flatnonzero(unsound.any((0, 1))):
            nearest = scipy.ndimage.distance_transform_edt(unsound[..., colour], None, False, True)
            places[..., colour] = places[nearest[0], nearest[1], colour]
        self._left_out = np.flatnonzero(unsound)
        self._neighbours = places.ravel()[self._left_out]

    def repaired(self, frame: NDArray[np.uint16]) -> NDArray[np.uint16]:
        """The cells of a frame, with those that are left out replaced."""
        cells = self.cells(frame).copy()
        cells.flat[self._left_out] = cells.flat[self._neighbours]
        return cells

    def reading(self, cells: NDArray[np.uint16]) -> Values:
        """The linear light of each channel."""
        light = cells if self.table is None else self.table.take(cells, mode="clip")
        columns = light.sum(0, dtype=np.float64) @ self._mixing
        if self.form == "line":
            return columns.sum(1)
        return columns.sum(0)[:3] if self.form == "colours" else columns.sum()
