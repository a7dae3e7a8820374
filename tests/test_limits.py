"""The time and memory limits of `aotc build` and `aotc init`, on sources that Slang or NVRTC would never finish."""

import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from commands import aotc  # noqa: F401
from support import write_project

from aotc.driver.limits import Limits
from aotc.workers import LimitPassed, WorkerCrash, Workers

# ruff: noqa: F811

FINE = "float fine(float x) { return x + 1; }\n"
RECURSIVE = """float deep<let N : int>(float x) { return deep<2 * N>(x) + deep<2 * N + 1>(x); }
float slow<let N : int>(float x) { return deep<N>(x); }
"""
MACROS = "#define A0 x += 1;\n" + "".join(f"#define A{n + 1} A{n} A{n} A{n} A{n}\n" for n in range(15))
TOO_LONG = MACROS + "float slow(float x) { A15 return x; }\n"
UNROLLED = """[Differentiable] float slow(float x, DiffTensor<float, 1> w)
{ float sum = 0; [ForceUnroll] for (int i = 0; i < 256; i++) sum += w[i] * x; return sum; }
"""
TEMPLATES = """float slow(float x)
{
    __requirePrelude("template<int N, int M> struct T { static const int v = T<N - 1, 2 * M>::v ^ T<N - 1, 2 * M + 1>::v; };"
        "template<int M> struct T<0, M> { static const int v = M; }; static const int never = T<28, 1>::v;");
    return x;
}
"""


@pytest.fixture
def stopped(monkeypatch, tmp_path):
    """The jobs that passed a limit. Afterwards no worker and no temporary file may be left."""
    jobs, run, scratch = [], Workers.run, tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr("tempfile.tempdir", str(scratch))

    def counting(self, job):
        try:
            return run(self, job)
        except LimitPassed:
            jobs.append(job)
            raise

    def is_worker(process):
        with suppress(psutil.Error):
            return str(scratch) in " ".join(process.cmdline())

    monkeypatch.setattr(Workers, "run", counting)
    yield jobs
    while any(map(is_worker, psutil.process_iter())):  # the tests' time-out ends a hang
        time.sleep(0.02)
    assert not any(scratch.iterdir())


def errors_of(aotc, line):
    status, output = aotc._run(line)
    assert status == 1, output
    return [line.partition("error: ")[2] for line in output.splitlines() if "error: " in line]


def test_a_slow_kernel_is_named_once_and_the_others_go_on(aotc, stopped, tmp_path):
    kernels = (
        "slow: {map: x, template_args: {N: [1, 2, 3]}}\nfine: {map: x, targets: spirv}\nwrong: {function: fine, map: y}"
    )
    write_project(tmp_path, FINE + RECURSIVE, kernels)
    slow, wrong = errors_of(aotc, "build -j1 --time-limit 1.5")
    assert slow == (
        "kernel 'slow': compiling slow (N=1) for spirv passed the time limit of 1.5 s; raise it with --time-limit SECONDS"
    )
    assert wrong.startswith("kernel 'wrong'")
    assert [len(job.entries) for job in stopped] == [4, 1], "the batch, and then one variant for one target"
    write_project(tmp_path, FINE + RECURSIVE, "fine: {map: x, targets: spirv}")
    assert '"compiled": []' in aotc("build --json")


def test_a_limit_is_not_cached(aotc, stopped, tmp_path):
    write_project(tmp_path, MACROS + "float big(float x) { A5 return x; }", "big: {map: x, targets: spirv}")
    aotc.fails("build --memory-limit 1", "kernel 'big'", "memory limit of 1 MiB; raise it with --memory-limit")
    aotc("build")


@pytest.mark.parametrize(
    ("source", "options", "error"),
    [
        (TOO_LONG, "", "reading it passed"),
        (TOO_LONG, "--debug", "reading its source passed"),
        (f"namespace shared {{\n{TOO_LONG}}}\nusing namespace shared;", "", "reading its source passed"),
        (TEMPLATES, "--target ptx", "compiling slow for ptx passed"),
    ],
    ids=["reading", "reading_whole", "reading_what_all_share", "nvrtc"],
)
def test_each_stage_costs_one_limit(aotc, stopped, tmp_path, source, options, error):
    write_project(tmp_path, source, "slow: {map: x}")
    [message] = errors_of(aotc, f"build --memory-limit 200 {options}")
    assert message.startswith("kernel 'slow': ") and error in message and "crashed" not in message
    assert len(stopped) == 1


def test_init_fails_on_a_source_that_it_cannot_read(aotc, stopped):
    Path("k.slang").write_text(TOO_LONG)
    [message] = errors_of(aotc, "init k.slang --memory-limit 200")
    assert message.startswith("kernel 'slow': reading it passed the memory limit of 200 MiB")
    assert len(stopped) == 1 and not Path("kernels.yaml").exists()


def test_init_leaves_a_kernel_out_and_tries_no_other_guess(aotc, stopped):
    Path("k.slang").write_text("import aotc;\n" + FINE + UNROLLED)
    [message] = errors_of(aotc, "init k.slang --memory-limit 400")
    assert message.startswith("kernel 'slow': compiling slow") and "memory limit of 400 MiB" in message
    assert "\n  fine:" in (draft := Path("kernels.yaml").read_text()) and "# slow:" in draft
    assert len(stopped) <= 2, "a batch, and then the kernel"


@pytest.mark.parametrize("option", ["--time-limit 0", "--time-limit nan", "--time-limit soon", "--memory-limit 2G"])
@pytest.mark.parametrize("command", ["build", "init"])
def test_a_bad_limit_is_refused(aotc, command, option):
    aotc.fails(f"{command} {option}", "expected a", option.split()[1])


class Script:
    """A job that runs Python in the worker. The worker answers with an error, which leaves it in the pool."""

    def __init__(self, code):
        self._code = code

    def __reduce__(self):
        return exec, (f"import os, sys, time\n{self._code}",)


def test_limits_are_for_each_job_and_catch_an_idle_hang(stopped):
    greedy = "vars(sys).setdefault('kept', []).append(b'x' * (40 << 20))\n"
    greedy += "end = time.process_time() + 0.25\nwhile time.process_time() < end: pass"
    with Workers(1, limits=Limits(seconds=0.6, mebibytes=100)) as workers:
        for _ in range(3):
            with pytest.raises(WorkerCrash, match="AttributeError"):
                workers.run(Script(greedy))
        with pytest.raises(LimitPassed, match="time limit"):
            workers.run(Script("time.sleep(1000)"))
