"""Shows that a launch stores to no element of a tensor twice.

Suppose that two stores have the same index. An index such as `i * width + j` is read like the digits of a number, which
shows that they have the same `i` and the same `j`. If so they are in one thread and in one turn of its loops, and then
the control flow must not lead from one to the other.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations_with_replacement, takewhile
from typing import NamedTuple

from aotc.indices.facts import Facts
from aotc.indices.flow import Flow
from aotc.indices.polynomials import Polynomial, Variable, of_number, of_variable
from aotc.indices.prover import ALWAYS, Condition, Prover
from aotc.indices.values import GROUP, LOCAL, THREAD, Values
from aotc.slang.jobs import Geometry

_MOST_SITES = 64  # since every pair is looked at


class Site(NamedTuple):
    """A store in the code."""

    position: int
    indices: tuple[Polynomial, ...]  # by dimension


class _Digit(NamedTuple):
    """The part of an index that one variable makes. Of a loop's counter, that is how far it has come from its start."""

    variable: Variable
    part: Polynomial
    unit: Polynomial  # the part is a multiple of it


@dataclass(frozen=True)
class _Reading:
    """What follows when two stores have the same index, in a launch that meets the condition."""

    equal: frozenset[Variable] = frozenset()
    is_impossible: bool = False
    condition: Condition = ALWAYS


class Collisions:
    def __init__(self, flow: Flow, values: Values, geometry: Geometry) -> None:
        self._flow, self._values, self._geometry = flow, values, geometry
        self._prover = Prover(Facts(flow, values, geometry), geometry)
        self._loops_around, self._digits = cache(flow.loops_around), cache(self._digits_of)

    def are_ruled_out(self, sites: list[Site]) -> Condition | None:
        """When no two stores at these sites, by any threads, have the same index. None stands for no proof."""
        if len(sites) > _MOST_SITES:
            return None
        return self._prover.all_of(self._are_apart(*pair) for pair in combinations_with_replacement(sites, 2))

    def _are_apart(self, a: Site, b: Site) -> Condition | None:
        blocks = self._flow.block_at[a.position], self._flow.block_at[b.position]
        readings = [self._read(pair, blocks) for pair in zip(a.indices, b.indices, strict=True)]
        if impossible := [each for each in readings if each.is_impossible]:
            return impossible[0].condition
        equal = {variable for each in readings for variable in each.equal}
        counted = {
            counter.header for each in equal if (counter := self._values.counter(each)) and counter.step.constant
        }
        shared = [header for header in self._loops_around(blocks[0]) if header in self._loops_around(blocks[1])]
        same_turn = set(takewhile(counted.__contains__, shared))
        if any(self._flow.may_follow([x.position], [y.position], same_turn) for x, y in ((a, b), (b, a))):
            return None
        one_thread = [self._is_one_thread(axis, equal, blocks) for axis in range(3)]
        return self._prover.all_of([*(each.condition for each in readings), *one_thread])

    def _is_one_thread(self, axis: int, equal: set[Variable], blocks: tuple[int, int]) -> Condition | None:
        """An id that the index leaves out must be 0."""
        thread, group, local = (Variable(position, axis) for position in (THREAD, GROUP, LOCAL))
        if thread in equal or (group in equal and (local in equal or self._geometry.workgroup[axis] == 1)):
            return ALWAYS
        left_out = local if group in equal else group if local in equal else thread
        return self._are_below([of_variable(left_out)] * 2, of_number(1), blocks)

    def _are_below(self, pair: list[Polynomial], size: Polynomial, blocks: tuple[int, int]) -> Condition | None:
        return self._prover.all_of(self._prover.is_below(each, size, block) for each, block in zip(pair, blocks))

    def _read(self, pair: tuple[Polynomial, Polynomial], blocks: tuple[int, int]) -> _Reading:
        """One dimension of both indices, from its largest digit down."""
        (digits, base), (others, other_base) = map(self._digits, pair)
        gap = (other_base - base).constant
        if gap is None or base.last_variable:
            return _Reading()
        if not digits and not others:
            return _Reading(is_impossible=gap % (1 << 32) != 0)
        # The kernel's indices wrap around, so they are equal only as these are if those stay within 32 bits.
        condition = self._are_below([each - base + (1 << 31) for each in pair], of_number(1 << 32), blocks)
        rests, lowest = list(pair), base + min(gap, 0)
        left, equal = [each for each in digits if each in others], set[Variable]()
        while condition is not None and (found := self._largest(left, rests, lowest, blocks)):
            digit, needs = found
            if (together := self._prover.all_of([condition, needs])) is None:
                break
            condition, rests = together, [each - digit.part for each in rests]
            left.remove(digit)
            equal.add(digit.variable)
        if condition is None or not equal:
            return _Reading()
        return _Reading(frozenset(equal), bool(gap) and not any(each.last_variable for each in rests), condition)

    def _largest(
        self, digits: list[_Digit], pair: list[Polynomial], lowest: Polynomial, blocks: tuple[int, int]
    ) -> tuple[_Digit, Condition] | None:
        """A digit whose unit is more than the rest of the indices can differ by, and the condition for that."""
        found = []
        for digit in digits:
            # The rest may count up from the constant part or from 0, or down from the constant part.
            starts = dict.fromkeys([lowest, of_number(0), lowest - digit.unit + 1])
            needs = self._prover.any_of(
                self._are_below([each - digit.part - start for each in pair], digit.unit, blocks) for start in starts
            )
            if needs is not None:
                found.append((digit, needs))
        # A small unit passes too if the other variables are 0, but few launches would meet that condition.
        return max(found, key=lambda each: (each[1] == ALWAYS, _likely_size(each[0].unit)), default=None)

    def _digits_of(self, index: Polynomial) -> tuple[list[_Digit], Polynomial]:
        """With what is left of the index. That has variables only if it is not linear, and then there are no digits."""
        digits, rest = [], index
        while variable := rest.last_variable:
            factor, counter = rest.factor_of(variable), self._values.counter(variable)
            if not factor or factor.last_variable:
                return [], index
            own, unit = of_variable(variable), factor
            if counter and counter.step.constant:
                own, unit = own - counter.start, factor * counter.step
            is_falling = all(coefficient < 0 for _, coefficient in unit.parts)
            digits.append(_Digit(variable, factor * own, -unit if is_falling else unit))
            rest -= factor * own
        return digits, rest


def _likely_size(unit: Polynomial) -> tuple[int, int]:
    """A size is taken to be more than any number."""
    return max((len(monomial.sizes), coefficient) for monomial, coefficient in unit.parts)
