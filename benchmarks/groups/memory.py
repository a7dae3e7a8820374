"""Growth of the peak resident memory over a million launches or allocations, after a warm-up of a fifth as many."""

import numpy as np

from benchmarks.harness.commands import python_program
from benchmarks.harness.drivers import default_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import bundle
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave

ROUNDS, TURNS = 5, 200_000
# Pools grow in steps, with how far the device lags. A leak of the smallest heap block each turn would be 16 or more.
MOST_MIB = 4


def rows() -> list[Row]:
    return [_growth("launches"), _growth("allocations")]


def _growth(work: str) -> Row:
    job = Job(
        default_driver(),
        {"work": work, "turns": TURNS},
        {},
        expected=lambda samples: np.full(1, samples * TURNS, np.float32),
        on_one_core=True,
    )
    contestant = in_process(lambda: [*python_program("memory_aotc"), f"bundle={bundle('saxpy')}"], job)
    [series] = interleave({"aotc": contestant}, ROUNDS, warm_up=1)
    return Row(f"MiB of growth over a million {work}", series, most=MOST_MIB, driver=job.driver, is_count=True)
