"""Arrays passed straight to a kernel: copied in, and copied back where the kernel writes them."""

import ctypes
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aotc_runtime._core import Tensor, Texture, TextureTensor
from aotc_runtime._device import Device
from aotc_runtime._dlpack import borrow
from aotc_runtime._errors import Code, Error
from aotc_runtime._values import convert, describe, host_array
from aotc_runtime.tables import Argument

_KINDS: dict[str, type] = {"tensor": Tensor, "buffer": Tensor, "texture": Texture, "texture_tensor": TextureTensor}


def has_torch(objects: Sequence[object]) -> bool:
    """Then the call is for aotc_runtime._torch."""
    torch = sys.modules.get("torch")
    return torch is not None and any(isinstance(each, torch.Tensor) for each in objects)


class _Array:
    def __init__(self, position: int, array: NDArray[Any], is_output: bool) -> None:
        self.position, self.array, self.is_output = position, array, is_output
        self.address: int = self.array.__array_interface__["data"][0]
        reaches = [(size - 1) * stride for size, stride in zip(self.array.shape, self.array.strides)]
        self.begin = self.address + sum(reach for reach in reaches if reach < 0)
        self.end = self.address + sum(reach for reach in reaches if reach > 0) + self.array.itemsize

    def may_overlap_itself(self) -> bool:
        covered = self.array.itemsize
        for stride, size in sorted(zip(map(abs, self.array.strides), self.array.shape)):
            if size > 1 and stride < covered:
                return True
            covered += stride * (size - 1)
        return False


class HostArrays:
    """`tensors` holds the stand-in for each array, by the argument's position."""

    def __init__(self, device: Device, kernel: str, arguments: Sequence[Argument], given: Sequence[object]) -> None:
        self.tensors: dict[int, Tensor] = {}
        self._arrays: list[_Array] = []
        for position, (argument, value) in enumerate(zip(arguments, given)):
            is_left_out = value is None and (argument.need != "required" or argument.primal >= 0)
            if argument.kind not in _KINDS or isinstance(value, _KINDS[argument.kind]) or is_left_out:
                continue
            what = f"{kernel}: argument '{argument.name}'"
            if (borrowed := _borrowed(device, what, argument, value)) is not None:
                self.tensors[position] = borrowed
            elif hasattr(value, "__dlpack__") and not isinstance(value, tuple(_KINDS.values())) and device.is_recording:
                raise Error(f"{what}: a graph cannot reach an array on the host; use dev.tensor() or dev.mapped()")
            else:
                self._arrays.append(_Array(position, _as_array(what, argument, value), argument.access != "read"))
        groups: list[list[_Array]] = []
        for each in sorted(self._arrays, key=lambda each: each.begin):
            if groups and each.begin < max(other.end for other in groups[-1]):
                groups[-1].append(each)
            else:
                groups.append([each])
        for group in groups:
            try:
                self._upload(device, group)
            except Error as error:
                raise Error(f"{kernel}: argument '{arguments[group[0].position].name}': {error}", error.code) from None

    def _upload(self, device: Device, group: list[_Array]) -> None:
        """Arrays that share memory with an output share it on the device too, so the usual overlap rules hold."""
        if not any(each.is_output and (len(group) > 1 or each.may_overlap_itself()) for each in group):
            self.tensors |= {each.position: device.tensor(each.array) for each in group}
            return
        begin = group[0].begin & ~7  # keeps every element as aligned as it is on the host
        span = np.zeros(max(each.end for each in group) - begin, np.uint8)
        for each in group:
            if each.array.size:
                ctypes.memmove(span.ctypes.data + each.begin - begin, each.begin, each.end - each.begin)
        storage = device.tensor(span)
        for each in group:
            array = each.array
            self.tensors[each.position] = storage._reinterpret(
                array.dtype, array.shape, array.strides, each.address - begin
            )

    def write_back(self) -> None:
        for each in self._arrays:
            if each.is_output:
                each.array[...] = self.tensors[each.position].numpy()


def _borrowed(device: Device, what: str, argument: Argument, value: object) -> Tensor | None:
    """Another library's tensor on this device, which needs no copy."""
    if _KINDS[argument.kind] is not Tensor or not hasattr(value, "__dlpack_device__"):
        return None
    try:
        return borrow(device, value)
    except Error as error:
        raise Error(f"{what}: {error}", error.code) from None


def _as_array(what: str, argument: Argument, value: Any) -> NDArray[Any]:
    is_on_host = not isinstance(value, tuple(_KINDS.values())) and (
        isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")
    )
    takes_arrays = argument.kind in ("tensor", "buffer")
    is_broadcast = argument.ranks == "mapped" or (argument.primal >= 0 and argument.rank == 0)
    if is_broadcast and argument.access == "read" and not is_on_host:  # a plain number or list
        dtype = np.dtype(argument.dtype)
        is_one = dtype.names or isinstance(value, tuple(_KINDS.values()))
        return convert(value, dtype, argument.inner if is_one else host_array(value, None, what).shape, what)
    if not takes_arrays or not is_on_host:
        expected = "a tensor or an array" if takes_arrays else f"a {argument.kind.replace('_', ' ')}"
        raise Error(f"{what}: expected {expected}, got {describe(value)}", Code.wrong_type)
    try:
        array: NDArray[Any] = value if isinstance(value, np.ndarray) else np.from_dlpack(value)
    except (BufferError, RuntimeError, TypeError) as error:
        raise Error(f"{what}: cannot reach the memory of {describe(value)}: {error}", Code.wrong_type) from None
    if argument.access != "read" and not array.flags.writeable:
        raise Error(f"{what}: the kernel writes it, but the array is read-only", Code.invalid_argument)
    return array
