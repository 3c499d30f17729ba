"""Motors and a detector working together: the one place where pixels become readings."""

from collections.abc import Callable
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.corrections.references import resolution
from codedlight.calibration.likelihood import spread
from codedlight.cameras.devices import Devices, with_usual_samples
from codedlight.cameras.scan.settings import ScanConfig
from codedlight.drivers.contracts import Detector
from codedlight.drivers.motor import Motor
from codedlight.errors import CaptureError, ClippingError, ConfigError
from codedlight.findings import Finding
from codedlight.readings import Values

Pixels = NDArray[np.intp]
"""Places in the image, counted row by row."""
_FIRST_WAIT_S = 0.01
_LONGEST_WAIT_S = 3.0
_TESTED_PIXELS = 24
_PAUSES = (1, 3, 9)  # unequal, so that late motors cannot keep step with them
_UNSETTLED = 0.01  # of the contrast
_LEAST_CONTRAST = 8  # times the noise, from the darkest pixel to the brightest
_LONGEST_JUMP_S = 10.0
_LOOKS = 10
_LONGEST_WATCH_S = 60.0
_DRIFT = 0.03  # of the light, which it may change by itself during a watch
_RUN_UP = 4  # pixels, which take up the play in the gears
REPEATS = 4


class Probe(NamedTuple):
    """What the quick test found along the diagonal.

    Attributes
    ----------
    pixels, levels : ndarray
        The pixels, and their settled readings as means over the channels.
    noise : float
        Of such a mean.
    """

    pixels: Pixels
    levels: Values
    noise: float

    @property
    def blank(self) -> bool:
        return bool(np.ptp(self.levels) <= _LEAST_CONTRAST * self.noise)

    @property
    def reference(self) -> int:
        """The pixel that shows the light best: a bright one, whose neighbours are bright too."""
        padded = np.pad(np.abs(self.levels), 1, mode="edge")
        return int(self.pixels[np.minimum.reduce([padded[:-2], padded[1:-1], padded[2:]]).argmax()])


class Scanner:
    """Goes to pixels and reads them.

    Attributes
    ----------
    shape : (rows, columns)
    timing : Timing
    wait_s : float
        The wait after a move of one pixel. The quick test raises it from `timing.settle_s` as far as needed.
    """

    def __init__(self, devices: Devices, config: ScanConfig, record: Callable[[Finding], object]) -> None:
        self._devices = devices
        self._scan = config.scan
        self._record = record
        self._place: tuple[int, int] | None = None
        self.clock = devices.clock
        self.shape = config.region.size
        self.timing = with_usual_samples(config.timing, self.detector)
        self.wait_s = self.timing.settle_s
        self.motor.get_ready()

    @property
    def detector(self) -> Detector:
        return self._devices.get("detector", Detector)

    @property
    def motor(self) -> Motor:
        if "motor" in self._devices.drivers:
            return self._devices.get("motor", Motor)
        if not isinstance(motor := self.detector, Motor):
            raise ConfigError("Nothing moves the detector", "add a `motor`")
        return motor

    @property
    def step(self) -> float:
        return resolution(self.detector.full_scale, self.detector.measured_step)

    def forget_place(self) -> None:
        """The motors may have been moved, as by a restart of their board."""
        self._place = None

    def path(self, rows: range) -> Pixels:
        """Return the pixels of these rows in the order of the scan."""
        pixels = np.array(rows)[:, None] * self.shape[1] + np.arange(self.shape[1])
        backwards = (np.array(rows) % 2 == 1) & self._scan.serpentine
        return np.where(backwards[:, None], pixels[:, ::-1], pixels).ravel()

    def go(self, pixel: int) -> None:
        """Move, and wait in proportion to the distance, as not every motor can say when it has arrived."""
        row, column = divmod(int(pixel), self.shape[1])
        distance = max(self.shape)
        if self._place is not None:
            distance = max(abs(row - self._place[0]), abs(column - self._place[1]))
        wait_s = distance * max(self.wait_s, _FIRST_WAIT_S) if distance > 1 else distance * self.wait_s
        self._place = None
        self.motor.move_to(*self._scan.position(row, column))
        if self.motor.moves_when_read and wait_s:
            self.detector.take()
        self._place = row, column
        self.clock.sleep(wait_s)

    def approach(self, pixel: int) -> None:
        """Go to a pixel from above and from the left, so that the play in the gears is always the same."""
        row, column = divmod(int(pixel), self.shape[1])
        self.go(max(row - _RUN_UP, 0) * self.shape[1] + max(column - _RUN_UP, 0))
        self.go(pixel)

    def read(self) -> Values:
        """Take a reading where the motors are, and take it again if it clips."""
        for _ in range(self.timing.retries + 1):
            began_s = self.clock.now()
            taken = self.detector.take(self.timing.samples)
            self.clock.sleep(began_s + (self.timing.dwell_s or 0.0) - self.wait_s - self.clock.now())
            if not taken.clipped.any():
                return taken.values[0]
        raise ClippingError(f"The detector clips at the pixel {self._place}", "dim the light or lower the gain")

    def repeated(self, count: int = REPEATS) -> Values:
        return np.array([self.read() for _ in range(count)])

    def visit(self, pixels: Pixels) -> tuple[Values, Values]:
        """Read these pixels in turn. Returns the readings and their times."""
        readings = []
        times_s = []
        for pixel in pixels:
            self.go(pixel)
            times_s.append(self.clock.now())
            readings.append(self.read())
        return np.array(readings), np.array(times_s)

    def quick_test(self) -> Probe:
        """Read each pixel of the diagonal twice, and wait longer until the second reading shows nothing new."""
        given_s = self.timing.settle_s
        pixels = self._diagonal()
        while True:
            early, late, again = np.array(list(map(self._early_and_late, pixels, cycle(_PAUSES)))).T
            probe = Probe(pixels, late, float(spread(again - late) / np.sqrt(2)) + self.step / 4)
            allowed = _UNSETTLED * np.std(late) + 3 * probe.noise
            if self._had_arrived(probe) and np.sqrt(np.mean((late - early) ** 2)) <= allowed:
                break
            self.wait_s = max(2 * self.wait_s, _FIRST_WAIT_S)
            if self.wait_s > max(_LONGEST_WAIT_S, given_s):
                self.wait_s = given_s
                raise CaptureError(
                    f"Readings still change {_LONGEST_WAIT_S:g} s after a move of one pixel",
                    "steady the light and the mount, or raise `timing.settle_s`",
                    code="settling",
                )
        if self.wait_s > given_s:
            seen = f"The readings had not settled after a move, so each pixel waited for {self.wait_s:g} s."
            self._record(Finding("settling", "corrected", seen))
        return probe

    def _had_arrived(self, probe: Probe) -> bool:
        """Say whether the motors were at the end of the diagonal. If the readings go on changing, wait for them.

        Motors that had yet to reach its start show it as blank, so a blank one is watched for longest.
        """
        level = probe.levels[-1]
        arrived = True
        began_s = self.clock.now()
        until_s = began_s + (_LONGEST_JUMP_S if probe.blank else _LOOKS * self._pause_s)
        while self.clock.now() < min(until_s, began_s + _LONGEST_WATCH_S):
            self.clock.sleep(self._pause_s)
            now = self.read().mean()
            if abs(now - level) > _LEAST_CONTRAST * probe.noise + _DRIFT * abs(level):
                level = now
                arrived = False
                until_s = self.clock.now() + _LONGEST_JUMP_S
        return arrived

    @property
    def _pause_s(self) -> float:
        """Long enough for a reading that has not settled to change."""
        return max(self.wait_s, 2 * _FIRST_WAIT_S)

    def _diagonal(self) -> Pixels:
        """Neighbouring pixels that run through the middle of the image."""
        count = min(max(self.shape), _TESTED_PIXELS)
        rows, columns = (np.clip((side - count) // 2 + np.arange(count), 0, side - 1) for side in self.shape)
        return rows * self.shape[1] + columns

    def _early_and_late(self, pixel: int, pauses: int) -> tuple[float, float, float]:
        """The third reading follows the second at once, and shows the noise."""
        self.go(pixel)
        early = self.read()
        self.clock.sleep(pauses * self._pause_s)
        return float(early.mean()), float(self.read().mean()), float(self.read().mean())


def noise_of(repeats: Values) -> float:
    """The scatter of repeated readings. Neighbours' differences leave out the drift."""
    return float(np.sqrt(np.mean(np.diff(repeats, axis=0) ** 2) / 2))
