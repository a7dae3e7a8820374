"""How a cold build's time and memory grow with the number of kernels, and how busy it keeps the cores."""

import tempfile
from itertools import pairwise
from pathlib import Path

from benchmarks.harness.commands import CannotRun
from benchmarks.harness.paths import WORK
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Series, WrongResult
from benchmarks.harness.usage import Usage, usage_of
from benchmarks.workloads import builds, small_kernels

COUNTS = 32, 320, 3200
ROUNDS = 2


def rows() -> list[Row]:
    series = {count: [Series(f"{count:,} kernels") for _ in Usage._fields] for count in COUNTS}
    _measure(COUNTS[0])  # warms the file cache
    for count in COUNTS * ROUNDS:
        try:
            for each, value in zip(series[count], _measure(count), strict=True):
                each.samples.append(value)
        except (CannotRun, WrongResult) as error:
            for each in series[count]:
                each.problem = str(error)
    found = []
    for fewer, more in pairwise(COUNTS):
        (seconds, memory, idle), (seconds_before, memory_before, _) = series[more], series[fewer]
        found += [
            Row(f"build {more:,} kernels in one file, spirv", seconds, seconds_before, more / fewer),
            Row(f"peak MiB for {more:,} kernels", memory, memory_before, more / fewer, is_count=True),
            Row(f"share of {builds.PROCESSES} cores left idle by {more:,} kernels", idle, is_count=True),
        ]
    return found


def _measure(count: int) -> Usage:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        spec = small_kernels.write_spec(folder / "project", one_file=True, count=count)
        [command] = builds.aotc(spec, builds.SPIRV)(folder)
        usage = usage_of(command, builds.SETTINGS, folder / "log", builds.PROCESSES)
        builds.check_modules(folder / "output", count)
    return usage
