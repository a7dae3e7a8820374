"""Finds the comment above a Slang function, which the loaders show as its documentation."""

import re
import textwrap
from functools import lru_cache
from pathlib import Path

from aotc.diagnostics import Location
from aotc.files import read_file, source_text
from aotc.slang.text import code_only

_STRING_OR_COMMENT = re.compile(r'"(?:[^"\\\n]|\\.)*"|(//[^\n]*|/\*.*?\*/)', re.DOTALL)
_ENDS_DECLARATION = re.compile(r"[;{}]|^\s*#")
_RULE = re.compile(r"([-=*/_#~+])\1{3,}")
# Control characters, line separators, and the marks that reorder text, which compilers warn of.
_UNSEEN = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ufeff]")


def read_source(path: Path) -> str:
    """Empty unless it is a file of text."""
    return (source_text(read_file(path)[1] or b"") or "").encode("latin-1").decode(errors="replace")


def comment_above(function: Location) -> str | None:
    """The comments that touch the declaration or its attributes, without their markers."""
    try:
        status = (path := Path(function.file)).stat()
        code, comments = _read(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError:  # #line can name any file
        return None
    found: list[str] = []
    line = function.line - 2 if function.line <= len(code) else -1
    while line >= 0 and not _ENDS_DECLARATION.search(code[line]):
        if line in comments:
            line, text = comments[line]
            found.append(text)
        elif not code[line].strip():
            break
        line -= 1
    lines = [each.rstrip() for each in "\n".join(reversed(found)).split("\n") if not _RULE.fullmatch(each.strip())]
    return textwrap.dedent("\n".join(lines)).strip("\n") or None


@lru_cache(maxsize=64)
def _read(path: Path, *version: int) -> tuple[list[str], dict[int, tuple[int, str]]]:
    """The lines of code; and by its last line, the first line and the text of each comment that starts a line."""
    source = read_source(path)
    comments, line, at = {}, 0, 0
    for found in _STRING_OR_COMMENT.finditer(source):
        line, at = line + source.count("\n", at, found.start()), found.start()
        if found[1] and not source[source.rfind("\n", 0, at) + 1 : at].strip():
            comments[line + found[1].count("\n")] = (line, _text(_UNSEEN.sub(" ", found[1].expandtabs(4))))
    return code_only(source).split("\n"), comments


def _text(comment: str) -> str:
    if comment.startswith("//"):
        return re.sub(r"^/+!? ?", "", comment)
    first, *rest = comment[2:-2].lstrip("*!").rstrip("*").split("\n")
    if all(each.lstrip().startswith("*") or not each.strip() for each in rest):
        rest = [each.lstrip()[1:] for each in rest]
    return "\n".join([first.strip(), textwrap.dedent("\n".join(rest))]).strip("\n")
