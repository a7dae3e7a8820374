"""Launches or allocates without ever waiting. A sample is how many MiB the process has grown since the first."""

import resource
from itertools import count

from benchmarks.contestants import job
from benchmarks.contestants.aotc_device import open_bundle


def main() -> None:
    device, kernels = open_bundle()
    x, y, allocates = device.tensor([1.0], "float32"), device.zeros(1), job.option("work") == "allocations"
    sizes, peaks = (1 + turn * 7919 % 5000 for turn in count()), []

    def sample() -> float:
        for _ in range(job.number("turns")):
            # Each new tensor is still in use by the device when it is dropped.
            kernels.saxpy(1, device.zeros(next(sizes))[:1] if allocates else x, y)
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
        return peaks[-1] - peaks[0]

    job.serve(sample, y.numpy)


if __name__ == "__main__":
    main()
