"""The rules that the emulated DLPC900 enforces, each with its place in TI's documents.

Sections and tables are those of the Programmer's Guide, DLPU018 revision F. The error codes are from its Table 2-12.
The guide seldom says which code a broken rule gives, so the nearest one is used.
"""

from enum import Enum


class Rule(Enum):
    """An error code, the source of the rule, and the rule."""

    BUFFER = 6, "1.2.1", "A message fits the buffer of 512 bytes"
    KNOWN_COMMAND = 3, "Table A-1", "Only documented commands are sent"
    PARAMETER = 6, "2.3", "Parameters have their size and range, and reserved bits are 0"
    SECOND_CONTROLLER = 2, "Table 2-2", "A DMD with two controllers needs status bit 4"
    STANDBY = 5, "Table 2-35", "Standby accepts only the return to normal"
    PARKING_TIME = 5, "Table 2-35", "The return to normal comes 123 s or more after standby"
    STOP_BEFORE_PARK = 5, "2.3.1.2", "The sequence is stopped before the mirrors are parked"
    UNPARK = 5, "2.3.1.2", "Parked mirrors show nothing"
    LONG_FLIP = 5, "2.3.4.1", "A DMD with two controllers has no long-axis flip"
    BLOCKS = 6, "Table 2-101", "The active blocks lie on the DMD"
    EXPOSURE = 14, "Table 2-103", "An exposure is no shorter than the DMD's minimum"
    STOP_BEFORE_IDLE = 5, "2.4.1.5", "The sequence is stopped before idle mode"
    IDLE_TIME = 5, "2.4.1.5", "Idle mode lasts three seconds or more"
    LEAVE_IDLE = 5, "2.4.1.5", "Idle mode ends before a sequence starts"
    IMAGE_FORMAT = 6, "2.4.2 and 2.4.3", "An image has its header, and decodes to the controller's share of the DMD"
    COMPRESSION = 9, "Table 2-106", "An image has a known compression"
    STOP_FIRST = 5, "2.4.4", "The sequence is stopped before a trigger, table or image command"
    DELAY_RANGE = 13, "Tables 2-112 and 2-114", "A trigger's delays are -20 to 20000 us"
    TRIGGER_1_EDGES = 13, "Table 2-112", "TRIG_OUT_1 does not end before it begins"
    TRIGGER_2_EDGES = 13, "Table 2-114", "TRIG_OUT_2 ends 20 us or more after it begins"
    TABLE_AFTER_INVERT = 16, "2.4.4.3.2", "Every table entry is sent again after the command to invert"
    CONFIGURE = 16, "2.4.4.3.3 and 2.3.1.2", "The table is configured after its entries, and after unparking"
    ENTRIES = 15, "Table 2-133", "The table has 1 to 400 entries"
    DEFINED = 16, "2.4.4.3.5", "Every entry in use is defined"
    BIT = 10, "Table 2-137", "A bit position is 0 to 23"
    IMAGE_INDEX = 17, "Table 2-139", "An image index is 0 to 17"
    BEGIN_IMAGE = 5, "2.4.4.4.2", "An image is announced before its data"
    IMAGE_SIZE = 6, "Tables 2-139 and 2-141", "An image and each of its packets have the size that was announced"
    IMAGES = 7, "2.4.4.4.1 and 2.4.4.4.2", "Each controller gets the images, highest first, after any change of layout"
    MODE = 5, "Table A-2", "A command is sent only in the display modes that have it"
    SOURCE_LOCK = 5, "2.4.1 and 5.1", "Video pattern mode is entered from video mode, once the source is locked"
    TRANSITION = 5, "2.4.1", "The change to video pattern mode is given 300 ms"
    BLOCK_LOCK = 2, "DLPT028", "Firmware 4.1 to 5.0.0 parks and unparks after a change of mode, and after standby"
    DARK_TIME = 12, "TI's GUI", "A dark time is 0, or no shorter than the minimum exposure"
    STOP_BEFORE_MODE = 5, "mcSIM", "The sequence is stopped before a change of mode, which can hang the board"
    MODELLED = 16, "This emulator", "Grey levels, trigger inputs, pausing and resets are not modelled"

    def __init__(self, code: int, source: str, text: str) -> None:
        self.code = code
        self.source = source
        self.text = text

    def __repr__(self) -> str:
        return f"<{self.source}: {self.text}>"

    def require(self, condition: object) -> None:
        """Refuse the command in hand unless `condition` holds."""
        if not condition:
            raise BrokenRule(self)


class BrokenRule(Exception):
    def __init__(self, rule: Rule) -> None:
        self.rule = rule


def choice(data: bytes, choices: int) -> int:
    """The value of a one-byte parameter that counts from 0."""
    Rule.PARAMETER.require(len(data) == 1 and data[0] < choices)
    return data[0]
