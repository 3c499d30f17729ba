"""A serial port that is drained all the time, whatever the program is busy with."""

import errno
import queue
import threading
from typing import Protocol

import serial
from pydantic import Field

from codedlight.config.base import Settings
from codedlight.errors import ConfigError, DeviceError

NO_PERMISSION = "join the group that owns it (`dialout` on Debian) and log in again"
_REMEDIES = {
    errno.EACCES: NO_PERMISSION,
    errno.EAGAIN: "close the other program that uses it",
    errno.EBUSY: "close the other program that uses it",
}
_ANY_REMEDY = "check the cable, close any serial monitor, and compare `port` with `python -m serial.tools.list_ports`"


class SerialSettings(Settings):
    """The settings that every detector on a serial port has."""

    simulated: bool = False
    port: str | None = Field(None, description="Such as /dev/ttyACM0 or COM3. A simulated device needs none.")
    timeout_s: float = Field(1.0, gt=0, description="How long to wait beyond the time that a reading needs.")


class SerialTransport(Protocol):
    """A byte pipe. Failures are raised as `DeviceError`."""

    baud: int

    def write(self, data: bytes, /) -> None: ...

    def read(self, timeout_s: float, /) -> bytes:
        """What has arrived, waiting up to `timeout_s` for the first of it. Empty after a time-out."""

    def close(self) -> None: ...


class SerialPort:
    """A real port, 8N1. A thread empties the system's buffer, which is smaller than one block of readings."""

    def __init__(self, port: str | None, baud: int) -> None:
        if not port:
            raise ConfigError(
                "The detector has no `port`", "set one (such as /dev/ttyACM0 or COM3), or `simulated: true`"
            )
        self.baud = baud
        self._name = port
        try:
            self._port = serial.Serial(port, baud, timeout=0.2, write_timeout=2.0, exclusive=True)
        except (OSError, ValueError) as error:
            remedy = _REMEDIES.get(getattr(error, "errno", 0), _ANY_REMEDY)
            reason = getattr(error.__context__, "strerror", None) or error
            raise DeviceError(f"Cannot open the serial port {port} ({reason})", remedy) from error
        self._received: queue.SimpleQueue[bytes | OSError] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._drain, name=f"codedlight {port}", daemon=True)
        self._reader.start()

    def _drain(self) -> None:
        try:
            while not self._closing.is_set():
                data = self._port.read(self._port.in_waiting or 1)
                if data:
                    self._received.put(data)
        except OSError as error:
            self._received.put(error)

    def _lost(self, error: OSError) -> DeviceError:
        return DeviceError(f"Lost the serial port {self._name} ({error})", "check its cable and start again")

    def write(self, data: bytes) -> None:
        try:
            self._port.write(data)
        except OSError as error:
            raise self._lost(error) from error

    def read(self, timeout_s: float) -> bytes:
        try:
            item = self._received.get(timeout=max(timeout_s, 0.0))
        except queue.Empty:
            return b""
        if isinstance(item, OSError):
            self._received.put(item)  # so that every later read fails too
            raise self._lost(item) from item
        return item

    def close(self) -> None:
        self._closing.set()
        self._reader.join()
        self._port.close()
