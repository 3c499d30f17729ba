"""Any GenICam camera, through harvesters and the GenTL producer of the camera's maker."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from codedlight.drivers.genicam_camera import FrameSettings, GenICamCamera, layout_of
from codedlight.drivers.pylon_device import Feature, Grab
from codedlight.drivers.vendor_files import LOADS_CODE
from codedlight.errors import CaptureError, DeviceError
from codedlight.extras import import_extra

PRODUCER_PATH = "GENICAM_GENTL64_PATH"
"""The variable in which makers' installers list the folders of their producers."""
_LOCAL_LINKS = {"U3V", "USB3", "UVC", "CXP", "CL", "CLHS", "IIDC", "PCI", "Custom (Viky)"}  # the last is simulated
_LIMITS = {"HeightMax": "Height", "WidthMax": "Width"}
_BUFFERS = 3


class GenTlSettings(FrameSettings):
    """The bench file's entry for a GenICam camera."""

    driver: Literal["genicam"] = "genicam"
    simulated: bool = False
    producer: Annotated[str | None, LOADS_CODE] = Field(
        None, description="The full path of the maker's .cti file. Leave the file in its folder. No other is loaded."
    )
    serial: str | None = Field(
        None, description="The camera's serial number. By default the only one that the producer finds."
    )
    network: bool = Field(
        False,
        description="Allow a producer for GigE, for several links, or for a link that it does not name. It may "
        "broadcast to find its cameras.",
    )
    keep_settings: bool = Field(
        False, description="Set no exposure, gain or tone. The frames are then not taken to be linear."
    )

    @field_validator("pixel_format")
    @classmethod
    def _readable(cls, name: str | None) -> str | None:
        if name is not None and ((layout := layout_of(name)) is None or layout.packed):
            raise ValueError("choose a format that is not packed, such as Mono12, BayerRG12 or RGB8")
        return name


class GenTlDevice:
    """One camera of one producer. It is a `PylonTransport`."""

    def __init__(self, settings: GenTlSettings) -> None:
        if settings.producer is None or not Path(settings.producer).is_file():
            raise DeviceError(
                f"There is no GenTL producer at {settings.producer}" if settings.producer else "No `producer` is given",
                "set `producer` to the .cti file of the camera's maker, which `codedlight devices` lists",
            )
        core = import_extra("harvesters.core")
        self._gentl = import_extra("genicam.gentl")
        self._genapi = import_extra("genicam.genapi")
        remedy = "leave the producer in its own folder, check the cable, and close the maker's viewer"
        with ExitStack() as opened, self._as_device_error("be opened", remedy):
            if not settings.network and (link := self._link_of(settings.producer)) not in _LOCAL_LINKS:
                raise DeviceError(
                    f"The producer {settings.producer} is of the type {link}, which may search the network",
                    "name the maker's producer for USB, or allow that with `network: true`",
                )
            harvester = core.Harvester()
            opened.callback(harvester.reset)
            harvester.add_file(settings.producer)
            harvester.update()
            place = _place_of(settings.serial, [found.serial_number for found in harvester.device_info_list])
            found = harvester.device_info_list[place]
            self.identity = {"model": found.model, "serial": found.serial_number}
            self._acquirer = harvester.create(place)
            opened.callback(self._acquirer.destroy)
            self._features = self._acquirer.remote_device.node_map
            self._opened = opened.pop_all()

    def _link_of(self, path: str) -> str:
        """Ask the producer what it serves. Nothing is searched for until its interfaces are listed."""
        with ExitStack() as opened:
            producer = self._gentl.GenTLProducer.create_producer()
            producer.open(path)
            opened.callback(producer.close)
            system = producer.create_system()
            system.open()
            opened.callback(system.close)
            return f"Custom ({system.model})" if system.tl_type == "Custom" else str(system.tl_type)

    @contextmanager
    def _as_device_error(self, action: str, remedy: str = "check its cable and start again") -> Iterator[None]:
        try:
            yield
        except (self._gentl.GenericException, self._genapi.GenericException) as error:
            reason = str(error).partition(" : ")[0].strip().rstrip(".")
            raise DeviceError(f"The camera could not {action} ({reason})", remedy) from error

    def writable(self, name: str) -> bool:
        with self._as_device_error(f"say whether it has {name}"):
            return bool(self._features.has_node(name) and self._genapi.is_writable(self._features.get_node(name)))

    def get(self, name: str) -> Any:
        with self._as_device_error(f"give its {name}", "look the feature up in its manual"):
            if name in _LIMITS:  # which not every camera has as features
                return self._features.get_node(_LIMITS[name]).max
            return self._features.get_node(name).value

    def choices(self, name: str) -> list[str]:
        with self._as_device_error(f"list its {name}", "look the feature up in its manual"):
            return list(self._features.get_node(name).symbolics)

    def set(self, name: str, value: Feature) -> None:
        if not self.writable(name):
            raise DeviceError(f"The camera does not let {name} be set", "look the feature up in its manual")
        with self._as_device_error(f"set {name} to {value}", "choose a value that its manual allows"):
            self._features.get_node(name).value = value

    def start(self, buffers: int = _BUFFERS) -> None:
        with self._as_device_error("start grabbing"):
            self._acquirer.num_buffers = max(buffers, self._acquirer.min_num_buffers)
            self._acquirer.start()

    def trigger(self, timeout_s: float) -> None:
        with self._as_device_error("be triggered"):
            self._features.get_node("TriggerSoftware").execute()

    def retrieve(self, timeout_s: float) -> Grab | None:
        with self._as_device_error("deliver a frame"):
            buffer = self._acquirer.try_fetch(timeout=timeout_s)
            if buffer is None:  # harvesters does not tell a time-out from an incomplete frame, so both are tried again
                raise CaptureError(
                    "No complete frame arrived in time", "check the cable, lower the bandwidth, or raise `timeout_s`"
                )
            with buffer:
                image = buffer.payload.components[0]
                pixels = image.data.reshape(image.height, image.width, -1).copy()  # the buffer goes back to the camera
                return Grab(pixels[..., 0] if pixels.shape[2] == 1 else pixels, buffer.module.frame_id)

    def stop(self) -> None:
        with self._as_device_error("stop grabbing"):
            self._acquirer.stop()

    def close(self) -> None:
        with self._as_device_error("be closed"):
            self._opened.close()


def _place_of(serial: str | None, serials: list[str]) -> int:
    if serial in serials:
        return serials.index(serial)
    if not serials:
        raise DeviceError("The producer finds no camera", "check the cable, and that it is of the camera's own maker")
    if serial is not None or len(serials) > 1:
        raise DeviceError(f"The producer's cameras are {', '.join(serials)}", "set `serial` to one of them")
    return 0


def open_transport(settings: GenTlSettings) -> GenTlDevice:
    return GenTlDevice(settings)


def attached() -> Iterator[tuple[str, str]]:
    """The producers that are installed. None is loaded, as one for GigE would search the network."""
    import_extra("harvesters.core")
    for folder in filter(None, os.environ.get(PRODUCER_PATH, "").split(os.pathsep)):
        for producer in sorted(Path(folder).glob("*.cti")):
            yield "GenTL producer", f"driver: genicam, producer: {producer}"


class GenTlCamera(GenICamCamera):
    """A GenICam camera of any make."""

    settings: GenTlSettings

    @property
    def sets_exposure(self) -> bool:
        return not self.settings.keep_settings

    def _set_controls(self) -> None:
        if self.sets_exposure:
            super()._set_controls()
        else:
            self.exposure_s = self.settings.exposure_s
            self.linear = False
