"""Describes a run or a calibration for people: each value with its unit and its meaning."""

import re
from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np

from codedlight.cameras.kind import CameraKind
from codedlight.cameras.registry import CAMERAS
from codedlight.cameras.vocabulary import Fact, Term, Vocabulary, reading_unit_of
from codedlight.formats import Calibration, Header, Run
from codedlight.formats.parts import frame_times_s
from codedlight.pictures.lengths import readable_pixel

_CHANNELS = Term(
    "Channels",
    {
        "grey": "The detector gives one value at a time.",
        "rgb": "The detector gives red, green and blue at once.",
        "spectral": "The detector gives one value for each band of wavelengths.",
        "spatial": "The detector gives one value for each of its pixels.",
    },
)
_ROLES = {"modulator": "The device that shows the patterns.", "detector": "The device that measures the light."}
_ROLES |= {"motor": "The motors that point the detector."}
_IDENTITY = {
    "model": "{}",
    "serial": "serial number {}",
    "dmd": "mirror chip {}",
    "mirrors": "{} mirrors",
    "pixels": "{} pixels",
    "adc_bits": "{}-bit converter",
    "sample_us": "{} microseconds a sample",
    "channels": "number of channels {}",
    "values": "values in a reading {}",
    "unit": "readings in {}s",
}


def describe(stored: Run | Calibration) -> list[Fact]:
    if isinstance(stored, Calibration):
        made = Fact("Made", readable_time(stored.created))
        return [Fact("Calibration of", stored.camera), made, *describe_quality(stored).values()]
    calibration = stored.header.calibration
    quality = describe_quality(calibration) if calibration else {}
    return [*describe_run(stored), *quality.values()]


def describe_quality(calibration: Calibration) -> dict[str, Fact]:
    """Return each figure of the quality by its stored name."""
    words = _vocabulary(calibration.camera)
    unit = reading_unit_of(calibration.binding.get("detector", {}).get("identity"))
    return {name: words.term(name).fact(value, unit) for name, value in calibration.quality.items()}


def describe_run(run: Run) -> list[Fact]:
    header = run.header
    origin = "simulated" if header.simulated else "captured"
    if header.source:
        origin = f"imported from {header.source}"
    facts = [
        Fact("Camera", f"{header.camera}, {origin}"),
        _state(run),
        Fact("Imported" if header.source else "Made", readable_time(header.created)),
    ]
    if header.sample:
        facts.append(Fact("Sample", header.sample))
    facts += describe_film(run)
    facts += _patterns(run)
    facts.append(_readings(run))
    facts += _settings(header)
    facts += [Fact(role.capitalize(), _device(each), _ROLES.get(role, "")) for role, each in header.devices.items()]
    calibration = f"made {readable_time(header.calibration.created)}" if header.calibration else "none"
    return [*facts, Fact("Calibration", calibration)]


def readable_time(iso: str) -> str:
    return re.sub(r"T(\d\d:\d\d)[\d:.]*([+-]\d\d:\d\d)", r" \1 (UTC\2)", iso)


def reading_unit(header: Header) -> str:
    """The unit of a raw reading. That of an imported recording is not known."""
    return reading_unit_of(header.devices.get("detector"))


def image_unit(header: Header) -> str:
    """The unit of an image's values. An imported calibration does not say what its white was."""
    white = header.calibration is not None and not header.source
    return _vocabulary(header.camera).image_unit or ("share of the calibration's white" if white else "arbitrary units")


def patterns_taken(run: Run) -> int:
    """Count the patterns that were read in every colour. An unfinished run or an adaptive one has not read them all."""
    if not run.blocks_taken:
        return 0
    if "pattern" not in run.names:
        return len(run.header.patterns or ())
    numbers = run.column("pattern")
    colours = run.column("channel") if "channel" in run.names else np.zeros_like(numbers)
    passes = getattr(run.header.metadata, "passes", 1)
    read = [np.unique(numbers[(numbers >= 0) & (colours == colour)]) for colour in range(passes)]
    return len(reduce(np.intersect1d, read))


def _vocabulary(camera: str) -> Vocabulary:
    """A run is described even where its camera's code is not installed."""
    return (CAMERAS.get(camera) or CameraKind).vocabulary


def _state(run: Run) -> Fact:
    if run.complete:
        return Fact("State", f"complete; it {run.header.ending}" if run.header.ending else "complete")
    value = f"unfinished, {run.blocks_taken} of {run.header.blocks} {run.header.block_name}"
    return Fact("State", value, "A block is a group of readings that are taken and saved together.")


def describe_film(run: Run) -> Iterator[Fact]:
    """Yield nothing for a still."""
    film = run.header.film
    if film is None or not run.blocks_taken:
        return
    steps_s = np.diff(frame_times_s(run))
    pace = ""
    if len(steps_s):
        usual_s = float(np.median(steps_s))
        pace = f", {1 / usual_s:.3g} a second" if usual_s < 1 else f", one in {usual_s:.3g} s"
        pace += f", with a longest step of {steps_s.max():.3g} s" if steps_s.max() > 2 * usual_s else ""
    yield Fact("Frames", f"{run.blocks_taken:,}{pace}", "The run is a film. It keeps the time of each frame.")
    repeat = f"which repeat after {film.cycle} frames" if film.cycle > 1 else "the same in each"
    yield Fact("Patterns in a frame", f"{film.patterns:,}, {repeat}", "Frames with other patterns help each other.")


def _patterns(run: Run) -> Iterator[Fact]:
    patterns = run.header.patterns
    if patterns is None:
        return
    taken = patterns_taken(run)
    unread = f", of which {taken:,} were taken" if taken < len(patterns) else ""
    yield Fact("Patterns", f"{len(patterns):,} {patterns.kind}{unread}", "How many, and of which family.")
    rows_only = " It is the same all along each row." if patterns.shape[1] == 1 else ""
    size = "{} x {} pixels".format(*patterns.shape)
    yield Fact("Pattern size", size, f"The height and the width of one pattern.{rows_only}")
    if film := run.header.film:
        meaning = f"The patterns of one frame, over the {patterns.pixels:,} that would measure every pixel."
        yield Fact("Ratio", f"{film.patterns / patterns.pixels:.3g}", meaning)
        return
    meaning = f"The {taken:,} patterns taken, over the {patterns.pixels:,} that would measure every pixel."
    if unread:
        meaning += f" All {len(patterns):,} would give {len(patterns) / patterns.pixels:.3g}."
    yield Fact("Ratio", f"{taken / patterns.pixels:.3g}", meaning)


def _readings(run: Run) -> Fact:
    if not run.blocks_taken:
        return Fact("Readings", "none")
    kind = CAMERAS.get(run.header.camera)
    return kind.describe_readings(run) if kind else CameraKind.describe_readings(run)


def _settings(header: Header) -> Iterator[Fact]:
    words = _vocabulary(header.camera)
    for name, value in header.metadata.model_dump(mode="json", exclude_unset=True).items():
        if isinstance(value, str | int | float):
            yield words.term(name).fact(value, reading_unit(header))
    if pixel := header.view.turned_pixel_um:
        yield Fact("Pixel size", readable_pixel(pixel), "Of one pixel of the image, in the scene.")
    yield _CHANNELS.fact(header.channels.kind)
    if (wavelengths := header.channels.wavelengths_nm) is not None:
        span = f"{min(wavelengths):.4g} to {max(wavelengths):.4g} nm"
        yield Fact("Wavelengths", span, f"The middles of the first and the last of {len(wavelengths):,} bands.")
    if header.scene_peak != 1:
        yield Term("Peak", "The value of white in the simulated scene, in the image's units.").fact(header.scene_peak)


def _device(identity: Mapping[str, str]) -> str:
    return ", ".join(
        _IDENTITY[name].format(value) if name in _IDENTITY else f"{name.replace('_', ' ')} {value}"
        for name, value in identity.items()
    )
