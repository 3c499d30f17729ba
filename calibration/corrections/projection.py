"""Goes quickly between the coefficients of a pattern set and their image."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import NDArray

from codedlight.calibration.edges import edge_terms
from codedlight.calibration.likelihood import TINY, robust_scale
from codedlight.calibration.scenes import noise_bound
from codedlight.patterns import PatternSet
from codedlight.readings import Values

Linear = Callable[[Values], NDArray[np.floating]]
_STEPS = 30  # of a least-squares solution
_ROUND_OFF = 1e-6  # of the largest coefficient


class Projection:
    """The patterns as a linear map, scaled so that it keeps lengths if they are orthogonal.

    Coefficients that were not measured are NaN.

    Parameters
    ----------
    patterns : PatternSet
    centred : bool
        Whether an unknown constant is in every coefficient, as behind masks. It is then left out.
    """

    def __init__(self, patterns: PatternSet, centred: bool) -> None:
        from codedlight.reconstruction.operators import operator_of  # a capture needs no torch

        operator = operator_of(patterns, patterns.shape)
        self._forward: Linear = operator.forward
        self._adjoint: Linear = operator.adjoint
        self.patterns = patterns
        self.centred = centred
        rng = np.random.default_rng(0)
        self._grain = rng.standard_normal(patterns.shape)
        self.areas = np.asarray(self._forward(np.ones(patterns.shape)), np.float64)
        self.filler = rng.standard_normal(len(patterns))
        probe = self.present(self.filler)
        self._scale = float(np.linalg.norm(self._adjoint(probe)) / (np.linalg.norm(probe) + TINY)) + TINY
        self.ratio = min(len(patterns) / self._grain.size, 1)
        self._is_complete = len(patterns) + 1 >= self._grain.size

    @cached_property
    def edge_terms(self) -> Values:
        return edge_terms(self.patterns)

    @cached_property
    def is_scrambled(self) -> bool:
        """Whether the patterns look like noise, and so like nothing that a scene holds."""
        some = (np.arange(len(self.areas)) == np.arange(1, 5)[:, None] * len(self.areas) // 5) * 1.0
        spectra = [scipy.fft.dctn(self._adjoint(each), norm="ortho").ravel()[1:] ** 2 for each in some]
        return all(np.mean(each**2) < 5 * np.mean(each) ** 2 for each in spectra)  # for Gaussian noise it is 3

    @property
    def is_orthogonal(self) -> bool:
        return self.largest_gain < 1.5

    @cached_property
    def uniform(self) -> Values:
        """The coefficients of a uniform scene, of length 1 unless they are all zero."""
        areas = self.present(self.areas)
        return areas / max(float(np.linalg.norm(areas)), 1e-6 * self._scale)

    @cached_property
    def unseen(self) -> Values:
        """White noise in the part of an image that no pattern measures."""
        return self._grain - self.image(self.coefficients(self._grain)) / self.largest_gain

    @cached_property
    def all_on(self) -> int | None:
        """The pattern that gives every pixel the same weight, if there is one."""
        largest = int(self.areas.argmax())
        weights = self._adjoint(1.0 * (np.arange(len(self.areas)) == largest))
        return largest if weights.min() > 0.999 * weights.max() else None

    def present(self, coefficients: Values) -> Values:
        """Return the coefficients less any constant, with zeros for those that were not measured."""
        if self.centred:
            coefficients = coefficients - np.nanmean(coefficients)
        return np.where(np.isnan(coefficients), 0.0, coefficients)

    def image(self, coefficients: Values) -> Values:
        """The back-projection."""
        return self._back(self.present(coefficients))

    def _back(self, coefficients: Values) -> Values:
        size = float(np.abs(coefficients).max()) + TINY  # so that nothing overflows in single precision
        return np.asarray(self._adjoint(coefficients / size), np.float64) * (size / self._scale)

    def coefficients(self, image: Values) -> Values:
        size = float(np.abs(image).max()) + TINY
        return self.present(np.asarray(self._forward(image / size), np.float64) * (size / self._scale))

    def plain_image(self, coefficients: Values) -> Values:
        """The least-squares image of the coefficients as they are, with any constant."""
        measured = ~np.isnan(coefficients)
        return _least_squares(self._matrix(measured), np.nan_to_num(coefficients)).reshape(self._grain.shape)

    def smoothest_constant(self, measured: NDArray[np.bool_]) -> Values:
        """Return the weights that give the constant without which the image of some coefficients is smoothest."""
        spike = self.plain_image(np.where(measured, 1.0, np.nan))
        weights = _least_squares(self._matrix(measured).T, scipy.ndimage.laplace(spike).ravel()) * measured
        if abs(weights.sum()) <= 1e-9 * np.abs(weights).sum():  # the constant does not show in the image
            return measured / measured.sum()
        return weights / weights.sum()

    def _matrix(self, measured: NDArray[np.bool_]) -> scipy.sparse.linalg.LinearOperator:
        shape = self._grain.shape
        return scipy.sparse.linalg.LinearOperator(
            (len(measured), self._grain.size),
            lambda image: self._forward(image.reshape(shape)) * measured,
            lambda coefficients: self._adjoint(coefficients * measured).ravel(),
            dtype=np.float64,
        )

    def noise(self, coefficients: Values) -> float:
        """An upper bound on the noise of a coefficient."""
        measured = coefficients[~np.isnan(coefficients)]
        bound = robust_scale(measured - np.median(measured) * self.centred)
        if self._is_complete:
            bound = min(bound, noise_bound(self.image(coefficients)))
        return max(bound, _ROUND_OFF * np.abs(measured).max(), TINY)

    def change(self, before: Values, after: Values) -> Values:
        """The image of the difference between two sets of coefficients, apart from a constant in them."""
        middles = [np.nanmedian(each) * self.centred for each in (before, after)]
        difference = np.nan_to_num(before - middles[0]) - np.nan_to_num(after - middles[1])
        return self._back(difference - np.median(difference))

    def mean_light(self, coefficients: Values) -> float:
        """The image's mean, as one coefficient of an orthonormal set."""
        areas = self.present(np.where(np.isnan(coefficients), np.nan, self.areas))
        length = np.linalg.norm(areas)
        return float(areas @ self.present(coefficients) / length) if length > 1e-6 * self._scale else 0.0

    @cached_property
    def largest_gain(self) -> float:
        """The largest eigenvalue of the normal matrix, by power iteration. It is 1 for orthogonal patterns."""
        image = self._grain
        for _ in range(8):
            image = self.image(self.coefficients(image / np.linalg.norm(image)))
        return float(np.linalg.norm(image))


def _least_squares(matrix: scipy.sparse.linalg.LinearOperator, values: Values) -> Values:
    return scipy.sparse.linalg.lsqr(matrix, values, atol=1e-7, btol=1e-7, iter_lim=_STEPS)[0]
