"""A full-screen window, through pygame-ce, in which one array element is one pixel of the display."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from codedlight.drivers.contracts import Placement
from codedlight.drivers.display_pixels import require_pixel_exact
from codedlight.errors import DeviceError
from codedlight.extras import import_extra

_ENVIRONMENT = {
    "PYGAME_HIDE_SUPPORT_PROMPT": "1",
    "SDL_WINDOWS_DPI_AWARENESS": "permonitorv2",  # or Windows stretches the window by the desktop's scale
    "SDL_VIDEO_MINIMIZE_ON_FOCUS_LOSS": "0",  # the person types at the terminal meanwhile
}
_INVISIBLE = ("dummy", "offscreen")  # what SDL falls back on where there is no desktop


def import_pygame() -> Any:
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    return import_extra("pygame")


class Window:
    """Covers one display, without a cursor or a screen saver. Escape or Ctrl-C in the window stops the work.

    With `in_step`, `present` waits for the display's next refresh, where the system lets it.
    """

    def __init__(self, display: int, in_step: bool = False) -> None:
        self._in_step = in_step
        self._pygame = import_pygame()
        self._display = display
        if self._pygame.display.get_init():
            raise DeviceError("This program has a pygame window open already", "close that screen first")
        self._open()

    def _open(self) -> None:
        pygame = self._pygame
        display = self._display
        with self._closed_on_failure():
            pygame.display.init()
            if pygame.display.get_driver() in _INVISIBLE:
                raise DeviceError("There is no desktop to open a window on", "run this at the bench's own computer")
            sizes = pygame.display.get_desktop_sizes()
            if display >= len(sizes):
                found = ", ".join(f"{k} ({height} x {width})" for k, (width, height) in enumerate(sizes))
                raise DeviceError(f"There is no display {display}", f"set `display` to one of {found}")
            flags = pygame.FULLSCREEN | (pygame.SCALED if self._in_step else 0)  # SDL waits only in its renderer
            self._surface = pygame.display.set_mode(sizes[display], flags, display=display, vsync=int(self._in_step))
            if self._surface.get_size() != sizes[display] or self._surface.get_bitsize() < 24:
                raise DeviceError(
                    f"Display {display} gives no pixel-exact window",
                    "set it to its native size, 100 % scale and 24-bit colour",
                )
            require_pixel_exact(pygame, display, sizes[display])
            self.shape: tuple[int, int] = sizes[display][::-1]
            self.refresh_hz = float(pygame.display.get_desktop_refresh_rates()[display])
            pygame.display.set_caption("codedlight")
            pygame.display.set_allow_screensaver(False)
            pygame.mouse.set_visible(False)
            self.present(np.zeros((1, 1, 3), np.uint8), Placement(0, 0, (1, 1)))

    @contextmanager
    def _closed_on_failure(self) -> Iterator[None]:
        """Close the window on any error, or it would hide the error's message."""
        try:
            yield
        except self._pygame.error as error:
            self.close()
            raise DeviceError(f"The screen's window failed ({error})", "check the display and its cable") from error
        except BaseException:
            self.close()
            raise

    def present(self, rgb: NDArray[np.uint8], placement: Placement) -> None:
        pygame = self._pygame
        if not pygame.display.get_init():
            self._open()
        pixels = rgb.repeat(placement.pitch[1], axis=1).repeat(placement.pitch[0], axis=0)
        with self._closed_on_failure():
            for event in pygame.event.get():
                key = event.key if event.type == pygame.KEYDOWN else None
                control_c = key == pygame.K_c and event.mod & pygame.KMOD_CTRL
                if event.type == pygame.QUIT or key == pygame.K_ESCAPE or control_c:
                    raise KeyboardInterrupt
            self._surface.fill("black")
            picture = pygame.image.frombuffer(pixels.tobytes(), pixels.shape[1::-1], "RGB")
            self._surface.blit(picture, (placement.left, placement.top))
            pygame.display.flip()

    def close(self) -> None:
        """Give the display back. The next picture covers it again."""
        self._pygame.display.quit()
