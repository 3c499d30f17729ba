"""A dense binary sensor, simulated or played back."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from scipy import special

from codedlight.calibration.jots import useful_levels
from codedlight.config.binary import Config
from codedlight.config.load import BenchFile, validated
from codedlight.drivers.binary_sensor import BinarySensor, block_frames
from codedlight.drivers.replay import Replay, ReplaySettings
from codedlight.errors import ConfigError, InputError
from codedlight.patterns.thresholds import threshold_tile, tiled
from codedlight.pipeline import camera
from codedlight.pipeline.binary.calibrate import as_designed, calibrate
from codedlight.pipeline.binary.layout import Layout, read_thresholds
from codedlight.pipeline.hands import Ask, Hands
from codedlight.pipeline.hardware.devices import Driver, emulator
from codedlight.pipeline.storage.calibrations import Calibration
from codedlight.pipeline.storage.journal import Arrays, Journal
from codedlight.pipeline.storage.runs import Header

DETECTORS = {
    "virtual-jots": Driver(
        "codedlight.drivers.simulated.jots", "VirtualSensor", "VirtualSensorSettings", lambda bench, settings: bench
    ),
    "replay": Driver("codedlight.drivers.replay", "Replay", "ReplaySettings", lambda bench, settings: None),
}


class Camera(camera.Camera[Config]):
    drivers: ClassVar = {"detector": DETECTORS}

    def __init__(self, file: BenchFile, ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(_with_recordings_located(file), ask, stack)
        self.sensor: BinarySensor = self.devices["detector"]
        self.layout = self._layout(self.sensor.shape)
        if isinstance(self.sensor, Replay):
            self.hands = Hands(None, self.sensor)

    def make_virtual(self) -> Any:
        simulation, detector = self.config.simulation, self.settings["detector"]
        layout = self._layout((detector.rows, detector.columns))
        flaws = self.simulated_flaws("jots:JotFlaws")
        grey, (black, white) = emulator("scenes:load_scene")(self.scene_source(), layout.jots), simulation.photons
        scene = black * (white / black) ** grey if black else white * grey
        thresholds = tiled(layout.thresholds, layout.jots)
        return emulator("jots:JotBench")(scene, thresholds, layout.psf_sigma, flaws, simulation.seed)

    def binding(self) -> dict[str, Any]:
        """A calibration holds for any recording from the same sensor, and for any optics."""
        checksum = zlib.crc32(tiled(self.layout.thresholds, self.layout.jots).astype("<i4").tobytes())
        return super().binding() | {
            "detector": {"identity": self.sensor.identity, "jots": self.layout.jots},
            "sensor.thresholds checksum": checksum,
        }

    def calibrate(self, journal: Journal, progress: camera.Progress) -> Calibration:
        tile, settings = self.layout.thresholds, self.config.calibration
        if isinstance(self.sensor, Replay):
            if self.sensor.settings.dark is None:
                return as_designed(tile, self.layout.jots)
            flats = [partial(self._play_flat, self.sensor, k) for k in range(len(self.sensor.settings.flats))]
        else:
            levels = useful_levels(tile) if settings.levels is None else settings.levels
            flats = [partial(self._light_flat, level) for level in levels]
        lights = [partial(self.hands.place, "cap"), *flats]
        return calibrate(self.sensor, tile, lights, settings.frames, journal, progress)

    def plan(self, calibration: Calibration | None) -> camera.Plan:
        if isinstance(self.sensor, Replay):
            self.hands.place("sample")
        frames, available = self.config.frames or self.sensor.available, self.sensor.available
        if frames is None:
            raise ConfigError("`frames` is missing; say how many frames to take.")
        if available is not None and frames > available:
            raise ConfigError(f"`frames` is {frames:,} and the recording has {available:,}; lower it, or leave it out.")
        self.layout.images(frames)
        settings, scene = {**self.layout.settings(), "frames": frames, "recording": self._recording()}, None
        if self.virtual:
            (height, width), side = self.layout.shape, self.layout.oversampling
            scene = self.virtual.scene[: height * side, : width * side].reshape(height, side, width, side).mean((1, 3))
            settings["peak"] = max(self.config.simulation.photons)
        return camera.Plan(-(-frames // block_frames(self.layout.jots)), settings, scene=scene)

    def capture(self, header: Header, wanted: Sequence[int], taken: Callable[[int], Arrays]) -> Iterator[Arrays]:
        if (started := header.settings["recording"]) != self._recording():
            raise InputError(f"The run was started with the recording {started}; restore it, or start a new run.")
        frames, step = header.settings["frames"], block_frames(self.layout.jots)
        for block in wanted:
            yield {"readings": self.sensor.grab(min(step, frames - block * step), block * step)}

    def _layout(self, jots: tuple[int, int]) -> Layout:
        sensor, asked = self.config.sensor, self.config.sensor.thresholds
        if asked.file:
            tile = read_thresholds(self.file.folder / asked.file)
        else:
            high = asked.high or asked.low
            side = asked.side or (1 if high == asked.low else max(2, sensor.oversampling))
            tile = threshold_tile(asked.low, high, side, asked.spacing)
        return Layout(jots, sensor.oversampling, sensor.psf_sigma, tile, self.config.frames_per_image)

    def _recording(self) -> str | None:
        return str(self.sensor.settings.path) if isinstance(self.sensor, Replay) else None

    def _play_flat(self, replay: Replay, number: int) -> None:
        self.hands.place("white")
        replay.flat = number

    def _light_flat(self, photons: float) -> None:
        self.hands.place("white")
        if self.virtual:
            self.virtual.set_lamp(photons)
        else:
            share = np.mean(special.gammainc(self.layout.thresholds, photons))
            self.hands.request(f"Set an even light of about {photons:g} photons, at which {share:.0%} of the jots fire")


def _with_recordings_located(file: BenchFile) -> BenchFile:
    """Let the paths of recordings start from the bench file's folder."""
    entry = file.config.detector
    if entry.driver != "replay":
        return file
    given = validated(ReplaySettings, entry.model_dump(), "The bench file", "detector")
    paths = {
        "path": file.folder / given.path,
        "dark": given.dark and file.folder / given.dark,
        "flats": [file.folder / flat for flat in given.flats],
    }
    return replace(file, config=file.config.model_copy(update={"detector": entry.model_copy(update=paths)}))
