"""Any camera that Micro-Manager drives, through pymmcore and the user's own configuration file."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from codedlight.config.base import Settings
from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock
from codedlight.drivers.exposure_lock import ProvedCamera
from codedlight.drivers.vendor_files import LOADS_CODE
from codedlight.errors import DeviceError
from codedlight.extras import import_extra


class MicroManagerSettings(Settings):
    """The bench file's entry for a camera of Micro-Manager."""

    driver: Literal["micro-manager"] = "micro-manager"
    simulated: bool = False
    configuration: Annotated[str | None, LOADS_CODE] = Field(
        None,
        description="The full path of a .cfg file. Every device in it is loaded, so save one with only the camera. An "
        "adapter for GigE searches the network.",
    )
    adapters: Annotated[str | None, LOADS_CODE] = Field(
        None, description="Micro-Manager's folder; by default that of the .cfg file."
    )
    exposure_s: float = Field(0.05, gt=0, le=60, description="The exposure of a frame.")
    properties: dict[str, str | int | float] = Field(
        default_factory=dict,
        description="Set in order, under the adapter's own names, such as `{Binning: 2, PixelType: 16bit}`.",
    )
    bayer: Literal["", "RGGB", "GRBG", "GBRG", "BGGR"] = Field("", description="The filter, if frames are a mosaic.")
    linear: bool | None = Field(
        None, description="Whether the counts are linear. By default they are, if a frame has more than 8 bits."
    )


class MicroManagerTransport(Protocol):
    """The core and its present camera. Failures are raised as `DeviceError`."""

    identity: dict[str, str]

    def set_property(self, name: str, value: str | int | float, /) -> None: ...

    def set_exposure(self, exposure_ms: float, /) -> float:
        """Return the exposure that the camera took."""

    def layout(self) -> tuple[int, int, int, int]:
        """The rows, the columns, the components of a pixel, and the bits of each."""

    def snap(self) -> NDArray[Any]:
        """Expose now. A colour pixel is one number, whose bytes are blue, green, red and a spare one."""

    def close(self) -> None: ...


class MicroManagerCore:
    """Loads every device of the configuration, so keep to one that has only the camera."""

    def __init__(self, settings: MicroManagerSettings) -> None:
        if settings.configuration is None or not Path(settings.configuration).is_file():
            raise DeviceError(
                f"There is no file {settings.configuration}"
                if settings.configuration
                else "No `configuration` is given",
                "save one with Micro-Manager's Hardware Configuration Wizard, and give its path as `configuration`",
            )
        self._core = core = import_extra("pymmcore").CMMCore()
        core.enableStderrLog(False)
        remedy = f"check `adapters`, whose Micro-Manager must match pymmcore's {core.getAPIVersionInfo()}"
        with ExitStack() as opened, self._as_device_error(f"load {settings.configuration}", remedy):
            opened.callback(core.reset)
            core.setDeviceAdapterSearchPaths([settings.adapters or str(Path(settings.configuration).parent)])
            core.loadSystemConfiguration(settings.configuration)
            self._camera = core.getCameraDevice()
            if not self._camera:
                raise DeviceError(f"{settings.configuration} has no default camera", "choose one in the wizard")
            self.identity = {"adapter": core.getDeviceLibrary(self._camera), "model": core.getDeviceName(self._camera)}
            opened.pop_all()

    @contextmanager
    def _as_device_error(self, action: str, remedy: str = "check the camera's cable and start again") -> Iterator[None]:
        try:
            yield
        except (RuntimeError, OSError, ValueError) as error:
            raise DeviceError(f"Micro-Manager could not {action} ({' '.join(str(error).split())})", remedy) from error

    def set_property(self, name: str, value: str | int | float) -> None:
        with self._as_device_error(f"set {name} to {value}", "look it up in its Device Property Browser"):
            self._core.setProperty(self._camera, name, str(value))

    def set_exposure(self, exposure_ms: float) -> float:
        with self._as_device_error(f"set an exposure of {exposure_ms:g} ms", "choose another `exposure_s`"):
            self._core.setExposure(exposure_ms)
            return float(self._core.getExposure())

    def layout(self) -> tuple[int, int, int, int]:
        core = self._core
        with self._as_device_error("describe its frames"):
            return core.getImageHeight(), core.getImageWidth(), core.getNumberOfComponents(), core.getImageBitDepth()

    def snap(self) -> NDArray[Any]:
        with self._as_device_error("take a frame"):
            self._core.snapImage()
            return self._core.getImage()

    def close(self) -> None:
        with self._as_device_error("unload its devices"):
            self._core.reset()


def open_transport(settings: MicroManagerSettings) -> MicroManagerTransport:
    return MicroManagerCore(settings)


def attached() -> Iterator[tuple[str, str]]:
    """Its cameras are known only from a configuration, so this says which adapters would fit."""
    yield f"ready for {import_extra('pymmcore').CMMCore().getAPIVersionInfo()}", "driver: micro-manager"


class MicroManagerCamera(ProvedCamera):
    """Adapters have no common name for an automatic exposure, so that it is off is proved by the picture."""

    unlock_remedy = "switch its automatic exposure and gain off under `properties`"

    def __init__(
        self, transport: MicroManagerTransport, settings: MicroManagerSettings, *, clock: Clock = SYSTEM_CLOCK
    ) -> None:
        self.settings = settings
        self._transport = transport
        self._clock = clock
        with self._opening():
            self.identity = transport.identity
            for name, value in settings.properties.items():
                transport.set_property(name, value)
            self.set_exposure(settings.exposure_s)
            rows, columns, components, bits = transport.layout()
            self.shape = rows, columns
            self.rgb = components > 1
            self.bayer = settings.bayer
            if bits > (8 if self.rgb else 16) or (self.rgb and self.bayer):
                raise DeviceError(
                    f"The camera gives {'colour' if self.rgb else 'mono'} frames of {bits} bits",
                    "choose its PixelType under `properties`: up to 16 bits, or 32bitRGB without `bayer`",
                )
            self.full_scale = 2**bits - 1
            self.linear = bits > 8 if settings.linear is None else settings.linear

    def set_exposure(self, exposure_s: float) -> None:
        self._require_open()
        self.exposure_s = self._transport.set_exposure(1e3 * exposure_s) / 1e3

    def _frames(self, count: int) -> Iterator[NDArray[np.uint16]]:
        for _ in range(count):
            frame = self._transport.snap()
            if self.rgb:
                frame = np.ascontiguousarray(frame).view(np.uint8).reshape(*self.shape, -1)[..., 2::-1]
            yield frame.astype(np.uint16, order="C")

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.close]
