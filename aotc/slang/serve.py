"""A worker process: answers pickled jobs on a pair of pipes. See aotc.workers for the other side."""

import os
import pickle
import shutil
import sys
import tempfile
import threading
from contextlib import suppress
from queue import SimpleQueue
from typing import NoReturn

from aotc.slang import worker
from aotc.slang.jobs import Job


def _listen(descriptor: int, jobs: SimpleQueue[Job], scratch: str) -> NoReturn:
    """The pipe closes when the build ends, however it does. This process then ends too, even in mid-job."""
    try:
        pipe = os.fdopen(descriptor, "rb")
        while True:
            jobs.put(pickle.load(pipe))
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)  # tearing Slang down takes long and gains nothing


def _serve(scratch: str, jobs_descriptor: int, replies_descriptor: int) -> None:
    jobs: SimpleQueue[Job] = SimpleQueue()
    threading.Thread(target=_listen, args=(jobs_descriptor, jobs, scratch)).start()
    replies = os.fdopen(replies_descriptor, "wb")
    answer: object = os.getpid()  # comes before any job, and says which process to hold to the limits
    with suppress(OSError):  # the listener ends the process
        while True:
            pickle.dump(answer, replies)
            replies.flush()
            job = jobs.get()
            try:
                answer = worker.answer(job)
            except Exception as error:
                answer = f"{type(error).__name__}: {error}"


def main() -> None:
    """The arguments are a scratch folder, then a pair of pipe ends for each fork."""
    tempfile.tempdir = scratch = sys.argv[1]
    ends = [os.dup(sys.stdin.fileno()), os.dup(sys.stdout.fileno()), *map(int, sys.argv[2:])]
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # whatever Slang prints must not join a reply
    os.dup2(sys.stderr.fileno(), sys.stdin.fileno())
    with suppress(OSError):  # the first job meets the same fault, and reports it
        worker.warm_up()
    # Each process keeps only its own pipes, so that the build sees them close when it dies.
    while len(ends) > 2:
        is_fork = sys.platform != "win32" and os.fork() == 0
        for end in ends[:-2] if is_fork else ends[-2:]:
            os.close(end)
        ends = ends[-2:] if is_fork else ends[:-2]
    _serve(scratch, *ends)
