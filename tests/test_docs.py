"""Runs the examples of the manual, each page's in order and in one empty folder.

| A fenced block | Is |
|---|---|
| Whose first line is a comment that starts with a file's name | Written to that file |
| `console` | Commands after `$ `, each followed by lines that it must print, in that order. `...` stands for any text. |
| `python`, with no file's name | Run, with each bundle under build/ on the module path |
| Any other | Left alone |
"""

import os
import re
import sys
from pathlib import Path

import pytest
from support import ROOT, run

PAGES = ["README.md", "docs/tutorial.md", "docs/commands.md"]

_BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_FILE_NAME = re.compile(r"(?:#|//) ([\w/]+\.(?:slang|yaml|py|cpp|txt))\b")


class Reader:
    """Does what a page says."""

    def __init__(self, folder):
        self.folder, self.runs = folder, 0
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment = os.environ | {
            "PATH": path,
            "XDG_CACHE_HOME": str(folder / ".cache"),
            "CMAKE_GENERATOR": "Ninja",
        }

    def run(self, *command, **settings):
        self.runs += 1
        return run(*command, cwd=self.folder, env=self.environment | settings)

    def follow(self, language, text):
        if named := _FILE_NAME.match(text):
            (self.folder / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / named[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            if (self.folder / "kernels.yaml").exists():
                self.run("aotc", "build")
            self.run(sys.executable, "-c", text, PYTHONPATH=os.pathsep.join(map(str, self.folder.glob("build/*"))))
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                self.type(*step.splitlines())

    def type(self, command, *expected):
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return
        output = self.run("bash", "-ec", command)
        lines = iter(output.splitlines())
        for line in expected:
            pattern = ".*".join(map(re.escape, line.split("...")))
            assert any(re.fullmatch(pattern, each) for each in lines), f"`{command}` lacks {line!r}:\n{output}"


@pytest.mark.parametrize("page", PAGES)
def test_the_examples_work(page, tmp_path):
    reader = Reader(tmp_path)
    for language, text in _BLOCK.findall((ROOT / page).read_text(encoding="utf-8")):
        reader.follow(language, text)
    assert reader.runs
