"""How a cold build's time and memory grow with the number of kernels, and how busy it keeps the cores."""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.commands import CannotRun, environment, failure
from benchmarks.harness.paths import WORK
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Series, WrongResult
from benchmarks.workloads import builds, small_kernels

COUNTS = 32, 320, 3200
ROUNDS = 2
_POLL_SECONDS = 0.05


class _Usage(NamedTuple):
    seconds: float
    mebibytes: float  # the most that all its processes held at once, shared pages counted once
    idle: float  # the share of the cores' time that it left unused


def rows() -> list[Row]:
    series = {count: [Series(f"{count:,} kernels") for _ in _Usage._fields] for count in COUNTS}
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


def _measure(count: int) -> _Usage:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        spec = small_kernels.write_spec(folder / "project", one_file=True, count=count)
        [command] = builds.aotc(spec, builds.SPIRV)(folder)
        peak, busy, start = 0, dict[int, float](), time.perf_counter()
        with (folder / "log").open("w+") as log:
            process = subprocess.Popen(command, env=environment(builds.SETTINGS), stdout=log, stderr=log)
            while process.poll() is None:
                with suppress(OSError, StopIteration):  # a process ends while it is read
                    tree = _tree(process.pid)
                    busy |= {each: _cpu_seconds(each) for each in tree}
                    peak = max(peak, sum(map(_kibibytes, tree)))
                time.sleep(_POLL_SECONDS)
        seconds = time.perf_counter() - start
        if process.returncode:
            raise failure(process.returncode, (folder / "log").read_text())
        builds.check_modules(folder / "output", count)
    return _Usage(seconds, peak / 1024, 1 - sum(busy.values()) / (seconds * builds.PROCESSES))


def _tree(pid: int) -> list[int]:
    children = [int(each) for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()]
    return [pid, *(each for child in children for each in _tree(child))]


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _kibibytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
