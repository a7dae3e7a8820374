"""What the stages of one build share: its inputs, the cache, and the workers behind them."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

from aotc.cache.codec import decode, encode
from aotc.cache.store import Cache
from aotc.diagnostics import Diagnostic
from aotc.inputs import Inputs, Reads
from aotc.progress import Progress
from aotc.slang.jobs import Job, Options, Target
from aotc.slices import Slice, Unit
from aotc.spec.reader import KernelSpec, SpecFile
from aotc.workers import Workers


@cache
def path_name(written: str) -> str:
    """Of a path as a spec gives it."""
    return Path(written.replace("\\", "/")).as_posix()


@dataclass
class Context:
    spec: SpecFile
    workers: Workers
    inputs: Inputs
    cache: Cache
    progress: Progress
    units: dict[str, Unit] = field(default_factory=dict)  # by the names of their sources
    warnings: set[Diagnostic] = field(default_factory=set)  # from reading the sources, which each compilation repeats

    def options(self, target: Target) -> Options:
        return self._options[target]

    @cached_property
    def _options(self) -> dict[Target, Options]:
        settings = self.spec.settings
        defines = tuple((name, value or "") for name, value in settings.defines.items())
        include = tuple(map(path_name, settings.include))
        root = str(self.inputs.root.absolute())
        return {target: Options(target, include, defines, self.spec.mode.debug, root) for target in get_args(Target)}

    def unit_of(self, kernel: KernelSpec) -> Unit:
        return self.units[path_name(kernel.entry.source)]

    def key(self, *parts: object) -> bytes:
        return encode((self.spec.mode, parts)) if self.cache.folder else b""

    def run(self, job: Job) -> tuple[Any, Reads]:
        """The answer, and the files that it came from. Raises WorkerCrash."""
        answer, reads = self.workers.run(job)
        self.inputs.note(reads)
        return answer, reads

    def run_sliced(self, job: Job, slices: list[Slice]) -> tuple[Any, Reads]:
        """As `run`, less the files that the slices stand for.

        The answer is None if Slang read a file that they know nothing of, as when only one target includes it.
        """
        answer, reads = self.run(job)
        more = {name: state for name, state in reads.items() if all(name not in each.unit.reads for each in slices)}
        return (None, {}) if any(more.values()) else (answer, more)

    def recall(self, key: bytes) -> Any:
        """None unless the files that it came from are as they were."""
        if entry := self.cache.get(key):
            reads, value = decode(entry)
            if self.inputs.match(reads):
                return value
        return None

    def remember(self, key: bytes, value: object, reads: Reads) -> None:
        if self.cache.folder:
            self.cache.put(key, encode((reads, value)))

    def run_cached(self, job: Job) -> tuple[Any, Reads]:
        key = self.key(job)
        if not (found := self.recall(key)):
            found = self.run(job)
            self.remember(key, found, found[1])
        return found  # type: ignore[no-any-return]
