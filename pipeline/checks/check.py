"""Proves a bench before a long run."""

import importlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from codedlight.errors import CaptureError, DeviceError
from codedlight.pipeline.camera import Camera
from codedlight.pipeline.checks.findings import Finding

_CHECKS = {"spc": "patterned", "lisens": "patterned", "flatcam": "flatcam", "binary": "binary"}


def check(camera: Camera[Any]) -> Iterator[Finding]:
    """Yield each finding as it is made. A fault that makes further checks pointless is the last."""
    checks = importlib.import_module(f"codedlight.pipeline.checks.{_CHECKS[camera.config.camera]}")
    try:
        yield from checks.findings_of(camera)
    except CaptureError as error:
        yield Finding.from_error("readings", error)
    except DeviceError as error:
        with suppress(DeviceError):
            camera.reconnect()  # so that closing the bench does not report the same loss again
        yield Finding.from_error("devices", error)
