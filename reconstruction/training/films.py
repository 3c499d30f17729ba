"""Training films: pieces of real clips, and photographs that move in layers."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, avg_pool2d, grid_sample, interpolate

from codedlight.reconstruction.blur import blurred
from codedlight.reconstruction.training.cameras import log_uniform
from codedlight.reconstruction.training.images import Photographs
from codedlight.reconstruction.training.unusual import unusual

_REAL = 0.35  # of the films, if there are clips
_CUT = 0.12
_UNUSUAL = 0.15  # of the layers
_FADING = 0.15  # of the layers, which also change their brightness, as from one wavelength to the next
_FINE = 2  # films are drawn this much finer, and then binned as a camera would


class Films:
    """Draws grey films from `photographs`, and from the clips in their folder: .npz files with uint8 `frames`."""

    def __init__(self, photographs: Photographs) -> None:
        self._photographs = photographs
        self._clips = [_read(path) for path in sorted(photographs.folder.rglob("*.npz"))]

    def draw(self, rng: np.random.Generator, frames: int, side: int) -> Tensor:
        """Return (frames, side, side) in about 0..1."""
        film = self._shot(rng, frames, side)
        if rng.random() < _CUT:
            cut = rng.integers(1, frames)
            film[cut:] = self._shot(rng, frames, side)[cut:]
        return film

    def _shot(self, rng: np.random.Generator, frames: int, side: int) -> Tensor:
        if self._clips and rng.random() < _REAL:
            return _piece(rng, self._clips[rng.integers(len(self._clips))], frames, side)
        film = _moved(rng, self._picture(rng, side), frames, side, 0 if rng.random() < 0.5 else _speed(rng))
        for _ in range(rng.integers(0, 3)):
            layer = torch.cat([self._picture(rng, side), _shapes(rng, side)])
            picture, cover = _moved(rng, layer, frames, side, _speed(rng)).split(1, 1)
            film = torch.lerp(film, picture, cover.clamp(0, 1))
        film = avg_pool2d(film, _FINE)[:, 0]
        flicker = torch.tensor(rng.normal(1, log_uniform(rng, 1e-4, 0.02), (frames, 1, 1))).float()
        return (film * flicker + log_uniform(rng, 3e-4, 0.006) * torch.randn_like(film)).clamp_min(0)

    def _picture(self, rng: np.random.Generator, side: int) -> Tensor:
        """Return a grey picture half as wide again as the field."""
        wide = 3 * side // 2
        if rng.random() < _UNUSUAL:
            picture = unusual(rng, self._photographs, wide, wide)
        else:
            picture = self._photographs.crop(rng, wide, wide)
        return picture.mean(0, keepdim=True)


def _read(path: Path) -> Tensor:
    with np.load(path) as file:
        return torch.from_numpy(file["frames"])


def _piece(rng: np.random.Generator, clip: Tensor, frames: int, side: int) -> Tensor:
    """Return the livelier of two pieces of a clip."""

    def piece() -> Tensor:
        step = rng.integers(1, 4)
        size = rng.integers(min(side, *clip.shape[1:]), min(clip.shape[1:]) + 1)
        top, left = rng.integers(np.subtract(clip.shape[1:], size) + 1)
        times = (rng.integers(len(clip)) + step * np.arange(frames)) % len(clip)
        part = clip[times, None, top : top + size, left : left + size] / 255
        part = interpolate(part, (side, side), mode="bicubic", antialias=True)[:, 0]
        part = part.flip([axis for axis in range(3) if rng.random() < 0.5])
        return part.mT if rng.random() < 0.5 else part

    return max(piece(), piece(), key=lambda each: float(each.diff(dim=0).std())).contiguous()


def _speed(rng: np.random.Generator) -> float:
    """Pixels for each frame."""
    return log_uniform(rng, 0.1, 5)


def _shapes(rng: np.random.Generator, side: int) -> Tensor:
    """Return a mask of blobs with sharp edges."""
    wide = 3 * side // 2
    sizes = log_uniform(rng, 3, 14), log_uniform(rng, 3, 14)
    field = blurred(torch.tensor(rng.standard_normal((1, 1, wide, wide), np.float32)), sizes)[0]
    return (0.5 + 3 * max(sizes) * ((field - field.mean()) / field.std() - rng.uniform(0.3, 1.5))).clamp(0, 1)


def _moved(rng: np.random.Generator, picture: Tensor, frames: int, side: int, speed: float) -> Tensor:
    """Return (frames, channels, fine, fine) of a picture that drifts, turns, grows, shakes and may fade."""
    times = np.arange(frames)[:, None] - frames / 2
    direction = rng.normal(size=2)
    path = times * direction / np.linalg.norm(direction) + rng.normal(0, rng.uniform(0, 0.4), (frames, 2))
    warp = times[..., None] * rng.normal(0, rng.uniform(0, 0.5), (2, 2))
    matrices = np.concatenate([np.eye(2) + warp * speed / side, 2 * path[..., None] * speed / side], 2) / 1.5
    grid = affine_grid(torch.tensor(matrices).float(), [frames, 1, _FINE * side, _FINE * side], align_corners=False)
    moved = grid_sample(picture.expand(frames, -1, -1, -1), grid, "bicubic", "reflection", align_corners=False)
    if rng.random() < _FADING:
        moved[:, 0] *= torch.tensor(rng.normal(0, 0.08, frames).cumsum()).exp().float()[:, None, None]
    return moved
