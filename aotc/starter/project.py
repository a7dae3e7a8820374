"""Writes the files of a new project, and says what to do next."""

import json
import os
import re
import shlex
import unicodedata
from contextlib import ExitStack
from pathlib import Path

from aotc.diagnostics import Diagnostic, Location, error_at
from aotc.driver.limits import Limits
from aotc.loaders.names import bundle_name_fault, bundle_name_warning
from aotc.resources import render
from aotc.spec.model import json_schema

SPEC, SCHEMA = "kernels.yaml", "kernels.schema.json"
_PROJECT = (SPEC, "kernels.slang", "main.py", "main.cpp", "CMakeLists.txt")


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"


def bundle_name(wanted: str) -> str:
    """One that every language can spell as it is."""
    letters = unicodedata.normalize("NFKD", wanted).encode("ascii", "ignore").decode()
    words = re.findall(r"[A-Za-z0-9]+", letters)
    name = "_".join(words if words and words[0][0].isalpha() else ["kernels", *words])[:60]
    return name + "_kernels" * bool(bundle_name_fault(name) or bundle_name_warning(name))


def start_project(folder: Path) -> str:
    name = bundle_name(folder.resolve().name)
    _refuse_to_overwrite(folder, *_PROJECT)
    written = _create(folder, {file: render(f"init/{file}", name=name) for file in _PROJECT})
    return _report(
        folder,
        written,
        "aotc build",
        f"aotc run build/{name} saxpy a=2 x=1,2,3 y=10",
        "python main.py",
        "cmake -B build/cpp-app && cmake --build build/cpp-app && build/cpp-app/app",
    )


def start_from_sources(
    folder: Path, sources: list[Path], include: list[Path], defines: list[str], limits: Limits
) -> tuple[str, list[Diagnostic]]:
    """What to print, and an error for each kernel that passed a limit."""
    from aotc.starter.draft import draft_spec

    _refuse_to_overwrite(folder, SPEC)
    name = bundle_name(sources[0].stem if len(sources) == 1 else folder.resolve().name)
    draft = draft_spec(name, sources, include, defines, limits)
    written = _create(folder, {SPEC: draft.text(folder)})
    steps = _report(folder, written, f"read {SPEC}, and check the lines that say so", "aotc build")
    return f"{draft.summary()}\n{steps}", draft.errors


def _refuse_to_overwrite(folder: Path, *names: str) -> None:
    for path in (folder / name for name in names):
        if os.path.lexists(path):
            raise error_at(
                Location(str(path)), "it exists, and init overwrites nothing; move it, or name another folder"
            )


def _create(folder: Path, files: dict[str, str]) -> list[str]:
    """All of them or none, and the schema unless it is there."""
    files = files if os.path.lexists(folder / SCHEMA) else files | {SCHEMA: schema_text()}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as undo:
            for name, text in files.items():
                with (folder / name).open("x", encoding="utf-8", newline="\n") as file:
                    undo.callback((folder / name).unlink)
                    file.write(text)
            undo.pop_all()
    except OSError as error:
        raise error_at(Location(str(error.filename or folder)), f"cannot write there: {error.strerror}") from None
    return list(files)


def _report(folder: Path, written: list[str], *steps: str) -> str:
    enter = [f"cd {shlex.quote(str(folder))}"] * (folder.resolve() != Path.cwd())
    return "\n  ".join([f"Wrote {', '.join(written)}. Next:", *enter, *steps])
