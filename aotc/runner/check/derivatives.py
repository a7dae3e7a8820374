"""Judges a derivative with respect to each number of an input.

Inputs that share no output are screened together. A suspect is then moved alone, and is reported only once a single
output's derivative is found wrong.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aotc.runner.check.differences import (
    TOLERANCE,
    Judgement,
    Readings,
    Verdict,
    full_ladder,
    judge,
    plainly_agree,
    short_ladder,
)
from aotc.runner.check.fields import Field, Indices, Mask, Numbers, random_factors, typical_size
from aotc.runner.check.function import Derivative, Function
from aotc.runner.check.owners import NOBODY, SEVERAL, Ownership, find_owners, find_periods, inputs_apart

_MOST_COLUMNS = 1 << 17  # of a full ladder at once, which bounds its memory
# The work for one input is counted in numbers moved, so that the outcome does not depend on the machine's speed.
_WORK, _LAUNCH_WORK = 1 << 22, 1 << 14
_FEWEST_SETS = 16


@dataclass
class Outcome:
    verdicts: NDArray[np.int8]  # by input
    is_reached: Mask  # it was moved apart from the others
    difference: str | None = None  # the first
    place: str = ""  # of that


@dataclass
class _Sums:
    """Quantities that each follow one input: weighted sums of outputs, with what a derivative claims for them."""

    inputs: Indices  # by sum
    claims: Numbers
    columns: Indices  # by term, the sum that it belongs to
    outputs: Indices
    weights: Numbers

    @classmethod
    def singly(cls, inputs: Indices, claims: Numbers, outputs: Indices) -> "_Sums":
        return cls(inputs, claims, np.arange(len(outputs)), outputs, np.ones(len(outputs)))

    def only(self, chosen: Indices) -> "_Sums":
        places = np.full(len(self.inputs), -1)
        places[chosen] = np.arange(len(chosen))
        kept = places[self.columns] >= 0
        columns = places[self.columns[kept]]
        return _Sums(self.inputs[chosen], self.claims[chosen], columns, self.outputs[kept], self.weights[kept])

    def total(self, terms: Numbers) -> Numbers:
        return np.bincount(self.columns, terms, len(self.inputs)).astype(float, copy=False)

    @property
    def tolerance(self) -> Numbers:
        """One wrong term counts for less in a longer sum."""
        return TOLERANCE / np.sqrt(np.clip(self.total(np.ones(len(self.columns))), 1, 25))


class _Claims(NamedTuple):
    """The derivatives of some outputs with respect to one input."""

    outputs: Indices
    derivatives: Numbers
    stands_for_all: bool  # if these are right, so is the input's gradient


def _overall(verdicts: NDArray[np.int8], places: Indices, count: int) -> NDArray[np.int8]:
    """For each input, from those of its outputs: wrong if any is, and right if most are."""
    right, unjudged, wrong = (np.bincount(places[verdicts == each], minlength=count) for each in Verdict)
    return np.select([wrong > 0, right > unjudged], [Verdict.WRONG, Verdict.RIGHT], Verdict.UNJUDGED).astype(np.int8)


def _narrow(candidates: Indices, badness: Callable[[Indices], float]) -> int:
    """Bisects towards the worse half. NaN is the worst."""
    while len(candidates) > 1:
        first, second = np.array_split(candidates, 2)
        candidates = first if np.argmax([badness(first), badness(second)]) == 0 else second
    return int(candidates[0])


class InputCheck:
    def __init__(self, function: Function, field: Field) -> None:
        self._function, self._field = function, field
        self._values = function.input(field)
        self._precision = 0.1 if function.has_halves else 0.02
        self._periods = find_periods(function, field)
        self._sets = math.prod(self._periods)
        # An output may read one input of each set, which costs less than moving one to or from the host.
        launch = _LAUNCH_WORK + field.size + len(function.values) * (1 + self._sets // 8)
        self._most_sets = max(_WORK // launch, _FEWEST_SETS)

    def run(self, derivatives: Sequence[Derivative]) -> list[Outcome]:
        field, sets = self._field, self._sets
        outcomes = [
            Outcome(np.full(field.size, Verdict.UNJUDGED, np.int8), np.zeros(field.size, bool)) for _ in derivatives
        ]
        numbers = np.arange(sets) if sets <= self._most_sets else np.linspace(0, sets - 1, self._most_sets // 8)
        for number in numbers:
            inputs = inputs_apart(field, self._periods, int(number))
            ownership = find_owners(self._function, field, inputs)
            for derivative, outcome in zip(derivatives, outcomes, strict=True):
                outcome.verdicts[inputs] = self._screen(derivative, inputs, ownership)
                outcome.is_reached[inputs] = True
        for derivative, outcome in zip(derivatives, outcomes, strict=True):
            self._settle(derivative, outcome)
        return outcomes

    def _gradient(self, derivative: Derivative, outputs: Indices, weights: Numbers) -> Numbers:
        seed = np.zeros(self._function.values.shape)
        seed[outputs] = weights
        return derivative.apply(self._function.split(seed))[self._field].astype(float)

    def _tangent(self, derivative: Derivative, inputs: Indices, direction: Numbers | float = 1.0) -> Numbers:
        seed = np.zeros(self._field.size)
        seed[inputs] = direction
        return self._function.joined(derivative.apply({self._field: seed}))

    def _weights(self, ownership: Ownership, outputs: Indices) -> Numbers:
        """They even out the outputs of one input, so that a small one is not lost beside a large one."""
        function, owners = self._function, ownership.owners[outputs]
        changes = np.fmax(np.nan_to_num(ownership.changes[outputs], posinf=0), 1000 * function.spacing[outputs])
        largest = np.zeros(owners.max(initial=0) + 1)
        np.maximum.at(largest, owners, changes)
        gains = np.minimum(largest[owners] / changes, 4 if function.has_halves else 1024)
        return np.asarray(random_factors(len(outputs)) * 2 ** np.floor(np.log2(gains)))

    def _read(self, sums: _Sums, ladder: Callable[[Numbers], Numbers]) -> Readings:
        function, (inputs, places) = self._function, np.unique(sums.inputs, return_inverse=True)
        steps, values = ladder(self._values[inputs]), function.values[sums.outputs]

        def changes(step: Numbers) -> Numbers:
            moved = function.moved(self._field, inputs, np.nan_to_num(step))
            return np.where(np.isnan(step)[places], np.nan, sums.total(sums.weights * (moved[sums.outputs] - values)))

        def spacing(gaps: Numbers) -> Numbers:
            return np.sqrt(sums.total((sums.weights * gaps[sums.outputs]) ** 2))

        ahead, behind = (np.array([changes(sign * step) for step in steps]) for sign in (1, -1))
        # A sum of no outputs may lack them because rounding kept each from changing.
        hidden = np.maximum(spacing(function.hidden_spacing), function.hidden_spacing.max(initial=0))
        return Readings(steps[:, places], ahead, behind, spacing(function.spacing), hidden)

    def _judge(self, sums: _Sums) -> Judgement:
        readings = self._read(sums, full_ladder)
        return judge(readings, sums.claims, sums.tolerance, self._precision, self._function.roughness)

    def _verdicts(self, sums: _Sums) -> NDArray[np.int8]:
        is_right = plainly_agree(self._read(sums, short_ladder), sums.claims, sums.tolerance)
        verdicts = np.where(is_right, Verdict.RIGHT, Verdict.UNJUDGED).astype(np.int8)
        rest = np.flatnonzero(~is_right)
        for at in range(0, len(rest), _MOST_COLUMNS):
            chosen = rest[at : at + _MOST_COLUMNS]
            verdicts[chosen] = self._judge(sums.only(chosen)).verdicts
            if np.mean(verdicts[chosen] == Verdict.WRONG) > 0.9:  # only the first is reported
                break
        return verdicts

    def _screen(self, derivative: Derivative, inputs: Indices, ownership: Ownership) -> NDArray[np.int8]:
        function, owners = self._function, ownership.owners
        outputs, idle = np.flatnonzero(owners >= 0), np.flatnonzero((owners == NOBODY) & np.isfinite(function.values))
        has_outputs = np.bincount(owners[outputs], minlength=len(inputs)) > 0
        if derivative.is_backward:
            weights = self._weights(ownership, outputs)
            # An output that no input changes must give no gradient, so it gets a weight too.
            seeded = np.concatenate([outputs, idle]), np.concatenate([weights, random_factors(len(idle))])
            claims = self._gradient(derivative, *seeded)[inputs]
            verdicts = self._verdicts(_Sums(inputs, claims, owners[outputs], outputs, weights))
            if not function.is_finite:  # a weight of zero does not stop a NaN
                verdicts[~has_outputs & ~np.isfinite(claims)] = Verdict.UNJUDGED
        else:
            claims, unused = self._tangent(derivative, inputs), np.flatnonzero(~has_outputs)
            places = np.concatenate([owners[outputs], unused])
            sums = _Sums.singly(inputs[places], np.concatenate([claims[outputs], np.zeros(len(unused))]), outputs)
            verdicts = _overall(self._verdicts(sums), places, len(inputs))
            if len(stray := idle[claims[idle] != 0]):
                verdicts[unused] = Verdict.UNJUDGED
                worst = stray[np.argmax(np.nan_to_num(np.abs(claims[stray]) / function.hidden_spacing[stray]))]
                blamed = _narrow(inputs, lambda half: abs(self._tangent(derivative, half)[worst]))
                verdicts[inputs == blamed] = Verdict.WRONG
        if not function.is_finite or (owners == SEVERAL).any():  # those may be the outputs that an input lacks
            verdicts[~has_outputs] = np.maximum(verdicts[~has_outputs], Verdict.UNJUDGED)
        return verdicts

    def _settle(self, derivative: Derivative, outcome: Outcome) -> None:
        """Moves the first suspects alone. Any others stay unjudged."""
        verdicts, most = outcome.verdicts, min(self._most_sets // 4, 32)
        suspects = np.flatnonzero(verdicts == Verdict.WRONG)
        doubtful = np.flatnonzero((verdicts == Verdict.UNJUDGED) & outcome.is_reached)
        verdicts[suspects] = Verdict.UNJUDGED
        if len(suspects) > most:  # half from all over, in case the first are all innocent
            spread = np.linspace(most // 2, len(suspects) - 1, most // 2).astype(np.intp)
            suspects = np.concatenate([suspects[: most // 2], suspects[spread]])
        if not outcome.is_reached.all():
            suspects = np.union1d(suspects, [self._hunt(derivative, np.flatnonzero(~outcome.is_reached))])
        elif derivative.is_backward and len(self._function.values) > self._field.size:
            # One kink spoils a sum of outputs, which can still be judged one by one.
            suspects = np.concatenate([suspects, doubtful[:most]])
        for index in map(int, suspects):
            verdicts[index], outcome.difference = self._alone(derivative, index)
            outcome.is_reached[index] = True
            if outcome.difference:
                outcome.place = self._field.label(index)
                return

    def _hunt(self, derivative: Derivative, inputs: Indices) -> int:
        """The likeliest to be wrong, of inputs too entangled to judge each. They are moved along a random direction."""
        function, field = self._function, self._field
        steps = np.nan_to_num(short_ladder(np.maximum(np.abs(self._values), np.abs(self._values).mean()))[-1])
        steps = (self._values + steps * random_factors(field.size)).astype(field.dtype) - self._values.astype(float)
        weights = random_factors(len(function.values), 1)

        def badness(half: Indices) -> float:
            ahead, behind, far_ahead, far_behind = (
                function.moved(field, half, share * steps[half]) - function.values for share in (1, -1, 2, -2)
            )
            near, far = (ahead - behind) / 2, (far_ahead - far_behind) / 4
            found = (4 * near - far) / 3  # Richardson's extrapolation
            # The few outputs that cross a kink would drown the others.
            misfit = np.abs(near - far) + np.abs(ahead + behind - (far_ahead + far_behind) / 4)
            outputs = np.flatnonzero(misfit <= 4 * typical_size(misfit[near != 0]))
            if not derivative.is_backward:
                return float(np.linalg.norm((self._tangent(derivative, half, steps[half]) - found)[outputs]))
            claim = self._gradient(derivative, outputs, weights[outputs])[half] @ steps[half]
            return float(abs(claim - weights[outputs] @ found[outputs]))

        return _narrow(inputs, badness)

    def _judge_singly(self, index: int, outputs: Indices, claims: Numbers) -> Judgement:
        return self._judge(_Sums.singly(np.full(len(outputs), index), claims, outputs))

    def _backward_claims(self, derivative: Derivative, index: int, ownership: Ownership) -> _Claims:
        """A launch gives the derivative of one sum of outputs, so this searches for the worst output."""
        is_changed = ownership.owners >= 0
        changed = np.flatnonzero(is_changed)[:_MOST_COLUMNS]
        found = self._judge_singly(index, changed, np.zeros(len(changed)))
        is_precise = (found.errors < self._precision * np.abs(found.slopes)) | (found.verdicts == Verdict.RIGHT)
        precise, slopes = changed[is_precise], np.zeros(is_changed.shape)
        weights = random_factors(len(is_changed)) * (~is_changed & np.isfinite(self._function.values))
        weights[precise], slopes[precise] = self._weights(ownership, precise), np.nan_to_num(found.slopes[is_precise])

        def badness(half: Indices) -> float:
            return float(abs(self._gradient(derivative, half, weights[half])[index] - weights[half] @ slopes[half]))

        outputs = changed[:1]  # whose slope, even if not precise, can be far from a wrong claim
        if weights.any():
            outputs = np.union1d(outputs, [_narrow(np.flatnonzero(weights), badness)])
        claims = np.array([self._gradient(derivative, np.array([each]), np.ones(1))[index] for each in outputs])
        return _Claims(outputs, claims, stands_for_all=2 * len(precise) > len(changed))

    def _forward_claims(self, derivative: Derivative, index: int, ownership: Ownership) -> _Claims:
        claims, is_changed = self._tangent(derivative, np.array([index])), ownership.owners >= 0
        # A NaN in an output that this input does not change comes from another input.
        strays = np.flatnonzero(~is_changed & np.isfinite(claims) & (claims != 0) & np.isfinite(self._function.values))
        outputs = np.sort(np.concatenate([strays, np.flatnonzero(is_changed)])[:_MOST_COLUMNS])
        return _Claims(outputs, claims[outputs], stands_for_all=bool(is_changed.any()))

    def _alone(self, derivative: Derivative, index: int) -> tuple[Verdict, str | None]:
        find = self._backward_claims if derivative.is_backward else self._forward_claims
        outputs, claims, stands_for_all = find(
            derivative, index, find_owners(self._function, self._field, np.array([index]))
        )
        if not len(outputs):
            return Verdict.UNJUDGED, None
        found = self._judge_singly(index, outputs, claims)
        is_wrong = found.verdicts == Verdict.WRONG
        if not np.isfinite(claims[is_wrong]).all():
            is_excused = self._is_at_an_edge.any() if derivative.is_backward else self._is_at_an_edge[outputs]
            is_excused |= np.abs(found.slopes) > np.finfo(self._field.dtype).max / 2
            is_wrong &= np.isfinite(claims) | ~is_excused
        if not is_wrong.any():
            is_right = stands_for_all and np.mean(found.verdicts == Verdict.RIGHT) > 0.5
            return Verdict.RIGHT if is_right else Verdict.UNJUDGED, None
        at = int(is_wrong.argmax())
        return Verdict.WRONG, (
            f"{derivative.name} differs from finite differences at {self._field.label(index)} = "
            f"{self._values[index]!s}: it gives {claims[at] + 0:.6g} as the derivative of "
            f"{self._function.label(outputs[at])}, and they give {found.slopes[at] + 0:.6g} +/- {found.errors[at]:.2g}"
        )

    @cached_property
    def _is_at_an_edge(self) -> Mask:
        """By output, whether any input puts it at a kink or the end of its domain.

        Its derivative may then be infinite, and zero times that is NaN in every derivative that shares a sum with it.
        """
        function = self._function
        inputs = {each: function.input(each) for each in function.inputs}
        steps = {each: np.nan_to_num(short_ladder(inputs[each])[0]) * random_factors(each.size) for each in inputs}

        def bend(share: float) -> Numbers:
            ahead, behind = (
                function.at({each: inputs[each] + sign * share * steps[each] for each in inputs}) for sign in (1, -1)
            )
            return np.abs(ahead + behind - 2 * function.values)

        # A quarter of the step leaves a sixteenth of a smooth bend, and a quarter of a kink's.
        return np.asarray(~(bend(0.25) <= bend(1) / 6 + 16 * np.maximum(function.spacing, function.hidden_spacing)))
