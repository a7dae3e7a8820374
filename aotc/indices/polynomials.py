"""Polynomials with whole coefficients, over what a launch fixes and what varies between its threads."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from aotc.slang.jobs import Terms


class Variable(NamedTuple):
    """A value that may differ between threads. Sorting puts one after those that it is computed from."""

    position: int  # of its instruction; negative for a thread's ids
    lane: int


class Monomial(NamedTuple):
    variables: tuple[Variable, ...] = ()
    sizes: tuple[Terms, ...] = ()  # formulas that the host can evaluate

    def times(self, other: "Monomial") -> "Monomial":
        return Monomial(tuple(sorted(self.variables + other.variables)), tuple(sorted(self.sizes + other.sizes)))


@dataclass(frozen=True, order=True)
class Polynomial:
    parts: tuple[tuple[Monomial, int], ...] = ()  # sorted, and none is zero

    @staticmethod
    def summed(parts: Iterable[tuple[Monomial, int]]) -> "Polynomial":
        sums: dict[Monomial, int] = {}
        for monomial, coefficient in parts:
            sums[monomial] = sums.get(monomial, 0) + coefficient
        return Polynomial(tuple(sorted(part for part in sums.items() if part[1])))

    def __add__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.summed(self.parts + _polynomial(other).parts)

    def __neg__(self) -> "Polynomial":
        return Polynomial(tuple((monomial, -coefficient) for monomial, coefficient in self.parts))

    def __sub__(self, other: "Polynomial | int") -> "Polynomial":
        return self + -other

    def __rsub__(self, other: int) -> "Polynomial":
        return -self + other

    def __mul__(self, other: "Polynomial | int") -> "Polynomial":
        return Polynomial.summed((a.times(b), x * y) for a, x in self.parts for b, y in _polynomial(other).parts)

    @property
    def constant(self) -> int | None:
        """None unless it is just a number."""
        if any(monomial != Monomial() for monomial, _ in self.parts):
            return None
        return sum(coefficient for _, coefficient in self.parts)

    @property
    def last_variable(self) -> Variable | None:
        return max((variable for monomial, _ in self.parts for variable in monomial.variables), default=None)

    def factor_of(self, variable: Variable) -> "Polynomial | None":
        """What the variable is multiplied by. None if it is also multiplied by itself."""
        parts = [part for part in self.parts if variable in part[0].variables]
        if any(monomial.variables.count(variable) > 1 for monomial, _ in parts):
            return None
        return Polynomial.summed(
            (Monomial(tuple(each for each in monomial.variables if each != variable), monomial.sizes), coefficient)
            for monomial, coefficient in parts
        )

    def as_terms(self) -> Terms:
        """The formula of one that has no variables."""
        terms: list[tuple[str, int, int]] = []
        for monomial, coefficient in sorted(self.parts, key=lambda part: part[1] < 0) or [(Monomial(), 0)]:
            is_first = not terms
            number = coefficient if is_first else abs(coefficient)
            first, *others = monomial.sizes if monomial.sizes and number == 1 else (_number(number), *monomial.sizes)
            terms += first
            for factor in others:
                terms += [*factor, ("multiply", 0, 0)]
            if not is_first:
                terms.append(("add" if coefficient > 0 else "subtract", 0, 0))
        return tuple(terms)


def _number(value: int) -> Terms:
    return (("constant", 0, value),)


def _polynomial(value: Polynomial | int) -> Polynomial:
    return value if isinstance(value, Polynomial) else of_number(value)


def of_number(value: int) -> Polynomial:
    return Polynomial(((Monomial(), value),) if value else ())


def of_variable(variable: Variable) -> Polynomial:
    return Polynomial(((Monomial(variables=(variable,)), 1),))


def of_formula(terms: Terms) -> Polynomial:
    """Anything but a sum or a product stays whole, as one size."""
    stack: list[Polynomial] = []
    for term in terms:
        op, _, value = term
        if op == "constant":
            stack.append(of_number(value))
        elif op in ("dimension", "argument"):
            stack.append(Polynomial(((Monomial(sizes=((term,),)), 1),)))
        else:
            right, left = stack.pop(), stack.pop()
            whole = Polynomial(((Monomial(sizes=((*left.as_terms(), *right.as_terms(), term),)), 1),))
            stack.append({"add": left + right, "subtract": left - right, "multiply": left * right}.get(op, whole))
    return stack[0]
