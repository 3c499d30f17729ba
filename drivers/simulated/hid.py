"""The `hid` module of hidapi, with an emulated DLPC900 on its bus."""

from collections.abc import Iterable
from typing import Any, Self

from codedlight.drivers.dlpc900_hid import Dlpc900HidSettings, HidTransport
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.dlpc900 import Dlpc900Emulator
from codedlight.drivers.simulated.fault_injector import switched_on
from codedlight.errors import DeviceError

FAULTS = ("absent", "dlpc350", "held", "unplugged", "silent")


class HidEmulator:
    """Both the module and its one device. Like hidapi, it returns -1 for a failed write and [] for a time-out."""

    def __init__(self, bench: VirtualBench, faults: Iterable[str] = (), *, record: bool = False) -> None:
        self.faults = switched_on(faults, FAULTS)
        self.board = Dlpc900Emulator(bench, record=record)
        self._clock = bench.clock
        self.is_open = False

    def enumerate(self, vendor_id: int = 0, product_id: int = 0) -> list[dict[str, Any]]:
        product = 0x6401 if "dlpc350" in self.faults else 0xC900
        if "absent" in self.faults or vendor_id not in (0, 0x0451) or product_id not in (0, product):
            return []
        return [
            {"path": path, "vendor_id": 0x0451, "product_id": product, "interface_number": interface}
            for path, interface in ((b"a", 1), (b"b", 0))
        ]

    def device(self) -> Self:
        return self

    def open_path(self, path: bytes) -> None:
        if path != b"b" or "held" in self.faults:
            raise OSError("open failed")
        self.is_open = True

    def write(self, buff: bytes) -> int:
        self._require_open()
        if "unplugged" in self.faults or len(buff) != 65 or buff[0] != 0:
            return -1
        try:
            if "silent" not in self.faults:
                self.board.write(buff[1:])
        except DeviceError:
            return -1
        return len(buff)

    def read(self, max_length: int, timeout_ms: int = 0) -> list[int]:
        self._require_open()
        if "unplugged" in self.faults:
            raise OSError("read error")
        try:
            return list(self.board.read()[:max_length])
        except DeviceError:
            self._clock.sleep(timeout_ms / 1000)
            return []

    def close(self) -> None:
        self.is_open = False
        self.board.close()

    def _require_open(self) -> None:
        if not self.is_open:
            raise ValueError("not open")


def emulate(bench: VirtualBench, settings: Dlpc900HidSettings) -> HidTransport:
    """The real transport on the emulated library."""
    return HidTransport(HidEmulator(bench, settings.simulated_faults), settings)
