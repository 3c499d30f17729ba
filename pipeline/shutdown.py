"""Makes a bench's DMD ready for power-off."""

from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from codedlight.cameras.devices import Devices
from codedlight.cameras.registry import camera_kind, load_bench
from codedlight.config.schema import BenchSource
from codedlight.drivers.contracts import Modulator
from codedlight.errors import ConfigError
from codedlight.pipeline.bench import Bench
from codedlight.pipeline.wiring import open_tap


def shutdown(
    source: BenchSource,
    announce: Callable[[float], object] = lambda seconds: None,
    trace: Path | None = None,
    replay: Path | None = None,
) -> None:
    """Park the modulator, and return once its power may go. A real detector is not opened, so it may be off already.

    `announce` is told how many seconds the parking will take. `trace` and `replay` are those of `Bench.open`.
    """
    file = load_bench(source)
    config = file.config
    entry = config.device_entries.get("modulator")
    if entry is None:
        raise ConfigError(f"{source} has no modulator, so there is nothing to park", "switch the bench off")
    with ExitStack() as stack:
        if entry.simulated:
            devices = stack.enter_context(Bench.open(source, ask=None, trace=trace, replay=replay)).camera.devices
        else:
            drivers = camera_kind(config.camera).camera_class().drivers
            tap, _ = open_tap(stack, file.text, None, trace, replay)
            devices = stack.enter_context(Devices({"modulator": entry}, drivers))
            devices.wire(tap)
        modulator = devices.get("modulator", Modulator)
        announce(modulator.parking_s)
        modulator.park()
