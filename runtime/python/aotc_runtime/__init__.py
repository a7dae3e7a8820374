"""Runs aotc kernel bundles. Open a Device, then pass it to the `load` of a bundle's module."""

from aotc_runtime._core import Fence, Tensor, Texture, TextureTensor
from aotc_runtime._device import Device, Timing
from aotc_runtime._errors import Code, Error
from aotc_runtime._graphs import Graph, Param
from aotc_runtime._hints import Mapped, StructLike, TensorLike, ValuesLike
from aotc_runtime._kernels import Kernels

__all__ = [
    "Code",
    "Device",
    "Error",
    "Fence",
    "Graph",
    "Kernels",
    "Mapped",
    "Param",
    "StructLike",
    "Tensor",
    "TensorLike",
    "Texture",
    "TextureTensor",
    "Timing",
    "ValuesLike",
]
