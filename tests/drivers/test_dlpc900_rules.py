"""The rules of TI's guide (DLPU018F) and advisory (DLPT028). Commands and bytes are written out from their tables."""

import struct
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

from codedlight.drivers.contracts import SYSTEM_CLOCK, Placement
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, VirtualBench
from codedlight.errors import DeviceError
from codedlight.pipeline.video import record

SINGLE, DUAL = (1080, 1920), (1600, 2560)
CORNER = Placement(0, 0, (1, 1))
FRAME = np.array([[[1, 0], [1, 1]]], bool)


class Tapped(Dlpc900Emulator):
    """A board that keeps each command as the guide writes it: "1A24 02", or "read 1A0A"."""

    def __init__(self, shape=SINGLE, **state):
        self.bench = VirtualBench(np.ones((2, 2)), Flaws.none(), 0, CORNER, (2, 2), array_shape=shape)
        super().__init__(self.bench, record=True)
        self.heard = []
        vars(self).update(state)

    def write(self, reports):
        command = f"{reports[5]:02X}{reports[4]:02X}"
        data = reports[6 : 4 + int.from_bytes(reports[2:4], "little")]
        self.heard.append(f"read {command}" if reports[0] & 0x80 else f"{command} {data.hex(' ').upper()}")
        super().write(reports)

    def send(self, *steps):
        """A step is a command, or a number of seconds to wait."""
        for step in steps:
            if not isinstance(step, str):
                self.bench.clock.sleep(step)
                continue
            read = step.startswith("read")
            command, _, text = step.removeprefix("read ").partition(" ")
            data = bytes.fromhex(text)
            message = struct.pack("<BBHH", 0xC0 if read else 0x00, 0, len(data) + 2, int(command, 16)) + data
            self.write(message + bytes(-len(message) % 64))

    def open(self):
        return Dlpc900(self, Dlpc900Settings(), clock=self.bench.clock)

    def shown(self):
        """The corner of the first frame of the last sequence."""
        return self.played[-1].pictures[0].at([0, 1], [0, 1]) & 1


def dark_image():
    """The commands that load a black 1920 x 1080 image, by Tables 2-106, 2-109, 2-139 and 2-141."""
    body = bytes.fromhex("80 0F 000000" + "00 01 80 0F" * 1079 + "00 01 00")
    image = bytes.fromhex("53706C64 8007 3804") + struct.pack("<I", len(body)) + b"\xff" * 8
    image += bytes.fromhex("00000000 00 02 01") + bytes(21) + body
    packets = [image[first : first + 504] for first in range(0, len(image), 504)]
    data = [f"1A2B {(struct.pack('<H', len(packet)) + packet).hex()}" for packet in packets]
    return [f"1A2A 0000 {struct.pack('<I', len(image)).hex()}", *data]


ENTRY = "1A34 00 00 C8 00 00 10 00 00 00 00 00 00"  # Table 5-3, step 2
CONFIGURE, START, STOP = "1A31 01 00 00 00 00 00", "1A24 02", "1A24 00"
LOADED = ["1A1B 03", ENTRY, *dark_image(), CONFIGURE]


@pytest.mark.parametrize(
    ("state", "allowed", "refused", "source"),
    [
        ({}, ["1A1E 00 00 00 14 00", "1A1E 01 14 00 00 00"], "1A1E 00 00 00 00 00", "Table 2-114"),
        ({}, [], "1A1E 00 00 00 13 00", "Table 2-114"),
        ({}, ["1A1D 00 00 00 00 00"], "1A1D 00 01 00 00 00", "Table 2-112"),
        ({}, [*LOADED, "1A30 01", ENTRY, CONFIGURE, START, STOP, "1A30 00", CONFIGURE], START, "2.4.4.3.2"),
        ({}, [*LOADED, START], "1A30 01", "2.4.4"),
        ({}, [*LOADED, START], "1A1D 00 00 00 00 00", "2.4.4"),
        ({}, [*LOADED, ENTRY], START, "2.4.4.3.3"),
        ({}, [*LOADED, ENTRY[:-2] + "08", CONFIGURE], START, "2.4.4.4.2"),
        ({}, [*LOADED, "1A34 01" + ENTRY[7:], "1A31 02 00 00 00 00 00"], START, "2.4.4.4.2"),
        ({}, ["1A1B 03"], "1A34 00 00 C8 00 00 10 00 00 00 04 00 00", "2.3"),
        ({}, ["0201 01", 3, "0201 00", "0201 01", 2.9], "0201 00", "2.4.1.5"),
        ({}, [*LOADED, START], "0201 01", "2.4.1.5"),
        ({}, [*LOADED, "0201 01"], START, "2.4.1.5"),
        ({}, ["0200 01", 123, "0200 00", "0200 01", 122], "0200 00", "Table 2-35"),
        ({}, ["0200 01", 123], STOP, "Table 2-35"),
        ({}, ["0200 01", 123], "read 0200", "Table 2-35"),
        ({}, [*LOADED, START], "0609 01", "2.3.1.2"),
        ({}, [*LOADED, "0609 01"], START, "2.3.1.2"),
        ({}, [*LOADED, "0609 01", "0609 00"], START, "2.3.1.2"),
        ({}, ["1A1B 00"], STOP, "Table A-2"),
        ({}, ["1A1B 00"], "1A30 00", "Table A-2"),
        ({}, ["1A40 00 0F"], "1A40 01 0F", "Table 2-101"),
        ({"shape": DUAL}, ["1009 00"], "1008 00", "2.3.4.1"),
        ({"shape": DUAL, "hardware_status": 0x01}, ["1A1B 03"], ENTRY, "Table 2-2"),
        ({"firmware": (4, 2, 0)}, LOADED, START, "DLPT028"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_emulator_refuses_and_cites_the_rule(state, allowed, refused, source):
    board = Tapped(**state)
    board.send(*allowed)
    assert board.broken_rules == []
    board.send(refused)
    (rule,) = board.broken_rules
    assert source in rule.source.split(" and ")


def test_a_command_overwrites_a_reply_that_was_not_fetched():
    board = Tapped()
    board.send("read 1A0A", STOP)
    with pytest.raises(DeviceError, match="nothing to say"):
        board.read()


def test_a_late_reply_in_the_systems_queue_is_passed_over():
    board = Tapped()
    with board.open() as dmd:
        late, read = [bytes.fromhex("60 FF 00 00")], board.read
        board.read = lambda: late.pop() if late else read()
        dmd.play(FRAME, 1e-3, CORNER)
    assert np.array_equal(board.shown(), FRAME[0])


def played_on(board):
    with board.open() as dmd:
        dmd.play(FRAME, 1e-3, CORNER)
    assert board.broken_rules == []
    assert np.array_equal(board.shown(), FRAME[0])
    assert board.safe
    return board.heard


@pytest.mark.parametrize(("dwell_s", "falling_us"), [(105e-6, 52), (1e-3, 500), (1.0, 20_000)])
def test_trig_out_2_lasts_half_the_dwell_within_its_limits(dwell_s, falling_us):
    board = Tapped()
    with board.open() as dmd:
        dmd.play(FRAME, dwell_s)
    pulses = [bytes.fromhex(command[5:]) for command in board.heard if command.startswith("1A1E")]
    assert [struct.unpack("<Bhh", pulse) for pulse in pulses] == [(0, 0, 20), (0, 0, falling_us)]
    assert board.broken_rules == []


def test_inverting_sends_the_table_again_and_no_image():
    board = Tapped()
    with board.open() as dmd:
        dmd.load(dmd.prepare(FRAME, CORNER), 1e-3)
        dmd.start()
        for inverted in (True, False):
            board.heard.clear()
            dmd.invert(inverted)  # while the block plays
            dmd.start()
            assert [command[:4] for command in board.heard] == ["1A24", "1A30", "1A34", "1A31", "1A24"]
            assert np.array_equal(board.shown(), FRAME[0] ^ inverted)


def test_opening_again_at_once_lets_idle_mode_last_three_seconds():
    board = Tapped()
    played_on(board)
    assert board.bench.clock.now() < 1
    played_on(board)
    assert 3 < board.bench.clock.now() < 4


def test_a_board_in_standby_hears_the_return_to_normal_first():
    board = Tapped()
    board.open().park()
    assert board.heard[-1] == "0200 01"
    board.heard.clear()
    assert played_on(board)[0] == "0200 00"


def test_a_board_that_is_still_parking_is_left_alone_until_it_has_parked():
    """Nothing tells a new process that the board is parking, so its first try is refused."""
    board = Tapped()
    board.send("0200 01", 10)
    board.heard.clear()
    with board.open() as dmd:
        dmd.play(FRAME, 1e-3, CORNER)
    assert board.heard[:16] == ["0200 00"] * 16
    assert [rule.name for rule in board.broken_rules] == ["PARKING_TIME"] * 8


def test_ctrl_c_while_a_board_is_waited_for_sends_it_nothing_more():
    def interrupt():
        raise KeyboardInterrupt

    board = Tapped()
    board.send("0200 01", 10)
    board.bench.clock.call_at(60, interrupt)
    with pytest.raises(KeyboardInterrupt):
        board.open()
    assert board.heard[1:] == ["0200 00"] * 8
    assert board.closed


def test_nothing_follows_a_standby_whose_reply_was_lost():
    board = Tapped()
    dmd, read = board.open(), board.read

    def lose_the_reply():
        if board.standby:
            raise DeviceError("The reply was lost", "check the cable")
        return read()

    board.read = lose_the_reply
    with pytest.raises(DeviceError, match="reply was lost"):
        dmd.park()
    assert board.heard[-1] == "0200 01"


def test_a_board_that_refuses_standby_is_left_idle():
    board = Tapped()
    dmd = board.open()
    del board._writes[0x0200]
    with pytest.raises(DeviceError, match="refused POWER"):
        dmd.park()
    assert board.safe


def test_another_thread_cannot_show_a_pattern_on_a_board_that_is_being_closed():
    """When Windows ends the console, the devices are closed from a thread of its own while the program goes on."""
    board = Tapped()
    dmd, shown = board.open(), []
    with ThreadPoolExecutor(1) as program:
        board.close = lambda: (shown.append(program.submit(dmd.show, FRAME[0])), wait(shown, timeout=0.1))
        dmd.close()
    assert "is closed" in str(shown[0].exception())
    assert board.heard[-1] == "0201 01"


@pytest.mark.parametrize(
    ("firmware", "parks"), [((4, 0, 0), False), ((4, 1, 0), True), ((5, 0, 0), True), ((6, 0, 0), False)]
)
def test_firmware_that_can_lock_a_block_parks_and_unparks_after_the_change_of_mode(firmware, parks):
    board = Tapped(firmware=firmware)
    heard = played_on(board)
    following = heard[heard.index("1A1B 03") + 1 :][:2]
    assert (following == ["0609 01", "0609 00"]) == parks
    board.open().park()
    assert played_on(board).count("1A1B 03") == 1


@pytest.mark.parametrize(
    ("state", "words"),
    [({"shape": DUAL, "hardware_status": 0x01}, "second controller"), ({"system_status": 0}, "memory test")],
)
def test_a_faulty_board_is_refused_on_opening(state, words):
    board = Tapped(**state)
    with pytest.raises(DeviceError, match=words):
        board.open()
    assert board.closed


@pytest.mark.parametrize(
    ("shape", "left"),
    [(SINGLE, "1008 01"), (SINGLE, "1009 01"), (SINGLE, "1A40 02 03"), (DUAL, "1009 01"), (DUAL, "1A40 01 0F")],
)
def test_flips_and_blocks_that_another_program_left_are_undone(shape, left):
    board = Tapped(shape)
    with board.open() as dmd:
        board.send(left)
        dmd.play(FRAME, 1e-3, CORNER)
    assert not board.shown().any()
    played_on(board)


@pytest.mark.parametrize("left", [["0609 01"], ["1A1B 00"], [*LOADED, START]], ids=["parked", "video", "playing"])
def test_no_rule_is_broken_whatever_another_program_left(left):
    board = Tapped()
    board.send(*left)
    played_on(board)


# Idle mode


@pytest.mark.parametrize(
    ("last_call", "shows_s"),
    [
        (lambda dmd: None, 0),
        (lambda dmd: dmd.load(dmd.prepare(FRAME), 1e-3), 0),
        (lambda dmd: dmd.play(FRAME, 1e-3), 0),
        (lambda dmd: dmd.show(FRAME[0], duration_s=60), 60),
        (lambda dmd: (dmd.show(FRAME[0], duration_s=60), dmd.stop()), 0),
    ],
    ids=["opened", "loaded", "played", "held", "stopped"],
)
def test_the_mirrors_idle_ten_seconds_after_the_last_pattern(last_call, shows_s):
    board = Tapped()
    with board.open() as dmd:
        last_call(dmd)
        board.send(shows_s + 9.5)
        assert not board.idle
        board.send(1)
        assert board.safe
        dmd.stop()
        assert board.safe
        dmd.play(FRAME, 1e-3, CORNER)
    assert board.broken_rules == []
    assert np.array_equal(board.shown(), FRAME[0])
    assert board.played[-1].leds.all()


def test_a_loaded_block_outlasts_idle_mode_and_a_long_pause_costs_no_wait():
    board = Tapped()
    with board.open() as dmd:
        dmd.load(dmd.prepare(FRAME, CORNER), 1e-3)
        board.send(14)
        before_s = board.bench.clock.now()
        dmd.start()
        assert board.bench.clock.now() - before_s < 0.05
    assert np.array_equal(board.shown(), FRAME[0])


def test_blocks_that_follow_each_other_never_idle_and_a_closed_board_hears_nothing():
    board = Tapped()
    with board.open() as dmd:
        for _ in range(3):
            dmd.play(FRAME, 15.0)
            board.send(5)
        assert "0201 01" not in board.heard
    board.heard.clear()
    board.send(100)
    assert board.heard == []


def test_a_transfer_that_fails_on_the_way_to_idle_mode_is_tried_again():
    board = Tapped()
    with board.open():
        board._writes_to_time_out = 2
        board.send(16)
        assert not board.idle
        board.send(10)
        assert board.safe


def test_the_mirrors_idle_on_the_real_clock(monkeypatch):
    monkeypatch.setattr("codedlight.drivers.idle_timer.IDLE_AFTER_S", 0.01)
    board, idled = Tapped(), threading.Event()
    set_idle = board._writes[0x0201]
    board._writes[0x0201] = lambda data: (set_idle(data), idled.set())
    with Dlpc900(board, Dlpc900Settings(), clock=SYSTEM_CLOCK):
        assert idled.wait(30)
        assert board.safe


def test_the_mirrors_idle_between_the_frames_of_a_recording(bench_with, tmp_path):
    with bench_with({}) as bench:
        board, idle_entries = bench.modulator._transport, []
        set_idle = board._writes[0x0201]
        board._writes[0x0201] = lambda data: (idle_entries.append(data[0]), set_idle(data))
        record(bench, tmp_path / "frames", frames=2, interval_s=60)
        assert idle_entries == [1, 0]
    assert board.broken_rules == []


def test_a_capture_that_waits_for_the_lamp_idles_and_breaks_no_rule(bench_with, tmp_path, monkeypatch):
    with bench_with({"warm_up": 0.2, "warm_up_s": 20}, timing={"warm_up_s": 300}) as bench:
        board, clock = bench.modulator._transport, bench.virtual.clock
        sleep, idle_after_waits = clock.sleep, []

        def watched(seconds):
            sleep(seconds)
            if seconds > 11:
                idle_after_waits.append(board.idle)

        monkeypatch.setattr(clock, "sleep", watched)
        run = bench.capture(tmp_path / "run.h5")
    assert len(idle_after_waits) > 1
    assert all(idle_after_waits)
    assert board.broken_rules == []
    assert "retaken" not in [finding.code for finding in run.findings]
