"""The NI-DAQmx driver on an emulator of NI's package, and that emulator against the package."""

from contextlib import contextmanager

import pytest

from codedlight.drivers import nidaq
from codedlight.drivers.nidaq import NiDaq, NiDaqSettings
from codedlight.drivers.simulated import Flaws
from codedlight.drivers.simulated import nidaq as emulated
from codedlight.errors import DeviceError, InputError, TriggerError

MICROVOLTS_PER_COUNT = 10e6 / 65_535


@contextmanager
def acquiring(rig, faults=(), **settings):
    library = emulated.NiDaqEmulator(rig.bench, faults)
    try:
        with NiDaq(library, NiDaqSettings(**settings), clock=rig.bench.clock) as daq:
            yield rig._replace(diode=daq)
    finally:
        assert library.running is None


@pytest.mark.parametrize(("mode", "samples"), [("burst", 1), ("burst", 20), ("clock", 1)])
@pytest.mark.parametrize("inputs", [["ai3"], ["ai0", "ai1", "ai2"]], ids=len)
def test_readings_are_settled_microvolts(make_rig, random_frames, mode, samples, inputs):
    rig = make_rig(Flaws.none(settling_s=50e-6, colour_spread=0.1), channels=len(inputs))
    frames = random_frames(30)
    expected = rig.measure(frames).values * MICROVOLTS_PER_COUNT
    with acquiring(rig, mode=mode, inputs=inputs) as ours:
        assert ours.measure(frames, samples=samples).values == pytest.approx(expected, rel=1e-4)
        assert ours.diode.take(5).values.shape == (1, *expected.shape[1:])


def test_clock_skew_leaves_a_long_block_with_its_patterns(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(400)
    expected = rig.measure(frames).values * MICROVOLTS_PER_COUNT
    with acquiring(rig, ["clock-skew"]) as ours:  # over 40 s, 100 ppm is 40 settling times
        assert ours.measure(frames, settle_s=1e-4, dwell_s=0.1).values == pytest.approx(expected)


def test_a_stalled_computer_loses_no_sample(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(400)
    with acquiring(rig) as ours:
        prompt = ours.measure(frames, samples=100).values
        ours.diode.arm(400, 1e-3, 100)
        rig.dmd.start()
        rig.bench.clock.sleep(600)
        assert ours.diode.collect().values == pytest.approx(prompt)


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("no-driver", DeviceError, "driver is missing"),
        ("absent", DeviceError, "-200220.*`device`"),
        ("held", DeviceError, "-50103.*NI MAX"),
        ("no-retrigger", DeviceError, "`mode: stream`.*`mode: clock`"),
        ("task-stopped", DeviceError, "not running"),
        ("unplugged", DeviceError, "cable"),
        ("late-samples", TriggerError, "-200284.*trigger cable"),
        ("buffer-overwritten", TriggerError, "-200279.*overwritten"),
        ("read-past-end", TriggerError, "-200278"),
        ("fifo-overflow", TriggerError, "-200361.*`rate_hz`"),
        ("adc-overrun", TriggerError, "-200019.*ring"),
    ],
)
def test_each_fault_is_named_and_the_task_is_closed(make_rig, random_frames, fault, error, words):
    with pytest.raises(error, match=words), acquiring(make_rig(), [fault]) as ours:
        ours.measure(random_frames(5))


@pytest.mark.parametrize(
    "settings",
    [{"device": "Dev9"}, {"inputs": ["ai99"]}, {"trigger_input": "PFI99"}, {"range_v": 50}, {"rate_hz": 1e7}],
)
def test_a_wrong_setting_is_named_on_opening(make_rig, settings):
    with pytest.raises(DeviceError, match=f"`{next(iter(settings))}`"), acquiring(make_rig(), **settings):
        pass


def test_a_device_that_cannot_retrigger_takes_one_sample_for_each_trigger(make_rig, random_frames):
    with acquiring(make_rig(Flaws.none(extra_triggers=(0,))), ["no-retrigger"], mode="clock") as ours:
        with pytest.raises(TriggerError, match="10 triggers for 9"):
            ours.measure(random_frames(9), samples=1, dwell_s=0.1)
        assert len(ours.measure(random_frames(9), samples=1).values) == 9
        with pytest.raises(InputError, match=r"`timing\.samples: 1`"):
            ours.measure(random_frames(9), samples=2)


def test_the_emulator_has_nothing_that_the_real_package_lacks(rig, compare_members):
    daqmx = pytest.importorskip("nidaqmx")
    task = daqmx.task
    pairs = {
        emulated.Task: daqmx.Task,
        emulated.Timing: task.Timing,
        emulated.InStream: task.InStream,
        emulated.StartTrigger: task.triggering.StartTrigger,
        emulated.AIChannelCollection: task.collections.AIChannelCollection,
    }
    for ours, theirs in pairs.items():
        compare_members(ours, theirs)
    for name, members in vars(emulated.NiDaqEmulator.constants).items():
        assert set(members.__members__) <= set(getattr(daqmx.constants, name).__members__)
    device = emulated.NiDaqEmulator(rig.bench).Device("Dev1")
    assert {"name", *vars(device)} <= set(dir(daqmx.system.Device))
    assert {*nidaq._LOST_SAMPLES, *nidaq._FAILURES} <= set(daqmx.error_codes.DAQmxErrors)
    for raised, words in ((daqmx.DaqError("", -50103), "in use"), (daqmx.errors.DaqNotFoundError(), "is missing")):
        with pytest.raises(DeviceError, match=words), nidaq.explained(daqmx):
            raise raised
