"""The contract suites: what every driver of a kind must do, on real devices as on simulated ones."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.cameras.devices import Devices, placement_of
from codedlight.config.schema import Role
from codedlight.drivers.binary_sensor import BinarySensor
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Clock, Detector, Modulator, Placement, Readings
from codedlight.drivers.motor import Motor
from codedlight.errors import CodedlightError, DeviceError, InputError, TriggerError
from codedlight.pipeline.bench import Bench

_PATTERN = np.array([0, 1, 1, 0, 1, 0, 0, 0, 1, 1, 1], np.bool_)  # no shift or reversal of it equals it
_FEWEST_COUNTS = 255


class Verdict(NamedTuple):
    """How one device did in one check. `detail` says what went wrong, or why the check does not apply."""

    role: str
    promise: str
    outcome: Literal["passed", "failed", "skipped"]
    detail: str = ""


class _Failed(Exception):
    pass


class _Skipped(Exception):
    pass


def _expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise _Failed(otherwise)


@contextmanager
def _must_raise(what: str, error: type[Exception]) -> Iterator[None]:
    try:
        yield
    except error:
        return
    raise _Failed(f"{what} must raise {error.__name__}.")


@dataclass
class _Setup:
    """The open devices of a bench, and the few things that the checks do with them. A frame is one large pixel."""

    devices: Mapping[Role, Any]
    config: Any
    clock: Clock

    @property
    def modulator(self) -> Modulator:
        if "modulator" not in self.devices:
            raise _Skipped("It needs a modulator.")
        return self.devices["modulator"]

    @property
    def detector(self) -> Any:
        return self.devices["detector"]

    @cached_property
    def placement(self) -> Placement:
        pixels = placement_of(self.config.region, self.modulator.shape)
        height, width = self.config.region.size
        return replace(pixels, pitch=(height * pixels.pitch[0], width * pixels.pitch[1]))

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The readings with the region off and on."""
        off, on = np.array([(self.level(False), self.level(True)) for _ in range(3)]).T
        _expect(
            abs(on.mean() - off.mean()) > 2 * max(np.ptp(off), np.ptp(on)),
            f"On reads {on.mean():.4g} and off {off.mean():.4g}, so readings do not follow `show`. Is the lamp on?",
        )
        return off.mean(), on.mean()

    def level(self, lit: bool) -> float:
        self.modulator.show([[lit]], self.placement, duration_s=120)
        if isinstance(self.detector, AreaCamera):
            self.clock.sleep(self.modulator.latency_s)
            level = self.detector.grab().mean()
        else:
            self.clock.sleep(self.modulator.latency_s + self.config.timing.settle_s)
            level = np.mean(self.detector.read(self.config.timing.samples))
        self.modulator.stop()
        return float(level)

    def timing(self) -> tuple[float, int, float]:
        """The settling time, samples and dwell of a triggered block."""
        if not (self.modulator.sends_triggers and getattr(self.detector, "takes_triggers", False)):
            raise _Skipped("It needs a trigger line.")
        timing = self.config.timing
        shortest_s = max(self.detector.dwell_for(timing.settle_s, timing.samples), self.modulator.min_dwell_s)
        return timing.settle_s, timing.samples, max(shortest_s, timing.dwell_s or 0)

    def load(self, values: NDArray[Any]) -> None:
        dwell_s = self.timing()[2]
        self.modulator.load(self.modulator.prepare(values[:, None, None], self.placement), dwell_s)

    def play(self, expected: int) -> Readings:
        self.detector.arm(expected, *self.timing())
        self.modulator.start()
        try:
            return self.detector.collect()
        finally:
            self.modulator.wait()

    def expect_shown(self, values: NDArray[Any], replays: int = 1) -> None:
        self.timing()  # skips the check if there is no trigger line
        off, on = self.levels
        self.load(values)
        for _ in range(replays):
            readings = self.play(len(values))
            _expect_valid(readings, len(values), self.detector)
            seen = readings.values.reshape(len(values), -1).mean(1)
            wrong = np.flatnonzero((abs(seen - on) < abs(seen - off)) != (values > 0))
            _expect(not wrong.size, f"Of {len(values)} patterns, {wrong[:5].tolist()} read as their opposites.")


def _expect_valid(readings: Readings, count: int, detector: Detector) -> None:
    shape = (count, *detector.reading_shape)
    for name, kind in (("values", "f"), ("clipped", "b"), ("floored", "b")):
        array = getattr(readings, name)
        _expect((array.shape, array.dtype.kind) == (shape, kind), f"`{name}` is {array.dtype} {array.shape}.")
    top = detector.full_scale or np.finfo(float).max
    _expect(np.all(abs(readings.values) <= top), "A reading is not finite, or is past `full_scale`.")
    _expect(readings.times_s.shape == (count,) and np.all(np.diff(readings.times_s) > 0), "`times_s` must rise.")


def _modulator_limits(setup: _Setup) -> None:
    dmd = setup.modulator
    _expect(len(dmd.shape) == 2 and min(*dmd.shape, dmd.capacity, dmd.min_dwell_s) > 0, "All must be above zero.")
    with _must_raise("A block past `capacity`", InputError):
        dmd.prepare(np.ones((dmd.capacity + 1, 1, 1), np.bool_))
    with _must_raise("A frame off the array", InputError):
        dmd.prepare([[[True]]], Placement(dmd.shape[0], 0, (1, 1)))
    with _must_raise("A dwell below `min_dwell_s`", InputError):
        dmd.load(dmd.prepare([[[True]]]), dmd.min_dwell_s / 2)


def _modulator_mistakes(setup: _Setup) -> None:
    dmd = setup.modulator
    with _must_raise("`start` before `load`", InputError):
        dmd.start()
    with _must_raise("A grey frame", InputError):
        dmd.prepare([[[0, 128]]])
    with _must_raise("A block that was not prepared", InputError):
        dmd.load(object(), 1.0)
    with _must_raise("An unknown LED", InputError):
        dmd.show([[True]], led="no such colour")


def _modulator_waits(setup: _Setup) -> None:
    dmd = setup.modulator
    dwell_s = max(dmd.min_dwell_s, 0.05)
    dmd.load(dmd.prepare(_PATTERN[:, None, None], setup.placement), dwell_s)
    dmd.start()
    dmd.stop()
    dmd.stop()
    began_s = setup.clock.now()
    dmd.start()
    dmd.wait()
    _expect(setup.clock.now() - began_s > 0.99 * dwell_s * len(_PATTERN), "`wait` returned before the block's end.")


def _follows_the_light(setup: _Setup) -> None:
    off, on = setup.levels
    for lit in _PATTERN[:5].tolist():
        seen = setup.level(lit)
        _expect((abs(seen - on) < abs(seen - off)) == lit, "A reading showed the frame before.")


def _shows_in_order(setup: _Setup) -> None:
    for count in (1, 25, 1000):
        setup.expect_shown(np.resize(_PATTERN, min(count, setup.modulator.capacity)))


def _takes_any_convention(setup: _Setup) -> None:
    for on in (np.uint8(1), np.uint8(255), 1.0):
        setup.expect_shown(_PATTERN * on)


def _detector_limits(setup: _Setup) -> None:
    detector = setup.detector
    _expect(
        detector.full_scale >= _FEWEST_COUNTS or detector.measured_step,
        f"`full_scale` is {detector.full_scale:g}. Calibration takes one count for the finest step of a reading, so "
        "give ADC counts or microvolts, or a `measured_step`.",
    )
    busy_s = 0.01 if detector.self_paced else 0.01 + 2 * detector.sample_s
    _expect(detector.sample_s > 0 and detector.dwell_for(0.01, 2) >= busy_s, "`dwell_for` leaves too little time.")
    with _must_raise("A reading of no samples", InputError):
        detector.take(0)
    if detector.takes_triggers:
        with _must_raise("`collect` before `arm`", InputError):
            detector.collect()
    else:
        with _must_raise("`arm` without a trigger input", DeviceError):
            detector.arm(1, 0.0, 1)


def _detector_takes(setup: _Setup) -> None:
    for samples in (1, 3):
        _expect_valid(setup.detector.take(samples), 1, setup.detector)


def _detector_counts(setup: _Setup) -> None:
    for expected in (len(_PATTERN) + 1, len(_PATTERN) - 1):
        setup.load(_PATTERN)
        with _must_raise(f"{len(_PATTERN)} triggers in place of {expected}", TriggerError):
            setup.play(expected)
        setup.expect_shown(~_PATTERN)


def _camera_frames(setup: _Setup) -> None:
    camera = setup.detector
    frame = camera.grab()
    _expect(camera.bayer in ("", "RGGB", "GRBG", "GBRG", "BGGR"), "`bayer` must be empty, or a filter such as RGGB.")
    _expect(not (camera.bayer and camera.rgb), "A camera with `rgb` has no `bayer`.")
    _expect(camera.exposure_s > 0, "`exposure_s` must be above zero.")
    _expect((frame.dtype, frame.shape) == (np.uint16, camera.frame_shape), f"A frame is {frame.dtype} {frame.shape}.")
    _expect(frame.max() <= camera.full_scale, "A frame is past `full_scale`; align its counts to the right.")
    kept = frame.copy()
    _expect([each.shape for each in camera.burst(2)] == [frame.shape] * 2, "`burst` must give so many frames.")
    _expect(np.array_equal(frame, kept), "A frame changed when the next was taken; return a copy.")


def _camera_exposes(setup: _Setup) -> None:
    camera = setup.detector
    if not camera.sets_exposure:
        raise _Skipped("It has one exposure.")
    usual_s = camera.exposure_s
    off, on = setup.levels
    try:
        camera.set_exposure(usual_s / 2)
        _expect(camera.exposure_s < usual_s, "`exposure_s` must say which exposure the camera took.")
        _expect(setup.level(True) < on - 0.1 * (on - off), "Half the exposure must give a darker frame.")
    finally:
        camera.set_exposure(usual_s)
    _expect(math.isclose(camera.exposure_s, usual_s), "It must return to its first exposure.")


def _sensor_frames(setup: _Setup) -> None:
    sensor = setup.detector
    count = min(3, sensor.available or 3)
    rows, columns = sensor.shape
    frames = sensor.grab(count)
    ones = sensor.accumulate(count)
    packed = (np.uint8, (count, rows, math.ceil(columns / 8)))
    _expect((frames.dtype, frames.shape) == packed, f"The frames are {frames.dtype} {frames.shape}.")
    _expect(ones.shape == sensor.shape and 0 <= ones.min() <= ones.max() <= count, "The sums are out of range.")
    with _must_raise("Asking for no frames", InputError):
        sensor.grab(0)


def _motor_moves(setup: _Setup) -> None:
    motor = setup.devices.get("motor", setup.detector)
    motor.move_to(*setup.config.scan.position(0, 0))
    with _must_raise("A position that is not a number", InputError):
        motor.move_to(math.nan, 0)


class Suite(NamedTuple):
    """The checks of one kind of device, in order, and something harmless to ask of such a device."""

    checks: dict[str, Callable[[_Setup], None]]
    use: Callable[[Any], object]


SUITES: dict[type | None, Suite] = {
    Modulator: Suite(
        {
            "refuses calls that make no sense": _modulator_mistakes,
            "states its limits and keeps to them": _modulator_limits,
            "stops, restarts and waits for a block's end": _modulator_waits,
            "holds the frame that it is given": _follows_the_light,
            "shows blocks of any size in order": _shows_in_order,
            "takes 0 and 1 as it takes 0 and 255": _takes_any_convention,
            "replays a block without an upload": lambda setup: setup.expect_shown(_PATTERN, replays=2),
        },
        lambda modulator: modulator.stop(),
    ),
    Detector: Suite(
        {
            "states its limits and keeps to them": _detector_limits,
            "takes a reading without a trigger": _detector_takes,
            "gives no stale reading": _follows_the_light,
            "gives one reading for each trigger": _shows_in_order,
            "refuses too few or too many triggers, then carries on": _detector_counts,
        },
        lambda detector: detector.take(),
    ),
    AreaCamera: Suite(
        {
            "gives raw frames of its stated form": _camera_frames,
            "gives no stale frame": _follows_the_light,
            "holds the exposure that it is given": _camera_exposes,
        },
        lambda camera: camera.grab(),
    ),
    Motor: Suite({"goes to a position, and refuses nonsense": _motor_moves}, lambda motor: motor.get_ready()),
    BinarySensor: Suite({"gives packed frames and their sums": _sensor_frames}, lambda sensor: sensor.grab(1)),
}


def verify(bench: Bench) -> Iterator[Verdict]:
    """Put each device of a newly opened bench through the suite of its kind. The last checks close the devices."""
    camera = bench.camera
    camera.devices.connect()
    if camera.virtual:
        camera.prompter.place("white")
    setup = _Setup(camera.devices.open, camera.config, camera.clock)
    contracts = {role: camera.devices.drivers[role].contract for role in camera.devices.open}
    if getattr(setup.detector, "moves_when_read", False):  # it cannot be read without a position
        contracts["detector"] = Motor
    suites = {role: SUITES[contract] for role, contract in contracts.items() if contract in SUITES}
    for role, suite in suites.items():
        for promise, check in suite.checks.items():
            yield _run_check(role, promise, check, setup)
    promise = "closes twice, refuses work, and opens as the same device"
    for role, suite in suites.items():
        yield _run_check(role, promise, _reopens, camera.devices, role, suite)


def _reopens(devices: Devices, role: Role, suite: Suite) -> None:
    device = devices.open[role]
    texts = [*device.identity, *device.identity.values()]
    _expect(texts and all(isinstance(text, str) for text in texts), "`identity` must map names to text.")
    device.close()
    device.close()
    with _must_raise("Using a closed device", DeviceError):
        suite.use(device)
    with devices.opened(role) as again:
        _expect(again.identity == device.identity, f"`identity` went from {device.identity} to {again.identity}.")
        suite.use(again)


def _run_check(role: str, promise: str, check: Callable[..., None], *arguments: object) -> Verdict:
    try:
        check(*arguments)
    except _Skipped as reason:
        return Verdict(role, promise, "skipped", str(reason))
    except (_Failed, CodedlightError) as error:
        return Verdict(role, promise, "failed", str(error))
    except Exception as error:  # a bug in the driver, which is what the suite is for
        return Verdict(role, promise, "failed", f"It raised {error!r}.")
    return Verdict(role, promise, "passed")
