"""Finds, in a function that is differentiated, the constructs that Slang gets wrong or cannot take."""

from collections.abc import Iterator
from functools import cached_property

from aotc.autodiff.control_flow import Graph
from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, Mode, Program, plain_type, says_no_diff
from aotc.autodiff.references import References
from aotc.autodiff.subscripts import Subscripts
from aotc.autodiff.variables import Variables
from aotc.slang.jobs import Fault, TokenKey
from aotc.slang.tokens import Token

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


class Hazards:
    def __init__(self, program: Program, function: Bound, mode: Mode) -> None:
        self._program, self.function, self._mode = program, function, mode
        self._instructions = list(program.located(function))
        self._variables = Variables(function)
        self.tokens = program.tokens_of(function)  # none for a function of aotc's
        self.subscripts = Subscripts(program, function)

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
                chain = self._variables.chain(address)
                is_part = len(chain) > 1 or (op == "swizzledStore" and chain)
                if (
                    statement
                    and is_part
                    and self.function.is_differentiable(chain[-1].type)
                    and (name := self._variables.name_of(chain[-1]))
                ):
                    yield statement.key, name

    def references(self, rolled_headers: set[Instruction]) -> Iterator[tuple[TokenKey, str]]:
        """The statements that references.py finds, each with its variable's name."""
        statements = dict(self._program.statements(self.function))
        for call, variable in References(self._program, self.function, self._mode, rolled_headers).unsettled():
            if (statement := statements[call]) and (name := self._variables.name_of(variable)):
                yield statement.key, name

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
