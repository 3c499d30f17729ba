"""A user's plain functions as a detector, a modulator or a pair of motors."""

import reprlib
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field, PositiveInt
from pydantic.json_schema import SkipJsonSchema

from codedlight.config.base import Settings
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Placement
from codedlight.drivers.frame_by_frame import Block, FrameByFrame
from codedlight.drivers.instrument import Instrument, InstrumentSettings
from codedlight.drivers.motor import Motor
from codedlight.errors import ConfigError, DeviceError, InputError
from codedlight.readings import Values

FUNCTIONS: dict[str, Callable[..., object]] = {}
"""The functions that a bench file may name. Only a script or a plugin puts any here."""
_RETURN_NUMBERS = "have it return a number or a 1-D array of numbers"


class FunctionTransport(Protocol):
    """Calls the function. Failures are raised as `DeviceError`."""

    def read(self) -> Values: ...

    def show(self, frame: NDArray[np.bool_], /) -> None: ...

    def move(self, x: float, y: float, /) -> None: ...


class UserFunction:
    """A function, with whatever goes wrong in it turned into a `DeviceError` that names it."""

    def __init__(self, function: Callable[..., object], name: str) -> None:
        self._function = function
        self._name = name

    def read(self) -> Values:
        given = self._called()
        try:
            values = np.ma.asarray(given)
        except (ValueError, TypeError, RuntimeError):  # a ragged list, or a tensor that is not in main memory
            values = np.ma.asarray(None)
        if values.dtype.kind not in "iuf" or not values.size:
            raise DeviceError(f"The function `{self._name}` returned {reprlib.repr(given)}", _RETURN_NUMBERS)
        if values.squeeze().ndim > 1:
            raise DeviceError(
                f"The function `{self._name}` returned an array of shape {values.shape}",
                f"{_RETURN_NUMBERS}, such as the sum of a camera's frame",
            )
        numbers: Values = np.ma.filled(values.astype(np.float64), np.nan).flatten()
        if not np.isfinite(numbers).all():
            raise DeviceError(
                f"The function `{self._name}` returned {numbers[~np.isfinite(numbers)][0]}",
                "check the instrument's range and its cable",
            )
        return numbers

    def show(self, frame: NDArray[np.bool_]) -> None:
        self._called(frame)

    def move(self, x: float, y: float) -> None:
        self._called(x, y)

    def _called(self, *arguments: object) -> Any:
        try:
            return self._function(*arguments)
        except Exception as error:
            calls = traceback.extract_tb(error.__traceback__)[1:]
            place = f" in line {calls[0].lineno} of {Path(calls[0].filename).name}" if calls else ""
            remedy = "correct it, or check its instrument"
            if not calls and isinstance(error, TypeError):
                remedy = f"it is called as `{self._name}({('', 'frame', 'x, y')[len(arguments)]})`"
            raise DeviceError(f"The function `{self._name}` raised {error!r}{place}", remedy) from error


class FunctionSettings(Settings):
    """What the bench file's entry for any function has. `given` can come only from `Bench.open`, never from a file."""

    model_config = ConfigDict(arbitrary_types_allowed=True)
    driver: Literal["function"] = "function"
    simulated: bool = False
    name: str
    given: SkipJsonSchema[UserFunction | None] = Field(None, exclude=True)


class ReadSettings(FunctionSettings, InstrumentSettings):
    """The entry for a function that is a detector."""

    name: str = Field("read", description="The function's name in a plugin, or as it was registered.")
    simulated_values: PositiveInt = Field(1, exclude=True, description="How many values its emulator gives.")


class ShowSettings(FunctionSettings):
    """The entry for a function that is a modulator."""

    name: str = Field("show", description="The function's name in a plugin, or as it was registered.")
    size: tuple[PositiveInt, PositiveInt] = Field(
        (64, 64), exclude=True, description="Of a frame. It is filled in from `region`."
    )
    latency_s: float | None = Field(
        None, ge=0, le=10, description="From the function's return to a fresh reading. By default it is measured."
    )
    refresh_hz: float | None = Field(
        None, ge=10, le=1000, description="The rate at which its light flickers, if it does."
    )


class MoveSettings(FunctionSettings):
    """The entry for a function that moves motors."""

    name: str = Field("move", description="The function's name in a plugin, or as it was registered.")


def open_transport(settings: FunctionSettings) -> FunctionTransport:
    """Find the function among those that were offered. A name is never imported or evaluated."""
    if settings.given:
        return settings.given
    if settings.name not in FUNCTIONS:
        offered = f"; there is only {', '.join(FUNCTIONS)}" if FUNCTIONS else ""
        raise ConfigError(
            f"The bench file names a function `{settings.name}`, which nothing has offered{offered}. A bench file "
            "runs no code by itself",
            "give a command its file as `plugin=FILE.py`, or in Python pass it to `Bench.open`",
        )
    return UserFunction(FUNCTIONS[settings.name], settings.name)


class FunctionDetector(Instrument):
    """Calls ``read()`` for each sample. It returns a number, or a 1-D array of them, in any unit."""

    known_at_a_desk = False

    def __init__(self, transport: FunctionTransport, settings: ReadSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        super().__init__(settings, clock)
        self.noun = f"The function `{settings.name}`"
        self._transport = transport
        with self._opening():
            self._get_acquainted({"model": "function", "name": settings.name})
        self.speed_settings = {**self.speed_settings, "simulated_values": self._size}

    def _sample(self) -> Values:
        return self._transport.read()

    def _closing_steps(self) -> list[Callable[[], object]]:
        return []


class FunctionModulator(FrameByFrame):
    """Calls ``show(frame)`` with the booleans of each frame, which stays until the next. Its last frame is black."""

    capacity = 400
    min_dwell_s = 1e-6
    leds = ()
    rehearsable = False

    def __init__(self, transport: FunctionTransport, settings: ShowSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.shape = settings.size
        self.refresh_hz = settings.refresh_hz or 0.0
        self.latency_s = settings.latency_s or 0.0
        self.latency_known = settings.latency_s is not None
        # A function may stretch a frame of another size, so its pixels need not lie where these do.
        self.identity = {"model": "function", "name": settings.name, "frame": "x".join(map(str, self.shape))}
        self._transport = transport
        self._clock = clock
        self._lit = False
        with self._opening():
            began_s = clock.now()
            self._transport.show(np.zeros(self.shape, np.bool_))
            self._show_s = clock.now() - began_s

    def upload_cost(self, prepared: object) -> tuple[int, float]:
        assert isinstance(prepared, Block)
        return 0, len(prepared.frames) * self._show_s

    def load(self, prepared: object, dwell_s: float, led: str | None = None) -> None:
        _refuse(led)
        super().load(prepared, dwell_s)

    def stop(self) -> None:
        self._require_open()
        self._started_s = None
        if self._lit:
            self._transport.show(np.zeros(self.shape, np.bool_))
            self._lit = False

    def _present(self, frame: NDArray[np.bool_], placement: Placement, duration_s: float, led: str | None) -> None:
        """`duration_s` is ignored, as a function has no timer."""
        self._require_open()
        _refuse(led)
        whole = np.zeros(self.shape, np.bool_)
        rows, columns = placement.pitch
        whole[placement.region(frame.shape, self.shape)] = frame.repeat(rows, 0).repeat(columns, 1)
        self._lit = True
        self._transport.show(whole)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self.stop]


def _refuse(led: str | None) -> None:
    if led is not None:
        raise InputError(f"A function cannot switch the light {led!r}", "leave `led` out")


class FunctionMotor(Motor):
    """Calls ``move(x, y)`` for each position."""

    rehearsable = False

    def __init__(self, transport: FunctionTransport, settings: MoveSettings) -> None:
        self._transport = transport
        with self._opening():
            self.identity = {"model": "function", "name": settings.name}

    def _move_to(self, x: float, y: float) -> None:
        self._transport.move(x, y)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return []
