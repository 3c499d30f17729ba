"""The boards that play video: their commands, the states that they are left in, and the real window."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

import codedlight as cl
from codedlight.cameras.catalogue import MODULATORS
from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc350 import Dlpc350, Dlpc350Settings
from codedlight.drivers.dlpc900_video import Dlpc900Video, Dlpc900VideoSettings
from codedlight.drivers.screen_window import Window
from codedlight.drivers.simulated import Flaws, VirtualBench, dlpc350, dlpc900_video
from codedlight.drivers.simulated.dlpc900_rules import Rule
from codedlight.drivers.video import VideoPort
from codedlight.errors import DeviceError

SHAPE = (1140, 912)
BOARDS = {
    "dlpc900": (Dlpc900Video, Dlpc900VideoSettings, dlpc900_video, (1080, 1920)),
    "dlpc350": (Dlpc350, Dlpc350Settings, dlpc350, SHAPE),
}
either_board = pytest.mark.parametrize("name", BOARDS)


class Wired:
    """An emulated board, which several drivers can open in turn. `sent` has each write as command and data in hex."""

    def __init__(self, name):
        self.driver, self.settings, emulator, shape = BOARDS[name]
        bench = VirtualBench(np.ones((1, 1)), Flaws.none(), 0, Placement(0, 0, (2, 2)), (2, 2), array_shape=shape)
        self.clock = bench.clock
        self.port = emulator.emulate(bench, self.settings())
        self.board = self.port.usb
        self.sent = []
        write = self.board.write

        def recording(reports):
            if not reports[0] & 0x80:
                self.sent.append(f"{reports[5]:02X}{reports[4]:02X} {reports[6 : 4 + reports[2]].hex(' ').upper()}")
            write(reports)

        self.board.write = recording

    def open(self, **settings):
        return self.driver(self.port, self.settings(**settings), clock=self.clock)


def test_the_dlpc350_gets_the_table_of_the_public_drivers():
    wired = Wired("dlpc350")
    with wired.open(refresh_hz=59) as dmd:  # which allows for 60 Hz, and so gives their 694 us
        wired.sent.clear()
        dmd.run(24, 1.0)
        entries = ["01 71 00", *(f"{4 * plane + 3:02X} 71 00" for plane in range(1, 24))]
        mailbox = [line for plane, entry in enumerate(entries) for line in (f"1A32 {plane:02X}", f"1A34 {entry}")]
        head = ["1A22 00", "1A31 17 01 17 00", "1A23 00", "1A29 B6 02 00 00 B6 02 00 00", "1A33 02"]
        assert wired.sent == ["1A07 0F", "1A24 00", *head, *mailbox, "1A33 00", "1A1A 00", "1A24 02", "1A24 02"]
        assert wired.board.running


def test_the_dlpc900_enters_video_pattern_mode_as_the_guide_says():
    wired = Wired("dlpc900")
    with wired.open(input="displayport", led="red") as dmd:
        video = [line for line in wired.sent if line[:4] in ("1A1B", "1A00", "1A01", "1A02", "1A03")]
        assert video == ["1A1B 00", "1A00 08", "1A02 00", "1A01 00", "1A03 02", "1A01 02", "1A1B 02"]
        wired.sent.clear()
        dmd.run(24, 1.0)
        first, second, *_, dark = (line for line in wired.sent if line.startswith("1A34"))
        assert first == "1A34 00 00 A2 02 00 91 00 00 00 00 00 00"  # Table 5-1, with 674 us and the bit that clears
        assert second == "1A34 01 00 A2 02 00 11 00 00 00 00 00 08"
        assert dark == "1A34 18 00 69 00 00 01 00 00 00 01 00 00"
        assert wired.sent[-2:] == ["1A31 19 00 00 00 00 00", "1A24 02"]
    wired.sent.clear()
    with wired.open(input="displayport"):
        assert not any(line.startswith("1A1B") for line in wired.sent)  # DLPT028: a mode is not set again
    assert wired.board.broken_rules == []


def test_the_emulator_refuses_video_pattern_mode_without_a_locked_source():
    board = Wired("dlpc900").board
    board.write(bytes.fromhex("400103001B1A02").ljust(64, b"\0"))
    assert board.broken_rules == [Rule.SOURCE_LOCK]


@either_board
def test_an_endless_sequence_is_ended_when_unused_and_on_closing(name):
    wired = Wired(name)
    with wired.open() as dmd:
        dmd.show([[True]], duration_s=2)
        wired.clock.sleep(11)
        assert wired.board.running
        wired.clock.sleep(2)
        assert wired.board.safe
        dmd.show([[True]])
        assert wired.board.running
    assert wired.board.safe
    wired.open().park()
    with wired.open() as dmd:
        dmd.show([[True]])
        assert wired.board.running
    assert wired.board.broken_rules == []


@either_board
def test_a_wrong_display_or_rate_is_named(name):
    wired = Wired(name)
    with wired.open(refresh_hz=50) as dmd:
        dmd.run(24, 1.0)
        with pytest.raises(DeviceError, match="sequencer abort"):
            dmd.require_sound()
    wired = Wired(name)
    wired.board.video.shape = (768, 1024)
    with pytest.raises(DeviceError, match=r"Display 1 has 768 x 1024 pixels.*set `display`"):
        wired.open()
    assert wired.board.safe


def test_a_dlpc900_without_its_video_cable_is_named():
    wired = Wired("dlpc900")
    wired.board.video.plugged_in = False
    with pytest.raises(DeviceError, match="no video at its hdmi socket"):
        wired.open()


class ReadBack:
    """The real window. The emulated board is given what the X server holds, and never the driver's own arrays."""

    def __init__(self, video, read_display):
        self._window = Window(0, in_step=True)
        self._video = video
        self._read = read_display
        self._last = None, None
        self.shape, self.refresh_hz, self.close = self._window.shape, video.refresh_hz, self._window.close

    def present(self, rgb, placement):
        self._window.present(rgb, placement)
        last_rgb, last_pixels = self._last
        for _ in range(200):  # the server draws in its own time
            pixels = self._read()[::2, ::2]
            if np.array_equal(rgb, last_rgb) or not np.array_equal(pixels, last_pixels):
                break
            time.sleep(0.01)
        self._last = rgb.copy(), pixels
        self._video.present(pixels[::5, ::4], Placement(0, 0, (10, 8)))  # one pixel of each that the test shows


def test_patterns_reach_the_mirrors_through_the_real_window(read_display, monkeypatch, rng):
    def emulate(bench, settings):
        port = dlpc350.emulate(bench, settings)
        return VideoPort(port.usb, lambda: ReadBack(port.usb.video, read_display))

    monkeypatch.setattr(MODULATORS["dlpc350"], "emulate", emulate)
    region = {"size": [5, 7], "pitch": [10, 8], "top": 300, "left": 400}
    flaws = {"video_drops": 0.4, "video_channels": "BRG", "outside_light": 0}
    frames = rng.random((120, 5, 7)) < 0.5
    with cl.Bench.open("sim-lightcrafter4500", {"region": region, "simulation": {"flaws": flaws, "seed": 1}}) as bench:
        readings = bench.camera.rig.take(frames).values
        light = (frames * bench.virtual.true_response() * bench.virtual.ground_truth()).sum((1, 2))
        assert [finding.code for finding in bench.camera.findings] == ["video"]
    assert_allclose(readings, np.polyval(np.polyfit(light, readings, 1), light), rtol=0.01)
