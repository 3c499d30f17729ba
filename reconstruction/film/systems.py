"""One system for several frames, each with its own operator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import pad

from codedlight.reconstruction.pieces import subsystem
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import IterativeSystem, System, WarmStart


@dataclass(eq=False, kw_only=True)
class FilmSystem(IterativeSystem):
    """The frames follow each other on the channel axis. Shorter rows of coefficients are filled with zeros."""

    frames: Sequence[System]

    @classmethod
    def of(cls, frames: Sequence[System]) -> Self:
        colours, height, width = frames[0].shape
        system = cls(
            shape=(len(frames) * colours, height, width),
            gains=_joined([each.gains.expand(colours, -1)[None] for each in frames])[0],
            norm=1.0,
            analyse=lambda image: system.apply(image),
            synthesise=lambda coefficients: system.adjoint(coefficients),
            rotate=lambda coefficients: coefficients,
            least_damping=max(each.least_damping for each in frames),
            frames=frames,
        )
        system.invertible = all(each.invertible for each in frames)
        return system

    def apply(self, image: Tensor) -> Tensor:
        parts = image.chunk(len(self.frames), 1)
        return _joined([frame.apply(part) for frame, part in zip(self.frames, parts, strict=True)])

    def adjoint(self, coefficients: Tensor) -> Tensor:
        return torch.cat([frame.adjoint(part) for frame, part in self._split(coefficients)], 1)

    def precondition(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return _joined(self._each(lambda frame: frame.precondition, coefficients, damping))

    def solve(self, coefficients: Tensor, damping: Tensor) -> Tensor:
        return torch.cat(self._each(lambda frame: frame.solve, coefficients, damping), 1)

    def solve_next(self, coefficients: Tensor, damping: Tensor, warm: WarmStart) -> Tensor:
        return self.solve(coefficients, damping)  # most frames have an exact inverse

    def weighted(self, weights: Tensor) -> Self:
        parts = self._split(weights.expand_as(self.gains)[None])
        return self.of([frame.weighted(part[0]) for frame, part in parts])

    def _each(
        self, method: Callable[[System], Callable[[Tensor, Tensor], Tensor]], coefficients: Tensor, damping: Tensor
    ) -> list[Tensor]:
        parts = zip(self._split(coefficients), damping.chunk(len(self.frames), 1), strict=True)
        return [method(frame)(part, own) for (frame, part), own in parts]

    def _split(self, coefficients: Tensor) -> list[tuple[System, Tensor]]:
        parts = coefficients.chunk(len(self.frames), 1)
        return [(frame, part[..., : frame.gains.shape[-1]]) for frame, part in zip(self.frames, parts, strict=True)]


def film_problem(frames: Sequence[Problem]) -> Problem:
    """Join the problems of single frames, whose images are in one unit."""
    signs = [torch.zeros_like(each.noise).bool() if each.nonnegative is None else each.nonnegative for each in frames]
    return Problem(
        FilmSystem.of([each.system for each in frames]),
        _joined([each.coefficients for each in frames]),
        torch.cat([each.noise for each in frames], 1),
        nonnegative=torch.cat(signs, 1),
    )


def selected(film: Problem, numbers: list[int]) -> Problem:
    """Return the problem of these frames of a `film` that has one channel for each. A frame may be repeated."""
    system = film.system
    if isinstance(system, FilmSystem):
        frames = [system.frames[number] for number in numbers]
    else:
        frames = [subsystem(system, slice(number, number + 1), shared=False) for number in numbers]
    return replace(
        film,
        system=FilmSystem.of(frames),
        coefficients=film.coefficients[:, numbers],
        noise=film.noise[:, numbers],
        nonnegative=None if film.nonnegative is None else film.nonnegative[:, numbers],
    )


def _joined(parts: Sequence[Tensor]) -> Tensor:
    longest = max(part.shape[-1] for part in parts)
    return torch.cat([pad(part, (0, longest - part.shape[-1])) for part in parts], 1)
