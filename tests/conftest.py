import os
from pathlib import Path

import pytest
from hypothesis import settings

from codedlight.app.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data."""
    if "CODEDLIGHT_DATA" not in os.environ:
        pytest.skip("CODEDLIGHT_DATA does not name the folder of third-party test data")
    return Path(os.environ["CODEDLIGHT_DATA"]).resolve()


class Commands:
    """Runs the command line in this process. A traceback fails the test."""

    def __init__(self, capsys):
        self._capsys = capsys

    def _run(self, arguments):
        self._capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return ended.value.code or 0, self._capsys.readouterr()

    def __call__(self, *arguments):
        """Return what a command that succeeds prints."""
        code, printed = self._run(arguments)
        assert code == 0, printed.err
        return printed.out + printed.err

    def fails(self, *arguments):
        """Return the one message of a command that fails."""
        code, printed = self._run(arguments)
        assert code != 0, printed.out
        assert printed.err.count("Error: ") == 1, printed.err
        return printed.err.partition("Error: ")[2].strip()


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """The command line, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return Commands(capsys)
