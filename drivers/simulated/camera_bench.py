"""A virtual bench whose detector is an area camera that looks at the lit scene."""

import math
from collections import deque
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import NDArray
from pydantic import Field

from codedlight.config.base import FrameSize
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import Picture, Playback
from codedlight.readings import Values

_USUAL_SENSOR = (36, 48)  # few pixels keep a capture of thousands of frames quick
_FILL = 0.85  # the most of the frame's height and width that the region covers
_LINE_ROWS = 16
_GROUPS_PER_COLUMN = 4
_BLUR = 0.5  # the lens's sigma, in groups of four pixels; a line sensor's is twice that
_REMEMBERED = 16
_BAYER = ((2, 1), (1, 0))


class CameraFlaws(Flaws):
    """The flaws of a bench with an area camera. Levels hold for one pixel, at the first exposure of a pattern."""

    light_level: float = Field(0.65, ge=0, description="The brightest pixel's signal from a white target, all on.")
    shot_noise: float = Field(0.007, ge=0, description="RMS per frame at full-scale light; it goes as the root.")
    read_noise: float = Field(0.001, ge=0, description="RMS per frame at any light.")
    sensor: FrameSize | None = Field(None, description="Its rows and columns; by default the camera's `size`, or few.")
    hot_pixels: float = Field(0.001, ge=0, le=0.1, description="The share of the pixels whose dark current fills them.")
    highlight: float = Field(0.0, ge=0, description="A glint in the middle of the sample, in units of its light there.")
    incomplete_frames: tuple[int, ...] = Field((), description="The frames, from 0, that the link spoils.")


class CameraBench(VirtualBench):
    """A `VirtualSensor` that also `RemembersLight`. Its shutter is global, and the region lies square in its view.

    Parameters
    ----------
    size : (rows, columns), optional
        The frame that the camera's settings ask for.
    resolves_columns : bool
        Whether the usual sensor must be wide enough to tell the region's columns apart.
    """

    actual: CameraFlaws

    def __init__(
        self, *bench: Any, size: tuple[int, int] | None = None, resolves_columns: bool = False, **array: Any
    ) -> None:
        super().__init__(*bench, **array)
        line = (_LINE_ROWS, 2 * math.ceil(_GROUPS_PER_COLUMN * self.frame_shape[1] / _FILL))
        usual = line if resolves_columns else _USUAL_SENSOR
        self._blurs = (_BLUR, 2 * _BLUR if resolves_columns else _BLUR)
        self.sensor_shape: tuple[int, int] = self.actual.sensor or size or usual
        self.incomplete_frames = self.actual.incomplete_frames
        self.hot = self.sensor_rng.random(self.sensor_shape) < self.actual.hot_pixels
        self._shown: deque[tuple[float, Playback | None]] = deque([(-math.inf, None)], _REMEMBERED)
        self._metered_s = 0.0
        self._lamp_set = False

    def display(self, playback: Playback | None) -> None:
        super().display(playback)
        self._shown.append((self.clock.now(), playback))

    def _change_light(self) -> None:
        """A camera has no memory, so its light is worked out only when it is exposed."""

    def _forget_scene(self) -> None:
        super()._forget_scene()
        for name in ("_edges", "_scale"):  # the camera is aimed at the scene, wherever that lies on the mirrors
            vars(self).pop(name, None)

    def expose(self, exposure_s: float, gain: float, bits: int) -> NDArray[np.uint16]:
        start_s = self.clock.now()
        self.clock.sleep(exposure_s)
        return self.exposed(start_s, exposure_s, gain, bits)

    def exposed(self, start_s: float, exposure_s: float, gain: float, bits: int) -> NDArray[np.uint16]:
        if not self._metered_s or not (self._lamp_set or self._playback is None):
            self._metered_s = exposure_s * gain  # the lamp is set to suit the camera, as at a real bench
            self._lamp_set = self._playback is not None
        self._follow_clip(start_s + exposure_s / 2)
        scale = gain / self._metered_s
        groups = np.zeros((3, *(len(edges) - 1 for edges in self._edges)))
        if self.target != "cap":
            groups += self.actual.ambient * exposure_s
            until_s = start_s + exposure_s
            for from_s, playback in reversed(self._shown):
                if playback is not None and from_s < until_s:
                    groups += self._gathered(playback, max(from_s, start_s), until_s)
                until_s = min(until_s, from_s)
                if until_s <= start_s:
                    break
        signal = self._noisy(scale * groups.take(self._mosaic)) + scale * exposure_s * self.hot
        return np.rint(np.clip(signal, 0, 1) * (2**bits - 1)).astype(np.uint16)

    def _gathered(self, playback: Playback, start_s: float, end_s: float) -> Values | float:
        """The light of a sequence between these times, times the seconds for which it shines."""
        opens_s = np.maximum(playback.starts_s, start_s)
        lit_s = np.minimum(playback.ends_s, end_s) - opens_s
        light: Values | float = 0.0
        for step in np.flatnonzero(lit_s > 0):
            middle_s = np.array([opens_s[step] + lit_s[step] / 2])
            lamp = lit_s[step] * self._lamp(middle_s) * self._flicker(middle_s, lit_s[step])
            colours = lamp * self._gains * self._passed_colours(playback.leds[step])
            picture, bit = divmod(playback.planes[step], 24)
            light = light + colours[:, None, None] * self._image(playback.pictures[picture], bit)
        return light

    def _image(self, picture: Picture, bit: int) -> Values:
        """The light on each group of four pixels, (colours, rows, columns), for a lamp of 1."""
        seen_rows, seen_columns = self._edges
        rows = np.union1d(picture.row_edges.clip(seen_rows[0], seen_rows[-1]), seen_rows)
        columns = np.union1d(picture.column_edges.clip(seen_columns[0], seen_columns[-1]), seen_columns)
        last_row, last_column = np.subtract(self.array_shape, 1)
        passed = picture.passed(rows[:-1].clip(0, last_row), columns[:-1].clip(0, last_column), bit)
        light = self._field().in_cells(rows, columns) * (passed + (1 - passed) / self.actual.contrast)
        light = np.add.reduceat(light, np.searchsorted(rows, seen_rows[:-1]), axis=1)
        light = np.add.reduceat(light, np.searchsorted(columns, seen_columns[:-1]), axis=2)
        image = self._scale * scipy.ndimage.gaussian_filter(light, self._blurs, axes=(1, 2))
        if self.target == "sample":
            row, column = np.array(image.shape[1:]) // 2
            image[:, row : row + 2, column : column + 2] *= 1 + self.actual.highlight
        return image

    @cached_property
    def _edges(self) -> list[NDArray[np.intp]]:
        """The mirror rows and columns at which each group of four pixels begins."""
        edges = []
        for span, pixels in zip(self._region, self.sensor_shape, strict=True):
            groups = math.ceil(pixels / 2)
            mirrors = math.ceil((span.stop - span.start) / (_FILL * groups))
            edges.append((span.start + span.stop - groups * mirrors) // 2 + mirrors * np.arange(groups + 1))
        return edges

    @cached_property
    def _scale(self) -> float:
        """What brings the brightest group on a white target to 1."""
        mirrors = math.prod(int(edges[1] - edges[0]) for edges in self._edges)
        return 1 / (mirrors * self._illumination.max())

    @cached_property
    def _mosaic(self) -> NDArray[np.intp]:
        """For each pixel, its place among the colours of the groups."""
        rows, columns = np.indices(self.sensor_shape)
        places = (np.array(_BAYER)[rows % 2, columns % 2], rows // 2, columns // 2)
        return np.ravel_multi_index(places, (3, *(len(edges) - 1 for edges in self._edges)))
