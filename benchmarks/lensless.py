"""The default image beside a Wiener filter's, on real captures and on the virtual lensless bench.

python -m benchmarks.lensless [real | virtual]
"""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter

import codedlight as cl
from benchmarks.common import Picture, data_folder, table
from codedlight.calibration.held_out import ERRORS
from codedlight.calibration.registration import psnr
from codedlight.cameras.bare_sensor.psf_model import binned
from codedlight.config.base import Settings
from codedlight.drivers.camera import AreaCamera
from codedlight.formats.images import read_image

SOLVERS = ("linear", "tv", "auto")
_BRIGHT_ROOM = {"simulation": {"flaws": {"room_light": 0.5}}}
_WIDE = {"simulation": {"flaws": {"field": 2, "light_level": 0.6, "room_light": 0.01}}}
BENCHES = {
    "`sim-lensless`": ("sim-lensless", {}),
    "With a mask": ("sim-lensless", {"simulation": {"flaws": {"optics": "mask"}}}),
    "With a point four pixels wide": ("sim-lensless", {"calibration": {"point_px": 43}}),
    "With ten times the room's light": ("sim-lensless", _BRIGHT_ROOM),
    "With that left in": ("sim-lensless", _BRIGHT_ROOM | {"calibration": {"background": False}}),
    "With the sample's pattern 1 % larger": ("sim-lensless", {"simulation": {"flaws": {"depth_error": 0.01}}}),
    "With a scene twice as wide as the image": ("sim-lensless", _WIDE),
    "With that and `wide_scene: false`": ("sim-lensless", _WIDE | {"wide_scene": False}),
    "`sim-lensless-pi`": ("sim-lensless-pi", {}),
    "`sim-lensless-webcam`": ("sim-lensless-webcam", {}),
}


def contour_files(real: Path) -> tuple[Path, Path]:
    return real / "contour_psf/cat.12504.tif", real / "contour_psf/psf_a.png"


def hand_files(real: Path) -> tuple[Path, Path]:
    return real / "diffusercam/rawdata_hand_sample.tif", real / "diffusercam/psf_sample.tif"


def contour_run(real: Path, folder: Path) -> cl.Run:
    capture, psf = contour_files(real)
    return cl.import_file(capture, folder / "contour.h5", psf=psf)


def hand_run(real: Path, folder: Path) -> cl.Run:
    capture, psf = hand_files(real)
    return cl.import_file(capture, folder / "hand.h5", psf=psf)


class PlayedSettings(Settings):
    driver: Literal["played"] = "played"
    simulated: bool = False
    psf: Path
    capture: Path


class PlayedCamera(AreaCamera):
    """A 12-bit camera that sees a recorded point or capture, with an offset, room light and noise of its own.

    It has only one recording of the point, so its moved lamp is that one shifted, and proves nothing.
    """

    bayer = ""
    full_scale = 4095
    exposure_s = 0.05

    def __init__(self, transport: None, settings: PlayedSettings) -> None:
        self.settings = settings
        self.identity = {"model": "played"}
        psf, capture = (read_image(path) for path in (settings.psf, settings.capture))
        binning = max(1, len(capture) // 600)
        psf, capture = binned(psf, binning * len(psf) // len(capture)), binned(capture, binning)
        psf, capture = psf * 20_000 / psf.max(), capture * 3000 / capture.max()
        self.shape = capture.shape[:2]
        self.rgb = capture.ndim == 3
        room = np.linspace(50, 400, len(capture)).reshape(-1, *[1] * (capture.ndim - 1))
        self._lights = {"Put a small": psf, "Move": np.roll(psf, 20, 1), "Light the room": room}
        self._lights["Put the sample"] = capture + room
        self._light = 0
        self._rng = np.random.default_rng(0)

    def obey(self, request: str) -> None:
        self._light = next((light for words, light in self._lights.items() if request.startswith(words)), 0)

    def set_exposure(self, exposure_s: float) -> None:
        self.exposure_s = exposure_s

    def grab(self) -> Picture:
        light = self._light * self.exposure_s / 0.05
        noise = self._rng.standard_normal(self.frame_shape, np.float32) * np.sqrt(2 + light / 4)
        return np.rint(64 + light + noise).clip(0, self.full_scale).astype(np.uint16)

    def _closing_steps(self) -> list:
        return []


PLAYED = cl.Driver(lambda settings: None, PlayedCamera, PlayedSettings)


def live_run(imported: tuple[Path, Path], folder: Path, frames: int = 8) -> cl.Run:
    """Calibrate with a lamp and capture, as a person would, on a camera that plays a capture and its function."""
    capture, psf = map(str, imported)
    path = folder / "played.yaml"
    path.write_text("camera: lensless", "utf-8")
    changes = {
        "detector": {"driver": "played", "capture": capture, "psf": psf},
        "frames": frames,
        "calibration": {"frames": frames},
    }
    with cl.Bench.open(path, changes, ask=lambda request: bench.detector.obey(request)) as bench:
        return bench.capture(folder / "live.h5", bench.calibrate(), overwrite=True)


def box(image: Picture, top: float, bottom: float, left: float, right: float) -> Picture:
    """Mark a rectangle, given in shares of the sides."""
    down, across = np.indices(image.shape[:2]) / np.reshape(image.shape[:2], (2, 1, 1))
    return (top <= down) & (down < bottom) & (left <= across) & (across < right)


def rms(values: Picture) -> float:
    return float(np.sqrt(np.mean(values**2)))


def blackness_and_detail(image: Picture, scene: Picture, surround: Picture) -> tuple[float, float]:
    """The RMS of the surround, and that of the scene's detail beyond the surround's, both over the scene's RMS."""
    detail = gaussian_filter(image, 0.5, axes=(0, 1)) - gaussian_filter(image, 2, axes=(0, 1))
    signal = np.sqrt(max(0, rms(detail[scene]) ** 2 - rms(detail[surround]) ** 2))
    return rms(image[surround]) / rms(image[scene]), float(signal / rms(image[scene]))


def contour_scores(image: Picture) -> tuple[float, float]:
    return blackness_and_detail(image, box(image, 0.37, 0.63, 0.37, 0.63), ~box(image, 0.32, 0.68, 0.32, 0.68))


def hand_scores(image: Picture) -> tuple[float, float]:
    return blackness_and_detail(image, box(image, 0.24, 0.8, 0.44, 0.86), ~box(image, 0.15, 0.88, 0.3, 0.92))


def wiener(run: cl.Run, constant: float) -> Picture:
    """Three lines of NumPy, on the frame as it was binned."""
    posed = cl.pose(run)
    point = np.zeros(posed.operator.shape)
    point[len(point) // 2, point.shape[1] // 2] = 1
    transfer = np.fft.fft2(np.fft.ifftshift(posed.operator.forward(point), (0, 1)), axes=(0, 1))
    spectrum = np.fft.fft2(posed.readings, axes=(0, 1)) * transfer.conj() / (np.abs(transfer) ** 2 + constant)
    return np.fft.ifft2(spectrum, axes=(0, 1)).real


def real_rows(folder: Path) -> Iterator[list[object]]:
    real = data_folder() / "real"
    cl.register(PLAYED)
    for name, files, make, scores in (
        ("Contour mask", contour_files, contour_run, contour_scores),
        ("DiffuserCam", hand_files, hand_run, hand_scores),
    ):
        run = make(real, folder)
        images = {f"Wiener, {constant:g}": wiener(run, constant) for constant in (1e-4, 1e-5, 1e-6)}
        images |= {f"`{solver}`": cl.reconstruct(run, solver=solver).image for solver in SOLVERS}
        images["`auto`, on a live bench"] = cl.reconstruct(live_run(files(real), folder)).image
        yield from ([name, method, *(f"{each:.3f}" for each in scores(image))] for method, image in images.items())


def virtual_rows(folder: Path) -> Iterator[list[object]]:
    for name, (preset, changes) in BENCHES.items():
        with cl.Bench.open(preset, changes) as bench:
            calibration = bench.calibrate()
            run = bench.capture(folder / "virtual.h5", calibration, overwrite=True)
        finish = cl.pose(run).finish
        wieners = [finish(wiener(run, constant)) for constant in np.logspace(-6, -2, 9)]
        images = [cl.reconstruct(run, solver=solver).image for solver in ("linear", "auto")]
        *plain, linear, default = (psnr(each, run.header.scene, run.header.scene_peak) for each in (*wieners, *images))
        errors = (f"{calibration.quality[error]:.3f}" for error in ERRORS)
        yield [name, *errors, *(f"{each:.1f}" for each in (max(plain), linear, default))]


def main() -> None:
    parts = sys.argv[1:] or ["real", "virtual"]
    with tempfile.TemporaryDirectory() as folder:
        if "real" in parts:
            table(["Capture", "Method", "Surround", "Detail"], real_rows(Path(folder)))
        if "virtual" in parts:
            titles = ["Bench", "Held-out error", "Uncalibrated", "Noise floor", "Wiener", "`linear`", "`auto`"]
            table(titles, virtual_rows(Path(folder)))


if __name__ == "__main__":
    main()
