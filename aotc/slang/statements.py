"""Finds the loops among preprocessed tokens. With no macros left, a statement's first token tells its form."""

from dataclasses import dataclass

from aotc.diagnostics import Location
from aotc.slang.text import Unbalanced
from aotc.slang.tokens import Token

_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
BEFORE_STATEMENT = (";", "{", "}", ")", "]", ":", "else", "do")
BEFORE_OPERAND = ("return", "else", "do", "case", "no_diff", "try")  # any other name before one declares it


@dataclass(frozen=True)
class LoopStatement:
    """Its parts, as ranges of tokens. Those that it lacks are empty."""

    keyword: Token
    location: Location
    whole: range
    label: range
    attributes: list[range]  # each with its brackets
    initialiser: range
    condition: range
    step: range
    body: range


class Statements:
    """Raises Unbalanced where the tokens are not a program."""

    def __init__(self, tokens: list[Token]) -> None:
        self._tokens = tokens
        self._words = [token.text for token in tokens] + [""]
        self.partners: dict[int, int] = {}  # of each bracket
        open_brackets = []
        for at, word in enumerate(self._words):
            if word in _OPENERS:
                open_brackets.append(at)
            elif word in _CLOSERS and open_brackets:
                opener = open_brackets.pop()
                self.partners |= {opener: at, at: opener}

    def loops(self) -> list[LoopStatement]:
        """Outer ones come first."""
        loops, tails = [], set[int]()
        for at, token in enumerate(self._tokens):
            if token.text not in ("for", "while", "do") or at in tails or self._words[at - 1] in ("$", "."):
                continue
            if token.text == "do":
                tail = self.end(at + 1)
                if self._words[tail] != "while":  # `do` also starts a block that has a `catch`
                    continue
                tails.add(tail)
            loops.append(self._loop(at))
        return loops

    def _loop(self, at: int) -> LoopStatement:
        keyword, end, nothing = self._words[at], self.end(at), range(0)
        opener = self.end(at + 1) + 1 if keyword == "do" else at + 1
        closer = self._after(opener) - 1
        initialiser, condition, step = nothing, range(opener + 1, closer), nothing
        if keyword == "for":
            first = self._past_semicolon(opener + 1)
            second = self._past_semicolon(first)
            initialiser, condition, step = range(opener + 1, first - 1), range(first, second - 1), range(second, closer)
        body = range(at + 1, opener - 1) if keyword == "do" else range(closer + 1, end)

        start, label, attributes = at, nothing, list[range]()
        while True:
            if self._words[start - 1] == "]":
                attributes.insert(0, range(self._after(start - 1) - 1, start))
                start = attributes[0].start
            elif not label and self._is_label(start - 2) and self._words[start - 3] in BEFORE_STATEMENT:
                label = range(start - 2, start)
                start = label.start
            else:
                break
        location = self._tokens[attributes[0].start if attributes else at].location
        return LoopStatement(
            self._tokens[at], location, range(start, end), label, attributes, initialiser, condition, step, body
        )

    def _is_label(self, at: int) -> bool:
        return self._words[at].isidentifier() and self._words[at] != "default" and self._words[at + 1] == ":"

    def _after(self, bracket: int) -> int:
        """Just past its partner."""
        if bracket not in self.partners:
            raise Unbalanced
        return self.partners[bracket] + 1

    def _past_semicolon(self, at: int) -> int:
        while self._words[at] != ";":
            if self._words[at] in ("", *_CLOSERS):
                raise Unbalanced
            at = self._after(at) if self._words[at] in _OPENERS else at + 1
        return at + 1

    def end(self, at: int) -> int:
        """Just past the statement that starts here."""
        word = self._words[at]
        if word == "{":
            return self._after(at)
        if word == "[":
            return self.end(self._after(at))
        if word in ("defer", "$", "__target_switch", "__stage_switch"):
            return self.end(at + 1)
        if word in ("for", "while", "switch", "if"):
            end = self.end(self._after(at + 1))
            return self.end(end + 1) if word == "if" and self._words[end] == "else" else end
        if word == "do":
            end = self.end(at + 1)
            if self._words[end] == "while":
                return self._past_semicolon(end)
            while self._words[end] == "catch":
                end = self.end(self._after(end + 1) if self._words[end + 1] == "(" else end + 1)
            return end
        return self.end(at + 2) if word and self._is_label(at) else self._past_semicolon(at)
