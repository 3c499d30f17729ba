"""What a DLPC900 needs in every pattern mode: waking, idle mode, parking and closing."""

from collections.abc import Callable
from functools import partial

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers import dlpc900_setup as setup
from codedlight.drivers.contracts import Clock
from codedlight.drivers.dlpc900_protocol import Command, Link, Refused, ReportTransport
from codedlight.drivers.idle_timer import IdlingModulator


class Dlpc900Board(IdlingModulator):
    """A subclass calls `_wake` as it opens, and defines and starts the sequences."""

    parking_s = setup.PARKING_S

    def __init__(self, transport: ReportTransport, timeout_s: float, clock: Clock) -> None:
        super().__init__(clock)
        self._transport = transport
        self._timeout_s = timeout_s
        self._link = Link(transport)
        self._table_outdated = False
        self._ends_at_s: float | None = None  # while a block may be playing
        self._idle_since_s: float | None = None  # while the mirrors are idle
        self._lit = True  # whether the sequencer may switch the LEDs on
        self._uploading = False
        self._standby = False  # whether the board may be parking or parked

    def _wake(self, mode: bytes) -> None:
        """Bring the board from any state to this pattern `mode`."""
        self._leave_standby()
        self._dmd, firmware = setup.identify(self._link)
        self.shape = self._dmd.shape
        self.identity = {"model": "DLPC900", "dmd": self._dmd.name, "firmware": ".".join(map(str, firmware))}
        setup.check_memory(self._link)
        self._enter_mode(setup.stop_in_any_mode(self._link, self._clock), mode)
        setup.release_mirrors(self._link, self._clock, firmware, self._timeout_s)
        setup.reset_display(self._link, self._dmd)
        setup.check_status(self._link, self._dmd)
        self._idle_timer.in_use_until(self._clock.now())

    def _enter_mode(self, present: bytes, wanted: bytes) -> None:
        if present != wanted:
            self._link.write(Command.DISPLAY_MODE, wanted)

    def _leave_standby(self) -> None:
        """A board that is still parking refuses, and is left alone until it must have parked."""
        return_to_normal = partial(setup.returns_to_normal, self._link, self._clock, self._timeout_s)
        if return_to_normal():
            return
        self._standby = True
        self._clock.sleep(self.parking_s)
        if not return_to_normal():
            raise setup.stays_parked()
        self._standby = False

    def _enter_idle(self) -> None:
        if self._idle_since_s is None:
            self.stop()
        self._lit = False
        self._link.write(Command.LED_ENABLE, protocol.OFF)  # idle mode is reported to leave them on
        self._table_outdated = True  # the guide does not say that the table outlasts idle mode's own sequence
        try:
            self._link.write(Command.IDLE, protocol.ON)
        finally:  # the board may have obeyed though its reply was lost
            self._idle_since_s = self._clock.now()

    def _leave_idle(self) -> None:
        if self._idle_since_s is not None:
            self._clock.sleep(self._idle_since_s + setup.LEAST_IDLE_S - self._clock.now())
            self._link.write(Command.IDLE, protocol.OFF)
            self._idle_since_s = None
        if not self._lit:
            self._link.write(Command.LED_ENABLE, protocol.LEDS_BY_SEQUENCER)
            self._lit = True

    def _playing_until_s(self) -> float | None:
        return self._ends_at_s

    def _halt(self) -> None:
        """Stop the sequence, unless the mirrors are idle."""
        with self._exclusive():
            if self._idle_since_s is not None:
                return
            if self._ends_at_s is not None:
                self._idle_timer.in_use_until(self._clock.now())
            if self._uploading:
                self._link.resynchronise()
            self._link.write(Command.RUN, protocol.STOP)
            self._ends_at_s = None
            self._uploading = False

    def park(self) -> None:
        with self, self._exclusive():
            self.stop()
            self._leave_idle()
            self._link.write(Command.LED_ENABLE, protocol.OFF)
            self._standby = True  # the board may obey though its reply is lost
            try:
                self._link.write(Command.POWER, protocol.STANDBY)
            except Refused:
                self._standby = False
                raise
            self._idle_timer.cancel()
        self._clock.sleep(self.parking_s)

    def _closing_steps(self) -> list[Callable[[], object]]:
        if self._standby:  # the board now takes no command but the one that wakes it
            return [self._transport.close]
        return [
            self._link.resynchronise,
            partial(self._link.write, Command.LED_ENABLE, protocol.OFF),
            partial(self._link.write, Command.IDLE, protocol.ON),
            self._transport.close,
        ]
