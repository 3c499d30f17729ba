"""What detectors with a trigger input have in common: their limits, being armed, and counting triggers."""

from abc import abstractmethod
from typing import NamedTuple

from codedlight.drivers.contracts import Detector, Readings, check_range
from codedlight.errors import InputError, TriggerError


class Block(NamedTuple):
    """The checked arguments of `arm`."""

    patterns: int
    settle_s: float
    samples: int
    dwell_s: float


class TriggeredDetector(Detector):
    """Checks each call, and hands it to the method of the same name with an underscore."""

    max_count = 65_535
    max_samples = 4096
    max_settle_s = 10.0
    trigger_socket: str
    """Where the trigger cable goes, for messages."""
    _armed: Block | None = None

    @abstractmethod
    def _dwell_for(self, settle_s: float, samples: int) -> float: ...

    @abstractmethod
    def _arm(self, block: Block) -> None: ...

    @abstractmethod
    def _collect(self, block: Block) -> Readings: ...

    @abstractmethod
    def _take(self, samples: int) -> Readings: ...

    def dwell_for(self, settle_s: float, samples: int) -> float:
        check_range("detector", "settle_s", settle_s, 0, self.max_settle_s)
        check_range("detector", "samples", samples, 1, self.max_samples)
        return self._dwell_for(settle_s, samples)

    def arm(self, count: int, settle_s: float, samples: int, dwell_s: float | None = None) -> None:
        self._require_open()
        check_range("detector", "count", count, 1, self.max_count)
        block = Block(count, settle_s, samples, max(self.dwell_for(settle_s, samples), dwell_s or 0.0))
        self._armed = None
        self._arm(block)
        self._armed = block

    def collect(self) -> Readings:
        self._require_open()
        block = self._armed
        self._armed = None
        if block is None:
            raise InputError("The detector is not armed", "call `arm` before `collect`")
        return self._collect(block)

    def take(self, samples: int = 1) -> Readings:
        self._require_open()
        check_range("detector", "samples", samples, 1, self.max_samples)
        self._armed = None
        return self._take(samples)

    def _require_triggers(self, triggers: int, count: int, slower: str) -> None:
        """Raise unless each pattern had one trigger. `slower` is the setting that gives the detector more time."""
        if triggers == count:
            return
        if triggers > count:
            remedy = "the trigger line picks up noise, so shorten or shield it and check its ground"
        elif triggers:
            remedy = f"check the trigger cable and its voltage, or raise `{slower}`"
        else:
            source = "the modulator (a DLPC900's TRIG_OUT_2)"
            remedy = f"check the cable from {source} to {self.trigger_socket}, its ground, and its voltage"
        raise TriggerError(f"{_counted(triggers, 'trigger')} for {_counted(count, 'pattern')}", remedy)


def _counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number} {noun}s"
