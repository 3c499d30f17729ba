"""Findings reach scripts as values, and name options in the caller's own spelling."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import typer

import codedlight as cl
from codedlight.app.cli import app
from codedlight.app.spelling import for_commands
from codedlight.cameras.registry import load_bench
from codedlight.errors import CaptureError, DeviceError, InputError
from codedlight.findings import merged_findings

ROOT = Path(__file__).parents[2]
LAYERS = ("pipeline", "cameras", "formats", "calibration", "reconstruction", "drivers", "config", "core")
LIBRARY = [path for layer in (*LAYERS, "app/report") for path in (ROOT / layer).rglob("*.py")]


def write_bench(**flaws):
    changes = {"region": {"size": 32, "pitch": 2}, "patterns": {"ratio": 1}, "simulation": {"flaws": flaws}}
    Path("bench.yaml").write_text(load_bench("sim-spc", changes).text)


def test_a_finding_has_a_remedy_or_says_that_none_is_needed():
    assert str(cl.Finding("lag", "corrected", "Late.")) == "Late. Nothing needs to be done."
    with pytest.raises(ValueError, match="needs a remedy"):
        cl.Finding("lag", "doubtful", "Late.")


def test_an_error_gives_its_two_parts_to_its_finding():
    error = DeviceError("The meter says 'a; b'", "check its cable")
    assert str(error) == "The meter says 'a; b'; check its cable."
    assert error.finding == cl.Finding("devices", "failed", "The meter says 'a; b'.", "Check its cable.")
    assert DeviceError("It is off; switch it on.").finding.seen == "It is off; switch it on."


def test_the_reason_for_a_stop_is_stored_until_the_run_is_resumed(cli):
    write_bench(lamp_deaths=[13], lag=1)
    with cl.Bench.open("bench.yaml") as bench, pytest.raises(CaptureError) as stopped:
        bench.capture("run.h5")
    reason = cl.Run.open("run.h5").header.stop_reason
    assert reason == stopped.value.finding
    assert (reason.code, reason.severity) == ("light-changed", "failed")
    result = cl.reconstruct("run.h5", solver="linear")
    assert [finding.code for finding in result.findings] == ["unfinished", "light-changed", "lag"]
    assert result.notes == tuple(map(str, result.findings))
    assert "Failed (light-changed): The light went" in cli("info", "run.h5")
    cli("report", "run.h5", "--solver", "linear", "--no-error-bars")
    assert re.search(r"light-changed.*lamp is dead.*Restore it", Path("report.html").read_text("utf-8"), re.DOTALL)

    write_bench(lag=1)
    cli("capture", "bench.yaml", "--resume")
    run = cl.Run.open("run.h5")
    assert (run.header.stop_reason, [finding.code for finding in run.findings]) == (None, ["lag"])


def test_check_as_json(cli):
    write_bench()
    assert json.loads(cli("check", "bench.yaml", "--json"))["ready"]
    write_bench(lag=1)
    status, printed = cli._run(["check", "bench.yaml", "--json"])
    outcome = json.loads(printed.out)
    (fault,) = [finding for finding in outcome["findings"] if finding["severity"] != "ok"]
    assert (status, outcome["ready"], fault["code"], fault["severity"]) == (1, False, "lag", "doubtful")


def test_info_and_reconstruct_as_json(cli):
    write_bench(lag=1)
    cli("calibrate", "bench.yaml")
    cli("capture", "bench.yaml", "--calibration", "calibration.h5")
    info = json.loads(cli("info", "run.h5", "--json"))
    assert (info["complete"], info["patterns"]["count"], info["findings"][0]["code"]) == (True, 1024, "lag")
    assert info["calibration"] == json.loads(cli("info", "calibration.h5", "--json"))

    status, printed = cli._run(["reconstruct", "run.h5", "absent.h5", "--solver", "linear", "--json"])
    done, failed = json.loads(printed.out)
    assert (status, done["files"], done["error"], done["findings"]) == (1, ["run-image.png"], None, info["findings"])
    assert "no run file" in failed["error"]
    assert failed["findings"][0]["code"] == "input"


def test_json_has_no_nan_and_a_path_keeps_its_letters(cli):
    cl.Calibration("spc", {}, {"held_out_error": np.nan}).save("a`b=c`.h5")
    assert json.loads(cli("info", "a`b=c`.h5", "--json"))["quality"] == {"held_out_error": None}
    assert cli.fails("init", "-o", "a`b=c`.h5").startswith("a`b=c`.h5 exists already")


def test_frames_are_merged_without_losing_a_finding():
    first, second, third = (cl.Finding("warm-up", "corrected", seen) for seen in "abc")
    doubt = cl.Finding("warm-up", "doubtful", "d", "Wait.")
    assert merged_findings([[first, second], [third, doubt]]) == (first, second, doubt)


def test_a_recovery_that_failed_is_not_called_corrected(cli):
    write_bench(dmd_resets=list(range(12, 60)))
    assert "did not help" in cli.fails("capture", "bench.yaml")
    assert [finding.code for finding in cl.Run.open("run.h5").findings] == ["unfinished", "devices"]


def test_each_caller_is_told_its_own_names_for_options(cli):
    np.savetxt("y.txt", np.arange(8))
    with pytest.raises(InputError, match=r"`count_from=` applies .* add `pattern_column=`"):
        cl.import_file("y.txt", "run.h5", patterns="raster", size=4, count_from=1)
    told = cli.fails("import", "y.txt", "--patterns", "raster", "--size", 4, "--count-from", 1)
    assert re.match(r"--count-from applies .* add --pattern-column\.", told)
    assert for_commands("`pairs=True` or `meaning='masks'`; `timing.samples: 4`") == (
        "--pairs or --meaning masks; `timing.samples: 4`"
    )


def test_the_library_names_only_options_that_exist_and_never_as_flags():
    flags = {flag for each in typer.main.get_command(app).commands.values() for one in each.params for flag in one.opts}
    for path in LIBRARY:
        text = path.read_text("utf-8")
        assert re.findall(r"(?<![-\w])--[a-z]+", text) == [], path
        for option in re.findall(r"(?<!`)`[a-z_]+=[^`]*`(?!`)", text):
            assert for_commands(option).split()[0] in flags, (path, option)


def test_the_manual_lists_every_code():
    source = "".join(path.read_text("utf-8") for path in LIBRARY)
    codes = set(re.findall(r'(?:Finding\(|judged\(|\bcode ?= ?)\s*"([a-z-]+)"', source))
    assert codes == set(re.findall(r"`([a-z-]+)`", "".join(_first_cells(ROOT / "docs/reference/findings.md"))))


def _first_cells(page):
    return [line.split("|")[1] for line in page.read_text("utf-8").partition("## Codes")[2].splitlines() if "|" in line]
