"""A dense binary sensor, simulated or played back."""

import math
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy  # loads its slow parts only on use

from codedlight.calibration.jots import useful_levels
from codedlight.cameras import Camera, Driver, Forecast, Plan
from codedlight.cameras.binary.calibrate import as_designed, calibrate
from codedlight.cameras.binary.checks import check_sensor
from codedlight.cameras.binary.importing import read_thresholds
from codedlight.cameras.binary.layout import SensorLayout
from codedlight.cameras.binary.settings import MAX_RUN_BYTES, BinaryConfig
from codedlight.cameras.prompter import Ask, Prompter
from codedlight.config.base import validated
from codedlight.config.schema import BenchFile
from codedlight.drivers import replay
from codedlight.drivers.binary_sensor import BinarySensor, block_frames, frame_bytes
from codedlight.drivers.simulated import jots
from codedlight.errors import ConfigError, InputError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Header, Journal
from codedlight.patterns.thresholds import threshold_tile, tiled
from codedlight.progress import Progress
from codedlight.readings import ReadingTable

SENSORS: dict[str, Driver[Any]] = {
    "virtual-jots": Driver(jots.open_transport, jots.VirtualSensor, jots.VirtualSensorSettings, lambda bench, _: bench),
    "replay": Driver(replay.open_transport, replay.Replay, replay.ReplaySettings),
}


class BinaryCamera(Camera[BinaryConfig, jots.JotBench]):
    drivers: ClassVar = {"detector": SENSORS}

    def __init__(self, file: BenchFile[BinaryConfig], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(_with_recordings_located(file), ask, stack)
        self.layout = self._layout(self.sensor.shape)
        self._replay = self.sensor if isinstance(self.sensor, replay.Replay) else None
        if self._replay:
            self.prompter = Prompter(None, self._replay)

    @property
    def sensor(self) -> BinarySensor:
        return self.devices.get("detector", BinarySensor)

    def make_virtual(self) -> jots.JotBench:
        detector = self.devices.settings["detector"]
        layout = self._layout((detector.rows, detector.columns))
        flaws = self.simulated_flaws(jots.JotFlaws)
        blur = math.hypot(layout.psf_sigma, flaws.defocus * layout.oversampling)
        simulation = self.config.simulation
        thresholds = tiled(layout.tile, layout.jots)
        return jots.JotBench(self._scene_source, simulation.photons, thresholds, blur, flaws, simulation.seed)

    def binding(self) -> dict[str, Any]:
        """A calibration holds for any recording from the same sensor, and for any optics."""
        checksum = zlib.crc32(tiled(self.layout.tile, self.layout.jots).astype("<i4").tobytes())
        detector = {"identity": self.sensor.identity, "jots": self.layout.jots}
        return super().binding() | {"detector": detector, "sensor.thresholds checksum": checksum}

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        tile = self.layout.tile
        settings = self.config.calibration
        if self._replay is None:
            levels = useful_levels(tile) if settings.levels is None else settings.levels
            flats = [partial(self._light_flat, level) for level in levels]
        elif self._replay.settings.dark is None:
            return as_designed(tile, self.layout.jots)
        else:
            flats = [partial(self._play_flat, self._replay, k) for k in range(len(self._replay.settings.flats))]
        lights = [partial(self.prompter.place, "cap"), *flats]
        return calibrate(self.sensor, tile, lights, settings.frames, journal, progress)

    def check(self) -> Iterator[Finding]:
        self.prompter.place("sample")
        return check_sensor(self.sensor, self.layout)

    def plan(self, calibration: Calibration | None) -> Plan:
        frames = self._frames()
        self.layout.images(frames)
        return Plan(
            math.ceil(frames / block_frames(self.layout.jots)),
            self.layout.model_copy(update={"frames": frames, "recording": self._recording()}),
            scene=self.layout.pixel_means(self.virtual.scene) if self.virtual else None,
            scene_peak=max(self.config.simulation.photons) if self.virtual else 1.0,
        )

    def forecast(self, plan: Plan) -> Forecast:
        return Forecast(plan.blocks, self._frames(), self._frames() * frame_bytes(self.layout.jots))

    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        started = SensorLayout.of(header)
        if started.recording != self._recording():
            raise InputError(
                f"The run was started with the recording {started.recording}", "restore it, or start a new run"
            )
        step = block_frames(self.layout.jots)
        for block in wanted:
            yield ReadingTable(self.sensor.grab(min(step, started.frames - block * step), block * step))

    def _frames(self) -> int:
        if self._replay:
            self.prompter.place("sample")
        available = self.sensor.available
        frames = self.config.frames or available
        if frames is None:
            raise ConfigError("`frames` is missing", "say how many frames to take")
        if available is not None and frames > available:
            raise ConfigError(
                f"`frames` is {frames:,} and the recording has {available:,}", "lower it, or leave it out"
            )
        most = MAX_RUN_BYTES // frame_bytes(self.layout.jots)
        if available is None and frames > most:
            raise ConfigError(
                f"`frames` is {frames:,}, which passes the limit of {MAX_RUN_BYTES / 1e12:g} TB for a run",
                f"take at most {most:,} frames of this sensor",
            )
        return frames

    def _layout(self, shape: tuple[int, int]) -> SensorLayout:
        sensor = self.config.sensor
        asked = sensor.thresholds
        if asked.file:
            tile = read_thresholds(self.file.folder / asked.file)
        else:
            high = asked.high or asked.low
            side = asked.side or (1 if high == asked.low else max(2, sensor.oversampling))
            tile = threshold_tile(asked.low, high, side, asked.spacing)
        return SensorLayout(
            jots=shape,
            oversampling=sensor.oversampling,
            psf_sigma=sensor.psf_sigma,
            thresholds=tile.tolist(),
            frames_per_image=self.config.frames_per_image,
        ).checked()

    def _recording(self) -> str | None:
        return str(self._replay.settings.path) if self._replay else None

    def _play_flat(self, recordings: replay.Replay, number: int) -> None:
        self.prompter.place("white")
        recordings.flat = number

    def _light_flat(self, photons: float) -> None:
        self.prompter.place("white")
        if self.virtual:
            self.virtual.set_lamp(photons)
        else:
            share = np.mean(scipy.special.gammainc(self.layout.tile, photons))
            self.prompter.request(
                f"Set an even light of about {photons:g} photons, at which {share:.0%} of the jots fire"
            )


def _with_recordings_located(file: BenchFile[BinaryConfig]) -> BenchFile[BinaryConfig]:
    """Let the paths of recordings start from the bench file's folder."""
    entry = file.config.detector
    if entry.driver != "replay":
        return file
    given = validated(replay.ReplaySettings, entry.model_dump(), "The bench file", "detector")
    paths = {
        "path": file.folder / given.path,
        "dark": given.dark and file.folder / given.dark,
        "flats": [file.folder / flat for flat in given.flats],
    }
    return replace(file, config=file.config.model_copy(update={"detector": entry.model_copy(update=paths)}))
