"""Turns a value from the command line into what an argument takes on the device."""

import sys
from typing import Any

import aotc_runtime as rt
import numpy as np
from numpy.lib.recfunctions import flatten_descr  # type: ignore[attr-defined, unused-ignore]
from numpy.typing import NDArray
from PIL import Image

from aotc import manifest
from aotc.diagnostics import Refusal
from aotc.formats import FORMATS, STORAGES, format_name
from aotc.runner.files import pixels
from aotc.runner.shapes import Shape
from aotc.runner.values import Fill, Literal, Value

Resource = rt.Tensor | rt.Texture | rt.TextureTensor


class Input:
    """Makes one argument. `dtype` is numpy's for its own."""

    def __init__(self, device: rt.Device, argument: manifest.Argument, dtype: np.dtype[Any]) -> None:
        self._device, self._argument, self._dtype = device, argument, dtype

    def make(self, value: Value) -> Any:
        if self._argument.kind == "value":
            return self._plain(value)
        if self._argument.kind == "texture":
            return self._texture(value)
        tensor = self._tensor(value)
        return self._device.texture_tensor(tensor) if self._argument.kind == "texture_tensor" else tensor

    def shape_of(self, resource: Resource) -> Shape:
        """Without an element's own dimensions."""
        outer = resource.shape[: max(resource.ndim - len(self._argument.inner), 0)]
        return (int(np.prod(outer)),) if self._argument.kind == "buffer" else outer

    def _plain(self, value: Value) -> Any:
        if isinstance(value, Image.Image):
            raise Refusal("it takes a value, not an image")
        if isinstance(value, Fill):
            return value.array(self._argument.inner, self._dtype, self._argument.name)
        plain = value.value if isinstance(value, Literal) else value
        if isinstance(plain, float) and self._dtype.kind in "iu":  # said here, as shapes may depend on it
            raise Refusal(f"expected a whole number, got {plain}")
        return plain

    def _tensor(self, value: Value) -> rt.Tensor:
        device, dtype, inner = self._device, self._dtype, self._argument.inner
        if isinstance(value, Fill):
            shape, storage = (*(value.shape or ()), *inner), STORAGES.get(self._argument.storage or "")
            tensor = device.zeros(shape, dtype)
            if value.kind != "zeros":
                one = storage.highest if storage and storage.normalised else 1
                tensor.copy_from(value.array(shape, dtype, self._argument.name, one))
            return tensor
        if isinstance(value, Literal) and "{" in str(value.value):
            tensor = device.empty(_nesting(value.value), dtype)
            tensor.copy_from(value.value)
            return tensor
        array = self._from_image(value) if isinstance(value, Image.Image) else _as_array(value)
        if self._argument.kind == "buffer" and self._argument.rank == 0 and not isinstance(value, Literal):
            return device.tensor(array)  # bytes
        is_rows = dtype.names and not array.dtype.names
        if is_rows:
            scalars = {field.base for _, field in flatten_descr(dtype)}
            dtype = scalars.pop() if len(scalars) == 1 and not next(iter(scalars)).names else array.dtype
        tensor = device.empty(array.shape, dtype)
        tensor.copy_from(array)
        if isinstance(value, np.ndarray) and array.dtype != dtype and not dtype.names:
            print(f"note: {self._argument.name} is converted from {array.dtype} to {dtype}", file=sys.stderr)
        return tensor.as_struct(self._dtype) if is_rows else tensor

    def _from_image(self, image: Image.Image) -> NDArray[Any]:
        """Floats and normalised storage get 0 to 1, and integers the image's own numbers."""
        inner, rank = self._argument.inner, self._argument.rank
        if len(inner) > 1 or (inner and inner[0] > 4) or self._dtype.names:
            raise Refusal("an image gives 1 to 4 numbers for each pixel, which its elements are not")
        is_plane = not inner and rank == 2
        array = pixels(image, inner[0] if inner else 1 if is_plane else None)
        if not inner and rank != 3 and array.shape[2] == 1:
            array = array[..., 0]
        storage = STORAGES.get(self._argument.storage or "")
        if storage and storage.normalised:
            return np.asarray(np.rint(_fractions(array) * storage.highest), self._dtype)
        return _fractions(array) if self._dtype.kind == "f" else array

    def _texture(self, value: Value) -> rt.Texture:
        device, rank, fixed = self._device, self._argument.rank, self._argument.format
        if isinstance(value, Fill):
            texture = device.empty_texture(value.shape or (), fixed or format_name(self._argument.dtype, 4))
            if value.kind != "zeros":
                shape = (*texture.shape, texture.channels)
                texture.copy_from(value.array(shape, texture.dtype, self._argument.name, _one(texture)))
            return texture
        if isinstance(value, Image.Image):
            channels = FORMATS[fixed].channels if fixed else 4
            array = pixels(value, 4 if channels == 2 else channels)[..., :channels]
            array = _fractions(array) if array.dtype != np.uint8 and self._dtype.kind == "f" else array
        else:
            array = _as_array(value)
            array = array[..., None] if array.ndim == rank else array
        if array.ndim != rank + 1 or not 1 <= array.shape[-1] <= 4 or array.dtype.kind not in "biuf":
            raise Refusal(f"expected numbers in {rank} dimensions and then 1 to 4 channels, got {list(array.shape)}")
        texture = device.empty_texture(array.shape[:-1], fixed or self._format_for(array))
        if self._dtype.kind == "f" and array.dtype != texture.dtype:
            # Bytes are fractions to a texture of floats, and all else is the number that the kernel reads.
            array = _fractions(array) if array.dtype == np.uint8 else array.astype(np.float64)
            if texture.dtype.kind != "f":
                lowest = -(texture.dtype.kind == "i")
                if not np.all((lowest <= array) & (array <= 1)):
                    raise Refusal(f"the format {texture.format} holds {lowest} to 1, or bytes in a uint8 file")
                array = np.rint(array * _one(texture)).astype(texture.dtype)
        if (array.shape[-1], texture.channels) == (3, 4):
            array = np.concatenate([array, np.full_like(array[..., :1], _one(texture))], -1)
        texture.copy_from(array)
        return texture

    def _format_for(self, array: NDArray[Any]) -> str:
        """One that holds the array with nothing lost."""
        is_float, channels = self._dtype.kind == "f", array.shape[-1]
        if is_float and array.dtype == np.uint8:
            return format_name("uint8", channels).removesuffix("ui")
        return format_name("float16" if is_float and array.dtype == np.float16 else self._argument.dtype, channels)


def _one(texture: rt.Texture) -> int:
    return 255 if texture.format.endswith("8") else 127 if texture.format.endswith("snorm") else 1


def _fractions(array: NDArray[Any]) -> NDArray[Any]:
    scale = np.iinfo(array.dtype).max if array.dtype.kind == "u" else 1
    return array.astype(np.float32) / np.float32(scale)


def _as_array(value: Literal | NDArray[Any]) -> NDArray[Any]:
    try:
        array = np.asarray(value.value if isinstance(value, Literal) else value)
    except ValueError:
        raise Refusal("its lists differ in length") from None
    return array if array.size or not isinstance(value, Literal) else array.astype(bool)  # [] suits any type


def _nesting(value: Any) -> Shape:
    return (len(value), *_nesting(value[0])) if isinstance(value, list) and value else ()
