"""From starting a Python process to holding the result of a small kernel."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from benchmarks.harness.commands import Command, python_program, run
from benchmarks.harness.drivers import default_driver
from benchmarks.harness.paths import WORK
from benchmarks.harness.programs import bundle
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Sampler, WrongResult, interleave

ROUNDS = 11


def rows() -> list[Row]:
    contestants = {
        "aotc": _fresh_process(lambda: [*python_program("start_aotc"), bundle("saxpy")]),
        "Taichi": _fresh_process(lambda: [*python_program("start_taichi", needs="taichi"), WORK / "taichi_cache"]),
    }
    aotc, taichi = interleave(contestants, ROUNDS)
    return [Row("start to first result from Python", aotc, taichi, 0.5, default_driver())]


@contextmanager
def _fresh_process(program: Callable[[], Command]) -> Iterator[Sampler]:
    command, settings = program(), default_driver().settings

    def sample() -> float:
        start = time.monotonic()
        end, *values = map(float, run(command, settings).rpartition("result ")[2].partition("\n")[0].split())
        if values != [3 * index for index in range(1000)]:
            raise WrongResult("the values are not three times their indices")
        return end - start

    yield sample
