"""Lets a film go on: after an interruption, or beyond its end."""

from collections.abc import Collection
from dataclasses import replace

from codedlight.config.schema import FilmSettings
from codedlight.errors import InputError
from codedlight.formats import Header, Journal, Run
from codedlight.formats.parts import repetitions
from codedlight.formats.runs import TakenBlocks, header_path, write_file


def with_frames_asked(earlier: Run, asked: FilmSettings | None) -> Header:
    """Return the header with which a run is resumed. A film takes the length that is `asked`, but loses no frame."""
    header = earlier.header
    if asked is None:
        return header
    if header.film is None:
        raise InputError(f"{earlier.path} is a still image, and cannot go on as a film", "choose another name")
    film = header.film.model_copy(update={"interval_s": asked.interval_s})
    return replace(header, film=film, blocks=max(asked.frames, earlier.blocks_taken), scene=None)


def reopen(journal: Journal, film: Run, header: Header) -> None:
    """Make a finished `film` an unfinished one with this `header`. Its file stays until the longer one is whole."""
    with journal.reopening() as draft:
        frames = TakenBlocks(draft)
        for number, frame in enumerate(repetitions(film)):
            frames.commit(number, frame.table())
        write_file(header_path(draft), header, [])


def first_missing(numbers: Collection[int]) -> int | None:
    """Return the first gap in the numbers of the frames, which a power cut can leave. No later moment can fill it."""
    return min(set(range(len(numbers))) - set(numbers), default=None)
