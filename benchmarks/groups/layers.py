"""How the build and the first launch of a layer's backward kernel grow with the layer."""

import shutil
import tempfile
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from benchmarks.harness.commands import CannotRun, python_program
from benchmarks.harness.drivers import default_driver
from benchmarks.harness.paths import KERNELS, WORK
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Series, WrongResult
from benchmarks.harness.usage import usage_of
from benchmarks.workloads import builds

SIZES = 24, 40, 64
FUNCTIONS = {"fixed": "fixed counts", "counted": "run-time counts"}
ROUNDS, BATCH = 3, 16
_SPEC = """name: output_kernels
kernels:
  layer: {{source: layers.slang, function: {function}, map: x, differentiable: bwd, template_args: {{N: {size}}}}}
"""


def rows() -> list[Row]:
    found = []
    for function, counts in FUNCTIONS.items():
        series = {size: _series(function, size) for size in SIZES}
        seconds, mebibytes, _ = series[SIZES[0]]
        layer = f"backward {SIZES[0]} x {SIZES[0]} layer, {counts}"
        found += [
            Row(f"build {layer}", seconds, most=10),
            Row(f"peak MiB for {layer}", mebibytes, most=1024, is_count=True),
        ]
        for smaller, larger in pairwise(SIZES):
            (build, _, launch), (build_before, _, launch_before) = series[larger], series[smaller]
            layer, growth = f"backward {larger} x {larger} layer, {counts}", round((larger / smaller) ** 2, 2)
            found += [
                Row(f"build {layer}", build, build_before, growth),
                Row(f"first launch of {layer}", launch, launch_before, growth, default_driver()),
            ]
    return found


def _series(function: str, size: int) -> list[Series]:
    """The build's seconds and mebibytes, and the first launch's seconds."""
    series = [Series(f"{size} x {size}") for _ in range(3)]
    try:
        for _ in range(ROUNDS):
            for each, value in zip(series, _measure(function, size), strict=True):
                each.samples.append(value)
    except (CannotRun, WrongResult) as error:
        return [replace(each, samples=[], problem=str(error)) for each in series]
    return series


def _measure(function: str, size: int) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        shutil.copy(KERNELS / "layers" / "layers.slang", folder)
        (spec := folder / "kernels.yaml").write_text(_SPEC.format(function=function, size=size))
        [command] = builds.aotc(spec, builds.BOTH)(folder)
        usage = usage_of(command, builds.SETTINGS, folder / "log", builds.PROCESSES)
        program = ["env", "MESA_SHADER_CACHE_DISABLE=true", *python_program("layers_aotc")]
        with in_process(lambda: program, _job(size), bundle=folder / "output") as first_launch:
            return usage.seconds, usage.mebibytes, first_launch()


def _job(size: int) -> Job:
    random = np.random.default_rng(size)
    x, upstream, weights = (random.integers(-2, 3, (count, size)).astype(np.float32) for count in (BATCH, BATCH, size))
    of_sums = 2 * (x @ weights.T) * upstream
    gradients = np.concatenate([of_sums @ weights, of_sums.T @ x])
    inputs = {"x": x, "upstream": upstream, "weights": weights}
    return Job(default_driver(), {"launches": 1, "size": size}, inputs, expected=lambda samples: samples * gradients)
