"""Time and memory of every command and call, at the usual size and at ten times that. Needs Linux.

python -m benchmarks.commands [--table NAME] [--everything]
"""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from benchmarks import cost, steps
from benchmarks.common import table
from benchmarks.steps import Step
from codedlight.cameras.registry import load_bench

Changes = Mapping[str, object]


class Table(NamedTuple):
    """The steps on a preset, with the changes that make it `tiny`, to warm up with, and `tenfold`."""

    preset: str
    steps: Callable[[], Iterator[Step]]
    tiny: Changes
    tenfold: Changes
    always: Changes | None = None


def sized(size: object, **sections: object) -> Changes:
    return {"region": {"size": size}, **sections}


def jots(rows: int, columns: int) -> Changes:
    return {"detector": {"rows": rows, "columns": columns}}


LARGE_SPC = sized("256x512", patterns={"ratio": 0.3125})
LARGE_SENSOR = {"simulation": {"flaws": {"sensor": [1012, 1216]}}}
LEARNED = partial(steps.of_rig, "learned")
TABLES = {  # the slowest come first, so that the workers end together
    "flatcam": Table("flatcam", steps.of_camera, sized(16), sized("160x256")),
    "lensless": Table("lensless", partial(steps.of_rig, "linear", "tv", "learned"), sized(16), LARGE_SENSOR),
    "spectral": Table("spectral", partial(steps.of_rig, "linear", "learned"), sized(16), sized("160x256")),
    "binary": Table("binary", steps.of_camera, jots(80, 80), jots(1600, 2560)),
    "lisens": Table("lisens", steps.of_camera, sized("16x32"), sized("320x512")),
    "spc": Table("spc", steps.of_camera, sized(16), LARGE_SPC),
    "film": Table("film", steps.of_film, sized(16, film={"frames": 4}), {"film": {"frames": 360}}),
    "run-tools": Table("spc", steps.of_run_tools, sized(64), LARGE_SPC),
    "bench-tools": Table("spc", steps.of_bench_tools, sized(32), LARGE_SPC),
    "adaptive": Table("spc", LEARNED, sized(32), LARGE_SPC, always={"patterns": {"order": "adaptive"}}),
    "stream": Table("stream", LEARNED, sized(16), LARGE_SPC),
    "scan": Table("scan", LEARNED, sized(16), sized("160x256")),
}
SLOWEST = ("`ista`", "`pixelcnn`", "All of `run`", "Solve each by itself")
"""The steps that are left out at ten times the size."""
LONG_S = 10
"""A step that takes longer as a command is not repeated as a call, which would differ only by the start-up."""
HEADER = ["Command", "Command, 10 x", "Call", "Call, 10 x"]


def in_scratch_folder(chosen: Table, changes: Changes) -> Iterator[Step]:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for source, each in ((f"sim-{chosen.preset}", chosen.always), ("bench.yaml", changes)):
            Path("bench.yaml").write_text(load_bench(source, each).text)
        yield from chosen.steps()


def both_ways(step: Step, everything: bool) -> tuple[cost.Cost | None, cost.Cost | None]:
    command = cost.of_command(*step.command.split()) if step.command else None
    repeated = everything or command is None or command.seconds < LONG_S
    return command, cost.of_call(step.call) if step.call and repeated else None


def rows_of(chosen: Table, everything: bool) -> list[list[object]]:
    for step in in_scratch_folder(chosen, chosen.tiny):
        if step.call:
            step.call()
    usual = {step.name: both_ways(step, everything) for step in in_scratch_folder(chosen, {})}
    wanted = (step for step in in_scratch_folder(chosen, chosen.tenfold) if everything or step.name not in SLOWEST)
    tenfold = {step.name: both_ways(step, everything) for step in wanted}
    return [
        [name, *(cell or "" for way in zip(costs, tenfold.get(name, (None, None)), strict=True) for cell in way)]
        for name, costs in usual.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--table", choices=TABLES, help="measure only this one")
    parser.add_argument("--everything", action="store_true", help="leave out none of the slowest steps")
    asked = parser.parse_args()
    names = [asked.table] if asked.table else TABLES
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    table(["Start-up", "Command"], [["`--help`", cost.of_command("--help")]])
    with ProcessPoolExecutor(min(2, len(os.sched_getaffinity(0))), get_context("spawn"), max_tasks_per_child=1) as pool:
        results = {name: pool.submit(rows_of, TABLES[name], asked.everything) for name in names}
        for name, rows in results.items():
            table([f"`{name}`", *HEADER], rows.result())


if __name__ == "__main__":
    main()
