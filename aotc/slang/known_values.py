"""Estimates the values of constant expressions. They decide which expressions to edit, and never give a result."""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

_MOST = 256


def _divide(a: float, b: float) -> float:
    return a / b if b else a * math.inf


_OPERATORS: dict[tuple[str, int], Callable[..., Any]] = {
    ("+", 1): operator.pos,
    ("-", 1): operator.neg,
    ("~", 1): operator.invert,
    ("+", 2): operator.add,
    ("-", 2): operator.sub,
    ("*", 2): operator.mul,
    ("/", 2): _divide,
    ("&", 2): operator.and_,
    ("|", 2): operator.or_,
    ("<<", 2): lambda a, b: a << min(b, 64),
    (">>", 2): operator.rshift,
}


@dataclass(frozen=True)
class Known:
    """The numbers that a scalar, or any part of a vector or an array, may be. False when they are not known."""

    numbers: tuple[float, ...] = ()
    may_change: bool = False  # they come from what a variable starts as

    def __bool__(self) -> bool:
        return bool(self.numbers)


def either(*choices: Known) -> Known:
    if not all(choices):
        return Known()
    return Known(tuple(number for each in choices for number in each.numbers), any(each.may_change for each in choices))


def computed(symbol: str, *operands: Known) -> Known:
    function = _OPERATORS.get((symbol, len(operands)))
    if function and math.prod(len(each.numbers) for each in operands) <= _MOST:
        with suppress(ArithmeticError, TypeError, ValueError):
            numbers = tuple(function(*each) for each in product(*(each.numbers for each in operands)))
            return Known(numbers, either(*operands).may_change)
    return Known()
