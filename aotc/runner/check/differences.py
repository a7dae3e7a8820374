"""Finite differences over a ladder of steps, and what they say of a claimed derivative.

Each step gives a slope with an error bound. The bound comes from how far that step and all smaller ones are from
lying on a parabola, so rounding noise, curvature and a kink nearby all widen it.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aotc.runner.check.fields import Mask, Numbers

TOLERANCE = 0.01  # of a derivative, beyond the error of the differences
_NEAR_STEPS, _FAR_STEPS = 24, 12  # up to a value's own size, and from a small value on to the size of 1
_LEAST_RATIO = 1.7  # between steps
_NOISE_STEPS = 4  # the smallest, which together show the rounding noise
_NEGLIGIBLE = 1e-35  # a derivative this small may have been flushed to zero
_BLOCK = 2048  # columns whose arrays fit in a CPU's cache


class Verdict(IntEnum):
    RIGHT = 0
    UNJUDGED = 1
    WRONG = 2


@dataclass
class Readings:
    """A row for each step, from small to large, and a column for each quantity. NaN stands for no reading."""

    steps: Numbers
    ahead: Numbers  # the quantity's change at +step
    behind: Numbers
    spacing: Numbers  # by column, as in Function
    hidden_spacing: Numbers

    def __getitem__(self, columns: slice) -> "Readings":
        return Readings(*(each[..., columns] for each in vars(self).values()))


@dataclass
class Judgement:
    verdicts: NDArray[np.int8]
    slopes: Numbers  # the most precise of each column; NaN where none can be relied on
    errors: Numbers


def _exact(values: Numbers, steps: Numbers) -> Numbers:
    """The nearest steps that the values can take both ways without rounding."""
    sizes = np.abs(values).astype(np.float64)
    taken = (sizes + steps).astype(values.dtype) - sizes
    return np.where(np.isfinite(taken) & (taken > 0), taken, np.nan)


def reach(values: Numbers) -> Numbers:
    """The largest step. It does not shrink with a small value, which is often added to something larger."""
    return np.asarray(np.maximum(np.abs(values).astype(np.float64), 1) / 2)


def short_ladder(values: Numbers) -> Numbers:
    """Three steps that suit most values of a smooth function."""
    sizes = np.where(values == 0, 1, np.abs(values)).astype(np.float64)
    return _exact(values, float(np.finfo(values.dtype).eps) ** (1 / 3) * np.outer([0.27, 0.59, 1.3], sizes))


def full_ladder(values: Numbers) -> Numbers:
    """From the gap to the next float up to `reach`. Its ratios are not round, which rounding could keep time with."""
    info, top = np.finfo(values.dtype), reach(values)
    sizes = np.where(values == 0, max(1e-12, float(info.tiny)), np.abs(values)).astype(values.dtype)
    first = np.maximum(np.spacing(sizes).astype(np.float64), float(np.finfo(np.float32).tiny))
    ratio = np.maximum((sizes / 2.1 / first) ** (1 / (_NEAR_STEPS - 1)), _LEAST_RATIO)
    near = first * ratio ** np.arange(_NEAR_STEPS)[:, None]
    ratio = np.maximum((top / 1.05 / near[-1]) ** (1 / _FAR_STEPS), _LEAST_RATIO)
    steps = np.vstack([near, near[-1] * ratio ** np.arange(1, _FAR_STEPS + 1)[:, None]])
    steps = _exact(values, np.where(steps <= top, steps, np.nan))
    return steps[: max(np.isfinite(steps).any(1).sum(), _NOISE_STEPS + 1)]


def _slopes(readings: Readings, least_noise: Numbers) -> tuple[Numbers, Numbers]:
    """The central difference at each step but the last, and its noise, which is its error times the step."""
    steps, ahead, behind = readings.steps, readings.ahead, readings.behind
    slopes, bends, ratios = (ahead - behind) / (2 * steps), (ahead + behind) / steps, steps[:-1] / steps[1:]
    kinks = np.abs(bends[:-1] - bends[1:] * ratios) / (1 - ratios)  # a parabola's bend grows with the step
    noise = np.maximum.accumulate(steps[:-1] * (np.abs(np.diff(slopes, axis=0)) + kinks / 2))
    noise[:_NOISE_STEPS] = noise[:_NOISE_STEPS][-1]
    return slopes[:-1], np.maximum(1.5 * noise, least_noise)


def _pick(rows: NDArray[Any], scores: Numbers) -> NDArray[Any]:
    """Of each column, the row with the lowest score."""
    return np.asarray(np.take_along_axis(rows, scores.argmin(0)[None], 0)[0])


def plainly_agree(readings: Readings, claims: Numbers, tolerance: Numbers) -> Mask:
    """For a short ladder, which can accept a claim but has too few steps to refute one."""
    slopes, noise = _slopes(readings, readings.spacing)
    allowed = tolerance * np.abs(slopes)
    agrees = (noise / readings.steps[:-1] < allowed) & (np.abs(claims - slopes) < allowed)
    return np.asarray(agrees.any(0))


def judge(readings: Readings, claims: Numbers, tolerance: Numbers, precision: float, roughness: float) -> Judgement:
    """For a full ladder. A claim is right only where the differences are good to `precision` of their slope."""
    parts = [slice(at, at + _BLOCK) for at in range(0, max(len(claims), 1), _BLOCK)]
    found = [_judge(readings[each], claims[each], tolerance[each], precision, roughness) for each in parts]
    return Judgement(*map(np.concatenate, zip(*found)))


def _judge(
    readings: Readings, claims: Numbers, tolerance: Numbers, precision: float, roughness: float
) -> tuple[NDArray[np.int8], Numbers, Numbers]:
    ladder = _Ladder(readings)
    is_reliable, sizes = ladder.is_reliable(), np.abs(ladder.slopes)
    scores = np.nan_to_num(ladder.errors / (sizes + np.abs(np.nan_to_num(claims, posinf=0, neginf=0))))
    scores[~is_reliable] = np.inf
    slope, error = _pick(np.where(is_reliable, ladder.slopes, np.nan), scores), _pick(ladder.errors, scores)
    step, miss = _pick(readings.steps, scores), np.abs(claims - slope)
    fits = np.abs(claims - ladder.slopes) <= ladder.errors + tolerance * sizes + _NEGLIGIBLE

    is_near = miss <= 2 * error + tolerance * np.abs(slope) + _NEGLIGIBLE
    is_near |= miss < roughness * ladder.steepest()
    # Steps disagree where rounding hides a term from the small ones, as in x + log(1 + x) at 1e-10.
    is_credible = (ladder.errors < sizes / 2) | (ladder.noise <= 1000 * ladder.hidden) | (readings.steps[:-1] < step)
    is_disputed = (is_credible & fits & (np.abs(ladder.slopes - slope) > ladder.errors + error)).any(0)
    # The term may also be rounding itself, as in x * (exp(x) - 1) there.
    is_disputed |= (miss < 4 * ladder.hidden) & ladder.shows_cancellation()
    is_disputed |= ladder.follows_between_jumps(claims, tolerance)
    # With a value over 1, a square on the way to so small a derivative may overflow, as in 1 / (1 + exp(x)).
    is_disputed |= (claims == 0) & (np.abs(slope) < _NEGLIGIBLE**0.5) & (readings.steps[0] > 1e-7)
    is_wrong = np.isfinite(slope) & ~is_near & ~is_disputed

    is_stationary = (np.abs(slope) <= error) & (error < 0.01 * ladder.steepness)
    is_right = (fits & (ladder.errors < precision * sizes)).any(0)
    is_right |= (claims == 0) & (ladder.is_level() | is_stationary)
    verdicts = np.select([is_wrong, is_right], [Verdict.WRONG, Verdict.RIGHT], Verdict.UNJUDGED)
    return verdicts.astype(np.int8), slope, error


class _Ladder:
    """What the readings show, whatever is claimed."""

    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._changes = changes = np.abs([readings.ahead, readings.behind])
        self.hidden = np.maximum(readings.hidden_spacing, readings.spacing)
        self.steepness = np.fmax.reduce(changes, (0, 1)) / np.fmax.reduce(readings.steps)
        # An output that stays put is either flat or held by rounding. Rounding gives way on both sides, by one stair.
        self._is_flat = (changes[:, 0] == 0).all(0) & ~(changes > 0).any(1).all(0)
        stair = np.where(changes > 0, changes, np.inf).min((0, 1))
        stair = np.where((changes[:, 0] == 0).any(0) & np.isfinite(stair), stair, 0)
        least_noise = np.where(self._is_flat, 4 * self.hidden, np.maximum(readings.spacing, stair))
        self.slopes, self.noise = _slopes(readings, least_noise)
        self.errors = self.noise / readings.steps[:-1]

    def is_reliable(self) -> Mask:
        """A slope is if it stands out from its error, or if it is near zero and only rounding disturbs it."""
        readings, is_calm = self._readings, self.noise <= 8 * self.noise[0]
        stands_out = self.errors < 0.2 * np.abs(self.slopes)
        is_small = is_calm & (self.errors < np.where(self._is_flat, 0.1, 0.02 * self.steepness))
        # Between floats that are far apart, a sine or a sawtooth looks like noise or like nothing at all.
        gap, is_rounding = readings.steps[0], self.noise <= 8 * readings.spacing
        is_resolved = (gap < 1e-3) | np.where(self._is_flat, gap < 0.1, is_rounding | (is_calm & stands_out[0]))
        return np.asarray((stands_out | is_small) & is_resolved)

    def steepest(self) -> Numbers:
        """Of the slopes to either side, where they stand out from the noise."""
        changes = np.where(self._changes > 10 * self.noise[0], self._changes, 0)
        return np.asarray(np.fmax.reduce(changes / self._readings.steps, (0, 1)))

    def is_level(self) -> Mask:
        """Nothing changes, over steps that are too large for rounding to be the reason."""
        is_still = np.logical_and.accumulate((self._changes == 0).all(0))
        return np.asarray(4 * self.hidden < 0.1 * np.where(is_still, self._readings.steps, 0).max(0))

    def shows_cancellation(self) -> Mask:
        """The noise is far above the output's own rounding, from the start or after a leap."""
        leaps = (self.errors[1:] > 100 * self.errors[:-1]).any(0)
        return np.asarray(leaps | (self.noise[0] > 1000 * self._readings.spacing))

    def follows_between_jumps(self, claims: Numbers, tolerance: Numbers) -> Mask:
        """Large steps run over the jumps of floor(x), whose derivative is the slope of small ones on either side."""
        readings = self._readings
        sides = np.array([readings.ahead, -readings.behind]) / readings.steps
        follows = np.abs(sides - claims) <= tolerance * np.abs(claims)
        in_a_row = np.lib.stride_tricks.sliding_window_view(follows, 4, axis=1).all(-1) & (readings.steps[3:] >= 1e-4)
        return np.asarray(in_a_row.any((0, 1)) & (self.noise[0] > 8 * readings.spacing))
