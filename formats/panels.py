"""The look that every chart of a report has. This does not load matplotlib."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00")  # Okabe and Ito's, for any colour vision
MOST_POINTS = 20_000


def label(axes: "Axes", title: str, across: str = "", up: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold")
    axes.set_xlabel(across, fontsize=9)
    axes.set_ylabel(up, fontsize=9)


def draw_map(axes: "Axes", values: NDArray[Any], colours: str = "gray", stretched: bool = False) -> None:
    low, high = np.percentile(values, (0.2, 99.8))
    shown = axes.imshow(values, cmap=colours, vmin=low, vmax=high, aspect="auto" if stretched else "equal")
    axes.figure.colorbar(shown, axes.inset_axes((1.04, 0, 0.04, 1))).ax.tick_params(labelsize=8)


def draw_histogram(axes: "Axes", values: NDArray[Any], title: str, full_scale: float = 0) -> None:
    top = max(full_scale, float(values.max()))
    if values.dtype.kind in "iu":
        top += 1  # so that every bin holds as many whole numbers
    counts, edges = np.histogram(values, 128, (min(0.0, float(values.min())), top))
    axes.stairs(counts, edges, fill=True, color=PALETTE[0])
    label(axes, title, "level", "how many")
