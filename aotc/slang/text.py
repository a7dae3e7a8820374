"""Just enough reading of Slang source to find brackets and attributes in it."""

import re

_COMMENT_OR_STRING = re.compile(r'//[^\n]*|/\*.*?\*/|"(?:[^"\\\n]|\\.)*"', re.DOTALL)
_BRACKET = re.compile(r"[(\[{}\])]")
_SPACE = re.compile(r"\s*")

Edit = tuple[int, int, str]  # replaces the text from a start to an end


class Unbalanced(Exception):
    """The text ends inside a bracket, or closes one that it never opened."""


def code_only(source: str) -> str:
    """The source with comments and strings blanked, so that every position stays the same."""
    return _COMMENT_OR_STRING.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), source)


def apply_edits(source: str, edits: list[Edit]) -> str:
    """Edits at one position keep their order."""
    pieces, at = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[0]):
        pieces += [source[at:start], text]
        at = end
    return "".join([*pieces, source[at:]])


def skip_space(code: str, at: int) -> int:
    return _SPACE.match(code, at).end()  # type: ignore[union-attr]


def bracket_end(code: str, at: int) -> int:
    """Just past the bracket that closes the one at or after `at`."""
    depth = 0
    for found in _BRACKET.finditer(code, at):
        depth += (found[0] in "([{") - (found[0] in ")]}")
        if depth < 0:
            break
        if depth == 0:
            return found.end()
    raise Unbalanced


def skip_attributes(code: str, at: int) -> int:
    while code.startswith("[", at := skip_space(code, at)):
        at = bracket_end(code, at)
    return at
