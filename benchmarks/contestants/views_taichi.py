"""out = x + y in Taichi, with x transposed. Its fields have their sizes and order compiled in."""

# Taichi cannot compile a kernel that is annotated `-> None`.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators, allow-untyped-calls

import numpy as np
import taichi as ti

from benchmarks.contestants import job
from benchmarks.contestants.taichi_device import open_device


def main() -> None:
    open_device()
    shape = job.number("height"), job.number("width")
    x, y, out = (ti.field(ti.f32, shape, order=order) for order in ("ji", "ij", "ij"))
    x.from_numpy(job.read_input("x", np.float32, *shape))
    y.from_numpy(job.read_input("y", np.float32, *shape))

    @ti.kernel
    def add():
        for row, column in out:
            out[row, column] = x[row, column] + y[row, column]

    def launch_and_wait() -> None:
        add()
        ti.sync()

    job.serve_completions(launch_and_wait, out.to_numpy)


if __name__ == "__main__":
    main()
