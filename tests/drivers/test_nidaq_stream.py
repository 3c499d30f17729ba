"""NI devices that cannot retrigger: the trigger is streamed beside the signal, and the stream is cut at its edges."""

import numpy as np
import pytest
from pydantic import ValidationError

import codedlight as cl
from codedlight.drivers.nidaq import NiDaq, NiDaqSettings
from codedlight.drivers.simulated import Flaws
from codedlight.drivers.simulated.nidaq import NiDaqEmulator
from codedlight.errors import DeviceError, InputError, TriggerError
from codedlight.pipeline.conformance import verify
from codedlight.traces import block_starts

STREAM = {"mode": "stream", "inputs": ["ai0"], "trigger_input": "ai4", "terminals": "rse"}
MICROVOLTS_PER_COUNT = 10e6 / 65_535


def streaming(rig, *faults, **settings):
    daq = NiDaq(NiDaqEmulator(rig.bench, faults), NiDaqSettings(**STREAM | settings), clock=rig.bench.clock)
    return daq, rig._replace(diode=daq)


@pytest.mark.parametrize(
    ("faults", "inputs", "rate_hz"),
    [
        (["usb-6000"], ["ai0"], 5000),
        (["usb-6001", "low-trigger"], ["ai0"], 10_000),
        (["usb-6002"], ["ai0", "ai1", "ai2"], 12_500),
        (["usb-6003"], ["ai0"], 50_000),
        (["usb-6008", "low-trigger"], ["ai0", "ai1", "ai2"], 2500),
        (["usb-6009"], ["ai0"], 24_000),
    ],
)
@pytest.mark.parametrize("samples", [1, 16])
def test_each_model_gives_settled_readings_at_its_own_pace(make_rig, random_frames, faults, inputs, rate_hz, samples):
    rig = make_rig(Flaws.none(settling_s=100e-6, colour_spread=0.1), channels=len(inputs))
    frames = random_frames(30)
    expected = rig.measure(frames).values * MICROVOLTS_PER_COUNT
    daq, ours = streaming(rig, *faults, inputs=inputs)
    with daq:
        readings = ours.measure(frames, samples=samples)
        dwell_s = daq.dwell_for(1e-3, samples)
    assert daq.sample_s == pytest.approx(1 / rate_hz)
    assert dwell_s < 1.11 * (1e-3 + max(samples + 2, 10) / rate_hz)
    assert readings.values == pytest.approx(expected, abs=10e3)  # one step of 11 bits
    assert readings.times_s == pytest.approx(dwell_s * np.arange(30), abs=1.01 / rate_hz)


def test_a_skewed_clock_and_a_long_dwell_leave_readings_with_their_patterns(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(400)
    expected = rig.measure(frames).values * MICROVOLTS_PER_COUNT
    daq, ours = streaming(rig, "usb-6002", "clock-skew", rate_hz=250)
    with daq:  # the pulse ends after 20 ms, and the clocks drift apart by three samples
        assert ours.measure(frames, settle_s=0, samples=1, dwell_s=0.3).values == pytest.approx(expected, abs=10e3)


def test_a_grounded_input_absorbs_the_ghost_of_the_trigger(make_rig):
    def dark_v(**settings):
        daq, ours = streaming(make_rig(), "usb-6002", "ghosting", **settings)
        with daq:
            return ours.measure(np.zeros((5, 6, 8), bool), settle_s=0, samples=16).values.mean() / 1e6

    assert dark_v() > 0.04
    assert dark_v(grounded_input="ai5") == pytest.approx(0, abs=1e-3)


def test_clipping_is_flagged_in_spite_of_coarse_steps_and_the_ghost(make_rig):
    daq, ours = streaming(make_rig(Flaws.none(light_level=3), np.ones((6, 8))), "usb-6008")
    with daq:
        frames = np.broadcast_to(np.array([False, True])[:, None, None], (2, 6, 8))
        assert ours.measure(frames).clipped.tolist() == [False, True]


def test_a_lost_or_false_edge_is_refused_or_harmless(make_rig, random_frames):
    frames, played = random_frames(12), tuple(range(1, 31))
    refusals = []
    for flaws in (["lost_triggers"], ["extra_triggers"], ["lost_triggers", "extra_triggers"]):
        daq, ours = streaming(make_rig(Flaws.none(**dict.fromkeys(flaws, played))), "usb-6008", timeout_s=0.1)
        with daq:
            expected = ours.measure(frames).values
            for _ in played:
                try:
                    assert ours.measure(frames).values == pytest.approx(expected, abs=10e3)
                except TriggerError as error:
                    refusals.append(str(error))
            assert ours.measure(frames).values == pytest.approx(expected, abs=10e3)
    assert len(refusals) > 60
    assert all("after pattern" in words or "the start or the end" in words for words in refusals)


@pytest.mark.parametrize(
    ("lost", "added", "words"),
    [
        ([4], [], "8 triggers for 9 patterns, and an edge was lost after pattern 3 "),
        ([], [134], "10 triggers for 9 patterns, and an edge was added after pattern 5 "),
        ([2], [154], "9 triggers for 9 patterns, and an edge was lost after pattern 1 "),
        ([0], [], "lost at the start or the end"),
        ([], [200], "added at the start or the end"),
    ],
)
def test_a_wrong_edge_is_named_by_its_place(lost, added, words):
    trigger = np.random.default_rng(0).normal(0, 0.02, 260)
    for start in [*np.delete(20 + 20 * np.arange(9), lost), *added]:
        trigger[start : start + 4] += 1.8
    with pytest.raises(TriggerError, match=words):
        block_starts(trigger, 9, 15)


def test_an_unplugged_trigger_a_short_dwell_and_a_long_stall_are_named(make_rig, random_frames):
    daq, ours = streaming(make_rig(Flaws.none(trigger_unplugged=True)), "usb-6008")
    with daq, pytest.raises(TriggerError, match=r"0 triggers for 5.*/Dev1/ai4"):
        ours.measure(random_frames(5))
    daq, ours = streaming(make_rig(), "usb-6008")
    with daq:
        with pytest.raises(TriggerError, match="raise `dwell_s`"):
            ours.measure(random_frames(5), samples=16, dwell_s=3e-3)
        with pytest.raises(InputError, match="lower `rate_hz`"):
            daq.arm(400, 0, 1, dwell_s=60)
        daq.arm(5, 0, 1)
        ours.bench.clock.sleep(3600)
        with pytest.raises(TriggerError, match="overwritten"):
            daq.collect()
        assert len(ours.measure(random_frames(5)).values) == 5


@pytest.mark.parametrize(
    ("model", "settings", "words"),
    [
        ("usb-6001", {"mode": "burst", "trigger_input": "PFI0"}, "cannot retrigger, set `mode: stream`"),
        ("usb-6008", {"mode": "clock", "trigger_input": "PFI0"}, "set `mode: stream`"),
        ("usb-6008", {"rate_hz": 6000}, "ai4, ai0 at 5000 Hz at most"),
        ("usb-6008", {"trigger_input": "ai8"}, "`trigger_input`"),
        ("usb-6009", {"terminals": "diff"}, "`terminals`"),
        ("usb-6000", {"terminals": "diff", "trigger_input": "ai1"}, "`terminals`"),
    ],
)
def test_what_the_device_cannot_do_is_named_on_opening(make_rig, model, settings, words):
    with pytest.raises(DeviceError, match=words):
        streaming(make_rig(), model, **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"trigger_input": "PFI0"}, "free analog input"),
        ({"trigger_input": "AI0"}, "overlap"),
        ({"rate_hz": 100}, "miss trigger pulses"),
        ({"mode": "burst", "grounded_input": "ai1"}, "only `mode: stream`"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        NiDaqSettings(**STREAM | settings)


@pytest.mark.parametrize(("modulator", "model"), [("dlpc900", "usb-6008"), ("alp4", "usb-6001")])
def test_a_bench_keeps_the_contracts_and_gives_the_right_image(tmp_path, modulator, model):
    def opened(**flaws):
        changes = {
            "modulator": {"driver": modulator, "simulated": True},
            "detector": {"driver": "ni-daqmx", "simulated": True, "simulated_faults": [model], **STREAM},
            "region": {"size": 8, "pitch": 16},
            "patterns": {"ratio": 1},
            "simulation": {"flaws": flaws},
        }
        return cl.Bench.open("sim-spc", changes)

    def error_of(run):
        return np.sqrt(np.mean((cl.reconstruct(run, solver="linear").image - run.header.scene) ** 2))

    with opened() as bench:
        assert {verdict.outcome for verdict in verify(bench)} == {"passed"}
    with opened() as bench:
        calibration = bench.calibrate()
        calibrated = bench.virtual.faults.sequences
        assert error_of(bench.capture(tmp_path / "sound.h5", calibration)) < 0.015
        last = bench.virtual.faults.sequences - calibrated - 1
    with opened(lost_triggers=(last,)) as bench:
        assert error_of(bench.capture(tmp_path / "retaken.h5", calibration)) < 0.015
        assert bench.virtual.faults.sequences > last + 1
