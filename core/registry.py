"""Finds cameras, pattern sets and drivers by name."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from codedlight.errors import ConfigError, InputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

T = TypeVar("T")


@dataclass
class Registry(Generic[T]):
    """Things of one sort: our own, those that a script registers, and those that installed packages offer.

    Attributes
    ----------
    noun : str
        Names the sort in messages.
    group : str
        The entry-point group.
    accepts : callable
        Says whether an object is of this sort, which `wanted` describes.
    name_attribute : str, optional
        Where an item has the name under which runs store it. Bench files give that in any case, and _ for -.
    """

    noun: str
    group: str
    accepts: Callable[[Any], bool]
    wanted: str
    known: dict[str, T] = field(default_factory=dict)
    name_attribute: str = ""

    def register(self, name: str, item: T) -> None:
        self._require_name(name, item)
        if self.known.setdefault(name, item) is not item:
            raise InputError(f"There is a {self.noun} `{name}` already", "choose another name")

    def names(self) -> list[str]:
        """List every name. No package is imported for that."""
        return list(dict.fromkeys([*self.known, *(point.name for point in self._entry_points())]))

    def __iter__(self) -> Iterator[T]:
        """Go through the known items, and only then through those of other packages."""
        yield from self.known.values()
        yield from filter(None, (self.get(name) for name in self.names() if name not in self.known))

    def get(self, name: str) -> T | None:
        """Return the item of this name, importing its package if need be."""
        if name in self.known:
            return self.known[name]
        points = [point for point in self._entry_points() if point.name == name]
        if not points:
            return None
        homes = sorted({point.value for point in points})
        if len(homes) > 1:
            raise ConfigError(f"{' and '.join(homes)} both offer the {self.noun} `{name}`", "uninstall or rename one")
        try:
            item = points[0].load()
        except (ImportError, AttributeError) as error:
            raise ConfigError(f"The {self.noun} `{name}` cannot be loaded from {homes[0]} ({error}).") from error
        if not self.accepts(item):
            raise ConfigError(f"{homes[0]}, which is offered as the {self.noun} `{name}`, must be {self.wanted}.")
        self._require_name(name, item)
        return item

    def _require_name(self, name: str, item: T) -> None:
        if not self.name_attribute:
            return
        if not re.fullmatch("[a-z0-9-]+", name):
            raise InputError(f"A {self.noun} needs a `{self.name_attribute}` of a-z, 0-9 and -, and not {name!r}.")
        if getattr(item, self.name_attribute, None) != name:
            raise InputError(
                f"The {self.noun} that is offered as `{name}` must have that as its `{self.name_attribute}`."
            )

    def _entry_points(self) -> Iterable["EntryPoint"]:
        from importlib.metadata import entry_points  # slow to import, and our own names do not need it

        return entry_points(group=self.group)


def suggestion(word: str, known: Sequence[str]) -> str:
    """Offer the nearest known word, or else list them all."""
    near = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean `{near[0]}`?" if near else f"choose from {', '.join(known)}."
