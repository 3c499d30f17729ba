"""Plays recordings back as if they were a binary sensor."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import Field

from codedlight.config.base import Settings
from codedlight.drivers.binary_sensor import BinarySensor, Packed
from codedlight.drivers.spad_files import Format, Recording
from codedlight.errors import ConfigError


class ReplaySettings(Settings):
    """The bench file's entry for recordings of a binary sensor, as files or folders. It has no emulator."""

    driver: Literal["replay"] = "replay"
    simulated: Literal[False] = False
    format: Format = Field(description="The format of all the recordings.")
    path: Path = Field(description="The recording of the sample.")
    dark: Path | None = Field(None, description="A recording with the sensor capped.")
    flats: tuple[Path, ...] = Field((), description="Recordings of even light, each at another level.")


def open_transport(settings: ReplaySettings) -> dict[Path, Recording]:
    if settings.flats and not settings.dark:
        raise ConfigError("`detector.flats` needs `detector.dark` too", "record some frames with the sensor capped")
    return {path: Recording(path, settings.format) for path in (settings.path, settings.dark, *settings.flats) if path}


class Replay(BinarySensor):
    """Plays the recording that `target` names: 'sample', 'cap' or 'white'. `flat` is the index of the white one."""

    def __init__(self, recordings: dict[Path, Recording], settings: ReplaySettings) -> None:
        self.settings = settings
        self._recordings = recordings
        self.target = "sample"
        self.flat = 0
        self.shape = recordings[settings.path].shape
        self.identity = {"model": f"replay of {settings.format}"}
        with self._opening():
            for path, recording in recordings.items():
                if recording.shape != self.shape:
                    raise ConfigError(
                        f"{path} has {recording.shape} jots and the sample has {self.shape}", "record both alike"
                    )

    @property
    def available(self) -> int:
        return self._playing().frames

    def _playing(self) -> Recording:
        paths = {
            "sample": (self.settings.path,),
            "cap": (self.settings.dark,),
            "white": self.settings.flats[self.flat :],
        }
        path = next(iter(paths[self.target]), None)
        if path is None:
            raise ConfigError(f"There is no recording of the target {self.target!r}", "set `dark` and `flats`")
        return self._recordings[path]

    def _grab(self, count: int, first: int) -> Packed:
        return self._playing().read(first, count)

    def _closing_steps(self) -> list[Callable[[], object]]:
        return []
