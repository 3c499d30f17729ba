"""What is wrong with a virtual bench."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from codedlight.config.base import Settings

_SPREADS = {
    "contrast": 0.2,
    "outside_light": 0.2,
    "ambient": 0.2,
    "offset": 0.2,
    "light_level": 0.03,
    "shot_noise": 0.1,
    "read_noise": 0.1,
    "settling_s": 0.2,
    "drift": 0.2,
    "drift_period_s": 0.2,
}
Defocus = Annotated[float, Field(ge=0, le=100, description="The Gaussian sigma of the sample's blur, in image pixels.")]


def scattered(flaws: Settings, spreads: Mapping[str, float], rng: np.random.Generator) -> dict[str, float]:
    """Draw each of the named flaws within that share of its nominal value."""
    return {name: getattr(flaws, name) * (1 + spread * rng.uniform(-1, 1)) for name, spread in spreads.items()}


class Flaws(Settings):
    """The nominal flaws of a bench; the defaults are those of an ordinary one. Levels are fractions of full scale."""

    contrast: float = Field(400.0, ge=2, description="Light from a mirror that is on, over that from one that is off.")
    vignetting: float = Field(0.3, ge=0, lt=1, description="The fraction of light lost at the region's corners.")
    unevenness: float = Field(0.03, ge=0, le=0.5, description="RMS of further smooth variation in the light.")
    outside_light: float = Field(0.3, ge=0, description="Light on the rest of the array, over that on the region.")
    colour_spread: float = Field(0.08, ge=0, lt=1, description="The most by which a colour's gain differs from 1.")
    light_level: float = Field(0.8, ge=0, description="The signal from a white target with the whole region on.")
    ambient: float = Field(0.01, ge=0, description="Light that reaches the detector without passing the mirrors.")
    offset: float = Field(0.02, description="The amplifier's output in the dark.")
    shot_noise: float = Field(0.0007, ge=0, description="RMS per sample at full-scale light; it goes as the root.")
    read_noise: float = Field(0.0007, ge=0, description="RMS per sample at any light.")
    adc_bits: int = Field(10, ge=8, le=16)
    settling_s: float = Field(60e-6, ge=0, description="The detector's first-order time constant.")
    drift: float = Field(0.005, ge=0, le=0.5, description="The peak of the lamp's slow wander, as a fraction of it.")
    drift_period_s: float = Field(600.0, gt=0, description="The time scale of that wander.")
    screen_latency_s: float = Field(0.06, ge=0, description="How late a screen shows a picture, within 30 %.")
    screen_flicker: float = Field(0.2, ge=0, le=1, description="The peak of a screen's ripple at its refresh rate.")
    screen_gamma: float = Field(2.4, gt=0, description="A screen's light goes as its value to this power.")
    video_delay: int = Field(2, ge=1, le=20, description="Frames from a window's refresh to a video board's mirrors.")
    count_rate_hz: float = Field(2e6, ge=0, le=1e12, description="The photons that a counter gets at full-scale light.")
    dark_rate_hz: float = Field(100.0, ge=0, le=1e12, description="Its pulses in the dark.")
    dead_time_s: float = Field(25e-9, ge=0, description="How long it is blind after each pulse.")
    counting_s: float | None = Field(None, gt=0, description="Makes a photodiode count photons, this long a sample.")

    # Faults, which an ordinary bench does not have
    defocus: Defocus = 0.0
    inverted_polarity: bool = Field(False, description="The amplifier's output falls as the light rises.")
    lag: int = Field(0, ge=0, description="By how many patterns the triggered readings are late.")
    nonlinearity: float = Field(0.0, ge=0, description="The detector gives light / (1 + nonlinearity * light).")
    rail: float | None = Field(None, gt=0, description="The level at which the amplifier clips.")
    ac_coupling_s: float | None = Field(None, gt=0, description="The time constant of a high-pass in the amplifier.")
    ripple: float = Field(0.0, ge=0, le=1, description="The peak of a periodic flicker in the light.")
    ripple_hz: float = Field(100.0, gt=0, description="Its frequency: twice the mains, or the mirrors' 9524 Hz.")
    warm_up: float = Field(0.0, ge=0, le=1, description="The part of its light that the lamp lacks at first.")
    warm_up_s: float = Field(120.0, gt=0, description="The time constant with which it gains that.")
    upload_transient: float = Field(0.0, description="What the amplifier picks up as an upload ends.")
    upload_transient_s: float = Field(0.02, gt=0, description="The time constant with which that dies away.")
    clock_skew: float = Field(0.0, gt=-1, description="By how much the detector's clock runs fast.")
    invert_ignored: bool = Field(False, description="The DLPC900 accepts the command to invert, and does not.")
    video_drops: float = Field(0.0, ge=0, le=1, description="The share of video frames that never reach the board.")
    video_repeats: float = Field(0.0, ge=0, le=1, description="The share that reach it twice.")
    video_tears: float = Field(0.0, ge=0, le=1, description="The share whose top rows are those of the frame before.")
    video_channels: Literal["GRB", "GBR", "RGB", "RBG", "BGR", "BRG"] = Field(
        "GRB", description="The colours from which a video board takes its first, second and third eight planes."
    )
    video_limited_range: bool = Field(False, description="The graphics card squeezes its values into 16 to 235.")
    trigger_unplugged: bool = Field(False, description="No trigger reaches the detector.")
    lost_triggers: tuple[int, ...] = Field((), description="The triggered sequences, from 0, that lose one trigger.")
    extra_triggers: tuple[int, ...] = Field((), description="The triggered sequences that gain a false one.")
    dropouts: tuple[int, ...] = Field((), description="Those in which the light fails for nine patterns.")
    spikes: tuple[int, ...] = Field((), description="Those in which one reading is off by `spike_size`.")
    spike_size: float = 0.1
    freezes: tuple[int, ...] = Field((), description="Those in which the detector starts to repeat one value.")
    sample_moves: tuple[int, ...] = Field((), description="Those at which the sample slides by `move_pixels`.")
    move_pixels: float = Field(2, ge=-4096, le=4096, description="To the right, in pixels of the image.")
    move_pixels_down: float = Field(0, ge=-4096, le=4096, description="And downwards.")
    gain_changes: tuple[int, ...] = Field((), description="Those at which the gain is multiplied by `gain_step`.")
    gain_step: float = Field(0.7, gt=0)
    lamp_deaths: tuple[int, ...] = Field((), description="The one in which the lamp goes out for good.")
    usb_timeouts: tuple[int, ...] = Field((), description="Those after which a USB transfer times out.")
    usb_unplugs: tuple[int, ...] = Field((), description="Those in which the DLPC900's cable is pulled.")
    serial_unplugs: tuple[int, ...] = Field((), description="Those in which the photodiode's cable is pulled.")
    unplugged_s: float = Field(3.0, ge=0, description="For how long a cable stays out.")
    dmd_resets: tuple[int, ...] = Field((), description="Those after which the DLPC900 restarts.")
    detector_resets: tuple[int, ...] = Field((), description="Those in which the photodiode's board restarts.")
    sequencer_aborts: tuple[int, ...] = Field((), description="Those after which the DLPC900 reports an abort.")
    bad_uploads: tuple[int, ...] = Field((), description="Those after which an upload is accepted and shows garbage.")
    garbled_lines: tuple[int, ...] = Field((), description="Those in which a byte is lost on the serial line.")

    @classmethod
    def none(cls, **flaws: object) -> Self:
        """A bench with no flaw but the steps of a 16-bit ADC and those given."""
        optical = ("vignetting", "unevenness", "outside_light", "colour_spread", "ambient", "drift")
        electronic = ("offset", "shot_noise", "read_noise", "settling_s", "dark_rate_hz", "dead_time_s")
        return cls.model_validate({**dict.fromkeys(optical + electronic, 0), "contrast": 1e15, "adc_bits": 16, **flaws})

    def drawn(self, rng: np.random.Generator) -> Self:
        """The values of one actual bench, scattered around these."""
        return self.model_copy(update=scattered(self, _SPREADS, rng))


class LineFlaws(Flaws):
    """The further flaws of a bench with a line sensor. Levels hold for one pixel and an exposure of 10 ms."""

    light_level: float = Field(0.6, ge=0, description="The signal from a white target with the whole region on.")
    shot_noise: float = Field(0.005, ge=0, description="RMS per frame at full-scale light; it goes as the root.")
    read_noise: float = Field(0.002, ge=0, description="RMS per frame at any light.")
    fill: float = Field(0.8, ge=0.05, le=2, description="The part of the sensor that the region covers, within 10 %.")
    decentre: float = Field(0.05, ge=0, le=1, description="The most by which it is off centre, in sensor lengths.")
    flip: bool | None = Field(None, description="Whether the sensor runs against the columns; by default drawn.")
    distortion: float = Field(0.01, ge=0, le=0.1, description="The most, in each of the square and cubic terms.")
    blur: float = Field(0.3, ge=0, description="The lens's Gaussian sigma at best focus, in image columns.")
    halo: float = Field(0.05, ge=0, le=1, description="The part of the light that is blurred three times as far.")
    tilt_degrees: float = Field(0.4, ge=0, le=10, description="The sensor is turned by half to all of this.")
    gain_spread: float = Field(0.03, ge=0, le=0.5, description="RMS of the pixels' gains.")
    dark_spread: float = Field(0.003, ge=0, description="RMS of their dark levels, and the step from even to odd.")
