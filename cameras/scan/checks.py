"""The checks of a scanner, with whatever is in view."""

from collections.abc import Iterator

import numpy as np

from codedlight.calibration.row_shift import row_shift
from codedlight.cameras import checks, judged
from codedlight.cameras.scan.scanner import REPEATS, Probe, Scanner
from codedlight.findings import Finding
from codedlight.readings import mean_levels

_HARMLESS_SHIFT = 1.0  # pixels, up to which a correction loses little
_CLEARLY_BETTER = 0.5
_TESTED_ROWS = 3


def contrast(probe: Probe) -> Finding:
    return judged(
        "contrast",
        f"the diagonal reads from {probe.levels.min():.4g} to {probe.levels.max():.4g}, with a noise of "
        f"{probe.noise:.2g}",
        probe.blank,
        "Unless the scene is blank there, check the light, the lens cap and that the motors turn.",
        "doubtful",
    )


def check_scanner(scanner: Scanner, serpentine: bool) -> Iterator[Finding]:
    probe = scanner.quick_test()
    yield contrast(probe)
    yield judged("settling", f"each pixel needs a wait of {scanner.wait_s:g} s")
    started_s = scanner.clock.now()
    first = _light(scanner, probe.reference)
    if serpentine:
        yield _backlash(scanner)
    scanner.clock.sleep(started_s + checks.DRIFT_TEST_S - scanner.clock.now())
    error = (probe.noise + scanner.step / 4) / np.sqrt(REPEATS)
    yield checks.drift(first, _light(scanner, probe.reference), error, scanner.clock.now() - started_s)


def _light(scanner: Scanner, pixel: int) -> float:
    scanner.approach(pixel)
    return float(scanner.repeated().mean())


def _backlash(scanner: Scanner) -> Finding:
    """Scan the middle row there, back and there again."""
    forth = scanner.shape[0] // 2 * scanner.shape[1] + np.arange(scanner.shape[1])
    rows = np.array([mean_levels(scanner.visit(path)[0]) for path in (forth, forth[::-1], forth)])
    rows[1] = rows[1, ::-1]
    found = row_shift(rows, np.arange(_TESTED_ROWS) % 2 == 1)
    pixels = abs(found.pixels) if found.misfit < _CLEARLY_BETTER else 0.0
    return judged(
        "backlash",
        f"a row that is scanned backwards lies {pixels:.2g} pixels aside",
        pixels > _HARMLESS_SHIFT,
        "The image is corrected for this. Better, tighten the gears, or set `scan.serpentine: false`.",
        "doubtful",
    )
