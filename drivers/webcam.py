"""A webcam, or any other USB video camera, through OpenCV."""

import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, field_validator

from codedlight.config.base import FrameSize, Settings
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.exposure_lock import ProvedCamera
from codedlight.errors import DeviceError
from codedlight.extras import import_extra

Backend = Literal["v4l2", "dshow", "msmf", "avfoundation", "images"]
VIDEO_NODES = Path("/sys/class/video4linux")
_NATIVE: dict[str, Backend] = {"win32": "dshow", "darwin": "avfoundation"}
_V4L2_STEP_S = 100e-6  # Windows counts powers of two of a second instead
_MANUAL = {"v4l2": 1}  # the value of AUTO_EXPOSURE that switches it off, where that is not 0
_USUAL_FRAME_S = 1 / 30
_QUEUED = 4  # the frames that V4L2 keeps
_KEEP = "or fix exposure and gain in the camera's own program and set `keep_settings: true`"


class WebcamSettings(Settings):
    """The bench file's entry for a webcam."""

    driver: Literal["webcam"] = "webcam"
    simulated: bool = False
    device: NonNegativeInt | str = Field(0, description="Which camera, from 0, or a path such as /dev/video2.")
    backend: Backend | None = Field(None, description="OpenCV's way to the camera; by default the system's own.")
    size: FrameSize | None = Field(
        None,
        description="Rows and columns; by default the camera's. It takes the nearest that it has. A small frame is "
        "quicker.",
    )
    exposure_s: float = Field(
        1 / 60,
        ge=1e-4,
        le=10,
        description="It is set in steps of 0.1 ms on Linux, and in powers of two of a second on Windows.",
    )
    gain: float | None = Field(
        None,
        description="In the camera's own units; by default as it is. Give it, so that a calibration holds after other "
        "programs have used the camera.",
    )
    keep_settings: bool = Field(
        False, description="Set no control. For a camera whose exposure you have fixed in its own program, as on macOS."
    )
    delay_s: float = Field(0.1, ge=0, le=10, description="The most by which a frame arrives after its exposure.")
    simulated_faults: tuple[Literal["auto-exposure", "auto-gain", "no-controls"], ...] = Field(
        (), description="Failures to switch on in the emulator."
    )

    @field_validator("device")
    @classmethod
    def _local(cls, device: int | str) -> int | str:
        if isinstance(device, str) and "://" in device:
            raise ValueError("a stream has no exposure to lock; give the number or the path of an attached camera")
        return int(device) if isinstance(device, str) and device.isdecimal() else device


class WebcamTransport(Protocol):
    """OpenCV's `VideoCapture`. A property is named as there, without ``CAP_PROP_``."""

    backend: str

    def get(self, name: str, /) -> float: ...

    def set(self, name: str, value: float, /) -> bool:
        """Return whether the system accepted it. The camera may still ignore it."""

    def skip(self) -> bool:
        """Drop the oldest frame, waiting for one if need be. Returns False if none came."""

    def read(self) -> NDArray[np.uint8] | None:
        """The oldest frame, as blue, green and red, or None if none came."""

    def close(self) -> None: ...


class OpenCvCapture:
    """One attached camera. The back end is always named, so that OpenCV tries no other."""

    def __init__(self, settings: WebcamSettings) -> None:
        self._cv2 = import_extra("cv2")
        self.backend: str = settings.backend or _NATIVE.get(sys.platform, "v4l2")
        self._capture = self._cv2.VideoCapture(settings.device, getattr(self._cv2, f"CAP_{self.backend.upper()}"))
        if not self._capture.isOpened():
            raise DeviceError(
                f"The webcam {settings.device} could not be opened through {self.backend}",
                "check `device` with `codedlight devices`, and close other programs that use the camera",
            )

    def get(self, name: str) -> float:
        return float(self._capture.get(getattr(self._cv2, f"CAP_PROP_{name}")))

    def set(self, name: str, value: float) -> bool:
        return bool(self._capture.set(getattr(self._cv2, f"CAP_PROP_{name}"), value))

    def skip(self) -> bool:
        return bool(self._capture.grab())

    def read(self) -> NDArray[np.uint8] | None:
        delivered, frame = self._capture.read()
        return frame if delivered else None

    def close(self) -> None:
        self._capture.release()


def open_transport(settings: WebcamSettings) -> WebcamTransport:
    return OpenCvCapture(settings)


def attached() -> Iterator[tuple[str, str]]:
    """The name and the bench file's entry of each camera. Only Linux lists them without opening one."""
    import_extra("cv2")
    if sys.platform != "linux":
        yield "ready; cameras count from 0", "driver: webcam, device: 0"
    for node in sorted(VIDEO_NODES.glob("video*")):
        if (node / "index").read_text("utf-8").strip() == "0":  # a camera's further nodes carry no pictures
            yield (node / "name").read_text("utf-8").strip(), f"driver: webcam, device: /dev/{node.name}"


class Webcam(ProvedCamera):
    """It runs freely and queues old frames, so each request waits out its delay and then empties the queue."""

    bayer = ""
    rgb = True
    linear = False
    full_scale = 255
    unlock_remedy = f"switch off its automatic gain and low-light compensation, try another `backend`, {_KEEP}"

    def __init__(self, transport: WebcamTransport, settings: WebcamSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        self._clock = clock
        self.exposure_s = settings.exposure_s
        self.wait_s = max(settings.delay_s, _QUEUED * _USUAL_FRAME_S) + _USUAL_FRAME_S
        with self._opening():
            self._backend = transport.backend
            if settings.size:
                transport.set("FRAME_WIDTH", settings.size[1])
                transport.set("FRAME_HEIGHT", settings.size[0])
            first = self._read()  # some cameras reset their controls as the stream starts
            self.shape = first.shape[0], first.shape[1]
            self.identity = {"model": "webcam", "pixels": f"{self.shape[0]}x{self.shape[1]}"}
            if not settings.keep_settings:
                self._lock()
            self._time_frames()

    def _time_frames(self) -> None:
        self._skip(_QUEUED + 1)
        started_s = self._clock.now()
        self._skip(_QUEUED)
        self.jitter_s = (self._clock.now() - started_s) / _QUEUED

    def _lock(self) -> None:
        """A camera need not have each of these controls. What counts is the proof by the picture."""
        self._transport.set("AUTO_EXPOSURE", _MANUAL.get(self._backend, 0))
        for name in ("AUTO_WB", "AUTOFOCUS", "BACKLIGHT"):
            self._transport.set(name, 0)
        self.set_exposure(self.settings.exposure_s)
        if self.settings.gain is not None and not self._transport.set("GAIN", self.settings.gain):
            raise DeviceError(f"The webcam refuses a `gain` of {self.settings.gain:g}", "choose another, or none")

    @property
    def sets_exposure(self) -> bool:
        return not self.settings.keep_settings

    def set_exposure(self, exposure_s: float) -> None:
        self._require_open()
        if not self.sets_exposure:
            raise DeviceError("With `keep_settings` the webcam's exposure is not changed", "leave that setting out")
        in_steps = self._backend == "v4l2"
        asked = max(1, round(exposure_s / _V4L2_STEP_S)) if in_steps else round(math.log2(exposure_s))
        if not self._transport.set("EXPOSURE", asked):
            raise DeviceError(
                f"The webcam refuses an exposure of {exposure_s:g} s",
                f"choose another `exposure_s` or `backend`, {_KEEP}",
            )
        taken = asked if self._backend == "msmf" else self._transport.get("EXPOSURE")  # its read-back is not reliable
        self.exposure_s = taken * _V4L2_STEP_S if in_steps else 2.0**taken

    def _frames(self, count: int) -> Iterator[NDArray[np.uint16]]:
        # The queue is given time to fill. Then every request takes as long, which a measured latency relies on.
        self._clock.sleep(max(self.exposure_s + self.settings.delay_s, _QUEUED * self.jitter_s))
        self._skip(_QUEUED + 1)  # one more may be on its way
        for _ in range(count):
            frame = self._read()
            if frame.shape[:2] != self.shape:
                raise DeviceError(f"The webcam's frames went from {self.shape} to {frame.shape[:2]}", "start again")
            yield np.broadcast_to(np.atleast_3d(frame)[..., 2::-1], self.frame_shape).astype(np.uint16, order="C")

    def _skip(self, count: int) -> None:
        if not all(self._transport.skip() for _ in range(count)):
            raise _no_frame()

    def _read(self) -> NDArray[np.uint8]:
        frame = self._transport.read()
        if frame is None:
            raise _no_frame()
        return frame

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]


def _no_frame() -> DeviceError:
    return DeviceError("The webcam sent no frame", "check its cable, and close other programs that use it")
