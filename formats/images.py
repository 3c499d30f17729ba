"""Reads, orients and saves images."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from codedlight.config.schema import View
from codedlight.errors import InputError
from codedlight.files import refuse_overwrite, replacing, writing_all
from codedlight.formats import cubes
from codedlight.formats.matlab import write_mat
from codedlight.pictures import grey_if_equal, read_picture
from codedlight.pictures.display import for_viewing as for_viewing
from codedlight.reconstruction.result import Result

ANIMATED = (".gif", ".apng")
FIGURES = (".pdf", ".svg")
SUFFIXES = (".npy", ".tif", ".tiff", ".mat", ".hdr", ".png", *FIGURES, *ANIMATED)
FPS = 10.0


def read_image(path: str | Path) -> NDArray[Any]:
    """Return the stored values in their own type, so that 16 bits stay 16 bits.

    Pages are a first axis if there are several, and transparency is a last channel.
    """
    return read_picture(path).values


def read_stack(path: str | Path) -> NDArray[Any]:
    """Return the grey pictures of one file as (pages, height, width), without transparency. One picture is one page."""
    picture = read_picture(path)
    pages = picture.colours if picture.paged else picture.colours[None]
    if pages.ndim == 4:
        pages = grey_if_equal(pages)
    if pages.ndim != 3:
        raise InputError(f"{path} holds colours or bands, of shape {picture.values.shape}", "save grey pictures")
    return pages


def read_with_opacity(path: Path) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return one image without its transparency, and where it is not wholly transparent. A mosaic becomes RGB."""
    picture = read_picture(path).single()
    image = picture.fractions() if picture.bayer else picture.colours
    return image, picture.values[..., -1] > 0 if picture.has_alpha else np.ones(image.shape[:2], bool)


def viewed(image: ArrayLike, view: View) -> NDArray[Any]:
    """Flip, turn and balance an image as the bench file says."""
    image = np.asarray(image)
    if view.flip_vertical:
        image = image[::-1]
    if view.flip_horizontal:
        image = image[:, ::-1]
    if view.white_balance and image.shape[2:] == (3,):
        image = image * np.array(view.white_balance, image.dtype)
    return np.ascontiguousarray(np.rot90(image, view.turn_degrees // 90))


def check_image_path(path: Path, overwrite: bool, fps: float = FPS) -> None:
    """Refuse what cannot be written, before the work is done."""
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(
            f"{path} must end in .npy, .tif, .ome.tif, .hdr (ENVI) or .mat, which keep the values, in .png, which is "
            "for viewing, in .pdf or .svg for a figure, or in .gif or .apng for a video."
        )
    if not 0.1 <= fps <= 50:
        raise InputError(f"A video cannot play at {fps:g} frames a second", "give 0.1 to 50")
    for file in cubes.envi_files(path) if path.suffix.lower() == ".hdr" else [path]:
        refuse_overwrite(file, overwrite)


def save_image(
    path: str | Path, image: NDArray[Any] | Result[Any], overwrite: bool = False, fps: float = FPS
) -> list[Path]:
    """Save an image, and return the files written.

    Parameters
    ----------
    path : path
        .npy, .tif and .mat keep the values, and hold a time series as a stack; the last two also keep its wavelengths,
        times and pixel size. So does .ome.tif. .hdr is an ENVI cube, with its values in a .img beside it. The others
        are scaled for viewing, a series on one scale: .png, with numbered files, .gif and .apng.
        .pdf and .svg are a figure of one image, with a colour bar, and a scale bar if the pixel size is known.
        ImageJ opens a .tif only if it is grey, so give it colours and cubes as .ome.tif.
    image : ndarray or Result
        A batch is saved as a series is.
    overwrite : bool
        Replace files that exist already.
    fps : float
        Frames a second of a .gif or .apng.
    """
    path = Path(path)
    check_image_path(path, overwrite, fps)
    suffix = path.suffix.lower()
    result = _as_result(image)
    if suffix not in (".npy", ".mat"):
        _require_picture(result)
    if suffix == ".png":
        return _save_png(path, _flattened(result), overwrite)
    if suffix in FIGURES:
        return _save_figure(path, result)
    if suffix == ".hdr":
        return cubes.save_envi(path, _flattened(result))
    with replacing(path) as temporary:
        if cubes.is_ome(path):
            cubes.write_ome(temporary, _flattened(result))
        elif suffix in ANIMATED:
            first, *rest = _pictures(_flattened(result))
            first.save(temporary, save_all=True, append_images=rest, duration=round(1000 / fps), loop=0)
        else:
            _write_values(temporary, suffix, result)
    return [path]


def _as_result(image: NDArray[Any] | Result[Any]) -> Result[Any]:
    """Return a result whose image is a NumPy array. Of an array, any axes before the last three are a batch."""
    result = image if isinstance(image, Result) else Result(image, "auto", 0.0, 0.0)
    values = result.values
    return replace(result, image=values, batch_axes=max(result.batch_axes, values.ndim - 3))


def _require_picture(result: Result[Any]) -> None:
    values = result.values
    if values.ndim < result.leading_axes + 2 or values.dtype.kind not in "biuf" or not values.size:
        seen = f"The image is {values.dtype} of shape {values.shape}"
        raise InputError(seen, "give real numbers in rows and columns, with any channels last")


def _flattened(result: Result[Any]) -> Result[Any]:
    """Turn a batch into a series, for the formats that have at most one axis before the rows."""
    if result.series or not result.batch_axes:
        return result
    images = result.values.reshape(-1, *result.values.shape[result.batch_axes :])
    return replace(result, image=images, series=True, batch_axes=0)


def _write_values(path: Path, suffix: str, result: Result[Any]) -> None:
    values = result.values
    named = {"wavelengths_nm": result.wavelengths_nm, "times_s": result.times_s, "pixel_size_um": result.pixel_size_um}
    axes = {name: np.asarray(axis) for name, axis in named.items() if axis is not None}
    if suffix == ".mat":
        write_mat(path, {"image": np.moveaxis(values, 0, -1) if result.series else values, **axes})
    elif suffix == ".npy":
        with path.open("wb") as file:
            np.save(file, values)
    else:
        import tifffile

        channels = values.shape[result.leading_axes + 2 :]
        layout: Any = {"planarconfig": "contig"} if channels > (1,) else {}
        colour = "rgb" if channels == (3,) else "minisblack"
        layout |= cubes.resolution_tags(result)
        metadata = {name: axis.tolist() for name, axis in axes.items()}
        tifffile.imwrite(path, values.astype(np.float32), photometric=colour, metadata=metadata, **layout)


def _pictures(result: Result[Any]) -> list[Image.Image]:
    levels = np.round(255 * viewable(result)).astype(np.uint8)
    return [Image.fromarray(each) for each in (levels if result.series else [levels])]


@writing_all()
def _save_png(path: Path, result: Result[Any], overwrite: bool) -> list[Path]:
    pictures = _pictures(result)
    paths = [path.with_stem(f"{path.stem}-{k:04d}") for k in range(len(pictures))] if result.series else [path]
    for each in paths:
        refuse_overwrite(each, overwrite)
    for each, picture in zip(paths, pictures, strict=True):
        with replacing(each) as temporary:
            picture.save(temporary, "PNG")
    return paths


def _save_figure(path: Path, result: Result[Any]) -> list[Path]:
    from codedlight.formats import figures  # matplotlib is slow to load

    if result.leading_axes:
        raise InputError(f"A figure shows one image, and there are {len(result.values)}", "save them as .png or .gif")
    bar = figures.colour_bar(result.values) if result.preview is None else None
    figure = figures.picture_grid([[("", viewable(result), bar)]], pixel_um=result.pixel_size_um)
    figures.save_for_print(figure, path, cropped=True)
    return [path]


def viewable(image: NDArray[Any] | Result[Any]) -> NDArray[np.float64]:
    """Return a result's own preview, or else the image stretched to 0..1."""
    result = _as_result(image)
    if result.preview is not None:
        return np.clip(np.asarray(result.preview), 0, 1)
    values = result.values.view(np.uint8) if result.values.dtype == bool else result.values
    if result.series:
        return np.stack(np.split(for_viewing(np.concatenate(values)), len(values)))
    return for_viewing(values)
