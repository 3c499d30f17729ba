import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from codedlight.cameras.latency import check_latency, measure_latency
from codedlight.drivers.contracts import Placement
from codedlight.drivers.screen import Screen, ScreenSettings, open_transport
from codedlight.drivers.simulated import Flaws, VirtualBench, VirtualClock
from codedlight.drivers.simulated.projector import ProjectorEmulator
from codedlight.errors import CaptureError, DeviceError, InputError

SHAPE = (120, 200)


def whole_screen(rgb, placement, shape=SHAPE):
    screen = np.zeros((*shape, 3), np.uint8)
    screen[placement.region(rgb.shape, shape)] = np.kron(rgb, np.ones((*placement.pitch, 1), np.uint8))
    return screen


class Recorder:
    shape, refresh_hz = SHAPE, 60.0

    def __init__(self):
        self.clock, self.shown = VirtualClock(), []

    def present(self, rgb, placement):
        self.shown.append((self.clock.now(), rgb))

    def close(self):
        pass


def test_a_block_plays_in_order_in_its_colour_and_ends_black():
    window, frames = Recorder(), np.random.default_rng(0).random((3, 4, 5)) < 0.5
    with Screen(window, ScreenSettings(), clock=window.clock) as screen:
        screen.play(frames, 0.1, led="green")
    times_s, pictures = zip(*window.shown, strict=True)
    assert times_s == pytest.approx([0, 0.1, 0.2, 0.3])
    assert np.array_equal(pictures[:3], frames[..., None] * np.array([0, 255, 0]))
    assert not pictures[3].any()


@pytest.mark.parametrize("picture", [np.ones((4, 4)), np.ones((4, 4, 4), np.uint8), np.ones((121, 4), np.uint8)])
def test_a_picture_that_cannot_be_shown_exactly_is_refused(picture):
    with Screen(Recorder(), ScreenSettings()) as screen, pytest.raises(InputError):
        screen.display(picture)


def test_a_display_without_a_refresh_rate_needs_one():
    window = Recorder()
    window.refresh_hz = 0.0
    with pytest.raises(DeviceError, match="set `refresh_hz`"):
        Screen(window, ScreenSettings())


@given(st.integers(0, 2**16), st.sampled_from([0, 1, 4]), st.sampled_from([0, 3]))
def test_the_virtual_projector_lights_exactly_the_pixels_given(seed, top, left):
    frame, placement = np.random.default_rng(seed).random((2, 3)) < 0.5, Placement(top, left, (2, 1))
    bench = VirtualBench(np.ones((2, 3)), Flaws.none(), 0, placement, (2, 3), array_shape=(8, 6))
    played = []
    bench.display = played.append
    rgb = np.repeat(frame[..., None] * np.uint8(255), 3, axis=2)
    ProjectorEmulator(bench).present(rgb, placement)
    assert np.array_equal(played[0].pictures[0].expanded(), whole_screen(rgb, placement, (8, 6))[..., 0] > 0)


class SlowScreen:
    """A panel that starts late and then relaxes, in front of a noisy detector whose lamp fades."""

    def __init__(self, latency_s, step=100.0):
        self.clock, self.rng, self.latency_s, self.step = VirtualClock(), np.random.default_rng(0), latency_s, step
        self.changes = []

    def show(self, white):
        self.changes.append((self.clock.now() + self.latency_s + self.rng.uniform(0, 0.017), white))

    def look(self):
        now_s, level, before = self.clock.now(), 0.0, False
        for time_s, white in self.changes:
            level += (int(white) - before) * -np.expm1(-max(now_s - time_s, 0) / 0.004)
            before = white
        self.clock.sleep(0.01)
        return 10 + self.step * level * (1 - 0.002 * now_s) + 0.1 * self.rng.standard_normal()


@pytest.mark.parametrize("latency_s", [0, 0.05, 0.3, 1.2])
def test_the_measured_latency_is_safe_and_not_wasteful(latency_s):
    screen, settled_s = SlowScreen(latency_s), latency_s + 0.017 + 0.02
    measured_s = measure_latency(screen.show, screen.look, screen.clock)
    assert settled_s < measured_s < 2 * settled_s + 0.02
    check_latency(screen.show, screen.look, screen.clock, measured_s)
    with pytest.raises(CaptureError, match="raise `latency_s`"):
        check_latency(screen.show, screen.look, screen.clock, latency_s)


def test_a_blind_detector_and_a_buffering_one_are_named():
    blind = SlowScreen(0.05, step=0)
    with pytest.raises(CaptureError, match="does not see the patterns"):
        measure_latency(blind.show, blind.look, blind.clock)
    screen, buffered = SlowScreen(0.05), [10.0]

    def look():
        buffered.append(screen.look())
        return buffered.pop(0)

    with pytest.raises(CaptureError, match="still stale 2 s"):
        measure_latency(screen.show, look, screen.clock)


@pytest.fixture
def frame_buffer(read_display):
    """Says whether the X server comes to hold a picture. A cursor would be drawn into it."""

    def holds(expected):
        for _ in range(200):
            if np.array_equal(read_display(), expected):
                return True
            time.sleep(0.025)
        return False

    return holds


def test_the_window_is_pixel_exact_and_has_no_cursor(frame_buffer):
    rng, settings = np.random.default_rng(0), ScreenSettings(refresh_hz=60)
    with Screen(open_transport(settings), settings) as screen:
        assert screen.shape == SHAPE
        full = rng.integers(0, 256, (*SHAPE, 3), np.uint8)
        screen.display(full)
        assert frame_buffer(full)
        frame, placement = rng.random((7, 9)) < 0.5, Placement(31, 58, (5, 7))
        screen.show(frame, placement, led="red")
        assert frame_buffer(whole_screen(frame[..., None] * np.uint8([255, 0, 0]), placement))


def test_the_window_steps_aside_for_a_question_and_comes_back(frame_buffer):
    import pygame

    with Screen(open_transport(ScreenSettings()), ScreenSettings(refresh_hz=60)) as screen:
        screen.step_aside()
        assert not pygame.display.get_init()
        screen.display(np.full((2, 2), 255, np.uint8))
        assert pygame.surfarray.array3d(pygame.display.get_surface()).max() == 255


def test_escape_stops_the_work_and_frees_the_display(frame_buffer):
    import pygame

    settings = ScreenSettings(refresh_hz=60)
    with Screen(open_transport(settings), settings) as screen:
        with pytest.raises(DeviceError, match="open already"):
            open_transport(settings)
        pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE, mod=0))
        with pytest.raises(KeyboardInterrupt):
            screen.show(np.ones((2, 2), bool))
    with pytest.raises(DeviceError, match=r"no display 1; set `display` to one of 0 \(120 x 200\)"):
        open_transport(ScreenSettings(display=1))


def test_a_window_in_points_is_refused_and_closed(frame_buffer, monkeypatch):
    import pygame

    monkeypatch.setattr(pygame.display, "get_driver", lambda: "cocoa")
    monkeypatch.setattr("codedlight.drivers.display_pixels._pixels_on_macos", lambda display: (400, 240))
    with pytest.raises(DeviceError, match="120 x 200 over 240 x 400 pixels"):
        open_transport(ScreenSettings())
    assert not pygame.display.get_init()


def test_a_window_that_nobody_could_see_is_refused(monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    with pytest.raises(DeviceError, match="no desktop"):
        open_transport(ScreenSettings())
