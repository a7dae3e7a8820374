"""What reading a texture tensor through a transposed view costs, launch to completion."""

import numpy as np

from benchmarks.harness.drivers import default_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import aotc_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave

HEIGHT, WIDTH, LAUNCHES, ROUNDS = 768, 1024, 3, 41


def rows() -> list[Row]:
    matrix = np.random.default_rng(0).random((HEIGHT, WIDTH), np.float32)
    options = {"height": HEIGHT, "width": WIDTH, "launches": LAUNCHES}
    job = Job(default_driver(), options, {"matrix": matrix}, expected=lambda _: 2 * matrix)
    contestants = {
        layout: in_process(lambda: aotc_program("texture_tensor"), job, layout=layout)
        for layout in ("untransposed", "transposed", "stored_transposed")
    }
    plain, transposed, stored_transposed = interleave(contestants, ROUNDS)
    work = f"transposed texture tensor {HEIGHT} x {WIDTH}"
    return [
        Row(f"{work}, in texel order", transposed, plain, 1.1, job.driver),
        Row(f"{work}, walking the texture's other axis", stored_transposed, plain, driver=job.driver),
    ]
