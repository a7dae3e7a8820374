"""Wall time of whole compiler processes: cold, with nothing changed, and after one edit."""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness.paths import KERNELS, WORK
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import interleave
from benchmarks.workloads import builds, small_kernels, small_taichi_kernels
from benchmarks.workloads.builds import BOTH, PROCESSES, SPIRV, cold, cold_aotc, warm

ROUNDS = 5
COUNT, MANY = len(small_kernels.KERNELS), 320


def rows() -> list[Row]:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        folder = Path(name)
        many = small_kernels.write_spec(folder / "many", one_file=True, count=MANY)
        return [*_few(folder), _edit(many, SPIRV), _edit(many, BOTH), _variants(SPIRV), _variants(BOTH), _help()]


def _few(folder: Path) -> list[Row]:
    together = small_kernels.write_spec(folder / "together", one_file=True)
    apart = small_kernels.write_spec(folder / "apart", one_file=False)
    slangc = builds.slangc(small_kernels.write_entry_points(folder / "plain"))
    taichi = builds.taichi(small_taichi_kernels.write_program(folder / "for_taichi.py"))
    contestants = {
        "in one file, spirv": cold_aotc(together, SPIRV, COUNT),
        "in a file each, spirv": cold_aotc(apart, SPIRV, COUNT),
        "in one file, spirv and ptx": cold_aotc(together, BOTH, COUNT),
        "with nothing changed": warm(builds.aotc(apart, BOTH), COUNT),
        f"slangc -O0, {PROCESSES} at a time": cold(slangc, COUNT),
        "Taichi, cold": cold(taichi, COUNT),
        "Taichi, warm": warm(taichi, COUNT),
    }
    *spirv, both, unchanged, by_slangc, taichi_cold, taichi_warm = interleave(contestants, ROUNDS, warm_up=1)
    return [
        *(
            Row(f"build {COUNT} kernels {series.name}", series, peer, most)
            for series in spirv
            for peer, most in ((by_slangc, 1 / 8), (taichi_cold, 1))
        ),
        Row(f"build {COUNT} kernels {both.name}", both),
        Row(f"build {COUNT} kernels {unchanged.name}", unchanged, taichi_warm, 0.25),
    ]


def _edit(spec: Path, targets: Sequence[str]) -> Row:
    contestants = {"one edit": builds.edited(spec, targets, MANY), "cold build": cold_aotc(spec, targets, MANY)}
    edit, whole = interleave(contestants, 3, warm_up=0)
    return Row(f"rebuild one of {MANY} kernels in one file, {' and '.join(targets)}", edit, whole, 0.1)


def _variants(targets: Sequence[str]) -> Row:
    contestants = {
        "16 variants": cold_aotc(KERNELS / "variants" / "sixteen.yaml", targets, 16),
        "1 variant": cold_aotc(KERNELS / "variants" / "one.yaml", targets, 1),
    }
    many, one = interleave(contestants, ROUNDS, warm_up=1)
    return Row(f"build {many.name}, {' and '.join(targets)}", many, one, 3)


def _help() -> Row:
    contestants = {
        "aotc --help": builds.started([Path(sys.executable).with_name("aotc"), "--help"]),
        "python -c pass": builds.started([sys.executable, "-c", "pass"]),
    }
    own, bare = interleave(contestants, 20)
    return Row(own.name, own, bare, 3)
