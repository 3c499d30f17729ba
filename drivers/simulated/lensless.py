"""A virtual lensless bench: a screen, a lamp or a sample in front of a diffuser or a mask, and a sensor behind it."""

import zlib
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.lensless_flaws import LenslessFlaws
from codedlight.drivers.simulated.lensless_optics import DiffuserOptics
from codedlight.drivers.simulated.optics import defocused, overlaps, resample
from codedlight.drivers.simulated.screen_bench import Light, ScreenBench, Sources

_LAMP_PLACES = {"lamp": (0.0, 0.0), "moved-lamp": (0.07, -0.16)}  # from the axis, as shares of the field
_FINE = 8  # the samples along one pixel with which the lamp's disc is drawn
_KEPT_PICTURES = 4


def field_shape(size: tuple[int, int], flaws: LenslessFlaws) -> tuple[int, int]:
    """The pixels of the sensor that a region of this `size` spans. The scene has as many."""
    scale = flaws.field * min(np.divide(flaws.sensor, size))
    rows, columns = (2 * max(1, round(side * scale / 2)) for side in size)
    return rows, columns


class VirtualLensless(ScreenBench[LenslessFlaws]):
    """The `scene` has the `field_shape`.

    Attributes
    ----------
    target : str
        'sample' or 'room', with the room's lights on. In the dark, 'white' for the screen, or 'lamp', 'moved-lamp' or
        'no-lamp'. Or 'cap'.
    """

    def __init__(
        self, scene: NDArray[np.floating], flaws: LenslessFlaws, seed: int, placement: Placement, size: tuple[int, int]
    ) -> None:
        super().__init__(scene, flaws, seed, placement, size, flaws.sensor)
        self._cast_pictures: dict[int, Light] = {}

    def __repr__(self) -> str:
        return f"<VirtualLensless with a {self.actual.optics} on a sensor of {self.sensor_shape}, {self.target}>"

    @property
    def lamp_area(self) -> float:
        """The pixels of a white scene that give as much light as the lamp."""
        return self.actual.lamp_level * self.scene.shape[0] * self.scene.shape[1]

    def scene_on(self, shape: tuple[int, ...], step: int) -> NDArray[np.float64]:
        """The scene on a grid of `shape`, whose pixels span `step` of the sensor's. The middle one is on the axis."""
        planes = np.moveaxis(self.scene, 2, 0)
        down, across = (
            overlaps(step * (np.arange(side + 1) - side // 2 - 0.5), np.arange(length + 1) - length / 2)
            for side, length in zip(shape, planes.shape[1:], strict=True)
        )
        return np.moveaxis(down @ planes @ across.T, 0, 2)

    def _build_optics(self, rng: np.random.Generator) -> None:
        self.optics = DiffuserOptics(self.scene.shape[:2], self.actual, rng)

    def _cast(self, radiance: Light) -> Light:
        """Black and white come again and again, so the latest pictures' light is kept."""
        key = zlib.crc32(radiance.tobytes())
        light = self._cast_pictures.pop(key) if key in self._cast_pictures else self.optics.frame(radiance)
        self._cast_pictures = dict([*self._cast_pictures.items(), (key, light)][-_KEPT_PICTURES:])
        return light

    def _sources(self, start_s: float, end_s: float) -> Sources:
        seconds = end_s - start_s
        if self.target == "cap" or not self.actual.light_level:
            return [(seconds, np.zeros(self.sensor_shape, np.float32))]
        lights_are_on = self.target in ("sample", "room")
        room = (seconds * (self.actual.room_light if lights_are_on else self.actual.stray_light), self._room)
        if self.target == "sample":
            return [room, (seconds, self._sample)]
        if self.target in _LAMP_PLACES:
            return [room, (seconds, self._lamps[self.target])]
        return [room, *self._screen(start_s, end_s)] if self.target == "white" else [room]

    @cached_property
    def _sample(self) -> Light:
        cells = tuple(side // 2 for side in self.scene.shape[:2])
        planes = defocused(np.moveaxis(self.scene, 2, 0), self.actual.defocus, cells)
        return self.optics.frame(planes, 1 + self.actual.depth_error)

    @cached_property
    def _room(self) -> Light:
        return self.optics.surroundings(self._room_rng)

    @cached_property
    def _lamps(self) -> dict[str, Light]:
        return {name: self.optics.frame(self._lamp_at(place)) for name, place in _LAMP_PLACES.items()}

    def _lamp_at(self, place: tuple[float, float]) -> NDArray[np.float64]:
        rows, columns = self.scene.shape[:2]
        down = (np.arange(_FINE * rows)[:, None] + 0.5) / _FINE - rows * (0.5 + place[0])
        across = (np.arange(_FINE * columns) + 0.5) / _FINE - columns * (0.5 + place[1])
        disc = resample(1.0 * (np.hypot(down, across) <= max(self.actual.lamp_px / 2, 1 / _FINE)), (rows, columns))
        return np.reshape(self.actual.lamp_colour, (3, 1, 1)) * disc * self.lamp_area / disc.sum()
