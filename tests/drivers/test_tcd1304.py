import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated import VirtualClock
from codedlight.drivers.simulated.flaws import LineFlaws
from codedlight.drivers.simulated.line_bench import LineBench
from codedlight.drivers.simulated.tcd1304 import Tcd1304Emulator
from codedlight.drivers.tcd1304 import Tcd1304, Tcd1304Settings, open_transport, periods
from codedlight.errors import ConfigError, DeviceError, InputError

FRAME = np.full(3694, 3700, "<u2")


class ScriptedPort:
    """Gives the same reply to every request."""

    baud = 115_200

    def __init__(self, reply):
        self.reply, self.written, self.waiting, self.closed = reply, [], b"", False

    def write(self, data):
        self.written.append(data)
        self.waiting += self.reply

    def read(self, timeout_s):
        data, self.waiting = self.waiting[:1000], self.waiting[1000:]
        return data

    def close(self):
        self.closed = True


def scripted(port, **settings):
    return Tcd1304(port, Tcd1304Settings(**settings), clock=VirtualClock())


@pytest.fixture
def bench():
    return LineBench(np.ones((4, 16)), LineFlaws(ambient=0.2), 0, Placement(500, 900, (2, 2)), (4, 16))


def test_requests_are_the_twelve_bytes_of_the_protocol():
    port = ScriptedPort(FRAME.tobytes())
    with scripted(port, exposure_s=0.001) as sensor:
        sensor.take(17)
    periods = bytes.fromhex("4552 000007d0 00003e80")  # 2,000 ticks of 2 MHz, and eight times that
    assert port.written == [periods + bytes([0, averages]) for averages in (1, 1, 15, 2)]
    assert port.closed


def test_a_reading_is_the_inverted_active_pixels_with_their_clipping():
    frame = FRAME.copy()
    frame[[31, 32, 3679, 3680]] = 0, 3000, 1600, 0
    with scripted(ScriptedPort(frame.tobytes())) as sensor:
        readings = sensor.take()
    assert readings.values.shape == (1, 3648)
    assert readings.values[0, [0, 1, -1]].tolist() == [1095, 395, 2495]
    assert np.flatnonzero(readings.clipped).tolist() == [3647]


@given(st.one_of(st.floats(10e-6, 0.08), st.just(17_746 / 2e6)), st.sampled_from(["f401", "f103"]))
def test_periods_keep_every_rule_that_the_firmware_does_not_check(exposure_s, board):
    shutter, frame = periods(Tcd1304Settings(exposure_s=exposure_s, board=board))
    hz = 800e3 if board == "f103" else 2e6
    assert shutter == pytest.approx(exposure_s * hz, abs=260)
    assert (shutter % 2, frame % shutter) == (0, 0)
    assert shutter >= 10e-6 * hz - 1e-9
    assert frame >= 14_776
    assert b"ER" not in struct.pack(">II", shutter, frame)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (b"", "does not answer.*2018"),
        (FRAME.tobytes()[:-2], "7386 bytes for 7388"),
        (b"\0\0" + FRAME.tobytes(), "7390 bytes for 7388"),
        (b"\0" + FRAME.tobytes()[:-1], "past 12 bits"),
    ],
    ids=["silent", "short", "long", "slipped"],
)
def test_a_bad_reply_is_refused_and_the_port_closed(reply, message):
    port = ScriptedPort(reply)
    with pytest.raises(DeviceError, match=message):
        scripted(port)
    assert port.closed


def test_what_it_cannot_do_is_refused():
    with pytest.raises(ConfigError, match="no `port`"):
        open_transport(Tcd1304Settings())
    with pytest.raises(ConfigError, match="f103"):
        scripted(ScriptedPort(b""), board="f103", exposure_s=0.1)
    with scripted(ScriptedPort(FRAME.tobytes())) as sensor:
        with pytest.raises(DeviceError, match="no trigger input"):
            sensor.arm(4, 0, 1)
        with pytest.raises(InputError, match="1 to 240"):
            sensor.take(241)


@pytest.mark.parametrize("board", ["f401", "f103"])
@pytest.mark.parametrize("exposure_s", [0.002, 17_746 / 2e6])
def test_the_light_goes_as_the_exposure_within_the_promised_time(bench, board, exposure_s):
    settings = Tcd1304Settings(board=board, exposure_s=exposure_s)
    with Tcd1304(Tcd1304Emulator(bench, board), settings, clock=bench.clock) as sensor:
        started_s = bench.clock.now()
        lit = sensor.read(20).mean()
        assert 0.9 < (bench.clock.now() - started_s) / sensor.dwell_for(0, 20) < 1.02
        bench.target = "cap"
        assert lit - sensor.read(20).mean() == pytest.approx(2280 * bench.actual.ambient * exposure_s / 0.01, rel=0.01)


def test_a_lost_byte_and_a_stream_left_running_are_got_over(bench):
    port = Tcd1304Emulator(bench)
    port.write(b"ER" + struct.pack(">IIBB", 200, 14_800, 1, 1))
    port.read(10)
    with Tcd1304(port, Tcd1304Settings(), clock=bench.clock) as sensor:
        clean = sensor.read(8)
        port.lost_bytes = {port.replies}
        assert np.abs(sensor.read(8) - clean).max() < 20
    assert clean.mean() > 700
