"""The measurements that calibrate a FlatCam on a screen."""

import zlib
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration import mosaic, refinement, screen_response, stripes
from codedlight.cameras import Steps
from codedlight.cameras.bare_sensor.rig import Frame
from codedlight.cameras.flatcam.model import SeparableModel
from codedlight.cameras.flatcam.pictures import held_out_picture
from codedlight.cameras.flatcam.quality import held_out_errors, quality_findings
from codedlight.cameras.flatcam.rig import StripeRig, WhiteAndBlack
from codedlight.cameras.flatcam.settings import CalibrationSettings
from codedlight.errors import CalibrationError
from codedlight.formats import Calibration, Journal
from codedlight.progress import Progress
from codedlight.readings import Arrays, joined

_STRIPES_PER_BLOCK = 16
_PICTURES_PER_BLOCK = 8
# How many frames are averaged, as multiples of `calibration.frames`:
_WHITE_FRAMES = 32
_HELD_OUT_FRAMES = 16
_PICTURE_FRAMES = 4


class Calibrator:
    """Takes each step that the journal lacks. Of a stripe pattern's frame, only its profiles are stored."""

    def __init__(
        self, rig: StripeRig, settings: CalibrationSettings, pictures: NDArray[np.uint8], journal: Journal
    ) -> None:
        self._rig = rig
        self._settings = settings
        self._pictures = pictures
        self._journal = journal
        self._codes = [stripes.codes(side) for side in rig.shape]
        self._stripe_blocks = [range(1, len(codes), _STRIPES_PER_BLOCK) for codes in self._codes]
        self._picture_blocks = range(0, len(pictures), _PICTURES_PER_BLOCK)

    def run(self, progress: Progress) -> Calibration:
        steps = Steps(self._journal, progress, 5 + sum(map(len, self._stripe_blocks)) + len(self._picture_blocks))
        self._rig.measure_latency()
        self._references = WhiteAndBlack(**steps.take("still", self._white_and_black))
        self._white, self._black, self._hot = self._references
        probes = steps.take("probes", self._probes)
        self._alignment = self._aligned(float(probes["angle_deg"]))
        white = self._alignment.planes(self._white - self._black)
        self._white_planes, self._white_levels = white
        estimate = self._stripe_estimate(steps, [probes["across"], probes["down"]])
        response = screen_response.estimate(steps.take("response", self._response)["levels"])
        held_out = held_out_picture(self._rig.shape)
        frame = steps.take("held-out", lambda: {"frame": self._frame_of(held_out, _HELD_OUT_FRAMES)})["frame"]
        terms = estimate.terms
        if self._picture_blocks:
            shown = self._picture_frames(steps)
            scenes = response.radiance(self._pictures) - shown["shares"].T[..., None, None]
            terms = refinement.refined(estimate, scenes, shown["planes"].swapaxes(0, 1), self._settings.terms)
        steps.advance()

        scene = response.radiance(held_out)
        seen = self._alignment.planes(frame - self._black)
        model = SeparableModel.fitted(terms, self._alignment, self._white, self._black)
        unrefined = SeparableModel.fitted(estimate.terms, self._alignment, self._white, self._black)
        quality = held_out_errors(model, scene, seen, white) | {
            "stripes_error": held_out_errors(unrefined, scene, seen, white)["held_out_error"],
            "rank_one_share": estimate.rank_one_share,
            "terms": float(len(terms[0].left)),
            "angle_deg": self._alignment.angle_deg,
            "hot_pixels": float(len(self._hot)),
            "screen_gamma": response.gamma,
            "screen_latency_s": self._rig.screen.latency_s,
        }
        arrays = model.arrays() | {"screen_curves": response.curves, "screen_mixing": response.mixing}
        arrays["screen_shape"] = np.array(self._rig.screen.shape)
        findings = tuple(quality_findings(quality["model_error"], self._white))
        return Calibration("flatcam", arrays, quality, findings=findings)

    def _stripe_estimate(self, steps: Steps, vectors: list[NDArray[Any]]) -> stripes.Estimate:
        profiles = []
        for axis, firsts in enumerate(self._stripe_blocks):
            taken = [steps.take(f"stripes-{axis}-{k}", partial(self._stripes, axis, k, vectors[axis])) for k in firsts]
            profiles.append(stripes.Projected(**joined(taken)))
        return stripes.estimate(profiles, vectors, self._white_planes, self._white_levels, self._rig.shape)

    def _picture_frames(self, steps: Steps) -> Arrays:
        name = f"pictures-{zlib.crc32(self._pictures.tobytes()):08x}"  # other pictures need other frames
        return joined([steps.take(f"{name}-{k}", partial(self._picture_block, k)) for k in self._picture_blocks])

    def _frame_of(self, picture: NDArray[np.uint8], frames: int) -> Frame:
        """Wait twice the screen's latency, because a stale frame can be detected only with stripes."""
        return self._rig.frame_of(picture, frames * self._settings.frames, latencies=2)

    def _white_and_black(self) -> Arrays:
        white, black = (self._frame_of(self._rig.uniform(value), _WHITE_FRAMES) for value in (255, 0))
        if np.any(mosaic.split(white - black, self._rig.camera.bayer).mean((1, 2)) < 0.01):
            raise CalibrationError(
                f"A white screen reads {white.mean():.1%} of full scale and a black one {black.mean():.1%}, so the "
                "camera hardly sees some colour of it",
                "check `modulator.display`, or raise `detector.exposure_s`",
            )
        return {"white": white, "black": black, "hot": mosaic.hot_pixels(black)}

    def _difference(self, axis: int, code: int) -> Frame:
        lit = np.broadcast_to(np.expand_dims(self._codes[axis][code] > 0, 1 - axis), self._rig.shape)
        return self._rig.difference(lit, self._settings.frames, self._references)

    def _probes(self) -> Arrays:
        """Find the rotation, and the vector that each kind of stripe shares, from stripes of a few widths."""
        widths = [[max(1, len(codes) // parts) for parts in (8, 16, 32)] for codes in self._codes]
        kinds = [[self._difference(axis, width) for width in widths[axis]] for axis in (0, 1)]
        greens = [np.array([self._rig.green(each, self._hot) for each in kind]) for kind in kinds]
        if min(mosaic.centred(green).var() / np.mean(mosaic.fine_noise(green) ** 2) for green in greens) < 1.03:
            raise CalibrationError(
                "Stripes on the screen cast no shadow above the noise",
                "check that the mask is on the sensor, brighten the screen, or raise `calibration.frames`",
            )
        alignment = self._aligned(stripes.rotation(*greens))
        horizontal, vertical = (np.array([alignment.planes(frame)[0] for frame in frames]) for frames in kinds)
        vectors = {"across": stripes.shared_vectors(horizontal), "down": stripes.shared_vectors(vertical.mT)}
        return vectors | {"angle_deg": np.array(alignment.angle_deg)}

    def _stripes(self, axis: int, first: int, vectors: NDArray[Any]) -> Arrays:
        codes = range(first, min(first + _STRIPES_PER_BLOCK, len(self._codes[axis])))
        frames = (self._alignment.planes(self._difference(axis, code)) for code in codes)
        return stripes.projected(((each.mT if axis else each, levels) for each, levels in frames), vectors)._asdict()

    def _response(self) -> Arrays:
        colours = np.eye(3, dtype=np.uint8)[:, None] * screen_response.VALUES[:, None]
        frames = (self._frame_of(self._rig.uniform(colour), 2) - self._black for colour in colours.reshape(-1, 3))
        levels = [mosaic.split(frame, self._rig.camera.bayer).mean((1, 2)) for frame in frames]
        return {"levels": np.reshape(levels, (3, -1, 4))}

    def _picture_block(self, first: int) -> Arrays:
        """Subtract from each frame the white frame, scaled to the same mean level. That removes the fixed pattern."""
        pictures = self._pictures[first : first + _PICTURES_PER_BLOCK]
        seen = [self._alignment.planes(self._frame_of(picture, _PICTURE_FRAMES) - self._black) for picture in pictures]
        planes, levels = map(np.array, zip(*seen, strict=True))
        shares = levels / self._white_levels
        return {"planes": planes - shares[..., None, None] * self._white_planes, "shares": shares}

    def _aligned(self, angle_deg: float) -> mosaic.Alignment:
        camera = self._rig.camera
        crop = mosaic.whole_crop([side // 2 for side in camera.shape], angle_deg)
        return mosaic.Alignment(camera.bayer, self._hot, angle_deg, crop)
