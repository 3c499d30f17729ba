"""A virtual FlatCam bench: a screen or a sample in front of a mask, and the sensor behind it."""

from copy import deepcopy
from functools import cached_property

import numpy as np

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.flatcam_flaws import FlatCamFlaws
from codedlight.drivers.simulated.flatcam_optics import Light, MaskOptics
from codedlight.drivers.simulated.optics import defocused
from codedlight.drivers.simulated.samples import Sample, load_sample
from codedlight.drivers.simulated.screen_bench import ScreenBench, Sources


class VirtualFlatCam(ScreenBench[FlatCamFlaws]):
    """A separable mask. Its field, and the `sample` in it, have `size` pixels at this `placement` on the screen."""

    def __init__(
        self, sample: Sample, flaws: FlatCamFlaws, seed: int, placement: Placement, size: tuple[int, int]
    ) -> None:
        self._source = deepcopy(sample)
        self._drawn_from = flaws, seed
        height, width = size
        sensor_shape = flaws.sensor or (min(6 * height, 1024), min(7 * width, 1280))
        super().__init__(load_sample(sample, size, 3), flaws, seed, placement, size, sensor_shape)

    def __repr__(self) -> str:
        return f"<VirtualFlatCam of {self.scene.shape[:2]} pixels on a sensor of {self.sensor_shape}, {self.target}>"

    def swap(self, sample: Sample) -> None:
        super().swap(sample)
        self._source = deepcopy(sample)

    def focus(self, placement: Placement, size: tuple[int, int]) -> None:
        """Become the camera that is built for another field. Its devices must then be opened again."""
        rebuilt = VirtualFlatCam(self._source, *self._drawn_from, placement, size)
        self.__dict__ = vars(rebuilt) | {"clock": self.clock, "target": self.target}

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
