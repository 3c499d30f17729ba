"""The held-out test: an image must predict readings that it was not given better than a featureless image does."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from codedlight.reconstruction import folds, gaussian, learned, linear
from codedlight.reconstruction.arrays import Array
from codedlight.reconstruction.assumptions import settled
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.pieces import brightest_picture
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.solve import guarded, scaled_problem
from codedlight.reconstruction.systems import TINY

_QUICK_STAGES = 8
_FEWEST = 32  # readings kept back, below which the test says nothing
_NO_BETTER = 0.9  # an error, against that of a featureless image
_CLEAR, _FEW_CLEAR = 4, 20  # times the noise, and how many such readings it takes to expect a prediction
_BLANK = 0.05  # a contrast, against the mean level
_NOT_GAUSSIAN = 30  # Jarque and Bera's statistic, which large Gaussian samples pass once in three million times
_DIVIDED_AWAY = 0.7  # the unevenness that a calibration leaves of a scene
_SAME_EDGES = 0.25  # a correlation


class HeldOutTest:
    """Keeps a random eighth of one picture's readings back, or several eighths in turn where they are few."""

    def __init__(self, readings: Array, operator: LinearOperator, noise: Array | None = None) -> None:
        self._operator = operator
        self._whole = brightest_picture(scaled_problem(operator.reading_planes(readings)[0].cpu(), operator, noise)[0])
        self._problem = problem = settled(self._whole, None, sees_light=False)
        self._folds = folds.at_random(problem.system)
        self._varying = problem.system.level(problem.coefficients)[1]

    @property
    def possible(self) -> bool:
        """Whether there are enough readings for the test, and they are not those of a featureless image."""
        return sum(int(fold.sum()) for fold in self._folds) >= _FEWEST and bool(self._kept_back(self._varying).any())

    @property
    def noise(self) -> float:
        """The error that the true scene would have, or zero if the noise is not known."""
        noise = self._problem.coefficient_noise.expand_as(self._varying)
        return float(self._kept_back(noise).norm() / self._kept_back(self._varying).norm())

    def error_of(self, solver: str) -> float:
        """Return the RMS by which a solver's image misses the readings kept back, over a featureless image's."""
        return self._error(guarded(solver, self._operator.sees_light))

    @torch.no_grad()
    def findings(self) -> tuple[str, ...]:
        """Say what the test shows to be wrong. The quickest predictor that passes it ends it."""
        if not self.possible:
            return ()
        if self._calibration_holds_the_scene():
            return (
                "The calibration has the same edges as this scene, so it divides them out of the image. It seems to "
                "have been taken on the sample; calibrate again on a plain white target.",
            )
        if self._nothing_to_predict():
            return ()
        preview = partial(learned.solve, stages=_QUICK_STAGES)
        predictors = (_gaussian, preview, guarded("auto", self._operator.sees_light))
        if any(self._error(predictor) < _NO_BETTER for predictor in predictors):
            return ()
        if self._mostly_noise():
            return (
                "The readings are nearly all noise: an image made from most of them predicts the others no better "
                "than a featureless one does. Give more light or more time, or use patterns that light half the field.",
            )
        return (
            "An image made from most of the readings predicts the others no better than a featureless one does. "
            "Check that the patterns, their order and the size are those of the recording. If they are, the scene is "
            "too fine or too noisy for these readings.",
        )

    def _kept_back(self, coefficients: Tensor) -> Tensor:
        return torch.cat([coefficients.masked_select(fold) for fold in self._folds])

    @torch.no_grad()
    def _error(self, predictor: Callable[[Problem], Tensor]) -> float:
        problem, missed, featureless = self._problem, 0.0, 0.0
        for fold in self._folds:
            given = problem.weighted((~fold).float())
            level = given.system.level(given.coefficients)[0].expand(1, *given.system.shape)
            missed += float(problem.residual(predictor(given)).masked_select(fold).square().sum())
            featureless += float(problem.residual(level).masked_select(fold).square().sum())
        return math.sqrt(missed / (featureless + TINY))

    def _detail(self) -> Tensor:
        return self._varying.masked_select(self._problem.system.detail)

    def _mostly_noise(self) -> bool:
        return bool(self._detail().square().mean() < 2 * self._problem.noise.square().mean())

    def _nothing_to_predict(self) -> bool:
        """Three kinds of sound image cannot pass the test, and are known by other signs."""
        return self._is_blank() or self._has_few_strong_readings() or self._is_fully_read_grain()

    def _is_blank(self) -> bool:
        whole = self._whole
        contrast = gaussian.contrast(whole.system, whole.coefficients, torch.zeros_like(whole.noise))
        return bool(contrast.mean() < _BLANK * whole.system.level(whole.coefficients)[0].abs().mean())

    def _has_few_strong_readings(self) -> bool:
        """A plain target puts its signal into a few readings, and leaves noise in those that were kept back."""
        detail = self._detail()
        usual = detail.abs().median() / 0.6745
        noise = self._problem.noise.mean() if self._problem.noise.any() else usual
        clear = (self._kept_back(self._varying).abs() > _CLEAR * noise).sum()
        return bool(clear < _FEW_CLEAR and detail.square().mean() > 2 * usual.square())

    def _is_fully_read_grain(self) -> bool:
        """No pixel of fine grain predicts another. But its pixels are not Gaussian, as those of a wrong model are."""
        whole = self._whole
        if not whole.system.determined or self._mostly_noise():
            return False
        pixels = _jarque_bera(linear.least_squares(whole, whole.damping))
        return pixels > max(_NOT_GAUSSIAN, _jarque_bera(self._detail()) / 2)

    def _calibration_holds_the_scene(self) -> bool:
        """The calibration leaves the scene nearly featureless, and not merely because it has little contrast."""
        lit = self._whole.start
        if lit.shape[1] != self._operator.channels:
            return False
        response = 1 / self._operator.scene_planes(torch.ones_like(lit))
        divided_away = _unevenness(lit / response, response) < _DIVIDED_AWAY * _unevenness(lit, response)
        return bool(divided_away and torch.cosine_similarity(_edges(response), _edges(lit), dim=0) > _SAME_EDGES)


def _gaussian(problem: Problem) -> Tensor:
    return problem.start


def _unevenness(planes: Tensor, light: Tensor) -> Tensor:
    """The mean deviation over the mean, with each pixel counting for its light."""
    mean = (planes * light).sum((2, 3), keepdim=True) / light.sum((2, 3), keepdim=True)
    return ((planes / mean - 1).abs() * light).sum() / light.sum()


def _edges(planes: Tensor) -> Tensor:
    return torch.cat([planes.diff(dim=axis).flatten() for axis in (2, 3)])


def _jarque_bera(values: Tensor) -> float:
    standard = (values - values.mean()) / (values.std() + TINY)
    skewness, kurtosis = standard.pow(3).mean(), standard.pow(4).mean() - 3
    return float(values.numel() / 6 * (skewness**2 + kurtosis**2 / 4))
