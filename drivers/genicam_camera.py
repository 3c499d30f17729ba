"""An area camera that is set up through GenICam's standard features, whichever library reaches it."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.config.base import FrameSize, Settings
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.pylon_device import LINEAR, PylonTransport, set_exposure, set_where_offered
from codedlight.errors import CaptureError, DeviceError

_FILTERS = {"Mono": "", "BayerRG": "RGGB", "BayerGR": "GRBG", "BayerGB": "GBRG", "BayerBG": "BGGR"}
_RAW = re.compile(rf"({'|'.join(_FILTERS)})(8|10|12|14|16)(p|Packed)?")
_DEMOSAICED = re.compile(r"(RGBa?|BGRa?)8(Packed)?")
_NO_OFFSET_OR_FLIP = {
    "CenterX": False,
    "CenterY": False,
    "OffsetX": 0,
    "OffsetY": 0,
    "ReverseX": False,
    "ReverseY": False,
}
_TRIES = 3


class Layout(NamedTuple):
    """What a pixel format holds. `colours` is the order within a demosaiced pixel, such as ``BGRa``, or empty."""

    bits: int
    bayer: str = ""
    colours: str = ""
    packed: bool = False


def layout_of(pixel_format: str) -> Layout | None:
    """Return None for a format that is not read here, such as YUV."""
    if raw := _RAW.fullmatch(pixel_format):
        return Layout(int(raw[2]), _FILTERS[raw[1]], packed=bool(raw[3]))
    demosaiced = _DEMOSAICED.fullmatch(pixel_format)
    return Layout(8, colours=demosaiced[1]) if demosaiced else None


class FrameSettings(Settings):
    """How a GenICam camera takes its frames."""

    pixel_format: str | None = Field(
        None,
        description="The camera's own name, such as `Mono12`, `BayerRG12`, `RGB8` or `BGR8`, but no packed format. By "
        "default its deepest raw one.",
    )
    exposure_s: float = Field(
        0.05, gt=0, le=60, description="The exposure of a frame. With a screen, best a whole number of its frames."
    )
    gain_db: float | None = Field(None, description="The gain. By default the camera's own setting is left.")
    size: FrameSize | None = Field(None, description="Rows and columns from the sensor's corner; by default all.")
    timeout_s: float = Field(2.0, gt=0, description="How long to wait for a frame beyond its exposure.")


class GenICamCamera(AreaCamera):
    """Exposes each frame on a software trigger, so that none waits in a queue while the scene changes.

    A camera without a trigger has its stream started anew for each frame.
    """

    def __init__(self, transport: PylonTransport, settings: FrameSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        with self._opening():
            self.identity = transport.identity
            set_where_offered(transport, _NO_OFFSET_OR_FLIP)  # each of them can change which colour comes first
            self._set_format(settings.pixel_format or self._deepest_format())
            self.shape = settings.size or (transport.get("HeightMax"), transport.get("WidthMax"))
            transport.set("Height", self.shape[0])
            transport.set("Width", self.shape[1])
            self._set_controls()
            set_where_offered(transport, {"AcquisitionMode": "Continuous", "TriggerSelector": "FrameStart"})
            self._triggered = transport.writable("TriggerMode")
            if self._triggered:
                transport.set("TriggerMode", "On")
                transport.set("TriggerSource", "Software")
            transport.start()
        self._frame_pending = False

    def _deepest_format(self) -> str:
        """A colour camera offers mono frames too, but those are processed."""
        offered = self._transport.choices("PixelFormat")
        usable = {name: layout for name in offered if (layout := layout_of(name)) and not layout.packed}
        if not usable:
            raise DeviceError(f"The camera offers only {', '.join(offered)}", "choose one with a mono or a raw format")
        return max(usable, key=lambda name: (bool(usable[name].bayer), not usable[name].colours, usable[name].bits))

    def _set_format(self, pixel_format: str) -> None:
        layout = layout_of(pixel_format)
        assert layout is not None
        self._transport.set("PixelFormat", pixel_format)
        self.bayer = layout.bayer
        self.rgb = bool(layout.colours)
        self.linear = not self.rgb  # not every maker lets its colour processing be switched off
        self.full_scale = 2**layout.bits - 1
        self._red_green_blue = [layout.colours.find(colour) for colour in "RGB"]

    def _set_controls(self) -> None:
        set_where_offered(self._transport, LINEAR)
        self.exposure_s = set_exposure(self._transport, self.settings.exposure_s)
        if self.settings.gain_db is not None:
            self._transport.set("Gain", self.settings.gain_db)

    def grab(self) -> NDArray[np.uint16]:
        """Return a fresh frame. One that arrives incomplete is taken again."""
        self._require_open()
        for _ in range(_TRIES - 1):
            with suppress(CaptureError):
                return self._grab()
        return self._grab()

    def set_exposure(self, exposure_s: float) -> None:
        self._require_open()
        self.exposure_s = set_exposure(self._transport, exposure_s)

    def _grab(self) -> NDArray[np.uint16]:
        # After a time-out or an interrupt, a late frame could be mistaken for the next.
        if self._frame_pending or not self._triggered:
            self._transport.stop()
            self._transport.start()
        self._frame_pending = True
        if self._triggered:
            self._transport.trigger(self.settings.timeout_s)
        grabbed = self._transport.retrieve(self.exposure_s + self.settings.timeout_s)
        if grabbed is None:
            raise DeviceError("The camera sent no frame in time", "check its cable, or raise `timeout_s`")
        self._frame_pending = False
        pixels = grabbed.pixels[..., self._red_green_blue] if self.rgb else grabbed.pixels
        if pixels.shape != self.frame_shape:
            raise DeviceError(f"The camera sent a frame of {pixels.shape}, not {self.frame_shape}", "set `size` to it")
        return pixels.astype(np.uint16, copy=False)

    def _closing_steps(self) -> list[Callable[[], object]]:
        transport = self._transport
        return [transport.stop, lambda: set_where_offered(transport, {"TriggerMode": "Off"}), transport.close]
