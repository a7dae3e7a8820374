"""How far a long build has come: one line that changes on a terminal, and a line now and then in a log."""

import os
import threading
import time
from typing import TextIO

_QUIET_SECONDS = 1.0  # a build shorter than this shows nothing
_SECONDS_ON_TERMINAL, _SECONDS_IN_LOG = 0.1, 5.0  # between updates


class Progress:
    """With no stream, it shows nothing."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream
        self._is_terminal = bool(stream and stream.isatty()) and os.getenv("TERM") != "dumb" and not os.getenv("CI")
        self._due = time.monotonic() + (_QUIET_SECONDS if self._is_terminal else _SECONDS_IN_LOG)
        self._lock = threading.Lock()
        self._stage, self._done, self._total, self._width = "", 0, 0, 0

    def begin(self, stage: str, total: int) -> None:
        self._stage, self._done, self._total = stage, 0, total

    def advance(self, count: int) -> None:
        with self._lock:
            self._done += count
            if not self._stream or time.monotonic() < self._due:
                return
            self._due = time.monotonic() + (_SECONDS_ON_TERMINAL if self._is_terminal else _SECONDS_IN_LOG)
            line = f"{self._stage} {self._done}/{self._total}"
            if self._is_terminal:
                self._overwrite(f"{line} [{'#' * (20 * self._done // self._total):20}]")
            else:
                print(line, file=self._stream, flush=True)

    def clear(self) -> None:
        if self._width:
            self._overwrite("")

    def _overwrite(self, line: str) -> None:
        print(line.ljust(self._width), end="\r", file=self._stream, flush=True)
        self._width = len(line)
