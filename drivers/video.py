"""A DMD on one of the computer's video outputs, which shows the 24 bits of each pixel as 24 binary planes."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.drivers import dlpc900_protocol as protocol
from codedlight.drivers.contracts import Placement
from codedlight.drivers.dlpc900 import BoardSettings
from codedlight.drivers.dlpc900_hid import HidTransport
from codedlight.drivers.dlpc900_protocol import ReportTransport
from codedlight.drivers.dlpc900_usb import UsbTransport
from codedlight.drivers.frame_by_frame import FrameByFrame
from codedlight.drivers.idle_timer import IdlingModulator
from codedlight.drivers.screen import ScreenTransport
from codedlight.drivers.screen_window import Window
from codedlight.drivers.usb_ids import UsbId
from codedlight.errors import DeviceError
from codedlight.extras import import_extra

PLANES = 24
_UNMEASURED_LATENCY_S = 0.25


class VideoSettings(BoardSettings):
    """The settings that every DMD on a video output has."""

    display: int = Field(1, ge=0, description="Which display the board is, from 0. One of another size is refused.")
    refresh_hz: float | None = Field(
        None,
        ge=20,
        le=120,
        description="By default what the display reports. The planes are timed for 1 Hz more, since systems report "
        "whole hertz.",
    )
    usb: Literal["pyusb", "hid"] = Field(
        "pyusb", description="The library through which commands are sent. Choose `hid` on Windows and macOS."
    )
    stream: bool = Field(
        True, description="`false` shows one pattern at a time, as a screen does, to a detector of any speed."
    )


class VideoPort:
    """The transport of such a board: its USB pipe, and the means to cover its display with a window."""

    def __init__(self, usb: ReportTransport, open_window: Callable[[], ScreenTransport]) -> None:
        self.usb = usb
        self.open_window = open_window


def open_port(controller: UsbId, settings: VideoSettings) -> VideoPort:
    """Open the USB pipe to a real board. The window comes later, as a sleeping receiver is no display."""
    usb: ReportTransport
    if settings.usb == "hid":
        usb = HidTransport(import_extra("hid"), settings, controller)
    else:
        usb = UsbTransport(settings.board, settings.timeout_s, controller)
    return VideoPort(usb, lambda: Window(settings.display, in_step=True))


class Table(NamedTuple):
    """What the board does with each video frame. `leds` has red, green and blue in bits 0 to 2."""

    planes: int
    exposure_us: int
    leds: int


class VideoDmd(FrameByFrame, IdlingModulator):
    """As a plain modulator it shows one pattern in all planes of a frame.

    To stream, call `run`, then `present` for each frame, and then `stop`. The board plays whichever frame it has and
    triggers without end, so the caller must find out from the readings what was shown.

    Attributes
    ----------
    frame_s : float
        The shortest that a frame may be. A system reports whole hertz, and may have rounded down.
    """

    capacity = 2068  # each block costs the video's delay, so they are large: 1,024 pairs and their references
    leds = tuple(protocol.LEDS)
    latency_s = _UNMEASURED_LATENCY_S
    latency_known = False
    trigger_gap_s = math.inf
    """How long the trigger is low between two planes, if that is less than half of their time."""
    settings: VideoSettings

    _frame_end_us = 0  # the part of a frame that no plane can use
    _ends_at_s: float | None
    _table: Table | None = None  # that the board holds
    _table_outdated: bool
    _window: ScreenTransport | None = None
    _picture = np.zeros((1, 1), np.uint32), Placement(0, 0, (1, 1))  # that the window holds
    _due_s = -math.inf  # before which the next frame is not presented

    @abstractmethod
    def _send_table(self, table: Table) -> None: ...

    @abstractmethod
    def _start_sequence(self) -> None: ...

    @abstractmethod
    def _halt(self) -> None: ...

    @abstractmethod
    def require_sound(self) -> None:
        """Raise `DeviceError` if the board reports a fault."""

    def _cover_display(self, port: VideoPort) -> None:
        settings = self.settings
        self._window = window = port.open_window()
        rows, columns = window.shape
        if (rows, columns) != self.shape:
            raise DeviceError(
                f"Display {settings.display} has {rows} x {columns} pixels, and the DMD {self.shape[0]} x "
                f"{self.shape[1]} mirrors",
                "set `display` to the board's number, and give that display the DMD's own size",
            )
        self.refresh_hz = settings.refresh_hz or window.refresh_hz
        if not self.refresh_hz:
            raise DeviceError(f"Display {settings.display} does not report its refresh rate", "set `refresh_hz`")
        self.min_dwell_s = 1 / self.refresh_hz
        self.frame_s = 1 / (self.refresh_hz + 1)
        self.speed_settings = {"refresh_hz": self.refresh_hz}

    def dwell_with(self, planes: int) -> float:
        """Return the seconds for which each of so many `planes` is shown. Together they fill a frame."""
        return (math.floor(self.frame_s * 1e6) - self._frame_end_us) // planes / 1e6

    def planes_for(self, dwell_s: float) -> int:
        """Return how many planes of at least `dwell_s` a frame holds."""
        return sum(self.dwell_with(planes) >= dwell_s for planes in range(1, PLANES + 1))

    def run(self, planes: int, duration_s: float, led: str | None = None) -> None:
        """Have the board play each frame from the next one on, with a trigger for each plane.

        Parameters
        ----------
        planes : int
            How many of a frame's planes to show. Which bits of a pixel those are depends on the board's wiring.
        duration_s : float
            For how long it is needed. Some time after that the mirrors go idle, unless `stop` came first.
        led : str, optional
            One of `leds`. By default the one in the settings.
        """
        leds = protocol.led_bits(self.identity["model"], self.settings.led if led is None else led)
        table = Table(planes, round(self.dwell_with(planes) * 1e6), leds)
        with self._in_use():
            if table != self._table or self._table_outdated:
                self._halt()
                self._table = None
                self._send_table(table)
                self._table = table
                self._table_outdated = False
            stopped = self._ends_at_s is None
            self._ends_at_s = self._clock.now() + duration_s
            if stopped:
                self._start_sequence()

    def present(self, pixels: NDArray[np.uint32], placement: Placement) -> None:
        """Hand over the next frame, and wait for its turn.

        Parameters
        ----------
        pixels : ndarray, shape (height, width)
            Red is in bits 0 to 7, green in 8 to 15 and blue in 16 to 23.
        placement : Placement
            The rest of the frame is black.
        """
        self._require_open()
        assert self._window is not None
        rgb = np.ascontiguousarray(pixels, "<u4").view(np.uint8).reshape(*pixels.shape, 4)[..., :3]
        # A window that waits for the refresh is never held up here. One that does not would lose nearly every frame.
        self._clock.sleep(self._due_s - self._clock.now())
        self._due_s = max(self._due_s + self.frame_s, self._clock.now())
        self._window.present(rgb, placement)
        self._picture = pixels, placement

    def holds(self, pixels: NDArray[np.uint32], placement: Placement) -> bool:
        """Return whether the window holds these `pixels` at this `placement`. It opens black."""
        held, place = self._picture
        return not (held.any() or pixels.any()) or (place == placement and np.array_equal(held, pixels))

    def _present(self, frame: NDArray[np.bool_], placement: Placement, duration_s: float, led: str | None) -> None:
        self.run(PLANES, self.latency_s + duration_s, led)
        self.present(frame * np.uint32(2**PLANES - 1), placement)

    def get_ready(self) -> None:
        with self._in_use():
            pass

    def stop(self) -> None:
        self._started_s = None
        self._halt()

    def _close_window(self) -> None:
        if self._window is not None:
            self._window.close()
