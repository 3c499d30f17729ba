"""The USB end of an emulated TI controller: it joins reports into messages, and frames the replies."""

import struct
from abc import ABC, abstractmethod

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.dlpc900_rules import BrokenRule, Rule
from codedlight.errors import DeviceError

_REPORT_S = 1e-3
_BUFFER_BYTES = 512


class ReportPipe(ABC):
    """A subclass refuses a command by raising `BrokenRule`."""

    def __init__(self, bench: VirtualBench) -> None:
        self._bench = bench
        self._opened_s = bench.clock.now()
        self.closed = False
        self.broken_rules: list[Rule] = []
        self.bytes_received = 0
        self._error = 0
        self._message = bytearray()
        self._reply: bytes | None = None

    @abstractmethod
    def _obey(self, command: int, data: bytes) -> None: ...

    @abstractmethod
    def _value(self, command: int) -> bytes: ...

    def write(self, reports: bytes) -> None:
        if len(reports) % 64:
            raise DeviceError(f"{len(reports)} bytes are not whole USB reports", "pad them to a multiple of 64")
        self._inject_faults()
        self.bytes_received += len(reports)
        self._bench.clock.sleep(len(reports) // 64 * _REPORT_S)
        message = self._message
        message += reports
        while message:
            length = 4 + (message[2] | message[3] << 8)
            taken = (length + 63) & ~63 if length <= _BUFFER_BYTES else 64
            if len(message) < taken:
                break
            self._execute(bytes(message[: min(length, taken)]), fits=6 <= length <= _BUFFER_BYTES)
            del message[:taken]

    def read(self) -> bytes:
        if self._reply is None:
            raise DeviceError("The simulated board has nothing to say", "read only after asking for a reply")
        reply = self._reply
        self._reply = None
        self._bench.clock.sleep(_REPORT_S)
        return reply

    def close(self) -> None:
        """Record that the driver has closed. The board keeps its state, and another driver can open it."""
        self.closed = True

    def _inject_faults(self) -> None:
        self._bench.faults.require_cable("usb", self._opened_s)

    def _execute(self, message: bytes, fits: bool) -> None:
        flags = message[0]
        command = int.from_bytes(message[4:6], "little")
        value = b""
        self.closed = False
        try:
            Rule.BUFFER.require(fits)
            self._reply = None  # 1.2.1: a command overwrites a reply that was not fetched
            if flags & 0x80:
                value = self._value(command)
            else:
                self._obey_or_refuse(command, message[6:])
            self._error = 0
        except BrokenRule as refusal:
            self.broken_rules.append(refusal.rule)
            self._error = refusal.rule.code
        if flags & 0x40:
            reply = struct.pack("<BBH", flags | (0x20 if self._error else 0), message[1], len(value)) + value
            self._reply = reply.ljust(64, b"\0")

    def _obey_or_refuse(self, command: int, data: bytes) -> None:
        try:
            self._obey(command, data)
        except struct.error as error:
            raise BrokenRule(Rule.PARAMETER) from error
