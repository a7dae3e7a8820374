"""Builds and runs programs in another process, so that a crash or a hang costs only the program that caused it."""

import multiprocessing
import os
import re
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import aotc_runtime as rt
from support import Bundle, write_project

from aotc.build import compile_spec, write_bundle
from aotc.diagnostics import BuildError
from aotc.workers import Workers

from .compare import MODES, differences
from .printer import project

AGREES, DIFFERS, REFUSED, CRASHED, HUNG = OUTCOMES = ("agrees", "differs", "refused", "crashed", "hung")
PRIMAL_CHECK = "rw_primal"  # the name that leaves out the check that _bwd changes no primal
_INTERNAL = re.compile(
    r"Slang (crashed|failed|made invalid|compilation aborted)|internal error|does not compile to SPIR-V"
)
# Each pipeline runs once on a few threads, so optimising it, or keeping it, only costs time.
_LAVAPIPE = {"GALLIVM_PERF": "nopt", "LP_NUM_THREADS": "1", "MESA_SHADER_CACHE_DISABLE": "true"}


@dataclass
class Verdict:
    """A symptom is a mode and what went wrong in it, in words that do not depend on the program."""

    outcome: str
    symptoms: list[tuple[str, str]] = field(default_factory=list)
    details: str = ""
    seconds: dict[str, float] = field(default_factory=dict)


def _symptom(message):
    mode = re.search(r"kernel_\d+_(bwd|jvp)", message)
    words = re.sub(r"^kernel '\w+': |kernel_\w+|\d+|; `differentiable.*", "", message.splitlines()[0])
    return mode[1] if mode else "", words[:160]


class _Judge:
    def __init__(self, backend, without):
        self._backend, self._without, self._workers, self._stand_in = backend, without, Workers(1), None
        if backend == "cuda":
            from cuda_driver import StandIn

            self._stand_in = StandIn(self._workers)

    def _compare(self, compilation, folder, case, modes):
        write_bundle(compilation, folder)
        if self._stand_in:
            self._stand_in.register(compilation.code, compilation.cuda_sources)
        try:
            found = differences(Bundle(folder, is_validated=True).module.load(rt.Device(self._backend)), case, modes)
        except rt.Error as error:
            return Verdict(REFUSED, [_symptom(str(error))], str(error))
        found = [each for each in found if each.what != "primal" or PRIMAL_CHECK not in self._without]
        symptoms = list(dict.fromkeys((each.mode, each.what) for each in found))
        return Verdict(DIFFERS if found else AGREES, symptoms, "\n".join(map(str, found)))

    def __call__(self, case, mode, folder):
        start, modes = time.monotonic(), [mode] if mode else MODES
        spec = write_project(folder, **project([case.program], {"": "true", "forward": "false"}.get(mode, mode)))
        try:
            compilation = compile_spec(spec, self._workers, ("ptx" if self._stand_in else "spirv",))
        except BuildError as error:
            errors = [each for each in error.diagnostics if each.severity == "error"]
            outcome = CRASHED if any(_INTERNAL.search(each.message) for each in errors) else REFUSED
            details = "\n".join(map(str, errors)).replace(f"{folder}/", "")
            return Verdict(
                outcome, [_symptom(each.message) for each in errors], details, {"build": time.monotonic() - start}
            )
        built = time.monotonic()
        verdict = self._compare(compilation, folder / "bundle", case, modes)
        verdict.seconds = {"build": built - start, "launch": time.monotonic() - built}
        return verdict


def _serve(connection, backend, without):
    os.environ.update(_LAVAPIPE | os.environ)
    judge = _Judge(backend, without)
    connection.send("ready")
    with suppress(EOFError):
        while True:
            connection.send(judge(*connection.recv()))


class Runner:
    """Each program gets a spec of its own. Building many in one takes as long, and one fault would stop them all."""

    def __init__(self, backend="vulkan", without=frozenset(), timeout=60):
        self._settings, self._timeout, self._process = (backend, without), timeout, None

    def _start(self):
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, *self._settings), daemon=True)
        self._process.start()
        theirs.close()
        self._connection.recv()

    def close(self):
        """Slang's process ends when its pipe to this one closes, even in mid-job."""
        if self._process:
            self._process.kill()
            self._process.join()
            self._connection.close()
            self._process = None

    def judge(self, case, mode=""):
        """With a mode, it builds and compares only that one."""
        if not self._process:
            self._start()
        with tempfile.TemporaryDirectory(prefix="gradient-program-") as folder:
            self._connection.send((case, mode, Path(folder)))
            try:
                if self._connection.poll(self._timeout):
                    return self._connection.recv()
                verdict = Verdict(HUNG, [("", "no answer")], f"no answer in {self._timeout} s")
            except (EOFError, ConnectionError):
                verdict = Verdict(CRASHED, [("", "the process died")], "the process that builds and launches died")
            self.close()
            return verdict
