"""The base of every loader's `Kernels` class."""

import hashlib
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from aotc_runtime._core import Launcher, Tensor
from aotc_runtime._device import Device
from aotc_runtime._errors import Code, Error
from aotc_runtime._torch import TorchKernel
from aotc_runtime._values import describe
from aotc_runtime.tables import CudaImage, Program, Tables


class _HasDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


TensorLike: TypeAlias = Tensor | NDArray[Any] | _HasDLPack
ValueLike: TypeAlias = Any  # nested sequences, arrays, and for structs mappings or records


class _Launchers(dict[str, Launcher]):
    """Sets each kernel up on first use."""

    def __init__(self, device: Device, folder: Path, tables: Tables) -> None:
        self._device, self._folder, self.tables = device, folder, tables
        self._torch_kernels: dict[str, TorchKernel] = {}

    def __missing__(self, name: str) -> Launcher:
        if name not in self.tables:
            raise Error(f"the bundle has no kernel {name!r}; it has {', '.join(self.tables)}", Code.invalid_argument)
        launchers = weakref.proxy(self)  # the collector cannot see through a Launcher, so it must not hold them
        launcher = Launcher(
            self._device, name, self.tables[name](), self._read_code, lambda *given: launchers._for_torch(name)(*given)
        )
        return self.setdefault(name, launcher)

    def _for_torch(self, name: str) -> TorchKernel:
        if name not in self._torch_kernels:
            self._torch_kernels[name] = TorchKernel(self._device, name, self.tables, self)
        return self._torch_kernels[name]

    def _read_code(self, program: Program | CudaImage) -> bytes:
        path = self._folder / program.file
        try:
            code = path.read_bytes()
        except OSError as error:
            raise Error(
                f"cannot read {path}: {error.strerror}; keep the bundle's folder whole", Code.bad_bundle
            ) from None
        if hashlib.sha256(code).hexdigest() != program.sha256:
            raise Error(
                f"{path} is damaged: its SHA-256 is not the one it was built with; rebuild the bundle", Code.bad_bundle
            )
        return code


class Kernels:
    def __init__(self, device: Device, loader: str, tables: Tables) -> None:
        if not isinstance(device, Device):
            raise Error(f"load: expected a Device, got {describe(device)}", Code.invalid_argument)
        self.device = device
        self._launchers = _Launchers(device, Path(loader).resolve().parent, tables)

    def supports(self, kernel: str) -> bool:
        """Whether the device can run the kernel, or some variant of it."""
        return kernel in self._launchers.tables and self._launchers[kernel].is_supported()

    def prepare(self) -> None:
        """Creates the pipeline of everything that the device can run, so that no launch has to."""
        for name in self._launchers.tables:
            self._launchers[name].prepare()
        with suppress(Error):  # the kernels run without it
            self.device.save_pipeline_cache()
