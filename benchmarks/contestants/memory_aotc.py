"""Launches or allocates without ever waiting. A sample is how many MiB the process has grown since the first."""

import re
from itertools import count
from pathlib import Path

from benchmarks.contestants import job
from benchmarks.contestants.aotc_device import open_bundle


def peak_mib() -> float:
    """getrusage would count the peak of the process that started this one."""
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def main() -> None:
    device, kernels = open_bundle()
    x, y, allocates = device.tensor([1.0], "float32"), device.zeros(1), job.option("work") == "allocations"
    sizes, peaks = (1 + turn * 7919 % 5000 for turn in count()), []

    def sample() -> float:
        for _ in range(job.number("turns")):
            source = x
            if allocates:  # a tensor that the device is still using when it is dropped
                kernels.saxpy(1, x, source := device.zeros(next(sizes))[:1])
            kernels.saxpy(1, source, y)
        peaks.append(peak_mib())
        return peaks[-1] - peaks[0]

    job.serve(sample, y.numpy)


if __name__ == "__main__":
    main()
