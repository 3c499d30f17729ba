"""The measurements that calibrate a lensless camera."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration import mosaic, point_spread
from codedlight.cameras import Steps
from codedlight.cameras.bare_sensor import psf_model
from codedlight.cameras.bare_sensor.rig import ScreenRig
from codedlight.cameras.lensless import geometry, grid, quality, tone
from codedlight.cameras.lensless.exposures import SHORTEST_S, UNCLIPPED, Exposer, unclipped_screen
from codedlight.cameras.lensless.given_psf import GivenPsf
from codedlight.cameras.lensless.light import cells, linear
from codedlight.cameras.lensless.sources import Lamp, Scenery, ScreenPoint, Source
from codedlight.errors import ConfigError
from codedlight.findings import Finding
from codedlight.formats import Calibration, Journal
from codedlight.progress import Progress
from codedlight.readings import Arrays, Values

if TYPE_CHECKING:
    from codedlight.cameras.lensless.camera import LenslessCamera

_EXPOSURE_RATIO = 4.0
_STILL_FRAMES = 4  # the dark frame and the background average so many times `calibration.frames`
_HOT_FRAMES = 2
_DEMOSAIC_PX = 5


class Calibrator:
    """Takes each step that the journal lacks, and asks for only what that step needs."""

    def __init__(self, camera: "LenslessCamera") -> None:
        self._camera = camera
        self._sensor = camera.sensor
        self._settings = camera.config.calibration
        self._exposer = Exposer(self._sensor, self._settings.longest_exposure_s)
        self._scenery = Scenery(camera.prompter)
        self._arrays: Arrays = {"exposure_s": np.array(self._sensor.exposure_s)}
        self._quality: dict[str, float] = {}
        self._findings: list[Finding] = []
        psf = self._settings.psf
        self._given = GivenPsf(camera.file.folder / psf, self._sensor, camera.binding()) if psf else None
        self._screen = None
        if camera.config.modulator and not self._given:
            self._screen = ScreenPoint(camera.screen_rig(ScreenRig), self._scenery, camera.clock)
            if (self._settings.point_px or 0) > self._screen.extent.min():
                raise ConfigError("`calibration.point_px` is larger than the region", "lower it, or leave it out")
        self._source: Source = self._screen or Lamp(self._scenery, "sample" if self._given else "lamp")

    def run(self, journal: Journal, progress: Progress) -> Calibration:
        needs_curve = not self._sensor.linear and not (self._given and "tone_curve" in self._given.arrays)
        measures_curve = needs_curve and (self._sensor.sets_exposure or self._screen is not None)
        measures_room = self._settings.background and (self._scenery.attended or self._screen is not None)
        point_steps = 0 if self._given else 3 + bool(self._screen)
        steps = Steps(journal, progress, 1 + measures_curve + point_steps + measures_room)

        dark = steps.take("dark", self._dark)
        self._arrays["hot_pixels"] = dark["hot"]
        if measures_curve:
            curve = steps.take("tone-curve", self._tone_curve)
            self._arrays["tone_curve"] = curve["table"]
            self._quality |= {"tone_gamma": float(curve["gamma"]), "tone_curve_error": float(curve["error"])}
        elif needs_curve:
            self._arrays["tone_curve"] = tone.srgb_table(self._sensor.full_scale)
            self._findings.append(tone.ASSUMED)
        if self._given:
            self._arrays |= self._given.linear(self._arrays)
            self._quality |= self._given.quality
            self._findings += self._given.findings
        else:
            self._measure_psf(steps)
        self._arrays["dark_frame"] = linear(dark["frame"], self._arrays)
        if measures_room:
            room = steps.take("background", self._background)
            light = linear(room["frame"], self._arrays) - self._arrays["dark_frame"]
            self._arrays["room_light"] = light / np.float32(room["exposure_s"])
            self._quality["room_light"] = float(light.mean()) / self._sensor.full_scale
        self._quality["hot_pixels"] = float(len(dark["hot"]))
        if self._screen:
            self._screen.rig.screen.step_aside()
        return Calibration("lensless", self._arrays, self._quality, findings=tuple(self._findings))

    def _dark(self) -> Arrays:
        """With nobody to cover the camera, its shortest exposure stands in, and a black screen shows hot pixels."""
        frames = _STILL_FRAMES * self._settings.frames
        if not self._scenery.attended and self._screen:
            self._screen.off()
            dark = self._exposer.mean(frames, SHORTEST_S)
            unlit = [dark, self._exposer.mean(_HOT_FRAMES), self._exposer.mean(_HOT_FRAMES, math.inf)]
        elif not self._scenery.attended and self._given and self._sensor.sets_exposure:
            dark = self._exposer.mean(frames, SHORTEST_S)
            unlit = [dark]
        else:
            self._scenery.arrange("cap")
            dark = self._exposer.mean(frames)
            unlit = [dark, self._exposer.mean(_HOT_FRAMES, math.inf)]
        hot = np.concatenate([point_spread.hot_pixels(frame, self._sensor.full_scale) for frame in unlit])
        return {"frame": dark, "hot": np.unique(hot, axis=0)}

    def _tone_curve(self) -> Arrays:
        hot = self._arrays["hot_pixels"]
        if self._screen and not self._sensor.sets_exposure:
            curve = tone.by_dither(self._screen, self._exposer, hot)
        else:
            self._source.bright()
            curve = tone.by_exposure(self._exposer, hot)
        return {"table": curve.table, "gamma": np.array(curve.gamma), "error": np.array(curve.error)}

    def _background(self) -> Arrays:
        if self._screen:
            self._screen.rig.screen.stop()
            self._camera.clock.sleep(2 * self._screen.rig.screen.latency_s)
        if self._scenery.attended:
            self._scenery.arrange("room")
        frame = self._exposer.mean(_STILL_FRAMES * self._settings.frames)
        quality.require_unclipped_room(frame, self._sensor.full_scale)
        return {"frame": frame, "exposure_s": np.array(self._sensor.exposure_s)}

    def _measure_psf(self, steps: Steps) -> None:
        """A lamp is asked for once in each state, so all exposures of one state are taken together."""
        if self._screen:
            self._fit_screen(self._screen, steps.take("geometry", self._geometry))
        else:
            self._arrays["point_area"] = np.array(float(math.prod(self._sensor.shape)))
        lit = steps.take("point", self._point)
        exposures_s = lit["exposures_s"]
        fitting_s = float(lit["fitting_s"])
        moved = steps.take("moved-point", lambda: self._moved_point(fitting_s))
        unlit = steps.take("no-point", lambda: self._no_point(exposures_s, fitting_s))

        bayer = self._sensor.bayer
        lights = self._differences(lit["frames"], unlit["frames"])
        unclipped = np.array([self._unclipped(frame) for frame in lit["frames"]])
        psf = cells(point_spread.merged(lights, exposures_s, unclipped), bayer)
        halves = np.array([cells(half, bayer) for half in self._differences(moved["halves"], unlit["halves"])])
        judged = quality.judge(psf, halves / fitting_s, self._binning(), bool(self._screen))
        self._arrays |= {"psf": judged.psf.astype(np.float32), "psf_dark": np.zeros(1)}
        self._quality = judged.quality | self._quality
        self._quality |= {"exposures": float(len(exposures_s)), "point_exposure_s": fitting_s}
        self._findings += judged.findings

    def _unclipped(self, frame: NDArray[Any]) -> NDArray[np.bool_]:
        """An RGB camera has mixed each raw pixel into its neighbours and their colours, clipped or not."""
        counts = mosaic.repaired(frame, self._arrays["hot_pixels"])
        if self._sensor.rgb:
            counts = scipy.ndimage.maximum_filter(counts, _DEMOSAIC_PX)
        return counts < UNCLIPPED * self._sensor.full_scale

    def _differences(self, lit: NDArray[Any], unlit: NDArray[Any]) -> NDArray[Any]:
        pairs = zip(lit, unlit, strict=True)
        return np.array([linear(on, self._arrays) - linear(off, self._arrays) for on, off in pairs])

    def _binning(self) -> int:
        return self._camera.metadata(grid.field_of(self._arrays)).binning

    def _geometry(self) -> Arrays:
        assert self._screen is not None
        self._scenery.arrange("white")
        with unclipped_screen(self._screen.rig, self._exposer, self._camera.clock):
            self._screen.rig.measure_latency()
        self._screen.side = self._settings.point_px or self._screen.side
        frames = math.ceil(self._settings.frames / 4)
        found = geometry.measure_geometry(self._screen, self._exposer, self._arrays, frames)
        quality.require_motion(found)
        return found | {"latency_s": np.array(self._screen.rig.screen.latency_s)}

    def _fit_screen(self, screen: ScreenPoint, found: Arrays) -> None:
        """Keep the field that the region spans, and make the point as large as a pixel of the image."""
        motion = found["motion"]
        scale = math.sqrt(abs(np.linalg.det(motion)))
        self._arrays["field"] = np.minimum(np.abs(motion) @ screen.extent, self._sensor.shape)
        step = psf_model.cell_side(self._sensor.bayer) * self._binning()
        screen.side = self._settings.point_px or int(np.clip(round(step / scale), 1, screen.extent.min()))
        screen.away = -found["reach"] * (0.6, 0.8)
        screen.rig.screen.latency_s = float(found["latency_s"])
        self._arrays["point_area"] = np.array((screen.side * scale) ** 2)
        self._quality |= {"point_size": screen.side * scale / step, "screen_latency_s": float(found["latency_s"])}

    def _point(self) -> Arrays:
        """One exposure is shorter than the one that fits, for a lamp that flickers. The others are longer."""
        self._source.point()
        fitting_s = self._exposer.fitting(self._arrays["hot_pixels"])
        count = self._settings.exposures
        exposures_s = self._exposer.nearest(fitting_s * _EXPOSURE_RATIO ** (np.arange(count) - (count > 2)))
        frames = self._ladder(exposures_s)
        quality.require_unclipped_point(self._unclipped(frames[0]), float(exposures_s[0]))
        return {"frames": frames, "exposures_s": exposures_s, "fitting_s": np.array(fitting_s)}

    def _moved_point(self, exposure_s: float) -> Arrays:
        self._source.moved()
        return {"halves": self._halves(exposure_s)}

    def _no_point(self, exposures_s: Values, fitting_s: float) -> Arrays:
        self._source.off()
        return {"frames": self._ladder(exposures_s), "halves": self._halves(fitting_s)}

    def _ladder(self, exposures_s: Values) -> NDArray[Any]:
        return np.array([self._exposer.mean(self._settings.frames, each) for each in exposures_s.tolist()])

    def _halves(self, exposure_s: float) -> NDArray[Any]:
        return np.array([self._exposer.mean(self._settings.frames // 2, exposure_s) for _ in range(2)])
