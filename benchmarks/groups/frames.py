"""What an app pays: its first result, its memory, and a graph's replay in each frame."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness.commands import run
from benchmarks.harness.drivers import default_driver
from benchmarks.harness.paths import WORK
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import aotc_program, cpp_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Sampler, Series, WrongResult, interleave
from benchmarks.workloads.saxpy import saxpy_job

ROUNDS, LAUNCHES = 31, 100
# By how many of the launches take a param that changes before each run.
_REPLAYS = {"no param": 0, "a changing param in one": 1, "a changing param in all": LAUNCHES}


def rows() -> list[Row]:
    return [*_first_result(), *_replays()]


def _first_result() -> Iterator[Row]:
    job = saxpy_job(default_driver(), "first", 1000, 1)
    peaks: dict[str, list[float]] = {"saxpy_aotc": [], "saxpy_vulkan": []}
    names = dict(zip(("aotc", "hand-written Vulkan"), peaks))
    aotc, peer = interleave({name: _fresh_process(each, job, peaks[each]) for name, each in names.items()}, ROUNDS)
    yield Row("start to first result from C++", aotc, peer, 1.15, job.driver)
    more = Series(
        "aotc", [ours - theirs for ours, theirs in zip(*peaks.values())][-ROUNDS:], aotc.problem or peer.problem
    )
    yield Row("MiB of peak memory over hand-written Vulkan", more, most=5, driver=job.driver, is_count=True)


@contextmanager
def _fresh_process(target: str, job: Job, peaks: list[float]) -> Iterator[Sampler]:
    options = [f"{name}={value}" for name, value in {**job.options, "arrangement": "tensors"}.items()]
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        for name, array in job.inputs.items():
            array.tofile(Path(folder, f"{name}.bin"))
        command = ["env", f"--chdir={folder}", *cpp_program(target), *options]

        def sample() -> float:
            start = time.monotonic()
            end, peak, *values = map(float, run(command, job.driver.settings).rpartition("result ")[2].split())
            if not np.array_equal(values, job.expected(1).ravel()):
                raise WrongResult("the values differ from numpy's")
            peaks.append(peak / 1024)
            return end - start

        yield sample


def _replays() -> Iterator[Row]:
    """A sample is the host time of one frame, over its launches. Submitting and waiting are not timed."""
    job = saxpy_job(default_driver(), "issue", 256, 10, LAUNCHES // 4, pairs=4)
    for language, program in {
        "C++": lambda: cpp_program("saxpy_aotc"),
        "Python": lambda: aotc_program("saxpy"),
    }.items():
        replays = {
            name: in_process(program, job, arrangement="tensors", varying=each) for name, each in _REPLAYS.items()
        }
        *graphs, issued = interleave(
            replays | {"issuing them": in_process(program, job, arrangement="tensors")}, ROUNDS
        )
        for each in graphs:
            yield Row(f"replay of {LAUNCHES} launches from {language}, {each.name}", each, issued, 0.2, job.driver)
