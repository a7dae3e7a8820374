"""A bundle on disk, with its own Python loader."""

import sys
from pathlib import Path
from types import ModuleType

import aotc_runtime as rt

from aotc.bundle.read import manifest_path, read_manifest
from aotc.diagnostics import Refusal
from aotc.files import sha256
from aotc.loaders.python import PythonInterface


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.manifest = read_manifest(folder)
        self.python = PythonInterface(self.manifest)
        path = manifest_path(folder).with_name(f"{self.python.module}.py")
        source = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
        if sha256(source) != self.manifest.files.get(path.name):
            raise Refusal(f"{path} is missing or is not the file that was built; rebuild the bundle")
        self.module = sys.modules["aotc_bundle"] = ModuleType("aotc_bundle")
        self.module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(self.module))

    def load(self, device: rt.Device) -> rt.Kernels:
        kernels: rt.Kernels = self.module.load(device)
        return kernels
