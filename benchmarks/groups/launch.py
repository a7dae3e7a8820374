"""Host time to issue one launch. Submitting and waiting are not timed, on any side."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from itertools import product

from benchmarks.harness.commands import Command, python_program, run
from benchmarks.harness.drivers import Driver, default_driver, slangpy_driver
from benchmarks.harness.paths import WORK
from benchmarks.harness.process import in_process
from benchmarks.harness.programs import aotc_program, cpp_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave
from benchmarks.workloads.saxpy import saxpy_job

COUNT, PAIRS, ROUNDS, BATCHES = 256, 8, 21, 10
# Short enough that neither aotc nor Taichi should submit on its own part-way through.
BATCH_LAUNCHES = 128
# Long enough that aotc does, so that its submissions are counted too.
COUNTED_LAUNCHES = 4096

Program = Callable[[], Command]
Peers = Mapping[str, tuple[Program, float | None]]  # each with its target


def rows() -> list[Row]:
    from_cpp: Peers = {
        "Taichi C API": (_taichi, 0.25),
        "hand-written Vulkan": (lambda: cpp_program("saxpy_vulkan"), None),
    }
    from_python = {"SlangPy append_to": (lambda: python_program("saxpy_slangpy"), 0.2)}
    return [
        *_host_time("C++", default_driver(), _aotc_cpp, from_cpp),
        *_host_time("Python", slangpy_driver(), lambda: aotc_program("saxpy"), from_python),
        *_allocations(default_driver()),
    ]


def _arrangements(pairs: int) -> dict[str, str]:
    """The `arrangement` options that aotc is measured with, by their names in the table."""
    if pairs == 1:
        return {"the same tensors": "tensors"}
    return {f"{pairs} pairs of {each} in turn": each for each in ("tensors", "views")}


def _host_time(language: str, driver: Driver, aotc: Program, peers: Peers) -> Iterator[Row]:
    """Peers always get whole tensors, because Taichi has no views."""
    for pairs in (1, PAIRS):
        job = saxpy_job(driver, "issue", COUNT, BATCHES, BATCH_LAUNCHES // pairs, pairs)
        ours = {name: in_process(aotc, job, arrangement=each) for name, each in _arrangements(pairs).items()}
        theirs = {name: in_process(program, job) for name, (program, _) in peers.items()}
        results = interleave(ours | theirs, ROUNDS)
        for series, peer in product(results[: len(ours)], results[len(ours) :]):
            yield Row(f"launch from {language}, {series.name}", series, peer, peers[peer.name][1], driver)


def _allocations(driver: Driver) -> Iterator[Row]:
    for pairs in (1, PAIRS):
        job = saxpy_job(driver, "allocations", COUNT, 1, COUNTED_LAUNCHES // pairs, pairs)
        ours = {name: in_process(_aotc_cpp, job, arrangement=each) for name, each in _arrangements(pairs).items()}
        for series in interleave(ours, rounds=3):
            yield Row(f"`operator new` calls a launch, {series.name}", series, most=0, driver=driver, is_count=True)


def _aotc_cpp() -> Command:
    return cpp_program("saxpy_aotc")


@cache
def _taichi() -> Command:
    module = WORK / "taichi_saxpy"
    run([*python_program("saxpy_taichi_module", needs="taichi"), module, str(COUNT)], default_driver().settings)
    return [*cpp_program("saxpy_taichi"), f"module={module}"]
