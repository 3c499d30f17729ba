"""What every modulator promises."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.contracts.device import Device
from codedlight.drivers.contracts.placement import Placement, centred
from codedlight.errors import DeviceError, InputError

Led = Literal["red", "green", "blue", "white"]
MAX_SHOW_S = 36_000.0


class Modulator(Device):
    """Shows binary patterns, in blocks of up to `capacity`."""

    shape: tuple[int, int]
    """Rows and columns of mirrors."""
    capacity: int
    """The most patterns in one load."""
    memory = 0
    """How many patterns it can hold, where that is more than its `capacity`."""
    min_dwell_s: float
    leds: tuple[str, ...]
    """The lights that it can switch."""
    sends_triggers = True
    """Whether a trigger goes out with each pattern of a block."""
    refresh_hz = 0.0
    """The rate at which its light flickers, so that a reading should span whole periods; zero for a steady light."""
    latency_s = 0.0
    """From the return of `show` until a reading is fresh."""
    latency_known = True
    """False while `latency_s` is only a guess, which the pipeline then replaces by a measurement."""
    inverts = False
    """Whether `invert` can show the loaded block's complements."""
    shows_grey = False
    """Whether it has `show_grey`."""
    parking_s = 0.0
    """How long `park` takes."""
    only_shape: tuple[int, int] | None = None
    """The `shape` of every such device, if it has but one. A virtual bench gets that many mirrors."""

    def prepare(self, frames: ArrayLike, placement: Placement | None = None) -> object:
        """Turn frames into what `load` sends. Touches no device, so a worker thread may call it.

        Parameters
        ----------
        frames : array, shape (n, height, width)
            Booleans, 0 and 1, or 0 and 255.
        placement : Placement, optional
            By default the centre of the array, at the largest square pitch.
        """
        states = _as_mirror_states(frames)
        if len(states) > self.capacity:
            raise InputError(f"{len(states)} frames exceed the {self.capacity} of one load", "split them or use `play`")
        placement = placement or centred(states.shape[1:], self.shape)
        placement.region(states.shape[1:], self.shape)
        return self._encode(states, placement)

    @abstractmethod
    def _encode(self, frames: NDArray[np.bool_], placement: Placement) -> object:
        """The device's form of frames that are known to fit."""

    @abstractmethod
    def load(self, prepared: object, dwell_s: float, led: str | None = None) -> None:
        """Upload a block of patterns. It replaces the loaded block.

        Parameters
        ----------
        prepared
            What `prepare` returned.
        dwell_s : float
            How long each pattern is shown.
        led : str, optional
            One of `leds`. By default the one in the settings.
        """

    @abstractmethod
    def start(self) -> None:
        """Play the loaded block once, and return at once. Calling it again replays the block without an upload."""

    @abstractmethod
    def wait(self) -> None:
        """Return when the block has played. Raises `DeviceError` if the device reports a fault."""

    @abstractmethod
    def stop(self) -> None:
        """Stop playing. The block stays loaded."""

    @abstractmethod
    def show(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        """Hold one frame without a trigger, and return at once. It replaces the loaded block.

        Parameters
        ----------
        frame : array, shape (height, width)
        placement, led
            As in `prepare` and `load`.
        duration_s : float
            How long the frame stays.
        """

    def show_grey(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        """Hold a `frame` of 8-bit values, to which the light need not be in proportion.

        `placement`, `duration_s` and `led` are as in `show`.
        """
        raise DeviceError(f"The {type(self).__name__} has no grey levels", "dither them")

    def invert(self, inverted: bool) -> None:
        """Show the complements of the loaded block, until the next `load`.

        Parameters
        ----------
        inverted : bool
            True flips every mirror, also those outside the frames. False shows the block as it was loaded.
        """
        raise DeviceError(f"The {type(self).__name__} cannot invert its patterns", "load the complements")

    def upload_cost(self, prepared: object) -> tuple[int, float]:
        """Return the bytes and the seconds that `load` needs for the block `prepared`, or zeros if negligible."""
        return 0, 0.0

    def inversion_cost(self, count: int) -> tuple[int, float]:
        """Return the bytes and the seconds that it takes to invert a loaded block of `count` patterns."""
        return 0, 0.0

    @contextmanager
    def whole_memory(self) -> Iterator[None]:
        """Within this ``with`` block `capacity` is all that the device holds, which a film needs."""
        usual = self.capacity
        self.capacity = max(usual, self.memory)
        try:
            yield
        finally:
            self.capacity = usual

    def get_ready(self) -> None:
        """Do now whatever would delay `start`, such as leaving idle mode. Call it before arming a detector."""

    def park(self) -> None:
        """Close the device, and return once its power may be switched off."""
        self.close()

    def play(
        self, frames: ArrayLike, dwell_s: float, placement: Placement | None = None, led: str | None = None
    ) -> None:
        """Show any number of frames once, in order, pausing for each upload. Returns after the last.

        Parameters
        ----------
        frames, placement
            As in `prepare`, but there may be more frames than `capacity`.
        dwell_s, led
            As in `load`.
        """
        states = _as_mirror_states(frames)
        for first in range(0, len(states), self.capacity):
            self.load(self.prepare(states[first : first + self.capacity], placement), dwell_s, led)
            self.start()
            self.wait()


def _as_mirror_states(frames: ArrayLike) -> NDArray[np.bool_]:
    values = np.asarray(frames)
    if values.ndim != 3 or values.size == 0:
        raise InputError(f"Frames have shape {values.shape}", "give (count, height, width), none of them zero")
    if values.dtype == np.bool_:
        return values
    if values.dtype.kind in "iuf":
        states = values != 0
        on = values.max()
        one_on_value = on in (1, 255) and np.array_equal(values == on, states)
        if one_on_value or not states.any():
            return states
    raise InputError("Frames hold values that are not mirror states", "give booleans, 0 and 1, or 0 and 255")
