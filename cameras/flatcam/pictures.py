"""The natural pictures that a calibration shows on its screen."""

from pathlib import Path

import numpy as np
import skimage.data
from numpy.typing import NDArray
from PIL import Image, ImageOps

from codedlight.errors import ConfigError, InputError
from codedlight.pictures import PICTURE_SUFFIXES, read_picture

_BUILT_IN = ("chelsea", "immunohistochemistry", "coins", "rocket", "gravel", "hubble_deep_field", "brick", "grass")


def held_out_picture(shape: tuple[int, int]) -> NDArray[np.uint8]:
    """A picture that no fit sees."""
    return np.asarray(ImageOps.fit(Image.fromarray(skimage.data.coffee()), shape[::-1]))


def fitting_pictures(shape: tuple[int, int], count: int, folder: Path | None = None) -> NDArray[np.uint8]:
    """Seeded crops, (count, height, width, 3), of the pictures in a folder or of those inside scikit-image.

    Each is flipped, turned and given the screen's whole range, and its colours change places, so that every plane sees
    varied scenes of high contrast.
    """
    if folder is None:
        sources = [Image.fromarray(getattr(skimage.data, name)()).convert("RGB") for name in _BUILT_IN[:count]]
    else:
        files = sorted(path for path in folder.glob("*") if path.suffix.lower() in PICTURE_SUFFIXES)
        if not files:
            raise ConfigError(
                f"`calibration.picture_folder`: {folder} holds no pictures", "put PNG, TIFF or JPEG there"
            )
        sources = [_opened(path, 4 * max(shape)) for path in files[:count]]
    rng = np.random.default_rng(0)
    return np.array([_crop(sources[place % len(sources)], shape, rng) for place in range(count)], np.uint8)


def _opened(path: Path, longest: int) -> Image.Image:
    try:
        levels = read_picture(path).levels()
    except InputError as error:
        raise ConfigError(f"`calibration.picture_folder`: {error}") from error
    return ImageOps.contain(Image.fromarray(levels).convert("RGB"), (longest, longest))


def _crop(source: Image.Image, shape: tuple[int, int], rng: np.random.Generator) -> NDArray[np.uint8]:
    source = source.transpose(list(Image.Transpose)[rng.integers(len(Image.Transpose))])
    wanted = shape[::-1]  # Pillow gives the width first
    size = np.array(wanted) * min(np.divide(source.size, wanted)) * rng.uniform(0.4, 0.99)
    corner = (source.size - size) * rng.random(2)
    crop = source.resize(wanted, box=(*corner, *(corner + size)))
    return np.asarray(ImageOps.equalize(crop))[..., rng.permutation(3)]
