"""A Basler colour camera as a source of raw Bayer frames."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, field_validator

from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.pylon_device import (
    LINEAR,
    PylonAddress,
    PylonTransport,
    open_transport,
    set_exposure,
    set_where_offered,
)
from codedlight.errors import CaptureError, DeviceError

__all__ = ["PylonCamera", "PylonSettings", "open_transport"]

_FILTERS = {"RG": "RGGB", "GR": "GRBG", "GB": "GBRG", "BG": "BGGR"}
_FORMAT = re.compile(r"Bayer(RG|GR|GB|BG)(10|12|16)(p|Packed)?")
_NO_OFFSET_OR_FLIP = {
    "CenterX": False,
    "CenterY": False,
    "OffsetX": 0,
    "OffsetY": 0,
    "ReverseX": False,
    "ReverseY": False,
}
_TRIES = 3


class PylonSettings(PylonAddress):
    """The bench file's entry for a Basler area camera."""

    driver: Literal["pylon"] = "pylon"
    pixel_format: str = Field("BayerBG10", description="The camera's own name for a raw format of 10 bits or more.")
    exposure_s: float = Field(0.05, gt=0, le=60, description="Best a whole number of the screen's frames.")
    gain_db: float | None = Field(None, description="By default the camera's own setting is left.")
    size: tuple[PositiveInt, PositiveInt] | None = Field(
        None, description="Rows and columns from the sensor's corner; by default all."
    )
    timeout_s: float = Field(2.0, gt=0, description="How long to wait for a frame beyond its exposure.")

    @field_validator("pixel_format")
    @classmethod
    def _check_raw(cls, name: str) -> str:
        if not _FORMAT.fullmatch(name):
            raise ValueError("8-bit and demosaiced frames will not do; choose a raw format such as BayerRG12")
        return name


class PylonCamera(AreaCamera):
    """Exposes each frame on a software trigger, so that none waits in a queue while the scene changes."""

    def __init__(self, transport: PylonTransport, settings: PylonSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        with self._opening():
            self.identity = transport.identity
            set_where_offered(transport, _NO_OFFSET_OR_FLIP)  # each of them can change which colour comes first
            transport.set("PixelFormat", settings.pixel_format)
            self.shape = settings.size or (transport.get("HeightMax"), transport.get("WidthMax"))
            transport.set("Height", self.shape[0])
            transport.set("Width", self.shape[1])
            set_where_offered(transport, LINEAR)
            self.exposure_s = set_exposure(transport, settings.exposure_s)
            if settings.gain_db is not None:
                transport.set("Gain", settings.gain_db)
            transport.set("TriggerSelector", "FrameStart")
            transport.set("TriggerMode", "On")
            transport.set("TriggerSource", "Software")
            transport.start()
        ((first_row, bits, _),) = _FORMAT.findall(settings.pixel_format)
        self.bayer = _FILTERS[first_row]
        self.full_scale = 2 ** int(bits) - 1
        self._frame_pending = False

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
        if self._frame_pending:  # after a time-out or an interrupt, a late frame could be mistaken for the next
            self._transport.stop()
            self._transport.start()
        self._frame_pending = True
        self._transport.trigger(self.settings.timeout_s)
        grabbed = self._transport.retrieve(self.exposure_s + self.settings.timeout_s)
        if grabbed is None:
            raise DeviceError("The camera sent no frame in time", "check its cable, or raise `timeout_s`")
        self._frame_pending = False
        if grabbed.pixels.shape != self.shape:
            raise DeviceError(
                f"The camera sent a frame of {grabbed.pixels.shape}, not {self.shape}", "set `size` to it"
            )
        return grabbed.pixels

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.stop, lambda: self._transport.set("TriggerMode", "Off"), self._transport.close]
