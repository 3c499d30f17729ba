"""Tells whether somebody can type an answer."""

import io
import sys
from contextlib import suppress
from typing import TextIO


def is_terminal(stream: TextIO | None) -> bool:
    """Whether `stream` comes from a person. On Windows `isatty` is also true of NUL, which a scheduled task reads."""
    if stream is None or not stream.isatty():
        return False
    with suppress(io.UnsupportedOperation):  # the shell of an editor has no descriptor
        if sys.platform == "win32":
            import ctypes
            import msvcrt

            handle = ctypes.c_void_p(msvcrt.get_osfhandle(stream.fileno()))
            return bool(ctypes.windll.kernel32.GetConsoleMode(handle, ctypes.byref(ctypes.c_ulong())))
    return True
