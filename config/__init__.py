"""The schema of the bench file, and the preset benches."""

from pathlib import Path

PRESETS = Path(__file__).parent / "presets"


def shipped_presets() -> dict[str, Path]:
    """Return the bench files of the presets' folder, by their names without ``sim-``."""
    return {path.stem.removeprefix("sim-"): path for path in sorted(PRESETS.glob("sim-*.yaml"))}
