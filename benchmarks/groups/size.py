"""What the Vulkan runtime and a loader add to a stripped Release program that launches one kernel."""

from collections.abc import Iterator
from contextlib import contextmanager

from benchmarks.harness.commands import run
from benchmarks.harness.paths import SOURCES, WORK
from benchmarks.harness.programs import bundle
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Sampler, WrongResult, interleave

_FOLDER = WORK / "size"


def rows() -> list[Row]:
    (added,) = interleave({"aotc": _added_kilobytes()}, rounds=2, warm_up=0)
    return [Row("KB that the runtime and a loader add to a stripped program", added, most=300, is_count=True)]


@contextmanager
def _added_kilobytes() -> Iterator[Sampler]:
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DAOTC_WITH_CUDA=OFF", f"-DBUNDLE={bundle('saxpy')}"]
    run(["cmake", "-S", SOURCES / "cpp" / "size", "-B", _FOLDER, "-G", "Ninja", *options])
    run(["cmake", "--build", _FOLDER])
    larger, smaller = _FOLDER / "with_aotc", _FOLDER / "without_aotc"
    yield lambda: (larger.stat().st_size - smaller.stat().st_size) / 1000
    if (printed := run([larger])) != run([smaller]):
        raise WrongResult(f"the program printed {printed}")
