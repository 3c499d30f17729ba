"""Pictures side by side with their captions, and figures as files or inside a page."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from codedlight.files import replacing

Panel = tuple[str, NDArray[Any]]
"""A caption, and an image in 0..1."""


def picture_grid(rows: Sequence[Sequence[Panel]], title: str = "", inches: float = 3.2) -> Figure:
    """Lay out rows of pictures with their pixels unsmoothed. Captions are plain text."""
    columns = max(map(len, rows))
    tallest = max(image.shape[0] / image.shape[1] for row in rows for _, image in row)
    aspect = float(np.clip(tallest, 0.3, 2))
    lines = max(caption.count("\n") for row in rows for caption, _ in row)
    height = len(rows) * (inches * aspect + 0.4 + 0.2 * lines) + (0.35 if title else 0)
    figure = Figure(figsize=(columns * inches, height), dpi=130, layout="constrained")
    for axes_row, row in zip(figure.subplots(len(rows), columns, squeeze=False), rows, strict=True):
        for axes in axes_row:
            axes.set_axis_off()
        for axes, (caption, image) in zip(axes_row, row, strict=False):
            axes.imshow(np.clip(image, 0, 1), cmap="gray", vmin=0, vmax=1, interpolation="nearest")
            axes.set_title(caption, fontsize=10, parse_math=False)
    if title:
        figure.suptitle(title, parse_math=False)
    return figure


def save_figure(figure: Figure, path: Path) -> None:
    """Save in the format that the name's ending gives."""
    with replacing(path) as temporary:
        figure.savefig(temporary)


def save_for_print(figure: Figure, path: Path) -> None:
    """Save at 300 dots an inch, with the TrueType fonts that journals ask for."""
    with rc_context({"pdf.fonttype": 42, "savefig.dpi": 300}):
        save_figure(figure, path)


def png_address(picture: NDArray[Any] | Figure) -> str:
    """Return a figure, or a picture in 0..1, as a ``data:`` address for a page."""
    file = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(file, format="png")
    else:
        levels = np.round(255 * np.clip(picture, 0, 1.0)).astype(np.uint8)
        Image.fromarray(levels).save(file, "PNG", compress_level=1)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
