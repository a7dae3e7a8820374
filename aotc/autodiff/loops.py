"""The loops that a kernel differentiates in reverse: how often they run, and which are small enough to unroll."""

from dataclasses import dataclass, field

from aotc.autodiff.chains import LONGEST_AFFORDABLE, Chains
from aotc.autodiff.control_flow import Graph
from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import ARITHMETIC, Bound, Mode, Program, is_integer, is_pointer, plain_type
from aotc.diagnostics import Location

MARK = "aotc_loop"  # called with the loop's number at the top of its body
_MOST_COUNTED = 100_000
_RANGES = {"Int": range(-(2**31), 2**31), "UInt": range(2**32), "Bool": range(2)}

# What these add to the size of the code, in instructions. They follow the time that each takes to build.
_BUILTIN_SIZE, _TENSOR_ACCESS_SIZE = 4, 120
_ARRAY_ACCESSES = ("getElement", "getElementPtr", "updateElement")


@dataclass(eq=False)
class Body:
    """Of a function or a loop."""

    own_size: int = 0
    calls: list["Body"] = field(default_factory=list)
    loops: list["Loop"] = field(default_factory=list)


@dataclass(eq=False)
class Loop:
    """One specialisation of a loop in the source."""

    function: Bound
    start: Instruction
    location: Location | None
    is_reversed: bool
    is_forced: bool  # by [ForceUnroll]
    bound: int | None
    count: int | None  # the most turns that its header allows, where constants decide that
    leaves_early: bool
    has_plain_counters: bool  # every integer that it changes has 32 bits, and starts at a constant
    tests_what_outlives_it: bool  # its condition computes a value that is used after it
    only_returns: bool  # nothing follows it in a function that must return a value
    counts_in_step: bool  # its body changes none of them
    instructions: list[Instruction]
    counters: list[Instruction]  # the parameters of its header whose values are known on every turn
    number: int | None = None  # None if it has no mark
    body: Body = field(default_factory=Body)


def _is_counter(type_: Term) -> bool:
    return is_integer(type_) and plain_type(type_).op.startswith(("Int", "UInt"))


def _is_used_outside(header: Instruction, graph: Graph, inside: set[str]) -> bool:
    computed = {each.name for each in header.children if each.kind == "let"}
    outside = (each for name, block in graph.blocks.items() if name not in inside for each in block.children)
    return any(operand.op in computed for each in outside for operand in each.value.operands)


def _only_returns(function: Bound, start: Instruction, graph: Graph) -> bool:
    definition, exit_ = function.definition, start.value.operands[1].op
    has_result = definition.type.operands[0].op != "Void" and not definition.decoration("constructor")
    return has_result and not any(exit_ in graph.successors(name) for name in graph.blocks)


def _counts_in_step(start: Instruction, graph: Graph, integers: list[Instruction]) -> bool:
    header, _, step = (graph.blocks[operand.op] for operand in start.value.operands[:3])
    repeat = step.children[-1].value
    if step is header or repeat.op != "unconditionalBranch":
        return False
    computed = {each.name: each.value.operands for each in step.children if each.kind == "let"}
    following = dict(zip(header.parameters, repeat.operands[1:]))
    return all(each in following and Term(each.name) in computed.get(following[each].op, ()) for each in integers)


class _Counter:
    """Runs a loop's header, and what gives its next values, on constants."""

    def __init__(self, program: Program, function: Bound) -> None:
        self._program, self._function = program, function

    def value(self, term: Term, known: dict[str, int | None]) -> int | None:
        named = self._function.named(term)
        if term.op in known:
            return known[term.op]
        if not named or named.value.op not in ARITHMETIC or named.link_name:
            return self._program.integer(term, self._function)
        operands = [self.value(operand, known) for operand in named.value.operands]
        result = None if None in operands else ARITHMETIC[named.value.op](*operands)
        return result if result is not None and result in _RANGES.get(plain_type(named.type).op, ()) else None

    def starts(self, header: Instruction, arguments: tuple[Term, ...]) -> dict[str, int | None]:
        return {
            parameter.name: self.value(argument, {}) if plain_type(parameter.type).op in _RANGES else None
            for parameter, argument in zip(header.parameters, arguments)
        }

    def run(self, start: Instruction, graph: Graph, inside: set[str]) -> tuple[int | None, dict[str, int | None]]:
        """The number of turns, and the values of the header's parameters after them."""
        target, exit_, _, *arguments = start.value.operands
        header = graph.blocks[target.op]
        test = header.children[-1].value
        repeats = [graph.blocks[name].children[-1].value for name in inside if header.name in graph.successors(name)]
        if test.op != "ifElse" or test.operands[2] != exit_ or len(repeats) != 1:
            return None, {}
        known = self.starts(header, tuple(arguments))
        for turns in range(_MOST_COUNTED):
            if not (goes_on := self.value(test.operands[0], known)):
                return (None, {}) if goes_on is None else (turns, known)
            following = zip(known.items(), repeats[0].operands[1:])
            known = {name: None if old is None else self.value(term, known) for (name, old), term in following}
        return None, {}


class Loops:
    def __init__(self, program: Program, entry_point: Bound) -> None:
        self._program = program
        self._bodies: dict[tuple[Bound, Mode], Body] = {}
        self._derivatives: list[Body] = []
        self.all: list[Loop] = []
        self.takes_derivatives = False
        self.differentiated: dict[tuple[Bound, Mode], None] = {}  # in the order that they were reached
        self._visit(entry_point, "primal")

    @property
    def reversed(self) -> list[Loop]:
        """Less those that the source unrolls."""
        return [loop for loop in self.all if loop.is_reversed and not loop.is_forced]

    def _visit(self, function: Bound, mode: Mode) -> Body:
        if (function, mode) in self._bodies:
            return self._bodies[function, mode]
        body = self._bodies[function, mode] = Body()
        if mode != "primal":
            self.differentiated[function, mode] = None
        graph, locations = Graph(function.definition), dict(self._program.located(function))
        around: list[tuple[Loop, set[str]]] = []  # outer loops come first
        for name, block in graph.blocks.items():
            loop = next((loop for loop, inside in reversed(around) if name in inside), None)
            holder = loop.body if loop else body
            for instruction in filter(locations.__contains__, block.children):
                op, operands = instruction.value
                if op == "loop" and (inside := graph.natural_loop(operands[0].op, name)):
                    inner = self._loop(function, mode, instruction, locations[instruction], graph, inside)
                    holder.loops.append(inner)
                    around.append((inner, inside))
                elif self._program.is_call_of(instruction, function, MARK):
                    if loop and loop.number is None:
                        loop.number = int(operands[1].op)
                elif op == "call":
                    self._call(instruction, function, mode, holder)
                elif instruction.kind == "let":
                    holder.own_size += self._size(instruction, function)
        return body

    def _size(self, instruction: Instruction, function: Bound) -> int:
        """Slang passes the gradient of one element on as a whole array."""
        op, operands = instruction.value
        array = function.type_of(operands[0]) if op in _ARRAY_ACCESSES else Term("")
        if function.says_no_diff(array) or not function.is_differentiable(array):
            return 1
        size, array = 1, plain_type(array)
        while array.op == "Array":
            size, array = size * (self._program.integer(array.operands[1], function) or 1), array.operands[0]
        return size

    def _call(self, call: Instruction, caller: Bound, mode: Mode, holder: Body) -> None:
        for callee in self._program.callees(call, caller, mode):
            body = self._visit(callee.function, callee.mode if callee.kind == "automatic" else "primal")
            if callee.derivative:
                self._visit(callee.derivative, "primal")
            if callee.is_explicit:
                self.takes_derivatives = True
                self._derivatives += [body] * (callee.mode == "backward")
            if callee.function.definition.source_name.startswith(("aotc_diff_", "aotc_load", "aotc_store")):
                holder.own_size += _TENSOR_ACCESS_SIZE
            elif callee.function.definition.children and callee.kind != "custom":
                holder.calls += [body] * (not callee.function.definition.source_name.startswith("Aotc"))
            else:
                holder.own_size += _BUILTIN_SIZE

    def _loop(
        self, function: Bound, mode: Mode, start: Instruction, at: Location | None, graph: Graph, inside: set[str]
    ) -> Loop:
        counter, header = _Counter(self._program, function), graph.blocks[start.value.operands[0].op]
        bound, starts = start.decoration("loopMaxIters"), counter.starts(header, start.value.operands[3:])
        integers = [each for each in header.parameters if _is_counter(each.type)]
        # Slang makes more counters out of the integers that are still in memory here.
        written = (
            function.type_of(operand)
            for name in inside
            for instruction in graph.blocks[name].children
            if instruction.value.op in ("store", "call")
            for operand in instruction.value.operands
        )
        uses_integer_in_memory = any(is_pointer(type_) and _is_counter(type_) for type_ in written)
        count, last_values = counter.run(start, graph, inside)
        loop = Loop(
            function,
            start,
            at,
            is_reversed=mode == "backward",
            is_forced=start.decoration("ForceUnroll") is not None,
            bound=self._program.integer(bound.operands[0], function) if bound else None,
            count=count,
            tests_what_outlives_it=_is_used_outside(header, graph, inside),
            only_returns=_only_returns(function, start, graph),
            counts_in_step=_counts_in_step(start, graph, integers),
            instructions=[each for name, block in graph.blocks.items() if name in inside for each in block.children],
            counters=[each for each in header.parameters if last_values.get(each.name) is not None],
            leaves_early=any(not inside.issuperset(graph.successors(name)) for name in inside - {header.name}),
            has_plain_counters=not uses_integer_in_memory and all(starts[each.name] is not None for each in integers),
        )
        self.all.append(loop)
        return loop

    def unrolled(self, budget: int) -> set[int | None]:
        """The numbers of the loops to unroll, so that this adds no more than `budget` to the size of the code.

        Inner loops gain the most from it, so the loops that add the most are the first to be left as they are.
        """
        chosen = {loop.number for loop in self.reversed} - {None}
        chosen -= {loop.number for loop in self.reversed if loop.count is None or loop.leaves_early}
        least = self._total_size(set())
        while chosen and self._total_size(chosen) - least > budget:
            largest = max((loop for loop in self.reversed if loop.number in chosen), key=_Sizes(chosen).of_loop)
            chosen.remove(largest.number)
        for function in dict.fromkeys(loop.function for loop in self.reversed):
            own = [loop for loop in self.reversed if loop.function == function]
            for loop in sorted(own, key=_Sizes(chosen).of_loop, reverse=True):
                if loop.number in chosen and self.has_long_chain(function, chosen):
                    chosen.remove(loop.number)
        return chosen

    def has_long_chain(self, function: Bound, unrolled: set[int | None]) -> bool:
        loops = [loop for loop in self.all if loop.function == function and (loop.is_forced or loop.number in unrolled)]
        turns = {loop.start: (loop.count or LONGEST_AFFORDABLE, loop.instructions) for loop in loops}
        return Chains(self._program, function, turns).are_too_long

    def _total_size(self, unrolled: set[int | None]) -> int:
        return sum(map(_Sizes(unrolled).of_body, self._derivatives))


class _Sizes:
    """With every call inlined, as the optimiser leaves it."""

    def __init__(self, unrolled: set[int | None]) -> None:
        self._unrolled = unrolled
        self._known: dict[Body, int] = {}

    def of_body(self, body: Body) -> int:
        if body not in self._known:
            self._known[body] = 0  # an interface's implementations may seem to call each other
            self._known[body] = body.own_size + sum(map(self.of_body, body.calls)) + sum(map(self.of_loop, body.loops))
        return self._known[body]

    def of_loop(self, loop: Loop) -> int:
        is_unrolled = loop.is_forced or loop.number in self._unrolled
        return self.of_body(loop.body) * ((loop.count or 1) if is_unrolled else 1)
