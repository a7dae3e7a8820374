"""From nothing to the result of one saxpy. Prints the time on the system's clock, and then the result."""

import os
import sys
import time

import aotc_runtime as rt
import numpy as np

sys.path.insert(0, sys.argv[1])
device = rt.Device("vulkan", index=int(os.environ["BENCH_DEVICE_INDEX"]))
x, y = (device.tensor(np.arange(1000, dtype=np.float32)) for _ in range(2))
__import__("saxpy_kernels").load(device).saxpy(2, x, y)
result = y.numpy()
print("result", time.monotonic(), *result)
