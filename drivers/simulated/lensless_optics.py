"""The light that a diffuser or a mask casts on a sensor, from rays that are traced through it."""

from functools import cache, cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.drivers.simulated.lensless_flaws import LenslessFlaws
from codedlight.drivers.simulated.screen_bench import Light

_RAYS = 2  # along one pixel of the sensor
_FOCUS = 1.2  # the RMS curvature of the diffuser's phase times its gap. At about 1, rays cross and make caustics
_OPEN_SHARE = 0.1  # of a mask


class DiffuserOptics:
    """A source casts the pattern of the rays that pass the aperture, moved as far as the source is off the axis.

    Slanted rays bend further along their slant, so each source has its own blend of three patterns: that on the axis,
    and those of the highest and the widest slant. Each colour has its own three.

    Parameters
    ----------
    field : (rows, columns)
        The pixels of the sensor that the scene spans. Sources lie on that grid, with the axis at its middle.
    """

    def __init__(self, field: tuple[int, ...], flaws: LenslessFlaws, rng: np.random.Generator) -> None:
        self._field = field
        self._flaws = flaws
        self._rng = rng.spawn(1)[0]
        self._colour_gains = 1 - flaws.colour_spread * rng.uniform(0.3, 1, 3) * (1, 0, 1)
        self._gains = (1 + flaws.pixel_gain * rng.standard_normal(flaws.sensor)).astype(np.float32)
        self._patterns = cache(self._traced)

    def frame(self, radiance: NDArray[np.floating], scale: float = 1.0) -> Light:
        """The light on each pixel from sources (3, rows, columns). White all over the field gives about 1 in green.

        `scale` enlarges their pattern, as a source that is nearer does.
        """
        down, across = np.ix_(*(np.arange(side) - (side - 1) / 2 for side in radiance.shape[1:]))
        corner = np.sum(np.square(self._field)) / 4
        high, wide = (np.minimum(axis**2 / corner, 1) for axis in (down, across))
        seen = radiance * (1 - self._flaws.fall_off) ** (high + wide)
        slants = {(0, 0): 1 - high - wide, (1, 0): high, (0, 1): wide}
        light = sum(self._cast(seen * share, self._patterns(slant, scale)) for slant, share in slants.items())
        return self._on_filters(np.asarray(light) * self._white_gain)

    def surroundings(self, rng: np.random.Generator) -> Light:
        """The light from an uneven, coloured room that is in all as bright as a white scene."""
        room = scipy.ndimage.zoom(rng.random((3, 5, 5)) ** 4, (1, *np.divide(self._flaws.sensor, 5)), order=1)
        room *= 3 * np.prod(self._field) / room.sum()
        return self._on_filters(self._cast(room, self._patterns((0, 0), 1.0)) * self._white_gain)

    @property
    def _white_gain(self) -> float:
        """A pattern sums to 1. The middle of the sensor sees as much of the field as the aperture spans."""
        aperture = self._flaws.aperture * np.array(self._flaws.sensor)
        return float(np.prod(np.maximum(aperture / self._field, 1)))

    def _cast(self, sources: NDArray[np.floating], patterns: Light) -> Light:
        whole = scipy.signal.fftconvolve(sources.astype(np.float32), patterns, axes=(1, 2))
        top, left = (side // 2 for side in sources.shape[1:])
        rows, columns = self._flaws.sensor
        return np.asarray(whole[:, top : top + rows, left : left + columns])

    def _on_filters(self, colours: NDArray[np.floating]) -> Light:
        mosaic = np.empty(self._flaws.sensor, np.float32)
        for (row, column), colour in zip(np.ndindex(2, 2), (2, 1, 1, 0), strict=True):
            mosaic[row::2, column::2] = self._colour_gains[colour] * colours[colour, row::2, column::2]
        return np.maximum(mosaic, 0) * self._gains

    @cached_property
    def _rays(self) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
        """Where each ray passes the aperture, how far it is bent on its way to the sensor, and its light."""
        flaws = self._flaws
        counts = [round(flaws.aperture * side * _RAYS) for side in flaws.sensor]
        starts = np.array(np.meshgrid(*((np.arange(n) - (n - 1) / 2) / _RAYS for n in counts), indexing="ij"))
        if flaws.optics == "mask":
            holes = ((starts - starts.min()) // flaws.grain_px).astype(int)
            is_open = self._rng.random(holes.max((1, 2)) + 1) < _OPEN_SHARE
            is_open[tuple(holes[:, counts[0] // 2, counts[1] // 2])] = True
            return starts, np.zeros_like(starts), is_open[tuple(holes)] * 1.0
        phase = scipy.ndimage.gaussian_filter(self._rng.standard_normal(counts), flaws.grain_px * _RAYS, mode="wrap")
        bends = np.array(np.gradient(phase, 1 / _RAYS))
        curvature = np.gradient(bends[0], 1 / _RAYS, axis=0).std()
        return starts, bends * _FOCUS * (1 + flaws.gap_error) / curvature, np.ones(counts)

    def _traced(self, slant: tuple[int, int], scale: float) -> Light:
        """The pattern of one source in each colour, (3, *sensor)."""
        flaws = self._flaws
        starts, bends, light = self._rays
        slanted = 1 + flaws.field_variation * np.reshape(slant, (2, 1, 1))
        middle = np.reshape(flaws.sensor, (2, 1, 1)) / 2
        rows, columns = (_RAYS * side for side in flaws.sensor)
        patterns = []
        for strength in 1 + flaws.dispersion * np.array([-1, 0, 1]):
            down, across = np.floor(_RAYS * (middle + scale * starts + strength * slanted * bends)).astype(int)
            lands = (down >= 0) & (down < rows) & (across >= 0) & (across < columns)
            hits = np.bincount((down * columns + across)[lands], light[lands], rows * columns)
            pixels = hits.reshape(rows // _RAYS, _RAYS, -1, _RAYS).sum((1, 3)) / light.sum()
            patterns.append(scipy.ndimage.gaussian_filter(pixels, flaws.blur_px, mode="constant"))
        return np.array(patterns, np.float32)
