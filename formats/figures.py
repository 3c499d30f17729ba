"""Pictures side by side with their captions, and figures as files or inside a page."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.transforms import offset_copy
from numpy.typing import NDArray
from PIL import Image

from codedlight.files import replacing
from codedlight.pictures.display import address_of, png_of, viewing_range
from codedlight.pictures.lengths import PixelSize, ScaleBar, aspect_of, scale_bar


class ColourBar(NamedTuple):
    """The values that a picture's 0 and 1 stand for, their unit, and matplotlib's name for its colours."""

    low: float
    high: float
    unit: str
    colours: str = "gray"


Panel = tuple[str, NDArray[Any]] | tuple[str, NDArray[Any], ColourBar | None]
"""A caption, an image in 0..1, and any colour bar."""


def colour_bar(image: NDArray[Any], unit: str = "") -> ColourBar | None:
    """Return the scale of an image that is stretched for viewing. An even one has none."""
    low, high = viewing_range(image.astype(np.float64))
    return ColourBar(float(low), float(high), unit) if high > low else None


def picture_grid(
    rows: Sequence[Sequence[Panel]], title: str = "", inches: float = 3.2, pixel_um: PixelSize | None = None
) -> Figure:
    """Lay out rows of pictures with their pixels unsmoothed. Captions are plain text. `pixel_um` gives scale bars."""
    columns = max(map(len, rows))
    tallest = max(1 / aspect_of(panel[1].shape, pixel_um) for row in rows for panel in row)
    aspect = float(np.clip(tallest, 0.3, 2))
    lines = max(panel[0].count("\n") for row in rows for panel in row) + bool(pixel_um)
    height = len(rows) * (inches * aspect + 0.4 + 0.2 * lines) + (0.35 if title else 0)
    figure = Figure(figsize=(columns * inches, height), dpi=130, layout="constrained")
    for axes_row, row in zip(figure.subplots(len(rows), columns, squeeze=False), rows, strict=True):
        for axes in axes_row:
            axes.set_axis_off()
        for axes, (caption, image, *bars) in zip(axes_row, row, strict=False):
            axes.imshow(np.clip(image, 0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            axes.set_aspect(1 / aspect_of((1, 1), pixel_um))
            if scale := scale_bar(image.shape[1], pixel_um):
                _draw_scale_bar(figure, axes, scale)
            for bar in filter(None, bars):
                _draw_colour_bar(figure, axes, bar)
            axes.set_title(caption, fontsize=10, parse_math=False)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def _draw_scale_bar(figure: Figure, axes: Axes, bar: ScaleBar) -> None:
    """Draw it under the picture, where it hides nothing."""
    below = offset_copy(axes.transAxes, figure, y=-7, units="points")
    axes.plot([0, bar.share], [0, 0], color="black", linewidth=3, solid_capstyle="butt", clip_on=False, transform=below)
    axes.text(bar.share, 0, f"  {bar.label}", transform=below, va="center", fontsize=9)


def _draw_colour_bar(figure: Figure, axes: Axes, bar: ColourBar) -> None:
    colours = ScalarMappable(Normalize(bar.low, bar.high), bar.colours)
    drawn = figure.colorbar(colours, axes.inset_axes((1.03, 0, 0.04, 1)))
    drawn.set_label(bar.unit, fontsize=8, parse_math=False)
    drawn.ax.tick_params(labelsize=8)


def save_figure(figure: Figure, path: Path) -> None:
    """Save in the format that the name's ending gives."""
    with replacing(path) as temporary:
        figure.savefig(temporary)


def save_for_print(figure: Figure, path: Path, cropped: bool = False) -> None:
    """Save at 300 dots an inch, with the TrueType fonts that journals ask for. `cropped` cuts off the margins."""
    with rc_context({"pdf.fonttype": 42, "savefig.dpi": 300, "savefig.bbox": "tight" if cropped else None}):
        save_figure(figure, path)


def png_address(picture: NDArray[Any] | Figure) -> str:
    """Return a figure, or a picture in 0..1, as a ``data:`` address for a page."""
    if not isinstance(picture, Figure):
        return address_of(png_of(picture))
    canvas = FigureCanvasAgg(picture)
    canvas.draw()  # `savefig` would draw twice: once for the layout, and once for the file
    file = io.BytesIO()
    Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(file, "PNG", compress_level=3)
    return address_of(file.getvalue())
