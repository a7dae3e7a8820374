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
_UNREADABLE_CODE = re.compile(
    r"##|['\"\x80-\xff]|\\(?!\n)|[\w#/*](?:\\\n)+[\w#/*]|__LINE__|__COUNTER__|createDynamicObject"
)
_UNREADABLE_TEXT = re.compile(r'R"[^\s"]*\(|//.*\\\n|\*\\\n/')
_OPEN_COMMENT = re.compile(r"/\*(?:(?!\*/).)*\Z", re.DOTALL)
_VISIBILITY = "public", "internal", "private"
_MODIFIER = re.compile(rf"\b(?:{'|'.join(_VISIBILITY)})\s+\w")  # and not a variable of such a name
# Wherever in a piece one of these stands, it acts on what is outside.
_OUTREACHING = frozenset(
    """import __import __include export __export extension __extension
    ForwardDerivativeOf BackwardDerivativeOf PrimalSubstituteOf""".split()
)

_ATTRIBUTES = (
    "Differentiable|ForwardDifferentiable|BackwardDifferentiable|ForwardDerivative|BackwardDerivative|"
    "TreatAsDifferentiable|PreferRecompute|PreferCheckpoint|ForceInline|noinline|"
    "[nN]um[tT]hreads|[sS]hader|AutoPyBindCUDA|C(?:UDA|uda)Kernel"
)
_START = rf"(?:\[\s*(?:{_ATTRIBUTES})\s*(?:\([^()]*\)\s*)?\]\s*)*(?:(?:public|internal|inline|no_diff)\s+)*"
_GENERICS = r"(?:<(?:[^(){};<>]|<(?:[^(){};<>]|<[^(){};<>]*>)*>)*>\s*)?"
_TYPE = rf"(?!__|(?:func|extern|struct|enum|typedef)\b)[\w.]+\b\s*{_GENERICS}(?:\[\w*\]\s*)*"
_NAME = r"(?!operator\b|\w*Attribute\b)(?P<name>[A-Za-z]\w*)\s*"
# Each is a declaration up to its name, and all that may follow outside brackets, so that it declares no second name.
_DECLARATIONS = [
    (re.compile(_START + head), re.compile(tail))
    for head, tail in (
        (rf"struct\s+{_NAME}{_GENERICS}(?=\{{)", r"\s*;?"),
        (rf"(?:static\s+)?{_TYPE}{_NAME}{_GENERICS}(?=\()", r"\s*(?::\s*\w+\s*|where\b[^;]*)?;?"),
        (rf"(?:static\s+const|groupshared)\s+{_TYPE}{_NAME}(?=[\[=;])", r"[^,;]*;"),
    )
]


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
    """Whether every use of it leaves the brackets around it as they were, and hides nothing that reaches further."""
    return not (
        re.search(r"[(\[{}\])]", _outside_brackets(body))
        or _UNREADABLE_CODE.search(body)
        or words_in(body) & {*_OUTREACHING, *_VISIBILITY}
    )


def _declaration(code: str) -> tuple[str, frozenset[str]] | None:
    """The one name that it declares, and the words by which a macro could change that."""
    for head, tail in _DECLARATIONS:
        if declared := head.match(code):
            rest = _outside_brackets(code[declared.end() :])
            return (declared["name"], words_in(f"{declared[0]} {rest}")) if tail.fullmatch(rest) else None
    return None


def _ends(source: str, code: str) -> list[int] | None:
    """Where each top-level piece ends. None unless that is so whichever way the preprocessor goes."""
    ends, depth = [0], 0
    branches: list[tuple[int, bool]] = []  # of each open #if: the depth, and whether all branches began between pieces
    for token in _TOKEN.finditer(code):
        text = token[0]
        if "#" in text:
            directive = "".join(_WORD.findall(text)[:1])
            is_between = not _NOT_SPACE.search(code, ends[-1], token.start())
            # An attribute ahead of the #if, or in an earlier branch, must not pass to a piece that follows.
            fitting = (depth, True), (depth, is_between)
            if directive.startswith(("el", "endif")) and (not branches or branches.pop() not in fitting):
                return None
            if directive.startswith(("if", "el")):
                branches.append((depth, is_between))
            if (
                directive == "line"
                or (directive == "include" and not is_between)
                or not is_plain_macro(text)
                or _OPEN_COMMENT.search(source, *token.span())
            ):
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
    ends = None if _UNREADABLE_CODE.search(code) or _UNREADABLE_TEXT.search(source) else _ends(source, code)
    if ends is None:
        return None
    pieces, at, line, open_struct = [], 0, 1, set[str]()
    # Without a `module` line, the first `public` changes what all the other declarations mean.
    is_module = has_visibility = code.lstrip().startswith(("module ", "implementing "))
    for end in ends:
        own = code[at:end].lstrip()
        start, words = end - len(own), words_in(own)
        line += code.count("\n", at, start)
        sets_visibility = not has_visibility and not words.isdisjoint(_VISIBILITY)
        has_visibility = (
            is_module if "#" in own else has_visibility or (sets_visibility and bool(_MODIFIER.search(own)))
        )
        declared = None if "#" in own or words & _OUTREACHING or sets_visibility else _declaration(own)
        if declared:
            pieces.append(Piece(start, end, line, source[start:end], words, *declared))
        else:
            pieces.append(Piece(start, end, line, source[start:end], words | open_struct))
        # As in `struct S { } s;`, what follows may use it without naming it.
        open_struct = {declared[0]} if declared and "struct" in words and own.endswith("}") else set()
        at, line = end, line + own.count("\n")
    return pieces


def macro_names(source: str) -> list[str]:
    return re.findall(r"#[\s\\]*define[\s\\]+(\w+)", code_only(source)) if "define" in source else []
