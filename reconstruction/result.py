"""What a reconstruction returns."""

from dataclasses import dataclass
from typing import Any, Generic

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from codedlight.findings import Finding, HasFindings
from codedlight.readings import Values

ImageT = TypeVar("ImageT", default=NDArray[Any], covariant=True)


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

    def __repr__(self) -> str:
        size = " x ".join(map(str, np.shape(self.image)))  # type: ignore[call-overload]
        codes = ", ".join(finding.code for finding in self.findings) or "none"
        return f"<Result {size} by {self.solver} in {self.seconds:.2g} s; findings: {codes}>"
