"""The time and the memory that a process or a call takes. Needs Linux."""

import ctypes
import gc
import re
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

# A process inherits its parent's peak memory, so a small parent stands between it and the benchmark.
_PARENT = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes} MB"


def of_command(*arguments: object) -> Cost:
    """Run `codedlight` with these arguments. The memory is the peak of its whole process."""
    command = [sys.executable, "-c", _PARENT, sys.executable, "-m", "codedlight", *map(str, arguments)]
    ended = subprocess.run(command, capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(ended.stderr)
    seconds, kibibytes = map(float, ended.stdout.split())
    return Cost(seconds, round(kibibytes * 1024e-6))


def of_call(work: Callable[[], object]) -> Cost:
    """Make a call. The memory is the most that it adds to this process."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse, unseen, what earlier ones freed
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts afresh
    before, started = _peak_kibibytes(), time.perf_counter()
    work()
    return Cost(time.perf_counter() - started, round((_peak_kibibytes() - before) * 1024e-6))


def _peak_kibibytes() -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
