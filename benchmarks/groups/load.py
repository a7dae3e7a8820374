"""From an open device to the first result of one kernel, in a bundle of 320 and in a bundle of one.

Each sample is a new process. The clock leaves out its start and the device's, which would hide the difference.
"""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import yaml

from benchmarks.harness.commands import Command, python_program, run
from benchmarks.harness.drivers import default_driver
from benchmarks.harness.paths import SOURCES, WORK
from benchmarks.harness.programs import aotc_build
from benchmarks.harness.rows import Row
from benchmarks.harness.sampling import Sampler, WrongResult, interleave

MANY, ROUNDS = 320, 31

_KERNEL = """
/// Scales x, shifts it by {n}, and adds it to y. This comment is as long as a real kernel's might be.
void kernel{n}(uint i : SV_DispatchThreadID, Tensor<float, 1> x, RWTensor<float, 1> y, float a)
{{
    y[i] += a * x[i] + {n};
}}
"""


def rows() -> list[Row]:
    programs: dict[str, Callable[[int], Command]] = {
        "C++": _cpp,
        "Python": partial(_python, keeps_bytecode=True),
        "Python with no __pycache__": partial(_python, keeps_bytecode=False),
    }
    found = []
    for language, program in programs.items():
        many, one = interleave({f"{MANY} kernels": _fresh(program, MANY), "1 kernel": _fresh(program, 1)}, ROUNDS)
        found.append(Row(f"load {many.name} and run one, {language}", many, one, 1.2, default_driver()))
    return found


@contextmanager
def _fresh(program: Callable[[int], Command], count: int) -> Iterator[Sampler]:
    command = program(count)

    def sample() -> float:
        seconds, result = map(float, run(command, default_driver().settings).split()[-2:])
        if result != 6:
            raise WrongResult(f"{result} where 2 * 3 is 6")
        return seconds

    yield sample


@cache
def _bundle(count: int) -> Path:
    folder = WORK / "load" / str(count)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "many.slang").write_text("import aotc;\n" + "".join(_KERNEL.format(n=n) for n in range(count)))
    entries = {f"kernel{n}": {"source": "many.slang", "grid": "y"} for n in range(count)}
    (folder / "kernels.yaml").write_text(yaml.safe_dump({"name": "many", "kernels": entries}))
    run(aotc_build(folder / "kernels.yaml", folder / "bundle", "--target", "spirv"))
    return folder / "bundle"


def _python(count: int, keeps_bytecode: bool) -> Command:
    shutil.rmtree(_bundle(count) / "__pycache__", ignore_errors=True)
    return [*python_program("load_aotc"), f"bundle={_bundle(count)}", f"keeps_bytecode={keeps_bytecode:d}"]


def _cpp(count: int) -> Command:
    folder = _bundle(count).with_name("cpp")
    options = ["-DCMAKE_BUILD_TYPE=Release", f"-DBUNDLE={_bundle(count)}"]
    run(["cmake", "-S", SOURCES / "cpp" / "load", "-B", folder, "-G", "Ninja", *options])
    run(["cmake", "--build", folder])
    return [folder / "load"]
