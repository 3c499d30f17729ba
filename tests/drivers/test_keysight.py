"""The multimeter driver on its emulator, and through PyVISA-py on a loopback socket of the test's own."""

import socket
import threading
from contextlib import contextmanager, suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codedlight.drivers.keysight import KeysightMeter, KeysightSettings, open_transport, parse_block
from codedlight.drivers.simulated import Flaws
from codedlight.drivers.simulated.keysight import KeysightEmulator
from codedlight.errors import ConfigError, DeviceError, TriggerError


@contextmanager
def metered(rig, faults=(), model="34461A", rail_v=10.0, **settings):
    wire = KeysightEmulator(rig.bench, faults, rail_v, model=model)
    with KeysightMeter(wire, KeysightSettings(**settings), clock=rig.bench.clock) as meter:
        yield rig._replace(port=wire, diode=meter)


def test_readings_are_the_amplifiers_microvolts(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(30)
    counts = rig.measure(frames).values
    with metered(rig, ["stale-reply"]) as ours:
        assert ours.measure(frames).values == pytest.approx(counts / 65_535 * 10e6)
    assert ours.port.closed


def test_a_block_larger_than_the_meters_memory_arrives_whole(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(100)
    with metered(rig, model="34460A") as ours:
        assert ours.measure(frames, samples=25).values == pytest.approx(ours.measure(frames, samples=1).values)


def test_the_commands_follow_the_guide(make_rig, monkeypatch):
    sent, write = [], KeysightEmulator.write
    monkeypatch.setattr(KeysightEmulator, "write", lambda wire, line: (sent.append(line), write(wire, line)))
    with metered(make_rig(), range_v=1, nplc=0.2) as ours:
        ours.diode.arm(400, 0.0005, 2)
    sent = [line for line in sent if "?" not in line]
    assert sent[2:7] == ["*RST", "CONF:VOLT:DC 1", "VOLT:DC:NPLC 0.2", "VOLT:DC:ZERO:AUTO OFF", "TRIG:SLOP POS"]
    assert sent[-6:] == ["TRIG:SOUR EXT", "TRIG:DEL 0.000500", "SAMP:COUN 2", "TRIG:COUN 401", "INIT", "ABOR"]


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        ("other-model", DeviceError, "34410A, which is not supported"),
        ("no-trigger-option", DeviceError, "LAN option"),
        ("slow", DeviceError, "`overhead_s: 0.001"),
        ("memory-overflow", TriggerError, "memory overflowed"),
        ("no-data", TriggerError, "missing reading"),
        ("cut-block", DeviceError, "cut: "),
        ("no-line-feed", DeviceError, "no complete answer"),
        ("binary-block", DeviceError, "binary"),
        ("refused-query", DeviceError, "-230"),
        ("unplugged", DeviceError, "cable"),
    ],
)
def test_each_fault_is_named(make_rig, random_frames, fault, error, words):
    with pytest.raises(error, match=words), metered(make_rig(), [fault]) as ours:
        ours.measure(random_frames(5))


def test_the_advised_overhead_cures_a_slow_meter(make_rig, random_frames):
    rig, frames = make_rig(), random_frames(50)
    with pytest.raises(DeviceError) as refusal, metered(rig, ["slow"]):
        pass
    with metered(rig, ["slow"], overhead_s=float(str(refusal.value).split()[-1].strip("`."))) as ours:
        assert ours.measure(frames).values == pytest.approx(rig.measure(frames).values / 65_535 * 10e6)


@pytest.mark.parametrize(
    ("named", "floored"),
    [({"faults": ["negative-overload"]}, True), ({"rail_v": 100}, False), ({"saturation_v": 2}, False)],
)
def test_overloads_of_either_sign_and_a_saturated_amplifier_count_as_clipped(make_rig, named, floored):
    with metered(make_rig(), **named) as ours:
        readings = ours.measure(np.ones((1, 6, 8), bool))
    assert (readings.clipped[0], readings.floored[0]) == (True, floored)
    assert abs(readings.values[0]) <= 10e6


@pytest.mark.parametrize(
    ("flaws", "words"),
    [
        ({"lost_triggers": (0,)}, "19 triggers for 20"),
        ({"extra_triggers": (0,)}, "21 triggers for 20"),
        ({"trigger_unplugged": True}, "0 triggers.*Ext Trig"),
    ],
)
def test_a_wrong_trigger_count_is_refused(make_rig, random_frames, flaws, words):
    with metered(make_rig(Flaws.none(**flaws))) as ours, pytest.raises(TriggerError, match=words):
        ours.measure(random_frames(20))


def test_settings_that_the_meter_would_change_are_refused(make_rig):
    with pytest.raises(DeviceError, match=r"made 0\.2 of `nplc: 0\.06`"), metered(make_rig(), nplc=0.06):
        pass
    with pytest.raises(ValueError, match="ranges are"):
        KeysightSettings(range_v=5)
    with pytest.raises(ConfigError, match="no `address`"):
        open_transport(KeysightSettings())


def test_the_guides_example_block_is_read():
    assert parse_block("#247-4.98748741E-01,-4.35163427E-01,-7.41859188E-01")[2] == -0.741859188


@given(st.lists(st.floats(-1e3, 1e3), min_size=1, max_size=9), st.integers(1, 15))
def test_a_block_is_read_whole_or_refused(volts, cut):
    text = ",".join(f"{value:+.8E}" for value in volts)
    block = f"#{len(str(len(text)))}{len(text)}{text}"
    assert parse_block(block) == pytest.approx(volts)
    for damaged in (block[:-cut], block[cut:], block + ",1"):
        with pytest.raises(ValueError, match=r"cut|not a block"):
            parse_block(damaged)


def test_pyvisa_carries_a_block_and_names_a_time_out(make_rig, random_frames):
    pytest.importorskip("pyvisa_py")
    rig, frames = make_rig(), random_frames(3)
    wire = KeysightEmulator(rig.bench)

    def serve():
        with suppress(OSError), server.accept()[0] as link, link.makefile("rb") as lines:
            for line in lines:
                if hasattr(socket, "TCP_QUICKACK"):  # or each command waits 40 ms for its acknowledgement
                    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
                wire.write(line.decode().strip())
                link.sendall(wire.read() if b"?" in line else b"")

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        settings = KeysightSettings(address=f"TCPIP::127.0.0.1::{server.getsockname()[1]}::SOCKET", visa_library="@py")
        transport = open_transport(settings)
        with KeysightMeter(transport, settings, clock=rig.bench.clock) as meter:
            ours = rig._replace(diode=meter).measure(frames).values
            transport._resource.timeout = 20
            assert transport.read() is None
            transport._resource.timeout = 2000
            assert meter.read() == 0
    assert ours == pytest.approx(rig.measure(frames).values / 65_535 * 10e6)
    with pytest.raises(DeviceError, match="Cannot open nonsense"):
        open_transport(KeysightSettings(address="nonsense", visa_library="@py"))
