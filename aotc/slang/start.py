"""Starts a worker process. The rest of it is imported while Slang starts."""

from contextlib import suppress
from importlib import import_module
from threading import Thread

from aotc.slang import api


def main() -> None:
    importing = Thread(target=import_module, args=("aotc.slang.serve",))
    importing.start()
    # Slang keeps state for each thread, so it must start on the one that will use it.
    with suppress(OSError):  # the first job meets the same fault, and reports it
        api.compiler()
    importing.join()
    import_module("aotc.slang.serve").main()
