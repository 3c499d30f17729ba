"""Windows ends a process as soon as its handler returns, and runs neither `finally` nor `atexit`."""

import subprocess
import sys

import pytest

SCRIPT = """
import ctypes, os, threading, time
from codedlight.drivers import exits
from codedlight.drivers.dlpc900 import Dlpc900, Dlpc900Settings
from codedlight.drivers.simulated import Dlpc900Emulator, Flaws, VirtualBench

def end_session(really):
    from codedlight.drivers.windows_session import WINDOW_TITLE
    while not (window := ctypes.windll.user32.FindWindowW(None, WINDOW_TITLE)):
        time.sleep(0.01)
    ctypes.windll.user32.SendMessageW(window, 0x16, really, 0)

def windows():
    working.wait()
    {event}
    print(board.safe, interrupted, flush=True)
    os._exit(0)

if os.name == "nt":  # keeps the last handler from ending the process before the state is printed
    handled = ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)(lambda event: 1)
    ctypes.windll.kernel32.SetConsoleCtrlHandler(handled, 1)
exits._UNWINDING_S = {patience_s}
bench = VirtualBench([[1.0]], Flaws(), 0, None, (1, 1))
board, working, interrupted = Dlpc900Emulator(bench), threading.Event(), False
threading.Thread(target=windows).start()
with Dlpc900(board, Dlpc900Settings(), clock=bench.clock) as dmd:
    dmd.show([[1]])
    while not (interrupted and {obeys}):
        try:
            working.set()
            while True:
                time.sleep(0.01)
        except KeyboardInterrupt:
            interrupted = True
"""
on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows sends these events")


def state_at_the_end(event, obeys=True):
    script = SCRIPT.format(event=event, obeys=obeys, patience_s=30 if obeys else 0.3)
    return subprocess.check_output([sys.executable, "-c", script], text=True, timeout=120).split()


def test_the_program_is_interrupted_and_closes_its_devices():
    assert state_at_the_end("exits.make_safe()") == ["True", "True"]


def test_devices_are_closed_for_a_program_that_goes_on():
    assert state_at_the_end("exits.make_safe()", obeys=False)[0] == "True"


@on_windows
@pytest.mark.parametrize("event", [2, 5, 6], ids=["close", "logoff", "shutdown"])
def test_a_console_event_waits_for_the_devices(event):
    """`CtrlRoutine` is where Windows starts the thread of an event."""
    assert state_at_the_end(f"ctypes.windll.kernelbase.CtrlRoutine({event})") == ["True", "True"]


@on_windows
@pytest.mark.parametrize("really", [True, False])
def test_signing_out_waits_for_the_devices_unless_it_is_called_off(really):
    assert state_at_the_end(f"end_session({really})") == [str(really)] * 2
