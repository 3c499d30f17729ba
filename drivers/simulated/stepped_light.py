"""The light on a virtual bench's photodiodes, and how their amplifiers follow it."""

import numpy as np
from numpy.typing import NDArray

from codedlight.readings import Values

_DETECTORS = 4  # a single one, then red, green and blue ones


class SteppedLight:
    """Steps to a new level at each edge, and starts at `level`.

    A detector relaxes to that level with the time constant `settling_s`, from its state at the edge. So does the part
    of the signal that a coupling capacitor blocks, with `ac_coupling_s`. The last axis of any `times_s` is one
    detector, or red, green and blue ones.
    """

    def __init__(self, level: float, settling_s: float, ac_coupling_s: float | None) -> None:
        self._settling_s = settling_s
        self._ac_coupling_s = ac_coupling_s or 0.0
        self._edges_s: Values = np.zeros(1)
        self._levels: Values = np.full((1, _DETECTORS), level)
        self._states = self._blocked = self._levels

    def replace(self, edges_s: Values, levels: Values) -> None:
        """From the first of `edges_s` on, step to these `levels` (edges, detectors). Earlier light is forgotten."""

        def states_at_edges(states: Values, constant_s: float) -> Values:
            state = self._low_pass(edges_s[:1], np.arange(_DETECTORS), states, constant_s)
            return _relax(state, levels[:-1], _remaining(np.diff(edges_s), constant_s))

        self._states = states_at_edges(self._states, self._settling_s)
        if self._ac_coupling_s:
            self._blocked = states_at_edges(self._blocked, self._ac_coupling_s)
        self._edges_s = edges_s
        self._levels = levels

    def level(self, times_s: Values) -> Values:
        """The light itself."""
        return self._low_pass(times_s, _detectors(times_s), self._levels, 0.0)

    def settled(self, times_s: Values) -> Values:
        """The light as far as the amplifier has followed it."""
        return self._low_pass(times_s, _detectors(times_s), self._states, self._settling_s)

    def blocked(self, times_s: Values) -> Values:
        """The part of it that a coupling capacitor blocks."""
        return self._low_pass(times_s, _detectors(times_s), self._blocked, self._ac_coupling_s)

    def _low_pass(self, times_s: Values, detectors: NDArray[np.intp], states: Values, constant_s: float) -> Values:
        """The light through a first-order low-pass that had these states at the edges."""
        edge = np.maximum(np.searchsorted(self._edges_s, times_s, side="right") - 1, 0)
        level = self._levels[edge, detectors]
        state = states[edge, detectors]
        return level + (state - level) * _remaining(times_s - self._edges_s[edge], constant_s)


def _detectors(times_s: Values) -> NDArray[np.intp]:
    return np.array([0] if times_s.shape[-1] == 1 else range(1, 1 + times_s.shape[-1]))


def _remaining(elapsed_s: Values, constant_s: float) -> Values:
    """The part of a step in the light that a low-pass has yet to follow."""
    return np.exp(np.clip(-elapsed_s / constant_s, -50, 0)) if constant_s else np.zeros_like(elapsed_s)


def _relax(first: Values, levels: Values, remaining: Values) -> Values:
    """Solve ``state[k + 1] = levels[k] + remaining[k] * (state[k] - levels[k])`` by a prefix scan."""
    carry = np.append(0.0, remaining)[:, None]
    states = np.vstack([first, levels * (1 - carry[1:])])
    span = 1
    while span < len(states) and carry.max() > 1e-15:
        states[span:] += carry[span:] * states[:-span]
        carry[span:] *= carry[:-span]
        span *= 2
    return states
