"""Finds, in a function that is differentiated, the constructs that Slang gets wrong or cannot take."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from aotc.autodiff.control_flow import Graph
from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, Mode, Program, plain_type, says_no_diff
from aotc.autodiff.references import References, address_chain
from aotc.diagnostics import Location
from aotc.slang.jobs import Fault, TokenKey
from aotc.slang.tokens import Token

MARK = "aotc_index"  # called with the subscript's number and its index
_ADDRESSES = ("getElementPtr", "get_field_addr")
_BUILT_FROM_PARTS = (
    "makeVector",
    "makeMatrix",
    "makeArray",
    "makeStruct",
    "updateElement",
    "swizzleSet",
    "store",
    "swizzledStore",
)


@dataclass(frozen=True)
class Subscript:
    """Of an array, vector or matrix that can hold a gradient."""

    instruction: Instruction
    container: Term  # its type
    index: Term
    number: int | None  # None if it has no mark
    is_only_read: bool
    location: Location | None


class Hazards:
    def __init__(self, program: Program, function: Bound, mode: Mode) -> None:
        self._program, self.function, self._mode = program, function, mode
        self._instructions = list(program.located(function))
        self.tokens = program.tokens_of(function)  # none for a function of aotc's

    def keys_of(self, text: str) -> list[TokenKey]:
        return [token.key for token in self.tokens if token.text == text and token.is_original]

    def has_differentiable_no_diff_call(self) -> bool:
        """`no_diff` only silences Slang's check. If the function has a derivative, the gradient still flows."""
        calls = (each for each, _ in self._instructions if says_no_diff(each))
        return any(
            callee.kind != "none" for call in calls for callee in self._program.callees(call, self.function, self._mode)
        )

    def has_division(self) -> bool:
        """Slang squares a divisor, which can overflow, and has no derivative for the remainder of floats."""
        operations = (each for each, _ in self._instructions if each.value.op in ("div", "frem"))
        return any(self.function.is_differentiable(each.type) for each in operations)

    def parameters(self) -> Iterator[tuple[TokenKey, str, str]]:
        """Those that cannot be used as they come, each with the function that it must go through."""
        function, name = self.function, self._program.name_of(self.function)
        builders = (each.value for each, _ in self._instructions if each.value.op in _BUILT_FROM_PARTS)
        parts = {operand.op for builder in builders for operand in builder.operands}
        for parameter in function.definition.parameters:
            type_ = parameter.type
            if not name or parameter.source_name == "this" or not function.is_differentiable(type_):
                continue
            # Slang fails on a `no_diff` parameter that is put, as it is, into something that has a gradient.
            if type_.op == "Attributed" and parameter.name in parts:
                yield name.key, parameter.source_name, "detach"
            # A scalar loses its gradient if a function starts by combining it with a vector or a matrix.
            is_input = type_.op not in ("OutParam", "BorrowInParam") and not function.says_no_diff(type_)
            if self._mode == "backward" and is_input and plain_type(type_) in self._broadcast_types:
                yield name.key, parameter.source_name, "aotc_same"

    @cached_property
    def _broadcast_types(self) -> set[Term]:
        """Of the scalars that it combines with a vector or a matrix."""
        arithmetic = (each for each, _ in self._instructions if each.value.op in ("add", "sub", "mul", "div"))
        pairs = ((each.type, self.function.type_of(operand)) for each in arithmetic for operand in each.value.operands)
        return {plain_type(operand) for result, operand in pairs if plain_type(operand) != plain_type(result)}

    def part_writes(self) -> Iterator[tuple[TokenKey, str]]:
        """Statements that write a part of a variable, with its name. They are what phis.py can find miscompiled."""
        for instruction, statement in self._program.statements(self.function):
            op, operands = instruction.value
            for address in {"store": operands[:1], "swizzledStore": operands[:1], "call": operands[1:]}.get(op, ()):
                chain = address_chain(self.function, address)
                is_part = len(chain) > 1 or (op == "swizzledStore" and chain)
                if (
                    statement
                    and is_part
                    and self.function.is_differentiable(chain[-1].type)
                    and (name := self._name_of(chain[-1]))
                ):
                    yield statement.key, name

    def references(self, rolled_headers: set[Instruction]) -> Iterator[tuple[TokenKey, str]]:
        """The statements that references.py finds, each with its variable's name."""
        statements = dict(self._program.statements(self.function))
        for call, variable in References(self._program, self.function, self._mode, rolled_headers).unsettled():
            if (statement := statements[call]) and (name := self._name_of(variable)):
                yield statement.key, name

    def _name_of(self, variable: Instruction) -> str:
        """Empty for a static variable or a temporary. The copy of a parameter goes by that parameter's name."""
        stores = (each.value.operands for each in self._users.get(variable.name, []) if each.value.op == "store")
        first_value = next((self.function.named(value) for _, value in stores), None)
        is_copy = not variable.source_name and first_value in self.function.definition.parameters
        return (
            first_value.source_name
            if is_copy and first_value
            else variable.source_name * (variable.kind != "global_var")
        )

    def written_diagonals(self) -> list[int | None]:
        """The marks of the run-time indices of a write that has several. Slang fails if two of them are one value."""
        numbers = []
        for instruction, _ in self._instructions:
            if instruction.value.op == "getElementPtr" and self._uses(instruction) != {"load"}:
                elements = [
                    each
                    for each in address_chain(self.function, Term(instruction.name))
                    if each.value.op == "getElementPtr"
                ]
                marks = [self._marked(each.value.operands[1]) for each in elements]
                varying = [number for number, index in marks if self._program.integer(index, self.function) is None]
                numbers += varying if len(varying) > 1 and self.function.is_differentiable(instruction.type) else []
        return numbers

    def swizzled_stores(self) -> list[Token]:
        """Statements that set lanes of what a getter and a setter reach, which Slang cannot differentiate."""
        statements = self._program.statements(self.function)
        return [statement for each, statement in statements if statement and each.value.op == "swizzleSet"]

    def refusals(self) -> Iterator[Fault]:
        """Slang would crash on these, or give an internal error."""
        for statement in self.swizzled_stores():
            message = "Slang cannot differentiate a store to part of an element here; give it a statement of its own"
            yield Fault(message, location=statement.location)
        graph = Graph(self.function.definition)
        for instruction, location in self._instructions:
            if instruction.value.op == "switch" and self._mode == "backward" and graph.falls_through(instruction):
                message = "Slang cannot differentiate a case that runs on into the next"
                yield Fault(f"{message}; give each its own statements and a break", location=location)

    def aliases(self, repeated: set[Instruction], counters: set[Instruction]) -> list[Subscript]:
        """Where two subscripts of one value have equal indices that are written differently, Slang keeps the gradient
        of only one of them.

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
        statements = dict(self._program.statements(self.function))
        updates = [each for each in aliases if not each.is_only_read]
        for update in updates:
            users = self._users.get(update.instruction.name, [])
            is_of_part = any(user.value.op in (*_ADDRESSES, "swizzledStore") for user in users)
            name = self._name_of(address_chain(self.function, Term(update.instruction.name))[-1])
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
        types = {plain_type(self.function.type_of(index)) for index in indices}
        return len(types) == 1 and all(self._is_constant(index, counters) for index in indices)

    def _is_constant(self, term: Term, counters: set[Instruction]) -> bool:
        named = self.function.named(term)
        if named in counters or self._program.integer(term, self.function) is not None:
            return True
        if not named or named.value.op not in ("add", "sub", "mul", "div", "irem", "neg", "intCast"):
            return False
        return all(self._is_constant(operand, counters) for operand in named.value.operands)

    def _subscript(self, instruction: Instruction, location: Location | None) -> Subscript | None:
        function, (op, operands) = self.function, instruction.value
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
        while (named := self.function.named(inner)) and named.value.op == "intCast":
            inner = named.value.operands[0]
        if named and self._program.is_call_of(named, self.function, MARK):
            return int(named.value.operands[1].op), named.value.operands[2]
        return None, index

    def _uses(self, address: Instruction) -> set[str]:
        """What is done with it, or with the address of a part of it."""
        uses = set()
        for each in self._users.get(address.name, []):
            uses |= self._uses(each) if each.value.op in _ADDRESSES else {each.value.op}
        return uses

    @cached_property
    def _users(self) -> dict[str, list[Instruction]]:
        users: dict[str, list[Instruction]] = {}
        for each, _ in self._instructions:
            for operand in each.value.operands:
                users.setdefault(operand.op, []).append(each)
        return users
