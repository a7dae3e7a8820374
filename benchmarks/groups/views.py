"""An add on views and on narrow data from Python, launch to completion."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness.commands import python_program
from benchmarks.harness.drivers import Driver, default_driver, slangpy_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import aotc_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Contestant, interleave

Shape = tuple[int, int]

ROUNDS = 15
SMALL, LARGE = (37, 61), (1201, 1777)


def rows() -> list[Row]:
    return [
        *(row for layout in ("transposed", "sliced") for row in _against_copies(layout, SMALL, LARGE)),
        *_against_copies("field", (751, 3), (700_001, 3)),
        *(row for shape in (SMALL, LARGE) for row in _against_peers(shape)),
        *_narrow(LARGE),
    ]


def _job(driver: Driver, shape: Shape) -> Job:
    x, y = np.random.default_rng(0).integers(0, 100, (2, *shape)).astype(np.float32)
    options = {"height": shape[0], "width": shape[1], "launches": 100 if x.size < 10_000 else 1}
    return Job(driver, options, {"x": x, "y": y}, expected=lambda _: x + y)


def _aotc(job: Job, layout: str, views: str = "x", route: str = "views", dtype: str = "float32") -> Contestant:
    return in_process(lambda: aotc_program("views"), job, layout=layout, views=views, route=route, dtype=dtype)


def _against_copies(layout: str, small: Shape, large: Shape) -> Iterator[Row]:
    """The copies are aotc's too, into tensors that are allocated beforehand."""
    for shape, views in [(small, "x, y, out"), (large, "x, y, out"), (large, "x, out")]:
        job = _job(default_driver(), shape)
        contestants = {"aotc": _aotc(job, layout, views), "copy, run, copy back": _aotc(job, layout, views, "copies")}
        direct, copies = interleave(contestants, ROUNDS)
        yield Row(f"add with {layout} {views}, {shape[0]} x {shape[1]}", direct, copies, 0.5, job.driver)


def _against_peers(shape: Shape) -> Iterator[Row]:
    job = _job(slangpy_driver(), shape)
    contestants = {
        "aotc": _aotc(job, "transposed"),
        "the same add on dense tensors": _aotc(job, "dense"),
        "Taichi": in_process(lambda: python_program("views_taichi", needs="taichi"), job),
        "SlangPy": in_process(lambda: python_program("views_slangpy"), job),
    }
    aotc, dense, *peers = interleave(contestants, ROUNDS)
    work = f"transposed add, {shape[0]} x {shape[1]}"
    yield from (Row(work, aotc, peer, 0.5, job.driver) for peer in peers)
    yield Row(work, aotc, dense, driver=job.driver)  # the least that it could take on this driver


def _narrow(shape: Shape) -> Iterator[Row]:
    job = _job(default_driver(), shape)
    contestants = {dtype: _aotc(job, "dense", dtype=dtype) for dtype in ("float16", "uint8", "float32")}
    *narrow, wide = interleave(contestants, ROUNDS)
    return (
        Row(f"add stored as {each.name}, {shape[0]} x {shape[1]}", each, wide, driver=job.driver) for each in narrow
    )
