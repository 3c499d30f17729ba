"""The sample of a virtual bench, and where it lies on the mirrors."""

import math
from abc import ABC, abstractmethod
from copy import deepcopy

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.contracts import Placement, centred
from codedlight.drivers.simulated import samples
from codedlight.drivers.simulated.clips import Clip, ClipSource, load_clip
from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.optics import overlaps, resample
from codedlight.errors import InputError


class VirtualField(ABC):
    """A sample that can be swapped, moved or played as a clip. `VirtualBench` describes the parameters."""

    any_planes = False
    """Whether the scene may have any number of planes, which a subclass gives their meaning."""

    def __init__(
        self, scene: ArrayLike, placement: Placement | None, frame_shape: tuple[int, int], array_shape: tuple[int, int]
    ) -> None:
        reflectance = np.array(scene, float)
        known_planes = self.any_planes or reflectance.shape[2:] in ((), (1,), (3,))
        if reflectance.ndim < 2 or not known_planes or reflectance.size == 0:
            raise InputError(f"The scene has shape {reflectance.shape}", "give (height, width) or (height, width, 3)")
        if not np.all((reflectance >= 0) & (reflectance <= 1)):
            raise InputError("The scene has values outside 0 to 1", "scale it to a reflectance")
        self._scene = np.ascontiguousarray(np.moveaxis(np.atleast_3d(reflectance), 2, 0))
        self._scene_in_place = self._scene
        self._offset = np.zeros(2)
        self.frame_shape = frame_shape
        self.array_shape = array_shape
        self.placement = placement or centred(frame_shape, array_shape)
        self._set_field(self.placement, frame_shape)
        self.scene_source: samples.Sample | None = None
        """Where the scene came from, if it can be loaded again in more detail."""
        self._clip: Clip | None = None
        self.clock = VirtualClock()

    def swap(self, sample: samples.Sample) -> None:
        """Put another `sample` in the field: a built-in name, a picture file, or an array of reflectances."""
        cell = map(math.gcd, self.field_placement.pitch, self.placement.pitch)
        rows, columns = (mirrors // side for mirrors, side in zip(self._region_shape, cell, strict=True))
        self._scene = self._scene_in_place = np.moveaxis(np.atleast_3d(self._load(sample, (rows, columns))), 2, 0)
        self.scene_source = deepcopy(sample)
        self._clip = None
        self._offset = np.zeros(2)
        self._forget_scene()
        self._change_light()

    def play(self, clip: ClipSource, rate_hz: float = 1.0) -> None:
        """Put a moving sample in the field. It starts now, and goes forwards and backwards until the next `swap`.

        Parameters
        ----------
        clip : str, path or array
            ``ball``, ``pan``, a .npy or TIFF stack, or reflectances as (pictures, height, width), perhaps with RGB.
        rate_hz : float
            Its pictures in a second. Each fades into the next.
        """
        if self.any_planes:
            raise InputError("A clip has no spectra, so this bench cannot play one", "give it a still scene")
        if not 0 < rate_hz < math.inf:
            raise InputError(f"A clip cannot play {rate_hz:g} pictures a second", "give a positive rate")
        pictures = load_clip(clip, self.field_shape, 1 if len(self._scene) == 1 else 3)
        self._clip = Clip(pictures, rate_hz, self.clock.now())
        self.scene_source = None
        self._offset = np.zeros(2)
        self._forget_scene()
        self._change_light()

    def _load(self, sample: samples.Sample, shape: tuple[int, int]) -> NDArray[np.float64]:
        return samples.load_sample(sample, shape, 1 if len(self._scene) == 1 else 3)

    def focus(self, placement: Placement, shape: tuple[int, int]) -> None:
        """Lay the scene and the beam on `shape` pixels at this `placement`, whatever region the frames cover."""
        if (placement, shape) == (self.field_placement, self.field_shape):
            return
        self._set_field(placement, shape)
        self._forget_field()
        if self.scene_source is not None:
            offset = self._offset
            self.swap(self.scene_source)
            self.slide(*offset)
        self._change_light()

    def _set_field(self, placement: Placement, shape: tuple[int, int]) -> None:
        self._region = placement.region(shape, self.array_shape)
        self._region_shape = shape[0] * placement.pitch[0], shape[1] * placement.pitch[1]
        self.field_placement = placement
        self.field_shape = shape

    def put_back(self) -> None:
        """Return a sample that has moved to its first place."""
        self.slide(*-self._offset)

    def slide(self, down: float, right: float) -> None:
        """Move the sample by so many pixels, from the next sequence on. What leaves at one edge enters at the other."""
        self._offset += (down, right)
        scene = self._scene_in_place
        for axis, mirrors, side in zip((1, 2), self._offset * self.placement.pitch, self._region_shape, strict=True):
            whole, part = divmod(mirrors * scene.shape[axis] / side, 1)
            scene = (1 - part) * np.roll(scene, int(whole), axis) + part * np.roll(scene, int(whole) + 1, axis)
        self._scene = scene
        self._forget_scene()

    def _scene_in_frame(self, scene: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._in_frame(scene, scene.mean(axis=(1, 2)))

    def _in_frame(self, planes: NDArray[np.float64], outside: NDArray[np.float64]) -> NDArray[np.float64]:
        """Average `planes` that cover the field over each pixel of a frame. Beyond the field they are `outside`."""
        frame = self.placement.region(self.frame_shape, self.array_shape)
        if frame == self._region:
            return resample(planes, self.frame_shape)
        rows, columns = map(_overlaps, frame, self.frame_shape, self._region, planes.shape[1:])
        return rows @ (planes - outside[:, None, None]) @ columns.T + outside[:, None, None]

    @abstractmethod
    def _forget_field(self) -> None:
        """Drop what was worked out for the field's last place."""

    @abstractmethod
    def _forget_scene(self) -> None:
        """Drop what was worked out for the sample's last place."""

    @abstractmethod
    def _change_light(self) -> None:
        """Let the detectors see the change."""


def _overlaps(frame: slice, pixels: int, field: slice, cells: int) -> NDArray[np.float64]:
    """The share of each of a frame's `pixels` that each of the field's `cells` covers. The slices are of mirrors."""
    pixel_edges = np.linspace(frame.start, frame.stop, pixels + 1)
    return overlaps(pixel_edges, np.linspace(field.start, field.stop, cells + 1), np.float64)
