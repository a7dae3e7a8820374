"""saxpy through aotc's Python loader."""

import itertools

import aotc_runtime as rt

from benchmarks.contestants import job
from benchmarks.contestants.aotc_device import open_bundle
from benchmarks.contestants.saxpy_batches import Pairs, read_rows, serve_batches


def main() -> None:
    device, kernels = open_bundle()
    saxpy = kernels.saxpy

    def upload(name: str) -> list[rt.Tensor]:
        rows = read_rows(name)
        return list(device.tensor(rows) if job.option("arrangement") == "views" else map(device.tensor, rows))

    def issue(a: float, batch: Pairs) -> None:
        for x, y in batch:
            saxpy(a, x, y)

    def replay(a: float, _: Pairs) -> None:
        param.set(a + next(signs))  # which sums as `a` does
        graph.run()

    pairs = list(zip(upload("x"), upload("y")))
    if job.has("varying"):
        param, signs = device.param(0.0), itertools.cycle([1, -1])
        with device.record() as graph:
            for launch, (x, y) in enumerate(pairs * job.number("turns")):
                saxpy(param if launch < job.number("varying") else float(job.option("a")), x, y)
    serve_batches(pairs, replay if job.has("varying") else issue, device.sync, rt.Tensor.numpy)


if __name__ == "__main__":
    main()
