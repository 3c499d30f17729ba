"""The pattern sets by name, for run files and for the bench file's `patterns.order`."""

from dataclasses import is_dataclass

from codedlight.errors import InputError
from codedlight.patterns.adaptive import AdaptivePatterns
from codedlight.patterns.base import PatternSet
from codedlight.patterns.fourier import FourierPatterns
from codedlight.patterns.grey import DitheredPatterns, ScreenPatterns
from codedlight.patterns.hadamard import HadamardPatterns
from codedlight.patterns.near_hadamard import NearHadamardPatterns
from codedlight.patterns.raster import RasterPatterns
from codedlight.patterns.split import SplitCosinePatterns, SplitFourierPatterns
from codedlight.patterns.stored import BlockPatterns, StoredPatterns
from codedlight.patterns.walsh import ORDERS
from codedlight.registry import Registry

_WITHOUT_AN_ORDER: tuple[type[PatternSet], ...] = (
    HadamardPatterns,
    NearHadamardPatterns,
    StoredPatterns,
    BlockPatterns,
    DitheredPatterns,
    ScreenPatterns,
    SplitFourierPatterns,
    SplitCosinePatterns,
)
_BUILT_IN: tuple[type[PatternSet], ...] = (AdaptivePatterns, FourierPatterns, RasterPatterns, *_WITHOUT_AN_ORDER)
PATTERN_SETS = Registry[type[PatternSet]](
    "pattern set",
    "codedlight.patterns",
    lambda item: isinstance(item, type) and issubclass(item, PatternSet) and is_dataclass(item),
    "a dataclass that is a subclass of `codedlight.patterns.PatternSet`",
    {each.kind: each for each in _BUILT_IN},
    "kind",
)


def orders() -> list[str]:
    """List what `patterns.order` can be: an order of Walsh patterns, or the kind of another set."""
    excluded = [each.kind for each in _WITHOUT_AN_ORDER]
    return [*ORDERS, *(name for name in PATTERN_SETS.names() if name not in excluded)]


def pattern_class(kind: str) -> type[PatternSet]:
    found = PATTERN_SETS.get(kind)
    if found is None:
        raise unknown_set(kind)
    return found


def unknown_set(kind: str) -> InputError:
    return InputError(f"The pattern set `{kind}` is not known", "install or register the code that defines it")
