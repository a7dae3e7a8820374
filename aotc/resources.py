"""The files that ship with the compiler: templates and the runtime's sources."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aotc.files import sha256

if TYPE_CHECKING:
    import jinja2

_PACKAGE = Path(__file__).parent
# A wheel carries these folders inside the package; a checkout has them beside it.
ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent
_RUNTIME_FILES = (
    "CMakeLists.txt",
    "include/aotc/*.h",
    "include/aotc/*.hpp",
    "c/*.[ch]pp",
    "src/*.[ch]pp",
    "src/*.inc",
    "vulkan/*.[ch]pp",
    "cuda/*.[ch]pp",
)


@cache
def _environment() -> "jinja2.Environment":
    import jinja2

    class KeptTemplates(jinja2.FileSystemBytecodeCache):
        """Kept as Python keeps bytecode: beside the package, where that can be written."""

        def load_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
            with suppress(OSError, EOFError):
                super().load_bytecode(bucket)

        def dump_bytecode(self, bucket: jinja2.bccache.Bucket) -> None:
            with suppress(OSError):
                Path(self.directory).mkdir(exist_ok=True)
                super().dump_bytecode(bucket)

    class PlainCalls(jinja2.runtime.Context):
        """Jinja asks of every function that it calls whether it wants the context. None here does."""

        def call(self, to: Any, /, *given: Any, _loop_vars: Any = None, _block_vars: Any = None, **named: Any) -> Any:
            return to(*given, **named)

    # Jinja notices a changed template, but not that it or these settings have changed.
    version = sha256(jinja2.__version__.encode() + Path(__file__).read_bytes())[:8]
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ROOT / "templates"),
        bytecode_cache=KeptTemplates(str(_PACKAGE / "__pycache__"), f"%s.{version}.jinja"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.context_class = PlainCalls
    return environment


def load_templates() -> None:
    """Lets the build do this while it waits for Slang to start."""
    for name in _environment().list_templates():
        _environment().get_template(name)


def render(template: str, **values: object) -> str:
    return _environment().get_template(f"{template}.jinja").render(values)


def runtime_sources() -> dict[str, bytes]:
    """By path inside a bundle."""
    return _read([path for pattern in _RUNTIME_FILES for path in (ROOT / "runtime").glob(pattern)])


def compiler_files() -> dict[str, bytes]:
    """All that decides what a build gives."""
    # A wheel has the profile reader in the package.
    files = runtime_sources() | _read(list(ROOT.glob("runtime/python/aotc_runtime/_profiles.py")))
    for top in {_PACKAGE, ROOT / "templates"}:
        paths = []
        for folder, inner, names in os.walk(top):
            inner[:] = [name for name in inner if name != "__pycache__" and not (name == "runtime" and top == ROOT)]
            paths += [Path(folder, name) for name in names if not name.startswith(".")]
        files |= _read(paths)
    return dict(sorted(files.items()))


def _read(paths: list[Path]) -> dict[str, bytes]:
    """Git on Windows may have changed their newlines."""
    root = f"{ROOT.as_posix()}/"
    named = {path.as_posix().removeprefix(root): path for path in paths}
    return {name: named[name].read_bytes().replace(b"\r\n", b"\n") for name in sorted(named)}
