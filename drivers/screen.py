"""A monitor or a projector as a modulator."""

from collections.abc import Callable
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from codedlight.config.base import Settings
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Led, Placement, centred
from codedlight.drivers.frame_by_frame import FrameByFrame
from codedlight.drivers.screen_window import Window
from codedlight.errors import DeviceError, InputError

_COLOURS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255), "white": (255, 255, 255)}
_UNMEASURED_LATENCY_S = 0.5


class ScreenSettings(Settings):
    """The bench file's entry for a monitor or a projector."""

    driver: Literal["screen"] = "screen"
    simulated: bool = False
    display: int = Field(
        0, ge=0, description="Which display, from 0. The window covers it, so keep the terminal on another."
    )
    led: Led = Field(
        "white", description="The colour of a pixel that is on. With `colour: leds`, red, green and blue take turns."
    )
    latency_s: float | None = Field(
        None,
        ge=0,
        le=10,
        description="From a new picture to a fresh reading. By default it is measured. A given value is checked with "
        "eight flashes.",
    )
    refresh_hz: float | None = Field(
        None, ge=10, le=1000, description="Needed only where the display does not report its refresh rate."
    )


class ScreenTransport(Protocol):
    """A full-screen window. Failures are raised as `DeviceError`."""

    shape: tuple[int, int]
    refresh_hz: float
    """Zero if the display does not say."""

    def present(self, rgb: NDArray[np.uint8], placement: Placement, /) -> None:
        """Show a picture (height, width, 3) that is known to fit, black outside it, and return at once."""

    def close(self) -> None:
        """Give the display back, until the next picture if there is one."""


def open_transport(settings: ScreenSettings) -> ScreenTransport:
    """Cover a real display with a black window."""
    return Window(settings.display)


class Screen(FrameByFrame):
    """Shows patterns and pictures pixel for pixel. It sends no triggers, and holds a picture until the next.

    Attributes
    ----------
    latency_s : float
        How long after `show` or `display` a reading is fresh. Unless the settings give it, it is a cautious guess
        until the pipeline has measured it.
    """

    capacity = 400
    leds = tuple(_COLOURS)
    shows_grey = True

    def __init__(self, transport: ScreenTransport, settings: ScreenSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        self._clock = clock
        with self._opening():
            self.shape = transport.shape
            self.refresh_hz = settings.refresh_hz or transport.refresh_hz
            if not self.refresh_hz:
                raise DeviceError(f"Display {settings.display} does not report its refresh rate", "set `refresh_hz`")
            self.min_dwell_s = 1 / self.refresh_hz
            self.latency_s = _UNMEASURED_LATENCY_S if settings.latency_s is None else settings.latency_s
            self.latency_known = settings.latency_s is not None
            self.identity = {"model": "screen", "pixels": f"{self.shape[0]}x{self.shape[1]}"}

    def display(self, picture: ArrayLike, placement: Placement | None = None) -> None:
        """Show a uint8 picture, (height, width) or (height, width, 3), black outside it, and return at once."""
        self._require_open()
        levels = np.asarray(picture)
        if levels.dtype != np.uint8 or levels.ndim < 2 or levels.shape[2:] not in ((), (3,)) or not levels.size:
            raise InputError(
                f"The picture is {levels.dtype} of shape {levels.shape}",
                "give uint8 of shape (height, width) or (height, width, 3)",
            )
        placement = placement or centred(levels.shape, self.shape)
        placement.region(levels.shape, self.shape)
        rgb = np.broadcast_to(np.atleast_3d(levels), (*levels.shape[:2], 3))
        self._transport.present(rgb.copy(), placement)

    def show_grey(
        self, frame: ArrayLike, placement: Placement | None = None, duration_s: float = 10.0, led: str | None = None
    ) -> None:
        self._loaded = None
        self._started_s = None
        self.display(np.asarray(frame)[..., None] * (self._colour(led) > 0), placement)

    def stop(self) -> None:
        self._started_s = None
        self.display(np.zeros((1, 1), np.uint8))

    def step_aside(self) -> None:
        """Uncover the display until the next picture."""
        self._transport.close()

    def _present(self, frame: NDArray[np.bool_], placement: Placement, duration_s: float, led: str | None) -> None:
        """A screen has no timer, and needs none."""
        self.display(frame[:, :, None] * self._colour(led), placement)

    def _colour(self, led: str | None) -> NDArray[np.uint8]:
        colour = _COLOURS.get(self.settings.led if led is None else led)
        if colour is None:
            raise InputError(f"The screen has no colour {led!r}", f"choose one of {', '.join(_COLOURS)}")
        return np.array(colour, np.uint8)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]
