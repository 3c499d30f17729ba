"""Makes a bench's DMD ready for power-off."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from codedlight.config.load import load_bench
from codedlight.errors import ConfigError
from codedlight.pipeline.bench import Bench
from codedlight.pipeline.hardware import devices


def shutdown(source: str | Path, announce: Callable[[float], object] = lambda seconds: None) -> None:
    """Park the modulator, and return once its power may go. A real detector is not opened, so it may be off already.

    `announce` is told how many seconds the parking will take.
    """
    entry = getattr(load_bench(source).config, "modulator", None)
    if entry is None:
        raise ConfigError(f"{source} has no modulator, so there is nothing to park; switch the bench off.")
    with ExitStack() as stack:
        if entry.simulated:
            modulator = stack.enter_context(Bench.open(source, ask=None)).modulator
        else:
            driver, settings = devices.resolve("modulator", entry, devices.MODULATORS)
            modulator = stack.enter_context(driver.open(settings))
        announce(modulator.parking_s)
        modulator.park()
