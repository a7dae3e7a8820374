"""Which compiler this is. A version number would miss an edited checkout, so aotc's own files are hashed."""

import hashlib
import os
import re
import sys
from contextlib import suppress

from aotc.resources import compiler_files

_TOOLS = re.compile(r"(slangpy|nvidia_cuda_(nvrtc|runtime)_cu12|jinja2|pydantic|pyyaml)-.*\.dist-info", re.IGNORECASE)


def _tool_versions() -> list[str]:
    """Read from the folders' names, as importlib.metadata takes longer to import than a warm build takes."""
    found = []
    for folder in sys.path:
        with suppress(OSError):
            found += sorted(filter(_TOOLS.fullmatch, os.listdir(folder)))  # noqa: PTH208
    return found


def compiler_identity() -> str:
    digest = hashlib.sha256(repr(_tool_versions()).encode())
    for name, content in compiler_files().items():
        digest.update(f"{name}\0{len(content)}\0".encode() + content)
    return digest.hexdigest()
