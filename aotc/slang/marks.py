"""Marks a preprocessed source, so that places in Slang's IR can be traced back to its tokens."""

from dataclasses import replace

from aotc.diagnostics import Diagnostic, Location
from aotc.slang.jobs import TokenKey
from aotc.slang.loops import mark_loops
from aotc.slang.own_derivatives import with_own_built_ins
from aotc.slang.statements import BEFORE_OPERAND, Statements
from aotc.slang.tokens import Token, with_texts


class Marker:
    """Gives each token a line of its own, in a file with a made-up name. Loops and some subscripts get a number too."""

    def __init__(self) -> None:
        self.files: dict[str, list[Token]] = {}  # by their made-up names
        self.numbered: list[Token] = []
        self.subscripts: set[TokenKey] = set()  # the opening brackets to number

    def mark(self, tokens: list[Token]) -> list[Token]:
        statements, texts = Statements(tokens), dict[int, str]()
        for at, token in enumerate(tokens):
            if token.key in self.subscripts and _may_be_subscript(statements, at):
                texts |= {at: f"[ aotc_index ( {self._number_of(token)} ,", statements.partners[at]: ") ]"}
        name = f"aotc_file_{len(self.files)}"
        self.files[name] = with_own_built_ins(mark_loops(with_texts(tokens, texts), self._number_of))
        return [replace(token, location=Location(name, line)) for line, token in enumerate(self.files[name], 1)]

    def withdraw(self, messages: list[Diagnostic]) -> bool:
        """Takes back the numbers that Slang refused, as it does in an array's size. False if there were none."""
        refused = {
            token.key for each in messages if each.severity == "error" and (token := self._token_at(each.location))
        }
        is_progress = not self.subscripts.isdisjoint(refused)
        self.subscripts -= refused
        return is_progress

    def in_source(self, message: Diagnostic) -> Diagnostic:
        token = self._token_at(message.location)
        return replace(message, location=token.location) if token else message

    def _token_at(self, location: Location) -> Token | None:
        return next(iter(self.files.get(location.file, [])[location.line - 1 :]), None)

    def _number_of(self, token: Token) -> int:
        if token not in self.numbered:
            self.numbered.append(token)
        return self.numbered.index(token)


def _may_be_subscript(statements: Statements, at: int) -> bool:
    """Of one index. An array's size can look the same, and Slang then refuses the mark."""
    words, partners = statements.words, statements.partners
    if len(statements.items(at)) != 1 or words[at + 1] == "{":
        return False
    while words[at - 1] == "]":
        at = partners[at - 1]
    before, further = words[at - 1], words[at - 2]
    if before == ")":
        return words[partners[at - 1] - 1] not in ("if", "for", "while")
    is_declared = further.isidentifier() and further not in BEFORE_OPERAND
    return before.isidentifier() and before not in BEFORE_OPERAND and not is_declared
