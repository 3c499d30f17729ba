"""The held-out test: an image must predict readings that it was not given better than a featureless image does."""

import math
import statistics
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from codedlight.findings import Finding
from codedlight.reconstruction import folds, gaussian, learned, linear
from codedlight.reconstruction import own_solver as own_solvers
from codedlight.reconstruction.arrays import Array
from codedlight.reconstruction.assumptions import settled
from codedlight.reconstruction.divided_away import is_divided_away
from codedlight.reconstruction.names import OwnSolver, SolverChoice, own_solver
from codedlight.reconstruction.operators import LinearOperator
from codedlight.reconstruction.operators.custom import LeftOut
from codedlight.reconstruction.pieces import brightest_channels, brightest_picture
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.solve import guarded, scaled_problem
from codedlight.reconstruction.systems import TINY

_QUICK_STAGES = 8
_FEWEST = 32  # readings kept back, below which the test says nothing
_NO_BETTER = 0.95  # an error, against that of a featureless image
_CLEAR, _FEW_CLEAR = 4, 20  # times the noise, and how many such readings it takes to expect a prediction
_SLIGHT = 0.01  # of the strongest reading
_BRIGHT = 2  # times the brightest pixel that noise alone gives
_ALL_NOISE = 1.4  # the readings' variance, against the noise's
_HEAVY_TAILS = 1.35  # the readings' RMS, against that of a Gaussian with their median size
_DRAWS, _BEYOND_CHANCE = 24, 3  # of pure noise, and standard deviations among them
_BLANK = 0.1  # a contrast, against the mean level
_NOT_GAUSSIAN = 30  # Jarque and Bera's statistic, which large Gaussian samples pass once in three million times

_TAKEN_ON_THE_SAMPLE = Finding(
    "calibrated-on-sample",
    "doubtful",
    "The calibration has the same edges as this scene, so it divides them out of the image. Unless the white target "
    "is still in view, it was taken on the sample.",
    "Calibrate again on that target.",
)
_ONLY_NOISE = Finding(
    "only-noise",
    "doubtful",
    "The readings are nearly all noise, so no image can predict them much better than a featureless one does.",
    "Give more light or more time, or use patterns that light half of the field.",
)
_WRONG_MODEL = Finding(
    "wrong-model",
    "doubtful",
    "An image made from most of the readings predicts the others no better than a featureless one does.",
    "Check that the patterns, their order and the size are those of the recording. If they are, the scene is too fine "
    "or too noisy for these readings.",
)


class HeldOutTest:
    """Keeps a random eighth of one picture's readings back, or several eighths in turn where they are few."""

    def __init__(self, readings: Array, operator: LinearOperator, noise: Array | None = None) -> None:
        self._operator = operator
        self._noise_is_given = noise is not None
        planes, _ = operator.reading_planes(readings)
        self._planes = planes[:1].detach().cpu()
        self._noise = noise
        with torch.no_grad():
            every_channel, self._unit = scaled_problem(self._planes, operator, noise)
        self._channels = brightest_channels(every_channel)
        self._whole = brightest_picture(every_channel)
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

    def error_of(self, solver: SolverChoice) -> float:
        """Return the RMS by which a solver's image misses the readings kept back, over a featureless image's."""
        if own := own_solver(solver):
            folds = iter(self._folds)
            return self._error(lambda _: self._own_image(own, next(folds)))
        return self._error(guarded(solver, self._operator.sees_light))

    @torch.no_grad()
    def findings(self) -> tuple[Finding, ...]:
        """Say what the test shows to be wrong. The quickest predictor that passes it ends it."""
        if not self.possible:
            return ()
        if self._calibration_holds_the_scene():
            return (_TAKEN_ON_THE_SAMPLE,)
        if self._is_blank() or self._has_few_strong_readings():
            return ()
        if self._mostly_noise():
            if self._has_bright_points():
                return ()
            # A noise that was estimated from these very readings also holds whatever a wrong model leaves over.
            return (_ONLY_NOISE if self._noise_is_given else _WRONG_MODEL,)
        if self._error(_gaussian) < _NO_BETTER or self._is_fine_texture() or self._is_fully_read_grain():
            return ()
        predictors = (partial(learned.solve, stages=_QUICK_STAGES), guarded("auto", self._operator.sees_light))
        return () if any(self._error(predictor) < _NO_BETTER for predictor in predictors) else (_WRONG_MODEL,)

    def _own_image(self, solver: OwnSolver, fold: Tensor) -> Tensor:
        """A network may need every reading in its place. So those kept back are zero, and the operator says so too."""
        operator = LeftOut(self._operator, fold)
        readings = operator.readings_from(operator.hidden(self._planes), ()).numpy()
        with torch.enable_grad():  # the solver may descend a gradient of its own
            image = own_solvers.solve(solver, readings, operator, self._noise).image
        planes = operator.image_planes(image)[0]
        lit = planes / operator.scene_planes(torch.ones_like(planes))
        return (lit * self._whole.system.norm / self._unit[..., None]).float()[:, self._channels]

    def _kept_back(self, coefficients: Tensor) -> Tensor:
        return torch.cat([coefficients.masked_select(fold) for fold in self._folds])

    @torch.no_grad()
    def _error(self, predictor: Callable[[Problem], Tensor]) -> float:
        problem = self._problem
        missed = featureless = 0.0
        for fold in self._folds:
            given = problem.weighted((~fold).float())
            level = given.system.level(given.coefficients)[0].expand(1, *given.system.shape)
            missed += float(problem.residual(predictor(given)).masked_select(fold).square().sum())
            featureless += float(problem.residual(level).masked_select(fold).square().sum())
        return math.sqrt(missed / (featureless + TINY))

    def _detail(self) -> Tensor:
        return self._varying.masked_select(self._problem.system.detail)

    def _mostly_noise(self) -> bool:
        return bool(self._detail().square().mean() < _ALL_NOISE * self._problem.noise.square().mean())

    def _has_bright_points(self) -> bool:
        """A point gathers its light from all the readings, so it can stand clear of noise that drowns each of them."""
        image = linear.least_squares(self._whole, self._whole.damping)
        deviations = image - image.mean((2, 3), keepdim=True)
        draw = gaussian.gaussian_noise((1, *self._varying.shape[1:]), image.device) * self._whole.coefficient_noise
        return bool(deviations.max() > _BRIGHT * self._whole.system.solve(draw, self._whole.damping).abs().max())

    def _tails(self) -> float:
        """The readings' RMS over their usual size, which is 1 for Gaussian ones."""
        return float(self._detail().square().mean().sqrt() / (self._usual_size() + TINY))

    def _usual_size(self) -> Tensor:
        return self._detail().abs().median() / 0.6745

    def _is_fine_texture(self) -> bool:
        """Neighbouring pixels are alike beyond chance. That is too faint a trend to show in the readings kept back."""
        problem = self._problem
        if self._tails() > _HEAVY_TAILS:  # such readings give stripes in any order
            return False
        shape = (1, *self._varying.shape[1:])
        draws = (torch.randn(shape, generator=torch.Generator().manual_seed(seed)) for seed in range(_DRAWS))
        found, *chance = (gaussian.roughness(problem.system, each, problem.damping) for each in (self._varying, *draws))
        return found < statistics.mean(chance) - _BEYOND_CHANCE * statistics.stdev(chance)

    def _is_blank(self) -> bool:
        whole = self._whole
        contrast = gaussian.contrast(whole.system, whole.coefficients, torch.zeros_like(whole.noise))
        return bool(contrast.mean() < _BLANK * whole.system.level(whole.coefficients)[0].abs().mean())

    def _has_few_strong_readings(self) -> bool:
        """A plain target puts its signal into a few readings, and leaves noise in those that were kept back."""
        sizes = self._detail().abs()
        noise = self._problem.noise.mean()
        if not noise and sizes.kthvalue(round(0.85 * len(sizes))).values < 2 * self._usual_size():
            noise = self._usual_size()  # the bulk of the readings is Gaussian, for which that factor is 1.44
        clear = (self._kept_back(self._varying).abs() > max(_CLEAR * noise, _SLIGHT * sizes.max())).sum()
        return bool(clear < _FEW_CLEAR) and self._tails() > _HEAVY_TAILS

    def _is_fully_read_grain(self) -> bool:
        """No pixel of fine grain predicts another. But its pixels are not Gaussian, as those of a wrong model are."""
        whole = self._whole
        if not whole.system.determined:
            return False
        pixels = _jarque_bera(linear.least_squares(whole, whole.damping))
        return pixels > max(_NOT_GAUSSIAN, _jarque_bera(self._detail()) / 2)

    def _calibration_holds_the_scene(self) -> bool:
        lit = self._whole.start
        whole_image = lit.shape[1] == self._operator.channels
        return whole_image and is_divided_away(lit, 1 / self._operator.scene_planes(torch.ones_like(lit)))


def _gaussian(problem: Problem) -> Tensor:
    return problem.start


def _jarque_bera(values: Tensor) -> float:
    standard = (values - values.mean()) / (values.std() + TINY)
    skewness = standard.pow(3).mean()
    kurtosis = standard.pow(4).mean() - 3
    return float(values.numel() / 6 * (skewness**2 + kurtosis**2 / 4))
