"""A pool of Slang worker processes that outlives the crash of any of them, and stops one whose job passes a limit.

Slang takes a third of a second to start. So the first process is started before the spec is even
read, and on Linux, where forking is safe, it becomes the others once Slang is up.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Self, TypeVar

from aotc.cache.store import Cache
from aotc.driver.limits import Limits

if TYPE_CHECKING:
    from aotc.driver.watchdog import Watchdog

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_BY_DEFAULT = 16
_CAN_FORK = sys.platform == "linux"
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # spares Slang most of its page faults


class WorkerCrash(Exception):
    """The worker died before it answered."""


class LimitPassed(WorkerCrash):
    """The worker was killed for its job's time or memory. The text follows a subject, as in "reading it ..."."""


@dataclass
class _Worker:
    jobs: IO[bytes]
    replies: IO[bytes]
    watchdog: "Watchdog | None" = None  # from its first job on

    def end(self) -> None:
        """It is killed first, as a worker that sees its pipe close removes the scratch folder of them all."""
        if self.watchdog:
            self.watchdog.kill()
        for pipe in (self.jobs, self.replies):
            with suppress(OSError):
                pipe.close()


class Workers:
    def __init__(self, count: int | None = None, cache: Cache | None = None, limits: Limits | None = None) -> None:
        self._limits = limits or Limits()
        self._settings = {"AOTC_WORKER_CACHE": f"{cache.most_bytes} {cache.folder}" if cache and cache.folder else ""}
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = count or min(cores or 1, _MOST_BY_DEFAULT)
        self._resources = ExitStack()
        self._scratch = self._resources.enter_context(
            tempfile.TemporaryDirectory(prefix="aotc-", ignore_cleanup_errors=True)
        )
        self._processes: list[subprocess.Popen[bytes]] = []
        self._stopped = False
        self._idle = self._start(self.count if _CAN_FORK else 1)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._stop()
        with suppress(BrokenPipeError):
            self._resources.close()

    def _start(self, count: int) -> list[_Worker]:
        """One process, serving its standard streams, and a fork of it on each further pair of pipes."""
        workers, their_ends = [], []
        for _ in range(count - 1):
            (jobs_out, jobs_in), (replies_out, replies_in) = os.pipe(), os.pipe()
            their_ends += [jobs_out, replies_in]
            keep = self._resources.enter_context
            workers.append(_Worker(keep(os.fdopen(jobs_in, "wb")), keep(os.fdopen(replies_out, "rb"))))
        # The worker imports the same aotc as this process, and nothing from the current folder.
        root = str(Path(__file__).parent.parent)
        start = f"import sys; sys.path.insert(0, {root!r}); import aotc; sys.path.append(sys.path.pop(0))\n"
        start += "from aotc.slang.start import main; main()"
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", start, self._scratch, *map(str, their_ends)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_HUGE_PAGES | os.environ | self._settings,
            pass_fds=their_ends,
            start_new_session=True,
        )
        self._processes.append(self._resources.enter_context(process))
        for end in their_ends:
            os.close(end)
        assert process.stdin and process.stdout
        return [*workers, _Worker(process.stdin, process.stdout)]

    def _stop(self) -> None:
        self._stopped = True
        for process in self._processes:
            with suppress(ProcessLookupError, PermissionError):
                if sys.platform == "win32":
                    process.kill()
                else:
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, job: object) -> Any:
        """The worker's answer. Raises WorkerCrash, which may be LimitPassed."""
        import psutil  # not at the top, so that Slang starts first

        from aotc.driver.watchdog import Watchdog

        if self._stopped:
            raise KeyboardInterrupt
        try:
            worker = self._idle.pop()
        except IndexError:
            [worker] = self._start(1)
        try:
            worker.watchdog = worker.watchdog or Watchdog(pickle.load(worker.replies), self._limits)
            with worker.watchdog.watching_a_job():
                pickle.dump(job, worker.jobs)
                worker.jobs.flush()
                answer = pickle.load(worker.replies)
            is_spent = worker.watchdog.verdict or worker.watchdog.has_gathered_much
        except (OSError, EOFError, pickle.UnpicklingError, psutil.Error):
            worker.end()
            verdict = worker.watchdog and worker.watchdog.verdict
            raise (LimitPassed(verdict) if verdict else WorkerCrash("its process died")) from None
        if is_spent:
            worker.end()
        else:
            self._idle.append(worker)
        if isinstance(answer, str):
            raise WorkerCrash(answer)
        return answer

    def map(self, task: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
        """Runs tasks that call `run`, as many at once as there are workers."""
        if len(items) < 2:
            return [task(item) for item in items]
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(self.count) as threads:
            try:
                return list(threads.map(task, items))
            except KeyboardInterrupt:
                self._stop()
                raise
