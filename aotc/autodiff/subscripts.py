"""The subscripts of a function that is differentiated in reverse.

Where two subscripts of one value have equal indices that are written differently, Slang keeps the gradient of only one.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, Program, plain_type
from aotc.autodiff.variables import ADDRESSES, Variables
from aotc.diagnostics import Location
from aotc.slang.jobs import TokenKey

MARK = "aotc_index"  # called with the subscript's number and its index


@dataclass(frozen=True)
class Subscript:
    """Of an array, vector or matrix that can hold a gradient."""

    instruction: Instruction
    container: Term  # its type
    index: Term
    number: int | None  # None if it has no mark
    is_only_read: bool
    location: Location | None


class Subscripts:
    def __init__(self, program: Program, function: Bound) -> None:
        self._program, self._function, self._variables = program, function, Variables(function)
        self._instructions = list(program.located(function))

    def written_diagonals(self) -> list[int | None]:
        """The marks of the run-time indices of a write that has several. Slang fails if two of them are one value."""
        numbers = []
        for instruction, _ in self._instructions:
            if instruction.value.op == "getElementPtr" and self._uses(instruction) != {"load"}:
                elements = [
                    each for each in self._variables.chain(Term(instruction.name)) if each.value.op == "getElementPtr"
                ]
                marks = [self._marked(each.value.operands[1]) for each in elements]
                varying = [number for number, index in marks if self._program.integer(index, self._function) is None]
                numbers += varying if len(varying) > 1 and self._function.is_differentiable(instruction.type) else []
        return numbers

    def aliases(self, repeated: set[Instruction], counters: set[Instruction]) -> list[Subscript]:
        """Those that may be of the same element as another.

        `repeated` holds the instructions in unrolled loops, and `counters` the values that unrolling makes constants.
        """
        by_container: dict[Term, list[Subscript]] = {}
        for instruction, location in self._instructions:
            if subscript := self._subscript(instruction, location):
                by_container.setdefault(subscript.container, []).extend([subscript] * (1 + (instruction in repeated)))
        return [
            subscript
            for own in by_container.values()
            if len(own) > 1 and not self._are_told_apart([each.index for each in own], counters)
            for subscript in own
        ]

    def joined_updates(self, aliases: list[Subscript]) -> Iterator[tuple[TokenKey, str]]:
        """Of `m[i].x += a; m[j].y += b;`, Slang reads both from the first value of `m`, and so makes them aliases."""
        statements = dict(self._program.statements(self._function))
        updates = [each for each in aliases if not each.is_only_read]
        for update in updates:
            users = self._variables.users(update.instruction)
            is_of_part = any(user.value.op in (*ADDRESSES, "swizzledStore") for user in users)
            name = self._variables.name_of(self._variables.chain(Term(update.instruction.name))[-1])
            is_one_of_several = sum(each.container == update.container for each in updates) > 1
            if is_of_part and is_one_of_several and name and (statement := statements[update.instruction]):
                yield statement.key, name

    def beyond_repair(self, aliases: list[Subscript], counters: set[Instruction]) -> list[Subscript]:
        """Reads that have no brackets to replace, such as `m._m01`, and may be of an element that another one is."""
        left = [each for each in aliases if each.number is None or not each.is_only_read]
        return [
            read
            for read in left
            if read.is_only_read
            and not self._are_told_apart([each.index for each in left if each.container == read.container], counters)
        ]

    def _are_told_apart(self, indices: list[Term], counters: set[Instruction]) -> bool:
        """Whether all become constants of one type."""
        types = {plain_type(self._function.type_of(index)) for index in indices}
        return len(types) == 1 and all(self._is_constant(index, counters) for index in indices)

    def _is_constant(self, term: Term, counters: set[Instruction]) -> bool:
        named = self._function.named(term)
        if named in counters or self._program.integer(term, self._function) is not None:
            return True
        if not named or named.value.op not in ("add", "sub", "mul", "div", "irem", "neg", "intCast"):
            return False
        return all(self._is_constant(operand, counters) for operand in named.value.operands)

    def _subscript(self, instruction: Instruction, location: Location | None) -> Subscript | None:
        function, (op, operands) = self._function, instruction.value
        if op not in ("getElement", "getElementPtr"):
            return None
        container = function.type_of(operands[0])
        if not function.is_differentiable(container) or function.says_no_diff(container):
            return None
        uses = self._uses(instruction) if op == "getElementPtr" else {"load"}
        if uses <= {"store", "swizzledStore"}:
            return None
        number, index = self._marked(operands[1])
        return Subscript(instruction, plain_type(container), index, number, uses == {"load"}, location)

    def _marked(self, index: Term) -> tuple[int | None, Term]:
        """The number in its mark, and the index without that."""
        inner = index
        while (named := self._function.named(inner)) and named.value.op == "intCast":
            inner = named.value.operands[0]
        if named and self._program.is_call_of(named, self._function, MARK):
            return int(named.value.operands[1].op), named.value.operands[2]
        return None, index

    def _uses(self, address: Instruction) -> set[str]:
        """What is done with it, or with the address of a part of it."""
        uses = set()
        for each in self._variables.users(address):
            uses |= self._uses(each) if each.value.op in ADDRESSES else {each.value.op}
        return uses
