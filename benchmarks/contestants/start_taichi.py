"""As start_aotc.py, with the kernel in Taichi's cache from the run before."""

# Taichi cannot compile a kernel that is annotated `-> None`.
# mypy: allow-untyped-defs, allow-incomplete-defs, allow-untyped-decorators, allow-untyped-calls

import os
import sys
import time
from typing import Any

import numpy as np
import taichi as ti

Floats: Any = ti.types.ndarray(ti.f32, ndim=1)

os.environ["TI_VISIBLE_DEVICE"] = os.environ["BENCH_DEVICE_INDEX"]
ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=True, offline_cache_file_path=sys.argv[1])


@ti.kernel
def saxpy(a: ti.f32, x: Floats, y: Floats):
    for i in range(1000):
        y[i] = a * x[i] + y[i]


# Given numpy arrays, it copies them in and back with no further kernel.
x, result = (np.arange(1000, dtype=np.float32) for _ in range(2))
saxpy(2, x, result)
print("result", time.monotonic(), *result)
