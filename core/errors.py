"""The errors that codedlight raises. Each message gives the fact and the next move."""


class CodedlightError(Exception):
    """Base of every error that the command line shows without a traceback."""


class InputError(CodedlightError, ValueError):
    """An argument, an array or a file cannot be used."""


class ConfigError(InputError):
    """The bench file is wrong."""


class CalibrationError(CodedlightError):
    """A calibration cannot be made, or does not belong to this bench."""


class DeviceError(CodedlightError):
    """A device is missing, does not answer or refuses a command."""


class CaptureError(CodedlightError):
    """The readings cannot be trusted."""


class TriggerError(CaptureError):
    """The number of readings differs from the number of patterns shown."""


FORESEEN = (CodedlightError, OSError, MemoryError)
"""What is no bug, and so is told in one message."""


def message_of(error: Exception) -> str:
    """Word one of the `FORESEEN` errors, with the notes that were added to it."""
    return " ".join([str(error) or "The machine ran out of memory.", *getattr(error, "__notes__", [])])
