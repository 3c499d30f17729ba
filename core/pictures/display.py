"""Turns an image's values into a picture for the eye."""

import base64
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def viewing_range(image: NDArray[Any]) -> tuple[float, float]:
    """Return the values that `for_viewing` shows as black and as white."""
    image = grey_or_colour(image)
    low, high = np.percentile(image, (0.2, 99.8))
    high = max(high, low + 0.4 * (image.max() - low))  # a few bright points on black are the picture, not outliers
    return 0 if -0.25 * high < low < 0 else low, high


def for_viewing(image: NDArray[Any]) -> NDArray[np.float64]:
    """Stretch an image to 0..1, all colours alike. More channels than colours are averaged."""
    image = grey_or_colour(image)
    low, high = viewing_range(image)
    return np.clip((image.astype(np.float64) - low) / (high - low), 0, 1) if high > low else np.zeros(image.shape)


def png_of(picture: NDArray[Any]) -> bytes:
    """Encode a picture in 0..1."""
    file = io.BytesIO()
    levels = np.round(255 * np.clip(picture, 0, 1.0)).astype(np.uint8)
    Image.fromarray(levels).save(file, "PNG", compress_level=1)
    return file.getvalue()


def address_of(png: bytes) -> str:
    """Return a PNG file as a ``data:`` address for a page."""
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def grey_or_colour(image: NDArray[Any]) -> NDArray[Any]:
    """Average the channels, unless they are three colours."""
    return image.mean(2) if image.ndim == 3 and image.shape[2] != 3 else image
