"""Calls that are given torch tensors: they give torch tensors back, and join autograd.

Nothing here imports torch. A caller who has a torch tensor has done so.
"""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from aotc_runtime._autograd import TrackedCall
from aotc_runtime._core import Launcher, Tensor
from aotc_runtime._device import Device
from aotc_runtime._dlpack import borrow
from aotc_runtime._errors import Code, Error
from aotc_runtime._routes import Route, Routes, replace_tensors


class TorchKernel:
    """What a Launcher hands such a call to."""

    def __init__(self, device: Device, name: str, routes: Routes, launchers: Mapping[str, Launcher]) -> None:
        self._device, self._name, self._routes, self._launchers = device, name, routes, launchers

    def __call__(self, *given: Any) -> Any:
        torch = sys.modules["torch"]
        tensors: dict[Route, Any] = {}
        replace_tensors(given, tensors.setdefault)
        if not tensors:
            raise Error(f"{self._name}: pass a struct of torch tensors as the loader's own class", Code.wrong_type)
        if any(torch.autograd.forward_ad.unpack_dual(each).tangent is not None for each in tensors.values()):
            raise Error(f"{self._name}: dual tensors are not followed; call {self._name}_jvp", Code.invalid_argument)
        if not torch.is_grad_enabled() or not any(each.requires_grad for each in tensors.values()):
            return self._run(given)
        if self._device.is_recording:
            raise Error(
                f"{self._name}: autograd cannot follow a launch that is being recorded; pass detach(), "
                f"and record {self._name}_bwd too",
                Code.invalid_argument,
            )
        call = TrackedCall(
            self._name, self._routes, self._run, lambda *pairs: self._launchers[f"{self._name}_bwd"](*pairs)
        )
        return call.apply(given, tensors)

    def _unwrap(self, route: Route, tensor: Any) -> Any:
        argument = self._routes.arguments.get(route)
        try:
            if tensor.is_cpu or not argument or argument.kind == "value":
                if not tensor.is_cpu and self._device.is_recording:
                    raise Error("a graph would keep the value that the tensor has now; use dev.param() or a number")
                return tensor.detach().cpu().numpy()
            return borrow(self._device, tensor.detach())
        except (Error, RuntimeError, TypeError) as error:
            what = f"{self._name}: argument '{argument.name}'" if argument else self._name
            raise Error(f"{what}: {error}", getattr(error, "code", Code.wrong_type)) from None

    def _run(self, given: Sequence[Any]) -> Any:
        torch = sys.modules["torch"]
        originals: dict[int, Any] = {}
        written = []

        def unwrap(route: Route, tensor: Any) -> Any:
            unwrapped = self._unwrap(route, tensor)
            originals[id(unwrapped)] = tensor
            if self._routes.is_written(route):
                written.append(tensor)
            return unwrapped

        def wrap(result: Any) -> Any:
            if id(result) in originals or id(result) in own or not isinstance(result, Tensor) or result.dtype.names:
                return originals.get(id(result), result)
            is_on_host = all(each.is_cpu for each in originals.values())
            return torch.from_numpy(result.numpy()) if is_on_host else torch.from_dlpack(result)

        own = {id(half) for each in given for half in (each if isinstance(each, tuple) else [each])}
        unwrapped = replace_tensors(given, unwrap)
        results = self._launchers[self._name](*unwrapped)
        for tensor in written:  # so that autograd notices when a tensor that it saved has changed
            if not tensor.is_inference():
                torch.autograd.graph.increment_version(tensor)
        return tuple(map(wrap, results)) if isinstance(results, tuple) else wrap(results)
