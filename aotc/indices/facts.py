"""What is known of an entry point's integers: from the branches that lead to a block, and from how each is computed."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from aotc.indices.flow import Decision, Flow
from aotc.indices.polynomials import Polynomial, Variable, of_formula, of_number, of_variable
from aotc.indices.values import GROUP, LOCAL, THREAD, Values
from aotc.slang.jobs import Geometry
from aotc.targets.spirv_arithmetic import Glsl
from aotc.targets.spirv_module import Op

INT_MIN, INT_MAX, UINT_MAX = -(1 << 31), (1 << 31) - 1, (1 << 32) - 1

# For each comparison: whether it is signed, whether its left side is the greater, and whether it is strict.
_COMPARISONS: dict[int, tuple[bool, bool, bool]] = {
    Op.ULessThan: (False, False, True),
    Op.SLessThan: (True, False, True),
    Op.ULessThanEqual: (False, False, False),
    Op.SLessThanEqual: (True, False, False),
    Op.UGreaterThan: (False, True, True),
    Op.SGreaterThan: (True, True, True),
    Op.UGreaterThanEqual: (False, True, False),
    Op.SGreaterThanEqual: (True, True, False),
}
_MOST_DEPTH = 50


@dataclass(frozen=True, eq=False)
class Fact:
    """That a polynomial is not negative, provided that those which it needs are not. They rule out wrapping around."""

    polynomial: Polynomial
    needs: tuple[Polynomial, ...] = ()
    needs_elsewhere: "tuple[Case, ...]" = ()  # each to be shown from its own facts alone


@dataclass(frozen=True, eq=False)
class Case:
    polynomial: Polynomial
    facts: tuple[Fact, ...]


@dataclass(frozen=True)
class Definition:
    """A variable meets all the facts. If it has cases, it equals one of them, provided that it has what it needs."""

    facts: tuple[Fact, ...] = ()
    cases: tuple[Case, ...] = ()
    needs: tuple[Polynomial, ...] = ()


def _ordered(low: Polynomial, high: Polynomial, is_signed: bool, is_strict: bool = False) -> tuple[Fact, ...]:
    """What follows when the 32-bit value of `low` is below that of `high`."""
    gap = high - low - int(is_strict)
    if is_signed:
        return (Fact(gap, (INT_MAX - low, high - INT_MIN)),)
    # A negative number is a large unsigned one.
    return Fact(gap, (UINT_MAX - low, high)), Fact(low, (low + (1 << 32) - high, high))


class Facts:
    def __init__(self, flow: Flow, values: Values, geometry: Geometry) -> None:
        self._flow, self._values, self._geometry = flow, values, geometry
        self.at, self.definition, self._implied = cache(self._at), cache(self._definition), cache(self._implied_by)

    def _at(self, block: int) -> tuple[Fact, ...]:
        return self._after(self._flow.decisions_at(block))

    def _after(self, decisions: tuple[Decision, ...], depth: int = 0) -> tuple[Fact, ...]:
        return tuple(fact for condition, outcome in decisions for fact in self._implied(condition, 0, outcome, depth))

    def _implied_by(self, condition: int, lane: int, outcome: bool, depth: int) -> tuple[Fact, ...]:
        return (
            tuple(dict.fromkeys(self._implications(condition, lane, outcome, depth + 1))) if depth < _MOST_DEPTH else ()
        )

    def _implications(self, condition: int, lane: int, outcome: bool, depth: int) -> Iterator[Fact]:
        values = self._values
        condition, lane = values.source(condition, lane)
        made = values.instruction(condition)
        operands = made.operands[2:]
        if made.op in _COMPARISONS and values.is_word(operands[0]):
            is_signed, is_greater, is_strict = _COMPARISONS[made.op]
            left, right = (values.of(each, lane) for each in operands)
            low, high = (right, left) if is_greater == outcome else (left, right)
            yield from _ordered(low, high, is_signed, is_strict == outcome)
        elif made.op == (Op.INotEqual if outcome else Op.IEqual) and values.is_word(operands[0]):
            gap = values.of(operands[0], lane) - values.of(operands[1], lane)
            yield from (Fact(each - 1, (each,)) for each in (gap, -gap))
        elif made.op == Op.LogicalNot:
            yield from self._implied(operands[0], lane, not outcome, depth)
        elif made.op == (Op.LogicalAnd if outcome else Op.LogicalOr):
            yield from (fact for each in operands for fact in self._implied(each, lane, outcome, depth))
        elif made.op == (Op.All if outcome else Op.Any):
            lanes = range(values.lanes(operands[0]))
            yield from (fact for each in lanes for fact in self._implied(operands[0], each, outcome, depth))
        else:  # && and || choose between a constant and their right side
            ways = [way for way in self._choices(condition) if not self._is_ruled_out(*way, outcome)]
            if len(ways) == 1:
                yield from self._after(ways[0][1], depth)
                yield from self._implied(ways[0][0], lane, outcome, depth)

    def _is_ruled_out(self, value: int, decisions: tuple[Decision, ...], outcome: bool) -> bool:
        opposite = Op.ConstantFalse if outcome else Op.ConstantTrue
        return self._values.instruction(value).op == opposite or (value, not outcome) in decisions

    def _choices(self, value: int) -> list[tuple[int, tuple[Decision, ...]]]:
        """The values that this one is chosen from, each with the decisions that lead to it."""
        made = self._values.instruction(value)
        operands = made.operands[2:]
        if made.op == Op.Select and self._values.lanes(operands[0]) == 1:
            return [(operands[1], ((operands[0], True),)), (operands[2], ((operands[0], False),))]
        if made.op == Op.Phi and (block := self._values.block_of(value)) not in self._flow.loop_headers:
            return [
                (each, self._flow.decisions_on(source, block)) for each, source in zip(operands[::2], operands[1::2])
            ]
        return []

    def _definition(self, variable: Variable) -> Definition:
        own = of_variable(variable)
        if variable.position in (THREAD, GROUP, LOCAL):
            return Definition((Fact(own), Fact(self._room_above(variable))))
        found = None
        if 0 <= variable.position < len(self._flow.instructions):
            value = self._flow.instructions[variable.position].operands[1]
            found = self._computed(value, variable) if self._values.is_word(value) else None
        return found or Definition((Fact(own - INT_MIN), Fact(INT_MAX - own)))

    def _room_above(self, variable: Variable) -> Polynomial:
        """Threads past the edge of a grid never reach the kernel's function."""
        own, width = of_variable(variable), self._geometry.workgroup[variable.lane]
        threads = of_formula(self._geometry.threads[variable.lane])
        if variable.position == LOCAL:
            return width - 1 - own
        if variable.position == THREAD:
            return threads - 1 - own
        return threads - own * width - (width if self._geometry.has_whole_groups else 1)

    def _computed(self, value: int, variable: Variable) -> Definition | None:
        made, lane, own = self._values.instruction(value), variable.lane, of_variable(variable)
        if choices := self._choices(value):
            return Definition(cases=tuple(Case(self._values.of(each, lane), self._after(way)) for each, way in choices))
        if made.op == Op.Phi:
            return self._counter(variable)
        if made.op == Op.ExtInst and Glsl.UMin <= made.operands[3] <= Glsl.SClamp:
            return _extreme(made.operands[3], *(self._values.of(each, lane) for each in made.operands[4:]))
        if made.op in (
            Op.UDiv,
            Op.SDiv,
            Op.UMod,
            Op.SRem,
            Op.SMod,
            Op.ShiftRightLogical,
            Op.ShiftRightArithmetic,
            Op.BitwiseAnd,
        ):
            return _reduced(made.op, own, *(self._values.of(each, lane) for each in made.operands[2:]))
        return None

    def _counter(self, variable: Variable) -> Definition | None:
        """A loop's counter stands for its start plus all its steps. That this stays in range is shown by induction."""
        if not (counter := self._values.counter(variable)):
            return None
        own, start, step = of_variable(variable), counter.start, counter.step
        after = own + step
        before, again = (self._after(self._flow.decisions_on(each, counter.header)) for each in counter.sources)

        def invariant(sign: int, limit: int) -> Fact:
            assumed = Fact((own - limit) * sign)
            steps = Case((start - limit) * sign, before), Case((after - limit) * sign, (*again, assumed))
            return Fact(assumed.polynomial, needs_elsewhere=steps)

        rising = Fact(own - start, needs_elsewhere=(Case(step, again),))
        falling = Fact(start - own, needs_elsewhere=(Case(-step, again),))
        return Definition((rising, falling, invariant(-1, INT_MAX), invariant(1, INT_MIN)))


def _extreme(function: int, a: Polynomial, *others: Polynomial) -> Definition | None:
    is_signed = function in (Glsl.SMin, Glsl.SMax, Glsl.SClamp)
    if function in (Glsl.UMin, Glsl.SMin, Glsl.UMax, Glsl.SMax):
        [b] = others
        a_first, b_first = _ordered(a, b, is_signed), _ordered(b, a, is_signed)
        is_min = function in (Glsl.UMin, Glsl.SMin)
        return Definition(cases=(Case(a, a_first if is_min else b_first), Case(b, b_first if is_min else a_first)))
    if function in (Glsl.UClamp, Glsl.SClamp):
        low, high = others
        between = Case(a, (*_ordered(low, a, is_signed), *_ordered(a, high, is_signed)))
        # With its limits the wrong way round, a clamp may give anything.
        return Definition(cases=(between, Case(low, ()), Case(high, ())), needs=(low, high - low, INT_MAX - high))
    return None


def _reduced(op: int, own: Polynomial, a: Polynomial, b: Polynomial) -> Definition | None:
    """A quotient, a remainder or some of the bits."""
    if op == Op.BitwiseAnd:
        sides = [(each, INT_MAX - each) for each in (a, b)]
        return Definition(tuple(Fact(each, needs) for needs in sides for each in (own, needs[0] - own)))
    if op in (Op.ShiftRightLogical, Op.ShiftRightArithmetic):
        if (bits := b.constant) is None or not 0 <= bits < 31:
            return None
        b = of_number(1 << bits)
    divisor, dividend = (b - 1, INT_MAX - b), (a, INT_MAX - a)
    if op in (Op.UMod, Op.SMod, Op.SRem):
        needs = divisor if op == Op.UMod else divisor + dividend
        return Definition((Fact(own, needs), Fact(b - 1 - own, needs), Fact(a - own, divisor + dividend)))
    bounds = own, a - own * b, own * b + b - 1 - a
    return Definition(tuple(Fact(each, divisor + dividend) for each in bounds))
