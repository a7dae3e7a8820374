"""Runs the `aotc` command in this process, which spares each test the start of Python."""

import shlex
import sys

import pytest

from aotc.cli import main


class Command:
    def __init__(self, monkeypatch, capsys):
        self._monkeypatch, self._capsys = monkeypatch, capsys

    def _run(self, line):
        self._monkeypatch.setattr(sys, "argv", ["aotc", *shlex.split(line)])
        try:
            status = main()
        except SystemExit as stop:
            status = stop.code
        return status, "".join(self._capsys.readouterr()) + (status if isinstance(status, str) else "")

    def __call__(self, line):
        """What it printed."""
        status, output = self._run(line)
        assert status == 0, output
        return output

    def fails(self, line, *words):
        status, output = self._run(line)
        assert status != 0 and all(word in output for word in words), output


@pytest.fixture
def aotc(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Command(monkeypatch, capsys)
