import os
import select
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from codedlight.drivers.photodiode import PhotodiodeSettings, SerialPhotodiode, open_transport
from codedlight.drivers.simulated import Flaws, PhotodiodeEmulator
from codedlight.errors import ConfigError, DeviceError, InputError, TriggerError


def expected(rig, frames):
    return (frames * rig.bench.true_response() * rig.bench.ground_truth()).sum(axis=(1, 2))


@pytest.mark.parametrize(("settle_s", "samples"), [(0, 1), (1e-3, 16), (0.5, 4096)])
def test_readings_keep_up_at_the_shortest_dwell(make_rig, random_frames, settle_s, samples):
    rig, frames = make_rig(), random_frames(400 if samples < 100 else 3)
    readings = rig.measure(frames, settle_s, samples)
    assert_allclose(readings.values, expected(rig, frames), atol=0.51)
    assert_allclose(readings.times_s, np.arange(len(frames)) * rig.diode.dwell_for(settle_s, samples), atol=2e-6)
    assert not readings.clipped.any()


def test_a_long_dwell_does_not_time_out(make_rig, random_frames):
    assert make_rig().measure(random_frames(3), dwell_s=4.0).times_s == pytest.approx([0, 4, 8])


def test_times_survive_the_wrap_of_the_boards_clock(make_rig, random_frames):
    rig = make_rig()
    rig.bench.clock.sleep(2**32 / 1e6 - 10)
    assert rig.measure(random_frames(20), dwell_s=1.0).times_s == pytest.approx(np.arange(20))


def test_clipped_and_floored_channels_are_marked(make_rig):
    rig = make_rig(Flaws.none(light_level=1.5), np.ones((1, 1, 3)) * [1.0, 0.3, 0.0], channels=3)
    readings = rig.measure(np.ones((1, 6, 8)))
    assert readings.clipped.tolist() == [[True, False, False]]
    assert readings.floored.tolist() == [[False, False, True]]
    assert readings.values[0, 0] == rig.diode.full_scale == 65_535
    assert rig.diode.read(2).shape == rig.diode.reading_shape == (3,)


def test_an_unplugged_trigger_times_out_with_advice(make_rig, random_frames):
    with pytest.raises(TriggerError, match="0 triggers for 40 patterns; check the cable"):
        make_rig(Flaws(trigger_unplugged=True)).measure(random_frames(40))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("fault", "triggers"), [("lost_triggers", 39), ("extra_triggers", 41)])
def test_a_wrong_trigger_count_is_raised_and_a_retake_works(make_rig, random_frames, fault, triggers, seed):
    rig, frames = make_rig(Flaws.none(**{fault: (1,)}), seed=seed), random_frames(40)
    first = rig.measure(frames)
    with pytest.raises(TriggerError, match=f"{triggers} triggers for 40 patterns"):
        rig.measure(frames)
    assert np.array_equal(rig.measure(frames).values, first.values)


@pytest.mark.parametrize(("samples", "dwell_s"), [(32, 3e-3), (1, 700e-6)], ids=["adc", "serial line"])
def test_patterns_that_come_too_fast_are_raised(make_rig, random_frames, samples, dwell_s):
    with pytest.raises(TriggerError, match="raise `dwell_s`"):
        make_rig().measure(random_frames(100), 0, samples, dwell_s=dwell_s)


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: b"",
        lambda line: line[3:],
        lambda line: line[:-1],
        lambda line: line.replace(b",0,", b",0,1"),
        lambda line: b"\xff\x00" + line,
        lambda line: line * 2,
    ],
    ids=["lost", "cut", "joined", "digit", "noise", "doubled"],
)
def test_a_damaged_line_is_raised_and_a_retake_works(make_rig, random_frames, monkeypatch, damage):
    rig, frames = make_rig(), random_frames(20)
    read = rig.port.read

    def noisy_read(timeout_s):
        return b"".join(damage(line) if line.startswith(b"7,") else line for line in read(timeout_s).splitlines(True))

    with monkeypatch.context() as patch:
        patch.setattr(rig.port, "read", noisy_read)
        with pytest.raises(TriggerError, match="of 20 readings were lost or garbled"):
            rig.measure(frames)
    assert_allclose(rig.measure(frames).values, expected(rig, frames), atol=0.51)


def test_readings_of_an_abandoned_block_do_not_enter_the_next(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(10)
    rig.diode.arm(10, 0, 1)
    rig.dmd.play(~frames, 5e-3, rig.bench.placement)
    assert_allclose(rig.measure(frames).values, expected(rig, frames), atol=0.51)


def test_a_script_can_collect_after_playing_several_loads(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(450)
    rig.diode.arm(450, 0, 1)
    rig.dmd.play(frames, rig.diode.dwell_for(0, 1), rig.bench.placement)
    assert_allclose(rig.diode.collect().values, expected(rig, frames), atol=0.51)


@pytest.mark.parametrize("chatter", [b"", b"1023\r\n", b"\xfe"], ids=["silent", "other sketch", "other baud"])
def test_a_board_without_the_sketch_is_named_and_released(make_rig, monkeypatch, chatter):
    bench = make_rig().bench
    port = PhotodiodeEmulator(bench)
    monkeypatch.setattr(port, "read", lambda timeout_s: bench.clock.sleep(0.1 if chatter else timeout_s) or chatter)
    with pytest.raises(DeviceError, match=r"does not answer ID.*photodiode\.ino"):
        SerialPhotodiode(port, PhotodiodeSettings(), clock=bench.clock)
    assert port.closed


def test_bad_requests_are_refused(make_rig):
    rig = make_rig()
    for name, request in {"count": (0, 0, 1), "settle_s": (1, -1, 1), "samples": (1, 0, 5000)}.items():
        with pytest.raises(InputError, match=name):
            rig.diode.arm(*request)
    with pytest.raises(InputError, match="not armed"):
        rig.diode.collect()
    with pytest.raises(DeviceError, match="the board has 1"):
        SerialPhotodiode(PhotodiodeEmulator(rig.bench), PhotodiodeSettings(channels=3), clock=rig.bench.clock)


def test_closing_disarms_the_board(make_rig):
    rig = make_rig()
    rig.diode.arm(5, 0, 1)
    assert rig.port.armed
    rig.diode.close()
    assert (rig.port.armed, rig.port.closed) == (False, True)


def test_a_missing_port_is_named(tmp_path):
    with pytest.raises(ConfigError, match="no `port`"):
        open_transport(PhotodiodeSettings())
    with pytest.raises(DeviceError, match=r"Cannot open the serial port .*absent.*list_ports"):
        open_transport(PhotodiodeSettings(port=str(tmp_path / "absent")))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_real_port_is_drained_while_nobody_reads():
    board, host = os.openpty()
    port = open_transport(PhotodiodeSettings(port=os.ttyname(host)))
    try:
        port.write(b"ID,1\n")
        assert os.read(board, 16) == b"ID,1\n"
        sent = bytes(range(256)) * 1024  # more than the system buffers
        for offset in range(0, len(sent), 256):
            assert select.select([], [board], [], 5)[1]
            os.write(board, sent[offset : offset + 256])
        received = b""
        while len(received) < len(sent) and (data := port.read(5)):
            received += data
        assert received == sent
        os.close(board)
        with pytest.raises(DeviceError, match="Lost the serial port"):
            port.read(5)
    finally:
        port.close()
        os.close(host)
