"""Predicts a capture. Its duration is timed on the real drivers and their emulators, so it includes every wait."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from codedlight.cameras import Camera, Forecast, Plan
from codedlight.cameras.adaptation import adapted_findings, converted, measured_again, revised
from codedlight.cameras.devices import Devices
from codedlight.config.schema import BenchConfig, BenchFile, DeviceEntry
from codedlight.errors import CaptureError, DeviceError, InputError
from codedlight.formats import Calibration
from codedlight.pictures.cubes import MixedCube
from codedlight.pipeline.capture import new_header

AnyCamera = Camera[Any, Any]
_HEADER_BYTES = 100_000  # of a run file, with chunks that are partly filled
_OF_ONE_UNIT = {"serial", "board", "simulated_faults"}  # a slower model shows in its `speed_settings`
_EMULATED = "No device was opened, so their sizes and speeds are those of the emulators."
_UNREHEARSED = "No emulator can time these devices, so the duration leaves out most tests and any unmeasured latency."


def at_the_bench(camera: AnyCamera, calibration: Calibration | None) -> Forecast:
    """Take the sizes and speeds from an open bench. Its devices are not used, and its clock does not move."""
    adapted = calibration and converted(camera, calibration)
    forecast = _sized(camera, camera.plan(adapted), adapted)
    forecast = replace(forecast, caveats=(*forecast.caveats, *(each.seen for each in adapted_findings(adapted))))
    if not camera.rehearses:
        return forecast
    if not camera.devices.can_be_emulated:
        return replace(forecast, caveats=(*forecast.caveats, _UNREHEARSED))
    return _timed(forecast, calibration, _twin(type(camera), _as_opened(camera)))


def at_a_desk(kind: type[AnyCamera], file: BenchFile[BenchConfig], calibration: Calibration | None) -> Forecast | None:
    """Predict with nothing attached. Returns None for a bench that is simulated already, or that must be opened."""
    devices = Devices(file.config.device_entries, kind.drivers)
    known = all(driver.device.known_at_a_desk for driver in devices.drivers.values())
    if devices.simulated or not (known and devices.can_be_emulated):
        return None
    with _twin(kind, file) as twin:
        forecast = _sized(twin, replace(twin.plan(None), scene=None), calibration)
        forecast = replace(forecast, caveats=(_EMULATED, *forecast.caveats))
        return _timed(forecast, calibration, nullcontext(twin)) if twin.rehearses else forecast


def _as_opened(camera: AnyCamera) -> BenchFile[BenchConfig]:
    """Return the camera's bench file, with the speeds that were left to the devices filled in."""
    entries = camera.config.device_entries
    opened = camera.devices.open
    changes = {role: entries[role].model_copy(update=device.speed_settings) for role, device in opened.items()}
    return replace(camera.file, config=camera.config.model_copy(update=changes))


def _sized(camera: AnyCamera, plan: Plan, calibration: Calibration | None) -> Forecast:
    stored = [plan.scene]
    stored += vars(plan.patterns).values() if plan.patterns else ()
    stored += calibration.arrays.values() if calibration else ()
    header_bytes = _HEADER_BYTES + sum(part.nbytes for part in stored if isinstance(part, np.ndarray | MixedCube))
    forecast = camera.forecast(plan)
    return replace(forecast, file_bytes=forecast.file_bytes + header_bytes)


def _timed(forecast: Forecast, calibration: Calibration | None, twin: AbstractContextManager[AnyCamera]) -> Forecast:
    try:
        with twin as camera:
            camera.prompter.place("sample")
            started_s = camera.clock.now()
            calibration = calibration and revised(calibration, measured_again(camera, calibration))
            adapting_s = camera.clock.now() - started_s
            duration_s, longest_s = camera.rehearse(replace(new_header(camera, None), calibration=calibration))
    except (CaptureError, DeviceError, InputError) as error:
        caveat = f"The duration leaves out the drivers' waits, as a trial on the emulators failed: {error}"
        return replace(forecast, caveats=(*forecast.caveats, caveat))
    longest_s = longest_s and float(adapting_s + longest_s)
    return replace(forecast, duration_s=float(adapting_s + duration_s), longest_s=longest_s)


@contextmanager
def _twin(kind: type[AnyCamera], file: BenchFile[BenchConfig]) -> Iterator[AnyCamera]:
    """Open the same drivers with the same settings, on a virtual bench where nothing has to be taken again."""
    config = file.config
    entries = config.device_entries
    changes: dict[str, Any] = {
        role: DeviceEntry.model_validate(entry.model_dump(exclude=_OF_ONE_UNIT) | {"simulated": True})
        for role, entry in entries.items()
    }
    if all(entry.simulated for entry in entries.values()):
        # A flaw that is a list names the sequences in which something goes wrong. `sensor` is a size.
        flaws = config.simulation.flaws
        lasting = {name: flaw for name, flaw in flaws.items() if name == "sensor" or not isinstance(flaw, list | tuple)}
        simulation = config.simulation.model_copy(update={"flaws": lasting})
        config = config.model_copy(update=changes | {"simulation": simulation})
    else:
        config = kind.stand_in(config.model_copy(update=changes | {"simulation": type(config.simulation)()}))
    with ExitStack() as stack:
        yield kind(replace(file, config=config), None, stack)
