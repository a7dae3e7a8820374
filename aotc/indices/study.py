"""Decides which bounds tests a kernel needs, which inputs can be overwritten in place, and what `_bwd` must copy."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

from aotc.indices.collisions import Collisions, Site
from aotc.indices.facts import Facts
from aotc.indices.flow import Flow
from aotc.indices.polynomials import Polynomial, Variable, of_formula, of_number, of_variable
from aotc.indices.prover import ALWAYS, Condition, Prover, as_one_formula, as_terms
from aotc.indices.values import THREAD, Values
from aotc.slang.jobs import Entry, Indexing, Operand, Stores, Terms
from aotc.targets.spirv_module import Instruction, Module, Op, accessed_pointer

GUARD = "aotc_guard"  # the function in bounds.slangh whose calls mark the accesses
GUARD_RANK = 8
_MOST_CONDITIONS = 32


class Test(Enum):
    """Which launches need to test an index against one dimension."""

    NONE = 0
    UNSETTLED = 1  # those that do not meet the kernel's conditions
    ALL = 2


@dataclass(frozen=True)
class Guard:
    """The values that a call of GUARD is given."""

    result: int
    fault: int
    rank: int
    indices: list[int]
    sizes: list[int]

    @classmethod
    def of(cls, module: Module, call: Instruction) -> "Guard | None":
        if call.op != Op.FunctionCall or module.names.get(call.operands[2]) != GUARD:
            return None
        _, result, _, fault, rank, *rest = call.operands
        return cls(result, fault, rank, rest[:GUARD_RANK], rest[GUARD_RANK:])


@dataclass(frozen=True)
class Study:
    tests: dict[int, list[Test]]  # by a guard's result, for each dimension
    indexing: Indexing


def study(module: Module, entry: Entry) -> Study:
    guards = [guard for each in module.instructions if (guard := Guard.of(module, each))]
    if not entry.operands and not entry.outputs:
        return Study({guard.result: [Test.ALL] * GUARD_RANK for guard in guards}, Indexing())
    return _Student(module, entry, guards).study()


class _Student:
    def __init__(self, module: Module, entry: Entry, guards: list[Guard]) -> None:
        self._module, self._entry, self._guards = module, entry, guards
        self._flow = Flow(module)
        self._values = Values(module, self._flow, entry.geometry)
        self._prover = Prover(Facts(self._flow, self._values, entry.geometry), entry.geometry)
        self._condition: Condition = ALWAYS
        calls = [each for each in self._flow.instructions if each.op == Op.FunctionCall]
        self._own_guards = {call.operands[1] for call in calls if Guard.of(module, call)}
        # A function that was not inlined is not read, so it may do anything to any tensor.
        self._is_whole = all(module.names.get(call.operands[2], "").startswith("aotc_") for call in calls)

    def study(self) -> Study:
        # One tensor may lack marks, as an access whose tensor is chosen at run time seems to reach them all.
        is_accessed = any(
            each.binding and not each.is_buffer and self._accesses[each.binding] for each in self._entry.operands
        )
        assert self._guards or not is_accessed, "the optimiser has removed the marks of a tensor's accesses"
        tests = {guard.result: self._tests(guard) for guard in self._guards}

        def settled(operand: Operand, *needless: Test) -> int:
            own = [tests[guard.result] for guard in self._guards_of(operand)]
            return sum(all(each[d] in needless for each in own) << d for d in range(GUARD_RANK))

        tensors = [operand for operand in self._entry.operands if not operand.is_buffer]
        indexing = Indexing(
            {each.argument: (settled(each, Test.NONE), settled(each, Test.NONE, Test.UNSETTLED)) for each in tensors},
            tuple(map(as_terms, self._condition)),
            tuple(self._in_place()) if self._is_whole else (),
            {argument: self._stores(argument) for argument, _ in self._entry.outputs if self._is_whole},
        )
        return Study(tests, indexing)

    def _guards_of(self, operand: Operand) -> list[Guard]:
        """With those whose tensor is chosen at run time."""
        return [each for each in self._guards if self._values.of(each.fault).constant in (operand.fault, None)]

    def _tests(self, guard: Guard) -> list[Test]:
        if not self._entry.checks_bounds:
            return [Test.NONE] * GUARD_RANK
        return [self._test(guard, index, size) for index, size in zip(guard.indices, guard.sizes, strict=True)]

    def _test(self, guard: Guard, index: int, size: int) -> Test:
        values = self._values
        if (values.of(index).constant, values.of(size).constant) == (0, 1):
            return Test.NONE
        if guard.result not in self._own_guards:
            return Test.ALL
        condition = self._prover.is_below(values.of(index), values.of(size), values.block_of(guard.result))
        if condition == ALWAYS:
            return Test.NONE
        if not (together := self._prover.all_of([self._condition, condition], _MOST_CONDITIONS)):
            return Test.ALL
        self._condition = together
        return Test.UNSETTLED

    def _in_place(self) -> Iterator[tuple[int, int, Terms]]:
        """Each thread must have one element of both, and be done reading it before it writes it."""
        elements = {operand: self._only_element(operand) for operand in self._entry.operands if operand.binding}
        for target, element in elements.items():
            writes = [at for at in self._accesses[target.binding] if self._flow.instructions[at].op != Op.Load]
            if not element or not writes:
                continue
            for source in (each for each in elements if each != target and elements[each] == element):
                if not self._flow.may_follow(self._accesses[source.binding], writes):
                    yield source.argument, target.argument, self._has_one_thread_each(element)

    def _stores(self, argument: int) -> Stores:
        bindings = {name for each, name in self._entry.outputs if each == argument}
        if any(self._may_write_image(each, bindings) for each in self._flow.instructions):
            return Stores(has_any=True)
        ops = {at: self._flow.instructions[at].op for name in bindings for at in self._accesses[name]}
        loads, writes = [at for at in ops if ops[at] == Op.Load], [at for at in ops if ops[at] != Op.Load]
        # Part of a word is stored with an atomic and, then or. Any other atomic reads too.
        has_updates = any(ops[at] not in (Op.Store, Op.AtomicAnd, Op.AtomicOr) for at in writes)
        is_read_back = has_updates or self._flow.may_follow(loads, writes)
        operand = next((each for each in self._entry.operands if each.argument == argument), None)
        # The marks of loads look like those of stores, and a thread of a map kernel takes many elements.
        if not operand or operand.is_buffer or loads or self._entry.own_loops:
            return Stores(bool(writes), is_read_back)
        sites = [
            Site(self._values.position_of(guard.result), tuple(map(self._values.of, guard.indices)))
            for guard in self._guards_of(operand)
        ]
        condition = Collisions(self._flow, self._values, self._entry.geometry).are_ruled_out(sites)
        return Stores(bool(writes), is_read_back, () if condition is None else as_one_formula(condition))

    def _may_write_image(self, instruction: Instruction, bindings: set[str]) -> bool:
        if instruction.op == Op.ImageWrite:
            variable = self._chain(self._values.instruction(instruction.operands[0]))[0]
            return not variable or self._module.names.get(variable) in bindings
        return instruction.op == Op.ImageTexelPointer and self._module.names.get(instruction.operands[2]) in bindings

    def _only_element(self, operand: Operand) -> tuple[Polynomial, ...] | None:
        """The index at which the operand is always accessed, if it is made of thread ids and numbers."""
        if operand.is_buffer:
            chains = [self._chain(self._flow.instructions[at])[1] for at in self._accesses[operand.binding]]
            indices = {tuple(self._values.of(each) for each in chain[1:2]) for chain in chains}
        else:
            indices = {tuple(map(self._values.of, guard.indices)) for guard in self._guards_of(operand)}
        if len(indices) != 1:
            return None
        element = indices.pop()
        return element if all(each.constant is not None or _axis_of(each) is not None for each in element) else None

    def _has_one_thread_each(self, element: tuple[Polynomial, ...]) -> Terms:
        """A formula that is negative if threads differ along an axis that the index leaves out."""
        threads, axes = of_number(1), set(map(_axis_of, element))
        for axis in {0, 1, 2} - axes:
            threads *= of_formula(self._entry.geometry.threads[axis])
        return (1 - threads).as_terms()

    def _chain(self, access: Instruction) -> tuple[int, list[int]]:
        """The variable that an instruction reads or writes, and the indices into it; 0 for any other instruction."""
        pointer, indices = accessed_pointer(access), list[int]()
        while pointer and (made := self._values.instruction(pointer)).op in (Op.AccessChain, Op.InBoundsAccessChain):
            pointer, indices = made.operands[2], made.operands[3:] + indices
        return pointer, indices

    @cached_property
    def _accesses(self) -> dict[str, list[int]]:
        """The positions of the loads, stores and atomics, by their variable's name."""
        found = defaultdict(list)
        for at, each in enumerate(self._flow.instructions):
            if variable := self._chain(each)[0]:
                found[self._module.names.get(variable, "")].append(at)
        return found


def _axis_of(index: Polynomial) -> int | None:
    """Of the thread id that it is, give or take a number."""
    ids = (of_variable(Variable(THREAD, axis)) for axis in range(3))
    return next((axis for axis, each in enumerate(ids) if (index - each).constant is not None), None)
