"""y += a * x, launched in batches on pairs of tensors in turn."""

from typing import Literal

import numpy as np

from benchmarks.harness.drivers import Driver
from benchmarks.harness.process import Job

# With small whole inputs, every sum is exact in float32, so one lost launch shows.
_A = 0.5


def saxpy_job(
    driver: Driver,
    measure: Literal["issue", "completion", "allocations", "first"],
    count: int,
    batches: int,
    turns: int = 1,
    pairs: int = 1,
    kernel: Literal["floats", "structs", "rows"] = "floats",
    width: int = 1,
) -> Job:
    """A sample is the mean for one launch over `batches` batches, each of `turns` launches on every pair.

    `kernel` takes the same floats one by one, as structs of four, or in rows of `width`.
    """
    x, y = np.random.default_rng(0).integers(1, 8, (2, pairs, count)).astype(np.float32)
    return Job(
        driver,
        {"measure": measure, "a": _A, "count": count, "pairs": pairs, "turns": turns, "batches": batches}
        | {"kernel": kernel, "width": width},
        {"x": x, "y": y},
        expected=lambda samples: y + np.float32(samples * batches * turns * _A) * x,
        on_one_core=measure != "completion",
    )
