"""Rewrites the loops that a kernel differentiates in reverse. They call importable/aotc_repairs.slang.

Slang keeps every turn of a loop in per-thread arrays, which is slow, and gives a wrong gradient when the loop runs
past its bound. So a small loop is unrolled, and any other counts its turns and reports an overrun.
"""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace

from aotc.slang.jobs import LoopEdit, TokenKey
from aotc.slang.statements import LoopStatement, Statements
from aotc.slang.tokens import Token

Part = str | range  # new text, or tokens of the source


def _replace_loops(tokens: list[Token], parts_of: Callable[[LoopStatement, Statements], Sequence[Part]]) -> list[Token]:
    statements = Statements(tokens)
    loops = {loop.whole.start: loop for loop in statements.loops()}
    result: list[Token] = []

    def copy(span: range, own: LoopStatement | None) -> None:
        at = span.start
        while at < span.stop:
            loop = loops.get(at)
            if not loop or loop is own:
                result.append(tokens[at])
                at += 1
                continue
            for part in parts_of(loop, statements):
                if isinstance(part, range):
                    copy(part, loop)
                else:
                    result.append(replace(tokens[at], text=part))
            at = loop.whole.stop

    copy(range(len(tokens)), None)
    return result


def mark_loops(tokens: list[Token], number_of: Callable[[Token], int]) -> list[Token]:
    """So that each can be recognised in Slang's IR."""

    def parts_of(loop: LoopStatement, _: Statements) -> Sequence[Part]:
        number = number_of(replace(loop.keyword, location=loop.location))
        return _around_body(loop, f"{{ aotc_loop({number});")

    return _replace_loops(tokens, parts_of)


def edit_loops(
    tokens: list[Token], edits: Mapping[TokenKey, LoopEdit], chain_breaks: Container[TokenKey]
) -> list[Token]:
    def parts_of(loop: LoopStatement, statements: Statements) -> Sequence[Part]:
        if loop.keyword.key in chain_breaks:
            return _around_body(loop, "{ if (aotc_always())")
        if not (edit := edits.get(loop.keyword.key)):
            return [loop.whole]
        if not edit.fault:
            keyword = max(part.stop for part in (loop.label, *loop.attributes, range(loop.whole.start)))
            return loop.label, "[ForceUnroll]", range(keyword, loop.whole.stop)
        stated = _stated_bound(loop, tokens, statements)
        return _guarded(loop, edit, stated if stated and edit.count is None else f"({edit.count or edit.bound})")

    return _replace_loops(tokens, parts_of)


def _around_body(loop: LoopStatement, opening: str) -> Sequence[Part]:
    return range(loop.whole.start, loop.body.start), opening, loop.body, "}", range(loop.body.stop, loop.whole.stop)


def _stated_bound(loop: LoopStatement, tokens: list[Token], statements: Statements) -> range | None:
    """With its brackets. Slang works out the bound of a loop between two constants by itself."""
    names = (at for attribute in loop.attributes for at in attribute if tokens[at].text == "MaxIters")
    return next((range(at + 1, statements.partners[at + 1] + 1) for at in names), None)


def _guarded(loop: LoopStatement, edit: LoopEdit, bound: Part) -> list[Part]:
    """Counts the turns that the loop completes; one that leaves by `break` is not among them."""
    turns = f"aotc_turns{loop.whole.start}"
    has_overrun: list[Part] = [f"({turns} > int", bound, ")"]
    turn: list[Part] = ["if", *has_overrun, "break;", loop.body]
    condition = loop.condition or "true"
    header: list[Part]
    if edit.has_plain_counters and loop.keyword.text != "do":
        header = [";", condition, ";", loop.step, ", " * bool(loop.step) + f"++{turns}"]
    else:
        # In reverse, Slang works a counter out from the number of the turn, and gets that wrong unless it has 32 bits
        # and starts at a constant. It keeps the values of one that might not change on every turn.
        header = [f";; ++{turns}"]
        step: list[Part] = [f"if ({turns} > 0)", loop.step, ";"]
        test: list[Part] = ["if (", condition, ") {} else break;"]
        is_tested = f"if ({turns} > 0)" * (loop.keyword.text == "do")
        turn = ["if (aotc_always()) {", *step * bool(loop.step), is_tested, "{", *test, "}", *turn, "}"]
    return [
        # Where a scalar comes straight out of a loop and meets a vector or a matrix, Slang takes it for zero.
        # Here it comes out of an `if`.
        "{ if (aotc_always()) {",
        loop.initialiser,
        f"; int {turns} = 0;",
        loop.label,
        # One turn more keeps Slang's arrays in bounds until the overrun is seen.
        *("[MaxIters(", bound, "+ 1)] for (", *header, ") {", *turn, "}"),
        *("if", *has_overrun, f"aotc_report({edit.fault});"),
        "} return {}; }" if edit.only_returns else "} }",
    ]
