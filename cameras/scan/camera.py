"""A detector and the motors that point it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

import numpy as np

from codedlight.calibration.corrections.references import finer_step
from codedlight.cameras import Camera, Forecast, Plan
from codedlight.cameras.camera import bytes_of_a_reading
from codedlight.cameras.catalogue import DETECTORS, MOTORS
from codedlight.cameras.prompter import Ask
from codedlight.cameras.scan.checks import check_scanner, contrast
from codedlight.cameras.scan.scanner import REPEATS, Scanner, noise_of
from codedlight.cameras.scan.settings import ScanConfig, ScanMetadata
from codedlight.config.schema import BenchFile
from codedlight.drivers.contracts import epoch_of
from codedlight.drivers.simulated.scan_bench import ScanBench, ScanFlaws
from codedlight.errors import UnsteadyError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Header, Journal, Metadata
from codedlight.patterns import RasterPatterns
from codedlight.progress import Progress
from codedlight.readings import ReadingTable, mean_levels

_ROWS = 8  # in a block; the visit to the reference then adds about an eighth to the travel
_LARGEST_CHANGE = 0.3  # of the reference's reading, from one visit to the next
_TESTED_PIXELS = 100


class ScanCamera(Camera[ScanConfig, ScanBench]):
    """Scans some rows for each block, and then reads one reference pixel, which shows how the light changes.

    The `pattern` of a reading is its pixel. Its `sign` is 1, or 0 for a reading of the reference.
    """

    drivers: ClassVar = {"detector": DETECTORS, "motor": MOTORS}

    def __init__(self, file: BenchFile[ScanConfig], ask: Ask | None, stack: ExitStack) -> None:
        super().__init__(file, ask, stack)
        self.scanner = Scanner(self.devices, self.config, self.record)
        self.recovery = self.config.timing

    def make_virtual(self) -> ScanBench:
        shape = self.config.region.size
        x, y = self.config.scan.x, self.config.scan.y
        scene = self.simulated_scene(shape, 1 if self.config.colour == "grey" else 3)
        flaws = self.simulated_flaws(ScanFlaws)
        return ScanBench(scene, flaws, self.config.simulation.seed, shape, (x.start, y.start), (x.step, y.step))

    def reconnect(self) -> None:
        super().reconnect()
        self.scanner.forget_place()

    def binding(self) -> dict[str, Any]:
        geometry = self.config.model_dump(mode="json", include={"region": True, "scan": {"x", "y"}})
        return super().binding() | geometry | {"timing": {"samples": self.scanner.timing.samples}}

    def calibrate(self, journal: Journal, progress: Progress) -> Calibration:
        from codedlight.cameras.scan.calibrate import calibrate  # a capture does not need it

        return calibrate(self.scanner, self.prompter, self.config.calibration, journal, progress)

    def check(self) -> Iterator[Finding]:
        return check_scanner(self.scanner, self.config.scan.serpentine)

    def plan(self, calibration: Calibration | None) -> Plan:
        shape = self.scanner.shape
        channels = self.scanner.detector.channels
        scene = None
        if self.virtual and channels.kind in ("grey", "rgb"):
            scene = self.virtual.ground_truth(1 if channels.kind == "grey" else 3)
        metadata = ScanMetadata(serpentine=self.config.scan.serpentine)
        return Plan(math.ceil(shape[0] / _ROWS), metadata, channels, RasterPatterns.make(shape), scene)

    def forecast(self, plan: Plan) -> Forecast:
        scanner = self.scanner
        readings = math.prod(scanner.shape) + (plan.blocks + 1) * REPEATS
        each_s = max(scanner.wait_s + scanner.timing.samples * scanner.detector.sample_s, scanner.timing.dwell_s or 0)
        file_bytes = readings * bytes_of_a_reading(scanner.detector.reading_shape)
        caveat = "The motors' travel, and any longer wait that they prove to need, come on top."
        return Forecast(plan.blocks, readings, file_bytes, (readings + _TESTED_PIXELS) * each_s, caveats=(caveat,))

    def measured_metadata(self, header: Header) -> Metadata:
        stored = ScanMetadata.of(header)
        step = finer_step(stored.step, self.scanner.step)
        return stored.model_copy(update={"step": step}) if step else header.metadata

    def capture(
        self, header: Header, wanted: Sequence[int], taken: Mapping[int, ReadingTable]
    ) -> Iterator[ReadingTable]:
        scanner = self.scanner
        probe = scanner.quick_test()
        if not (finding := contrast(probe)).sound:  # a blank stretch of the scene looks the same as a dead bench
            self.record(finding)
        epoch_s = epoch_of(self.clock)
        earlier = _reference_rows(taken[max(taken)]) if taken else None
        pixel = int(earlier.pattern[0]) if earlier else probe.reference
        head = self._reference(pixel, epoch_s, earlier)
        tables = [head]
        last = head
        for block in wanted:
            pixels = scanner.path(range(block * _ROWS, min((block + 1) * _ROWS, scanner.shape[0])))
            scanner.approach(pixels[0])
            readings, times_s = scanner.visit(pixels)
            last = self._reference(pixel, epoch_s, last)
            rows = ReadingTable(readings, pixels, np.ones(len(pixels), np.int8), times_s=epoch_s + times_s)
            yield ReadingTable.joined([*tables, rows, last])
            tables = []

    def _reference(self, pixel: int, epoch_s: float, before: ReadingTable | None) -> ReadingTable:
        """Read the reference pixel, and stop if it is far from what it was `before`."""
        self.scanner.approach(pixel)
        readings, times_s = self.scanner.visit(np.full(REPEATS, pixel))
        if before is not None:
            then, now = (mean_levels(each) for each in (before.readings, readings))
            slack = 4 * max(noise_of(then), noise_of(now)) + 2 * self.scanner.step
            if abs(now.mean() - then.mean()) > _LARGEST_CHANGE * abs(then.mean()) + slack:
                raise UnsteadyError(
                    f"The reference pixel went from {then.mean():.4g} to {now.mean():.4g}, so the light has changed, "
                    "the sample has moved or the motors have lost their place",
                    "restore it and resume, or start a new run",
                    code="light-changed",
                )
        return ReadingTable(readings, np.full(REPEATS, pixel), np.zeros(REPEATS, np.int8), times_s=epoch_s + times_s)


def _reference_rows(block: ReadingTable) -> ReadingTable:
    return block[-REPEATS:]
