"""Where the tests' bundles come from: the compiler, or a folder of bundles that it built earlier.

A `key` names what a bundle is built from. It is None for a project whose files a test may change.
"""

import json
import shutil
from types import SimpleNamespace

import pytest

_SOURCES = "cuda_sources.json"


class Compiled:
    def __init__(self, workers, kept):
        self._workers, self._kept, self._compilations = workers, kept, {}

    def write(self, key, spec, only, folder, checked=False):
        """Gives the compilation, and whether its code is new and so is yet to be checked."""
        from aotc.build import compile_spec, write_bundle
        from aotc.spec.reader import BuildMode

        is_new = key not in self._compilations
        compilation = compile_spec(spec, self._workers, only, BuildMode(checked)) if is_new else self._compilations[key]
        write_bundle(compilation, folder)
        if key:
            self._compilations[key] = compilation
        if key and self._kept:
            shutil.copytree(folder, self._kept / key, ignore=shutil.ignore_patterns("runtime"), dirs_exist_ok=True)
            (self._kept / key / _SOURCES).write_text(json.dumps(compilation.cuda_sources))
        return compilation, is_new

    def errors(self, spec, folder):
        from aotc.diagnostics import BuildError

        with pytest.raises(BuildError) as caught:
            self.write(None, spec, (), folder)
        return [each for each in caught.value.diagnostics if each.severity == "error"]


class Prebuilt:
    """The folder also holds `runtime`, once for all bundles."""

    def __init__(self, folder):
        self._folder = folder

    def write(self, key, spec, only, folder, checked=False):
        if not key or not (self._folder / key).is_dir():
            pytest.skip("it needs the compiler")
        shutil.copytree(self._folder / key, folder, dirs_exist_ok=True)
        shutil.copytree(self._folder / "runtime", folder / "runtime", dirs_exist_ok=True)
        sources = json.loads((folder / _SOURCES).read_text())
        code = {path: (folder / path).read_bytes() for path in sources}
        return _KeptCompilation(code=code, cuda_sources=sources), False

    def errors(self, spec, folder):
        pytest.skip("it needs the compiler")


class _KeptCompilation(SimpleNamespace):
    def __getattr__(self, name):
        pytest.skip(f"it needs the compiler's {name}")
