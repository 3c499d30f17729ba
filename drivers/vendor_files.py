"""The settings that name a vendor's library. Loading one runs its code, so it must not come with the bench file."""

from pathlib import Path, PureWindowsPath

from pydantic import BaseModel

from codedlight.errors import ConfigError

LOADS_CODE = "loads code"
"""Marks such a setting, as in ``Annotated[str, LOADS_CODE]``."""


def require_installed(settings: BaseModel, section: str) -> None:
    """Refuse marked `settings` that lead into the working folder or to another computer."""
    for name, field in type(settings).model_fields.items():
        given = getattr(settings, name)
        if LOADS_CODE in field.metadata and given and not _is_installed(given):
            raise ConfigError(
                f"`{section}.{name}` is {given}, which is no full path on this computer. It would load code, so a "
                "bench file cannot bring it along",
                "if you trust it, give its full path on a local drive",
            )


def _is_installed(given: str) -> bool:
    """A bare name is looked up by the system. PyVISA writes a back end after the file, as in ``visa64.dll@ivi``."""
    if PureWindowsPath(given).drive.startswith("\\\\"):  # even a look at a share would contact its host
        return False
    if Path(given).is_absolute():
        return True
    files = filter(None, (given, given.rpartition("@")[0]))
    return Path(given).name == given and not any(Path(file).exists() for file in files)
