"""Starts a worker process. Slang starts in a thread, so that the rest can be imported meanwhile."""

import threading
from contextlib import suppress

from aotc.slang import api


def _start_slang() -> None:
    with suppress(OSError):  # the first job meets the same fault, and reports it
        api.compiler()


def main() -> None:
    starting = threading.Thread(target=_start_slang)
    starting.start()
    from aotc.slang import serve

    starting.join()
    serve.main()
