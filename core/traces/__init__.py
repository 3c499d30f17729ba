"""Cuts a free-running trace into one reading for each pattern: arrays in, arrays out."""

from codedlight.traces.block import block_starts
from codedlight.traces.clock import cut_by_count
from codedlight.traces.triggers import cut_by_trigger
from codedlight.traces.windows import Cut

__all__ = ["Cut", "block_starts", "cut_by_count", "cut_by_trigger"]
