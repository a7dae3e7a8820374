"""Finds the variables that a differentiated call takes by reference while they may hold a value with no gradient.

Slang then leaves the variable's gradient as it was: undefined in forward mode, and that of another turn in a loop.
"""

from collections.abc import Container, Iterator

from aotc.autodiff.control_flow import Graph
from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, Mode, Program
from aotc.autodiff.variables import Variables

_ARITHMETIC = ("add", "sub", "mul", "div", "neg", "makeVector", "MakeVectorFromScalar", "swizzle")


class References:
    def __init__(self, program: Program, function: Bound, mode: Mode, rolled_headers: Container[Instruction]) -> None:
        self._program, self._function, self._mode, self._rolled_headers = program, function, mode, rolled_headers
        self._graph, self._variables = Graph(function.definition), Variables(function)

    def unsettled(self) -> Iterator[tuple[Instruction, Instruction]]:
        """Each such call, with the variable."""
        for block in self._graph.blocks.values():
            for at, call in enumerate(block.children):
                if call.value.op != "call" or not self._is_differentiated(call):
                    continue
                for argument in call.value.operands[1:]:
                    chain = self._variables.chain(argument)
                    is_tracked = chain and all(self._function.is_differentiable(each.type) for each in chain)
                    if is_tracked and self._may_lack_gradient(
                        variable := self._variables.behind(chain[-1]), block, at, set()
                    ):
                        yield call, variable

    def _is_differentiated(self, call: Instruction) -> bool:
        return any(callee.kind != "none" for callee in self._program.callees(call, self._function, self._mode))

    def _may_lack_gradient(self, variable: Instruction, block: Instruction, end: int, seen: set[str]) -> bool:
        """Looks back from a place in a block for what was last stored."""
        for instruction in reversed(block.children[:end]):
            op, operands = instruction.value
            if instruction is variable:
                return variable.type.op != "BorrowInOutParam"
            written = operands[1:] if op == "call" else operands[:1] if op in ("store", "swizzledStore") else ()
            for chain in (self._variables.chain(address) for address in written):
                if chain and chain[-1] is variable:
                    if not (self._is_differentiated(instruction) if op == "call" else self._has_gradient(operands[1])):
                        return True
                    if len(chain) == 1 and op != "swizzledStore":
                        return False
        if block in self._rolled_headers:  # the call changes it, so it is one of the loop's own values
            return False
        seen.add(block.name)
        earlier = [each for name, each in self._graph.blocks.items() if block.name in self._graph.successors(name)]
        return any(
            each.name not in seen and self._may_lack_gradient(variable, each, len(each.children), seen)
            for each in earlier
        )

    def _has_gradient(self, value: Term, depth: int = 4) -> bool:
        """Whether its last few steps show that it has."""
        named = self._function.named(value)
        if not named or not depth:
            return False
        if named.value.op == "call":
            return self._is_differentiated(named)
        if named.kind == "param":
            return (
                named in self._function.definition.parameters
                and named.type.op != "Attributed"
                and self._function.is_differentiable(named.type)
            )
        return named.value.op in _ARITHMETIC and any(
            self._has_gradient(each, depth - 1) for each in named.value.operands
        )
