"""What a reconstruction returns."""

from dataclasses import dataclass, field, replace
from functools import cache
from numbers import Integral
from statistics import NormalDist
from typing import TYPE_CHECKING, Any, Generic, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypeVar

from codedlight import notebook
from codedlight.config import schema
from codedlight.errors import InputError
from codedlight.findings import Finding, HasFindings
from codedlight.pictures.display import address_of, for_viewing, png_of
from codedlight.pictures.lengths import PixelSize, aspect_of, readable_pixel, scale_bar
from codedlight.readings import Values

if TYPE_CHECKING:
    from codedlight.reconstruction.origin import Origin

ImageT = TypeVar("ImageT", default=NDArray[Any], covariant=True)
NINETY_PERCENT = NormalDist().inv_cdf(0.95)
"""Half the width of a 90 % interval, in standard deviations."""


@dataclass(frozen=True, repr=False)
class Result(HasFindings, Generic[ImageT]):
    """A reconstruction.

    Attributes
    ----------
    image : ndarray, or a Tensor if the readings were one
        In the scene's units.
    solver : str
        The solver that ran.
    noise : float
        The standard deviation of a reading that was used; zero where none was known.
    seconds : float
        The solver's time.
    findings : tuple of Finding
        What was corrected, and what is doubtful. `notes` has their text.
    saturated : array of bool, optional
        Pixels that were too bright for a binary sensor; their values are lower bounds.
    preview : array, optional
        A tone-mapped picture in 0..1, where a linear stretch of `image` would not do.
    series : bool
        Whether the first axis of the images is time.
    wavelengths_nm, times_s : ndarray, optional
        The wavelength of each channel, and when each frame of a series began on the clock of its run.
    pixel_size_um : (height, width), optional
        Of a pixel in the scene, in micrometres. It may be given as in the bench file, so one number is a square pixel.
    batch_axes : int
        How many leading axes of `image` are a batch.
    origin : optional
        What `uncertainty` needs to solve again. A pickle leaves it out.
    """

    image: ImageT
    solver: str
    noise: float
    seconds: float
    findings: tuple[Finding, ...] = ()
    saturated: ImageT | None = None
    preview: ImageT | None = None
    series: bool = False
    wavelengths_nm: Values | None = None
    times_s: Values | None = None
    pixel_size_um: PixelSize | None = None
    batch_axes: int = 0
    origin: "Origin | None" = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.pixel_size_um is not None:
            object.__setattr__(self, "pixel_size_um", checked_pixel_size(self.pixel_size_um))

    @property
    def values(self) -> NDArray[Any]:
        """The image as a NumPy array, even if it is a tensor."""
        return _as_array(self.image)

    @property
    def leading_axes(self) -> int:
        """How many axes of `image` come before the rows."""
        return max(self.batch_axes, self.series)

    def frame(self, number: int) -> Self:
        """Return one image of a series or a batch, counted from 0. It has no `uncertainty`."""
        if not self.leading_axes:
            raise InputError("This is one image, so it has no frames", "leave the frame out")
        count = len(self.values)
        if not isinstance(number, Integral) or not -count <= number < count:
            raise InputError(f"There is no frame {number!r}", f"give a number from 0 to {count - 1}")
        images: dict[str, Any] = {"image": self.image, "saturated": self.saturated, "preview": self.preview}
        chosen = {name: each[number] for name, each in images.items() if each is not None}
        return replace(self, **chosen, series=False, times_s=None, batch_axes=self.leading_axes - 1, origin=None)

    def uncertainty(self) -> NDArray[Any]:
        """Return the standard deviation of each value's error, from the noise and from what was never measured.

        The first call runs the solver nine more times.
        """
        spread = self.required_origin("An uncertainty").uncertainty
        if spread.shape != self.values.shape:
            raise InputError(
                f"The image has the shape {self.values.shape}, but it was reconstructed with {spread.shape}",
                "ask for the uncertainty before you change the image",
            )
        return spread.copy()

    def interval(self, level: float = 0.9) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the images between which the share `level` of the true values should lie.

        A pixel that is `saturated` has no upper bound.
        """
        if not (isinstance(level, float | np.floating) and 0 < level < 1):
            raise InputError(f"A `level` of {level!r} is no share", "give a number between 0 and 1, such as 0.9")
        reach = -NormalDist().inv_cdf((1 - float(level)) / 2) * self.uncertainty()
        high = self.values + reach
        if self.saturated is not None:
            high[_as_array(self.saturated)] = np.inf
        return self.values - reach, high

    def required_origin(self, wanted: str) -> "Origin":
        """Return `origin`, or say why that which is `wanted` cannot be had."""
        if self.series:
            raise InputError(f"{wanted} is for one image, and this is a series", "capture a still image for it")
        if self.origin is None:
            raise InputError(
                f"{wanted} needs the readings of a still image, and this image has none",
                "use the result that `reconstruct` returns for one, before it is pickled, copied or sent from a worker",
            )
        return self.origin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"origin": None}

    def _first_picture(self) -> NDArray[Any]:
        first = (0,) * self.leading_axes
        return for_viewing(self.values[first]) if self.preview is None else _as_array(self.preview)[first]

    def _repr_png_(self) -> bytes:
        return png_of(self._first_picture())

    def _repr_html_(self) -> str:
        picture = self._first_picture()
        size = self.pixel_size_um
        rows = {
            "Shape": " x ".join(map(str, self.values.shape)) + (", the first shown" if self.leading_axes else ""),
            "Pixel": size and readable_pixel(size),
            "Values": f"{self.values.min():.3g} to {self.values.max():.3g}",
            "Solver": f"{self.solver}, {self.seconds:.2g} s",
        }
        bar = scale_bar(picture.shape[1], size)
        shown = notebook.picture(address_of(png_of(picture)), aspect_of(picture.shape, size), bar)
        return shown + notebook.table("Result", rows, self.findings)

    def __repr__(self) -> str:
        size = " x ".join(map(str, np.shape(self.image)))  # type: ignore[call-overload]
        codes = ", ".join(finding.code for finding in self.findings) or "none"
        return f"<Result {size} by {self.solver} in {self.seconds:.2g} s; findings: {codes}>"


@cache
def _pixel_sizes() -> TypeAdapter[PixelSize]:
    return TypeAdapter(schema.PixelSize)


def checked_pixel_size(given: object) -> PixelSize:
    try:
        return _pixel_sizes().validate_python(given.tolist() if isinstance(given, np.ndarray) else given)
    except ValidationError:
        remedy = "give micrometres, such as 12.5, or the height and the width, such as (12.5, 25)"
        raise InputError(f"`pixel_size_um={given!r}` is not the size of a pixel", remedy) from None


def _as_array(values: Any) -> NDArray[Any]:
    return np.asarray(values.numpy(force=True) if hasattr(values, "detach") else values)
