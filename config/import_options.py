"""The options of an import, and which of them apply to each kind of recording."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from codedlight.config.base import Settings
from codedlight.config.lensless_options import Bayer, Crop
from codedlight.config.schema import PixelSize, Size, View
from codedlight.errors import InputError
from codedlight.patterns import Order

Selector = Literal["format", "psf", "calibration", "table", "block", "matrix", "patterns"]
"""The option that says what a recording is. The first that is given decides."""

NamedSet = Literal["walsh", "hadamard", "near-hadamard", "fourier", "raster"]
TimeUnit = Literal["days", "h", "min", "s", "ms", "us", "ns"]
Format = Literal["spas", "one-pix", "photon-cube", "swissspad2-half", "swissspad2-full", "spad512"]
_COMMON = {"turn", "flip_vertical", "flip_horizontal", "white_balance", "pixel_size_um", "sample", "overwrite"}
_READINGS = {"pairs", "meaning", "channels", "variable", "decimal", "wavelengths"}
_LOGS = {"columns", "pattern_column", "time_column", "time_unit", "count_from", "repetitions"}
_TRACES = {"trigger_column", "samples_per_pattern"}
_PLACES = {"block_rows", "block_columns", "rows_upward", "only_rows", "only_columns"}
_ADVICE = {
    **dict.fromkeys(("size", "block"), "write rows x columns, such as 64x48"),
    **dict.fromkeys(("only_rows", "only_columns"), "write the first and the last, such as 8-15"),
    "samples_per_pattern": "divide the sample rate by the pattern rate",
    "crop": "write rows x columns for the middle, such as 140x140, or add the top and left, such as 140x140+10+20",
    "pixel_size_um": "write micrometres, such as 12.5, or the height x the width, such as 12.5x25",
    "white_balance": "write the gains of red, green and blue, such as 1.2,1,0.8",
}
_APPLY: dict[Selector, set[str]] = {
    "format": {"oversampling", "thresholds", "psf_sigma", "frames_per_image", "calibration"},
    "psf": {"dark", "background", "bayer", "binning", "crop"},
    "calibration": {"background", "binning", "crop"},
    "table": _READINGS - {"pairs"} | {"patterns", "size"},
    "block": _READINGS | _PLACES | {"matrix", "size", "column_major"},
    "matrix": _READINGS | _LOGS | _TRACES | {"size", "column_major"},
    "patterns": _READINGS | _LOGS | _TRACES | {"size", "order", "seed"},
}


def _listed(value: Any) -> Any:
    return str(value).split(",") if isinstance(value, str | int) else value


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


_AnyCase = BeforeValidator(_lower)
_Span = Annotated[tuple[int, int], BeforeValidator(lambda span: span.split("-") if isinstance(span, str) else span)]


class ImportOptions(Settings):
    """The options of `codedlight.import_file`, checked."""

    patterns: Annotated[NamedSet | None, _AnyCase] = None
    size: Size | None = None
    order: Annotated[Order | None, _AnyCase] = None
    seed: NonNegativeInt | None = None
    matrix: Path | None = None
    column_major: bool = False
    table: bool = False

    pairs: bool = False
    meaning: Annotated[Literal["masks", "values"] | None, _AnyCase] = None
    channels: PositiveInt | None = None
    wavelengths: Path | None = None
    repetitions: PositiveInt = 1
    variable: str | None = None
    decimal: Annotated[Literal["point", "comma"] | None, _AnyCase] = None
    columns: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)] | None = None
    pattern_column: str | None = None
    time_column: str | None = None
    time_unit: Annotated[TimeUnit | None, _AnyCase] = None
    count_from: Literal[0, 1] | None = None
    trigger_column: str | None = None
    samples_per_pattern: Annotated[float, Field(ge=1, allow_inf_nan=False)] | None = None

    block: Size | None = None
    block_rows: Path | str | None = None
    block_columns: Path | str | None = None
    rows_upward: bool = False
    only_rows: _Span | None = None
    only_columns: _Span | None = None

    calibration: Path | None = None
    psf: Path | None = None
    dark: float | None = None
    background: Path | None = None
    bayer: Annotated[Bayer | None, _AnyCase] = None
    binning: PositiveInt | None = None
    crop: Crop | None = None

    format: Annotated[Format | None, _AnyCase] = None
    oversampling: PositiveInt = 1
    thresholds: Path | None = None
    psf_sigma: NonNegativeFloat = 0.0
    frames_per_image: PositiveInt | None = None

    turn: Literal[0, 90, 180, 270] = 0
    white_balance: Annotated[tuple[PositiveFloat, PositiveFloat, PositiveFloat], BeforeValidator(_listed)] | None = None
    flip_vertical: bool = False
    flip_horizontal: bool = False
    pixel_size_um: PixelSize | None = None
    sample: str = ""
    overwrite: bool = False

    @classmethod
    def checked(cls, given: Mapping[str, object]) -> Self:
        """Refuse options that are out of range, or meant for another kind of recording."""
        try:
            options = cls.model_validate({name: value for name, value in given.items() if value is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            advice = _ADVICE.get(name, "see the manual's page on importing")
            raise InputError(f"`{name}={given[name]!r}`: {fault['msg']}", advice) from None
        selector = options.selector
        if selector is not None and options.format not in ("spas", "one-pix"):
            for name in options.given_besides({selector} | _APPLY[selector]):
                raise InputError(f"`{name}=` does not apply to an import with `{selector}=`", "leave one of them out")
        if options.pairs and options.meaning:
            raise InputError("`meaning=` is for readings without pairs", "leave out `meaning=` or `pairs=True`")
        if options.is_trace:
            cutter = "trigger_column" if options.trigger_column else "samples_per_pattern"
            for name in sorted((_TRACES | {"pattern_column"}) & set(options.given_besides({cutter}))):
                raise InputError(f"`{cutter}=` says where each pattern begins", f"leave out it or `{name}=`")
        return options

    @property
    def is_trace(self) -> bool:
        """Whether each pattern has many samples."""
        return bool(self.trigger_column or self.samples_per_pattern)

    @property
    def selector(self) -> Selector | None:
        return next((name for name in _APPLY if getattr(self, name)), None)

    def given_besides(self, allowed: set[str]) -> list[str]:
        """List the options that were given, apart from those `allowed` and those that suit every import."""
        return list(self.model_dump(exclude_defaults=True, exclude=allowed | _COMMON))

    @property
    def files(self) -> list[Path | str]:
        """Whatever is named beside the recording, and may be a file."""
        named = self.matrix, self.wavelengths, self.block_rows, self.block_columns, self.calibration, self.psf
        return [name for name in (*named, self.background, self.thresholds) if name]

    @property
    def view(self) -> View:
        return View(turn_degrees=self.turn, **self.model_dump(include=set(View.model_fields)))
