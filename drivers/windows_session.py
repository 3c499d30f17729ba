"""Hears from Windows that the console is being closed, the user is signing out or the computer is shutting down."""

import ctypes
import os
import sys
import threading
from collections.abc import Callable
from ctypes.wintypes import BOOL, DWORD, HWND, LPARAM, LPCWSTR, LPVOID, MSG, UINT, WPARAM

assert sys.platform == "win32"

WINDOW_TITLE = f"codedlight {os.getpid()}"
_ENDING_EVENTS = (2, 5, 6)  # CTRL_CLOSE_EVENT, CTRL_LOGOFF_EVENT and CTRL_SHUTDOWN_EVENT
_WM_ENDSESSION = 0x16
_GWLP_WNDPROC = -4
_callbacks: list[object] = []  # Windows keeps only their addresses


def call_at_end(action: Callable[[], None]) -> None:
    """Have `action` called on another thread before the process is ended. Windows waits five seconds for it."""

    @ctypes.WINFUNCTYPE(BOOL, DWORD)
    def on_console_event(event: int) -> bool:
        if event in _ENDING_EVENTS:
            action()
        return False  # the other handlers have their turn

    _callbacks.append(on_console_event)
    ctypes.WinDLL("kernel32").SetConsoleCtrlHandler(on_console_event, True)
    threading.Thread(target=_keep_hidden_window, args=[action], name=WINDOW_TITLE, daemon=True).start()


def _keep_hidden_window(action: Callable[[], None]) -> None:
    """A process that has loaded user32.dll, as Python has, hears of a sign-out or a shutdown only through a window."""
    user32 = ctypes.WinDLL("user32")
    user32.CreateWindowExW.argtypes = [DWORD, LPCWSTR, LPCWSTR, DWORD, *[ctypes.c_int] * 4, *[LPVOID] * 4]
    user32.CreateWindowExW.restype = HWND
    user32.DefWindowProcW.argtypes = [HWND, UINT, WPARAM, LPARAM]
    user32.DefWindowProcW.restype = LPARAM

    @ctypes.WINFUNCTYPE(LPARAM, HWND, UINT, WPARAM, LPARAM)
    def on_message(window: int, message: int, first: int, second: int) -> int:
        if message == _WM_ENDSESSION and first:  # zero means that the sign-out was called off
            action()
        return user32.DefWindowProcW(window, message, first, second)

    _callbacks.append(on_message)
    window = HWND(user32.CreateWindowExW(0, "STATIC", None, 0, 0, 0, 0, 0, None, None, None, None))
    if not window:  # there is no desktop, as for a service, which gets the console's events instead
        return
    user32.SetWindowLongPtrW(window, _GWLP_WNDPROC, on_message)
    user32.SetWindowTextW(window, WINDOW_TITLE)
    message = MSG()
    while user32.GetMessageW(ctypes.byref(message), None, 0, 0) > 0:
        user32.DispatchMessageW(ctypes.byref(message))
