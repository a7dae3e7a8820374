"""The backward kernel of a square layer. The first sample includes the driver's compilation."""

import numpy as np

from benchmarks.contestants import job
from benchmarks.contestants.aotc_device import open_bundle


def main() -> None:
    device, kernels = open_bundle()
    size = job.number("size")
    x, upstream, weights = (
        device.tensor(job.read_input(name, np.float32, -1, size)) for name in ("x", "upstream", "weights")
    )
    x_gradient, weights_gradient = device.zeros(x.shape), device.zeros(weights.shape)
    device.sync()

    def launch_and_wait() -> None:
        kernels.layer_bwd((x, x_gradient), (weights, weights_gradient), out=(None, upstream))
        device.sync()

    job.serve_completions(launch_and_wait, lambda: np.concatenate([x_gradient.numpy(), weights_gradient.numpy()]))


if __name__ == "__main__":
    main()
