"""Solves many channels or images a few at a time, so that a solver's memory does not grow with their number."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from codedlight.reconstruction.gaussian import white_noise
from codedlight.reconstruction.problem import Problem
from codedlight.reconstruction.systems import TINY, Map, System, TallSystem

PIXELS_AT_ONCE = 1 << 18
_GPU_FACTOR = 8  # a GPU needs large batches to be busy


def channel_spans(channels: int, most: int) -> list[slice]:
    """Cut channels into spans of at most `most`. Three channels are a colour image: none is cut, and none is made."""
    if channels <= most or channels == 3:
        return [slice(0, channels)]
    spans, start = [], 0
    while start < channels:
        size = min(max(1, most), channels - start)
        spans.append(slice(start, start := start + (2 if size == 3 else size)))
    return spans


def solve_in_pieces(solver: Callable[[Problem], Tensor], problem: Problem) -> Tensor:
    """Return what `solver` makes of the whole problem. Readings that mix the channels keep them together."""
    channels, height, width = problem.system.shape
    batch = len(problem.coefficients)
    most = PIXELS_AT_ONCE * (1 if problem.coefficients.is_cpu else _GPU_FACTOR) // (height * width)
    spans = channel_spans(channels, channels if problem.system.mixes_channels else most)
    step = 1 if problem.system.model_error else max(1, most // channels)  # that error depends on the scene
    if len(spans) == 1 and batch <= step:
        return solver(problem)
    shared = len(spans) == 1 or _treats_channels_alike(problem.system)
    solution = problem.coefficients.new_empty(batch, channels, height, width)
    for span in spans:
        system = problem.system if len(spans) == 1 else _part(problem.system, span, shared)
        for start in range(0, batch, step):
            piece = slice(start, start + step), span
            solution[piece] = solver(Problem(system, problem.coefficients[piece], problem.noise[piece], problem.exact))
    return solution


def brightest_picture(problem: Problem) -> Problem:
    """Return the problem of the first image or, if its channels are pictures of their own, of its strongest one."""
    system, span = problem.system, slice(None)
    if system.shape[0] not in (1, 3) and not system.mixes_channels:
        channel = int(problem.coefficients[0].square().sum(-1).argmax())
        span = slice(channel, channel + 1)
        system = _part(system, span, _treats_channels_alike(system))
    return Problem(system, problem.coefficients[:1, span], problem.noise[:1, span], problem.exact)


def _treats_channels_alike(system: System) -> bool:
    """Find out by probing whether the maps of `system` serve any number of channels in the same way."""
    if len(system.gains) > 1:
        return False
    probe = white_noise((1, 1, *system.shape[1:]), system.gains.device)
    try:
        return bool(system.synthesise(system.analyse(probe)).shape == probe.shape)
    except RuntimeError:
        return False


def _part(system: System, span: slice, shared: bool) -> System:
    """Return the system of some channels. Where each has patterns of its own, the others are left dark."""
    shape = (span.stop - span.start, *system.shape[1:])
    if shared:
        return replace(system, shape=shape)

    channels = system.shape[0]

    def whole(values: Tensor) -> Tensor:
        padded = values.new_zeros(len(values), channels, *values.shape[2:])
        padded[:, span] = values
        return padded

    def among_all(apply: Map) -> Map:
        return lambda values: apply(whole(values))[:, span].clone(memory_format=torch.contiguous_format)

    gains = system.gains.expand(system.shape[0], -1)[span]
    if isinstance(system, TallSystem):
        inverse = system.approximate_inverse
        system = replace(
            system, approximate_inverse=lambda image, damping: inverse(whole(image), whole(damping) + TINY)[:, span]
        )
    return replace(
        system, shape=shape, gains=gains, analyse=among_all(system.analyse), synthesise=among_all(system.synthesise)
    )
