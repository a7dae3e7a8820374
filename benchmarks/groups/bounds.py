"""What the default tests of indices cost against `bounds: unchecked`, launch to completion on one core."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from benchmarks.harness.drivers import Driver, default_driver, slangpy_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import aotc_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave

SIZES = {(37, 61): 100, (701, 997): 1}  # with the launches in a sample
ROUNDS, MARGIN = 41, 4


class Case(NamedTuple):
    work: str
    kernel: str
    x: NDArray[Any]
    further: NDArray[Any] | None
    expected: NDArray[Any]
    most: float = 1.1


def _cases(height: int, width: int) -> Iterator[Case]:
    random = np.random.default_rng(0)
    wider = random.integers(-8, 9, (height + MARGIN, width + MARGIN)).astype(np.float32)
    x = wider[:height, :width].copy()
    yield Case("indexed by thread id", "scale", x, None, 2 * x, 1)

    rows = random.integers(0, height, x.shape, np.int32)
    yield Case("gather", "gather", x, rows, np.take_along_axis(x, rows, 0))

    edged = np.pad(x, 1, "edge")
    around = edged[1:-1, :-2] + edged[1:-1, 2:] + edged[:-2, 1:-1] + edged[2:, 1:-1]
    yield Case("5-point stencil", "stencil", x, None, around - 4 * x)

    windows = np.lib.stride_tricks.sliding_window_view(wider, (MARGIN + 1, MARGIN + 1))
    weights = random.integers(-2, 3, windows.shape[2:]).astype(np.float32)
    yield Case("5 x 5 convolution", "convolution", wider, weights, np.einsum("yxrc,rc->yx", windows, weights))

    taps = random.integers(0, MARGIN + 1, (9, 2), np.int32)
    yield Case("9 taps from a tensor", "scattered", wider, taps, windows[:, :, taps[:, 1], taps[:, 0]].sum(-1))


def _row(case: Case, launches: int, driver: Driver, label: str) -> Row:
    height, width = case.expected.shape
    options: dict[str, Any] = {"height": height, "width": width, "margin": len(case.x) - height, "launches": launches}
    inputs = {"x": case.x}
    if case.further is not None:
        options |= {"columns": case.further.shape[1], "dtype": case.further.dtype.name}
        inputs["further"] = case.further
    job = Job(driver, options, inputs, expected=lambda _: case.expected, on_one_core=True)
    contestants = {
        name: in_process(lambda: aotc_program("bounds"), job, kernel=case.kernel + suffix)
        for name, suffix in (("aotc", ""), ("unchecked", "_unchecked"))
    }
    guarded, unchecked = interleave(contestants, ROUNDS)
    return Row(f"guards: {case.work}, {height} x {width}{label}", guarded, unchecked, case.most, driver)


def rows() -> list[Row]:
    """A newer lavapipe loads several times faster, so guards weigh more there."""
    drivers = {slangpy_driver(): ", newer driver"} | {default_driver(): ""}
    return [
        _row(case, launches, driver, label)
        for driver, label in reversed(drivers.items())
        for size, launches in SIZES.items()
        for case in _cases(*size)
    ]
