import itertools
import struct
import subprocess
import sys

import numpy as np
import pytest
from pydantic import ValidationError

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers.contracts import Placement, centred
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.dlpc900_protocol import Command, Link
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, VirtualBench
from codedlight.errors import DeviceError, InputError


def shown(board, placement):
    """Every 6 x 8 frame that the board played, sampled at each pixel's first mirror."""
    rows, columns = (
        placement.top + placement.pitch[0] * np.arange(6),
        placement.left + placement.pitch[1] * np.arange(8),
    )
    frames = []
    for playback in board.played:
        values = [picture.at(rows, columns) for picture in playback.pictures]
        frames += [values[plane // 24] >> plane % 24 & 1 for plane in playback.planes]
    return np.array(frames, bool)


@pytest.fixture
def bench():
    return VirtualBench(np.ones((2, 2)), Flaws.none(), 0, Placement(0, 0, (1, 1)), (6, 8))


@pytest.mark.parametrize("count", [1, 23, 24, 25, 49, 399, 400, 401, 10_000])
def test_every_pattern_shows_once_in_order(make_rig, random_frames, count):
    rig, frames = make_rig(), random_frames(count)
    rig.dmd.play(frames, 105e-6, rig.bench.placement)
    assert np.array_equal(shown(rig.board, rig.bench.placement), frames)
    assert all(playback.triggered.all() for playback in rig.board.played)


@pytest.mark.parametrize(
    ("shape", "name"), [((1080, 1920), "DLP6500"), ((1600, 2560), "DLP9000"), ((1600, 2716), "DLP670S")]
)
def test_every_mirror_of_each_board_is_right(make_rig, random_frames, shape, name):
    placement = Placement(7, shape[1] // 2 - 30, (4, 9))  # one pixel straddles the seam between two controllers
    rig, frames = make_rig(array_shape=shape, placement=placement), random_frames(2)
    rig.dmd.play(frames, 1e-3, placement)
    expected = np.zeros(shape, np.uint32)
    expected[placement.region((6, 8), shape)] = np.kron(frames[0] + 2 * frames[1], np.ones((4, 9)))
    assert np.array_equal(rig.board.played[0].pictures[0].expanded(), expected)
    assert rig.dmd.identity == {"model": "DLPC900", "dmd": name, "firmware": "6.2.0"}


def test_lut_entry_equals_the_example_in_tis_guide():
    assert protocol.lut_entry(0, exposure_us=200, dark_us=0, leds=1, image=0, bit=0).hex() == "0000c8000011000000000000"


def test_default_placement_is_centred_at_the_largest_pitch():
    assert centred((128, 128), (1080, 1920)) == Placement(28, 448, (8, 8))
    assert centred((10, 100), (1080, 1920), (2, 3)) == Placement(530, 810, (2, 3))
    with pytest.raises(InputError, match="lower the size"):
        centred((2000, 8), (1080, 1920))


def test_all_conventions_for_on_give_the_same_upload(make_rig, random_frames):
    dmd, frames = make_rig().dmd, random_frames(3)
    for variant in (frames.astype(np.uint8), frames * 255, frames * 1.0, np.asfortranarray(frames), frames.tolist()):
        assert dmd.prepare(variant) == dmd.prepare(frames)


@pytest.mark.parametrize(
    "frames",
    [
        [[[1, -1]]],
        [[[0, -1]]],
        [[[1, 255]]],
        [[[0.5]]],
        [[[np.nan]]],
        [[["1"]]],
        [[0, 1]],
        np.zeros((0, 2, 2)),
        np.zeros((401, 2, 2)),
    ],
)
def test_other_frames_are_refused(make_rig, frames):
    with pytest.raises(InputError, match=r"[Ff]rames"):
        make_rig().dmd.prepare(frames)


def test_bad_requests_are_refused_before_any_upload(make_rig, random_frames):
    rig = make_rig()
    block, before = rig.dmd.prepare(random_frames(1)), rig.board.bytes_received
    for message, request in {
        "dwell_s": lambda: rig.dmd.load(block, 100e-6),
        "duration_s": lambda: rig.dmd.show(np.ones((2, 2)), duration_s=np.inf),
        "no LED": lambda: rig.dmd.load(block, 1e-3, "amber"),
        "not prepared": lambda: rig.dmd.load(random_frames(1), 1e-3),
        "no patterns": rig.dmd.start,
        "move the region": lambda: rig.dmd.prepare(random_frames(1), Placement(1079, 0, (1, 1))),
    }.items():
        with pytest.raises(InputError, match=message):
            request()
    assert rig.board.bytes_received == before
    with pytest.raises(ValidationError, match="at least"):
        Dlpc900Settings(dark_time_s=50e-6)


def test_start_replays_without_an_upload(make_rig, random_frames):
    rig, frames = make_rig(dark_time_s=200e-6, led="green"), random_frames(30)
    rig.dmd.load(rig.dmd.prepare(frames, rig.bench.placement), 1e-3)
    before = rig.board.bytes_received
    rig.dmd.start()
    rig.dmd.start()
    rig.dmd.wait()
    assert rig.board.bytes_received - before < 6 * 64
    assert np.array_equal(shown(rig.board, rig.bench.placement), np.tile(frames, (2, 1, 1)))
    playback = rig.board.played[1]
    assert np.diff(playback.starts_s) == pytest.approx(1.2e-3)
    assert (playback.leds == [False, True, False]).all()
    assert rig.bench.clock.now() > playback.ends_s[-1]


def test_show_returns_at_once_and_ends_by_itself(make_rig):
    rig = make_rig()
    rig.dmd.show(np.ones((6, 8)), rig.bench.placement, duration_s=30)
    rig.bench.clock.sleep(29)
    assert rig.diode.read() > 10_000
    rig.bench.clock.sleep(1.1)
    assert rig.diode.read() == 0
    assert not rig.board.running


def test_a_fault_in_the_status_is_raised(make_rig, random_frames):
    rig = make_rig()
    rig.board.hardware_status |= 0x40
    with pytest.raises(DeviceError, match="sequencer abort"):
        rig.dmd.play(random_frames(1), 1e-3)


def test_a_rejected_image_is_raised_though_unacknowledged(make_rig, random_frames):
    rig = make_rig()
    block = rig.dmd.prepare(random_frames(1))
    damaged = type(block)(1, block.shape, ((block.images[0][0][:-3],),))
    with pytest.raises(DeviceError, match="IMAGE_DATA: bad parameter"):
        rig.dmd.load(damaged, 1e-3)
    with pytest.raises(InputError, match="no patterns"):
        rig.dmd.start()


@pytest.mark.parametrize(("code", "name"), [(4, "DLP500YX"), (5, "DLP5500"), (0, "unknown DMD")])
def test_unsupported_dmds_are_refused_by_name(bench, code, name):
    board = Dlpc900Emulator(bench)
    board.dmd_type = code
    with pytest.raises(DeviceError, match=name):
        Dlpc900(board, Dlpc900Settings(), clock=bench.clock)
    assert board.closed


@pytest.mark.parametrize(
    "state",
    [
        {"standby": True},
        {"standby": True, "reads_in_standby": True},
        {"standby": True, "_parks_at_s": 100.0},
        {"mode": 0},
        {"idle": True, "inverted": True, "led_enable": 0},
    ],
    ids=["parked", "giving its status in standby", "still parking", "video", "idle"],
)
def test_opens_a_board_in_any_state(bench, random_frames, state):
    board, frames = Dlpc900Emulator(bench, record=True), random_frames(2)
    vars(board).update(state)
    with Dlpc900(board, Dlpc900Settings(), clock=bench.clock) as dmd:
        dmd.play(frames, 1e-3, bench.placement)
    assert np.array_equal(shown(board, bench.placement), frames)
    assert board.played[0].leds.all()


def test_a_board_that_does_not_wake_is_named_and_released(bench):
    board = Dlpc900Emulator(bench)
    board.standby, board.reads_in_standby, board._writes[0x0200] = True, False, lambda data: None
    with pytest.raises(DeviceError, match="stay parked"):
        Dlpc900(board, Dlpc900Settings(), clock=bench.clock)
    assert board.closed


def test_the_sequencer_gets_all_three_leds_enabled(rig):
    """The byte of ``LCR_SetLedEnables(1, 1, 1, 1)`` in TI's library."""
    assert rig.board.led_enable == 0x0F


class Failing:
    """A cable that fails at its `at`-th transfer, halfway through it, and if `dead` at every later one."""

    def __init__(self, board, at, error, dead=False):
        self.board, self.left, self.error, self.dead, self.close = board, at, error, dead, board.close

    def _fails(self):
        self.left -= 1
        return self.left == -1 or (self.dead and self.left < 0)

    def write(self, reports):
        if self._fails():
            self.board.write(reports[: len(reports) // 128 * 64])
            raise self.error("first" if self.left == -1 else "later")
        self.board.write(reports)

    def read(self):
        if self._fails():
            raise self.error("first" if self.left == -1 else "later")
        return self.board.read()


@pytest.mark.parametrize(("error", "dead"), [(DeviceError, False), (KeyboardInterrupt, False), (DeviceError, True)])
def test_failure_at_each_transfer_keeps_the_first_error_and_a_usable_board(bench, random_frames, error, dead):
    frames = random_frames(2)

    def play(cable):
        with Dlpc900(cable, Dlpc900Settings(), clock=bench.clock) as dmd:
            dmd.play(frames, 1.0, bench.placement)
            cable.left = sys.maxsize

    for at in itertools.count():
        board = Dlpc900Emulator(bench, record=True)
        try:
            play(Failing(board, at, error, dead))
            break
        except error as raised:
            first = raised
        assert first.args == ("first",)
        assert board.closed
        assert "may not have been left safe" in first.__notes__[0] if dead else board.safe
        play(Failing(board, sys.maxsize, error))
        assert np.array_equal(shown(board, bench.placement)[-2:], frames)
        assert board.safe
    assert at > 50


def test_close_reports_its_own_failure_once(bench):
    cable = Failing(Dlpc900Emulator(bench), sys.maxsize, DeviceError, dead=True)
    dmd = Dlpc900(cable, Dlpc900Settings(), clock=bench.clock)
    cable.left = 0
    with pytest.raises(DeviceError, match="may not have been left safe"):
        dmd.close()
    dmd.close()
    with pytest.raises(DeviceError, match="closed"):
        dmd.stop()


def test_a_script_that_forgets_to_close_leaves_the_board_safe():
    script = """
import atexit
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, VirtualBench
bench = VirtualBench([[1.0]], Flaws(), 0, None, (1, 1))
board = Dlpc900Emulator(bench)
atexit.register(lambda: print(board.safe))
Dlpc900(board, Dlpc900Settings(), clock=bench.clock).show([[1]])
print(board.safe)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "True"]


def entry(**changes):
    fields = {"index": 0, "exposure_us": 200, "dark_us": 0, "leds": 1, "image": 0, "bit": 0}
    return Command.LUT_ENTRY, protocol.lut_entry(**fields | changes)


@pytest.mark.parametrize(
    ("commands", "code"),
    [
        ([(Command.ERROR_CODE, b"")], 3),
        ([(Command.DISPLAY_MODE, b"\x01"), entry()], 5),
        ([(Command.BEGIN_SECONDARY_IMAGE, protocol.begin_image(0, 100))], 3),
        ([(Command.LUT_CONFIG, b"\x01")], 6),
        ([entry(), (Command.LUT_CONFIG, protocol.lut_config(1, 1)), (Command.RUN, protocol.START)], 7),
        ([entry(bit=24)], 10),
        ([entry(dark_us=50)], 12),
        ([(Command.TRIGGER_OUT_1, protocol.trigger_out(rising_us=-21))], 13),
        ([entry(exposure_us=104)], 14),
        ([entry(index=400)], 15),
        ([entry(), (Command.RUN, protocol.START)], 16),
        ([entry(image=18)], 17),
        ([(Command.BEGIN_IMAGE, protocol.begin_image(0, 999)), (Command.IMAGE_DATA, struct.pack("<H512x", 512))], 6),
    ],
)
def test_emulator_refuses_what_the_firmware_would(bench, commands, code):
    board = Dlpc900Emulator(bench)
    link = Link(board)
    for command in [(Command.DISPLAY_MODE, protocol.ON_THE_FLY), *commands[:-1]]:
        link.write(*command)
    with pytest.raises(DeviceError, match=rf"\(code {code}\)"):
        link.write(*commands[-1])
