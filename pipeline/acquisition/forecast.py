"""Predicts how long a capture takes and how large its file is, without showing a pattern."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from codedlight.pipeline.camera import Camera, Plan
from codedlight.pipeline.patterned.camera import PatternedCamera
from codedlight.pipeline.patterned.habits import FLASHES
from codedlight.pipeline.patterned.pattern_choice import Shown
from codedlight.pipeline.patterned.rig import Rig
from codedlight.pipeline.patterned.schedule import Block

_SAMPLED_BLOCKS = 24
_BYTES_BESIDE_A_READING = 20  # its pattern, sign, channel, pass, time and block
_FILE_BYTES = 100_000  # the header, and chunks that are partly filled
_QUICK_TEST_FRAMES, _QUICK_TEST_S = 400, 1.0


@dataclass(frozen=True)
class Forecast:
    """What a capture will cost if no block has to be taken again.

    Attributes
    ----------
    duration_s : float, optional
        None where the device does not say.
    longest_s : float, optional
        The duration if the bench does not confirm that it can invert, and complements have to be uploaded.
    """

    blocks: int
    readings: int
    file_bytes: int
    duration_s: float | None = None
    upload_bytes: int = 0
    longest_s: float | None = None

    def facts(self) -> list[tuple[str, str]]:
        facts = [("Readings", f"{self.readings:,} in {self.blocks:,} block{'s' * (self.blocks > 1)}")]
        if self.duration_s is not None:
            slower = f", or {_duration(self.longest_s)} if complements must be uploaded" if self.longest_s else ""
            facts.append(("Duration", f"about {_duration(self.duration_s)}{slower}"))
        if self.upload_bytes:
            facts.append(("Upload", f"{self.upload_bytes / 1e6:,.2f} MB"))
        return [*facts, ("File", f"about {self.file_bytes / 1e6:,.2f} MB, and as much again until it is sealed")]


def _duration(seconds: float) -> str:
    unit, size = ("h", 3600) if seconds > 7200 else ("min", 60) if seconds > 120 else ("s", 1)
    return f"{seconds / size:.3g} {unit}"


def forecast(camera: Camera[Any], plan: Plan, stored_bytes: int = 0) -> Forecast:
    """`stored_bytes` is the size of whatever else goes into the file."""
    parts = [plan.scene, *(vars(plan.patterns).values() if plan.patterns is not None else ())]
    fixed = _FILE_BYTES + stored_bytes + sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
    if isinstance(camera, PatternedCamera):
        assert isinstance(plan.patterns, Shown)
        return _patterned(camera.rig, camera.blocks(plan.patterns), camera.inverts, fixed)
    sensor, frames = camera.devices["detector"], plan.settings.get("frames") or camera.config.frames
    if camera.config.camera == "binary":
        return Forecast(plan.blocks, frames, fixed + frames * sensor.shape[0] * math.ceil(sensor.shape[1] / 8))
    return Forecast(plan.blocks, frames, fixed + frames * 2 * math.prod(sensor.shape), frames * sensor.exposure_s)


def _patterned(rig: Rig, blocks: list[Block], inverts: bool, fixed_bytes: int) -> Forecast:
    sampled = [blocks[k] for k in np.linspace(0, len(blocks) - 1, min(len(blocks), _SAMPLED_BLOCKS), dtype=int)]
    scale = sum(len(block.pattern) for block in blocks) / sum(len(block.pattern) for block in sampled)
    pace_s = (rig.timing.dwell_s or 0) + rig.modulator.latency_s
    tested = len(FLASHES) if rig.stepped else _QUICK_TEST_FRAMES

    def cost(shown: list[Block], plays: int) -> tuple[int, int, float]:
        frames = scale * plays * sum(len(block.pattern) for block in shown)
        sent, upload_s = scale * np.sum([rig.upload_cost(block.frames()) for block in shown], axis=0)
        return round(frames), round(sent), float(upload_s + (frames + tested) * pace_s + _QUICK_TEST_S)

    readings, sent, duration_s = cost(sampled, 1)
    longest_s = None
    if inverts and rig.can_invert and blocks[0].pairs:
        longest_s, (readings, sent, duration_s) = duration_s, cost([block.halved() for block in sampled], 2)
    reading_bytes = 8 * math.prod(rig.detector.reading_shape) + _BYTES_BESIDE_A_READING
    return Forecast(len(blocks), readings, fixed_bytes + readings * reading_bytes, duration_s, sent, longest_s)
