"""A Basler area camera as a source of raw frames, mono or Bayer."""

from typing import Literal

from pydantic import Field, field_validator

from codedlight.drivers.genicam_camera import FrameSettings, GenICamCamera, layout_of
from codedlight.drivers.pylon_device import PylonAddress, open_transport

__all__ = ["PylonCamera", "PylonSettings", "open_transport"]


class PylonSettings(PylonAddress, FrameSettings):
    """The bench file's entry for a Basler area camera."""

    driver: Literal["pylon"] = "pylon"
    pixel_format: str = Field(
        "BayerBG10",
        description="The camera's own name for a mono format, or a Bayer one of 10 bits or more, such as `Mono12` or "
        "`BayerRG12`.",
    )

    @field_validator("pixel_format")
    @classmethod
    def _check_raw(cls, name: str) -> str:
        layout = layout_of(name)
        if layout is None or layout.colours or (layout.bayer and layout.bits == 8):
            raise ValueError("8-bit and demosaiced colour frames will not do; choose one like BayerRG12 or Mono12")
        return name


class PylonCamera(GenICamCamera):
    """A GenICam camera, reached through Basler's own library."""
