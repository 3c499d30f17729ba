"""The trace of any transport, and traces that are damaged."""

import base64
import ctypes
import errno
import sys
import zlib

import numpy as np
import pytest

from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.tracing import Player, Recorder, lines, replies
from codedlight.errors import InputError, ReplayError, WriteError

HEADING = 'codedlight trace {"format": 1}\n'
OPENING = HEADING + "0 detector open []\n"


class Library:
    """Has the habits of libraries that no driver of ours uses."""

    class Busy(OSError):
        pass

    def fill(self, text, number, array):
        text.value = b"abc"
        number._obj.value = 7
        array[:] = 3

    def devices(self):
        return [Library(), Library()]

    def __enter__(self):
        return {"level": np.float32(0.5), "pair": (1, float("inf"))}

    def __exit__(self, *exception):
        pass

    def use(self, device):
        assert isinstance(device, Library)
        raise self.Busy(errno.EBUSY, "busy")


def drive(tap, rubbish):
    library = tap.transport("detector", Library)
    text, number, array = ctypes.create_string_buffer(8), ctypes.c_int(), np.full(500, rubbish)
    library.fill(text, ctypes.byref(number), array=array)
    with library as state, pytest.raises(library.Busy) as caught:
        library.use(library.devices()[1])
    return text.value, number.value, array.sum(), state, hasattr(library, "other"), caught.value.errno


def test_a_library_that_fills_buffers_and_has_its_own_errors(tmp_path):
    expected = b"abc", 7, 1500, {"level": 0.5, "pair": (1, float("inf"))}, False, errno.EBUSY
    with Recorder(tmp_path / "t", "", attended=False) as recorder:
        assert drive(recorder, 1) == expected
    with Player(tmp_path / "t") as player:
        assert drive(player, 2) == expected
    with pytest.raises(ReplayError, match="goes on with `detector open`"), Player(tmp_path / "t"):
        pass


def test_a_request_is_on_the_disk_before_it_is_made_and_a_large_one_is_short(tmp_path):
    with Recorder(tmp_path / "t", "", attended=False) as recorder:
        recorder.clock(VirtualClock()).sleep(2)
        send = recorder.transport("modulator", lambda: lambda data: (tmp_path / "t").read_text().splitlines()[-1])
        last_line = send(b"\x01" * 10**6)
    assert last_line.startswith('2.000000 modulator call [{"bytes": 1000000, "sha256": ')
    assert (tmp_path / "t").stat().st_size < 1000


def test_at_its_size_limit_the_trace_ends_and_the_work_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_FILE_BYTES", 500)
    recorder = Recorder(tmp_path / "t", "", attended=False)
    double = recorder.transport("detector", lambda: lambda number: 2 * number)
    assert [double(k) for k in range(50)] == list(range(0, 100, 2))
    with pytest.raises(WriteError, match="ends early"), recorder:
        pass
    monkeypatch.setattr(lines, "MAX_FILE_BYTES", 100)
    with pytest.raises(InputError, match="is over"):
        Player(tmp_path / "t")


@pytest.mark.parametrize(
    "reply",
    [
        "nonsense",
        "nan detector gives 1",
        "0 detector gives {",
        "0 detector gives " + "[" * 100_000,
        "0 modulator gives 1",
        '0 detector gives {"pickle": "x"}',
        '0 detector gives {"hex": "xyz"}',
        '0 detector gives {"array": "|O", "shape": [1], "hex": "0000000000000000"}',
        '0 detector gives {"array": "<f8", "shape": [1000000000000], "hex": ""}',
        f'0 detector gives {{"zlib": "{base64.b64encode(zlib.compress(bytes(2000))).decode()}"}}',
        '0 detector gives {"class": []}',
        '0 detector fills {"argument": 3, "hex": "00"}\n0 detector gives 1',
        '0 detector raises {"class": ["SystemExit"], "message": "", "attributes": {}}',
        '0 detector raises {"class": ["this.Error"], "message": "", "attributes": {}}',
        '0 detector raises {"class": ["OSError"], "message": "", "attributes": {"__class__": 1}}',
        "0 detector raises 5",
        '0 clock now "noon"',
    ],
    ids=lambda reply: reply[:50],
)
def test_a_damaged_line_is_named(tmp_path, monkeypatch, reply):
    monkeypatch.setattr(replies, "MAX_VALUE_BYTES", 1000)
    (tmp_path / "t").write_text(f"{OPENING}{reply}\n")
    with pytest.raises(InputError, match=r"Line [34] of the trace .* is damaged"), Player(tmp_path / "t") as player:
        player.transport("detector", None)


@pytest.mark.parametrize("content", [b"", b"\xff" * 99, b'codedlight trace {"format": 2}\n', b"codedlight trace [\n"])
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=r"no trace|not of format 1|damaged"):
        Player(tmp_path / "t")


def test_a_class_that_a_trace_names_is_not_imported(tmp_path):
    error = '{"class": ["this.Zen", "RuntimeError"], "message": "m", "attributes": {}}'
    (tmp_path / "t").write_text(f"{OPENING}0 detector raises {error}\n")
    with Player(tmp_path / "t") as player, pytest.raises(RuntimeError, match=r"^m$"):
        player.transport("detector", None)
    assert "this" not in sys.modules
