"""Holds a worker process to its limits, from outside, since Slang and NVRTC cannot be interrupted."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Event, Thread

import psutil

from aotc.driver.limits import Limits

_POLL_SECONDS = 0.05
_IDLE_SHARE = 0.01  # of a core; a job that gets less for as long as the time limit hangs
_MOST_GATHERED = 0.25  # of the memory limit


class Watchdog:
    def __init__(self, pid: int, limits: Limits) -> None:
        self._process, self._limits = psutil.Process(pid), limits
        self._first_bytes = self._usage()[1]
        self.verdict: str | None = None  # the limit that the process was killed for

    def _usage(self) -> tuple[float, int]:
        times = self._process.cpu_times()
        return times.user + times.system, self._process.memory_info().rss

    def kill(self) -> None:
        with suppress(psutil.Error):
            self._process.kill()

    @property
    def has_gathered_much(self) -> bool:
        """A later job could use that memory again without being charged for it."""
        return self._usage()[1] - self._first_bytes > _MOST_GATHERED * (self._limits.mebibytes << 20)

    @contextmanager
    def watching_a_job(self) -> Iterator[None]:
        done = Event()
        thread = Thread(target=self._watch, args=(done, *self._usage()))
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _watch(self, done: Event, seconds_before: float, bytes_before: int) -> None:
        limits, last_progress, idle_polls = self._limits, seconds_before, 0
        with suppress(psutil.Error):  # the process died, which its pipe shows too
            while not self.verdict and not done.wait(_POLL_SECONDS):
                seconds, resident = self._usage()
                # Polls are counted, as a clock would run on while the whole build is suspended.
                idle_polls += 1
                if seconds - last_progress > _IDLE_SHARE * limits.seconds:
                    last_progress, idle_polls = seconds, 0
                if resident - bytes_before > limits.mebibytes << 20:
                    self.verdict = limits.past_memory
                elif max(seconds - seconds_before, idle_polls * _POLL_SECONDS) > limits.seconds:
                    self.verdict = limits.past_time
        if self.verdict:
            self.kill()
