"""aotc's own Slang modules that are slow to check. Each is checked once, apart from the user's macros."""

import os
from collections.abc import Sequence
from contextlib import chdir, closing, suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from aotc.cache.store import Cache
from aotc.files import replace_file
from aotc.slang import api
from aotc.slang.messages import MODULE_FOLDER

IMPORTABLE_FOLDER = MODULE_FOLDER.parent / "importable"
# These are the same for every target. The second imports the first.
DERIVATIVE_MODULES = ("aotc_originals", "aotc_derivatives")


def _build_cache() -> Cache:
    """As aotc.workers names it to this process."""
    most_bytes, _, folder = os.getenv("AOTC_WORKER_CACHE", "").partition(" ")
    return Cache(Path(folder), int(most_bytes)) if folder else Cache()


@cache
def serialised(path: Path, options: Sequence[str], variant: str) -> bytes:
    """It is kept beside the sources as Python keeps bytecode, or in the build cache where that cannot be written."""
    inputs = [api.compiler().version.encode(), str(options).encode(), bytes(path)]
    inputs += [source.read_bytes() for source in sorted(path.parent.glob("*.slang*"))]
    kept = MODULE_FOLDER / "__pycache__" / f"{path.stem}.{variant}.slang-module"
    with suppress(OSError):
        content = kept.read_bytes()
        if content[:32] == sha256(b"\0".join([*inputs, content[32:]])).digest():
            return content[32:]
    key, build_cache = b"\0".join(inputs), _build_cache()
    if module := build_cache.get(key):
        return module
    # Slang records the source's path from the current folder, and would later look for that in the user's.
    with chdir(path.parent), closing(api.Session(api.compiler(), options)) as session:
        module = api.serialise(session.load(path.stem, str(path), path.read_text(encoding="utf-8")))
    try:
        replace_file(kept, sha256(b"\0".join([*inputs, module])).digest() + module)
    except OSError:
        build_cache.put(key, module)
        with suppress(OSError):
            build_cache.save()
    return module
