"""Boards with their owners' firmware. The lines are written out here as such firmware prints them."""

import os
import threading

import numpy as np
import pytest

import codedlight as cl
from codedlight.drivers.serial_text import SerialText, SerialTextSettings, open_transport
from codedlight.drivers.simulated import VirtualClock
from codedlight.drivers.text_lines import with_position
from codedlight.errors import ConfigError, DeviceError

BANNER = b"\xfe\x00ets Jun  8 2016 00:22:57\r\nrst:0x1 (POWERON_RESET)\r\n1.0\r\nREADY,LDR\r\n"


class Board:
    """Restarts for 2 s, and delivers what it prints three bytes at a time. `{}` in its text is the light."""

    baud = 9600

    def __init__(self, text, period_s=None, late_s=0.005):
        self.clock = VirtualClock()
        self.light = 512
        self.sent = []
        self._text = text
        self._late_s = late_s
        self._due = [(2.0, BANNER)]
        if period_s:
            self._stream(2.1, period_s)

    def _stream(self, time_s, period_s):
        self.clock.call_at(time_s, lambda: (self._print(), self._stream(time_s + period_s, period_s)))

    def _print(self):
        data = self._text.format(self.light).encode()
        self._due += [(self.clock.now() + self._late_s, data[k : k + 3]) for k in range(0, len(data), 3)]

    def write(self, data):
        self.sent.append(data)
        if self.clock.now() > 2:
            self._print()

    def read(self, timeout_s):
        deadline_s = self.clock.now() + timeout_s
        while not (self._due and self._due[0][0] <= self.clock.now()):
            if self.clock.now() >= deadline_s:
                return b""
            self.clock.sleep(0.005)
        return self._due.pop(0)[1]

    def close(self):
        pass

    def open(self, **settings):
        return SerialText(self, SerialTextSettings(baud=self.baud, **settings), clock=self.clock)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("{}\r\n", {}, 77),
        ("A0: {}\n", {}, 77),
        ("Light = -{}.5e-3 lx\r", {}, -0.0775),
        ("RESULT,0,{}.2500,0.4310,76,78,125,496\r\n", {"columns": 2}, 77.25),
        ("3,-4,{},20,30\r\n", {"columns": [3, 4, 5]}, [77, 20, 30]),
        ("Temp:21.5C\tIR:9\tR:{}\tG:2\tB:3\r\n", {"columns": ["R", "G", "B"]}, [77, 2, 3]),
        ("Red {}\r\nGreen 2\r\nBlue 3\r\n\r\n", {"columns": ["blue", "red"]}, [3, 77]),
        ('{{"ms": 1200, "lux": {}}}\n', {"columns": "lux"}, 77),
        ("t 1200\nv {}\n", {"line_start": "v"}, 77),
        ("R\r\n{}\r\n>>> ", {}, 77),
    ],
)
def test_the_light_is_found_in_any_line_and_is_fresh(text, settings, expected, streams):
    board = Board(text, *((0.05, 0.12) if streams else ()))
    with board.open(query=None if streams else "R", **settings) as detector:
        board.clock.sleep(1)
        board.light = 77
        np.testing.assert_allclose(detector.read(2), expected)


@pytest.mark.parametrize(
    ("board", "settings", "error", "words"),
    [
        (Board("1200,{}\n"), {"query": "R"}, ConfigError, "'1200,512' has 2 numbers.*`columns: 2`"),
        (Board("t 1200\nv {}\n", 0.05), {}, ConfigError, "several kinds of line"),
        (Board("{}\n", 0.05), {"query": "R"}, ConfigError, "leave out `query`"),
        (Board("{}\n"), {}, DeviceError, "printed no reading. It sent nothing"),
        (Board("Unknown command\n"), {"query": "R"}, DeviceError, "last line was 'Unknown command'"),
        (Board("\x1b[2J\xf8\x80"), {"query": "R"}, DeviceError, r"\\x1b.*no end of line.*`baud`"),
        (Board("Lux: {}\n"), {"query": "R", "columns": "light"}, DeviceError, "'Lux: 512'.*`columns`"),
    ],
)
def test_a_board_that_is_not_as_described_is_refused(board, settings, error, words):
    with pytest.raises(error, match=words):
        board.open(**settings)


def test_a_banner_or_a_nan_in_the_run_is_no_reading():
    board = Board("Lux: {}\n")
    with board.open(query="R") as detector:
        board.light = "nan"
        board._due.append((board.clock.now() + 0.001, BANNER))
        with pytest.raises(DeviceError, match="Lux: nan"):
            detector.read()


def test_commands_are_sent_as_they_are_written():
    board = Board("{}\n")
    board.open(query=r"{0.real} %d \n $HOME", setup="GAIN {x}", line_end="crlf").close()
    assert board.sent[:2] == [b"GAIN {x}\r\n", b"{0.real} %d \\n $HOME\r\n"]
    assert with_position('{"x": {x}, "y": {y}, {x.real}}', 3000, -1e-7) == '{"x": 3000, "y": -0.0000001, {x.real}}'
    for entry in ({"query": "R\nERASE"}, {"setup": ["\x03"]}, {"move": "HOME"}):
        with pytest.raises(ConfigError, match=r"one line of plain|needs \{x\}"):
            cl.Bench.open("sim-projector-serial", {"detector": entry})


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_through_pyserial():
    board, port = os.openpty()

    def firmware():
        with open(board, "r+b", 0, closefd=False) as line:
            for count in range(5):
                assert line.readline() == b"R\n"
                line.write(b"A0=%d\r\n" % count)

    settings = SerialTextSettings(port=os.ttyname(port), query="R", boot_s=0, timeout_s=0.5)
    transport = open_transport(settings)
    threading.Thread(target=firmware, daemon=True).start()
    with SerialText(transport, settings) as detector:
        assert detector.read() == 4
    os.close(board)
    os.close(port)


@pytest.mark.parametrize(
    ("preset", "detector"),
    [
        ("sim-projector-serial", {"baud": 9600, "simulated_faults": ["echoes", "chatty"]}),
        ("sim-projector-serial", {"baud": 9600, "query": None}),
        ("sim-meter", {}),
    ],
)
def test_the_presets_give_an_image(tmp_path, outcome, preset, detector):
    changes = {"detector": detector, "region": {"size": 4, "pitch": 4}, "patterns": {"ratio": 1}}
    changes["simulation"] = {"flaws": {"vignetting": 0, "unevenness": 0}}
    with cl.Bench.open(preset, changes) as bench:
        error, notes = outcome(bench.capture(tmp_path / "run.h5"))
    assert error < 0.015
    assert not notes
