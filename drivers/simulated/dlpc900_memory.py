"""The pattern table and the images of an emulated DLPC900."""

import struct
from functools import reduce
from typing import NamedTuple

from codedlight.drivers.simulated.dlpc900_decoder import HEADER_BYTES, BadCompression, BadStream, decode_image
from codedlight.drivers.simulated.dlpc900_rules import BrokenRule, Rule
from codedlight.drivers.simulated.mirrors import Picture

_ENTRIES = 400
_IMAGES = 18


class Entry(NamedTuple):
    image: int
    bit: int
    exposure_us: int
    dark_us: int
    leds: int
    triggered: bool


class _Upload(NamedTuple):
    image: int
    size: int
    data: bytearray


class PatternMemory:
    """Takes the data of the commands that load a sequence, for a DMD of `shape` mirrors."""

    def __init__(self, shape: tuple[int, int], controllers: int, min_exposure_us: int) -> None:
        self._shape = shape
        self._controllers = controllers
        self._min_exposure_us = min_exposure_us
        self.clear()

    def clear(self) -> None:
        self._table: dict[int, Entry] = {}
        self._outdated: set[int] = set()  # the entries that were sent before the last command to invert
        self._config: tuple[int, int] | None = None
        self._entries_of_images = 0  # the length of the table that the images belong to; 0 until it is configured
        self._uploads: dict[int, _Upload] = {}  # by controller
        self._images: dict[tuple[int, int], Picture] = {}  # by image and controller

    def outdate_table(self) -> None:
        self._outdated = set(self._table)

    def forget_configuration(self) -> None:
        self._config = None

    def define(self, data: bytes) -> None:
        index, exposure, options, dark, more_options, place = struct.unpack("<H3sB3sBH", data)
        exposure_us = int.from_bytes(exposure, "little")
        dark_us = int.from_bytes(dark, "little")
        entry = Entry(place & 0x7FF, place >> 11, exposure_us, dark_us, options >> 4 & 7, not more_options & 1)
        Rule.ENTRIES.require(index < _ENTRIES)
        Rule.PARAMETER.require(more_options < 4)
        Rule.MODELLED.require(not options & 0x8E and not more_options & 2)
        Rule.IMAGE_INDEX.require(entry.image < _IMAGES)
        Rule.BIT.require(entry.bit < 24)
        Rule.EXPOSURE.require(exposure_us >= self._min_exposure_us)
        Rule.DARK_TIME.require(dark_us == 0 or dark_us >= self._min_exposure_us)
        before = self._table.get(index, entry)
        if (before.image, before.bit) != (entry.image, entry.bit):
            self._images.clear()
        self._table[index] = entry
        self._outdated.discard(index)
        self._config = None

    def configure(self, data: bytes) -> None:
        entries, patterns = struct.unpack("<HI", data)
        Rule.ENTRIES.require(1 <= entries <= _ENTRIES)
        Rule.DEFINED.require(all(index in self._table for index in range(entries)))
        if self._entries_of_images not in (0, entries):
            self._images.clear()
        self._entries_of_images = entries
        self._config = entries, patterns

    def begin_image(self, controller: int, data: bytes) -> None:
        image, size = struct.unpack("<HI", data)
        Rule.IMAGE_INDEX.require(image < _IMAGES)
        Rule.IMAGE_SIZE.require(size > HEADER_BYTES)
        self._uploads[controller] = _Upload(image, size, bytearray())
        self._entries_of_images = self._config[0] if self._config else 0
        # Images must come highest first. To enforce that, an upload erases this image and all below it.
        for erased in range(image + 1):
            self._images.pop((erased, controller), None)

    def add_to_image(self, controller: int, data: bytes) -> int | None:
        """Return the image's index if this packet completes it."""
        (count,) = struct.unpack_from("<H", data)
        Rule.IMAGE_SIZE.require(count == len(data) - 2)
        if count == 0:
            return None
        Rule.BEGIN_IMAGE.require(controller in self._uploads)
        image, size, received = self._uploads[controller]
        received += data[2:]
        if len(received) < size:
            return None
        del self._uploads[controller]
        Rule.IMAGE_SIZE.require(len(received) == size)
        height, width = self._shape
        Rule.IMAGE_FORMAT.require(received[4:8] == struct.pack("<HH", width // self._controllers, height))
        try:
            self._images[image, controller] = decode_image(bytes(received))
        except BadStream as error:
            raise BrokenRule(Rule.COMPRESSION if isinstance(error, BadCompression) else Rule.IMAGE_FORMAT) from error
        return image

    def sequence(self) -> tuple[list[Entry], int]:
        """The entries in use, and how many patterns to show in all. Zero means for ever."""
        if self._config is None:
            raise BrokenRule(Rule.CONFIGURE)
        entries, patterns = self._config
        Rule.TABLE_AFTER_INVERT.require(self._outdated.isdisjoint(range(entries)))
        return [self._table[index] for index in range(entries)], patterns

    def picture(self, image: int) -> Picture:
        keys = [(image, controller) for controller in range(self._controllers)]
        Rule.IMAGES.require(all(key in self._images for key in keys))
        return reduce(Picture.beside, (self._images[key] for key in keys))
