"""Finds the loops among preprocessed tokens. With no macros left, a statement's first token tells its form."""

from dataclasses import dataclass

from aotc.diagnostics import Location
from aotc.slang.text import Unbalanced
from aotc.slang.tokens import Token

_OPENERS, _CLOSERS = ("(", "[", "{"), (")", "]", "}")
BEFORE_STATEMENT = (";", "{", "}", ")", "]", ":", "else", "do")
_KEYWORDS = ("if", "else", "for", "while", "do", "switch", "case", "return")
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
        self.words = [token.text for token in tokens] + [""]
        self.partners: dict[int, int] = {}  # of each bracket
        self._is_in_parentheses: list[bool] = []
        open_brackets: list[int] = []
        for at, word in enumerate(self.words):
            self._is_in_parentheses.append(bool(open_brackets) and self.words[open_brackets[-1]] != "{")
            if word in _OPENERS:
                open_brackets.append(at)
            elif word in _CLOSERS and open_brackets:
                opener = open_brackets.pop()
                self.partners |= {opener: at, at: opener}

    def loops(self) -> list[LoopStatement]:
        """Outer ones come first."""
        loops, tails = [], set[int]()
        for at, token in enumerate(self._tokens):
            if token.text not in ("for", "while", "do") or at in tails or self.words[at - 1] in ("$", "."):
                continue
            if token.text == "do":
                tail = self.end(at + 1)
                if self.words[tail] != "while":  # `do` also starts a block that has a `catch`
                    continue
                tails.add(tail)
            loops.append(self._loop(at))
        return loops

    def _loop(self, at: int) -> LoopStatement:
        keyword, end, nothing = self.words[at], self.end(at), range(0)
        opener = self.end(at + 1) + 1 if keyword == "do" else at + 1
        closer = self.after(opener) - 1
        initialiser, condition, step = nothing, range(opener + 1, closer), nothing
        if keyword == "for":
            first = self._past_semicolon(opener + 1)
            second = self._past_semicolon(first)
            initialiser, condition, step = range(opener + 1, first - 1), range(first, second - 1), range(second, closer)
        body = range(at + 1, opener - 1) if keyword == "do" else range(closer + 1, end)

        start, label, attributes = at, nothing, list[range]()
        while True:
            if self.words[start - 1] == "]":
                attributes.insert(0, range(self.after(start - 1) - 1, start))
                start = attributes[0].start
            elif not label and self._is_label(start - 2) and self.words[start - 3] in BEFORE_STATEMENT:
                label = range(start - 2, start)
                start = label.start
            else:
                break
        location = self._tokens[attributes[0].start if attributes else at].location
        return LoopStatement(
            self._tokens[at], location, range(start, end), label, attributes, initialiser, condition, step, body
        )

    def may_start_here(self, at: int) -> bool:
        """Whether a statement that is neither a block nor led by a keyword may start at this token."""
        return at > 0 and self.words[at] not in _KEYWORDS and self._is_after_boundary(at)

    def _is_after_boundary(self, at: int) -> bool:
        if self._is_in_parentheses[at]:
            return False
        before = self.words[at - 1]
        if before == ")":
            return self.words[self.partners.get(at - 1, 0) - 1] in ("if", "for", "while")
        if before == ":":  # of a label or a case, and not of a choice
            start = next(place for place in reversed(range(at)) if place == 0 or self.words[place] in (";", "{", "}"))
            return "?" not in self.words[start:at]
        return before in BEFORE_STATEMENT and before != "]"

    def start(self, at: int) -> int:
        """Of the innermost statement that holds this token, after its labels and before its attributes."""
        while not self._is_after_boundary(at):
            at = self.partners[at - 1] if self.words[at - 1] in (")", "]") else at - 1
        return at

    def items(self, bracket: int) -> list[range]:
        """What the commas inside it separate."""
        items, start, at, closer = [], bracket + 1, bracket + 1, self.after(bracket) - 1
        while at < closer:
            if self.words[at] == ",":
                items.append(range(start, at))
                start = at + 1
            at = self.after(at) if self.words[at] in _OPENERS else at + 1
        return [*items, range(start, closer)] if start < closer else items

    def _is_label(self, at: int) -> bool:
        return self.words[at].isidentifier() and self.words[at] != "default" and self.words[at + 1] == ":"

    def after(self, bracket: int) -> int:
        """Just past its partner."""
        if bracket not in self.partners:
            raise Unbalanced
        return self.partners[bracket] + 1

    def _past_semicolon(self, at: int) -> int:
        while self.words[at] != ";":
            if self.words[at] in ("", *_CLOSERS):
                raise Unbalanced
            at = self.after(at) if self.words[at] in _OPENERS else at + 1
        return at + 1

    def end(self, at: int) -> int:
        """Just past the statement that starts here."""
        word = self.words[at]
        if word == "{":
            return self.after(at)
        if word == "[":
            return self.end(self.after(at))
        if word in ("defer", "$", "__target_switch", "__stage_switch"):
            return self.end(at + 1)
        if word in ("for", "while", "switch", "if"):
            end = self.end(self.after(at + 1))
            return self.end(end + 1) if word == "if" and self.words[end] == "else" else end
        if word == "do":
            end = self.end(at + 1)
            if self.words[end] == "while":
                return self._past_semicolon(end)
            while self.words[end] == "catch":
                end = self.end(self.after(end + 1) if self.words[end + 1] == "(" else end + 1)
            return end
        return self.end(at + 2) if word and self._is_label(at) else self._past_semicolon(at)
