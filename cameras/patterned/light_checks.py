"""The checks of a patterned camera that both `check` and the quick test of a capture make."""

import numpy as np

from codedlight.cameras import judged
from codedlight.cameras.patterned.blocks import reference_frames
from codedlight.cameras.patterned.rig import Rig
from codedlight.errors import CaptureError
from codedlight.findings import Finding
from codedlight.readings import OFF, ON, PROBES, Values, mean_levels

_MAINS_HZ = (100, 120, 50, 60)
_LEAST_RIPPLE = 1e-3  # of the light
_FEWEST_PERIODS = 4  # by which a ripple is told from motion
# The nonlinearity that readings without pairs can bear:
LARGEST_BEND = 0.03
_LARGEST_SIGNED_BEND = 3e-3  # for +1/-1 patterns


def flicker(rig: Rig, channel: int = 0, briefly: bool = False, moving: bool = False) -> Finding:
    """Look for a ripple in the readings of a steady all-on pattern, at the working speed.

    A `moving` sample changes the light too. Then a ripple needs several periods, and counts by how far it moves one
    reading from the next.
    """
    count = 64 if (briefly and not moving) or rig.stepped else min(256, rig.capacity)
    taken = rig.take(rig.uniform(np.ones(count + 8, np.bool_)), channel)
    levels = mean_levels(taken.values)[8:]
    period_s = float(np.median(np.diff(taken.times_s)))
    peak, cycles = _strongest_tone(levels, _FEWEST_PERIODS * moving)
    light = abs(rig.response.light)
    if peak * (np.sin(np.pi * cycles) if moving else 1) <= _LEAST_RIPPLE * light + rig.step / 4:
        return judged("flicker", "none in the readings of a steady pattern")
    # The readings are too slow for the ripple itself, so look for a mains frequency that aliases to the one seen.
    aliases = {rate: abs((rate * period_s + 0.5) % 1 - 0.5) for rate in _MAINS_HZ}
    mains = [rate for rate, alias in aliases.items() if abs(alias - cycles) < 0.01 + 1 / count]
    if not mains:
        measured = f"a ripple of {peak / light:.1%}, which the readings show at {cycles / period_s:.3g} Hz"
        remedy = "Use a lamp on a DC supply without dimming, or raise `timing.samples`."
        if rig.modulator.refresh_hz and rig.detector.exposure_s:
            frame_s = 1 / rig.modulator.refresh_hz
            remedy = f"Span whole frames of the screen: set `exposure_s` to a multiple of {frame_s:.5g}."
        return judged("flicker", measured, True, remedy)
    if rig.detector.exposure_s:
        whole = f"`exposure_s` to a multiple of {1 / mains[0]:.4g}"
    else:
        whole = f"`timing.samples: {max(1, round(1 / (mains[0] * rig.detector.sample_s)))}`"
    remedy = f"Switch off the room's lights and use a DC lamp, or span a whole period: set {whole}."
    return judged("flicker", f"a mains ripple of {peak / light:.1%} at {mains[0]} Hz", True, remedy)


def _strongest_tone(levels: Values, fewest_periods: int = 0) -> tuple[float, float]:
    """Return the peak and the cycles per reading of a periodic ripple, or zeros if noise explains all that there is."""
    places = np.arange(len(levels))
    window = np.hanning(len(levels))
    rest = levels - np.polyval(np.polyfit(places, levels, 2), places)
    peaks = np.abs(np.fft.rfft(rest * window, 16 * len(levels))) * 2 / window.sum()
    peaks[: 16 * fewest_periods] = 0
    if peaks.max() <= 6 * np.median(peaks):
        return 0.0, 0.0
    return float(peaks.max()), float(peaks.argmax() / (16 * len(levels)))


def halves_against_whole(rig: Rig, channel: int) -> tuple[float, float, float]:
    """Return by how much a pattern and its complement read more than all on and all off, the light, and the error."""
    references = reference_frames(rig.shape)
    cycles = 2 if rig.stepped else 7
    hold = 1 if rig.stepped else 4
    frames = np.stack([references[OFF], references[PROBES[3]], references[ON], ~references[PROBES[3]]])
    levels = mean_levels(rig.take(np.tile(frames.repeat(hold, axis=0), (cycles, 1, 1)), channel).values)
    off, half, on, other = levels.reshape(cycles, 4, hold)[..., -1].T
    light = float(np.median(on - off))
    slow = rig.carry_over**3
    error = 2.5 * rig.response.noise / np.sqrt(cycles) + rig.step / 4 + slow * light / 5
    return float(np.median(half + other - on - off)), light, error


def require_linear(rig: Rig, channel: int, signed: bool, filming: bool = False) -> None:
    """A bent or clipped response is corrected only in a still with pairs. Without them it spoils every offset."""
    excess, light, error = halves_against_whole(rig, channel)
    limit = _LARGEST_SIGNED_BEND if signed else LARGEST_BEND
    if light > error and abs(excess) > limit * light + 5 * error:
        raise CaptureError(
            f"Two halves of the light read {excess / light:+.1%} against the whole, so the detector is nonlinear or "
            "clips",
            "dim the light"
            if filming
            else "dim the light, or set `patterns.pairs: true`, with which that is corrected",
            code="nonlinearity",
        )
