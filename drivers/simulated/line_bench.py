"""A virtual bench whose optics collapse each column of mirrors onto a line sensor."""

import math

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.flaws import LineFlaws
from codedlight.drivers.simulated.mirrors import Picture
from codedlight.drivers.simulated.optics import resample
from codedlight.readings import Values

METERED_S = 0.01
"""The exposure at which the flaws' levels hold."""
_STRIPS = 64  # groups of the region's mirror rows, within each of which the tilt is taken as one shift
_CELLS = 8  # at least this many for each column of the image, on the way from mirrors to pixels
_HALO_WIDTH = 3.0  # the halo's sigma over the core's
_HALO_REACH = 5.0  # how many of the halo's sigmas are traced


class LineBench(VirtualBench):
    """Traces the light of every mirror in the sensor's view to its pixels. A sensor's emulator calls `mount` first.

    Attributes
    ----------
    tilt_degrees, flipped, gain, dark
        What the seed drew, for tests and benchmarks. The last two have a value for each pixel.
    """

    actual: LineFlaws

    def mount(self, pixels: int, full_scale: int) -> None:
        """Put a sensor behind the optics. `full_scale` is the span of its counts from dark to saturated."""
        self.full_scale = full_scale
        flaws = self.actual
        rng = self.sensor_rng
        self.flipped = bool(rng.integers(2)) if flaws.flip is None else flaws.flip
        self.tilt_degrees = flaws.tilt_degrees * rng.uniform(0.5, 1) * rng.choice([-1, 1])
        fill = flaws.fill * rng.uniform(0.9, 1.1)
        offset = flaws.decentre * rng.uniform(-1, 1)
        bend = flaws.distortion * rng.uniform(-1, 1, 2)
        blur = flaws.blur * rng.uniform(0.8, 1.2)
        defocus = rng.random()
        self.gain = np.maximum(1 + flaws.gain_spread * rng.standard_normal(pixels), 0)
        self.dark = flaws.offset + flaws.dark_spread * (rng.standard_normal(pixels) + np.arange(pixels) % 2)
        self._optics = fill, offset, bend, blur, defocus
        self._trace()

    def _trace(self) -> None:
        """Work out where the light of each mirror lands. The lens is set up for the field, not for the frames."""
        fill, offset, bend, blur, defocus = self._optics
        pixels = len(self.gain)
        rows, columns = self._region
        width = self._region_shape[1]
        pitch = self.field_placement.pitch[1]
        slope = math.tan(math.radians(self.tilt_degrees))
        beyond = math.ceil(width * (max(0.5 + abs(offset), fill / 2) / fill - 0.5)) + 4 * pitch
        self._view = np.arange(max(columns.start - beyond, 0), min(columns.stop + beyond, self.array_shape[1]))
        strip_edges = np.linspace(rows.start, rows.stop, _STRIPS + 1).astype(np.intp)
        self._strip_edges = np.union1d(strip_edges, [0, self.array_shape[0]])
        self._split = math.ceil(_CELLS / pitch)
        middle_row = (rows.start + rows.stop) / 2
        shifts = ((self._strip_edges[1:] + self._strip_edges[:-1]) / 2 - middle_row) * slope * self._split
        margin = math.ceil(np.abs(shifts).max()) + 1
        offsets = np.union1d(np.floor(shifts), np.ceil(shifts))  # a strip falls between two of these, in cells
        self._sharing = np.maximum(1 - np.abs(offsets[:, None] - shifts), 0) / self._split
        self._landing = (margin + offsets.astype(np.intp)[:, None] + np.arange(len(self._view) * self._split)).ravel()

        cells = (np.arange(len(self._view) * self._split + 2 * margin) - margin + 0.5) / self._split + self._view[0]
        self._cell_columns = (cells - self.placement.left) / self.placement.pitch[1]
        across = 2 * (cells - columns.start) / width - 1  # -1 to 1 over the field
        bounded = np.clip(across, -1.5, 1.5)
        bent = across + bend[0] * bounded**2 + bend[1] * bounded**3
        if self.flipped:
            bent = -bent
        self._centres = pixels * (0.5 + offset + fill * bent / 2)
        sigma = max(blur, 1 / _CELLS) * (1 + 0.3 * (bounded - defocus + 0.5) ** 2) * fill * pixels / self.field_shape[1]
        self._lens = _lens(self._centres, sigma, self.actual.halo, fill * pixels * self.gain)
        self._tables: dict[tuple[object, ...], tuple[Values, Values]] = {}

    def expose(self, starts_s: Values, exposure_s: float) -> Values:
        """The noisy signal of each pixel, as a fraction of full scale, in exposures that begin at these times."""
        flaws = self.actual
        playback = self._playback
        light = np.zeros((len(starts_s), len(self.gain)))
        if self.target != "cap":
            light += flaws.ambient * exposure_s * self.gain
        if self.target != "cap" and playback is not None:
            opens = np.maximum(starts_s[:, None], playback.starts_s)
            closes = np.maximum(np.minimum(starts_s[:, None] + exposure_s, playback.ends_s), opens)
            for step in np.flatnonzero((closes > opens).any(0)):
                picture, bit = divmod(playback.planes[step], 24)
                self._follow_clip(max(playback.starts_s[step], starts_s[0]))
                line = self._line(playback.pictures[picture], bit, self._colour_weights(playback.leds[step]))
                seen = np.flatnonzero(closes[:, step] > opens[:, step])
                middle_s = (closes + opens)[seen, step] / 2
                lit_s = (closes - opens)[seen, step]
                light[seen] += (lit_s * self._lamp(middle_s) * self._flicker(middle_s, lit_s))[:, None] * line
        light /= METERED_S
        return self._noisy(light) - flaws.offset + self.dark

    def true_matrix(self, margin: int = 0) -> Values:
        """The share of each image column's light that each pixel gets at the middle row, times its gain.

        `margin` adds columns on either side. The shape is (pixels, columns).
        """
        column = np.arange(-margin, self.frame_shape[1] + margin)
        size = 1 / (self._split * self.placement.pitch[1])
        inside = np.abs(self._cell_columns[:, None] - column - 0.5) < 0.5
        return self._lens @ (inside * size)

    def true_spread(self, offsets: Values) -> Values:
        """The light of the middle column at these distances from it, in columns, without the gains."""
        middle = self.frame_shape[1] // 2
        order = np.argsort(self._centres)
        places = np.interp(np.arange(len(self.gain)) + 0.5, self._centres[order], self._cell_columns[order])
        line = self.true_matrix()[:, middle] / np.maximum(self.gain, 1e-9)
        order = np.argsort(places)
        return np.interp(middle + 0.5 + offsets, places[order], line[order])

    def _change_light(self) -> None:
        """A line sensor has no memory, so its light is worked out only when it is exposed."""

    def _forget_scene(self) -> None:
        self._tables.clear()

    def _forget_field(self) -> None:
        super()._forget_field()
        self._trace()

    def _colour_weights(self, leds: NDArray[np.bool_]) -> Values:
        passed = self._passed_colours(leds)
        return self._gains * passed / max(passed.sum(), 1)

    def _table(self, weights: Values) -> tuple[Values, Values]:
        """The light on the mirrors in view, summed down the rows, and the line that all of them would give."""
        key = (self.target, *weights.tolist())
        if key not in self._tables:
            scene = self._in_view()
            scene = np.tensordot(weights, np.broadcast_to(scene, (3, *scene.shape[1:])), 1)
            others = self.array_shape[0] * self.array_shape[1] - math.prod(self._region_shape)
            light = np.full((self.array_shape[0], len(self._view)), self.actual.outside_light * scene.mean())
            light /= max(others, 1)
            rows, columns = self._region
            inside = slice(columns.start - self._view[0], columns.stop - self._view[0])
            light[rows, inside] = resample(scene, self._region_shape) * self._illumination
            table = np.vstack([np.zeros(len(self._view)), light.cumsum(0)])
            self._tables[key] = table, self._through_lens(np.diff(table[self._strip_edges], axis=0))
        return self._tables[key]

    def _line(self, picture: Picture, bit: int, weights: Values) -> Values:
        """The light on each pixel, for a lamp of 1."""
        table, total = self._table(weights)
        rows = np.union1d(picture.row_edges, self._strip_edges)
        light = np.diff(table[rows], axis=0) * picture.passed(rows[:-1], self._view, bit)
        on = self._through_lens(np.add.reduceat(light, np.searchsorted(rows, self._strip_edges[:-1])))
        return on + (total - on) / self.actual.contrast

    def _through_lens(self, strips: Values) -> Values:
        shifted = (self._sharing @ strips).repeat(self._split, axis=1)
        return self._lens @ np.bincount(self._landing, shifted.ravel(), self._lens.shape[1])


def _lens(centres: Values, sigmas: Values, halo: float, gains: Values) -> "scipy.sparse.csc_array":
    """The matrix (pixels, cells) that spreads each cell's light about its centre. Both are in pixels."""
    span = min(2 * math.ceil(_HALO_REACH * _HALO_WIDTH * sigmas.max()) + 2, len(gains))
    edges = np.clip(np.rint(centres - span / 2), 0, len(gains) - span).astype(np.intp)[:, None] + np.arange(span + 1)
    distance = (edges - centres[:, None]) / sigmas[:, None]
    pixels = edges[:, :-1]
    cumulative = (1 - halo) * scipy.special.ndtr(distance) + halo * scipy.special.ndtr(distance / _HALO_WIDTH)
    caught = np.diff(cumulative) * gains[pixels]
    starts = span * np.arange(len(centres) + 1)
    return scipy.sparse.csc_array((caught.ravel(), pixels.ravel(), starts), shape=(len(gains), len(centres)))
