"""Size formulas: parsed as Python expressions, never run, and turned into the runtime's postfix terms."""

import ast
import operator
import re
import warnings
from collections.abc import Callable, Mapping

from aotc.diagnostics import Refusal, suggest
from aotc.manifest import Formula, Op, Term

MAX_LENGTH = 256
MAX_DEPTH = 30  # within the runtime's stack

_OPERATORS: dict[type[ast.AST], Op] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.FloorDiv: "floor_div",
}
_FUNCTIONS: dict[str, Op] = {"ceil_div": "ceil_div", "min": "min", "max": "max"}
_FOLD: dict[Op, Callable[[int, int], int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "floor_div": operator.floordiv,
    "ceil_div": lambda a, b: -(-a // b),
    "min": min,
    "max": max,
}
_GRAMMAR = "a formula takes whole numbers, names, + - * //, ceil_div(a, b), min and max"


def constant(value: int) -> Term:
    if abs(value) >= 1 << 63:
        raise Refusal("a number in it overflows 64 bits")
    return Term(op="constant", value=value)


def constant_value(formula: Formula) -> int | None:
    return formula.terms[0].value if [term.op for term in formula.terms] == ["constant"] else None


def parse_formula(text: str, names: Mapping[str, Term]) -> Formula:
    text = text.strip()
    if len(text) > MAX_LENGTH:
        raise Refusal(f"a formula may be up to {MAX_LENGTH} characters long")
    try:
        if text in names:
            return Formula(text=text, terms=(names[text],))
        if "#" in text or not text.isascii():
            raise SyntaxError
        with warnings.catch_warnings(action="error"):
            # A user's name may be one of Python's keywords.
            tree = ast.parse(re.sub(r"\b(?=[A-Za-z_])", "_", text), mode="eval").body
        return Formula(text=text, terms=tuple(_terms(tree, names, 0)))
    except (SyntaxError, ValueError, MemoryError, RecursionError):
        raise Refusal(f"cannot read the formula '{text}'; {_GRAMMAR}") from None
    except Refusal as refusal:
        raise Refusal(f"in the formula '{text}', {refusal}") from None


def evaluate(formula: Formula, read: Callable[[Term], int]) -> int:
    """`read` gives the value of a dimension or an argument."""
    stack: list[int] = []
    for term in formula.terms:
        if term.op in _FOLD:
            stack[-2:] = [_FOLD[term.op](*stack[-2:])]
        else:
            stack.append(term.value if term.op == "constant" else read(term))
    return stack[0]


def _name(node: ast.expr) -> str:
    return re.sub(r"\b_", "", ast.unparse(node))


def _apply(op: Op, left: list[Term], right: list[Term]) -> list[Term]:
    if op in ("floor_div", "ceil_div") and right == [constant(0)]:
        raise Refusal("a divisor is zero")
    if [term.op for term in left + right] == ["constant", "constant"]:
        return [constant(_FOLD[op](left[0].value, right[0].value))]
    return [*left, *right, Term(op=op)]


def _terms(node: ast.expr, names: Mapping[str, Term], depth: int) -> list[Term]:
    if depth > MAX_DEPTH:
        raise Refusal(f"terms nest more than {MAX_DEPTH} deep")

    def inner(child: ast.expr) -> list[Term]:
        return _terms(child, names, depth + 1)

    match node:
        case ast.Constant(value=int(value)) if not isinstance(value, bool):
            return [constant(value)]
        case ast.Name() | ast.Attribute() | ast.Subscript():
            if (name := _name(node)) not in names:
                raise Refusal(
                    f"'{name}' is not a shape name, an integer argument or a template value; {suggest(name, names)}"
                )
            return [names[name]]
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return _apply("subtract", [constant(0)], inner(operand))
        case ast.BinOp(op=ast.Div()):
            raise Refusal("'/' could round either way; use // or ceil_div(a, b)")
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
            return _apply(_OPERATORS[type(op)], inner(left), inner(right))
        case ast.Call(func=ast.Name() as called, args=[first, *rest], keywords=[]) if (
            name := _name(called)
        ) in _FUNCTIONS and rest:
            if name == "ceil_div" and len(rest) > 1:
                raise SyntaxError
            terms = inner(first)
            for argument in rest:
                terms = _apply(_FUNCTIONS[name], terms, inner(argument))
            return terms
    raise SyntaxError
