"""A virtual bench: scene, lamp, mirrors, trigger line and detector, shared by the emulators."""

import math
from collections.abc import Callable
from copy import deepcopy
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from codedlight.drivers.contracts import Placement, centred
from codedlight.drivers.simulated import samples
from codedlight.drivers.simulated.clips import Clip, ClipSource, load_clip
from codedlight.drivers.simulated.clock import VirtualClock
from codedlight.drivers.simulated.fault_injector import FaultInjector
from codedlight.drivers.simulated.flaws import Flaws
from codedlight.drivers.simulated.mirrors import Playback
from codedlight.drivers.simulated.optics import LightField, defocused, illumination, resample
from codedlight.drivers.simulated.photons import counted
from codedlight.errors import InputError

ARRAY_SHAPE = (1080, 1920)
"""The mirrors of a DLP6500, which a bench has unless told otherwise."""
COLOURS = ("red", "green", "blue")
_TARGETS = ("sample", "white", "cap")
_DRIFT_PERIODS = np.array([1.0, 2.3])


class VirtualBench:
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
    any_planes = False
    """Whether the scene may have any number of planes, which a subclass gives their meaning."""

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
        reflectance = np.array(scene, float)
        known_planes = self.any_planes or reflectance.shape[2:] in ((), (1,), (3,))
        if reflectance.ndim < 2 or not known_planes or reflectance.size == 0:
            raise InputError(f"The scene has shape {reflectance.shape}; give (height, width) or (height, width, 3).")
        if not np.all((reflectance >= 0) & (reflectance <= 1)):
            raise InputError("The scene has values outside 0 to 1; scale it to a reflectance.")
        self._scene = np.ascontiguousarray(np.moveaxis(np.atleast_3d(reflectance), 2, 0))
        self._scene_in_place = self._scene
        self._offset = np.zeros(2)
        self.frame_shape = frame_shape
        self.array_shape = array_shape
        self.placement = placement or centred(frame_shape, array_shape)
        self._set_field(self.placement, frame_shape)
        self.scene_source: samples.Sample | None = None
        """Where the scene came from, if it can be loaded again in more detail."""
        self._clip: Clip | None = None
        self.clock = VirtualClock()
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
        # The light steps to a new level at each edge. The detector relaxes to that level from its state at the edge,
        # and so does the part of the signal that a coupling capacitor blocks.
        # The four columns are a single detector, then red, green and blue ones.
        self._edges_s: NDArray[np.float64] = np.zeros(1)
        self._levels = self._states = self._blocked = np.full((1, 4), self.actual.ambient)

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

    def swap(self, sample: samples.Sample) -> None:
        """Put another `sample` in the field: a built-in name, a picture file, or an array of reflectances."""
        cell = map(math.gcd, self.field_placement.pitch, self.placement.pitch)
        rows, columns = (mirrors // side for mirrors, side in zip(self._region_shape, cell, strict=True))
        self._scene = self._scene_in_place = np.moveaxis(np.atleast_3d(self._load(sample, (rows, columns))), 2, 0)
        self.scene_source = deepcopy(sample)
        self._clip = None
        self._offset = np.zeros(2)
        self._forget_scene()
        self._change_light()

    def play(self, clip: ClipSource, rate_hz: float = 1.0) -> None:
        """Put a moving sample in the field. It starts now, and goes forwards and backwards until the next `swap`.

        Parameters
        ----------
        clip : str, path or array
            ``ball``, ``pan``, a .npy or TIFF stack, or reflectances as (pictures, height, width), perhaps with RGB.
        rate_hz : float
            Its pictures in a second. Each fades into the next.
        """
        if self.any_planes:
            raise InputError("A clip has no spectra, so this bench cannot play one; give it a still scene.")
        if not 0 < rate_hz < math.inf:
            raise InputError(f"A clip cannot play {rate_hz:g} pictures a second; give a positive rate.")
        pictures = load_clip(clip, self.field_shape, 1 if len(self._scene) == 1 else 3)
        self._clip = Clip(pictures, rate_hz, self.clock.now())
        self.scene_source = None
        self._offset = np.zeros(2)
        self._forget_scene()
        self._change_light()

    def _follow_clip(self, time_s: float) -> None:
        """Bring a moving sample to where it is at this time."""
        if self._clip and self._target == "sample":
            self._scene = self._scene_in_place = self._clip.at(time_s)
            self._forget_scene()

    def _load(self, sample: samples.Sample, shape: tuple[int, int]) -> NDArray[np.float64]:
        return samples.load_sample(sample, shape, 1 if len(self._scene) == 1 else 3)

    def focus(self, placement: Placement, shape: tuple[int, int]) -> None:
        """Lay the scene and the beam on `shape` pixels at this `placement`, whatever region the frames cover."""
        if (placement, shape) == (self.field_placement, self.field_shape):
            return
        self._set_field(placement, shape)
        self._forget_field()
        if self.scene_source is not None:
            offset = self._offset
            self.swap(self.scene_source)
            self.slide(*offset)
        self._change_light()

    def _set_field(self, placement: Placement, shape: tuple[int, int]) -> None:
        self._region = placement.region(shape, self.array_shape)
        self._region_shape = shape[0] * placement.pitch[0], shape[1] * placement.pitch[1]
        self.field_placement = placement
        self.field_shape = shape

    def _forget_field(self) -> None:
        """Drop what was worked out for the field's last place."""
        vars(self).pop("_illumination", None)
        self._forget_scene()

    def put_back(self) -> None:
        """Return a sample that has moved to its first place."""
        self.slide(*-self._offset)

    def slide(self, down: float, right: float) -> None:
        """Move the sample by so many pixels, from the next sequence on. What leaves at one edge enters at the other."""
        self._offset += (down, right)
        scene = self._scene_in_place
        for axis, mirrors, side in zip((1, 2), self._offset * self.placement.pitch, self._region_shape, strict=True):
            whole, part = divmod(mirrors * scene.shape[axis] / side, 1)
            scene = (1 - part) * np.roll(scene, int(whole), axis) + part * np.roll(scene, int(whole) + 1, axis)
        self._scene = scene
        self._forget_scene()

    def _forget_scene(self) -> None:
        """Drop what was worked out for the sample's last place."""
        self._fields = {}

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

    def _scene_in_frame(self, scene: NDArray[np.float64]) -> NDArray[np.float64]:
        return self._in_frame(scene, scene.mean(axis=(1, 2)))

    def _in_frame(self, planes: NDArray[np.float64], outside: NDArray[np.float64]) -> NDArray[np.float64]:
        """Average `planes` that cover the field over each pixel of a frame. Beyond the field they are `outside`."""
        frame = self.placement.region(self.frame_shape, self.array_shape)
        if frame == self._region:
            return resample(planes, self.frame_shape)
        rows, columns = map(_overlaps, frame, self.frame_shape, self._region, planes.shape[1:])
        return rows @ (planes - outside[:, None, None]) @ columns.T + outside[:, None, None]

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
        detectors = _detectors(times_s)
        seen_s = np.minimum(times_s, self.faults.frozen_s) - self.faults.lag_s
        light = self._low_pass(seen_s, detectors, self._states, flaws.settling_s) * self._flicker(times_s, 0.0)
        signal = self._noisy(light) + self.faults.pickup(times_s)
        if flaws.ac_coupling_s:
            signal -= self._low_pass(seen_s, detectors, self._blocked, flaws.ac_coupling_s)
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
        light = self._low_pass(seen_s, _detectors(times_s), self._states, 0.0) * self._flicker(times_s, span_s)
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

        def states_at_edges(states: NDArray[np.float64], constant_s: float) -> NDArray[np.float64]:
            state = self._low_pass(edges_s[:1], np.arange(4), states, constant_s)
            return _relax(state, levels[:-1], _remaining(np.diff(edges_s), constant_s))

        self._states = states_at_edges(self._states, self.actual.settling_s)
        if self.actual.ac_coupling_s:
            self._blocked = states_at_edges(self._blocked, self.actual.ac_coupling_s)
        self._edges_s = edges_s
        self._levels = levels

    def _low_pass(
        self, times_s: NDArray[np.float64], detectors: NDArray[np.intp], states: NDArray[np.float64], constant_s: float
    ) -> NDArray[np.float64]:
        """The light through a first-order low-pass that had these states at the edges."""
        edge = np.maximum(np.searchsorted(self._edges_s, times_s, side="right") - 1, 0)
        level = self._levels[edge, detectors]
        state = states[edge, detectors]
        return level + (state - level) * _remaining(times_s - self._edges_s[edge], constant_s)


def _detectors(times_s: NDArray[np.float64]) -> NDArray[np.intp]:
    return np.array([0] if times_s.shape[-1] == 1 else range(1, 1 + times_s.shape[-1]))


def _remaining(elapsed_s: NDArray[np.float64], constant_s: float) -> NDArray[np.float64]:
    """The part of a step in the light that a low-pass has yet to follow."""
    return np.exp(np.clip(-elapsed_s / constant_s, -50, 0)) if constant_s else np.zeros_like(elapsed_s)


def _overlaps(frame: slice, pixels: int, field: slice, cells: int) -> NDArray[np.float64]:
    """The share of each of a frame's `pixels` that each of the field's `cells` covers. The slices are of mirrors."""
    edges = np.linspace(frame.start, frame.stop, pixels + 1)[:, None]
    covered = np.diff(np.clip(np.linspace(field.start, field.stop, cells + 1), edges[:-1], edges[1:]))
    return covered / np.diff(edges, axis=0)


def _relax(
    first: NDArray[np.float64], levels: NDArray[np.float64], remaining: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Solve ``state[k + 1] = levels[k] + remaining[k] * (state[k] - levels[k])`` by a prefix scan."""
    carry = np.append(0.0, remaining)[:, None]
    states = np.vstack([first, levels * (1 - carry[1:])])
    span = 1
    while span < len(states) and carry.max() > 1e-15:
        states[span:] += carry[span:] * states[:-span]
        carry[span:] *= carry[:-span]
        span *= 2
    return states


def _check_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    if value not in choices:
        raise InputError(f"{value!r} is not a {name}; choose one of {', '.join(map(repr, choices))}.")
