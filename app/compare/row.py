"""One line of a comparison."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from codedlight.app.compare.settings import Setting
from codedlight.calibration.registration import Registration
from codedlight.findings import Finding
from codedlight.reconstruction.result import Result

NUMBERS = ("ratio", "patterns", "psnr_db", "ssim", "held_out_error", "capture_s", "solver_s")


@dataclass(frozen=True)
class Row:
    """One solver's image of one run at one ratio. A number that is not known is None.

    Attributes
    ----------
    run : str
        The file's name, or its path where two have one name.
    settings : mapping
        Those in which the runs differ, by their dotted keys.
    solver : str
    ratio, patterns : float and int
        The patterns used, for each pixel and in all. They are counted for one colour, and a pair counts once.
    psnr_db, ssim : float
    held_out_error : float
        By how much an image misses readings that were kept from the solver, over the error of an even grey image.
    capture_s, solver_s : float
        The time that these patterns took on the bench, and the time of the solver.
    findings : tuple of Finding
    result : Result
        With the image.
    registration : Registration
        The reference on the image, if it matches.
    """

    run: str
    settings: Mapping[str, Setting]
    solver: str = ""
    ratio: float | None = None
    patterns: int | None = None
    psnr_db: float | None = None
    ssim: float | None = None
    held_out_error: float | None = None
    capture_s: float | None = None
    solver_s: float | None = None
    findings: tuple[Finding, ...] = ()
    result: Result | None = field(default=None, repr=False)
    registration: Registration | None = field(default=None, repr=False)

    def record(self) -> dict[str, Setting]:
        """Return the columns of the table. `findings` has the codes."""
        numbers = {name: getattr(self, name) for name in NUMBERS}
        codes = " ".join(dict.fromkeys(finding.code for finding in self.findings))
        return {"run": self.run, **self.settings, "solver": self.solver, **numbers, "findings": codes}
