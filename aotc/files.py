"""Reading and writing single files."""

import hashlib
import json
import os
import stat
from pathlib import Path

State = str | None  # of a path: the hash of its content, FOLDER, or None when there is nothing to read
FOLDER = "folder"
MAX_BYTES = 64 << 20


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def read_file(path: Path) -> tuple[State, bytes | None]:
    """Pipes and devices could not be read twice, and so count as absent, as does a file past MAX_BYTES."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            return FOLDER if stat.S_ISDIR(status.st_mode) else None, None
        content = path.read_bytes()
    except (OSError, ValueError):
        return None, None
    return sha256(content), content


def source_text(content: bytes) -> str | None:
    """A source however it was saved, as UTF-8 with plain newlines; None for a binary file.

    Each character is one byte, so that a comment in some other encoding passes through unharmed.
    """
    encoding = json.detect_encoding(content)
    if encoding != "utf-8":
        content = content[3:] if encoding == "utf-8-sig" else content.decode(encoding, "replace").encode()
    return None if b"\0" in content else content.decode("latin-1").replace("\r\n", "\n").replace("\r", "\n")


def replace_file(path: Path, content: bytes) -> None:
    """Nobody ever sees half of it."""
    temporary = path.with_name(f"{path.name}.{os.urandom(6).hex()}.tmp")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        temporary.write_bytes(content)
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
