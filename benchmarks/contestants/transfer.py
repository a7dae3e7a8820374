"""Copies a numpy array, straight or by way of a tensor, and times one leg."""

from collections.abc import Callable
from typing import Any

import aotc_runtime as rt
import numpy as np

from benchmarks.contestants import job


def main() -> None:
    device, source = rt.Device("vulkan", index=job.device_index()), job.read_input("source", np.float32, -1)
    leg = job.option("leg")
    result: Any = device.zeros(source.shape) if leg == "upload" else np.zeros_like(source)
    uploaded = device.tensor(source) if leg == "new array" else result
    copies: dict[str, Callable[[], Any]] = {
        "host": lambda: np.copyto(result, source),
        "upload": lambda: result.copy_from(source),
        "new host array": source.copy,
        "new tensor": lambda: device.tensor(source),
        "new array": lambda: uploaded.numpy(),
    }

    def copy() -> None:
        nonlocal result
        if leg.startswith("new"):
            del result
            result = copies[leg]()
        else:
            copies[leg]()
        device.sync()

    job.serve_completions(copy, lambda: result.numpy() if isinstance(result, rt.Tensor) else result)


if __name__ == "__main__":
    main()
