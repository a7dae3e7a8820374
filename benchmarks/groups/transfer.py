"""Uploading and reading back 64 MiB, beside a copy within the host's memory."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from benchmarks.harness.commands import Command, python_program
from benchmarks.harness.drivers import default_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import cpp_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave

COUNT, ROUNDS = 16 << 20, 21


def rows() -> list[Row]:
    source = np.random.default_rng(0).random(COUNT, np.float32)
    options = {"count": COUNT, "launches": 1}
    job = Job(default_driver(), options, {"source": source}, expected=lambda _: source, on_one_core=True)
    cpp = {"upload 64 MiB from C++": "upload", "read back 64 MiB from C++": "read", "memcpy": "host"}
    python = {"upload 64 MiB from Python, copy_from": "upload", "np.copyto": "host"}
    # These allocate what they fill, and so does the copy beside them.
    fresh = {
        "upload 64 MiB from Python, dev.tensor": "new tensor",
        "read back 64 MiB from Python": "new array",
        "ndarray.copy": "new host array",
    }
    return [
        *_compare(job, lambda: cpp_program("transfer"), cpp),
        *_compare(job, lambda: python_program("transfer"), python),
        *_compare(job, lambda: python_program("transfer"), fresh),
    ]


def _compare(job: Job, program: Callable[[], Command], legs: Mapping[str, str]) -> Iterator[Row]:
    *ours, host = interleave({name: in_process(program, job, leg=leg) for name, leg in legs.items()}, ROUNDS)
    return (Row(series.name, series, host, 1.2, job.driver) for series in ours)
