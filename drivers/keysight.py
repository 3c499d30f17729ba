"""A Keysight Truevolt multimeter (34460A, 34461A, 34465A, 34470A) behind a photodiode's amplifier."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from codedlight.drivers.bursts import Burst
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.vendor_files import LOADS_CODE
from codedlight.drivers.visa import ScpiTransport, VisaTransport
from codedlight.drivers.voltmeter import Voltmeter, VoltmeterSettings
from codedlight.errors import ConfigError, DeviceError, TriggerError

_OVERHEADS_S = {"34460A": 3e-3, "34461A": 7e-4, "34465A": 3e-4, "34470A": 3e-4}  # estimates, checked on opening
_RANGES_V = (0.1, 1, 10, 100, 1000)
_MEMORY_OVERFLOW = 1 << 14
_NO_DATA = 9.91e37
_SPEED_TEST_S = 0.5  # the length of the burst that times the meter
_LINK_S = 0.03  # what the link may add to that time
_STALE_REPLIES = 3
_REMEDIES = {
    "TRIG:SOUR": "a 34460A takes triggers only with its LAN option",
    "VOLT:DC:NPLC": "choose an `nplc` that this model has, such as 0.02, 0.2 or 1",
}


class KeysightSettings(VoltmeterSettings):
    """The bench file's entry for a Keysight multimeter. Its `range_v` is 0.1, 1, 10, 100 or 1000."""

    driver: Literal["keysight-dmm"] = "keysight-dmm"
    address: str | None = Field(
        None,
        description="The VISA name, such as `USB0::0x2A8D::0x1301::MY12345678::INSTR`. A simulated meter needs none.",
    )
    visa_library: Annotated[str, LOADS_CODE] = Field(
        "", exclude=True, description="`@py` for PyVISA-py, or the file of a VISA library. By default PyVISA chooses."
    )
    nplc: float = Field(
        0.02,
        ge=0.001,
        le=100,
        description="Each sample integrates for this many mains cycles. Whole cycles cancel hum.",
    )
    mains_hz: Literal[50, 60] = Field(50, description="The frequency of the mains.")
    overhead_s: float | None = Field(
        None,
        ge=0,
        le=1,
        description="What a sample takes beyond its integration. By default 0.3 to 3 ms, by the model.",
    )

    @field_validator("range_v")
    @classmethod
    def _check_range(cls, range_v: float) -> float:
        if range_v not in _RANGES_V:
            raise ValueError(f"the meter's ranges are {', '.join(map(str, _RANGES_V))}")
        return range_v


def open_transport(settings: KeysightSettings) -> ScpiTransport:
    """Open the link to a real meter."""
    if not settings.address:
        raise ConfigError(
            "The multimeter has no `address`",
            "set the VISA name that `codedlight devices` or the meter's own I/O menu shows, or `simulated: true`",
        )
    return VisaTransport(settings.address, settings.visa_library, settings.timeout_s)


class KeysightMeter(Voltmeter):
    """Takes a burst of DC readings after each trigger, and empties the meter's memory while the block plays.

    Readings travel as text, which has no byte order or float width to get wrong.
    """

    trigger_socket = "the meter's Ext Trig"

    def __init__(self, transport: ScpiTransport, settings: KeysightSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(settings, 1, clock)
        self.settings = settings
        self._transport = transport
        with self._opening():
            model, serial, firmware = self._identify()
            self.identity = {"model": model, "serial": serial, "firmware": firmware, "unit": "microvolt"}
            overhead_s = _OVERHEADS_S[model] if settings.overhead_s is None else settings.overhead_s
            self.sample_s = settings.nplc / settings.mains_hz + overhead_s
            self.speed_settings = {"overhead_s": overhead_s}
            for command in (
                "*RST",
                f"CONF:VOLT:DC {settings.range_v:g}",  # first, as it resets the trigger
                f"VOLT:DC:NPLC {settings.nplc:g}",
                "VOLT:DC:ZERO:AUTO OFF",
                "TRIG:SLOP POS",
            ):
                self._set(command)
            nplc = self._number("VOLT:DC:NPLC?")
            if not math.isclose(nplc, settings.nplc, rel_tol=0.01):
                raise DeviceError(f"The {model} made {nplc:g} of `nplc: {settings.nplc:g}`", "set one that it has")
            self._check_speed()

    def _identify(self) -> list[str]:
        self._transport.write("ABOR")
        self._transport.write("*CLS")
        self._transport.write("*IDN?")
        for _ in range(_STALE_REPLIES):  # a killed program may have left a reply behind
            fields = [field.strip() for field in self._reply("*IDN?").split(",")]
            if len(fields) == 4 and fields[0][:1].isalpha():
                break
        if len(fields) != 4 or fields[1] not in _OVERHEADS_S:
            raise DeviceError(
                f"The instrument is a {' '.join(fields[:2])[:60]}, which is not supported",
                f"set `address` to a Keysight {', '.join(_OVERHEADS_S)}, or choose `driver: visa-meter`",
            )
        return fields[1:]

    def _check_speed(self) -> None:
        """Refuse a meter that is slower than assumed. It would serve triggers late, and so blur the patterns."""
        samples = math.ceil(_SPEED_TEST_S / self.sample_s)
        for _ in range(3):  # the computer may have been busy
            self._begin(Burst(None, 0.0, samples))
            began_s = self._clock.now()
            self._clock.sleep(samples * self.sample_s + _LINK_S)
            elapsed_s = self._clock.now() - began_s
            done = self._number("DATA:POIN?")
            self._set("ABOR")
            if done >= samples:
                return
        needed_s = 1.1 * elapsed_s / max(done, 1) - self.settings.nplc / self.settings.mains_hz
        raise DeviceError(
            f"The meter took {done:g} samples in the time for {samples}",
            f"check `mains_hz`, or set `overhead_s: {needed_s:.2g}`",
        )

    def _busy_s(self, settle_s: float, samples: int) -> float:
        """Allow for a meter that repeats the trigger delay before every sample."""
        return samples * (settle_s + self.sample_s)

    def _begin(self, burst: Burst) -> None:
        for command in (
            "ABOR",
            "TRIG:SOUR EXT" if burst.triggers else "TRIG:SOUR IMM",
            f"TRIG:DEL {burst.settle_s:.6f}",
            f"SAMP:COUN {burst.samples}",
            f"TRIG:COUN {burst.triggers or 1}",
            "INIT",
        ):
            self._set(command)

    def _fetch(self) -> NDArray[np.float64]:
        try:
            volts = parse_block(self._query("R?"))
        except ValueError as error:
            raise DeviceError(
                f"The meter's readings are {error}", "check its cable, and close other programs that use it"
            ) from error
        if np.any(volts == _NO_DATA):
            raise TriggerError("The meter sent its mark for a missing reading", "close other programs that use it")
        return volts[:, None]

    def _end(self) -> None:
        overflowed = int(self._number("STAT:QUES:COND?")) & _MEMORY_OVERFLOW
        self._set("ABOR")
        if overflowed:
            raise TriggerError(
                "The meter's memory overflowed before the computer had emptied it",
                "take fewer `samples` with a larger `nplc`, or close other programs",
            )

    def _set(self, command: str) -> None:
        """Send a command and read the error queue, since a refusal is silent. The reply shows that it is done."""
        self._transport.write(command)
        error = self._query("SYST:ERR?")
        if not error.startswith(("+0,", "0,")):
            self._transport.write("*CLS")
            remedy = _REMEDIES.get(command.partition(" ")[0], "check the settings against its manual")
            raise DeviceError(f"The meter refused {command} ({error[:80]})", remedy)

    def _query(self, query: str) -> str:
        self._transport.write(query)
        return self._reply(query)

    def _number(self, query: str) -> float:
        reply = self._query(query)
        if not re.fullmatch(r"[-+]?\d+\.?\d*(E[-+]?\d\d?)?", reply):
            raise DeviceError(f"The meter answered {query} with {reply[:40]!r}", "close other programs that use it")
        return float(reply)

    def _reply(self, query: str) -> str:
        reply = self._transport.read()
        if reply is not None:
            return reply.decode("latin-1").removesuffix("\n").removesuffix("\r")
        self._transport.write("SYST:ERR?")  # a refused query gets no reply, only an entry in the error queue
        queued = (self._transport.read() or b"+0,").decode("latin-1").strip()
        reason = "" if queued.startswith("+0,") else f" ({queued[:80]})"
        raise DeviceError(
            f"The meter gave no complete answer to {query}{reason}",
            "check its cable and `address`, or raise `timeout_s`",
        )

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [partial(self._transport.write, "ABOR"), self._transport.close]


def parse_block(reply: str) -> NDArray[np.float64]:
    """Read ``#``, a digit d, d digits of length, and a list of numbers. A `ValueError` says what else it is."""
    head = re.match(r"#([1-9])", reply)
    digits = int(head[1]) if head else 0
    length = reply[2 : 2 + digits]
    if not length.isdecimal():
        raise ValueError("not a block")
    payload = reply[2 + digits :]
    if not re.fullmatch(r"[-+.,0-9E]*", payload):
        raise ValueError("binary or garbled, where text was asked for")
    if len(payload) != int(length):
        raise ValueError(f"cut: {len(payload)} of {int(length)} characters came")
    try:
        return np.array(payload.split(",") if payload else [], np.float64)
    except ValueError:
        raise ValueError("garbled") from None
