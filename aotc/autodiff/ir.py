"""A module of Slang's IR, read from its disassembly.

This is the IR as the front end leaves it: typed and in SSA form, with generics not yet specialised.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[(),:]|[^\s(),:]+')
_DEFINITION = re.compile(r"(\w+) +(%\w+)(?:\t: (.*?))?(?:\t= (.*)|\):|[,;(:])?$")


class Term(NamedTuple):
    """An operation with its operands, or with none a name such as `%x`, a literal or a type."""

    op: str
    operands: tuple["Term", ...] = ()


NOTHING = Term("")


@lru_cache(maxsize=1 << 16)
def parse_term(text: str) -> Term:
    """A call's first operand is what it calls. A literal's only operand is its type."""
    tokens = ["", *reversed(_TOKEN.findall(text))]

    def operands() -> tuple[Term, ...]:
        found = []
        while tokens[-1] and tokens.pop() != ")":
            if tokens[-1] != ")":
                found.append(term())
        return tuple(found)

    def term() -> Term:
        op = tokens.pop() if tokens[-1] else ""
        if op == "call":
            callee = term()
            return Term(op, (callee, *operands()))
        if tokens[-1] == ":":
            tokens.pop()
            return Term(op, (term(),))
        if tokens[-1] == "(" and not op.startswith("%"):
            return Term(op, operands())
        return Term(op)

    return term()


def string_of(literal: Term) -> str:
    return literal.op[1:-1]


@dataclass(eq=False)
class Instruction:
    """Functions and generics hold blocks, which hold their parameters and then their other instructions."""

    kind: str  # "let", "param", "block", "func", "generic" and so on; empty for one that gives no value
    name: str
    type_text: str
    text: str
    decoration_texts: list[str]
    children: list["Instruction"] = field(default_factory=list)

    @cached_property
    def type(self) -> Term:
        return parse_term(self.type_text)

    @cached_property
    def value(self) -> Term:
        return parse_term(self.text)

    def decoration(self, name: str) -> Term | None:
        found = (text for text in self.decoration_texts if text.partition("(")[0] == name)
        return next(map(parse_term, found), None)

    def decoration_string(self, name: str) -> str:
        found = self.decoration(name)
        return string_of(found.operands[0]) if found else ""

    @cached_property
    def link_name(self) -> str:
        """What other modules know it by; empty if they cannot."""
        return self.decoration_string("export") or self.decoration_string("import")

    @property
    def source_name(self) -> str:
        return self.decoration_string("nameHint")

    @cached_property
    def parameters(self) -> list["Instruction"]:
        """Of a block, or of the first block of a function or generic."""
        if self.kind != "block":
            return self.children[0].parameters if self.children else []
        return [child for child in self.children if child.kind == "param"]

    def body(self) -> Iterator["Instruction"]:
        for block in self.children:
            yield from block.children


class Module:
    def __init__(self, disassembly: str) -> None:
        self.definitions: dict[str, Instruction] = {}  # names are unique in a module
        self.exports: dict[str, Instruction] = {}
        self._annotation_texts: list[str] = []
        self._read(disassembly)

    def _read(self, disassembly: str) -> None:
        last = Instruction("module", "", "", "", [])
        parents, decorations = [last], list[str]()
        for line in filter(None, map(str.strip, disassembly.split("\n"))):
            if line.startswith("["):
                decorations.append(line[1:-1])
            elif line == "{":
                parents.append(last)
            elif line == "}":
                parents.pop()
            else:
                last, decorations = self._define(line, decorations), []
                siblings = parents[-1].children
                is_in_block = siblings and siblings[-1].kind == "block" and last.kind != "block"
                (siblings[-1].children if is_in_block else siblings).append(last)

    def _define(self, line: str, decorations: list[str]) -> Instruction:
        found = None if line.startswith("call ") else _DEFINITION.match(line)
        if not found:
            if line.startswith("Annotation("):
                self._annotation_texts.append(line)
            return Instruction("", "", "", line, decorations)
        instruction = Instruction(found[1], found[2], found[3] or "", found[4] or "", decorations)
        self.definitions[instruction.name] = instruction
        if any(text.startswith("export(") for text in decorations):
            self.exports[instruction.link_name] = instruction
        return instruction

    @cached_property
    def annotations(self) -> dict[tuple[Term, int], Term]:
        """What goes with a function or a type when it is differentiated, by Slang's AnnotationKind."""
        triples = (parse_term(text).operands for text in self._annotation_texts)
        return {(subject, int(kind.op)): value for subject, kind, value in triples}


@lru_cache(maxsize=8)
def read_module(disassembly: str) -> Module:
    """Every job of a worker has the module `aotc`, which is the largest."""
    return Module(disassembly)
