"""A virtual bench: scene, lamp, mirrors, trigger line and detector, shared by the emulators."""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.fault_injector import FaultInjector
from codedlight.drivers.simulated.field import VirtualField
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import Playback
from codedlight.drivers.simulated.optics import LightField, defocused, illumination, resample
from codedlight.drivers.simulated.photons import counted
from codedlight.drivers.simulated.stepped_light import SteppedLight
from codedlight.errors import InputError

ARRAY_SHAPE = (1080, 1920)
"""The mirrors of a DLP6500, which a bench has unless told otherwise."""
COLOURS = ("red", "green", "blue")
_TARGETS = ("sample", "white", "cap")
_DRIFT_PERIODS = np.array([1.0, 2.3])


class VirtualBench(VirtualField):
    """The physics between a modulator's mirrors and a detector's ADC.

    Parameters
    ----------
    scene : array, shape (H, W) or (H, W, 3)
        Reflectance from 0 to 1, of any size. It is stretched over the field.
    flaws : Flaws
        The nominal flaws.
    seed : int
        Draws the `actual` flaws around the nominal ones, and then the noise.
    placement : Placement or None
        The region of the array that the frames cover. None centres it. It is also the field, until `focus` moves that.
    frame_shape, array_shape : (rows, columns)
        The pixels of a pattern, and the mirrors of the whole array.
    """

    wired_channels = 3
    """An instrument with so many values has a photodiode for each: here red, green and blue."""

    def __init__(
        self,
        scene: ArrayLike,
        flaws: Flaws,
        seed: int,
        placement: Placement | None,
        frame_shape: tuple[int, int],
        *,
        array_shape: tuple[int, int] = ARRAY_SHAPE,
    ) -> None:
        super().__init__(scene, placement, frame_shape, array_shape)
        self.flicker_hz = 0.0
        """The refresh rate of a screen that has taken the mirrors' place."""

        flaw_rng, self._beam_rng, self._noise_rng, fault_rng, *others = np.random.default_rng(seed).spawn(6)
        self.screen_rng, self.sensor_rng = others
        self.actual = flaws.drawn(flaw_rng)
        """The true flaws, for tests and benchmarks."""
        self.faults = FaultInjector(self.actual, self.clock, fault_rng)
        self.full_scale = 2**flaws.adc_bits - 1
        self._gains = 1 + flaws.colour_spread * flaw_rng.uniform(0.5, 1) * flaw_rng.permutation([-1.0, 0.0, 1.0])
        self._drift_phases = flaw_rng.uniform(0, 2 * np.pi, len(_DRIFT_PERIODS))

        self._target = "sample"
        self._filter: str | None = None
        self._fields: dict[str, LightField] = {}
        self._playback: Playback | None = None
        self._triggers_s: NDArray[np.float64] = np.empty(0)
        self._watchers: list[Callable[[], object]] = []
        self._light = SteppedLight(self.actual.ambient, self.actual.settling_s, self.actual.ac_coupling_s)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.frame_shape} pixels on {self.array_shape} mirrors, {self.target}>"

    # What the person at the bench does

    @property
    def target(self) -> str:
        """What the optics look at: 'sample', a 'white' card, or a 'cap' that lets in no light at all."""
        return self._target

    @target.setter
    def target(self, target: str) -> None:
        _check_choice("target", target, _TARGETS)
        self._target = target
        self._change_light()

    @property
    def filter(self) -> str | None:
        """The filter in front of the detector: None, 'red', 'green' or 'blue'."""
        return self._filter

    @filter.setter
    def filter(self, colour: str | None) -> None:
        _check_choice("filter", colour, (None, *COLOURS))
        self._filter = colour
        self._change_light()

    # What only tests and benchmarks may know

    def ground_truth(self, channels: Literal[1, 3] = 1, time_s: float | None = None) -> NDArray[np.float64]:
        """Return the part of the scene that the frames cover, averaged to `frame_shape`.

        Parameters
        ----------
        channels : 1 or 3
            1 gives (height, width), as one detector sees it in white light. 3 gives (height, width, 3).
        time_s : float, optional
            For a moving sample, the time on the `clock`. By default now.
        """
        _check_choice("channel count", channels, (1, 3))
        scene = self._clip.at(self.clock.now() if time_s is None else time_s) if self._clip else self._scene
        colours = np.moveaxis(self._scene_in_frame(scene), 0, 2) * np.ones(3)
        return np.clip(colours if channels == 3 else colours @ self._gains / 3, 0, 1)

    def true_response(self, colour: str | None = None) -> NDArray[np.float64]:
        """Return the ADC counts per unit reflectance that each pixel adds by switching on, without drift.

        Parameters
        ----------
        colour : 'red', 'green', 'blue' or 'white', optional
            The light, by default white.
        """
        _check_choice("colour", colour, (None, "white", *COLOURS))
        gain = self._gains[COLOURS.index(colour)] if colour in COLOURS else 1.0
        outside = self.actual.outside_light / max(math.prod(self.array_shape) - math.prod(self._region_shape), 1)
        share = self._in_frame(self._illumination[None], np.array([outside]))[0] * math.prod(self.placement.pitch)
        return share * gain * self.actual.light_level * (1 - 1 / self.actual.contrast) * self.full_scale

    # The modulator's side

    def display(self, playback: Playback | None) -> None:
        """Replace whatever is playing, from now on. None stops it and switches the LEDs off."""
        self._notify_watchers()
        self._playback = playback
        self._triggers_s = np.empty(0)  # the watchers must not see the new triggers before the new light
        triggers_s = self._triggers_s
        if playback is not None and playback.triggered.any():
            triggered = playback.triggered
            triggers_s = self.faults.begin(playback.starts_s[triggered], playback.ends_s[triggered])
        if self.faults.happens("sample_moves"):
            self.slide(self.actual.move_pixels_down, self.actual.move_pixels)
        self._change_light()
        self._triggers_s = triggers_s

    # The detector's side

    def watch(self, catch_up: Callable[[], object]) -> None:
        """Have `catch_up` called before the light or the triggers change. The bench keeps no earlier light."""
        self._watchers.append(catch_up)

    def triggers_after(self, time_s: float) -> NDArray[np.float64]:
        """When the trigger line rises, for the rest of the present sequence."""
        return self._triggers_s[np.searchsorted(self._triggers_s, time_s, side="right") :]

    @property
    def trigger_pulse_s(self) -> float:
        """How long the trigger line stays high after each of those."""
        return self._playback.pulse_s if self._playback else 0.0

    def sample(self, times_s: NDArray[np.float64]) -> NDArray[np.int64]:
        """Noisy ADC counts at these times. The last axis is one detector, or red, green and blue ones."""
        flaws = self.actual
        if flaws.counting_s:
            return np.minimum(self.count(times_s, flaws.counting_s), self.full_scale)
        seen_s = np.minimum(times_s, self.faults.frozen_s) - self.faults.lag_s
        light = self._light.settled(seen_s) * self._flicker(times_s, 0.0)
        signal = self._noisy(light) + self.faults.pickup(times_s)
        if flaws.ac_coupling_s:
            signal -= self._light.blocked(seen_s)
        if flaws.inverted_polarity:
            signal = 1 - signal
        return np.rint(np.clip(signal, 0, 1) * self.full_scale).astype(np.int64)

    def sample_values(self, times_s: NDArray[np.float64], count: int) -> NDArray[np.int64]:
        """What an instrument with `count` values reads at each time. Only `wired_channels` see different light."""
        each_s = times_s[:, None].repeat(count, axis=1)
        return self.sample(each_s) if count == self.wired_channels else self.sample(each_s[..., None])[..., 0]

    def count(self, times_s: NDArray[np.float64], span_s: NDArray[np.float64] | float) -> NDArray[np.int64]:
        """The pulses of a photon detector in `span_s` around these times. The last axis is as in `sample`."""
        flaws = self.actual
        seen_s = np.minimum(times_s, self.faults.frozen_s) - self.faults.lag_s
        light = self._light.level(seen_s) * self._flicker(times_s, span_s)
        signal = np.maximum(self.faults.gain * light + self.faults.pickup(times_s), 0)
        return counted(flaws.count_rate_hz * signal + flaws.dark_rate_hz, span_s, flaws.dead_time_s, self._noise_rng)

    def _noisy(self, light: NDArray[np.float64]) -> NDArray[np.float64]:
        flaws = self.actual
        sigma = np.sqrt(flaws.read_noise**2 + flaws.shot_noise**2 * np.maximum(light, 0))
        response = np.minimum(self.faults.gain * light / (1 + flaws.nonlinearity * light), flaws.rail or np.inf)
        return flaws.offset + response + sigma * self._noise_rng.standard_normal(light.shape)

    # The light

    def _lamp(self, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
        flaws = self.actual
        periods = times_s[:, None] / (flaws.drift_period_s * _DRIFT_PERIODS)
        wander = 1 + flaws.drift * np.sin(2 * np.pi * periods + self._drift_phases).mean(axis=1)
        return flaws.light_level * wander * self.faults.lamp(times_s)

    def _flicker(self, times_s: NDArray[np.float64], span_s: ArrayLike) -> NDArray[np.float64] | float:
        """The share of the peak light that any ripple leaves, averaged over `span_s` around each of `times_s`."""
        share: NDArray[np.float64] | float = 1.0
        for rate_hz, peak in (
            (self.flicker_hz, self.actual.screen_flicker),
            (self.actual.ripple_hz, self.actual.ripple),
        ):
            if rate_hz and peak:
                wave = np.cos(2 * np.pi * rate_hz * times_s) * np.sinc(rate_hz * np.asarray(span_s))
                share = share * (1 + peak * wave) / (1 + peak)
        return share

    def _passed_colours(self, leds: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The colours that are lit and that the filter lets through."""
        return leds & np.array([self._filter in (None, colour) for colour in COLOURS])

    def _follow_clip(self, time_s: float) -> None:
        """Bring a moving sample to where it is at this time."""
        if self._clip and self._target == "sample":
            self._scene = self._scene_in_place = self._clip.at(time_s)
            self._forget_scene()

    def _forget_field(self) -> None:
        vars(self).pop("_illumination", None)
        self._forget_scene()

    def _forget_scene(self) -> None:
        self._fields = {}

    @cached_property
    def _illumination(self) -> NDArray[np.float64]:
        return illumination(self._region_shape, self.actual, deepcopy(self._beam_rng))

    def _in_view(self) -> NDArray[np.float64]:
        """The target as the lens forms it on the mirrors."""
        if self._target != "sample":
            return np.ones((1, 1, 1))
        return defocused(self._scene, self.actual.defocus, self.field_shape)

    def _field(self) -> LightField:
        if self._target not in self._fields:
            self._fields[self._target] = self._field_of(self._in_view())
        return self._fields[self._target]

    def _field_of(self, scene: NDArray[np.float64]) -> LightField:
        inside = resample(scene, self._region_shape) * self._illumination
        outside = self.actual.outside_light * scene.mean(axis=(1, 2))
        return LightField(inside, outside, self._region, self.array_shape)

    def _on_and_total(self, playback: Playback) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """The light of each colour on the mirrors that each pattern switches on, and on all mirrors."""
        if self._clip and self._target == "sample":
            return self._clip.light(playback, self._field_of_picture)
        field = self._field()
        return np.concatenate([field.on_planes(picture) for picture in playback.pictures])[playback.planes], field.total

    def _field_of_picture(self, number: int) -> LightField:
        """Only the last few are kept, as each has the size of the mirror array."""
        assert self._clip is not None
        key = f"clip {number}"
        if key not in self._fields:
            self._fields = dict(list(self._fields.items())[-2:])
            self._fields[key] = self._field_of(
                defocused(self._clip.pictures[number], self.actual.defocus, self.field_shape)
            )
        return self._fields[key]

    def _pattern_levels(self, playback: Playback) -> NDArray[np.float64]:
        """The light that each pattern sends to the four detectors."""
        flaws = self.actual
        on, total = self._on_and_total(playback)
        lamp = self._lamp(playback.starts_s)
        passed = self._passed_colours(playback.leds)
        colours = (on + (total - on) / flaws.contrast) * lamp[:, None] * self._gains * passed
        return np.column_stack([colours.sum(axis=1) / np.maximum(passed.sum(axis=1), 1), colours])

    def _notify_watchers(self) -> None:
        for catch_up in self._watchers:
            catch_up()

    def _change_light(self) -> None:
        """Work out the photodiodes' light from now to the end of the sequence."""
        self._notify_watchers()
        now_s = self.clock.now()
        edges_s = np.array([now_s])
        levels = np.zeros((1, 4))
        if self._target != "cap":
            playback = self._playback
            if playback is not None:
                edges_s = np.append(now_s, np.maximum(np.column_stack([playback.starts_s, playback.ends_s]), now_s))
                levels = np.zeros((len(edges_s), 4))
                levels[1::2] = self._pattern_levels(playback)
            levels += self.actual.ambient
        self._light.replace(edges_s, levels)


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{value!r} is not a {name}", f"choose one of {', '.join(map(repr, choices))}")
