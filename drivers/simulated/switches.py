"""The failures that are switched on in one emulator."""

from collections.abc import Iterable

from codedlight.errors import ConfigError


def switched_on(names: Iterable[str], known: Iterable[str]) -> set[str]:
    """Check the names of a device's `simulated_faults`."""
    if unknown := sorted(set(names) - set(known)):
        raise ConfigError(f"This emulator has no fault `{unknown[0]}`; choose from {', '.join(known)}.")
    return set(names)
