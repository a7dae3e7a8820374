"""Measures the longest chain of calls in a function in which each takes a value from the one before.

The time that Slang takes to differentiate a function in reverse doubles with each link. A value that comes out of a
branch or a loop starts a new chain, but unrolling joins those of all the turns.
"""

from collections.abc import Mapping

from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, Program, is_pointer
from aotc.autodiff.variables import Variables

LONGEST_AFFORDABLE = 10

Unrolled = Mapping[Instruction, tuple[int, list[Instruction]]]  # by a loop's start: its turns and its instructions


class Chains:
    def __init__(self, program: Program, function: Bound, unrolled: Unrolled) -> None:
        self._program, self._function, self._unrolled = program, function, unrolled
        self._lengths: dict[str, int] = {}
        self._variables, self._longest = Variables(function), 0
        self._run(list(function.definition.body()), header=None)

    @property
    def are_too_long(self) -> bool:
        return self._longest > LONGEST_AFFORDABLE

    def _run(self, instructions: list[Instruction], header: Instruction | None) -> None:
        done = set[Instruction]()
        for instruction in instructions:
            if instruction in done or instruction.kind == "param" or self.are_too_long:
                continue
            op, operands = instruction.value
            if instruction in self._unrolled:
                turns, inside = self._unrolled[instruction]
                inner = self._function.module.definitions[operands[0].op]
                self._enter(inner, operands[3:])
                for _ in range(min(turns, LONGEST_AFFORDABLE + 1)):
                    self._run(inside, inner)
                done.update(inside)
            elif op == "unconditionalBranch" and header and operands[0].op == header.name:
                self._enter(header, operands[1:])
            elif instruction.name or op in ("store", "swizzledStore", "call"):
                self._step(instruction)

    def _enter(self, header: Instruction, arguments: tuple[Term, ...]) -> None:
        lengths = [self._lengths.get(argument.op, 0) for argument in arguments]
        self._lengths |= {parameter.name: length for parameter, length in zip(header.parameters, lengths)}

    def _step(self, instruction: Instruction) -> None:
        op, operands = instruction.value
        variables = [chain[-1].name if (chain := self._variables.chain(each)) else each.op for each in operands]
        length = max((self._lengths.get(name, 0) for name in variables), default=0) + self._is_link(instruction)
        self._lengths[instruction.name] = length
        self._longest = max(self._longest, length)
        for name in variables if op in ("store", "swizzledStore", "call") else ():
            if (named := self._function.named(Term(name))) and is_pointer(named.type):
                self._lengths[name] = length

    def _is_link(self, instruction: Instruction) -> bool:
        """A division becomes a call."""
        if instruction.value.op == "call":
            return any(
                callee.kind != "none" for callee in self._program.callees(instruction, self._function, "backward")
            )
        if instruction.value.op not in ("div", "frem") or not self._function.is_differentiable(instruction.type):
            return False
        return self._function.named(instruction.value.operands[1]) is not None
