"""The bench file and the run metadata of a camera that reads a detector behind patterns."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field, JsonValue, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from codedlight.cameras.patterned.summing import SummingSettings
from codedlight.config.base import Settings
from codedlight.config.schema import BenchConfig, DeviceEntry, FieldSimulation, Region, Timing
from codedlight.errors import ConfigError
from codedlight.formats import Metadata
from codedlight.patterns import ORDERS, PatternSet, StoredPatterns, hadamard_patterns, pattern_count
from codedlight.patterns.registry import PATTERN_SETS, orders, pattern_class
from codedlight.readings import Meaning
from codedlight.registry import suggestion


class PatternSettings(Settings):
    """Which patterns to show. `file` names a .npy of the user's own masks, and replaces `order`.

    `options` are further arguments for the `make` of an added set.
    """

    order: str = "zigzag"
    ratio: PositiveFloat | None = None
    pairs: bool = True
    seed: NonNegativeInt = 0
    file: str | None = None
    options: dict[str, JsonValue] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _settled(cls, given: Any) -> Any:
        """Take the order in any case. A set of weights 0 and 1, such as a raster, has no pairs."""
        if not isinstance(given, dict) or not isinstance(given.get("order"), str):
            return given
        given = given | {"order": given["order"].lower().replace("_", "-")}
        named = None if given["order"] in ORDERS or given.get("file") else PATTERN_SETS.get(given["order"])
        if named and not named.signed:
            given["pairs"] = False
        return given

    @field_validator("order")
    @classmethod
    def _known(cls, order: str) -> str:
        if order not in ORDERS and order not in orders():
            raise ValueError(suggestion(order, orders()))
        return order

    def make(self, shape: tuple[int, int], passes: int, folder: Path) -> PatternSet:
        """Return the patterns of `shape`, for `passes` colours. The name of a file of masks starts from `folder`."""
        if self.file is None and self.order not in ORDERS:
            return self._named_set(shape)
        if self.options:
            raise ConfigError("`patterns.options` is only for a pattern set that a package adds; leave it out.")
        if self.file is None:
            return hadamard_patterns((*shape, passes), self.ratio, self.order, self.seed)
        path = folder / self.file
        try:
            masks = np.asarray(np.load(path, allow_pickle=False))
        except (OSError, ValueError, EOFError) as error:
            raise ConfigError(f"`patterns.file`: {path} cannot be read as a .npy array ({error}).") from error
        if masks.shape[1:] not in (shape, (np.prod(shape),)):
            raise ConfigError(f"{path} has shape {masks.shape}; `region.size` needs masks of {shape}.")
        stored = StoredPatterns.from_masks(masks.reshape(-1, *shape))
        return stored.take(slice(pattern_count(self.ratio, stored.pixels, len(stored))))

    def _named_set(self, shape: tuple[int, int]) -> PatternSet:
        make: Callable[..., PatternSet] = pattern_class(self.order).make
        _, _, *known = inspect.signature(make).parameters
        for name in self.options.keys() - known:
            raise ConfigError(f"The set `{self.order}` has no option `{name}`; it takes: {', '.join(known) or 'none'}.")
        seed = {"seed": self.seed} if "seed" in known else {}
        return make(shape, self.ratio, **(seed | self.options))


class PatternedConfig(BenchConfig):
    modulator: DeviceEntry
    region: Region = Region()
    patterns: PatternSettings = PatternSettings()
    timing: Timing = Timing()
    simulation: FieldSimulation = FieldSimulation()
    colour: Literal["grey", "leds", "filters", "channels"] = "grey"
    summing: SummingSettings = SummingSettings()


class PatternedMetadata(Metadata):
    """`passes` colours were taken in turn. `full_scale` is the detector's, or zero where it is not known."""

    meaning: Meaning
    passes: PositiveInt
    full_scale: float = 0.0
