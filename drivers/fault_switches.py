"""The setting by which a bench file makes an emulated device fail."""

from pydantic import Field

from codedlight.config.base import Settings


class FaultSwitches(Settings):
    """It is left out of what a calibration is bound to, so a device can fail after it was calibrated."""

    simulated_faults: tuple[str, ...] = Field(
        (), exclude=True, description="Failures to switch on in the emulator. A real device ignores them."
    )
