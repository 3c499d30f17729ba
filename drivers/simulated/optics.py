"""The light that falls on each mirror of a virtual bench, and how much of it a pattern passes on."""

from typing import Any

import numpy as np
import scipy
from numpy.typing import DTypeLike, NDArray

from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import WHITE, Picture

_BITS_OF_BYTE = (np.arange(256) >> np.arange(8)[:, None] & 1).astype(float)
_RIPPLES = 4


def resample(image: NDArray[np.float64], shape: tuple[int, int]) -> NDArray[np.float64]:
    """Average the last two axes over the exact area of each new pixel, whether larger or smaller than the old."""
    for axis, size in ((-1, shape[1]), (-2, shape[0])):
        old = image.shape[axis]
        if size % old == 0:
            image = image.repeat(size // old, axis)
        else:
            edges = np.linspace(0, old, size + 1)
            cell = np.minimum(edges.astype(int), old - 1)
            beyond = (cell + 1 - edges).reshape(-1, *[1] * (-1 - axis))
            integral = image.cumsum(axis).take(cell, axis) - beyond * image.take(cell, axis)
            image = np.diff(integral, axis=axis) * (size / old)
    return image


def overlaps(cells: NDArray[Any], pixels: NDArray[Any], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """The share of each cell that each pixel covers, given the edges of both."""
    covered = np.diff(np.clip(pixels, cells[:-1, None], cells[1:, None]))
    return np.asarray(np.divide(covered, np.diff(cells)[:, None], dtype=dtype))


def defocused(planes: NDArray[np.floating], defocus: float, image_shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Blur the last two axes by a sigma of `defocus` pixels of an image that has `image_shape` over the same field."""
    sigmas = defocus * np.divide(planes.shape[-2:], image_shape[:2])
    return scipy.ndimage.gaussian_filter(planes, sigmas, axes=(-2, -1)) if defocus else np.asarray(planes)


def illumination(shape: tuple[int, int], flaws: Flaws, rng: np.random.Generator) -> NDArray[np.float64]:
    """Each mirror's share of the light on the region: an off-centre Gaussian beam with smooth ripples."""
    y, x = ((np.arange(size) + 0.5) * 2 / size - 1 for size in shape)
    centre = rng.uniform(-0.15, 0.15, 2)
    fall_off = np.log1p(-flaws.vignetting) / 2
    waves = rng.uniform(1, 5, (2, _RIPPLES))
    phases = rng.uniform(0, 2 * np.pi, (2, _RIPPLES))
    ripples = np.cos(y[:, None] * waves[0] + phases[0]) @ np.cos(x[:, None] * waves[1] + phases[1]).T
    beam = fall_off * (y[:, None] - centre[0]) ** 2 + fall_off * (x - centre[1]) ** 2
    light = np.exp(beam + flaws.unevenness * 2 / np.sqrt(_RIPPLES) * ripples)
    return light / light.sum()


class LightField:
    """The light on the mirror array, summed along rows and then columns so that any rectangle costs four look-ups.

    Parameters
    ----------
    inside : ndarray, shape (colours, rows, columns)
        The light on each mirror of `region`.
    outside : ndarray, shape (colours,)
        The light on all other mirrors together, which share it evenly.
    """

    def __init__(
        self,
        inside: NDArray[np.float64],
        outside: NDArray[np.float64],
        region: tuple[slice, slice],
        array_shape: tuple[int, int],
    ) -> None:
        self._region = region
        self._table = np.zeros((len(inside), inside.shape[1] + 1, inside.shape[2] + 1))
        np.cumsum(inside.cumsum(axis=2), axis=1, out=self._table[:, 1:, 1:])
        others = array_shape[0] * array_shape[1] - inside[0].size
        self._outside_per_mirror = outside / others if others else np.zeros_like(outside)
        self.total = self._table[:, -1, -1] + self._outside_per_mirror * others
        self._latest: dict[tuple[bytes, bytes], list[NDArray[np.float64]]] = {}

    def in_cells(self, row_edges: NDArray[np.intp], column_edges: NDArray[np.intp]) -> NDArray[np.float64]:
        """The light on the region's mirrors in each rectangle of a grid, shape (colours, rows, columns)."""
        rows, columns = self._within(row_edges, column_edges)
        return np.diff(np.diff(self._table[:, rows[:, None], columns], axis=1), axis=2)

    def _within(self, *edges: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        spans = zip(edges, self._region, strict=True)
        return [np.clip(each, span.start, span.stop) - span.start for each, span in spans]

    def on_planes(self, picture: Picture) -> NDArray[np.float64]:
        """The light on the mirrors that each plane switches on, shape (24, colours)."""
        plane_bytes = [(picture.values.ravel() >> shift & 255).astype(np.intp) for shift in (0, 8, 16)]
        colours = [
            np.concatenate([_BITS_OF_BYTE @ np.bincount(byte, light, 256) for byte in plane_bytes])
            for light in self._on_rectangles(picture)
        ]
        planes = np.stack(colours, axis=1)
        if picture.is_grey:
            planes[0] = 2.0 ** np.arange(24) @ planes / WHITE
        return planes

    def _on_rectangles(self, picture: Picture) -> list[NDArray[np.float64]]:
        """Each colour's light on the picture's rectangles. It is kept, as the next picture often has the same grid."""
        grid = picture.row_edges.tobytes(), picture.column_edges.tobytes()
        if grid not in self._latest:
            rows, columns = self._within(picture.row_edges, picture.column_edges)
            mirrors = np.outer(np.diff(picture.row_edges), np.diff(picture.column_edges))
            mirrors_outside = mirrors - np.outer(np.diff(rows), np.diff(columns))
            corners = rows[:, None] * self._table.shape[2] + columns
            lights = [
                (np.diff(np.diff(table.take(corners), axis=0), axis=1) + outside * mirrors_outside).ravel()
                for table, outside in zip(self._table, self._outside_per_mirror, strict=True)
            ]
            self._latest = {grid: lights}
        return self._latest[grid]
