"""Do the corrections of an import leave sound logs alone, and mend or name the faults of others?

``python -m benchmarks.corrections [SOUND [FAULTY [FIRST_SEED]]]``
"""

import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import codedlight as cl
from benchmarks import recordings
from benchmarks.common import Picture, table
from benchmarks.recordings import FAULTS, Log

RIGHT = 0.05
"""How much further from the scene a right image may be than that of the same log without its fault."""


@dataclass(frozen=True)
class Trial:
    """The errors are the RMS of the least-squares image after the best gain, as a share of the scene's RMS."""

    about: str
    error: float
    uncorrected: float
    faultless: float
    findings: tuple[cl.Finding, ...]
    altered: bool

    @property
    def worse(self) -> bool:
        """Whether the corrections added over 2 % to the error, and over 0.002."""
        return self.error > 1.02 * self.uncorrected + 0.002

    @property
    def right(self) -> bool:
        return self.error < self.faultless + RIGHT

    @property
    def silently_wrong(self) -> bool:
        return not self.right and not self.findings


def _image(log: Log, folder: Path, *choices: str) -> list[tuple[Picture, cl.InverseProblem]]:
    np.save(folder / "log.npy", log.readings)
    run = cl.import_file(folder / "log.npy", folder / "run.h5", overwrite=True, **log.options)
    problems = [cl.pose(run, corrections=choice) for choice in choices]
    return [(problem.operator.adjoint(problem.readings), problem) for problem in problems]


def _error(image: Picture, scene: Picture) -> float:
    match = max(0, np.vdot(image, scene)) / (np.linalg.norm(image) * np.linalg.norm(scene) + 1e-300)
    return float(np.sqrt(max(0, 1 - match**2)))


def trial(seed: int, folder: Path, fault: str | None = None) -> Trial:
    rng = np.random.default_rng([seed, bool(fault)])
    sound = recordings.sound(rng, only_light=True, photons=(4, 8)) if fault else recordings.sound(rng)
    side, order = sound.options["size"], sound.options["order"]
    operator = cl.operators.Hadamard((side, side), ratio=len(sound.coefficients) / side**2, order=order)
    scene = operator.adjoint(sound.coefficients)
    log = FAULTS[fault](rng, sound) if fault else sound
    (image, problem), (plain, _) = _image(log, folder, "all", "none")
    faultless = _error(_image(sound, folder, "none")[0][0] if fault else plain, scene)
    findings = tuple(finding for finding in problem.findings if finding.code != "repetitions")
    if not findings and _error(image, scene) >= faultless + RIGHT:  # the test of the model may still see it
        np.save(folder / "log.npy", log.readings)
        run = cl.import_file(folder / "log.npy", folder / "run.h5", overwrite=True, **log.options)
        findings = tuple(each for each in cl.reconstruct(run, solver="linear").findings if each.code != "repetitions")
    about = f"{seed} {fault or 'sound'}: {log.about}"
    return Trial(about, _error(image, scene), _error(plain, scene), faultless, findings, bool(problem.corrections))


def main(sound_count: int = 2000, faulty_count: int = 1000, first: int = 200_000) -> None:
    names = [*FAULTS]
    with tempfile.TemporaryDirectory() as folder:
        sound = [trial(seed, Path(folder)) for seed in range(first, first + sound_count)]
        faulty = {name: [] for name in names}
        for seed in range(first, first + faulty_count):
            faulty[names[seed % len(names)]].append(trial(seed, Path(folder), names[seed % len(names)]))
    alarms = [each for each in sound if each.altered or each.findings]
    worse = sum(each.worse for each in sound)
    print(f"Of {len(sound)} sound logs, {len(alarms)} are altered or doubted, and {worse} are worse.\n")

    def row(name: str, trials: list[Trial]) -> list[object]:
        wrong = [each for each in trials if not each.right]
        named = sum(bool(each.findings) for each in wrong)
        spoiled = sum(each.uncorrected >= each.faultless + RIGHT for each in trials)
        return [
            name,
            len(trials),
            spoiled,
            len(trials) - len(wrong),
            named,
            len(wrong) - named,
            sum(t.worse for t in trials),
        ]

    every = [each for trials in faulty.values() for each in trials]
    header = ["Fault", "Logs", "Wrong as recorded", "Right", "Wrong and noted", "Silently wrong", "Made worse"]
    table(header, [*(row(name, trials) for name, trials in faulty.items()), row("All", every)])
    for each in [*alarms, *(each for each in every if each.worse or each.silently_wrong)]:
        codes = [f"{finding.code}({finding.severity[0]})" for finding in each.findings]
        print(
            each.about, f"{each.faultless:.3f} {each.uncorrected:.3f} -> {each.error:.3f}", "WORSE" * each.worse, *codes
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
