"""Sends the operators and casts that mean something else in C++ than in Slang through cuda_corrections.cuh.

C++ leaves signed overflow, division by zero, long shifts and casts out of range undefined, and does narrow arithmetic
in `int`. This reads only what Slang emits, which has one statement a line and numbers every name.
"""

import re
from collections.abc import Callable

from aotc.slang.text import Edit, apply_edits, bracket_end, code_only

_NAME = r"(?:\w+_\d+|_S\d+)\b"
_NARROW_TYPE = r"\b(?:u?(?:char|short)[234]?|u?int(?:8|16)_t|__half_as_u?short|F16_asu?int)\b"
# With the prelude's functions that give one, but not a number in a subscript.
_SIGNED_TYPE = r"(?<!\[)\b(?:(?:int|longlong)[234]?|int(?:32|64)_t|I(?:32|64)_\w+|\w+_asint(?:64)?)\b"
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


def _corrected_line(line: str, is_narrow: bool, is_signed: bool, structs: set[str]) -> str:
    code = code_only(line)
    edits = [(cast.start(), cast.end(), f"aotc_cast<{cast[1]}>(") for cast in _CAST.finditer(code)]
    for cast in _LANE_CAST.finditer(code):
        edits += _wrapped(code, cast, f"aotc_cast<{cast[1]}>")
    operators = {
        found.end(): found[0]
        for found in _DIVISION_OR_SHIFT.finditer(code)
        if not (_SAFE_DIVISOR if found[0] in "/%" else _SAFE_COUNT).match(code, found.end())
    }
    if is_narrow or is_signed:
        binary = (found for found in _BINARY.finditer(code) if is_narrow or found[2] in "+-*")
        operators |= {found.end(): found[2] for found in binary if found[1] not in structs}
        for found in _UNARY.finditer(code):
            edits += _wrapped(code, found, "aotc_complement" if found[0] == "~" else "aotc_negate")
    # `a / b` becomes `a / AotcOperator() / b`, which groups as it did.
    edits += [(at, at, f" AotcOperator() {operator}") for at, operator in operators.items()]
    return apply_edits(line, sorted(edits))


def _lines_with(type_: str, emitted: str) -> Callable[[str], bool]:
    """Tells whether a line mentions such a type, or a name that is declared with one."""
    names = set(re.findall(rf"{type_}(?:[\s*&>]|, \d+)+({_NAME})", emitted))
    return lambda line: bool(re.search(type_, line)) or not names.isdisjoint(re.findall(_NAME, line))


def correct_operators(emitted: str) -> str:
    structs = set(re.findall(r"^struct (\w+)", emitted, re.MULTILINE))
    is_narrow, is_signed = _lines_with(_NARROW_TYPE, emitted), _lines_with(_SIGNED_TYPE, emitted)
    return "\n".join(
        line if line.startswith("#") else _corrected_line(line, is_narrow(line), is_signed(line), structs)
        for line in emitted.split("\n")
    )
