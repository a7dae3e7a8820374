"""Sends the operators and casts that mean something else in C++ than in Slang through cuda_corrections.cuh.

C++ leaves division by zero, long shifts and casts out of range undefined, and does narrow arithmetic in `int`.
This reads only what Slang emits, which has one statement a line and numbers every name.
"""

import re

from aotc.slang.text import Edit, apply_edits, bracket_end, code_only

_NAME = r"(?:\w+_\d+|_S\d+)\b"
_NARROW_TYPE = r"\b(?:u?(?:char|short)[234]?|u?int(?:8|16)_t|__half_as_u?short|F16_asu?int)\b"
_NARROW_DECLARATION = re.compile(rf"{_NARROW_TYPE}(?:[\s*&>]|, \d+)+({_NAME})")
_INTEGER = r"(?:u?(?:char|short|int|longlong))"

_CAST = re.compile(rf"(?<![\w.])({_INTEGER})\((?!-?\d+U?\))")
_LANE_CAST = re.compile(rf"(?<=[( ])\(({_INTEGER})\)(?=[\w(])")
# Only the operators in bitfieldExtract and bitfieldInsert have no spaces.
_DIVISION_OR_SHIFT = re.compile(r"(?<= )(?:[/%]|<<|>>)(?= )|(?<=\))(?:<<|>>)(?=[\w(])")
# These operands are safe: a float or a positive divisor, and a count below 32.
_SAFE_DIVISOR = re.compile(r" (?:-?\d+\.|[1-9]\d*U|int\([1-9]\d*\))")
_SAFE_COUNT = re.compile(r" (?:(?:[12]?\d|3[01])U|int\((?:[12]?\d|3[01])\))(?! [-+*/%] )")
_BINARY = re.compile(rf"(?:[)\]]|\.\w+|\b\d+U|({_NAME})) ([-+*/%&|^]|<<|>>)(?= )")
_UNARY = re.compile(r"~|(?:(?<=\()|(?<=[-+*/%&|^<>=,?:] )|(?<=return ))- ")
_PREFIXES = re.compile(r"[-~!*& ]*")
_WORD = re.compile(r"(?:\.|->)?\w+(?:<[^()]*> ?(?=\()| (?=\())?")


def _operand_end(code: str, at: int) -> int:
    """Of the unary expression that starts there."""
    at = _PREFIXES.match(code, at).end()  # type: ignore[union-attr]
    while True:
        if code.startswith(("(", "["), at):
            at = bracket_end(code, at)
        elif word := _WORD.match(code, at):
            at = word.end()
        else:
            return at


def _wrapped(code: str, prefix: re.Match[str], call: str) -> list[Edit]:
    """A call in place of a prefix operator or a cast."""
    end = _operand_end(code, prefix.end())
    return [(prefix.start(), prefix.end(), f"{call}("), (end, end, ")")]


def _corrected_line(line: str, is_narrow: bool, structs: set[str]) -> str:
    code = code_only(line)
    edits = [(cast.start(), cast.end(), f"aotc_cast<{cast[1]}>(") for cast in _CAST.finditer(code)]
    for cast in _LANE_CAST.finditer(code):
        edits += _wrapped(code, cast, f"aotc_cast<{cast[1]}>")
    operators = {
        found.end(): found[0]
        for found in _DIVISION_OR_SHIFT.finditer(code)
        if not (_SAFE_DIVISOR if found[0] in "/%" else _SAFE_COUNT).match(code, found.end())
    }
    if is_narrow:
        operators |= {found.end(): found[2] for found in _BINARY.finditer(code) if found[1] not in structs}
        for found in _UNARY.finditer(code):
            edits += _wrapped(code, found, "aotc_complement" if found[0] == "~" else "aotc_negate")
    # `a / b` becomes `a / AotcOperator() / b`, which groups as it did.
    edits += [(at, at, f" AotcOperator() {operator}") for at, operator in operators.items()]
    return apply_edits(line, sorted(edits))


def correct_operators(emitted: str) -> str:
    structs = set(re.findall(r"^struct (\w+)", emitted, re.MULTILINE))
    narrow_names = set(_NARROW_DECLARATION.findall(emitted))

    def is_narrow(line: str) -> bool:
        return bool(re.search(_NARROW_TYPE, line)) or not narrow_names.isdisjoint(re.findall(_NAME, line))

    return "\n".join(
        line if line.startswith("#") else _corrected_line(line, is_narrow(line), structs)
        for line in emitted.split("\n")
    )
