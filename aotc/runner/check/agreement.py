"""Compares what two launches wrote, allowing for what rounding can do to it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aotc.runner.check.fields import (
    Arrays,
    Field,
    Mask,
    Numbers,
    fields_of,
    float_fields_of,
    random_factors,
    typical_size,
)
from aotc.runner.check.rig import Rig

_TOLERANCE = 1e-3
_BUILT_IN_ERROR = 2**-11  # what Vulkan allows sin and cos, here taken of an output's typical size
# Relative and absolute. The later ones serve outputs that rounding keeps from following the first.
_NUDGES = ((2**-14, 0), (2**-9, 0), (2**-5, 0), (0, 2**-14))


@dataclass
class Agreement:
    values: int = 0
    unjudged: int = 0  # that differ, but no more than a slight change of the inputs makes them
    difference: str | None = None  # the first


class Reference:
    """One launch, which others must agree with."""

    def __init__(self, rig: Rig, changes: Arrays, place: str) -> None:
        self._rig, self._changes, self._place = rig, changes, place
        self._written = rig.run(changes)
        self._leeways: dict[Field, Numbers] = {}

    def compare(self, written: Arrays, place: str) -> Agreement:
        found = Agreement()
        for argument in (each for each in self._rig.variant.arguments if each.name in self._written):
            for field in fields_of(argument.name, self._written[argument.name]):
                own, other = field.read(self._written), field.read(written)
                gaps, is_off = _gaps(own, other), ~_are_same(own, other)
                if field.dtype.kind == "f":
                    tolerance = max(_TOLERANCE, 4 * float(np.finfo(field.dtype).eps))
                    is_off &= ~np.isfinite(gaps) | (gaps > tolerance * np.abs(own) + np.finfo(field.dtype).tiny)
                elif argument.storage or argument.dtype.startswith("float"):  # a float, rounded to a few steps
                    is_off &= gaps > 1
                found.values += field.size
                if is_off.any():
                    is_explained = is_off & (gaps <= self._leeway(field))
                    found.unjudged += int(is_explained.sum())
                    if (is_off := is_off & ~is_explained).any():
                        at = int(is_off.argmax())
                        found.difference = (
                            f"{field.label(at)} is {own[at]!s} {self._place}, and {other[at]!s} {place}; "
                            f"{is_off.sum():,} of its {field.size:,} values differ"
                        )
                        return found
        return found

    def _leeway(self, field: Field) -> Numbers:
        """Another device rounds otherwise, which does about what a nudge to the inputs does, and can flip a branch."""
        if field not in self._leeways:
            own, is_float = field.read(self._written), field.dtype.kind == "f"
            leeway = np.zeros(field.size)
            for nudge in _NUDGES if is_float else _NUDGES[:1]:
                spread = np.zeros(field.size)
                for written in self._nudged(*nudge):
                    spread = np.maximum(spread, _gaps(own, field.read(written)))
                leeway = np.where(leeway > 0, leeway, 4 * spread)
            self._leeways[field] = leeway + (_BUILT_IN_ERROR * typical_size(own) if is_float else 0)
        return self._leeways[field]

    def _nudged(self, relative: float, absolute: float) -> Iterator[Arrays]:
        given = self._rig.given | dict(self._changes)
        inputs = [each.name for each in self._rig.variant.arguments if each.access != "write" and each.primal is None]
        fields = [
            field
            for name in inputs
            if isinstance(given.get(name), np.ndarray)
            for field in float_fields_of(name, given[name])
        ]
        for trial in range(4):
            for sign in (1, -1):
                nudged = {each.argument: given[each.argument].copy() for each in fields}
                for number, field in enumerate(fields):
                    # The first trial moves all one way, as the errors of a long sum can.
                    signs = sign * (np.sign(random_factors(field.size, 4 * number + trial)) if trial else 1)
                    size = relative and max(relative, float(np.finfo(field.dtype).eps))
                    field.write(nudged[field.argument], field.read(given) * (1 + signs * size) + signs * absolute)
                if written := self._rig.try_run(dict(self._changes) | nudged):
                    yield written


def _are_same(first: NDArray[Any], second: NDArray[Any]) -> Mask:
    return np.asarray((first == second) | ((first != first) & (second != second)))


def _gaps(first: NDArray[Any], second: NDArray[Any]) -> Numbers:
    """Infinite between a NaN and a number, and at least 1 between integers that floats cannot tell apart."""
    gaps = np.maximum(np.abs(first.astype(float) - second), first.dtype.kind != "f")
    return np.where(_are_same(first, second), 0, np.where(np.isnan(gaps), np.inf, gaps))
