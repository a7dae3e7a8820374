"""Every path that one build looked at, and what it found there.

A path goes by its name from the spec's folder, in Slang and in the cache, so a project can move.
"""

from pathlib import Path

from aotc.diagnostics import Location
from aotc.files import FOLDER, State, read_file

Reads = dict[str, State]


class Changed(Exception):
    """A file was seen in two states, so the build would mix them. The argument is its path."""


class Inputs:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.states: Reads = {}
        self._files: dict[str, tuple[State, bytes | None]] = {}

    def name_of(self, path: Path) -> str:
        return (path.relative_to(self.root) if path.is_relative_to(self.root) else path).as_posix()

    def place(self, location: Location) -> Location:
        """As the user should see it."""
        return Location(str(self.root / location.file), location.line)

    def _file(self, name: str) -> tuple[State, bytes | None]:
        if name not in self._files:
            self._files[name] = read_file(self.root / name)
        return self._files[name]

    def note(self, reads: Reads) -> None:
        for name, state in reads.items():
            if self.states.setdefault(name, state) != state:
                raise Changed(self.root / name)

    def state(self, name: str) -> State:
        self.note({name: self._file(name)[0]})
        return self.states[name]

    def content(self, name: str) -> bytes | None:
        self.state(name)
        return self._file(name)[1]

    def match(self, reads: Reads) -> bool:
        """Whether what was made from `reads` still holds. If so, this build depends on them too."""
        holds = all(self._file(name)[0] == state for name, state in reads.items())
        if holds:
            self.note(reads)
        return holds

    def check_again(self) -> None:
        """Raises Changed unless all is still as it was first seen."""
        self.note({name: read_file(self.root / name)[0] for name in self.states})

    @property
    def files(self) -> list[Path]:
        return [self.root / name for name, state in sorted(self.states.items()) if state not in (None, FOLDER)]

    @property
    def shadowing_folders(self) -> list[Path]:
        """Where a new file would be found ahead of one that was read. Making it changes the folder's time stamp."""
        read = {path.name for path in self.files}
        missing = [self.root / name for name, state in sorted(self.states.items()) if state is None]
        return [
            next(each for each in path.absolute().parents if each.is_dir()) for path in missing if path.name in read
        ]
