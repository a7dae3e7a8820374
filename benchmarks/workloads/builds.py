"""Contestants that are whole compiler processes. Each sample's output is checked."""

import json
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from benchmarks.harness.commands import Command, installed, run
from benchmarks.harness.paths import WORK
from benchmarks.harness.programs import aotc_build
from benchmarks.harness.sampling import Contestant, Sampler, WrongResult
from benchmarks.workloads import small_kernels

PROCESSES = 2  # at a time, on all sides
SPIRV, BOTH = ("spirv",), ("spirv", "ptx")
# An installed package has its bytecode, which a checkout gets only where it may be written.
SETTINGS = {"PYTHONDONTWRITEBYTECODE": ""}
_SPIRV_MAGIC = (0x07230203).to_bytes(4, "little")

Commands = Callable[[Path], list[Command]]  # given a folder for the output and the cache


def seconds_of(*commands: Command) -> tuple[float, list[str]]:
    """With what each printed."""
    with ThreadPoolExecutor(PROCESSES) as pool:
        start = time.perf_counter()
        printed = list(pool.map(lambda command: run(command, SETTINGS), commands))
        return time.perf_counter() - start, printed


def check_modules(folder: Path, expected: int) -> None:
    made = sum(path.read_bytes().startswith(_SPIRV_MAGIC) for path in folder.rglob("*.spv"))
    if made != expected:
        raise WrongResult(f"{made} SPIR-V modules, not {expected}")


def aotc(spec: Path, targets: Sequence[str]) -> Commands:
    options = ["--json", f"--jobs={PROCESSES}", *(f"--target={target}" for target in targets)]
    return lambda folder: [aotc_build(spec, folder / "output", f"--cache-dir={folder / 'cache'}", *options)]


def slangc(sources: Sequence[Path]) -> Commands:
    def commands(folder: Path) -> list[Command]:
        # This slangc comes without the optimiser's library.
        start: Command = [installed("slangtorch") / "bin" / "slangc", "-O0", "-target", "spirv"]
        return [[*start, each, "-entry", each.stem, "-o", folder / "output" / f"{each.stem}.spv"] for each in sources]

    return commands


def taichi(program: Path) -> Commands:
    def commands(folder: Path) -> list[Command]:
        installed("taichi")
        return [[sys.executable, program, folder / "output", folder / "cache"]]

    return commands


@contextmanager
def _folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=WORK) as name:
        Path(name, "output").mkdir()
        yield Path(name)


@contextmanager
def cold(commands: Commands, modules: int) -> Iterator[Sampler]:
    """Each sample starts with no output and an empty cache."""

    def sample() -> float:
        with _folder() as folder:
            seconds, _ = seconds_of(*commands(folder))
            check_modules(folder / "output", modules)
        return seconds

    yield sample


@contextmanager
def warm(commands: Commands, modules: int) -> Iterator[Sampler]:
    with _folder() as folder:
        seconds_of(*commands(folder))
        yield lambda: seconds_of(*commands(folder))[0]
        check_modules(folder / "output", modules)


@contextmanager
def edited(spec: Path, targets: Sequence[str], modules: int) -> Iterator[Sampler]:
    """Each sample follows a new edit of one kernel, in a copy of the project."""
    with _folder() as folder:
        spec = shutil.copytree(spec.parent, folder / "project") / spec.name
        [command], edits = aotc(spec, targets)(folder), count(1)
        seconds_of(command)

        def sample() -> float:
            name = small_kernels.edit_one(spec, next(edits))
            seconds, [printed] = seconds_of(command)
            if (compiled := json.loads(printed)["compiled"]) != [name]:
                raise WrongResult(f"it compiled {len(compiled)} kernels, not just {name}")
            return seconds

        yield sample
        check_modules(folder / "output", modules)


@contextmanager
def started(command: Command) -> Iterator[Sampler]:
    yield lambda: seconds_of(command)[0]


def cold_aotc(spec: Path, targets: Sequence[str], modules: int) -> Contestant:
    return cold(aotc(spec, targets), modules)
