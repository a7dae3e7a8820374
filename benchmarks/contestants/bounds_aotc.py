"""Runs one kernel from `x` to `y`, with the further tensor that it takes, if any."""

import numpy as np

from benchmarks.contestants import job
from benchmarks.contestants.aotc_device import open_bundle


def main() -> None:
    device, kernels = open_bundle()
    height, width, margin = job.number("height"), job.number("width"), job.number("margin")
    x = device.tensor(job.read_input("x", np.float32, height + margin, width + margin))
    y = device.empty((height, width))
    further = []
    if job.has("columns"):
        further.append(device.tensor(job.read_input("further", job.option("dtype"), -1, job.number("columns"))))
    kernel = getattr(kernels, job.option("kernel"))

    def launch_and_wait() -> None:
        kernel(x, y, *further)
        device.sync()

    job.serve_completions(launch_and_wait, y.numpy)


if __name__ == "__main__":
    main()
