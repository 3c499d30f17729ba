"""What an imported frame shows about itself: clipping, its dark level, and a colour mosaic."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.calibration.mosaic import MOST_CLIPPED
from codedlight.errors import InputError
from codedlight.findings import Finding

_DARK_PERCENT = 5
_PATCH = 8
_TAIL_WIDTHS = 3  # in Gaussian noise the mean lies 1.8 widths of the tail above the 5th percentile
_TILES = 4
_MOSAIC_T = 7  # Student's t of 16 independent tiles passes this 4 times in a million, for each site
_MOSAIC_CONTRAST = 0.1  # of the light, between sites. A grey sensor, or a demosaiced frame, shows less


def require_unclipped(frame: NDArray[Any], path: Path) -> None:
    """A file does not give its full scale, but clipped pixels pile up at its highest value."""
    top = frame.max()
    if top == frame.min():
        raise InputError(f"Every pixel of {path} is {top}, so it is clipped or blank", "check the exposure")
    clipped = np.sum(frame == top)
    if clipped > max(MOST_CLIPPED * frame.size, np.sum(frame == frame[frame < top].max()), 16):
        raise InputError(
            f"{clipped / frame.size:.1%} of the pixels in {path} are clipped at {top}, which spoils the whole of a "
            "lensless image",
            "take it again with a shorter exposure",
        )


def dark_level(psf: NDArray[Any]) -> float:
    """Estimate the count of an unlit pixel from the picture of a point.

    A low percentile lies below that count by the noise. So the darkest patches are chosen by half of their pixels, and
    measured on the other half. If they are brighter than noise explains, no patch is unlit and the percentile stands.
    """
    lowest, low = np.percentile(psf.astype(np.float32), (_DARK_PERCENT / 10, _DARK_PERCENT))
    patches = _tiles(psf, len(psf) // _PATCH, psf.shape[1] // _PATCH).astype(np.float32)
    choosing = np.median(patches[:, ::2].reshape(len(patches), -1), axis=1)
    darkest = choosing <= np.percentile(choosing, _DARK_PERCENT)
    level = np.median(patches[darkest, 1::2])
    return float(level if level <= low + _TAIL_WIDTHS * (low - lowest) else low)


def mosaic_findings(light: NDArray[np.floating], path: Path) -> tuple[Finding, ...]:
    """Say so if the light of a grey frame has the pattern of a Bayer filter.

    Under such a filter each site of the 2 x 2 cell stands out from its neighbours by the same share everywhere, and the
    two sites on one diagonal are alike. The scene's own detail changes its sign from tile to tile.
    """
    light = light[_lit_span(light.sum(1)), _lit_span(light.sum(0))]
    cells = (np.array(light.shape) - 2) // (2 * _TILES)
    if cells.min() < 1:
        return ()
    height, width = 2 * _TILES * cells
    light = light[: height + 2, : width + 2]
    smooth = (light[:-2] + 2 * light[1:-1] + light[2:]) / 4  # this removes the mosaic, and keeps a slope
    smooth = (smooth[:, :-2] + 2 * smooth[:, 1:-1] + smooth[:, 2:]) / 4
    levels = _tiles(smooth, _TILES, _TILES).mean((1, 2))
    if levels.mean() <= 0:
        return ()
    detail = _tiles(light[1:-1, 1:-1] - smooth, _TILES, _TILES)
    sites = detail.reshape(len(detail), cells[0], 2, cells[1], 2).mean((1, 3)).reshape(-1, 4)
    shares = sites / np.maximum(levels, levels.mean() / 4)[:, None]  # an unlit tile has no share to speak of
    spread = shares.std(0, ddof=1) / np.sqrt(len(shares))
    contrast = sites.mean(0) / levels.mean()
    stands_out = (np.abs(shares.mean(0)) > _MOSAIC_T * spread).any() and np.ptp(contrast) > _MOSAIC_CONTRAST
    falling = abs(contrast[0] - contrast[3])
    rising = abs(contrast[1] - contrast[2])
    if not stands_out or min(falling, rising) > np.ptp(contrast) / 4:
        return ()
    orders = ("grbg", "gbrg") if falling < rising else ("rggb", "bggr")
    seen = (
        f"The four pixels of each 2 x 2 cell in {path.name} differ by {np.ptp(contrast):.0%} of the light, as in a raw "
        "colour mosaic. It was taken for grey, so the image may show a grid or be blurred."
    )
    remedy = (
        f"Import it again with `bayer='{orders[0]}'` or `bayer='{orders[1]}'`, whichever the sensor has, "
        "or with `bayer='none'` if it is grey."
    )
    return (Finding("bayer-mosaic", "doubtful", seen, remedy),)


def _lit_span(profile: NDArray[np.floating]) -> slice:
    """The lines that hold all but 1 % of the light on each side. It starts on an even line, as the mosaic does."""
    total = profile.clip(0).cumsum()
    first, last = np.searchsorted(total, total[-1] * np.array([0.01, 0.99]))
    return slice(first // 2 * 2, last + 1)


def _tiles(frame: NDArray[Any], rows: int, columns: int) -> NDArray[Any]:
    """Cut a frame into so many equal tiles, as (tiles, height, width[, channels]). What is left over is dropped."""
    height = len(frame) // rows
    width = frame.shape[1] // columns
    grid = frame[: rows * height, : columns * width].reshape(rows, height, columns, width, *frame.shape[2:])
    return grid.swapaxes(1, 2).reshape(-1, height, width, *frame.shape[2:])
