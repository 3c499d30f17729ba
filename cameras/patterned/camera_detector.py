"""Any area camera as the detector behind patterns: a bucket, three coloured buckets, or a line sensor."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.tone_curve import ToneCurve
from codedlight.cameras import judged
from codedlight.cameras.checks import uneven_exposure
from codedlight.cameras.devices import placement_of
from codedlight.cameras.patterned.camera_tone import anchored, measure_tone_curve
from codedlight.cameras.patterned.pacing import COLOURS
from codedlight.cameras.patterned.settings import PatternedConfig
from codedlight.cameras.patterned.summing import Form, FrameSum
from codedlight.drivers.camera import AreaCamera
from codedlight.drivers.contracts import Clock, Detector, Modulator, Readings, check_range
from codedlight.errors import ClippingError
from codedlight.findings import Finding
from codedlight.formats import Calibration
from codedlight.readings import ChannelAxis

_TABLE = "tone_table"
_NEAR_FULL = 0.98  # of full scale; noise and drift would take such a pixel over it
_HOT = 0.2  # of full scale, above the other pixels, with all off
_MOST_LEFT_OUT = 0.02  # of the area
_MOST_NEWLY_CLIPPED = 0.001  # of the area; that bounds the error of a reading to about that share of full scale
_USUAL_GAMMA = 2.2
_PAUSE_S = 0.5
_HOLD_S = 60.0  # and so many exposures more, as a camera may test its lock meanwhile
_HOLD_EXPOSURES = 20
_MOST_SAMPLES = 4096


class CameraDetector(Detector):
    """Sums an area of each frame, after undoing the tone curve. The camera stays the bench's to close.

    Attributes
    ----------
    curve : ToneCurve, optional
        The tone curve, if it was measured since the last `adopt`.
    """

    takes_triggers = False
    usual_samples = 1

    def __init__(
        self, camera: AreaCamera, modulator: Modulator, config: PatternedConfig, form: Form, clock: Clock
    ) -> None:
        self._config = config
        self._clock = clock
        self._sum = FrameSum(camera, config.summing, form)
        self.reading_shape = self._sum.shape
        self.full_scale = self._sum.full_scale
        if form == "line":
            self.channels = ChannelAxis("spatial")
        self.attach(camera, modulator)
        self.adopt(None)

    def attach(self, camera: AreaCamera, modulator: Modulator) -> None:
        """Use these devices, also once they were opened again. The exposure is rounded to whole refresh periods."""
        self.camera = camera
        self.identity = camera.identity
        self._modulator = modulator
        if modulator.refresh_hz and camera.sets_exposure:
            camera.set_exposure(max(1, round(camera.exposure_s * modulator.refresh_hz)) / modulator.refresh_hz)
        self.exposure_s = self.sample_s = camera.exposure_s
        self.jitter_s = camera.jitter_s

    def adopt(self, calibration: Calibration | None) -> None:
        """Take the tone curve of a `calibration`, whose scale depends on it, or else leave it to the next `survey`."""
        self.curve: ToneCurve | None = None
        self._sum.table = calibration.arrays.get(_TABLE) if calibration else None
        gamma = self._config.summing.tone_curve
        if isinstance(gamma, float):
            top = self.camera.full_scale
            self._sum.table = (top * np.linspace(0, 1, top + 1) ** gamma).astype(np.float32)

    def stored_in(self, calibration: Calibration) -> Calibration:
        """Return the `calibration` with the tone curve under which it was measured."""
        if self.curve is None or self._sum.table is None:
            return calibration
        quality = {"tone_curve_gamma": self.curve.gamma, "tone_curve_error": self.curve.error}
        return replace(
            calibration, arrays=calibration.arrays | {_TABLE: self._sum.table}, quality=calibration.quality | quality
        )

    def dwell_for(self, settle_s: float, samples: int) -> float:
        return settle_s + self.camera.wait_s + samples * self.sample_s

    def take(self, samples: int = 1) -> Readings:
        check_range("camera", "samples", samples, 1, _MOST_SAMPLES)
        total = np.zeros((1, *self.reading_shape))
        clipped = floored = False
        for frame in self.camera.burst(samples):
            cells = self._sum.repaired(frame)
            total += self._sum.reading(cells)
            clipped |= int(np.count_nonzero(cells >= self.camera.full_scale)) > _MOST_NEWLY_CLIPPED * cells.size
            floored |= int(np.count_nonzero(cells)) < cells.size / 2
        return Readings(total / samples, np.full(total.shape, clipped), np.full(total.shape, floored), np.zeros(1))

    def survey(self) -> list[Finding]:
        """Find the pixels that clip with what is in view, and measure the tone curve if it is not known."""
        leds = COLOURS if self._config.colour == "leds" else (None,)
        region = self._config.region
        rows = region.size[0] * placement_of(region, self._modulator.shape).pitch[0]
        try:
            lit = [self._sum.cells(self._frame_of(np.ones(rows, np.bool_), led)) for led in leds]
            dark = self._sum.cells(self._frame_of(np.zeros(rows, np.bool_), leds[0]))
            findings = [self._leave_out_clipping(dark, np.max(lit, axis=0))]
            wanted = self._config.summing.tone_curve == "measure" or not self.camera.linear
            if wanted and self._sum.table is None:
                brightest = leds[int(np.argmax(np.mean(lit, axis=(1, 2, 3))))]
                self.curve = measure_tone_curve(
                    self.camera,
                    lambda stripes: self._sum.repaired(self._frame_of(stripes, brightest)),
                    rows,
                    self._modulator.refresh_hz,
                )
                levels = float(np.median(dark)), float(np.quantile(lit, 1 - _MOST_LEFT_OUT / 2))
                self._sum.table = anchored(self.curve, *levels, 1.0 if self.camera.linear else _USUAL_GAMMA)
        finally:
            self._modulator.stop()
        if self.curve:
            measured = f"a gamma of about {self.curve.gamma:.2f}, undone to {self.curve.error:.2%}"
            findings.append(judged("tone-curve", measured))
        return [*findings, *uneven_exposure(self.exposure_s, self._modulator.refresh_hz)]

    def _frame_of(self, stripes: NDArray[np.bool_], led: str | None) -> NDArray[np.uint16]:
        """Light some rows of the region's mirrors. A screen shows rows linearly, and columns not always."""
        region = self._config.region
        placement = placement_of(region, self._modulator.shape)
        rows = replace(placement, pitch=(1, region.size[1] * placement.pitch[1]))
        wait_s = self._modulator.latency_s + self._config.timing.settle_s + _PAUSE_S
        hold_s = wait_s + _HOLD_S + _HOLD_EXPOSURES * self.exposure_s
        self._modulator.show(stripes[:, None], rows, hold_s, led)
        self._clock.sleep(wait_s)
        return self.camera.grab()

    def _leave_out_clipping(self, dark: NDArray[np.uint16], lit: NDArray[np.uint16]) -> Finding:
        """No pattern gives a pixel more light than all on. One that is high without it is hot, or sees a lamp."""
        near_full = _NEAR_FULL * self.camera.full_scale
        unsound = np.maximum(dark, lit) >= near_full
        share = float(unsound.mean((0, 1)).max())
        if share > _MOST_LEFT_OUT:
            shortest = round(self.exposure_s * self._modulator.refresh_hz) == 1  # it must span a frame of the screen
            raise ClippingError(
                f"With all on, {share:.1%} of the camera's pixels clip at an exposure of {self.exposure_s:.3g} s",
                f"dim the light, lower the camera's gain{'' if shortest else ' or `exposure_s`'}, or leave that part "
                "out of `summing.area`",
            )
        hot = unsound & (dark > np.median(dark) + _HOT * self.camera.full_scale)
        self._sum.leave_out(hot, unsound & ~hot)
        if highlight := np.count_nonzero((unsound & ~hot).any(2)):
            return judged(
                "clipped-pixels",
                f"a highlight clips {highlight} of the camera's pixels, so it comes out too dark in the image",
                True,
                "Dim the light, or lower the camera's gain or exposure. The rest of the image is sound.",
                "doubtful",
            )
        brightest = np.quantile(lit[~unsound], 1 - _MOST_NEWLY_CLIPPED) / self.camera.full_scale
        left_out = f", and {np.count_nonzero(unsound.any(2))} hot ones are left out" if share else ""
        return judged("clipped-pixels", f"the camera's brightest pixels are at {brightest:.0%} of full scale{left_out}")

    def _closing_steps(self) -> list[Callable[[], object]]:
        return []
