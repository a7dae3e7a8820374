"""An add on views and on narrow data from Python, launch to completion."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness.commands import python_program
from benchmarks.harness.drivers import Driver, default_driver, slangpy_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import aotc_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Contestant, interleave

ROUNDS = 15
SMALL, LARGE = (37, 61), (1201, 1777)


def rows() -> list[Row]:
    return [
        *(_against_copies(layout, shape) for layout in ("transposed", "sliced") for shape in (SMALL, LARGE)),
        *(_against_copies("field", shape) for shape in ((751, 3), (700_001, 3))),
        *(row for shape in (SMALL, LARGE) for row in _against_peers(shape)),
        *_narrow(LARGE),
    ]


def _job(driver: Driver, shape: tuple[int, int]) -> Job:
    x, y = np.random.default_rng(0).integers(0, 100, (2, *shape)).astype(np.float32)
    options = {"height": shape[0], "width": shape[1], "launches": 100 if x.size < 10_000 else 1}
    return Job(driver, options, {"x": x, "y": y}, expected=lambda _: x + y)


def _aotc(job: Job, layout: str, out_layout: str = "dense", route: str = "views", dtype: str = "float32") -> Contestant:
    return in_process(lambda: aotc_program("views"), job, layout=layout, out_layout=out_layout, route=route, dtype=dtype)


def _against_copies(layout: str, shape: tuple[int, int]) -> Row:
    """One input and the output are views. The copies are aotc's too, into tensors that are allocated beforehand."""
    job = _job(default_driver(), shape)
    contestants = {"aotc": _aotc(job, layout, layout), "copy, run, copy back": _aotc(job, layout, layout, "copies")}
    views, copies = interleave(contestants, ROUNDS)
    return Row(f"add on {layout} views, {shape[0]} x {shape[1]}", views, copies, 0.5, job.driver)


def _against_peers(shape: tuple[int, int]) -> Iterator[Row]:
    job = _job(slangpy_driver(), shape)
    contestants = {
        "aotc": _aotc(job, "transposed"),
        "Taichi": in_process(lambda: python_program("views_taichi", needs="taichi"), job),
        "SlangPy": in_process(lambda: python_program("views_slangpy"), job),
    }
    aotc, *peers = interleave(contestants, ROUNDS)
    return (Row(f"transposed add, {shape[0]} x {shape[1]}", aotc, peer, 0.5, job.driver) for peer in peers)


def _narrow(shape: tuple[int, int]) -> Iterator[Row]:
    job = _job(default_driver(), shape)
    contestants = {dtype: _aotc(job, "dense", dtype=dtype) for dtype in ("float16", "uint8", "float32")}
    *narrow, wide = interleave(contestants, ROUNDS)
    return (Row(f"add stored as {each.name}, {shape[0]} x {shape[1]}", each, wide, driver=job.driver) for each in narrow)
