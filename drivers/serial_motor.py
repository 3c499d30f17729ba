"""Motors on a board of their own, which takes each position as a line of text."""

from collections.abc import Callable
from typing import Literal

from pydantic import Field

from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.fault_switches import FaultSwitches
from codedlight.drivers.motor import Motor
from codedlight.drivers.serial_port import SerialTransport
from codedlight.drivers.text_lines import MoveCommand
from codedlight.drivers.text_port import TextPort, TextPortSettings
from codedlight.drivers.text_port import open_transport as open_transport


class SerialMotorSettings(TextPortSettings, FaultSwitches):
    """The bench file's entry for a motor board."""

    driver: Literal["serial-motor"] = "serial-motor"
    move: MoveCommand = Field(
        "G0 X{x} Y{y}", description="The line that moves the motors, with `{x}` and `{y}` in it. The default is G-code."
    )


class SerialMotor(Motor):
    """Sends one line for each position."""

    def __init__(
        self, transport: SerialTransport, settings: SerialMotorSettings, *, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self._transport = transport
        self._port = TextPort(transport, settings, clock)
        with self._opening():
            self._port.start()
            self.identity = {"model": "serial-motor"}

    def _move_to(self, x: float, y: float) -> None:
        self._port.move_to(x, y)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]
