"""Finds, in a function that is differentiated, the constructs that Slang gets wrong or cannot take."""

from collections.abc import Iterator
from dataclasses import dataclass

from aotc.autodiff.control_flow import Graph
from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, Mode, Program, plain_type, says_no_diff
from aotc.diagnostics import Location
from aotc.slang.jobs import Fault, TokenKey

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

    container: Term  # its type
    index: Term
    number: int | None  # None if it has no mark
    is_only_read: bool
    location: Location | None


class Hazards:
    def __init__(self, program: Program, function: Bound, mode: Mode) -> None:
        self._program, self._function, self._mode = program, function, mode
        self._instructions = list(program.located(function))
        self.tokens = program.tokens_of(function)  # none for a function of aotc's

    def keys_of(self, text: str) -> list[TokenKey]:
        return [token.key for token in self.tokens if token.text == text]

    def has_differentiable_no_diff_call(self) -> bool:
        """`no_diff` only silences Slang's check. If the function has a derivative, the gradient still flows."""
        calls = (each for each, _ in self._instructions if says_no_diff(each))
        return any(
            callee.kind != "none"
            for call in calls
            for callee in self._program.callees(call, self._function, self._mode)
        )

    def no_diff_parts(self) -> Iterator[tuple[TokenKey, str]]:
        """Slang fails on a `no_diff` parameter that is put, as it is, into something that has a gradient."""
        function, name = self._function, self._program.name_of(self._function)
        builders = (each.value for each, _ in self._instructions if each.value.op in _BUILT_FROM_PARTS)
        parts = {operand.op for builder in builders for operand in builder.operands}
        for parameter in function.definition.parameters:
            is_value = parameter.type.op == "Attributed" and parameter.source_name != "this"
            if name and is_value and parameter.name in parts and function.says_no_diff(parameter.type):
                yield name.key, parameter.source_name

    def refusals(self) -> Iterator[Fault]:
        """Slang would crash on these, or give an internal error."""
        graph = Graph(self._function.definition)
        for instruction, location in self._instructions:
            if instruction.value.op == "frem":
                yield Fault("Slang cannot differentiate `%` of floats; write fmod(x, y)", location=location)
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
        # Inlining can bring its subscripts together with those of another call.
        is_inlined = self._function.definition.decoration("ForceInline") is not None
        return [
            subscript
            for own in by_container.values()
            if (len(own) > 1 or is_inlined) and not self._are_told_apart([each.index for each in own], counters)
            for subscript in own
        ]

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
        index, number = operands[1], None
        while (named := function.named(index)) and named.value.op == "intCast":
            index = named.value.operands[0]
        if named and self._program.is_call_of(named, function, MARK):
            number, index = int(named.value.operands[1].op), named.value.operands[2]
        else:
            index = operands[1]
        return Subscript(plain_type(container), index, number, uses == {"load"}, location)

    def _uses(self, address: Instruction) -> set[str]:
        """What is done with it, or with the address of a part of it."""
        uses = set()
        for each, _ in self._instructions:
            if Term(address.name) in each.value.operands:
                uses |= self._uses(each) if each.value.op in _ADDRESSES else {each.value.op}
        return uses
