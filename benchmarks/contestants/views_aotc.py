"""out = x + y through aotc's Python loader, where some are views, used as they are or through dense copies."""

import aotc_runtime as rt
import numpy as np

from benchmarks.contestants import job
from benchmarks.contestants.aotc_device import open_bundle


def main() -> None:
    device, kernels = open_bundle()
    shape, layout, dtype = (job.number("height"), job.number("width")), job.option("layout"), job.option("dtype")
    add = {"float32": kernels.add, "float16": kernels.add_half, "uint8": kernels.add_uint8}[dtype]
    height, width = shape

    def view(layout: str) -> rt.Tensor:
        match layout:
            case "transposed":
                return device.zeros((width, height), dtype).T
            case "sliced":
                return device.zeros((height + 2, 2 * width + 1), dtype)[1:-1, 1::2]
            case "field":
                return device.zeros(height, np.dtype([("mass", dtype), ("pos", dtype, width), ("age", dtype)]))["pos"]
        return device.zeros(shape, dtype)

    views = job.option("views").split(", ")
    given = {name: view(layout if name in views else "dense") for name in ("x", "y", "out")}
    dense = given | {name: view("dense") for name in views}
    for name in "xy":
        given[name].copy_from(job.read_input(name, np.float32, *shape).astype(dtype))
    x, y, out = given.values()
    inputs = [(dense[name], given[name]) for name in views if name != "out"]

    def in_place() -> None:
        add(x, y, out=out)
        device.sync()

    def through_copies() -> None:
        for target, source in inputs:
            target.copy_from(source)
        out.copy_from(add(dense["x"], dense["y"], out=dense["out"]))
        device.sync()

    launch = through_copies if job.option("route") == "copies" else in_place
    job.serve_completions(launch, lambda: out.numpy().astype(np.float32))


if __name__ == "__main__":
    main()
