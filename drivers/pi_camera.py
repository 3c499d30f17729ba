"""The raw frames of a Raspberry Pi's camera, through picamera2."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from codedlight.config.base import FrameSize, Settings
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.errors import DeviceError
from codedlight.extras import import_extra

_UNPACKED = re.compile(r"(?:S([RGB]{4})|R)(\d+)")


class PiCameraSettings(Settings):
    """The bench file's entry for a camera on the Pi's own connector."""

    driver: Literal["pi-camera"] = "pi-camera"
    simulated: bool = False
    camera: NonNegativeInt = Field(0, description="Which of the Pi's cameras, from 0.")
    size: FrameSize | None = Field(
        None, description="Rows and columns. The nearest mode is taken; by default the largest."
    )
    exposure_s: float = Field(0.05, gt=0, le=60, description="The exposure of a frame.")
    gain: float = Field(1.0, ge=1, description="The analogue gain.")
    timeout_s: float = Field(5.0, gt=0, description="How long to wait for a frame beyond three exposures.")


@dataclass(frozen=True)
class RawStream:
    """What the camera made of a configuration. `pixel_format` is libcamera's name, such as ``SBGGR12``."""

    pixel_format: str
    sensor_bits: int
    shape: tuple[int, int]


@dataclass(frozen=True, eq=False)
class RawFrame:
    """The bytes of each row, padding included, with their exposure and gain, and the time to the next frame."""

    rows: NDArray[np.uint8]
    exposure_us: int
    gain: float
    period_us: int


class PiTransport(Protocol):
    """A `Picamera2`. Failures are raised as `DeviceError`."""

    identity: dict[str, str]

    def configure(self, shape: tuple[int, int] | None, /) -> RawStream:
        """Ask for unpacked raw frames."""

    def start(self, controls: dict[str, Any], /) -> None:
        """Run with these of libcamera's controls, from the first frame on."""

    def capture(self, timeout_s: float, /) -> RawFrame:
        """A frame whose exposure began after the call."""

    def stop(self) -> None: ...

    def close(self) -> None: ...


@contextmanager
def _as_device_error(action: str, remedy: str = "check its ribbon cable and start again") -> Iterator[None]:
    try:
        yield
    except (RuntimeError, IndexError, TimeoutError) as error:
        raise DeviceError(
            f"The Pi's camera could not {action} ({str(error) or 'no answer in time'})", remedy
        ) from error


class Picamera2Link:
    """One camera. Only plain data leave it, so that it can be traced."""

    def __init__(self, number: int) -> None:
        library = import_extra("picamera2")
        with _as_device_error("be opened", "check `camera` with `codedlight devices`, and close other camera programs"):
            self._camera = library.Picamera2(number)
        self.identity = {"model": str(self._camera.camera_properties["Model"])}

    def configure(self, shape: tuple[int, int] | None) -> RawStream:
        camera = self._camera
        if camera.sensor_format is None or not _UNPACKED.match(camera.sensor_format):
            raise DeviceError("This camera has no raw frames", "use `driver: webcam` for a USB camera")
        # A Pi 5 would compress a packed format to 8 bits.
        raw = {
            "format": camera.sensor_format.partition("_")[0],
            "size": shape[::-1] if shape else camera.sensor_resolution,
        }
        with _as_device_error("be configured", "choose another `size`"):
            camera.configure(camera.create_still_configuration(main={"size": (64, 64)}, raw=raw, buffer_count=2))
        taken = camera.camera_configuration()
        columns, rows = taken["raw"]["size"]
        return RawStream(taken["raw"]["format"], taken["sensor"]["bit_depth"], (rows, columns))

    def start(self, controls: dict[str, Any]) -> None:
        with _as_device_error("start"):
            self._camera.set_controls(controls)
            self._camera.start()

    def capture(self, timeout_s: float) -> RawFrame:
        with _as_device_error("deliver a frame"):
            try:
                request = self._camera.capture_request(wait=timeout_s, flush=True)
            except TimeoutError:
                self._camera.cancel_all_and_flush()  # or else `stop` would wait behind it for ever
                raise
            try:
                taken = request.get_metadata()
                rows = request.make_array("raw")
                return RawFrame(rows, taken["ExposureTime"], taken["AnalogueGain"], taken["FrameDuration"])
            finally:
                request.release()

    def stop(self) -> None:
        with _as_device_error("stop"):
            self._camera.stop()

    def close(self) -> None:
        with _as_device_error("be closed"):
            self._camera.close()


def open_transport(settings: PiCameraSettings) -> PiTransport:
    return Picamera2Link(settings.camera)


def attached() -> Iterator[tuple[str, str]]:
    for camera in import_extra("picamera2").Picamera2.global_camera_info():
        yield camera["Model"], f"driver: pi-camera, camera: {camera['Num']}"


class PiCamera(AreaCamera):
    """Each frame says which exposure and gain it had, so one that differs is refused."""

    def __init__(self, transport: PiTransport, settings: PiCameraSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        with self._opening():
            self.identity = transport.identity
            stream = transport.configure(settings.size)
            named = _UNPACKED.fullmatch(stream.pixel_format)
            if not named:
                raise DeviceError(f"The Pi's camera gives only packed {stream.pixel_format} frames", "update picamera2")
            self.shape = stream.shape
            self.bayer = named[1] or ""
            self.full_scale = 2**stream.sensor_bits - 1
            self._sample = np.dtype("u1" if named[2] == "8" else "<u2")
            self._spare_bits = int(named[2]) - stream.sensor_bits  # a Pi 5 aligns its counts to the left of 16 bits
            self.set_exposure(settings.exposure_s)

    def set_exposure(self, exposure_s: float) -> None:
        """A running camera would take several frames to change, so it is started anew."""
        self._require_open()
        self._transport.stop()
        fixed = {"ExposureTime": max(1, round(1e6 * exposure_s)), "AnalogueGain": self.settings.gain}
        self._transport.start({"AeEnable": False, **fixed})
        frame = self._transport.capture(3 * exposure_s + self.settings.timeout_s)
        self.exposure_s = frame.exposure_us / 1e6
        self.jitter_s = frame.period_us / 1e6
        self._gain = frame.gain

    def grab(self) -> NDArray[np.uint16]:
        self._require_open()
        frame = self._transport.capture(3 * self.exposure_s + self.settings.timeout_s)
        if not math.isclose(frame.exposure_us * frame.gain, 1e6 * self.exposure_s * self._gain, rel_tol=1e-3):
            raise DeviceError(
                f"The Pi's camera went from {self.exposure_s:g} s at a gain of {self._gain:g} to "
                f"{frame.exposure_us / 1e6:g} s at {frame.gain:g}, so it still sets its own exposure",
                "update libcamera and picamera2 together",
            )
        counts = np.ascontiguousarray(frame.rows).view(self._sample)[:, : self.shape[1]]
        return (counts >> self._spare_bits).astype(np.uint16, copy=False)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.stop, self._transport.close]
