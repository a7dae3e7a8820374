"""Copies between tensors and numpy."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aotc_runtime._core import Tensor, Texture, TextureTensor
from aotc_runtime._errors import Code, Error
from aotc_runtime._values import convert


def to_numpy(tensor: Tensor) -> NDArray[Any]:
    array = np.empty(tensor.shape, tensor.dtype)
    tensor._read(array)
    return array


class _Mapping:
    """Gives numpy the memory, and keeps it alive for as long as any array on it."""

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor
        self.__array_interface__ = {
            "version": 3,
            "data": (tensor._map(), False),
            "typestr": f"|V{tensor.dtype.itemsize}",
            "shape": tensor.shape,
            "strides": tensor.byte_strides,
        }


def mapped_array(tensor: Tensor) -> NDArray[Any]:
    return np.asarray(_Mapping(tensor)).view(tensor.dtype)


def copy_into(target: Tensor | TextureTensor, source: object) -> None:
    if isinstance(source, (Tensor, TextureTensor)):
        target._copy(source)
    elif isinstance(source, Texture) and isinstance(target, Tensor):
        if target.shape[: source.ndim] != source.shape:
            raise Error(
                f"copy_from: expected a texture to fill shape {list(target.shape)}, got {source!r}", Code.wrong_shape
            )
        source._copy_to(target, [0] * source.ndim)
    else:
        target._write(convert(source, target.dtype, target.shape, "copy_from"))


def rows(tensor: Tensor) -> Iterator[Tensor]:
    return (tensor[index] for index in range(len(tensor)))
