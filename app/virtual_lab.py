"""Runs a lab's own scripts on simulated hardware, and keeps them away from the real kind."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NoReturn, Self
from unittest.mock import patch

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.cameras import Driver
from codedlight.cameras.registry import load_bench
from codedlight.config.schema import ROLES, BenchSource
from codedlight.drivers import (
    alp,
    avantes,
    dlpc900_hid,
    dlpc900_usb,
    gentl,
    micro_manager,
    nidaq,
    ocean_usb,
    pi_camera,
    pylon_device,
    screen_window,
    serial_port,
    visa,
    webcam,
)
from codedlight.drivers.contracts import Clock
from codedlight.errors import InputError
from codedlight.pictures.reflectances import reflectances
from codedlight.pipeline.bench import Bench
from codedlight.pipeline.functions import naming

_WAYS_TO_HARDWARE = (
    (alp, "load_library"),
    (avantes, "load_library"),
    (ocean_usb.OceanUsb, "__init__"),
    (dlpc900_hid, "import_extra"),
    (dlpc900_usb.UsbTransport, "__init__"),
    (gentl.GenTlDevice, "__init__"),
    (micro_manager.MicroManagerCore, "__init__"),
    (nidaq, "import_extra"),
    (pi_camera.Picamera2Link, "__init__"),
    (pylon_device.PylonDevice, "__init__"),
    (screen_window.Window, "__init__"),
    (serial_port.SerialPort, "__init__"),
    (visa.VisaTransport, "__init__"),
    (webcam.OpenCvCapture, "__init__"),
)


class VirtualLab:
    """Inside its ``with`` block, opening a real transport calls `refuse`, and after `simulate` benches are virtual.

    Parameters
    ----------
    folder : Path
        For scenes that are given as arrays.
    refuse : callable
        Is given a message, and raises.
    """

    def __init__(self, folder: Path, refuse: Callable[[str], NoReturn]) -> None:
        self._folder = folder
        self._refuse = refuse
        self._stack = ExitStack()
        self._simulation: dict[str, Any] | None = None
        self._device_faults: dict[str, Any] = {}
        self._trace: Path | None = None
        self._bench: Bench | None = None

    def __enter__(self) -> Self:
        open_bench = Bench.open
        connect = Driver.connect

        def bench(source: BenchSource, changes: Mapping[str, Any] | None = None, *more: Any, **named: Any) -> Bench:
            changes = naming(changes, named)
            if self._trace is not None:
                named.setdefault("replay", self._trace)
            self._bench = self._stack.enter_context(open_bench(source, self._changes(source, changes), *more, **named))
            return self._bench

        def transport(driver: Driver[Any], settings: Any, virtual: Any = None) -> Any:
            return self._refuse_real() if virtual is None else connect(driver, settings, virtual)

        for owner, name in _WAYS_TO_HARDWARE:
            self._stack.enter_context(patch.object(owner, name, self._refuse_real))
        self._stack.enter_context(patch.object(Driver, "connect", transport))
        self._stack.enter_context(patch.object(Bench, "open", staticmethod(bench)))
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def _refuse_real(self, *arguments: object, **named: object) -> NoReturn:
        self._refuse(
            "This test tried to open real hardware. Call `virtual_lab.simulate()` first, and get the devices from "
            "`Bench.open`."
        )

    def simulate(
        self,
        scene: str | Path | ArrayLike | None = None,
        seed: int | None = None,
        faults: Mapping[str, Any] | None = None,
    ) -> None:
        """Have every bench that is opened from now on use emulators, whatever its file says.

        Parameters
        ----------
        scene : optional
            A built-in name, an image file, or reflectances from 0 to 1. By default the bench file's, as is the `seed`.
            A colour array is rounded to 8 bits.
        seed : int, optional
        faults : mapping, optional
            Values for `simulation.flaws`. The keys ``modulator`` and ``detector`` list that device's faults,
            as in ``{"detector": ["fifo-overflow"]}``.
        """
        self._trace = None
        flaws = dict(faults or {})
        self._device_faults = {role: flaws.pop(role) for role in ROLES if role in flaws}
        given = {"scene": None if scene is None else self._scene_source(scene), "seed": seed, "flaws": flaws}
        self._simulation = {name: value for name, value in given.items() if value is not None}

    def swap(self, scene: str | Path | ArrayLike) -> None:
        """Put another `scene` on the bench that was opened last, and on those that are opened from now on."""
        virtual = self.bench.virtual
        if virtual is None or not hasattr(virtual, "swap"):
            raise InputError(
                "This bench has no sample that can be swapped", "call `simulate` with the scene, and open it"
            )
        source = self._scene_source(scene)
        virtual.swap(source)
        if self._simulation is not None:
            self._simulation["scene"] = source

    def replay(self, trace: str | Path) -> None:
        """Have every bench that is opened from now on answered from this `trace`, with no device or emulator."""
        self._trace = Path(trace).resolve()
        self._simulation = None

    def _scene_source(self, scene: str | Path | ArrayLike) -> str:
        if isinstance(scene, str | Path):
            return str(Path(scene).resolve() if Path(scene).is_file() else scene)
        values = reflectances(scene).astype(np.float32)
        path = self._folder / f"scene-{zlib.crc32(values.tobytes()):08x}-{len(values)}.npy"  # an open bench may read it
        np.save(path, values)
        return str(path)

    def _changes(self, source: BenchSource, changes: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        if self._simulation is None:
            return changes
        config = load_bench(source, changes).config
        merged = dict(changes or {})
        for role in ROLES:
            if role in config.device_entries or role in self._device_faults:
                faults = {"simulated_faults": self._device_faults[role]} if role in self._device_faults else {}
                merged[role] = {**merged.get(role, {}), "simulated": True, **faults}
        flaws = config.simulation.flaws | self._simulation["flaws"]
        return merged | {"simulation": {**merged.get("simulation", {}), **self._simulation, "flaws": flaws}}

    @property
    def bench(self) -> Bench:
        """The bench that was opened last, by the test or by the script. It may be closed."""
        if self._bench is None:
            raise InputError("No bench has been opened in this test", "call `Bench.open`, or run the script first")
        return self._bench

    @property
    def clock(self) -> Clock:
        """That bench's clock."""
        return self.bench.camera.clock

    def advance(self, seconds: float) -> None:
        """Let so many `seconds` pass on that bench, at once: the lamp drifts and sequences end.

        ``time.sleep`` does not move its clock.
        """
        if not 0 <= seconds < np.inf:
            raise InputError(f"The clock cannot advance by {seconds} s", "give a finite time of 0 or more")
        self.clock.sleep(seconds)

    @property
    def ground_truth(self) -> NDArray[Any]:
        """The scene as a perfect reconstruction from that bench would give it, before any `view` settings.

        It follows `swap`, and a region that zooms in.
        """
        return np.asarray(self.bench.camera.plan(None).scene)
