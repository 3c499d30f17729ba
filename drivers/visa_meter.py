"""Any meter that answers a query with a number, and the set-up lines of Thorlabs' and Keithley's."""

import math
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.instrument import Instrument, InstrumentSettings
from codedlight.drivers.text_lines import Columns, Command, Commands, Line
from codedlight.drivers.vendor_files import LOADS_CODE
from codedlight.drivers.visa import ScpiTransport, VisaTransport
from codedlight.errors import ConfigError, DeviceError
from codedlight.readings import Values

_NOT_A_NUMBER = 9.91e37
_STALE_REPLIES = 3
_CHECK = "check its cable, `address` and `query`, or raise `timeout_s`"


class VisaMeterSettings(InstrumentSettings):
    """The bench file's entry for any meter."""

    driver: str = "visa-meter"
    address: str | None = Field(None, description="The VISA resource name. A simulated device needs none.")
    visa_library: Annotated[str, LOADS_CODE] = Field(
        "", exclude=True, description="`@py` for PyVISA-py, or the file of a VISA library. By default PyVISA chooses."
    )
    timeout_s: float = Field(5.0, gt=0, description="The longest wait for an answer.")
    setup: Commands = Field(
        (),
        description="Lines that are sent once, on opening. None may have an answer. One that the meter refuses is an "
        "error.",
    )
    query: Command = Field(
        "READ?",
        min_length=1,
        description="The line that asks for a reading. It must take a new one, which `FETC?` does not.",
    )
    columns: Columns = Field(
        (),
        description="The numbers of the answer that are the light, by their places from 1. By default the only number.",
    )
    scpi: bool = Field(
        True, description="`false` for an instrument without `*IDN?`, `*CLS` and the error queue `SYST:ERR?`."
    )

    def commands(self) -> tuple[str, ...]:
        """The lines that set the meter up."""
        return self.setup

    def read_back(self) -> dict[str, float]:
        """The queries that must give these values once it is set up."""
        return {}


class Pm100Settings(VisaMeterSettings):
    """The entry for a Thorlabs PM100D, PM100A or PM100USB. What is left out stays as it is set on the meter."""

    driver: Literal["pm100"] = "pm100"
    query: Command = Field("MEAS:POW?", description="The line that takes a new reading and asks for it.")
    unit: str = Field("watt", exclude=True, description="What reports call the unit of a reading.")
    wavelength_nm: PositiveFloat | None = Field(
        None, description="The wavelength of the light. It is read back from the meter."
    )
    range_w: PositiveFloat | None = Field(None, description="A fixed range, which spares the pauses of a changing one.")

    def commands(self) -> tuple[str, ...]:
        wavelength = [f"SENS:CORR:WAV {self.wavelength_nm:g}"] if self.wavelength_nm else []
        fixed = ["SENS:POW:RANG:AUTO OFF", f"SENS:POW:RANG:UPP {self.range_w:g}"] if self.range_w else []
        return (*wavelength, *fixed, *self.setup)

    def read_back(self) -> dict[str, float]:
        """A wavelength beyond the sensor's range leaves the old one in force."""
        return {"SENS:CORR:WAV?": self.wavelength_nm} if self.wavelength_nm else {}


class KeithleySettings(VisaMeterSettings):
    """The entry for a Keithley 2000 or 2100 behind a photodiode's amplifier. It is reset, and set to DC volts."""

    driver: Literal["keithley"] = "keithley"
    query: Command = Field(":READ?", description="The line that takes a new reading and asks for it.")
    unit: str = Field("volt", exclude=True, description="What reports call the unit of a reading.")
    range_v: float = Field(10.0, gt=0, le=1000, description="The input range.")
    nplc: float = Field(1.0, ge=0.01, le=10, description="Each sample's integration time, in mains cycles.")

    def commands(self) -> tuple[str, ...]:
        fixed = ":SENS:VOLT:RANG:AUTO 0", f":SENS:VOLT:RANG {self.range_v:g}"
        return ("*RST", ":CONF:VOLT:DC", *fixed, f":SENS:VOLT:NPLC {self.nplc:g}", *self.setup)


def open_transport(settings: VisaMeterSettings) -> ScpiTransport:
    """Open the link to a real meter."""
    if not settings.address:
        raise ConfigError("The meter has no `address`", "set its VISA name, or `simulated: true`")
    return VisaTransport(settings.address, settings.visa_library, settings.timeout_s)


class VisaMeter(Instrument):
    """Sends one query for each sample."""

    noun = "The meter"

    def __init__(self, transport: ScpiTransport, settings: VisaMeterSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(settings, clock)
        self.settings = settings
        self._transport = transport
        with self._opening():
            identity = self._identify() if settings.scpi else {"model": "meter"}
            for command in settings.commands():
                self._set(command)
            for query, wanted in settings.read_back().items():
                answer = self._ask(query)
                if not any(math.isclose(number, wanted, rel_tol=0.01) for number in answer.numbers):
                    raise ConfigError(
                        f"The meter answers {query} with {answer.quoted}, not {wanted:g}", "set a value that it has"
                    )
            self._get_acquainted(identity)

    def _identify(self) -> dict[str, str]:
        self._transport.write("*CLS")
        self._transport.write("*IDN?")
        for _ in range(_STALE_REPLIES):  # a killed program may have left a reading behind
            answer = self._answer("*IDN?")
            if answer.text[:1].isalpha():
                fields = [field.strip() for field in answer.text.split(",", 3)]
                return dict(zip(("maker", "model", "serial", "firmware"), fields, strict=False))
        raise DeviceError(f"The meter answers *IDN? with {answer.quoted}", "set `scpi: false` if it has no name")

    def _set(self, command: str) -> None:
        """A refusal is silent, so the error queue is read."""
        self._transport.write(command)
        if self.settings.scpi and (error := self._ask("SYST:ERR?")).numbers[:1] != (0,):
            raise ConfigError(f"The meter refused {command!r} ({error.quoted})", "check the line against its manual")

    def _ask(self, query: str) -> Line:
        self._transport.write(query)
        return self._answer(query)

    def _answer(self, query: str) -> Line:
        answer = self._transport.read()
        if answer is None:
            raise DeviceError(f"The meter does not answer {query!r}", _CHECK)
        return Line.of(answer)

    def _sample(self) -> Values:
        answer = self._ask(self.settings.query)
        found = list(answer.chosen(self.settings.columns).values())
        if len(found) < max(len(self.settings.columns), 1) or _NOT_A_NUMBER in found:
            raise DeviceError(
                f"The meter answered {self.settings.query!r} with {answer.quoted}, which is no reading",
                "check `query`, `columns` and its sensor",
            )
        return np.array(found)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]
