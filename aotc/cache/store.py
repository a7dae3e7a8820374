"""A folder of entries, each named by the hash of its key.

An entry appears by one rename and carries a checksum, so builds need no lock, and a damaged one is a miss.
"""

import hashlib
import os
import re
from contextlib import suppress
from functools import cache
from pathlib import Path

from aotc.cache.identity import compiler_identity
from aotc.files import replace_file, sha256

_ENTRY = re.compile(r"[0-9a-f]{64}(\.\w+\.tmp)?")
_TALLY = "aotc-size"  # a byte for each block written, so that most builds need not list the folder
_BLOCK = 4096
_CHECKSUM = 32

_identity_at_start = cache(compiler_identity)


def _blocks(size: int) -> int:
    return -(-size // _BLOCK)


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def cache_folder(chosen: str | None) -> Path | None:
    """None for a user who chose none and has no home."""
    with suppress(RuntimeError):
        if chosen:
            return Path(chosen).expanduser()
        import platformdirs

        return platformdirs.user_cache_path("aotc", appauthor=False).expanduser()
    return None


class Cache:
    """With no folder, it keeps nothing."""

    def __init__(self, folder: Path | None = None, most_bytes: int = 0) -> None:
        self.folder, self.most_bytes, self._most_blocks = folder, most_bytes, most_bytes // _BLOCK
        self._identity = _identity_at_start() if folder else ""
        self._pending: dict[str, bytes] = {}

    def _name(self, key: bytes) -> str:
        return sha256(self._identity.encode() + key)

    def get(self, key: bytes) -> bytes | None:
        if not self.folder:
            return None
        name = self._name(key)
        path = self.folder.joinpath(name[:2], name)
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        with suppress(OSError):
            os.utime(path)
        content = stored[_CHECKSUM:]
        return content if stored[:_CHECKSUM] == _checksum(name, content) else None

    def put(self, key: bytes, content: bytes) -> None:
        """It reaches the disk at `save`."""
        if self.folder:
            self._pending[self._name(key)] = content

    def save(self) -> None:
        """Raises OSError where the folder cannot be written."""
        pending, self._pending = self._pending, {}
        # An aotc that was changed while it ran may be a mix of both versions.
        if not self.folder or not pending or compiler_identity() != self._identity:
            return
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / _TALLY).open("ab") as tally:
            tally.write(bytes(sum(_blocks(_CHECKSUM + len(content)) for content in pending.values())))
            is_full = tally.tell() > self._most_blocks
        try:
            for name, content in pending.items():
                replace_file(self.folder.joinpath(name[:2], name), _checksum(name, content) + content)
        finally:
            if is_full:
                self._prune(self.folder)

    def _prune(self, folder: Path) -> None:
        """Keeps the entries used last. It leaves a fifth free, so that the next builds need not prune again."""
        entries = []
        for path in folder.glob("[0-9a-f][0-9a-f]/*"):
            with suppress(OSError):  # another build may be pruning too
                if _ENTRY.fullmatch(path.name):
                    status = path.stat()
                    entries.append((status.st_mtime_ns, _blocks(status.st_size), path))
        kept = 0
        for _, blocks, path in sorted(entries, reverse=True):
            if kept + blocks <= self._most_blocks * 4 // 5:
                kept += blocks
            else:
                with suppress(OSError):
                    path.unlink()
        (folder / _TALLY).write_bytes(bytes(kept))
