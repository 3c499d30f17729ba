"""What the kinds of patterned camera share: the report's view of their readings."""

from typing import TYPE_CHECKING

import numpy as np

from codedlight.cameras import CameraKind
from codedlight.cameras.camera import CameraT
from codedlight.corrections import ALL
from codedlight.formats import Run
from codedlight.formats.panels import MOST_POINTS, PALETTE, draw_map, label
from codedlight.readings import OFF, ON, Values, mean_levels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_ROWS = 2000


class PatternedKind(CameraKind[CameraT]):
    def draw_readings(self, run: Run, left: "Axes", right: "Axes") -> None:
        _draw_levels(run, left)
        if run.header.channels.wavelengths_nm is not None and (run.column("pattern") == ON).any():
            _draw_spectra(run, right)
            return
        if run.header.channels.is_profile:
            first = next(run.stream("readings"))[:_MOST_ROWS]
            draw_map(right, first.reshape(len(first), -1), stretched=True)
            label(right, "Across the detector", "pixel or channel", "reading")
            return
        problem = self.pose(run, None, ALL)
        sizes = np.abs(np.moveaxis(np.asarray(problem.readings), problem.pattern_axis, 0))
        _draw_coefficients(sizes, None if problem.noise is None else np.asarray(problem.noise), right)


def _draw_levels(run: Run, axes: "Axes") -> None:
    pattern = run.column("pattern")
    levels = np.concatenate([mean_levels(piece) for piece in run.stream("readings")])
    inverted = run.column("inverted") > 0 if "inverted" in run.names else np.zeros(len(pattern), np.bool_)
    groups = {
        "patterns": ~inverted & (pattern >= 0),
        "all on": ~inverted & (pattern == ON),
        "all off": ~inverted & (pattern == OFF),
        "inverted": inverted & (pattern >= 0),
    }
    for (name, chosen), colour in zip(groups.items(), PALETTE, strict=False):
        if chosen.any():
            places = np.flatnonzero(chosen)[:: 1 + chosen.sum() // MOST_POINTS]
            axes.plot(places, levels[places], ".", markersize=2.5, color=colour, label=name, rasterized=True)
    if (pattern < 0).any():
        compact = {"ncols": 4, "fontsize": 8, "markerscale": 3, "columnspacing": 0.8, "handletextpad": 0}
        axes.margins(y=0.2)
        axes.legend(loc="upper right", frameon=False, borderaxespad=0, **compact)
    label(axes, "In the order taken", "reading", "level")


def _draw_spectra(run: Run, axes: "Axes") -> None:
    """The references at the start of a capture: the light from the whole sample, and the dark spectrum."""
    first = next(run.stream("readings"))
    pattern = run.column("pattern")[: len(first)]
    wavelengths_nm = np.asarray(run.header.channels.wavelengths_nm)
    for name, kind, colour in (("all on", ON, PALETTE[1]), ("all off", OFF, PALETTE[2])):
        axes.plot(wavelengths_nm, first[pattern == kind][0], ".-", markersize=2, color=colour, label=name)
    axes.legend(loc="upper right", frameon=False, fontsize=8)
    label(axes, "The spectrum of the whole sample", "wavelength (nm)", "level")


def _draw_coefficients(sizes: Values, noise: Values | None, axes: "Axes") -> None:
    """Where these sink into the noise, further patterns add little."""
    stretches = np.array_split(np.arange(len(sizes)), min(len(sizes), 200))
    middles = [stretch.mean() for stretch in stretches]
    axes.plot(middles, [sizes[each].max() for each in stretches], color=PALETTE[4], lw=0.8, label="largest")
    axes.plot(middles, [np.sqrt(np.mean(sizes[each] ** 2)) for each in stretches], color=PALETTE[0], label="RMS")
    if noise is not None:
        axes.axhline(noise.mean(), color="black", linestyle="dotted", label="noise")
    if sizes.any():
        axes.set_yscale("log", nonpositive="mask")
    axes.legend(loc="upper right", frameon=False, fontsize=8)
    label(axes, "Each pattern's coefficient, corrected", "pattern", "size")
