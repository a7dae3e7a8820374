"""Splits a source into its top-level pieces, and tells which of them act only through their name.

Such a piece can be left out of a compilation that never mentions the name. Whatever is in doubt has no name here.
"""

import re
from dataclasses import dataclass

from aotc.slang.text import code_only

_DIRECTIVE = r"^[ \t]*#(?:.*\\\n)*.*"
_TOKEN = re.compile(rf"{_DIRECTIVE}|[(\[{{}}\]);]", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_NOT_SPACE = re.compile(r"\S")
_INNERMOST = re.compile(r"\([^()\[\]{}]*\)|\[[^()\[\]{}]*\]|\{[^()\[\]{}]*\}")
_SEMICOLON = re.compile(r"\s*;")
# Pasted tokens hide names, and the others hide brackets, or make a piece depend on where it is.
_UNREADABLE_CODE = re.compile(r"##|['\"]|\\(?!\n)|\w\\\n\w|__LINE__|__COUNTER__|createDynamicObject")
_UNREADABLE_TEXT = re.compile(r'R"\w*\(|//.*\\\n')

_ATTRIBUTES = (
    "Differentiable|ForwardDifferentiable|BackwardDifferentiable|ForwardDerivative|BackwardDerivative|"
    "TreatAsDifferentiable|PreferRecompute|PreferCheckpoint|ForceInline|noinline|"
    "[nN]um[tT]hreads|[sS]hader|AutoPyBindCUDA|C(?:UDA|uda)Kernel"
)
_START = rf"(?:\[\s*(?:{_ATTRIBUTES})\s*(?:\([^()]*\)\s*)?\]\s*)*(?:(?:public|internal|inline|no_diff)\s+)*"
_GENERICS = r"(?:<[^(){};]*>\s*)?"
_TYPE = rf"(?!__|func\b|export\b|extern\b)[\w.]+\b\s*{_GENERICS}(?:\[\w*\]\s*)*"
_NAME = r"(?!operator\b|\w*Attribute\b)(?P<name>[A-Za-z]\w*)\s*"
# Each matches the part of a declaration in which a macro could change what is declared.
_DECLARATIONS = [
    re.compile(_START + pattern, re.ASCII)
    for pattern in (
        rf"struct\s+{_NAME}{_GENERICS}(?=\{{)",
        rf"(?:static\s+)?{_TYPE}{_NAME}{_GENERICS}(?=\()",
        rf"(?:static\s+const|groupshared)\s+{_TYPE}{_NAME}(?=[\[=;])[^;]*;\Z",
    )
]
_VISIBILITY = {"public", "internal", "private"}


@dataclass(frozen=True)
class Piece:
    start: int
    end: int
    line: int
    text: str
    words: frozenset[str]
    name: str | None = None
    head: frozenset[str] = frozenset()  # the name holds only if none of these is a macro


def words_in(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


def _outside_brackets(code: str) -> str:
    count = 1
    while count:
        code, count = _INNERMOST.subn("", code)
    return code


def is_plain_macro(body: str) -> bool:
    """Whether every use of it leaves the brackets around it as they were."""
    return not re.search(r"[(\[{}\])]", _outside_brackets(body)) and not _UNREADABLE_CODE.search(body)


def _declaration(code: str) -> re.Match[str] | None:
    if "#" in code:
        return None
    declared = next(filter(None, (pattern.match(code) for pattern in _DECLARATIONS)), None)
    declares_several = declared and declared[0].endswith(";") and "," in _outside_brackets(code[declared.end("name") :])
    return None if declares_several else declared


def _ends(code: str) -> list[int] | None:
    """Where each top-level piece ends. None unless that is so whichever way the preprocessor goes."""
    ends, depth, depths_at_if = [0], 0, []
    for token in _TOKEN.finditer(code):
        text = token[0]
        if "#" in text:
            directive = "".join(_WORD.findall(text)[:1])
            is_between = not _NOT_SPACE.search(code, ends[-1], token.start())
            if directive.startswith("if"):
                depths_at_if.append(depth)
            elif directive.startswith(("el", "endif")):
                if depths_at_if[-1:] != [depth]:
                    return None
                del depths_at_if[len(depths_at_if) - (directive == "endif") :]
            if directive == "line" or not is_plain_macro(text) or (directive == "include" and not is_between):
                return None
            ends += [token.end()] * is_between
            continue
        depth += (text in "([{") - (text in ")]}")
        if depth < 0:
            return None
        if depth == 0 and (text == ";" or (text == "}" and not _SEMICOLON.match(code, token.end()))):
            ends.append(token.end())
    return None if _NOT_SPACE.search(code, ends[-1]) else ends[1:]


def outline(source: str) -> list[Piece] | None:
    """None for a source that only Slang can read."""
    code = code_only(source)
    ends = None if _UNREADABLE_CODE.search(code) or _UNREADABLE_TEXT.search(source) else _ends(code)
    if ends is None:
        return None
    pieces, at, line, open_struct = [], 0, 1, set[str]()
    # Without a `module` line, the first `public` changes what all the other declarations mean.
    is_module = has_visibility = code.lstrip().startswith(("module ", "implementing "))
    for end in ends:
        own = code[at:end].lstrip()
        start, words = end - len(own), words_in(own)
        line += code.count("\n", at, start)
        declared = _declaration(own)
        sets_visibility = not has_visibility and not words.isdisjoint(_VISIBILITY)
        has_visibility = is_module if "#" in own else has_visibility or sets_visibility
        if declared and "import" not in words and not sets_visibility:
            pieces.append(Piece(start, end, line, source[start:end], words, declared["name"], words_in(declared[0])))
        else:
            pieces.append(Piece(start, end, line, source[start:end], words | open_struct))
        # As in `struct S { } s;`, what follows may use it without naming it.
        open_struct = {declared["name"]} if declared and "struct" in words and own.endswith("}") else set()
        at, line = end, line + own.count("\n")
    return pieces


def macro_names(source: str) -> list[str]:
    return re.findall(r"#[\s\\]*define[\s\\]+(\w+)", code_only(source)) if "define" in source else []
