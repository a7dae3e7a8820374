"""A bundle on disk, with its own Python loader."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import aotc_runtime as rt
import numpy as np

from aotc import manifest
from aotc.bundle.read import manifest_path, read_manifest
from aotc.diagnostics import Refusal, suggest
from aotc.files import sha256
from aotc.loaders.python import PythonInterface
from aotc.slang_types import SCALARS


class Bundle:
    def __init__(self, folder: Path) -> None:
        self.manifest = read_manifest(folder)
        self.python = PythonInterface(self.manifest)
        path = manifest_path(folder).with_name(f"{self.python.module}.py")
        self.folder = path.parent
        source = path.read_bytes().replace(b"\r\n", b"\n") if path.is_file() else b""
        if sha256(source) != self.manifest.files.get(path.name):
            raise Refusal(f"{path} is missing or is not the file that was built; rebuild the bundle")
        self.module = sys.modules["aotc_bundle"] = ModuleType("aotc_bundle")
        self.module.__file__ = str(path)
        exec(compile(source, path, "exec"), vars(self.module))

    def kernel(self, name: str) -> manifest.Kernel:
        kernels = {each.name: each for each in self.manifest.kernels}
        if name not in kernels:
            raise Refusal(f"the bundle has no kernel '{name}'; {suggest(name, kernels)}")
        return kernels[name]

    def dtype(self, argument: manifest.Argument) -> np.dtype[Any]:
        name = argument.dtype
        return np.dtype(name if name in SCALARS else getattr(self.module, self.python.types[name]))

    def load(self, device: rt.Device) -> rt.Kernels:
        kernels: rt.Kernels = self.module.load(device)
        return kernels
