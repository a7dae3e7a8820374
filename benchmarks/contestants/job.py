"""A contestant's side of harness/process.py."""

import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def option(name: str) -> str:
    return dict(argument.split("=", 1) for argument in sys.argv[1:])[name]


def has(name: str) -> bool:
    return any(argument.startswith(f"{name}=") for argument in sys.argv[1:])


def number(name: str) -> int:
    return int(option(name))


def device_index() -> int:
    return int(os.environ["BENCH_DEVICE_INDEX"])


def read_input(name: str, dtype: DTypeLike, *shape: int) -> NDArray[Any]:
    return np.fromfile(f"{name}.bin", dtype).reshape(shape)


def serve(sample: Callable[[], float], output: Callable[[], NDArray[Any]]) -> None:
    for _ in sys.stdin:
        print(f"\nsample {sample()}", flush=True)
    output().tofile("output.bin")


def serve_completions(launch_and_wait: Callable[[], object], output: Callable[[], NDArray[Any]]) -> None:
    """A sample is the mean time of the option `launches` calls."""
    launches = number("launches")

    def sample() -> float:
        start = time.perf_counter()
        for _ in range(launches):
            launch_and_wait()
        return (time.perf_counter() - start) / launches

    serve(sample, output)
