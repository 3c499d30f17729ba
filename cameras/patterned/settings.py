"""The bench file and the run metadata of a camera that reads a detector behind patterns."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import (
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from codedlight.calibration.counting import Counting
from codedlight.calibration.second_channel import SecondChannel
from codedlight.cameras.patterned.readout import Readout
from codedlight.cameras.patterned.summing import SummingSettings
from codedlight.config.base import Settings
from codedlight.config.schema import (
    BenchConfig,
    BenchFile,
    DeviceEntry,
    FieldSimulation,
    FilmSettings,
    Region,
    Role,
    Timing,
)
from codedlight.corrections import Corrections
from codedlight.drivers.contracts import Detector
from codedlight.errors import ConfigError, InputError
from codedlight.formats import Metadata
from codedlight.patterns import ORDERS, PatternSet, hadamard_patterns, pattern_count
from codedlight.patterns.own import own_patterns
from codedlight.patterns.registry import PATTERN_SETS, orders, pattern_class
from codedlight.readings import Meaning
from codedlight.registry import suggestion


class UntilSettings(Settings):
    """What ends a capture before its last pattern. With both, the first to be reached does."""

    seconds: PositiveFloat | None = Field(
        default=None,
        description="End within this time on the bench: when one more block in every colour, and the closing check, "
        "would overrun it.",
    )
    error: float | None = Field(
        default=None,
        gt=0,
        lt=1,
        description="End when the image's RMS error, over its RMS, is shown to be at most this, such as 0.05.",
    )


class PatternSettings(Settings):
    """Which patterns to show. For LiSens a pattern is a code down the rows."""

    order: str = Field(
        default="zigzag",
        description="`zigzag`, `cake-cutting`, `sequency`, `natural`, `scrambled`, `adaptive`, `fourier`, `raster`, "
        "or a set that a package adds. For LiSens the first three all run from coarse to fine.",
    )
    ratio: PositiveFloat | None = Field(
        default=None,
        description="The patterns per pixel, or for LiSens per row, in each colour. A pair counts once. By default "
        "all. 1 determines the image.",
    )
    pairs: bool = Field(
        default=True,
        description="Also show each pattern's complement, which cancels offset and stray light. A raster and a "
        "balanced pair have none.",
    )
    seed: NonNegativeInt = Field(
        default=0, description="Draws the `scrambled` patterns, which are new for each colour."
    )
    file: str | None = Field(
        default=None,
        description="A .npy of your own patterns, binary or grey, in place of `order`. Its shape is (count, rows, "
        "columns), or for LiSens (count, rows).",
    )
    grey: Literal["dithered"] | None = Field(
        default=None,
        description="Have a screen dither grey levels, as a DMD does. By default it shows them as such where it can.",
    )
    options: dict[str, JsonValue] = Field(
        default_factory=dict, description="Further settings of an added pattern set, for its `make`."
    )
    until: UntilSettings | None = None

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

    def make(self, shape: tuple[int, int], passes: int, file: BenchFile[BenchConfig]) -> PatternSet:
        """Return the patterns of `shape`, for `passes` colours. Those that are given with the bench `file` win."""
        if file.patterns is not None:
            return own_patterns(file.patterns, shape)
        if self.file is None and self.order not in ORDERS:
            return self._named_set(shape)
        if self.options:
            raise ConfigError("`patterns.options` is only for a pattern set that a package adds", "leave it out")
        if self.file is None:
            return hadamard_patterns((*shape, passes), self.ratio, self.order, self.seed)
        path = file.folder / self.file
        try:
            masks = np.asarray(np.load(path, allow_pickle=False))
        except (OSError, ValueError, EOFError) as error:
            raise ConfigError(f"`patterns.file`: {path} cannot be read as a .npy array ({error}).") from error
        try:
            stored = own_patterns(masks, shape)
        except InputError as error:
            raise ConfigError(f"{path}: {error.seen}", error.remedy) from None
        return stored.take(slice(pattern_count(self.ratio, stored.pixels, len(stored))))

    def _named_set(self, shape: tuple[int, int]) -> PatternSet:
        make: Callable[..., PatternSet] = pattern_class(self.order).make
        _, _, *known = inspect.signature(make).parameters
        for name in self.options.keys() - known:
            raise ConfigError(f"The set `{self.order}` has no option `{name}`; it takes: {', '.join(known) or 'none'}.")
        seed = {"seed": self.seed} if "seed" in known else {}
        return make(shape, self.ratio, **(seed | self.options))


class PhotonSettings(Settings):
    """Says that the detector counts photons. `photons: true` takes these defaults. `ni-counter` says so itself."""

    counts_per_photon: PositiveFloat = Field(default=1.0, description="What one photon adds to a sample.")
    dead_time_s: NonNegativeFloat = Field(
        default=0.0, description="How long it is blind after a photon, from its data sheet."
    )
    gate_s: PositiveFloat | None = Field(
        default=None,
        description="How long a sample counts. By default the detector's `exposure_s`. Only the dead time needs it.",
    )


def _switched(given: Any) -> Any:
    return ({} if given else None) if isinstance(given, bool) else given


class PatternedConfig(BenchConfig):
    """The bench file of a camera that reads a detector behind patterns."""

    free_on_resume = BenchConfig.free_on_resume | {"summing", "film"}  # `summing` is in the binding, where it matters

    modulator: DeviceEntry = Field(description="The device that shows the patterns.")
    region: Region = Region()
    patterns: PatternSettings = PatternSettings()
    film: FilmSettings | None = None
    timing: Timing = Timing()
    simulation: FieldSimulation = FieldSimulation()
    colour: Literal["grey", "leds", "filters", "channels"] = Field(
        default="grey",
        description="`leds` switches the modulator's red, green and blue. `filters` asks you to change a filter. "
        "`channels` reads colours or bands at once, and is the default with a spectrometer.",
    )
    summing: SummingSettings = SummingSettings()
    second_channel: SecondChannel | None = Field(
        default=None,
        description="What the second of a detector's two channels sees: the lamp (`reference`), or the light of the "
        "off mirrors (`complement`).",
    )
    photons: Annotated[PhotonSettings | None, BeforeValidator(_switched)] = None

    @model_validator(mode="before")
    @classmethod
    def _one_frame_for_a_pair(cls, given: Any) -> Any:
        """A balanced pair reads the complement with the pattern, so it is not shown."""
        if not isinstance(given, dict) or given.get("second_channel") != "complement":
            return given
        patterns = given.get("patterns", {})
        return given | {"patterns": patterns | {"pairs": False}} if isinstance(patterns, dict) else given

    def require_fitting(self, detector: Detector) -> None:
        """Refuse a `detector` that lacks the second channel."""
        if self.second_channel and (detector.reading_shape != (2,) or self.colour == "channels"):
            raise ConfigError(
                "`second_channel` needs a detector with two channels, such as one with `channels: 2` or "
                "`inputs: [ai0, ai1]`, and does not go with `colour: channels`."
            )

    def counting(self, detector: Detector, samples: int) -> Counting | None:
        """Return the statistics of readings of so many `samples`, if the `detector` counts photons."""
        if self.photons is None and not detector.counts_photons:
            return None
        photons = self.photons or PhotonSettings()
        gate_s = photons.gate_s or detector.exposure_s
        if photons.dead_time_s and not photons.dead_time_s < gate_s:
            raise ConfigError(
                "`photons.dead_time_s` needs the time for which a sample counts, which is longer",
                "give that as `photons.gate_s`",
            )
        dead_share = photons.dead_time_s and photons.dead_time_s / gate_s / photons.counts_per_photon
        return Counting(photon=photons.counts_per_photon / samples, dead_share=dead_share)

    @property
    def device_entries(self) -> dict[Role, DeviceEntry]:
        """A function has no mirrors to count, so its frames have the size of the region."""
        entries = super().device_entries
        if self.modulator.driver == "function":
            size = np.multiply(self.region.size, self.region.pitch or 1).tolist()
            entries["modulator"] = self.modulator.model_copy(update={"size": size})
        return entries


class PatternedMetadata(Metadata):
    """`passes` colours were taken in turn. `full_scale` is the detector's, or zero where it is not known.

    `step` is the finest step of a sample, where it was measured and is not one count.
    `patterns_digest` identifies the array that a script gave as the patterns.
    `spent_s` is the part of a time budget that is used up.
    `block_patterns` is the most in a block of a capture that may end early.
    `lamp_levels` are what a reference photodiode read in each colour as a film began, and `upright` says that more
    light then read more.
    """

    meaning: Meaning
    passes: PositiveInt
    full_scale: float = 0.0
    step: PositiveFloat | None = None
    second_channel: SecondChannel | None = None
    counting: Counting | None = None
    patterns_digest: str | None = None
    spent_s: float | None = None
    block_patterns: PositiveInt | None = None
    lamp_levels: tuple[float, ...] = ()
    upright: bool = False

    def allowed(self, corrections: Corrections) -> Corrections:
        """A dark frame cannot tell the detector's polarity, so it is not asked where that is known."""
        return corrections - {"polarity"} if self.upright else corrections

    @property
    def readout(self) -> Readout:
        return Readout(self.second_channel, self.counting, self.lamp_levels)
