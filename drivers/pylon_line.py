"""A Basler line-scan camera, triggered by the modulator.

Each trigger starts one buffer of `samples` free-running lines. A lost or false trigger then shows as a wrong count of
buffers, where a single buffer for the whole block would just stay unfinished, or be full one pattern early.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import numpy as np
from pydantic import Field

from codedlight.drivers.contracts import SYSTEM_CLOCK, Clock, Readings
from codedlight.drivers.pylon_device import (
    LINEAR,
    Grab,
    PylonAddress,
    PylonTransport,
    open_transport,
    set_exposure,
    set_where_offered,
)
from codedlight.drivers.triggered import Block, TriggeredDetector
from codedlight.errors import CaptureError, DeviceError, TriggerError
from codedlight.readings import ChannelAxis

__all__ = ["PylonLine", "PylonLineSettings", "open_transport"]

_BUFFER_S = 1e-3  # an allowance for closing one buffer and being ready for the next trigger
_JITTER_S = 200e-6


class PylonLineSettings(PylonAddress):
    """The bench file's entry for a Basler line-scan camera."""

    driver: Literal["pylon-line"] = "pylon-line"
    exposure_s: float = Field(0.01, gt=0, le=1, description="The exposure of one line.")
    readout_s: float = Field(
        200e-6,
        ge=0,
        le=1,
        description="What the camera needs for each line beyond the exposure. Raise it if triggers go missing.",
    )
    bits: Literal[8, 10, 12] = Field(12, description="The bits of each pixel.")
    trigger_input: str = Field("Line1", description="The camera's input that the modulator's trigger is wired to.")
    timeout_s: float = Field(1.0, gt=0, description="How long to wait beyond the time that a reading needs.")


class PylonLine(TriggeredDetector):
    """Averages the lines of each buffer."""

    channels = ChannelAxis("spatial")
    max_count = 4096
    max_samples = 256
    max_settle_s = 1.0

    def __init__(self, transport: PylonTransport, settings: PylonLineSettings, *, clock: Clock = SYSTEM_CLOCK) -> None:
        self.settings = settings
        self._transport = transport
        self._clock = clock
        self.trigger_socket = settings.trigger_input
        with self._opening():
            transport.set("PixelFormat", f"Mono{settings.bits}")
            set_where_offered(transport, LINEAR | {"AcquisitionLineRateEnable": False, "AcquisitionMode": "Continuous"})
            with suppress(DeviceError):  # a camera without a line trigger has none to switch off
                transport.set("TriggerSelector", "LineStart")
                transport.set("TriggerMode", "Off")
            transport.set("TriggerSelector", "FrameStart")
            transport.set("TriggerMode", "On")
            set_where_offered(transport, {"TriggerDelaySource": "Time_us"})  # and not a number of line triggers
            self.exposure_s = set_exposure(transport, settings.exposure_s)
            self.sample_s = self.exposure_s + settings.readout_s
            self.reading_shape = (int(transport.get("Width")),)
            self.full_scale = float(2**settings.bits - 1)
            gain = transport.get("Gain" if transport.writable("Gain") else "GainRaw")
            self.identity = {**transport.identity, "pixels": str(self.reading_shape[0]), "gain": f"{gain:g}"}

    def _dwell_for(self, settle_s: float, samples: int) -> float:
        return round(settle_s + samples * self.sample_s + _BUFFER_S, 6)

    def _arm(self, block: Block) -> None:
        self._start(self.settings.trigger_input, block.patterns + 1, block.settle_s, block.samples)

    def _collect(self, block: Block) -> Readings:
        count = block.patterns
        grabs: list[Grab] = []
        try:
            # After a false trigger the count is full one pattern early, so listen for one more.
            while len(grabs) <= count:
                extra_s = self.settings.timeout_s if len(grabs) < count else 0.02
                grab = self._transport.retrieve(2 * block.dwell_s + extra_s)
                if grab is None:
                    break
                grabs.append(grab)
        except CaptureError as error:
            raise TriggerError(error.seen, error.remedy) from error
        finally:
            self._transport.stop()
        self._require_triggers(len(grabs), count, "readout_s")
        if (np.diff([grab.number for grab in grabs]) > 1).any():
            raise TriggerError("The line-scan camera's buffers have a gap", "check its cable, or raise `dwell_s`")
        # A false trigger just before a true one takes its place, and shows only as uneven time stamps.
        steps = np.diff([grab.ticks for grab in grabs])
        if len(steps) > 1 and np.ptp(steps) > np.median(steps) * max(0.02, _JITTER_S / block.dwell_s):
            raise TriggerError("The triggers came unevenly", "the line picks up noise, so shorten or shield it")
        return self._readings(grabs, block.dwell_s)

    def _take(self, samples: int) -> Readings:
        wait_s = self.dwell_for(0.0, samples) + self.settings.timeout_s
        self._start("Software", 1, 0.0, samples)
        try:
            self._transport.trigger(self.settings.timeout_s)
            grab = self._transport.retrieve(wait_s)
        finally:
            self._transport.stop()
        if grab is None:
            raise DeviceError("The line-scan camera gave no lines for a software trigger", "check its cable")
        return self._readings([grab], 0.0)

    def _start(self, source: str, buffers: int, settle_s: float, samples: int) -> None:
        camera = self._transport
        camera.stop()
        camera.set("Height", samples)
        camera.set("TriggerSource", source)
        if source != "Software":
            set_where_offered(camera, {"TriggerActivation": "RisingEdge"})
        delay_names = [name for name in ("TriggerDelay", "TriggerDelayAbs") if camera.writable(name)]
        if delay_names:
            camera.set(delay_names[0], settle_s * 1e6)
        elif settle_s:
            raise DeviceError("This line-scan camera cannot delay its trigger", "set `timing.settle_s: 0`")
        camera.start(buffers)

    def _readings(self, grabs: list[Grab], dwell_s: float) -> Readings:
        """The rate of the camera's time stamps depends on the model, so the times are the nominal ones."""
        return Readings(
            values=np.array([grab.pixels.mean(0) for grab in grabs]),
            clipped=np.array([grab.pixels.max(0) >= self.full_scale for grab in grabs]),
            floored=np.array([grab.pixels.min(0) == 0 for grab in grabs]),
            times_s=np.arange(len(grabs), dtype=np.float64) * dwell_s,
        )

    def _closing_steps(self) -> list[Callable[[], object]]:
        return [self._transport.stop, self._transport.close]
