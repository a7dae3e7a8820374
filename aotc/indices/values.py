"""The 32-bit integers of an entry point as polynomials.

A polynomial equals its value modulo 2^32. So sums and products may wrap around on the way: one that comes out between 0
and a size is the value itself. Any other operation gives a new variable, which facts.py describes.
"""

from typing import NamedTuple

from aotc.indices.flow import Flow
from aotc.indices.polynomials import Polynomial, Variable, of_formula, of_number, of_variable
from aotc.slang.jobs import Geometry
from aotc.targets.spirv_module import Decoration, Instruction, Module, Op, Storage

# The positions of a thread's variables, whose lanes are the axes. A large launch is split, and its ids are corrected by
# the first group of each piece.
THREAD, GROUP, LOCAL, FIRST_GROUP = -1, -2, -3, -4
_WORKGROUP_ID, _LOCAL_ID, _GLOBAL_ID, _LOCAL_INDEX = 26, 27, 28, 29  # built-ins
_MOST_DEPTH, _MOST_PARTS = 100, 16


class Counter(NamedTuple):
    """A value that a loop adds to on each turn."""

    header: int
    sources: tuple[int, int]  # the blocks that lead into the first turn, and into the later ones
    start: Polynomial
    step: Polynomial


class Values:
    def __init__(self, module: Module, flow: Flow, geometry: Geometry) -> None:
        self._module, self._flow, self._geometry = module, flow, geometry
        self._types = module.value_types()
        self._made_by = module.definitions()
        self._positions = {each.operands[1]: at for at, each in enumerate(flow.instructions) if module.has_value(each)}
        self._built_ins = {target: name for target, _, name in module.decorations(Decoration.BuiltIn)}
        self._words = {offset: of_formula(terms) for offset, terms in geometry.words}
        self._words |= {8 * axis: of_variable(Variable(FIRST_GROUP, axis)) for axis in range(geometry.axes)}
        self._known: dict[tuple[int, int], Polynomial] = {}

    def instruction(self, value: int) -> Instruction:
        return self._made_by[value]

    def position_of(self, value: int) -> int:
        return self._positions[value]

    def block_of(self, value: int) -> int:
        return self._flow.block_at[self._positions[value]]

    def lanes(self, value: int) -> int:
        type_ = self._module.types[self._types[value]]
        return type_.operands[2] if type_.op == Op.TypeVector else 1

    def _is_vector(self, value: int) -> bool:
        return self._module.types[self._types[value]].op == Op.TypeVector

    def is_word(self, value: int) -> bool:
        """Whether it is a 32-bit integer, or a vector of them."""
        type_ = self._module.types[self._types[value]]
        scalar = self._module.types[type_.operands[1]] if type_.op == Op.TypeVector else type_
        return scalar.op == Op.TypeInt and scalar.operands[1] == 32

    def source(self, value: int, lane: int) -> tuple[int, int]:
        """The value and lane that this one was merely moved from."""
        while True:
            made = self._made_by[value]
            operands = made.operands[2:]
            if made.op == Op.CopyObject or (
                made.op == Op.Bitcast and self.is_word(value) and self.is_word(operands[0])
            ):
                value = operands[0]
            elif made.op == Op.CompositeExtract and self._is_vector(operands[0]):
                value, lane = operands
            elif made.op == Op.CompositeInsert and self._is_vector(value):
                value, lane = (operands[0], 0) if operands[2] == lane else (operands[1], lane)
            elif made.op in (Op.CompositeConstruct, Op.ConstantComposite) and self._is_vector(value):
                value, lane = self._lanes_of(operands)[lane]
            elif made.op == Op.VectorShuffle and operands[2 + lane] < 8:  # a larger number stands for any value
                value, lane = self._lanes_of(operands[:2])[operands[2 + lane]]
            else:
                return value, lane if self._is_vector(value) else 0

    def _lanes_of(self, values: list[int]) -> list[tuple[int, int]]:
        return [(value, lane) for value in values for lane in range(self.lanes(value))]

    def of(self, value: int, lane: int = 0, depth: int = 0) -> Polynomial:
        value, lane = key = self.source(value, lane)
        if key not in self._known:
            found = self._work_out(value, lane, depth + 1) if depth < _MOST_DEPTH else None
            if found is None or len(found.parts) > _MOST_PARTS:
                found = of_variable(Variable(self._positions.get(value, len(self._flow.instructions) + value), lane))
            self._known[key] = found
        return self._known[key]

    def counter(self, variable: Variable) -> Counter | None:
        flow = self._flow
        if not 0 <= variable.position < len(flow.instructions):
            return None
        made, header = flow.instructions[variable.position], flow.block_at[variable.position]
        ways = made.operands[2:]
        if made.op != Op.Phi or header not in flow.loop_headers or len(ways) != 4:
            return None
        (first, entry), (following, latch) = sorted(
            zip(ways[::2], ways[1::2]), key=lambda way: flow.block_at.index(way[1])
        )
        step = self.of(following, variable.lane) - of_variable(variable)
        if step.last_variable and step.last_variable >= variable:
            return None
        return Counter(header, (entry, latch), self.of(first, variable.lane), step)

    def _work_out(self, value: int, lane: int, depth: int) -> Polynomial | None:
        if not self.is_word(value):
            return None
        made = self._made_by[value]
        operands = made.operands[2:]

        def operand(number: int) -> Polynomial:
            return self.of(operands[number], lane, depth)

        match made.op:
            case Op.Constant:
                return of_number(operands[0] - (operands[0] >> 31 << 32))
            case Op.ConstantNull:
                return of_number(0)
            case Op.IAdd:
                return self._with_thread_ids(operand(0) + operand(1))
            case Op.ISub:
                return operand(0) - operand(1)
            case Op.IMul:
                return operand(0) * operand(1)
            case Op.SNegate:
                return -operand(0)
            case Op.ShiftLeftLogical if (bits := operand(1).constant) is not None and 0 <= bits < 32:
                return operand(0) * (1 << bits)
            case Op.Select if self._is_form_test(operands[0]):
                return operand(2)  # the fast form has a constant only where the parameter would be the same
            case Op.Load | Op.CompositeExtract:
                return self._input(value, lane)
        return None

    def _is_form_test(self, condition: int) -> bool:
        test = self._made_by[condition]
        return test.op == Op.UGreaterThanEqual and self._module.names.get(test.operands[2]) == "aotc_form"

    def _input(self, value: int, lane: int) -> Polynomial | None:
        """A thread's id, or a word of the parameter block."""
        path: list[int | None] = []
        while (made := self._made_by[value]).op in (Op.Load, Op.CompositeExtract, Op.AccessChain):
            value, steps = made.operands[2], made.operands[3:]
            if made.op != Op.Load:
                path[:0] = steps if made.op == Op.CompositeExtract else [self.of(step).constant for step in steps]
        if made.op != Op.Variable or None in path:
            return None
        last = path[-1] or 0 if path else lane
        if value in self._built_ins:
            return self._id(self._built_ins[value], last)
        is_block = made.operands[2] == Storage.PushConstant or self._module.names.get(value, "").startswith(
            "aotc_parameters"
        )
        return self._words.get(4 * last) if is_block else None

    def _id(self, built_in: int, axis: int) -> Polynomial | None:
        width, height, _ = workgroup = self._geometry.workgroup
        first = self._words[8 * axis] if axis < self._geometry.axes else of_number(0)
        x, y, z = local = [of_variable(Variable(LOCAL, each)) * int(workgroup[each] > 1) for each in range(3)]
        return {
            _GLOBAL_ID: of_variable(Variable(THREAD, axis)) - first * workgroup[axis],
            _WORKGROUP_ID: of_variable(Variable(GROUP, axis)) - first,
            _LOCAL_ID: local[axis],
            _LOCAL_INDEX: x + y * width + z * width * height,
        }.get(built_in)

    def _with_thread_ids(self, total: Polynomial) -> Polynomial:
        """Finds the thread's id where a kernel works it out from its group and its place in that."""
        for axis, width in enumerate(self._geometry.workgroup):
            thread, group, local = (Variable(position, axis) for position in (THREAD, GROUP, LOCAL))
            factor = total.factor_of(local)
            if factor and factor.parts and total.factor_of(group) == factor * width:
                total += factor * (of_variable(thread) - of_variable(group) * width - of_variable(local))
        return total
