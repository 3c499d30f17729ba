"""Carries readings to the screen without ever making the bench wait."""

import logging
import threading
from collections.abc import Callable, Mapping
from typing import Any

from codedlight.app.live.board import Board
from codedlight.app.live.pictures import no_picture
from codedlight.errors import CodedlightError

_log = logging.getLogger(__name__)


class Viewer:
    """Runs the newest job on its own thread and posts the result. A new job replaces one that still waits."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._changed = threading.Condition()
        self._job: Callable[[], Mapping[str, Any]] | None = None
        self._busy = False
        self._wanted = False  # whether the running job's result still is
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="viewer")

    def __enter__(self) -> "Viewer":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        self._thread.join()

    def offer(self, job: Callable[[], Mapping[str, Any]]) -> None:
        with self._changed:
            self._job = job
            self._changed.notify_all()

    def discard(self) -> None:
        """Let nothing that was offered so far reach the board. Returns at once."""
        with self._changed:
            self._job = None
            self._wanted = False

    def drain(self) -> None:
        """Drop the waiting job, and wait for the running one to finish."""
        with self._changed:
            self._job = None
            self._changed.wait_for(lambda: not self._busy)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._busy = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._job or self._closed)
                job = self._job
                if self._closed or job is None:
                    return
                self._job = None
                self._busy = True
                self._wanted = True
            parts = _result_of(job)
            with self._changed:
                if self._wanted:
                    self._board.post(**parts)


def _result_of(job: Callable[[], Mapping[str, Any]]) -> Mapping[str, Any]:
    try:
        return job()
    except Exception as error:  # a picture that fails must not end a capture
        if not isinstance(error, CodedlightError):
            _log.exception("The picture failed")
        return no_picture(f"No picture: {error}")
