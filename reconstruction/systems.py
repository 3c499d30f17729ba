"""What the solvers see of a linear operator: forward, adjoint and a regularised inverse.

Images are float32 tensors (batch, channels, height, width). Coefficients are (batch, channels, count), or
(batch, 1, count) where readings mix the channels. Every system is scaled to norm 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor

Map = Callable[[Tensor], Tensor]
TINY = 1e-30
_ROUGH_STEPS = 8
_TALL_STEPS = 60
_WARM_SHARE = 1 / 4  # images of total variation begin to suffer below half of this


@dataclass
class WarmStart:
    """The latest solution in a series of nearly equal linear systems. The next search starts from it.

    The work adds up over the series, so that search takes only a share of the usual steps, unless it is `thorough`.
    """

    solution: Tensor | None = None
    thorough: bool = False


def conjugate_gradients(
    matrix: Map,
    target: Tensor,
    precondition: Map,
    steps: int,
    dims: tuple[int, ...] = (-1,),
    tolerance: float = 1e-5,
    warm: WarmStart | None = None,
) -> Tensor:
    """Solve ``matrix(x) = target`` for a positive definite map, separately along every axis outside `dims`.

    The gradient is that of the exact solution, found by a second solve. That of the steps themselves is unstable.
    """
    inverse = partial(_descended, matrix, precondition=precondition, steps=steps, dims=dims, tolerance=tolerance)
    with torch.no_grad():
        if warm is None or warm.solution is None:
            solution = inverse(target)
        else:
            solution = inverse(
                target, steps=steps if warm.thorough else math.ceil(_WARM_SHARE * steps), guess=warm.solution
            )
    if warm is not None:
        warm.solution = solution
    if not torch.is_grad_enabled():
        return solution
    residual = target - matrix(solution)
    if not residual.requires_grad:
        return solution
    residual.register_hook(inverse)
    return solution + (residual - residual.detach())


def _descended(
    matrix: Map,
    target: Tensor,
    precondition: Map,
    steps: int,
    dims: tuple[int, ...],
    tolerance: float,
    guess: Tensor | None = None,
) -> Tensor:
    solution = torch.zeros_like(target)
    residual = target
    direction = precondition(residual)
    energy = (residual * direction).sum(dims, keepdim=True)
    enough = tolerance**2 * energy
    if guess is not None:  # its best multiple is never a worse start than zero
        response = matrix(guess)
        scale = (guess * target).sum(dims, keepdim=True) / (guess * response).sum(dims, keepdim=True).clamp_min(TINY)
        solution = scale * guess
        residual = target - scale * response
        direction = precondition(residual)
        energy = (residual * direction).sum(dims, keepdim=True)
    for _ in range(steps):
        response = matrix(direction)
        unconverged = energy > enough
        step = unconverged * energy / (direction * response).sum(dims, keepdim=True).clamp_min(TINY)
        solution = torch.addcmul(solution, step, direction)
        residual = torch.addcmul(residual, -step, response)
        descent = precondition(residual)
        previous = energy
        energy = (residual * descent).sum(dims, keepdim=True)
        if bool((energy <= enough).all()):
            break
        direction = torch.addcmul(descent, energy / previous.clamp_min(TINY), direction)
    return solution


def largest_eigenvalue(matrix: Map, vectors: Tensor, steps: int) -> Tensor:
    """Estimate it by power iteration from `vectors`, for each item of the batch. The estimate is a little low."""
    axes = tuple(range(1, vectors.ndim))
    for _ in range(steps):
        vectors = matrix(vectors / torch.linalg.vector_norm(vectors, dim=axes, keepdim=True))
    return torch.linalg.vector_norm(vectors, dim=axes, keepdim=True)


def sequential_order(count: int, device: torch.device) -> Tensor:
    """Return the `System.read_order` of coefficients that were read one after another."""
    return torch.arange(count, device=device) / count


class ModelError(NamedTuple):
    """How a measured operator differs from the camera.

    Attributes
    ----------
    size : float
        The least error to allow for, against the signal.
    variance : callable
        From the coefficients to the variance that an error of size 1 adds to each.
    """

    size: float
    variance: Map


@dataclass(eq=False, kw_only=True)
class System:
    """An operator given by its singular values: ``A = diag(gains) V^T``, once the readings are rotated by ``U^T``.

    Attributes
    ----------
    shape : (channels, height, width)
    gains : Tensor, shape (channels or 1, count)
        Singular values over `norm`; zero for a coefficient that is not measured.
    norm : float
        The largest singular value.
    analyse, synthesise : callable
        ``V^T`` and ``V``.
    rotate : callable
        ``U^T``, from readings with the channel axis second.
    read_order : Tensor, shape (count,) or like `gains`, optional
        When each coefficient was read, from 0 to 1. The last ones are the most like those that were never read.
    coarse_first : bool
        Whether the order is a fixed one that is meant to read the strongest coefficients first.
    model_error : ModelError, optional
        For an operator that was measured, and so is never exact.
    """

    shape: tuple[int, int, int]
    gains: Tensor
    norm: float
    analyse: Map
    synthesise: Map
    rotate: Map
    mixes_channels: bool = False
    least_damping: float = 1e-9
    model_error: ModelError | None = None
    read_order: Tensor | None = None
    coarse_first: bool = False
    is_iterative: ClassVar[bool] = False

    def apply(self, image: Tensor) -> Tensor:
        """``A x``."""
        return self.gains * self.analyse(image)

    def adjoint(self, coefficients: Tensor) -> Tensor:
        """``A^T y``."""
        return self.synthesise(self.gains * coefficients)

    def precondition(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        """A cheap approximation of ``(A A^T + damping)^-1 y``. In this class it is exact."""
        return coefficients * self._measured / (self._power + self.effective_damping(damping))

    def solve(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        """``A^T (A A^T + damping)^-1 y``, for a damping of shape (batch, channels, 1)."""
        return self.synthesise(coefficients * (self.gains / (self._power + self.effective_damping(damping))))

    def solve_next(self, coefficients: Tensor, damping: Tensor, warm: WarmStart) -> Tensor:
        """`solve`, in a series of calls whose arguments change slowly. An iteration carries on where it had got to."""
        return self.solve(coefficients, damping)

    def dual(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        """``(A A^T + damping)^-1 y``."""
        return self.precondition(coefficients, damping)

    def unrotate(self, coefficients: Tensor, readings: Tensor) -> Tensor:
        """``U c``, the transpose of `rotate`. `readings` has the shape of one image's."""
        with torch.enable_grad():
            zeros = coefficients.new_zeros(*coefficients.shape[:2], *readings.shape[2:]).requires_grad_()
            keep = coefficients.requires_grad
            return torch.autograd.grad(self.rotate(zeros), zeros, coefficients, create_graph=keep)[0]

    def weighted(self, weights: Tensor) -> Self:
        """Return the system whose coefficients are these times `weights`. A weight of zero leaves one out."""
        return replace(self, gains=self.gains * weights, model_error=None)

    def roughly_inverted(self) -> "System":
        """Return the system with a quicker `solve`, for a damping that is never small."""
        return self

    def resolved_share(self, damping: Tensor) -> Tensor:
        """The fraction of the image's dimensions that the readings determine at this damping, shaped like it."""
        power, weight = self._histogram
        share = (weight * power / (power + self.effective_damping(damping))).sum(-1, keepdim=True)
        return share.expand_as(damping).clamp_min(1e-6)

    def level(self, coefficients: Tensor) -> tuple[Tensor, Tensor]:
        """Fit a constant to each channel. Return the constants, shaped like an image, and the fit's residual."""
        level = (coefficients * self._level_weights).sum(-1, keepdim=True)
        fit = level.mT @ self._flat_field if self.mixes_channels else level * self._flat_field
        return level[..., None], coefficients - fit

    def effective_damping(self, damping: Tensor) -> Tensor:
        """Give a damping the channels of the coefficients, and a floor that keeps round-off small."""
        if self.mixes_channels:
            damping = damping.mean(1, keepdim=True)
        return damping + self.least_damping

    @cached_property
    def count(self) -> Tensor:
        """How many coefficients are measured, shape (channels or 1, 1)."""
        return self._measured.sum(-1, keepdim=True)

    @cached_property
    def energy(self) -> Tensor:
        """The sum of the squared gains, shaped like `count`."""
        return self._power.sum(-1, keepdim=True)

    @cached_property
    def unknowns(self) -> int:
        """How many unknowns lie behind one row of coefficients."""
        return self.shape[1] * self.shape[2] * (self.shape[0] if self.mixes_channels else 1)

    @cached_property
    def determined(self) -> bool:
        """Whether there is a coefficient for every unknown."""
        return bool((self.count >= self.unknowns).all())

    @cached_property
    def invertible(self) -> bool:
        """Whether `solve` without damping gives the image exactly."""
        return self.determined and bool((self._power > 1e4 * self.least_damping).all())

    @cached_property
    def detail(self) -> Tensor:
        """Which coefficients are measured, and are not the main source of the mean level. Shaped like `gains`."""
        flat = self._flat_field[0].square()
        return (self.gains > 0) & (flat <= 0.1 * flat.sum(-1, keepdim=True)).all(0)

    @cached_property
    def _power(self) -> Tensor:
        return self.gains.square()

    @cached_property
    def _measured(self) -> Tensor:
        return (self.gains > 0).float()

    @cached_property
    def _histogram(self) -> tuple[Tensor, Tensor]:
        """The squared gains in steps of a third of an octave, and the fraction of the dimensions at each."""
        bins = (-3 * self._power.clamp_min(1e-14).log2()).round().clamp_min(0).long()
        weight = self.gains.new_zeros(len(bins), int(bins.max()) + 1).scatter_add_(1, bins, self._measured)
        power = 2 ** (-torch.arange(weight.shape[1], device=bins.device) / 3)
        # Coefficients that outnumber the unknowns repeat each other, and their powers add up.
        repeats = (self.count / self.unknowns).clamp_min(1)
        return power * repeats, weight / (self.unknowns * repeats)

    @cached_property
    def _flat_field(self) -> Tensor:
        """The coefficients of each channel's constant image, shape (1, channels, count)."""
        ones = self.gains.new_ones(1, *self.shape)
        if not self.mixes_channels:
            return self.apply(ones)
        one_channel_each = torch.eye(self.shape[0], device=ones.device)[:, :, None, None]
        return torch.cat([self.apply(ones * channel) for channel in one_channel_each], 1)

    @cached_property
    def _level_weights(self) -> Tensor:
        """The weights that fit a level by least squares, or zero where the operator hardly measures the level."""
        if self.mixes_channels:
            blind = 0.03 * float(self._power.sum() / self.shape[0]) ** 0.5
            return torch.linalg.pinv(self._flat_field, atol=blind).mT
        energy = self._flat_field.square().sum(-1, keepdim=True)
        return (energy > 1e-3 * self.energy) * self._flat_field / energy.clamp_min(TINY)


@dataclass(eq=False, kw_only=True)
class IterativeSystem(System):
    """An operator without a known SVD, inverted by conjugate gradients.

    `analyse` and `synthesise` are the whole of ``A`` and ``A^T``. `gains` holds the lengths of the rows of ``A``, which
    precondition the inverse.
    """

    steps: int = 12
    least_damping: float = 1e-5
    invertible = False
    is_iterative = True

    def apply(self, image: Tensor) -> Tensor:
        return self.analyse(image)

    def adjoint(self, coefficients: Tensor) -> Tensor:
        return self.synthesise(coefficients)

    def weighted(self, weights: Tensor) -> Self:
        return replace(
            super().weighted(weights),
            analyse=lambda image: weights * self.analyse(image),
            synthesise=lambda coefficients: self.synthesise(weights * coefficients),
        )

    def roughly_inverted(self) -> System:
        return replace(self, steps=min(self.steps, _ROUGH_STEPS))

    def solve(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return self.adjoint(self.dual(coefficients, damping))

    def solve_next(self, coefficients: Tensor, damping: Tensor, warm: WarmStart) -> Tensor:
        return self.adjoint(self._dual(coefficients, damping, warm))

    def dual(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return self._dual(coefficients, damping, WarmStart())

    def _dual(self, coefficients: Tensor, damping: Tensor, warm: WarmStart) -> Tensor:
        shift = self.effective_damping(damping)
        return conjugate_gradients(
            lambda y: torch.addcmul(self.apply(self.adjoint(y)), shift, y),
            coefficients,
            lambda y: self.precondition(y, damping),
            self.steps,
            tolerance=1e-4,
            warm=warm,
        )


@dataclass(eq=False, kw_only=True)
class TallSystem(IterativeSystem):
    """More coefficients than unknowns. ``A A^T`` is then singular, so conjugate gradients work on ``A^T A``.

    Attributes
    ----------
    approximate_inverse : callable
        From an image and a damping to about ``(A^T A + damping)^-1 x``.
    """

    approximate_inverse: Callable[[Tensor, Tensor], Tensor]

    @classmethod
    def of(cls, system: IterativeSystem, approximate_inverse: Callable[[Tensor, Tensor], Tensor]) -> Self:
        return cls(**_settings(replace(system, steps=_TALL_STEPS)), approximate_inverse=approximate_inverse)

    def roughly_inverted(self) -> System:
        return IterativeSystem(**_settings(self)).roughly_inverted()

    def solve(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return self.solve_next(coefficients, damping, WarmStart())

    def solve_next(self, coefficients: Tensor, damping: Tensor, warm: WarmStart) -> Tensor:
        shift = self.effective_damping(damping)[..., None]
        return conjugate_gradients(
            lambda x: torch.addcmul(self.adjoint(self.apply(x)), shift, x),
            self.adjoint(coefficients),
            lambda x: self.approximate_inverse(x, shift),
            self.steps,
            dims=(1, 2, 3) if self.mixes_channels else (2, 3),
            warm=warm,
        )

    def dual(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return (coefficients - self.apply(self.solve(coefficients, damping))) / self.effective_damping(damping)


def _settings(system: IterativeSystem) -> dict[str, Any]:
    return {field.name: getattr(system, field.name) for field in fields(IterativeSystem)}
