"""The images of a report as they are shown, in 0..1."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray

from codedlight.app.report.analysis import Analysis
from codedlight.calibration.registration import Registration
from codedlight.formats.figures import ColourBar, colour_bar
from codedlight.formats.images import for_viewing, viewable
from codedlight.pictures.display import grey_or_colour
from codedlight.reconstruction.result import NINETY_PERCENT, Result

_TRUE_COLOUR = "The spectra, as the eye would see them."


class Picture(NamedTuple):
    title: str
    image: NDArray[Any]
    caption: str = ""
    bar: ColourBar | None = None


def main_pictures(analysis: Analysis) -> list[Picture]:
    """The image, and then any reference and the difference from it."""
    main = analysis.main
    found = analysis.match
    image = Picture(f"Image ({main.solver})", viewable(main), bar=_bar([main], analysis.unit))
    is_cube = main.preview is not None and main.wavelengths_nm is not None
    if found is None:
        return [image._replace(caption=_TRUE_COLOUR) if is_cube else image]
    matched = grey_or_colour(found.matched(main.image))
    reference = grey_or_colour(found.reference)
    difference = np.zeros_like(reference)
    difference[found.overlap] = np.abs(np.clip(matched, 0, 1) - reference)[found.overlap]
    white = ColourBar(0, 1, "share of the reference's white")
    pictures = [
        image._replace(image=matched, bar=white) if main.image.shape == found.reference.shape else image,
        Picture(analysis.reference_name, reference, "The reference for the scores.", white),
        Picture(
            "Difference \N{MULTIPLICATION SIGN} 4",
            4 * difference,
            "Black where the two agree.",
            white._replace(high=0.25),
        ),
    ]
    if is_cube:
        pictures.insert(0, Picture("True colour", viewable(main), _TRUE_COLOUR))
    elif main.preview is not None and np.abs(main.preview.mean(2) - matched).mean() > 0.1:  # high dynamic range
        pictures.insert(0, Picture("Tone-mapped", main.preview, "The image, with its dark parts made brighter."))
    return pictures


def uncertainty_pictures(analysis: Analysis) -> list[Picture]:
    """The image in its own unit, beside half the width of each pixel's 90 % interval."""
    main = analysis.main
    if analysis.measurements.uncertainty is None:
        return []
    reach = NINETY_PERCENT * np.atleast_3d(analysis.measurements.uncertainty).mean(2)
    bar = ColourBar(0, float(reach.max()) or 1, analysis.unit, "magma")
    caption = "Nine in ten true values should lie this close to the image. Bright detail may be invented."
    return [
        Picture(f"Image ({main.solver})", viewable(main), bar=_bar([main], analysis.unit)),
        Picture("Uncertainty (90 %)", colormaps[bar.colours](reach / bar.high)[..., :3], caption, bar),
    ]


def grid_pictures(analysis: Analysis) -> list[list[Picture]]:
    """For each row of the grid, each solver's image with its scores. All have one scale."""
    rows = [row.results for row in analysis.comparison.grid]
    scaled = iter(on_one_scale([cell for row in rows for cell in row]))
    bar = _bar([cell for row in rows for cell in row], analysis.unit)
    return [[Picture(cell.solver, next(scaled), _scores(cell, analysis.match), bar) for cell in row] for row in rows]


def _bar(cells: Sequence[Result], unit: str) -> ColourBar | None:
    """The scale that these images share. A preview has none, as it is not linear."""
    if cells[0].preview is not None:
        return None
    return colour_bar(np.concatenate([grey_or_colour(cell.image) for cell in cells]), unit)


def on_one_scale(cells: Sequence[Result]) -> Sequence[NDArray[Any]]:
    if cells[0].preview is not None:
        return [np.asarray(cell.preview) for cell in cells]
    return np.split(for_viewing(np.concatenate([grey_or_colour(cell.image) for cell in cells])), len(cells))


def _scores(cell: Result, found: Registration | None) -> str:
    return "" if found is None else "PSNR {:.2f} dB, SSIM {:.3f}".format(*found.scores(cell.image))
