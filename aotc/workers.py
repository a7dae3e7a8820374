"""A pool of Slang worker processes that outlives the crash of any of them.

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
from typing import IO, Any, Self, TypeVar

from aotc.cache.store import Cache

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

_MOST_BY_DEFAULT = 16
_CAN_FORK = sys.platform == "linux"
_HUGE_PAGES = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}  # spares Slang most of its page faults


class WorkerCrash(Exception):
    """The worker died before it answered."""


@dataclass
class _Worker:
    jobs: IO[bytes]
    replies: IO[bytes]


class Workers:
    def __init__(self, count: int | None = None, cache: Cache | None = None) -> None:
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
            ours = (self._resources.enter_context(os.fdopen(*end)) for end in ((jobs_in, "wb"), (replies_out, "rb")))
            workers.append(_Worker(*ours))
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
        """The worker's answer. Raises WorkerCrash."""
        if self._stopped:
            raise KeyboardInterrupt
        try:
            worker = self._idle.pop()
        except IndexError:
            [worker] = self._start(1)
        try:
            pickle.dump(job, worker.jobs)
            worker.jobs.flush()
            answer = pickle.load(worker.replies)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise WorkerCrash("its process died") from None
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
