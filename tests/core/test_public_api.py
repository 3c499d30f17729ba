"""Every public name is documented and typed, and every object prints as a short summary."""

import inspect
import re
from typing import get_args

import numpy as np
import pytest
import typer

import codedlight as cl
from codedlight import cameras
from codedlight.app.cli import app
from codedlight.config.import_options import ImportOptions
from codedlight.reconstruction import names, solve
from codedlight.reconstruction.jots import solve as jot_solve

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (cl, cl.operators, cl.patterns, cameras)
    for name in module.__all__
    if inspect.isclass(getattr(module, name)) or inspect.isfunction(getattr(module, name))
}
USERS_CLASSES = (cl.Bench, cl.Run, cl.Calibration, cl.InverseProblem, cl.Driver, cl.operators.Jots)
CALLS = {name: each for name, each in PUBLIC.items() if name.count(".") == 1 and inspect.isfunction(each)}
CALLS |= {name: each for name, each in PUBLIC.items() if ".operators." in name}
CALLS |= {
    f"{owner.__name__}.{name}": method
    for owner in USERS_CLASSES
    for name, method in inspect.getmembers(owner, callable)
    if not name.startswith("_") and not name.endswith("tree") and name not in ("require_bench", "finish")
}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring(name):
    assert not inspect.getdoc(PUBLIC[name]).startswith(PUBLIC[name].__name__ + "(")  # as a dataclass makes one up


@pytest.mark.parametrize("name", CALLS)
def test_a_call_gives_its_parameters_and_their_types(name):
    signature = inspect.signature(CALLS[name])
    for parameter in signature.parameters.values():
        if parameter.name != "self":
            assert re.search(rf"\b{parameter.name}\b", inspect.getdoc(CALLS[name])), parameter.name
            assert parameter.annotation is not parameter.empty
            assert str(parameter.annotation) not in ("Any", "typing.Any") or parameter.name == "options"
    assert str(signature.return_annotation) not in ("Any", "typing.Any")


@pytest.mark.parametrize("name", [name for name in CALLS if ".operators." in name])
def test_an_operator_has_its_formula(name):
    assert re.search(r"``[^`]*[=(][^`]*``", inspect.getdoc(CALLS[name]))


def test_an_import_has_the_same_options_everywhere():
    function = inspect.signature(cl.import_file).parameters
    command = {parameter.name for parameter in typer.main.get_command(app).commands["import"].params}
    assert (
        function.keys() - {"path", "output"}
        == ImportOptions.model_fields.keys()
        == command - {"file", "output", "plugin"}
    )
    assert all(function[name].default == field.default for name, field in ImportOptions.model_fields.items())


def test_the_solvers_names_are_those_of_their_tables():
    assert (names.LINEAR.names, names.JOTS.names) == (tuple(solve.SOLVERS), tuple(jot_solve.SOLVERS))
    assert set(get_args(names.SolverName)) == {"auto", *names.LINEAR.names, *names.JOTS.names}


@pytest.mark.parametrize(
    ("preset", "changes"),
    [("sim-spc", {"region": {"size": 8, "pitch": 8}}), ("sim-binary", {"detector": {"rows": 40, "columns": 40}})],
)
def test_objects_print_as_one_short_line(tmp_path, monkeypatch, preset, changes):
    monkeypatch.chdir(tmp_path)
    with cl.Bench.open(preset, changes) as bench:
        run = bench.capture("run.h5", bench.calibrate())
    problem = cl.pose(run)
    header = run.header
    objects = [bench, bench.kind, bench.camera, bench.detector, bench.virtual, run, run.table(), header]
    objects += [header.calibration, header.patterns, header.channels, problem, problem.operator, cl.reconstruct(run)]
    objects += [cl.ChannelAxis("spectral", np.arange(400, 700))]
    for text in map(repr, filter(None, objects)):
        assert re.fullmatch(r"<.{8,170}>", text), text
        assert " object at " not in text
