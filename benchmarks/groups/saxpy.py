"""Dense kernels from C++, launch to completion, against hand-written shaders and a hand-written host program."""

from benchmarks.harness.drivers import default_driver
from benchmarks.harness.process import Job, in_process
from benchmarks.harness.programs import cpp_program
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave
from benchmarks.workloads.saxpy import saxpy_job

ROUNDS = 41


def rows() -> list[Row]:
    driver = default_driver()
    floats = {4 << 20: 2, 1_000_003: 4, 1000: 100}  # and the launches in a sample
    jobs = {f"{count:,} floats": saxpy_job(driver, "completion", count, batches) for count, batches in floats.items()}
    jobs["500,009 structs"] = saxpy_job(driver, "completion", 4 * 500_009, 2, kernel="structs")
    jobs["1201 x 1777 floats"] = saxpy_job(driver, "completion", 1201 * 1777, 2, kernel="rows", width=1777)
    return [_compare(name, job) for name, job in jobs.items()]


def _compare(name: str, job: Job) -> Row:
    contestants = {
        "aotc": in_process(lambda: cpp_program("saxpy_aotc"), job, arrangement="tensors"),
        "hand-written Vulkan": in_process(lambda: cpp_program("saxpy_vulkan"), job),
    }
    aotc, peer = interleave(contestants, ROUNDS)
    return Row(f"saxpy on {name}", aotc, peer, 1, job.driver)
