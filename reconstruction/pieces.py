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
    """Cut channels into spans of at most `most`.

    Three channels are taken for a colour image. So exactly three are never cut, and no other span has three.
    """
    if channels <= most or channels == 3:
        return [slice(0, channels)]
    spans = []
    start = 0
    while start < channels:
        size = min(max(1, most), channels - start)
        if size == 3:
            size = 2
        spans.append(slice(start, start + size))
        start += size
    return spans


def solve_in_pieces(solver: Callable[[Problem], Tensor], problem: Problem) -> Tensor:
    """Return what `solver` makes of the whole problem. Readings that mix the channels keep them together."""
    channels, height, width = problem.system.shape
    batch = len(problem.coefficients)
    pixels = PIXELS_AT_ONCE if problem.coefficients.is_cpu else _GPU_FACTOR * PIXELS_AT_ONCE
    most = pixels // (height * width)
    spans = channel_spans(channels, channels if problem.system.mixes_channels else most)
    step = 1 if problem.system.model_error else max(1, most // channels)  # that error depends on the scene
    if len(spans) == 1 and batch <= step:
        return solver(problem)
    shared = len(spans) == 1 or treats_channels_alike(problem.system)
    solution = problem.coefficients.new_zeros(batch, channels, height, width)
    for span in spans:
        system = problem.system if len(spans) == 1 else subsystem(problem.system, span, shared)
        for start in range(0, batch, step):
            piece = slice(start, start + step), span
            coefficients = problem.coefficients[piece]
            if coefficients.any():  # much of a spectrum may be unlit
                solution[piece] = solver(Problem(system, coefficients, problem.noise[piece], problem.exact))
    return solution


def brightest_channels(problem: Problem) -> slice:
    """Return all channels or, if they are pictures of their own, the first image's strongest one."""
    if problem.system.shape[0] in (1, 3) or problem.system.mixes_channels:
        return slice(None)
    channel = int(problem.coefficients[0].square().sum(-1).argmax())
    return slice(channel, channel + 1)


def brightest_picture(problem: Problem) -> Problem:
    """Return the problem of the first image, with its `brightest_channels`."""
    span = brightest_channels(problem)
    system = problem.system
    if span != slice(None):
        system = subsystem(system, span, treats_channels_alike(system))
    return Problem(system, problem.coefficients[:1, span], problem.noise[:1, span], problem.exact)


def treats_channels_alike(system: System) -> bool:
    """Find out by probing whether the maps of `system` serve any number of channels in the same way."""
    if len(system.gains) > 1:
        return False
    probe = white_noise((1, 1, *system.shape[1:]), system.gains.device)
    try:
        return bool(system.synthesise(system.analyse(probe)).shape == probe.shape)
    except RuntimeError:
        return False


def subsystem(system: System, span: slice, shared: bool) -> System:
    """Return the system of some channels. If each channel has its own patterns, the others are filled with zeros."""
    shape = (span.stop - span.start, *system.shape[1:])
    if shared:
        return replace(system, shape=shape)
    channels = system.shape[0]

    def padded(values: Tensor) -> Tensor:
        whole = values.new_zeros(len(values), channels, *values.shape[2:])
        whole[:, span] = values
        return whole

    def on_span(apply: Map) -> Map:
        return lambda values: apply(padded(values))[:, span].clone(memory_format=torch.contiguous_format)

    gains = system.gains.expand(channels, -1)[span]
    if isinstance(system, TallSystem):
        inverse = system.approximate_inverse
        system = replace(
            system, approximate_inverse=lambda image, damping: inverse(padded(image), padded(damping) + TINY)[:, span]
        )
    return replace(
        system, shape=shape, gains=gains, analyse=on_span(system.analyse), synthesise=on_span(system.synthesise)
    )
