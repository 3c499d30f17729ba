"""Where a frame lies on a mirror array."""

from dataclasses import dataclass

from codedlight.errors import InputError

DLP4500_SHAPE = (1140, 912)
"""Its mirrors stand on their corners, so its rows are half as far apart as its columns."""


@dataclass(frozen=True)
class Placement:
    """Where a frame lies on the mirror array. Mirrors outside it are off.

    Attributes
    ----------
    top, left
        The first mirror of pixel (0, 0).
    pitch
        Mirrors per pixel, as (rows, columns).
    """

    top: int
    left: int
    pitch: tuple[int, int]

    def __post_init__(self) -> None:
        if min(self.top, self.left) < 0 or min(self.pitch) < 1:
            raise InputError(f"{self} is off the array", "keep `top` and `left` at 0 or more and `pitch` at 1 or more")

    def region(self, frame_shape: tuple[int, ...], array_shape: tuple[int, int]) -> tuple[slice, slice]:
        """The mirror rows and columns that a frame covers. Raises `InputError` where it does not fit."""
        bottom = self.top + frame_shape[0] * self.pitch[0]
        right = self.left + frame_shape[1] * self.pitch[1]
        if bottom > array_shape[0] or right > array_shape[1]:
            raise InputError(
                f"{frame_shape[0]} x {frame_shape[1]} pixels of {self.pitch[0]} x {self.pitch[1]} mirrors end at "
                f"row {bottom}, column {right} of a {array_shape[0]} x {array_shape[1]} array",
                "lower the size or the pitch, or move the region",
            )
        return slice(self.top, bottom), slice(self.left, right)


def square_pitch(frame_shape: tuple[int, ...], room: tuple[int, int], array_shape: tuple[int, int]) -> tuple[int, int]:
    """The mirrors of the largest square pixels with which a frame fits so many rows and columns of an array."""
    rows = 2 if array_shape == DLP4500_SHAPE else 1
    columns = min(room[0] // (rows * frame_shape[0]), room[1] // frame_shape[1])
    return (rows * columns, columns) if columns else (1, 1)


def centred(
    frame_shape: tuple[int, ...], array_shape: tuple[int, int], pitch: int | tuple[int, int] | None = None
) -> Placement:
    """Place a frame in the middle of the array, by default at the largest square pitch that fits."""
    height, width = frame_shape[:2]
    if pitch is None:
        pitch = square_pitch(frame_shape, array_shape, array_shape)
    rows, columns = (pitch, pitch) if isinstance(pitch, int) else pitch
    top, left = (array_shape[0] - height * rows) // 2, (array_shape[1] - width * columns) // 2
    placement = Placement(max(top, 0), max(left, 0), (rows, columns))
    placement.region(frame_shape, array_shape)
    return placement
