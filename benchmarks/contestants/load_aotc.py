"""Prints the seconds from importing a loader to its first result, and that result."""

import importlib
import sys
import time

import aotc_runtime as rt

from benchmarks.contestants import job


def main() -> None:
    device = rt.Device("vulkan", index=job.device_index())
    x, y = device.tensor([3], "float32"), device.zeros(1)
    device.sync()
    sys.path.insert(0, job.option("bundle"))
    sys.dont_write_bytecode = not job.number("keeps_bytecode")
    start = time.perf_counter()
    importlib.import_module("many").load(device).kernel0(x, y, 2.0)
    [result] = y.numpy()
    print(time.perf_counter() - start, result)


if __name__ == "__main__":
    main()
