"""A virtual FlatCam bench: a screen or a sample in front of a mask, and the sensor behind it."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.flatcam_flaws import FlatCamFlaws
from codedlight.drivers.simulated.flatcam_optics import Light, MaskOptics
from codedlight.drivers.simulated.optics import defocused
from codedlight.drivers.simulated.screen_bench import ScreenBench, Sources


class VirtualFlatCam(ScreenBench[FlatCamFlaws]):
    """A separable mask. The `scene` has one pixel for each of the region's."""

    def __init__(self, scene: NDArray[np.floating], flaws: FlatCamFlaws, seed: int, placement: Placement) -> None:
        height, width = scene.shape[:2]
        sensor_shape = flaws.sensor or (min(6 * height, 1024), min(7 * width, 1280))
        super().__init__(scene, flaws, seed, placement, (height, width), sensor_shape)

    def __repr__(self) -> str:
        return f"<VirtualFlatCam of {self.scene.shape[:2]} pixels on a sensor of {self.sensor_shape}, {self.target}>"

    def _build_optics(self, rng: np.random.Generator) -> None:
        self.optics = MaskOptics(self.scene.shape[:2], self.sensor_shape, self.actual, rng)

    def _cast(self, radiance: Light) -> Light:
        return self.optics.frame(radiance)

    def _sources(self, start_s: float, end_s: float) -> Sources:
        if self.target == "sample":
            return [(end_s - start_s, self._sample)]
        return [(end_s - start_s, self._stray), *self._screen(start_s, end_s)]

    @cached_property
    def _sample(self) -> Light:
        planes = defocused(np.moveaxis(self.scene, 2, 0), self.actual.defocus, self.scene.shape)
        return self.optics.frame(planes.astype(np.float32))

    @cached_property
    def _stray(self) -> Light:
        return self.actual.stray_light * self.optics.surroundings(self._room_rng)
