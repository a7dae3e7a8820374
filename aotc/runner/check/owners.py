"""Finds inputs that change no output in common, so that one launch can move them all and still judge each."""

from dataclasses import dataclass

import numpy as np

from aotc.runner.check.differences import reach
from aotc.runner.check.fields import Field, Indices, Mask, Numbers
from aotc.runner.check.function import Function

NOBODY, SEVERAL = -1, -2
_PERIODS = (1, 2, 3, 4, 5, 7, 9, 16)  # the widths of stencils that are tried


@dataclass
class Ownership:
    owners: Indices  # by output: the place of the one input that changes it, NOBODY or SEVERAL
    changes: Numbers  # by output: how far it moved


def _probe(function: Function, field: Field, inputs: Indices, steps: Numbers) -> tuple[Mask, Numbers]:
    moved = function.moved(field, inputs, steps)
    return (moved != function.values) & np.isfinite(function.values), moved


def _steps(function: Function, field: Field, inputs: Indices) -> Numbers:
    """They vary, or a difference of two inputs would not change."""
    return reach(function.input(field)[inputs]) * np.random.default_rng(0).uniform(0.2, 0.4, len(inputs))


def _read_labels(function: Function, field: Field, inputs: Indices, labels: Indices, steps: Numbers) -> Indices:
    """By output, the label of the inputs that change it. Two launches show one bit of it."""
    found, is_shared = np.zeros(function.values.shape, np.intp), np.zeros(function.values.shape, bool)
    for bit in range(int(labels.max()).bit_length()):
        has_bit = (labels >> bit) & 1 == 1
        with_bit, without = (_probe(function, field, inputs[each], steps[each])[0] for each in (has_bit, ~has_bit))
        found[with_bit] |= 1 << bit
        is_shared |= with_bit == without
    return np.where(is_shared | (found > labels.max()), SEVERAL, found)


def find_owners(function: Function, field: Field, inputs: Indices) -> Ownership:
    found = Ownership(np.full(function.values.shape, NOBODY), np.zeros(function.values.shape))
    steps = _steps(function, field, inputs)
    for signed in (steps, -steps):  # beside a kink, an output follows its input only one way
        is_changed, moved = _probe(function, field, inputs, signed)
        if (is_new := is_changed & (found.owners == NOBODY)).any():
            found.owners[is_new] = _read_labels(function, field, inputs, np.arange(len(inputs)), signed)[is_new]
        found.changes = np.fmax(found.changes, np.abs(moved - function.values))
    return found


def find_periods(function: Function, field: Field) -> tuple[int, ...]:
    """Along each axis, how far apart two inputs must be to change no output in common."""
    everything = np.arange(field.size).reshape(field.shape)

    def is_apart(axis: int, period: int) -> bool:
        chosen = np.moveaxis(everything, axis, 0)[::period]
        inputs, labels = chosen.reshape(-1), np.repeat(np.arange(len(chosen)), chosen[0].size)
        steps = _steps(function, field, inputs)
        # Alternate ones show a stencil, and random ones most other patterns.
        for side in (labels % 2 == 0, (np.random.default_rng(0).permutation(len(chosen)) % 2 == 0)[labels]):
            first, second = (_probe(function, field, inputs[each], steps[each])[0] for each in (side, ~side))
            if (first & second).any():
                return False
        return True

    return tuple(
        next((period for period in _PERIODS if period < size and is_apart(axis, period)), size)
        for axis, size in enumerate(field.shape)
    )


def inputs_apart(field: Field, periods: tuple[int, ...], number: int) -> Indices:
    """One of the sets, as many as the periods' product, that together hold each input once."""
    starts = np.unravel_index(number, periods)
    places = tuple(slice(start, None, period) for start, period in zip(starts, periods, strict=True))
    return np.arange(field.size).reshape(field.shape)[places].reshape(-1)
