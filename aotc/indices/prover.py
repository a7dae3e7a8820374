"""Shows that a polynomial is never negative, by replacing its variables with their bounds, the last one first.

What is left has only sizes, which the host knows at launch. So a proof may end in a condition on them.
"""

from collections.abc import Iterable, Iterator
from math import inf

from aotc.indices.facts import INT_MAX, Definition, Fact, Facts
from aotc.indices.polynomials import Monomial, Polynomial, Variable, of_formula, of_variable
from aotc.slang.jobs import Geometry, Terms

# In each clause, one polynomial must not be negative. No clause is needed for what always holds.
Clause = tuple[Polynomial, ...]
Condition = tuple[Clause, ...]
ALWAYS: Condition = ()
NEVER_NEGATIVE: Terms = (("constant", 0, 0),)  # the formula of that

# These keep both the build and a launch's own checks short. Past them a test just stays in the kernel.
_MOST_STEPS, _MOST_STEPS_IN_ALL = 400, 20_000
_MOST_CLAUSES, _MOST_CHOICES, _MOST_TERMS = 8, 3, 24
_MOST_COEFFICIENT, _LARGEST_LIKELY_SIZE = 1 << 40, 1 << 24


class Prover:
    """None stands for no proof."""

    def __init__(self, facts: Facts, geometry: Geometry) -> None:
        self._facts = facts
        self._ranges = {argument: (low, high) for argument, low, high in geometry.ranges}
        # A kernel runs only if it has threads, and only on tensors whose sizes are in range.
        threads, sizes = [of_formula(each) for each in geometry.threads], [of_formula(each) for each in geometry.sizes]
        given = [*(each - 1 for each in threads), *sizes, *(INT_MAX - each for each in threads + sizes)]
        self._given = [each for each in dict.fromkeys(given) if self._range(each)[0] < 0]
        self._steps = self._steps_in_all = 0
        self._proved: dict[tuple[Polynomial, tuple[Fact, ...]], Condition | None] = {}
        self._of_sizes: dict[Polynomial, Condition | None] = {}

    def is_below(self, index: Polynomial, size: Polynomial, block: int) -> Condition | None:
        """When the index is from 0 up to the size, for every thread that comes to the block."""
        if size.last_variable:
            return None
        return self.all_of(self._start(goal, self._facts.at(block)) for goal in (index, size - 1 - index))

    def _start(self, goal: Polynomial, facts: tuple[Fact, ...]) -> Condition | None:
        if (goal, facts) not in self._proved:
            self._steps = 0
            self._proved[goal, facts] = self._prove(goal, facts, frozenset())
        return self._proved[goal, facts]

    def _prove(self, goal: Polynomial, facts: tuple[Fact, ...], used: frozenset[Fact]) -> Condition | None:
        variable = goal.last_variable
        if not variable:
            if goal not in self._of_sizes:
                self._of_sizes[goal] = self._judge_sizes(goal)
            return self._of_sizes[goal]
        self._steps, self._steps_in_all = self._steps + 1, self._steps_in_all + 1
        factor = goal.factor_of(variable)
        if not factor or self._steps > _MOST_STEPS or self._steps_in_all > _MOST_STEPS_IN_ALL:
            return None
        return self.any_of(self._attempts(goal, variable, factor, facts, used))

    def _attempts(
        self, goal: Polynomial, variable: Variable, factor: Polynomial, facts: tuple[Fact, ...], used: frozenset[Fact]
    ) -> Iterator[Condition | None]:
        definition = self._facts.definition(variable)
        for fact in (*facts[::-1], *definition.facts):
            if fact not in used and fact.polynomial.last_variable == variable:
                yield self.all_of(self._by_fact(goal, variable, factor, fact, facts, used))
        if definition.cases:
            yield self.all_of(self._by_cases(goal - factor * of_variable(variable), factor, definition, facts, used))

    def _by_fact(
        self,
        goal: Polynomial,
        variable: Variable,
        factor: Polynomial,
        fact: Fact,
        facts: tuple[Fact, ...],
        used: frozenset[Fact],
    ) -> Iterator[Condition | None]:
        """Takes a multiple of the fact from a multiple of the goal, so that the variable cancels."""
        own = fact.polynomial.factor_of(variable)
        sign = _sign(factor)
        if not own or not sign or _sign(own) != sign:
            yield None
            return
        scale, weight = own * sign, factor * sign
        yield self._prove(goal * scale + scale - 1 - fact.polynomial * weight, facts, used)
        yield from (self._prove(each, facts, used | {fact}) for each in (scale - 1, weight, *fact.needs))
        # A branch's fact may serve again in another turn of the loop, but no induction may rest on itself.
        inductions = frozenset(each for each in used | {fact} if each.needs_elsewhere)
        yield from (self._prove(each.polynomial, each.facts, inductions) for each in fact.needs_elsewhere)

    def _by_cases(
        self,
        rest: Polynomial,
        factor: Polynomial,
        definition: Definition,
        facts: tuple[Fact, ...],
        used: frozenset[Fact],
    ) -> Iterator[Condition | None]:
        for case in definition.cases:
            yield self._prove(rest + factor * case.polynomial, tuple(dict.fromkeys(facts + case.facts)), used)
        yield from (self._prove(each, facts, used) for each in definition.needs)

    def _judge_sizes(self, goal: Polynomial) -> Condition | None:
        if self._range(goal)[0] >= 0 or any(self._range(goal - given)[0] >= 0 for given in self._given):
            return ALWAYS
        is_hopeless = self._range(goal)[1] < 0 or any(self._range(goal + given)[1] < 0 for given in self._given)
        # A condition that no real tensor meets would only send every launch to the fallback.
        is_hopeless |= dict(goal.parts).get(Monomial(), 0) < -_LARGEST_LIKELY_SIZE
        is_large = len(goal.as_terms()) > _MOST_TERMS or any(abs(part[1]) > _MOST_COEFFICIENT for part in goal.parts)
        return None if is_hopeless or is_large else ((goal,),)

    def _range(self, sizes: Polynomial) -> tuple[float, float]:
        low: float = 0
        high: float = 0
        for monomial, coefficient in sizes.parts:
            ends: list[float] = [coefficient]
            for size in monomial.sizes:
                ends = [end and other and end * other for end in (min(ends), max(ends)) for other in self._ends(size)]
            low, high = low + min(ends), high + max(ends)
        return low, high

    def _ends(self, size: Terms) -> tuple[float, float]:
        op, argument, _ = size[-1]
        return (0, INT_MAX) if op == "dimension" else self._ranges[argument] if op == "argument" else (-inf, inf)

    def _implies(self, stronger: Clause, weaker: Clause) -> bool:
        return all(any(self._range(other - each)[0] >= 0 for other in weaker) for each in stronger)

    def all_of(self, conditions: Iterable[Condition | None], most: int = _MOST_CLAUSES) -> Condition | None:
        clauses: list[Clause] = []
        for condition in conditions:
            if condition is None:
                return None
            for clause in condition:
                if not any(self._implies(each, clause) for each in clauses):
                    clauses = [*(each for each in clauses if not self._implies(clause, each)), clause]
        return tuple(clauses) if len(clauses) <= most else None

    def any_of(self, conditions: Iterable[Condition | None]) -> Condition | None:
        best = None
        for condition in conditions:
            if condition == ALWAYS:
                return ALWAYS
            if best and condition:
                either = self.all_of((self._either(a, b),) for a in best for b in condition)
                best = either if either and max(map(len, either)) <= _MOST_CHOICES else best
            best = best or condition
        return best

    def _either(self, a: Clause, b: Clause) -> Clause:
        kept = [each for each in a if not self._implies((each,), b)]
        return (*kept, *(each for each in b if not self._implies((each,), tuple(kept))))


def _sign(factor: Polynomial) -> int:
    """The sign that it would have if no size or variable were negative; 0 if that does not decide it."""
    signs = {1 if coefficient > 0 else -1 for _, coefficient in factor.parts}
    return signs.pop() if len(signs) == 1 else 0


def as_terms(clause: Clause) -> Terms:
    return _joined([each.as_terms() for each in clause], "max")


def as_one_formula(condition: Condition) -> Terms:
    return _joined([as_terms(clause) for clause in condition] or [NEVER_NEGATIVE], "min")


def _joined(formulas: list[Terms], op: str) -> Terms:
    first, *others = formulas
    return (*first, *(term for other in others for term in (*other, (op, 0, 0))))
