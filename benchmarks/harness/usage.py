"""The time and memory that a command takes, with all the processes that it starts."""

import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness.commands import Command, environment, failure

_POLL_SECONDS = 0.05


class Usage(NamedTuple):
    seconds: float
    mebibytes: float  # the most that all its processes held at once, shared pages counted once
    idle: float  # the share of the cores' time that it left unused


def usage_of(command: Command, settings: Mapping[str, str], log_file: Path, cores: int) -> Usage:
    peak, busy, start = 0, dict[int, float](), time.perf_counter()
    with log_file.open("w+") as log:
        process = subprocess.Popen(command, env=environment(settings), stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(OSError, StopIteration):  # a process ends while it is read
                tree = _tree(process.pid)
                busy |= {each: _cpu_seconds(each) for each in tree}
                peak = max(peak, sum(map(_kibibytes, tree)))
            time.sleep(_POLL_SECONDS)
    seconds = time.perf_counter() - start
    if process.returncode:
        raise failure(process.returncode, log_file.read_text())
    return Usage(seconds, peak / 1024, 1 - sum(busy.values()) / (seconds * cores))


def _tree(pid: int) -> list[int]:
    children = [int(each) for path in Path(f"/proc/{pid}/task").glob("*/children") for each in path.read_text().split()]
    return [pid, *(each for child in children for each in _tree(child))]


def _cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _kibibytes(pid: int) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("Pss:"))
