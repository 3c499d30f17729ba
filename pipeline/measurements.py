"""Line profiles and resolutions of an image: in micrometres where the size of a pixel is known, and else in pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from codedlight.calibration.slanted_edge import LEAST_SIDE, Box, fitted_edge, found_edge
from codedlight.errors import InputError
from codedlight.pictures.lengths import readable_length
from codedlight.reconstruction.result import Result

if TYPE_CHECKING:
    from codedlight.reconstruction.inverse_problem import InverseProblem

Floats = NDArray[np.float64]
Unit = Literal["um", "pixels"]
_FWHM = math.sqrt(8 * math.log(2))
_ROUND_OFF = 1e-6  # pixels


def readable(length: float, unit: Unit) -> str:
    return readable_length(length) if unit == "um" else f"{length:.3g} pixels"


@dataclass(frozen=True, repr=False)
class LineProfile:
    """The `values` of an image at `distances` along a line, in `unit`. Any channels are their last axis.

    `uncertainty` has the standard deviation of a pixel there, if it was asked for.
    """

    start: tuple[float, float]
    end: tuple[float, float]
    distances: Floats
    values: Floats
    unit: Unit
    uncertainty: Floats | None = None

    def __repr__(self) -> str:
        return f"<LineProfile of {len(self.distances)} points over {readable(self.distances[-1], self.unit)}>"


@dataclass(frozen=True, repr=False)
class EdgeResolution:
    """The blur of a slanted edge. Lengths are in `unit`, and frequencies in cycles per `unit`.

    Attributes
    ----------
    fwhm : float
        The full width at half maximum of the Gaussian that best fits the edge. It includes the pixel's own width.
    blur_sigma : float
        The standard deviation of that Gaussian without the pixel's width: the blur of the optics and the solver.
    frequencies, mtf : ndarray
        The modulation transfer function.
    mtf50 : float
        The frequency at which it falls to a half. Unlike `fwhm`, it assumes no shape of the blur.
    box : (top, left, bottom, right)
    """

    fwhm: float
    blur_sigma: float
    frequencies: Floats
    mtf: Floats
    mtf50: float
    box: Box
    slant_degrees: float
    unit: Unit

    def __repr__(self) -> str:
        return f"<EdgeResolution: FWHM {readable(self.fwhm, self.unit)} in the box {self.box}>"


@dataclass(frozen=True, repr=False)
class HalvesResolution:
    """What two halves of the readings agree on. Lengths are in `unit`, and frequencies in cycles per `unit`.

    Attributes
    ----------
    period : float
        Of the finest such detail: one bright and one dark line. It cannot be under two pixels.
    frequencies, correlation, confirmed : ndarray
        For each ring: the Fourier ring correlation, and whether the other half's readings hold that detail.
    """

    period: float
    frequencies: Floats
    correlation: Floats
    confirmed: NDArray[np.bool_]
    unit: Unit

    def __repr__(self) -> str:
        return f"<HalvesResolution: period {readable(self.period, self.unit)}>"


def line_profile(
    image: Result[Any] | ArrayLike,
    start: Sequence[float],
    end: Sequence[float],
    width: int = 1,
    uncertainty: bool = False,
) -> LineProfile:
    """Sample an image along a line, about once a pixel, by linear interpolation.

    Parameters
    ----------
    image : Result or array
    start, end : (row, column)
        In pixels from 0, at their centres. Both are included.
    width : int
        The pixels that are averaged, at right angles to the line in the scene. Those outside the image are left out.
    uncertainty : bool
        Also sample `Result.uncertainty`. It is not reduced by `width`, because neighbours err together.
    """
    result = _one_image(image)
    values = result.values.astype(np.float64)
    last = np.subtract(values.shape[:2], 1)
    ends = _numbers([start, end], (2, 2))
    if ends is None or (ends < 0).any() or (ends > last).any() or (ends[0] == ends[1]).all():
        raise InputError(
            f"The line from {start!r} to {end!r} does not fit",
            f"give two different points as (row, column), from (0, 0) to ({last[0]}, {last[1]})",
        )
    if not isinstance(width, Integral) or not 1 <= width <= max(values.shape[:2]):
        raise InputError(f"`width={width!r}` is no width", "give a whole number of pixels that fits the image")

    pitch, unit = _pitch(result)
    points = _band(ends, width, pitch)
    inside = ((points > -_ROUND_OFF) & (points < last + _ROUND_OFF)).all(-1)
    inside[:, width // 2] |= ~inside.any(1)  # an even width has no point on the line, which may touch a corner

    def sampled(image: NDArray[Any]) -> Floats:
        planes = np.moveaxis(np.atleast_3d(image), 2, 0)
        found = [ndimage.map_coordinates(each, points.T, np.float64, order=1, mode="nearest").T for each in planes]
        return np.asarray(np.mean(found, 2, where=inside).T.reshape(len(points), *image.shape[2:]), np.float64)

    along = sampled(values)
    distances = np.linspace(0, math.hypot(*(ends[1] - ends[0]) * pitch), len(along))
    spread = sampled(result.uncertainty()) if uncertainty else None
    return LineProfile(tuple(ends[0].tolist()), tuple(ends[1].tolist()), distances, along, unit, spread)


def _band(ends: Floats, width: int, pitch: tuple[float, float]) -> Floats:
    """Return points about a pixel apart, shaped (along the line, across it, 2)."""
    down, right = ends[1] - ends[0]
    across = np.array([right * pitch[1] / pitch[0], -down * pitch[0] / pitch[1]])
    line = np.linspace(ends[0], ends[1], math.ceil(math.hypot(down, right)) + 1)
    return np.asarray(line[:, None] + np.outer(np.arange(width) - (width - 1) / 2, across / math.hypot(*across)))


def edge_resolution(image: Result[Any] | ArrayLike, box: Sequence[float] | None = None) -> EdgeResolution:
    """Measure the blur of a straight, slanted edge. Channels are averaged.

    Parameters
    ----------
    image : Result or array
    box : (top, left, bottom, right), optional
        The part ``image[top:bottom, left:right]`` that holds the edge and nothing else. By default it is searched for.
    """
    result = _one_image(image)
    picture = np.atleast_3d(result.values).mean(2, np.float64)
    pitch, unit = _pitch(result)
    sides = _numbers((0, 0, *picture.shape) if box is None else box, (4,))
    fits = sides is not None and (sides % 1 == 0).all() and sides.min() >= 0 and (sides[2:] <= picture.shape).all()
    if sides is None or not fits or (sides[2:] - sides[:2]).min() < LEAST_SIDE:
        raise InputError(
            f"An edge needs a box of at least {LEAST_SIDE} pixels a side, within the image of {picture.shape}",
            "give its top, left, bottom and right as `box=`",
        )
    top, left, bottom, right = map(int, sides)
    edge = found_edge(picture, pitch) if box is None else fitted_edge(picture, (top, left, bottom, right), pitch)
    if edge.fault:
        raise InputError(f"The box {edge.box} cannot be measured: {edge.fault}", "choose another `box=`")
    frequencies, mtf = edge.transfer()
    below = int(np.argmax(mtf < 0.5))
    mtf50 = float(np.interp(0.5, mtf[[below, below - 1]], frequencies[[below, below - 1]])) if below else math.inf
    blur = math.sqrt(max(edge.sigma**2 - edge.pixel**2 / 12, 0))
    return EdgeResolution(_FWHM * edge.sigma, blur, frequencies, mtf, mtf50, edge.box, edge.slant_degrees, unit)


def halves_resolution(result: Result[Any]) -> HalvesResolution:
    """Solve two random halves of the readings, and find the finest detail on which they agree and that they confirm.

    Parameters
    ----------
    result : Result
        From `reconstruct`. Its solver runs twice more. Of a large spectrum, the first part is used.
    """
    from codedlight.reconstruction.halves import rings_of
    from codedlight.reconstruction.operators import LinearOperator
    from codedlight.reconstruction.repeats import Repeats

    origin = _one_image(result).required_origin("A resolution from halves")
    problem = next(iter(origin.problems()))
    if not isinstance(problem.operator, LinearOperator):
        raise InputError("A binary sensor has no resolution from halves", "measure a slanted edge")
    if min(problem.operator.shape[:2]) < LEAST_SIDE:
        raise InputError(f"An image of under {LEAST_SIDE} pixels a side has too few frequencies for a resolution.")
    if result.solver == "linear":  # its halves would agree only in the readings that both were given
        raise InputError(
            "The solver `linear` guesses no reading that it was not given, so it has no resolution from halves",
            "use `tv` or `learned`, or measure a slanted edge",
        )
    pitch, unit = _pitch(result)
    rings = rings_of(Repeats(problem, origin.solve_again), _solvers_pitch(problem, pitch))
    if not rings.cutoff:
        raise InputError(
            f"With the solver `{result.solver}`, one half of the readings predicts nothing of the other",
            "use a solver with a prior, or more light, or measure a slanted edge",
        )
    period = max(1 / rings.cutoff, 2 * min(pitch))
    return HalvesResolution(period, rings.frequencies, rings.correlation, rings.confirmed, unit)


def _solvers_pitch(problem: "InverseProblem", pitch: tuple[float, float]) -> tuple[float, float]:
    """Return the size of the solver's pixel. The user's image may be turned or binned, as a ramp shows."""
    shape = problem.operator.shape

    def finished(image: NDArray[Any]) -> NDArray[Any]:
        return np.atleast_3d(problem.finish(image.astype(np.float64))).sum(2)

    def size_along(ramp: NDArray[Any]) -> float:
        places = finished(ramp) / (finished(np.ones(shape)) + 1e-300)
        return 1 / math.hypot(*map(np.median, np.gradient(places, *pitch)))

    rows, columns, *_ = np.indices(shape)
    return size_along(rows), size_along(columns)


def _one_image(image: Result[Any] | ArrayLike) -> Result[Any]:
    result = image if isinstance(image, Result) else Result(image, "auto", 0.0, 0.0)
    values = result.values
    if result.leading_axes:
        raise InputError(f"That result holds {len(values)} images", "choose one, as in `result.frame(0)`")
    if values.ndim not in (2, 3) or values.dtype.kind not in "biuf" or not values.size:
        raise InputError(
            f"That is no image, but {values.dtype} of shape {values.shape}",
            "give a result of `reconstruct`, or an array with any channels last",
        )
    if not np.isfinite(values).all():
        raise InputError("The image holds NaN or infinity", "fill those pixels in with `inpaint`")
    return result


def _pitch(result: Result[Any]) -> tuple[tuple[float, float], Unit]:
    return (result.pixel_size_um, "um") if result.pixel_size_um else ((1.0, 1.0), "pixels")


def _numbers(given: object, shape: tuple[int, ...]) -> Floats | None:
    """Return finite numbers of this shape, or None if `given` is anything else."""
    try:
        numbers = np.array(given, np.float64)
    except (TypeError, ValueError):
        return None
    return numbers if numbers.shape == shape and np.isfinite(numbers).all() else None
