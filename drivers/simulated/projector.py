"""A projector in the place of a virtual bench's mirrors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.mirrors import WHITE, Picture, Playback
from codedlight.errors import DeviceError


class _Shown(NamedTuple):
    from_s: float
    picture: Picture
    colours: NDArray[np.bool_]


class ProjectorEmulator:
    """The transport of a simulated screen. A picture appears at the first refresh after a latency, or the next.

    It models the grey levels of one colour, under the bench's `screen_gamma`, and refuses other pictures.
    """

    refresh_hz = 60.0

    def __init__(self, bench: VirtualBench) -> None:
        self.shape = bench.array_shape
        self.closed = False
        self._bench = bench
        self._queue: list[_Shown] = []
        self.latency_s = bench.actual.screen_latency_s * bench.screen_rng.uniform(0.7, 1.3)
        """The shortest true latency, for tests."""
        bench.flicker_hz = self.refresh_hz

    def present(self, rgb: NDArray[np.uint8], placement: Placement) -> None:
        colours = np.array([rgb[..., k].any() for k in range(3)])
        levels = rgb[..., colours.argmax()]
        if not np.array_equal(rgb, levels[..., None] * colours):
            raise DeviceError("The virtual projector shows only the levels of one colour", "give it grey patterns")
        if not colours.any():  # a black picture leaks light in the colours of the one before
            colours = self._queue[-1].colours if self._queue else ~colours
        now_s = self._bench.clock.now()
        frame = math.ceil((now_s + self.latency_s) * self.refresh_hz)
        if self._bench.screen_rng.random() < 0.1:
            frame += 1
        from_s = max(frame / self.refresh_hz, self._queue[-1].from_s if self._queue else 0.0)
        self._queue.append(_Shown(from_s, self._picture(levels, placement), colours))
        while len(self._queue) > 1 and self._queue[1].from_s <= now_s:
            del self._queue[0]
        starts_s = np.array([shown.from_s for shown in self._queue])
        playback = Playback(
            pictures=[shown.picture for shown in self._queue],
            planes=24 * np.arange(len(starts_s)),
            leds=np.array([shown.colours for shown in self._queue]),
            starts_s=np.maximum(starts_s, now_s),
            ends_s=np.append(starts_s[1:], np.inf),
            triggered=np.zeros(len(starts_s), np.bool_),
        )
        self._bench.display(playback)

    def _picture(self, levels: NDArray[np.uint8], placement: Placement) -> Picture:
        """Join neighbouring rows and columns that are alike, and add the black surround."""
        values = np.pad(levels, 1)
        edges = []
        for start, pitch, size in zip((placement.top, placement.left), placement.pitch, self.shape, strict=True):
            firsts = np.append(0, start + pitch * np.arange(len(values) - 1))
            new = np.append(True, (values[1:] != values[:-1]).any(1))
            new[0] &= not (new[1] and start == 0)
            new &= firsts < size
            values = values[new].T
            edges.append(np.append(firsts[new], size))
        if np.all((values == 0) | (values == 255)):
            return Picture(edges[0], edges[1], (values > 0).astype(np.uint32))
        light = np.rint(WHITE * np.linspace(0, 1, 256) ** self._bench.actual.screen_gamma).astype(np.uint32)
        return Picture(edges[0], edges[1], light[values], is_grey=True)

    def close(self) -> None:
        self.closed = True
        self._bench.display(None)


def emulate(bench: VirtualBench, settings: object) -> ProjectorEmulator:
    return ProjectorEmulator(bench)
