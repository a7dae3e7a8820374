"""Projects on disk that a test edits and builds again, as `aotc build` does but on the tests' own workers."""

import io
import json
from contextlib import redirect_stdout

import numpy as np
from support import Bundle

from aotc.cache.store import Cache
from aotc.driver.builds import Driver, Request
from aotc.driver.report import Report


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def storing(name, value):
    return f"void {name}(RWTensor<int, 0> x) {{ x.store({value}); }}\n"


def spec_of(head="", **sources):
    return f"name: demo\n{head}\nkernels:\n" + "".join(
        f"  {name}: {{source: {source}, grid: x}}\n" for name, source in sources.items()
    )


class Project:
    def __init__(self, root, workers):
        self.folder, self.output, self.cache, self.workers = root / "project", root / "out", root / "cache", workers

    def write(self, files):
        for name, content in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write({name: text.replace(old, new)})

    def build(self, cache=None, **options):
        """What --json prints."""
        request = Request(self.folder / "kernels.yaml", **{"output": self.output, "targets": ("spirv",)} | options)
        with redirect_stdout(io.StringIO()) as printed:
            Driver(request, cache or Cache(self.cache, 1 << 30), Report(as_json=True), self.workers).build()
        return json.loads(printed.getvalue())

    def rebuild(self, **options):
        """The kernels that were compiled, once the outcome is known to be that of a build with no cache."""
        warm = self.build(**options)
        cold = self.build(Cache(), output=self.output.with_name("cold"), **options)
        assert warm["ok"], warm
        assert warm["diagnostics"] == cold["diagnostics"]
        assert contents(self.output) == contents(self.output.with_name("cold"))
        return warm["compiled"]

    def values(self, *names):
        """What each kernel stores."""
        kernels, results = Bundle(self.output, is_validated=True).k, [np.zeros((), np.int32) for _ in names]
        for name, x in zip(names, results):
            getattr(kernels, name)(x)
        return [int(x) for x in results]
