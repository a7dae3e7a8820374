"""What the derivatives that one entry point takes will do, and what must change in the source for them to be right."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from aotc.autodiff.hazards import Hazards
from aotc.autodiff.loops import Loop, Loops
from aotc.autodiff.losses import Losses
from aotc.autodiff.program import Program
from aotc.slang.jobs import DerivativeFacts, Fault, LoopEdit, LoopFacts, Repairs, TokenKey
from aotc.slang.tokens import Token

_Item = TypeVar("_Item")
Marked = list[Token]  # the source's loops and subscripts, by the numbers in their marks


class Study:
    def __init__(self, program: Program, entry_point: str, unroll_budget: int) -> None:
        self._program, self._entry_point = program, program.entry_point(entry_point)
        self._loops = Loops(program, self._entry_point)
        self._unrolled = self._loops.unrolled(unroll_budget)
        hazards = [(Hazards(program, function, mode), mode) for function, mode in self._loops.differentiated]
        self._hazards = [each for each, _ in hazards if each.tokens]
        self._reversed = [each for each, mode in hazards if each.tokens and mode == "backward"]

        unrolled = [loop for loop in self._loops.all if loop.is_forced or loop.number in self._unrolled]
        repeated = {instruction for loop in unrolled for instruction in loop.instructions}
        self._counters = counters = {counter for loop in unrolled for counter in loop.counters}
        self._aliases = [
            (each, found) for each in self._reversed if (found := each.subscripts.aliases(repeated, counters))
        ]

    def swizzled_stores(self) -> list[Token]:
        return [statement for each in self._hazards for statement in each.swizzled_stores()]

    def brackets_to_mark(self) -> set[TokenKey]:
        """Subscripts need marks before `facts` can say which of them to repair."""
        needy = [each for each, _ in self._aliases] + [
            each for each in self._reversed if each.subscripts.written_diagonals()
        ]
        return {key for hazards in needy for key in hazards.keys_of("[")}

    def facts(self, marked: Marked, whole_stores: tuple[tuple[TokenKey, int], ...]) -> DerivativeFacts:
        if not self._loops.takes_derivatives:
            return DerivativeFacts()
        faults = sorted(set(self._faults(marked)), key=str)
        repairs = replace(self._repairs(marked), whole_stores=whole_stores)
        return DerivativeFacts(repairs, tuple(self._loop_facts(marked)), tuple(faults))

    def _repairs(self, marked: Marked) -> Repairs:
        reads = [each.number for _, found in self._aliases for each in found if each.is_only_read]
        written = [number for each in self._reversed for number in each.subscripts.written_diagonals()]
        dividing = [each for each in self._hazards if each.has_division()]
        with_no_diff_calls = [each for each in self._hazards if each.has_differentiable_no_diff_call()]
        chained = [each for each in self._reversed if self._loops.has_long_chain(each.function, self._unrolled)]
        functions = {each.function for each in chained}
        # Behind a branch, a counter that the body changes would no longer be a constant.
        forced = [
            loop.number
            for loop in self._loops.all
            if loop.is_forced and loop.counts_in_step and loop.function in functions
        ]
        rolled = [loop for loop in self._loops.all if not loop.is_forced and loop.number not in self._unrolled]
        headers = {loop.function.module.definitions[loop.start.value.operands[0].op] for loop in rolled}
        renewals = [each for hazards in self._hazards for each in hazards.references(headers)]
        renewals += [each for hazards, found in self._aliases for each in hazards.subscripts.joined_updates(found)]
        return Repairs(
            renewals=_in_order(renewals),
            chain_breaks=_in_order(
                [
                    *(key for each in chained for key in each.keys_of("/") + each.keys_of("%")),
                    *(marked[number].key for number in forced if number is not None),
                ]
            ),
            subscripts=_in_order(marked[number].key for number in reads if number is not None),
            written_indices=_in_order(marked[number].key for number in written if number is not None),
            divisions=_in_order(key for each in dividing for key in each.keys_of("/") + each.keys_of("%")),
            no_diff_calls=_in_order(key for each in with_no_diff_calls for key in each.keys_of("no_diff")),
            parameters=_in_order(parameter for each in self._hazards for parameter in each.parameters()),
            part_writes=_in_order(write for each in self._hazards for write in each.part_writes()),
        )

    def _loop_facts(self, marked: Marked) -> Iterator[LoopFacts]:
        by_number: dict[int, list[Loop]] = {}
        for loop in self._loops.reversed:
            if loop.number is not None:
                by_number.setdefault(loop.number, []).append(loop)
        for number, own in sorted(by_number.items()):
            stored = LoopEdit(
                bound=max(loop.bound or 0 for loop in own),
                count=max(loop.count or 0 for loop in own) if all(map(_stays_in_bound, own)) else None,
                has_plain_counters=all(loop.has_plain_counters for loop in own),
                only_returns=all(loop.only_returns for loop in own),
            )
            yield LoopFacts(marked[number].key, marked[number].location, None if number in self._unrolled else stored)

    def _faults(self, marked: Marked) -> Iterator[Fault]:
        losses = sorted(Losses(self._program).of_entry_point(self._entry_point), key=lambda loss: loss.reason)
        for loss in {loss.location: loss for loss in losses}.values():  # one reason is enough for a line
            yield Fault(f"a gradient is lost here, as {loss.reason}", location=loss.location)
        for loop in self._loops.reversed:
            if problem := _problem(loop):
                yield Fault(problem, location=loop.location if loop.number is None else marked[loop.number].location)
        for loop in self._loops.all:
            if loop.is_forced and loop.leaves_early and loop.tests_what_outlives_it and loop.location:
                message = "Slang unrolls this loop wrongly, as it leaves early and its condition changes a variable"
                yield Fault(f"{message}; change that in the body, or use [MaxIters]", location=loop.location)
        for hazards, aliases in self._aliases:
            for read in hazards.subscripts.beyond_repair(aliases, self._counters):
                message = "Slang may lose the gradient of an element that is also reached by a run-time index"
                yield Fault(f"{message}; read it with a subscript, as in m[0][1]", location=read.location)
        for hazards in self._hazards:
            yield from hazards.refusals()


def _in_order(items: Iterable[_Item]) -> tuple[_Item, ...]:
    return tuple(dict.fromkeys(items))


def _stays_in_bound(loop: Loop) -> bool:
    return loop.count is not None and loop.bound is not None and loop.count <= loop.bound


def _problem(loop: Loop) -> str | None:
    if loop.count is not None and loop.bound is not None and loop.count > loop.bound and not loop.leaves_early:
        return (
            f"this loop runs {loop.count} times, past its [MaxIters({loop.bound})], "
            "which would give a wrong gradient; raise the bound"
        )
    if loop.number is None and not _stays_in_bound(loop):
        return "it differentiates a loop whose source aotc does not have, so its [MaxIters] cannot be checked"
    return None
