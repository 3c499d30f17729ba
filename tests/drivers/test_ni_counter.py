"""The NI counter driver on an emulator of NI's package, and that emulator against the package."""

from contextlib import contextmanager

import numpy as np
import pytest

from codedlight.drivers import ni_counter
from codedlight.drivers.ni_counter import NiCounter, NiCounterSettings
from codedlight.drivers.simulated import Flaws
from codedlight.drivers.simulated import ni_counter as emulated
from codedlight.drivers.simulated.photons import counted
from codedlight.errors import DeviceError, TriggerError


@contextmanager
def counting(rig, faults=(), **settings):
    library = emulated.NiCounterEmulator(rig.bench, faults)
    try:
        with NiCounter(library, NiCounterSettings(**settings), clock=rig.bench.clock) as counter:
            yield rig._replace(diode=counter)
    finally:
        assert library.running is None


@pytest.mark.parametrize("faults", [[], ["nearly-full"]])
def test_readings_are_the_photons_of_each_pattern_also_across_a_wrap(make_rig, random_frames, faults):
    rig = make_rig(Flaws.none(count_rate_hz=1e7))
    frames = random_frames(100)
    expected = rig.measure(frames).values / 65_535 * 1e4
    with counting(rig, faults) as ours:
        errors = (ours.measure(frames, samples=3).values - expected) / np.sqrt(expected / 3)
    assert abs(errors.mean()) < 0.3
    assert errors.std() == pytest.approx(1, abs=0.2)


def test_darkness_gives_zeros_that_are_neither_lost_nor_flagged(make_rig):
    with counting(make_rig(Flaws.none(dark_rate_hz=200))) as ours:
        readings = ours.measure(np.zeros((400, 6, 8), bool), samples=1)
    assert np.mean(readings.values == 0) == pytest.approx(np.exp(-0.2), abs=0.06)
    assert not (readings.floored | readings.clipped).any()


def test_too_many_photons_clip(make_rig):
    with counting(make_rig(), max_rate_hz=5e5) as ours:
        assert ours.measure(np.array([0, 1], bool)[:, None, None].repeat(6, 1).repeat(8, 2)).clipped.tolist() == [0, 1]


def test_the_dead_time_is_that_of_pulses_drawn_one_by_one(rng):
    rate_hz, dead_s, span_s = 1e7, 50e-9, 3e-5
    one_by_one = (np.cumsum(dead_s + rng.exponential(1 / rate_hz, (3000, 300)), axis=1) < span_s).sum(1)
    ours = counted(np.full(3000, rate_hz), span_s, dead_s, rng)
    assert ours.mean() == pytest.approx(one_by_one.mean(), rel=0.005)
    assert ours.var() == pytest.approx(one_by_one.var(), rel=0.12)


@pytest.mark.parametrize(
    ("faults", "settings", "error", "words"),
    [
        (["no-driver"], {}, DeviceError, "driver is missing"),
        (["absent"], {}, DeviceError, "`device`"),
        (["held"], {}, DeviceError, "NI MAX"),
        (["unplugged"], {}, DeviceError, "cable"),
        (["no-retrigger"], {}, DeviceError, "X Series"),
        (["counter-overrun"], {}, TriggerError, "`exposure_s`"),
        ([], {"gate_counter": "ctr9"}, DeviceError, "`gate_counter`"),
        ([], {"input": "PFI99"}, DeviceError, "`input`"),
    ],
)
def test_each_fault_is_named_and_the_tasks_are_closed(make_rig, random_frames, faults, settings, error, words):
    with pytest.raises(error, match=words), counting(make_rig(), faults, **settings) as ours:
        ours.measure(random_frames(5))


def test_the_emulator_has_nothing_that_the_real_package_lacks(compare_members):
    daqmx = pytest.importorskip("nidaqmx")
    task = daqmx.task
    pairs = {
        emulated.Task: daqmx.Task,
        emulated.Timing: task.Timing,
        emulated.CIChannel: task.channels.CIChannel,
        emulated.COChannel: task.channels.COChannel,
        emulated.CIChannelCollection: task.collections.CIChannelCollection,
        emulated.COChannelCollection: task.collections.COChannelCollection,
    }
    for ours, theirs in pairs.items():
        attributes = compare_members(ours, theirs)
        if ours in (emulated.CIChannel, emulated.COChannel):
            assert all(real.fset is not None for real in attributes)
    assert {"ci_channels", "co_channels"} <= set(dir(daqmx.Task))
    assert set(ni_counter._FAILURES) <= set(daqmx.error_codes.DAQmxErrors)
