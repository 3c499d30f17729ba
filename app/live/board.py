"""What the page shows, as plain data that any thread may post and read."""

import threading
from dataclasses import asdict, replace
from typing import Any

from codedlight.app.spelling import for_commands, shown
from codedlight.findings import Finding


class Board:
    """The newest value of each part of the page. Nothing queues, so a reader who falls behind only skips ahead."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._version = 0
        self._parts: dict[str, tuple[int, Any]] = {}

    def post(self, **parts: Any) -> None:
        with self._changed:
            self._version += 1
            self._parts |= {name: (self._version, part) for name, part in parts.items()}
            self._changed.notify_all()

    def since(self, version: int = 0, wait_s: float = 0.0) -> dict[str, Any]:
        """Return the present `version` and the parts that are newer than the one given, waiting a while for some."""
        with self._changed:
            self._changed.wait_for(lambda: self._version > version, wait_s)
            news = {name: part for name, (posted, part) in self._parts.items() if posted > version}
            return news | {"version": self._version}


def finding_for_page(finding: Finding) -> dict[str, str]:
    return asdict(replace(shown(finding), remedy=for_commands(finding.advice)))
