"""The base of every loader's `Kernels` class."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from os.path import dirname, realpath
from typing import Any, ClassVar

from aotc_runtime._core import Launcher
from aotc_runtime._device import Device
from aotc_runtime._errors import Code, Error
from aotc_runtime._values import describe
from aotc_runtime.tables import CudaImage, Program, Variant


def _read_checked(path: str, sha256: str) -> bytes:
    """`sha256` may be just the start of the hash."""
    import hashlib

    try:
        with open(path, "rb") as file:  # noqa: PTH123 (pathlib is slow to import)
            content = file.read()
    except OSError as error:
        raise Error(f"cannot read {path}: {error.strerror}; keep the bundle's folder whole", Code.bad_bundle) from None
    for as_built in (content, content.replace(b"\r\n", b"\n")):  # git on Windows may have changed the line ends
        if hashlib.sha256(as_built).hexdigest().startswith(sha256):
            return as_built
    raise Error(f"{path} is damaged: its SHA-256 is not the one it was built with; rebuild the bundle", Code.bad_bundle)


class _Kernel:
    """Stands in the class for a kernel's method until that is first used, and then reads the kernel's file."""

    def __init__(self, owner: "type[Kernels]", stem: str) -> None:
        self._owner, self._stem = owner, stem
        self.method, _, self._sha256 = stem.partition("-")

    def __get__(self, instance: object, owner: type) -> Any:
        function = self._defined[self.method]
        function.__qualname__ = f"{self._owner.__qualname__}.{self.method}"
        setattr(self._owner, self.method, function)
        return function.__get__(instance, owner)

    @cached_property
    def _defined(self) -> dict[str, Any]:
        path, defined = f"{self._owner._folder}/python/{self._stem}.py", dict[str, Any]()
        exec(compile(_read_checked(path, self._sha256), path, "exec"), self._owner._globals, defined)
        return defined

    @property
    def name(self) -> str:
        """As the spec has it."""
        return str(self._defined["_NAME"])

    @cached_property
    def variants(self) -> Sequence[Variant]:
        return list(self._defined["_VARIANTS"]())

    def read_code(self, program: Program | CudaImage) -> bytes:
        return _read_checked(f"{self._owner._folder}/{program.file}", program.sha256)


class _Launchers(dict[str, Launcher]):
    """Sets each kernel up on first use. A key is the name of a method, or of the kernel in the spec."""

    def __init__(self, device: Device, kernels: dict[str, _Kernel]) -> None:
        self._device, self._kernels = device, kernels
        self._torch_kernels: dict[str, Callable[..., Any]] = {}

    def find(self, name: str) -> _Kernel | None:
        """A method has its kernel's name, followed by `_` for as long as that is taken."""
        alike = (each for method, each in self._kernels.items() if method.rstrip("_") == name.rstrip("_"))
        return self._kernels.get(name) or next((each for each in alike if each.name == name), None)

    def get_kernel(self, name: str) -> _Kernel:
        if found := self.find(name):
            return found
        raise Error(f"the bundle has no kernel {name!r}; it has {', '.join(self._kernels)}", Code.invalid_argument)

    def __missing__(self, name: str) -> Launcher:
        kernel = self.get_kernel(name)
        return self.setdefault(name, self.make(kernel, kernel.variants))

    def make(self, kernel: _Kernel, variants: Sequence[Variant]) -> Launcher:
        launchers = weakref.proxy(self)  # the collector cannot see through a Launcher, so it must not hold them
        name = kernel.name
        return Launcher(
            self._device, name, variants, kernel.read_code, lambda *given: launchers._for_torch(name)(*given)
        )

    def _for_torch(self, name: str) -> Callable[..., Any]:
        if name not in self._torch_kernels:
            from aotc_runtime._routes import Routes
            from aotc_runtime._torch import TorchKernel

            backward = self.find(f"{name}_bwd")
            routes = Routes(self.get_kernel(name).variants, backward.variants if backward else ())
            self._torch_kernels[name] = TorchKernel(self._device, name, routes, self)
        return self._torch_kernels[name]


class Kernels:
    _files: ClassVar[str]  # the stem of each kernel's: its method's name, `-`, and the start of its hash
    _folder: ClassVar[str]
    _globals: ClassVar[dict[str, Any]]
    _kernels: ClassVar[dict[str, _Kernel]]

    @classmethod
    def _define(cls, load: Callable[..., object]) -> None:
        """Gives a loader's class its methods. `load` is any function of that loader."""
        cls._globals = load.__globals__
        cls._folder = dirname(realpath(cls._globals["__file__"]))  # noqa: PTH120
        cls._kernels = {}
        for stem in cls._files.split():
            kernel = _Kernel(cls, stem)
            cls._kernels[kernel.method] = kernel
            setattr(cls, kernel.method, kernel)

    def __init__(self, device: Device) -> None:
        if not isinstance(device, Device):
            raise Error(f"load: expected a Device, got {describe(device)}", Code.invalid_argument)
        self.device = device
        self._launchers = _Launchers(device, self._kernels)

    def supports(self, kernel: str) -> bool:
        """Whether the device can run the kernel, or some variant of it."""
        return self._launchers.find(kernel) is not None and not self._launchers[kernel].refusal()

    def why_not(self, kernel: str) -> dict[str, str]:
        """Why the device cannot run a variant of the kernel, by the variant's label. Empty if it can run all."""
        found, target = self._launchers.get_kernel(kernel), "ptx" if self.device.backend == "cuda" else "spirv"
        variants = [each for each in found.variants if not each.is_one_layout or target in each.programs]
        refusals = {each.label: self._launchers.make(found, [each]).refusal() for each in variants}
        return {label: text.removeprefix(f"{found.name}: ") for label, text in refusals.items() if text}

    def prepare(self) -> None:
        """Creates the pipeline of everything that the device can run, so that no launch has to."""
        for name in self._kernels:
            self._launchers[name].prepare()
        with suppress(Error):  # the kernels run without it
            self.device.save_pipeline_cache()
