"""The video path of a virtual bench: a window, the graphics card behind it, and a board that plays what arrives."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.simulated.bench import VirtualBench
from codedlight.drivers.simulated.mirrors import Picture, Playback

_EARLY_S = 1e-6  # by which a frame is laid out before it begins, so that its first trigger is not in the past
_LONGEST_SPAN = 256  # frames


class Sequence(NamedTuple):
    """What a board does with each frame. The arrays have a row for each entry, and times count from VSYNC."""

    bits: NDArray[np.intp]
    leds: NDArray[np.bool_]
    starts_s: NDArray[np.float64]
    ends_s: NDArray[np.float64]
    triggered: NDArray[np.bool_]
    pulse_s: float


class VideoLink:
    """Both the window, whose `present` waits for the next refresh, and the board's frame buffer.

    Frames are dropped, repeated and torn as the bench's flaws say. While pictures change, each frame counts as one
    triggered sequence of the bench's other faults.

    Attributes
    ----------
    plugged_in : bool
        Whether the cable carries a signal.
    """

    def __init__(self, bench: VirtualBench, refresh_hz: float | None = None) -> None:
        self.shape = bench.array_shape
        self.refresh_hz = refresh_hz or 60.0
        self.plugged_in = True
        self._bench = bench
        self._shown = self._latest = self._picture(np.zeros((1, 1, 3), np.uint8), Placement(0, 0, (1, 1)))
        self._coming: dict[int, Picture] = {}  # by the frame from which the mirrors show them
        self._sequence: Sequence | None = None
        self._changed = 0  # the frame at which the picture or the sequence last changed
        self._laid_out = 0  # the frame up to which the bench has been told
        self._cancel_alarm: Callable[[], object] = lambda: None

    # The window

    def present(self, rgb: NDArray[np.uint8], placement: Placement) -> None:
        flaws = self._bench.actual
        rng = self._bench.screen_rng
        dropped, repeated, torn = rng.random(3) < (flaws.video_drops, flaws.video_repeats, flaws.video_tears)
        refresh = self._next_frame() + int(repeated)
        frame = refresh + flaws.video_delay
        picture = self._picture(rgb, placement)
        if torn and not dropped:
            self._coming[frame] = _torn(self._latest, picture, int(rng.integers(self.shape[0])))
        self._coming[frame + int(dropped or torn)] = picture  # if it is late, the next picture takes its place
        self._latest = picture
        self._set_alarm()
        self._bench.clock.sleep(refresh / self.refresh_hz - self._bench.clock.now())

    def close(self) -> None:
        pass

    def _picture(self, rgb: NDArray[np.uint8], placement: Placement) -> Picture:
        flaws = self._bench.actual
        levels = np.pad(rgb, ((1, 1), (1, 1), (0, 0))).astype(np.uint32)
        if flaws.video_limited_range:
            levels = 16 + levels * 219 // 255
        first, second, third = (levels[..., "RGB".index(colour)] for colour in flaws.video_channels)
        rows, columns = (
            np.concatenate([[0], start + pitch * np.arange(pixels + 1), [size]])
            for start, pitch, pixels, size in zip(
                (placement.top, placement.left), placement.pitch, rgb.shape, self.shape, strict=False
            )
        )
        return Picture(rows, columns, np.asarray(first | second << 8 | third << 16, np.uint32))

    # The board

    def play(self, sequence: Sequence | None) -> None:
        """Play this for each frame from the next on. None stops at once."""
        if self._sequence is not None:
            self._bench.display(None)
        self._sequence = sequence
        self._changed = self._laid_out = self._next_frame()
        self._set_alarm()

    def _next_frame(self) -> int:
        return math.floor((self._bench.clock.now() + 2 * _EARLY_S) * self.refresh_hz) + 1

    def _set_alarm(self) -> None:
        self._cancel_alarm()
        if self._sequence is not None:
            frame = max(min([self._laid_out, *self._coming]), self._changed)
            time_s = frame / self.refresh_hz - _EARLY_S
            self._cancel_alarm = self._bench.clock.call_at(time_s, lambda: self._lay_out(frame))

    def _lay_out(self, frame: int) -> None:
        """Tell the bench of this frame. A picture that stays is laid out for ever longer spans, which is quicker."""
        sequence = self._sequence
        assert sequence is not None
        for due in sorted(due for due in self._coming if due <= frame):
            self._shown = self._coming.pop(due)
            self._changed = frame
        span = min(max(frame - self._changed, 1), _LONGEST_SPAN)
        self._laid_out = frame + span
        vsyncs_s = (frame + np.arange(span))[:, None] / self.refresh_hz
        playback = Playback(
            pictures=[self._shown],
            planes=np.tile(sequence.bits, span),
            leds=np.tile(sequence.leds, (span, 1)),
            starts_s=(vsyncs_s + sequence.starts_s).ravel(),
            ends_s=(vsyncs_s + sequence.ends_s).ravel(),
            triggered=np.tile(sequence.triggered, span),
            pulse_s=sequence.pulse_s,
        )
        self._bench.display(playback if self.plugged_in else None)
        self._set_alarm()


def _torn(old: Picture, new: Picture, row: int) -> Picture:
    """The scan had sent the rows above `row` when the picture changed."""
    rows = np.union1d(np.union1d(old.row_edges, new.row_edges), [row])
    columns = np.union1d(old.column_edges, new.column_edges)
    values = np.where(rows[:-1, None] < row, old.at(rows[:-1], columns[:-1]), new.at(rows[:-1], columns[:-1]))
    return Picture(rows, columns, values)
