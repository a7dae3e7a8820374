"""Makes a store to part of a tensor's element into a store of the whole element.

Where the whole is reached through a getter and a setter, Slang cannot compile `y[i][k] = v`, and cannot differentiate
`y[i].x = v`. Only Slang knows where that is so, and elsewhere a wider store could race. So a statement is changed only
once it has failed, and then by one step at a time.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from aotc.slang.jobs import TokenKey
from aotc.slang.statements import Statements
from aotc.slang.tokens import Token

_UPDATES = frozenset("= += -= *= /= %= &= |= ^= <<= >>= ++ --".split())

_Steps = list[range]  # a name, and each member and subscript after it


class PartStores:
    def __init__(self, cuts: Iterable[tuple[TokenKey, int]] = ()) -> None:
        self.cuts = Counter(dict(cuts))  # by a statement's first token: how many steps lead from the whole to the part
        self._widenable: dict[TokenKey, TokenKey] = {}  # from any token of a statement to its first

    def widen(self, failures: Iterable[Token]) -> bool:
        """Makes the statements that hold these tokens store one step more. False if none of them can."""
        statements = {self._widenable[token.key] for token in failures if token.key in self._widenable}
        self.cuts.update(statements)
        if statements:
            self._widenable.clear()
        return bool(statements)

    def edit(self, tokens: list[Token]) -> list[Token]:
        statements, edited, at = Statements(tokens), list[Token](), 0
        while at < len(tokens):
            steps = _written_part(statements, at)
            if not steps:
                edited.append(tokens[at])
                at += 1
                continue
            first, statement = tokens[at], range(at, statements.end(at))
            cut = self.cuts[first.key]
            own = _rewritten(statements, tokens, statement, steps, cut) if cut else tokens[at : statement.stop]
            if cut < len(steps) - 2:
                self._widenable |= {token.key: first.key for token in own}
            edited += own
            at = statement.stop
        return edited


def _written_part(statements: Statements, at: int) -> _Steps | None:
    """Of a statement that updates one, or is a call that has just one among its arguments."""
    words = statements.words
    has_prefix = words[at] in ("++", "--")
    if not statements.may_start_here(at) or not words[at + has_prefix].isidentifier():
        return None
    steps = _steps(statements, at + has_prefix)
    after = steps[-1].stop
    parts = [steps] if has_prefix or words[after] in _UPDATES else []
    if words[after] == "(" and words[statements.after(after)] == ";":
        arguments = [
            (_steps(statements, each.start), each)
            for each in statements.items(after)
            if words[each.start].isidentifier()
        ]
        parts = [own for own, argument in arguments if own[-1].stop == argument.stop]
    parts = [each for each in parts if len(each) > 2]
    return parts[0] if len(parts) == 1 else None


def _steps(statements: Statements, name: int) -> _Steps:
    steps = [range(name, name + 1)]
    while (word := statements.words[at := steps[-1].stop]) in (".", "["):
        steps.append(range(at, at + 2 if word == "." else statements.after(at)))
    return steps


def _rewritten(statements: Statements, tokens: list[Token], statement: range, steps: _Steps, cut: int) -> list[Token]:
    """Each index is computed once. The whole is loaded after the statement has run, which may have changed it."""
    parts: list[str | range] = ["{"]
    texts = []
    for step in steps:
        indices = statements.items(step.start) if statements.words[step.start] == "[" else []
        names = [f"aotc_index{index.start - statement.start}" for index in indices]
        for name, index in zip(names, indices):
            parts += [f"let {name} =", index, ";"]
        texts.append(f"[ {' , '.join(names)} ]" if names else " ".join(statements.words[step.start : step.stop]))
    whole, rest = " ".join(texts[:-cut]), " ".join(texts[-cut:])
    parts += [f"var aotc_first = {whole} ; var aotc_part = aotc_first {rest} ;"]
    parts += [range(statement.start, steps[0].start), "aotc_part", range(steps[-1].stop, statement.stop)]
    parts += [f"var aotc_whole = {whole} ; aotc_whole {rest} = aotc_part ; {whole} = aotc_whole ; }}"]

    first, rewritten = tokens[statement.start], list[Token]()
    file, position, *place = first.key
    for part in parts:
        if isinstance(part, range):
            rewritten += tokens[part.start : part.stop]
            continue
        for word in part.split():  # later edits may single any of them out, so each gets a key of its own
            rewritten.append(replace(first, text=word, key=(f"{file} {place}", position, word, len(rewritten))))
    return rewritten
