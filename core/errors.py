"""The errors that codedlight raises. Each message gives the fact and the next move.

A message names an option as Python does, in backticks: `overwrite=True`, or `size=` without a value.
"""

from codedlight.abridging import abridged
from codedlight.findings import Finding


class CodedlightError(Exception):
    """Base of every error that the command line shows without a traceback.

    Parameters
    ----------
    seen : str
        The whole message. With a `remedy` it is only the fact, without a full stop.
    remedy : str, optional
        The next move, such as ``check the cable``. The message is then ``seen; remedy.``
    code : str, optional
        The code of its `finding`, in place of that of its class.
    """

    code = "error"

    def __init__(self, seen: str = "", remedy: str = "", *, code: str = "") -> None:
        seen = abridged(str(seen))
        remedy = abridged(remedy)
        super().__init__(f"{seen}; {remedy}." if remedy else seen)
        self.seen = seen
        self.remedy = remedy
        self.code = code or self.code

    @property
    def finding(self) -> Finding:
        """This error as the finding of a check, or as the reason why a run stopped."""
        if not self.remedy:
            return Finding(self.code, "failed", self.seen, "Put that right, and try again.")
        return Finding(self.code, "failed", f"{self.seen}.", f"{self.remedy[0].upper()}{self.remedy[1:]}.")


class InputError(CodedlightError, ValueError):
    """An argument, an array or a file cannot be used."""

    code = "input"


class ConfigError(InputError):
    """The bench file is wrong."""

    code = "bench-file"


class WriteError(CodedlightError, OSError):
    """A file cannot be written, as on a full disk. Any older file of that name is untouched."""

    code = "disk"


class HeldError(WriteError):
    """Another program, such as a viewer, holds a file. The message says where the new content was kept."""

    code = "file-held"


class CalibrationError(CodedlightError):
    """A calibration cannot be made, or does not belong to this bench."""

    code = "calibration"


class DeviceError(CodedlightError):
    """A device is missing, does not answer or refuses a command."""

    code = "devices"


class MissingDevicesError(DeviceError):
    """Some devices of a bench cannot be opened. `findings` has one for each."""

    def __init__(self, findings: list[Finding]) -> None:
        super().__init__(" ".join(map(str, findings)))
        self.findings = findings


class CaptureError(CodedlightError):
    """The readings cannot be trusted."""

    code = "readings"


class TriggerError(CaptureError):
    """The number of readings differs from the number of patterns shown."""

    code = "triggers"


class ClippingError(CaptureError):
    """The light is past the detector's range."""

    code = "clipping"


class UnsteadyError(CaptureError):
    """The reference patterns of a block disagree with each other, or with those of earlier blocks."""

    code = "unsteady"


class MovedError(UnsteadyError):
    """The sample has moved. The blocks from number `first_displaced` on may show it in its new place."""

    code = "sample-moved"
    first_displaced: int


class ReplayError(CodedlightError):
    """The drivers do not do what the trace that is being replayed holds."""

    code = "replay"


FORESEEN = (CodedlightError, OSError, MemoryError)
"""What is no bug, and so is told in one message."""


def message_of(error: Exception) -> str:
    """Word one of the `FORESEEN` errors, with the notes that were added to it."""
    unsaid = "The machine ran out of memory." if isinstance(error, MemoryError) else repr(error)
    return " ".join(map(abridged, [str(error) or unsaid, *getattr(error, "__notes__", [])]))


def finding_of(error: Exception) -> Finding:
    """Return any error as a failed finding."""
    return (error if isinstance(error, CodedlightError) else CodedlightError(message_of(error))).finding
