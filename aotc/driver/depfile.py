"""A rule in the syntax that Make, Ninja and CMake all read."""

import os
import re
from pathlib import Path

from aotc.diagnostics import Location, error_at
from aotc.files import read_file, replace_file

_RULE = re.compile(rb"(\w:)?/.*:( \\)?\r?\n")


def _escaped(path: Path) -> str:
    # Ninja drops `..` with the name before it, which is wrong after a symbolic link.
    whole = path.parent.resolve() / path.name if ".." in path.parts else path.absolute()
    drive, rest = os.path.splitdrive(whole.as_posix())
    if "\n" in rest:
        raise error_at(Location(str(path)), "a depfile cannot name a path with a line break in it; rename it")
    return drive + re.sub(r"(\\*)([ #:])", r"\1\1\\\2", rest).replace("$", "$$")


def write_depfile(path: Path, target: Path, prerequisites: list[Path]) -> None:
    names = dict.fromkeys(map(_escaped, prerequisites))
    content = os.fsencode(" \\\n  ".join([f"{_escaped(target)}:", *names]) + "\n")
    try:
        old = read_file(path)[1]
        if old == content:
            return
        if old and not _RULE.match(old):  # as after `--depfile kernels.yaml`
            raise error_at(Location(str(path)), "this file is no depfile of aotc's; give --depfile another name")
        if path.exists() and not path.is_file():  # such as /dev/stdout, which a rename would replace
            path.write_bytes(content)
        else:
            replace_file(path.resolve(), content)
    except OSError as error:
        raise error_at(Location(str(path)), f"cannot write the depfile: {error.strerror}") from None
