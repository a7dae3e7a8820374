"""out = x + y through SlangPy's functional API, with x transposed."""

import numpy as np
import slangpy as spy

from benchmarks.contestants import job
from benchmarks.contestants.slangpy_device import open_device


def main() -> None:
    device, shape = open_device(), (job.number("height"), job.number("width"))
    add = spy.Module.load_from_file(device, "views/add.slang").add
    x = spy.Tensor.from_numpy(device, job.read_input("x", np.float32, *shape).T.copy()).view(shape, (1, shape[0]))
    y = spy.Tensor.from_numpy(device, job.read_input("y", np.float32, *shape))
    out = spy.Tensor.zeros_like(y)

    def launch_and_wait() -> None:
        add(x, y, _result=out)
        device.wait_for_idle()

    job.serve_completions(launch_and_wait, out.to_numpy)


if __name__ == "__main__":
    main()
