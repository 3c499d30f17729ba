"""The virtual bench of a single-pixel camera whose detector is a spectrometer, and its ground truth."""

from dataclasses import replace
from typing import Any

from codedlight.calibration.white_reference import lit_bands
from codedlight.cameras.devices import placement_of
from codedlight.cameras.patterned.camera import PatternedCamera
from codedlight.drivers.simulated import VirtualBench
from codedlight.drivers.simulated.spectral_bench import SpectralBench, SpectralFlaws
from codedlight.drivers.simulated.spectral_scenes import load_spectral_scene
from codedlight.drivers.spectrometer import Spectrometer
from codedlight.formats import Calibration
from codedlight.pictures.cubes import MixedCube
from codedlight.readings import Values


def spectral_bench(camera: PatternedCamera[Any], scene: str) -> SpectralBench:
    """Build the bench that the `camera`'s file describes. `scene` is a built-in name or a path."""
    flaws = camera.simulated_flaws(SpectralFlaws)
    region = camera.config.region
    placement = placement_of(region, camera.virtual_mirrors)
    seed = camera.config.simulation.seed
    spectra = load_spectral_scene(scene, region.size)
    return SpectralBench(spectra, flaws, seed, placement, region.size, array_shape=camera.virtual_mirrors)


def true_cube(bench: VirtualBench, detector: Spectrometer, calibration: Calibration | None) -> MixedCube | Values:
    """Return what a perfect reconstruction would give. That is zero in bands without a white reference."""
    assert isinstance(bench, SpectralBench)
    cube = bench.true_cube(detector.bands)
    if detector.reading_shape == (1,):  # the image of a single band is a grey one
        return cube[..., 0]
    if calibration is None or calibration.arrays["gain"].shape != detector.reading_shape:  # one of another bench
        return cube
    return replace(cube, spectra=cube.spectra * lit_bands(calibration.arrays))
