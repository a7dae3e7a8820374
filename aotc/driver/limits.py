"""The time and memory that one job of a worker may take."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    seconds: float = 120  # of CPU time, which other work on the machine does not add to
    mebibytes: int = 6144  # of resident memory, on top of what the worker held before the job

    @property
    def past_time(self) -> str:
        return f"passed the time limit of {self.seconds:g} s; raise it with --time-limit SECONDS"

    @property
    def past_memory(self) -> str:
        return f"passed the memory limit of {self.mebibytes} MiB; raise it with --memory-limit MIB"


def tells_of_a_limit(message: str) -> bool:
    return bool(re.search(r"raise it with --(time|memory)-limit \w+$", message))
