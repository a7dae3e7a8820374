"""Where a target puts the data of an entry point's own buffers, constant buffers and globals."""

from collections.abc import Iterator
from ctypes import c_int, c_size_t
from dataclasses import replace

from aotc import slang_types as types
from aotc.diagnostics import Refusal
from aotc.slang.api import Handle, ask
from aotc.slang.jobs import Block, Natives, Path, Place

_UNIFORM = 8  # the category of bytes
_COLUMN_MAJOR = 2
_STRUCT, _ARRAY, _RESOURCE = 1, 2, 7  # kinds of type
_TEXTURE_SHAPES = range(1, 5)
# Slang counts 8 bytes for a CUDA image, and aotc's has 24. No alignment exceeds the difference.
_IMAGE_GROWTH = 16


def is_cbuffer(type_: types.Type) -> bool:
    """Whether it is the struct that Slang makes of a cbuffer's members, which are globals by their own names."""
    return type_.slang.startswith("SLANG_ParameterGroup")


def _size(layout: Handle) -> int:
    return int(ask("TypeLayout_GetSize", layout, _UNIFORM, result=c_size_t))


def _stride(layout: Handle) -> int:
    return types.round_up(_size(layout), max(ask("TypeLayout_getAlignment", layout, _UNIFORM, result=c_int), 1))


def _element(layout: Handle) -> Handle:
    element: Handle = ask("TypeLayout_GetElementTypeLayout", layout)
    return element


def _element_stride(layout: Handle) -> int:
    return int(ask("TypeLayout_GetElementStride", layout, _UNIFORM, result=c_size_t))


def offset_and_layout(variable: Handle) -> tuple[int, Handle]:
    return ask("VariableLayout_GetOffset", variable, _UNIFORM, result=c_size_t), ask(
        "VariableLayout_GetTypeLayout", variable
    )


def _fields(layout: Handle) -> list[tuple[int, Handle]]:
    count = ask("TypeLayout_GetFieldCount", layout, result=c_int)
    return [offset_and_layout(ask("TypeLayout_GetFieldByIndex", layout, index)) for index in range(count)]


class LayoutReader:
    def __init__(self, is_cuda: bool) -> None:
        self._is_cuda = is_cuda
        self.natives = Natives()
        self._images: list[list[int]] = []  # Slang's offsets of the images in each block

    def _scalar(self, scalar: types.Scalar) -> types.Scalar:
        return types.Scalar("uint", "uint32") if scalar.dtype == "bool" and not self._is_cuda else scalar

    def _matrix(self, matrix: types.Array, layout: Handle) -> tuple[bool, int]:
        """Whether it is stored by columns, and the bytes from one row or column to the next."""
        assert isinstance(matrix.element, types.Array)
        by_columns = ask("TypeLayout_GetMatrixLayoutMode", layout, result=c_int) == _COLUMN_MAJOR
        return by_columns, _stride(layout) // (matrix.element.count if by_columns else matrix.count)

    def scalar_offsets(self, data: types.Type, layout: Handle, at: int) -> Iterator[int]:
        """In the order of scalars_of."""
        scalar, dims = types.unwrap(data)
        if isinstance(data, types.Struct):
            for (_, field), (offset, field_layout) in zip(data.fields, _fields(layout), strict=True):
                yield from self.scalar_offsets(field, field_layout, at + offset)
        elif isinstance(data, types.Array) and data.slang.startswith("Array"):
            for index in range(data.count):
                yield from self.scalar_offsets(data.element, _element(layout), at + index * _element_stride(layout))
        elif isinstance(data, types.Array) and isinstance(scalar, types.Scalar):
            step = self._scalar(scalar).size
            by_columns, stride = self._matrix(data, layout) if len(dims) == 2 else (False, 0)
            rows, columns = (1, *dims)[-2:]
            for row in range(rows):
                yield from (
                    at + (c * stride + row * step if by_columns else row * stride + c * step) for c in range(columns)
                )
        else:
            yield at

    def as_stored(self, data: types.Type, layout: Handle, stride: int = 0) -> types.Type:
        """A type with the target's offsets, whose vectors are as long as their padding makes them."""
        if isinstance(data, types.Scalar):
            return self._scalar(data)
        if isinstance(data, types.Struct):
            placed = _fields(layout)
            fields = tuple(
                (name, self.as_stored(field, inner)) for (name, field), (_, inner) in zip(data.fields, placed)
            )
            stored = types.Struct(data.slang, fields, tuple(offset for offset, _ in placed), stride or _stride(layout))
            is_plain = fields == data.fields and (stored.offsets, stored.size) == (data.offsets, data.size)
            return data if is_plain else stored
        assert isinstance(data, types.Array)
        if data.slang.startswith("Array"):
            element = self.as_stored(data.element, _element(layout), _element_stride(layout))
            if types.as_data(element).size != _element_stride(layout):
                raise Refusal(f"the elements of {data.slang} are padded in this buffer; use the default data layout")
            return replace(data, element=element)
        scalar = self._scalar(types.as_scalar(types.unwrap(data)[0]))
        if not isinstance(data.element, types.Array):
            return replace(data, element=scalar, count=stride // scalar.size or data.count)
        by_columns, step = self._matrix(data, layout)
        line = types.Array(data.element.slang, scalar, step // scalar.size)
        return replace(data, element=line, count=data.element.count if by_columns else data.count)

    def buffer_element(self, buffer: types.Buffer, layout: Handle) -> types.Data:
        element = _element(layout)
        return types.as_data(self.as_stored(buffer.element, element, _stride(element)))

    def _image_offsets(self, layout: Handle, at: int) -> Iterator[int]:
        kind = ask("TypeLayout_getKind", layout, result=c_int)
        type_ = ask("TypeLayout_GetType", layout)
        if kind == _STRUCT:
            for offset, field in _fields(layout):
                yield from self._image_offsets(field, at + offset)
        elif kind == _ARRAY and any(True for _ in self._image_offsets(_element(layout), 0)):
            for index in range(ask("Type_GetElementCount", type_, result=c_size_t)):
                yield from self._image_offsets(_element(layout), at + index * _element_stride(layout))
        elif kind == _RESOURCE and ask("Type_GetResourceShape", type_, result=c_int) & 0xF in _TEXTURE_SHAPES:
            yield at

    def _grown(self, block: int, offset: int) -> int:
        return offset + _IMAGE_GROWTH * sum(image < offset for image in self._images[block])

    def add_block(self, root: Path, name: str, content: Handle, pointer: tuple[int, int] | None = None) -> int:
        self._images.append(list(self._image_offsets(content, 0)) if self._is_cuda else [])
        number = len(self.natives.blocks)
        self.natives.blocks.append(Block(root, name, self._grown(number, _stride(content)), pointer))
        return number

    def place(
        self,
        path: Path,
        type_: types.Type,
        layout: Handle,
        name: str = "",
        block: int | None = None,
        at: int = 0,
        root: Path = (),
    ) -> None:
        """Records where a global's parts lie, or with no `block`, those of a parameter's buffers and blocks.

        `name` is what SPIR-V calls it. A parameter's block becomes a global, and is the `root` of what it holds.
        """
        if isinstance(type_, types.Buffer) and type_.rank:
            self.natives.elements[path] = self.buffer_element(type_, layout)
        if isinstance(type_, types.Block):
            root, name = (path, "") if block is None else (root, name)
            inner = self.add_block(
                root, name, _element(layout), None if block is None else (block, self._grown(block, at))
            )
            self.place(path, type_.content, _element(layout), name, inner, 0, root)
        elif isinstance(type_, types.Struct) and (not types.is_data(type_) or is_cbuffer(type_)):
            for (field, inner_type), (offset, inner) in zip(type_.fields, _fields(layout), strict=True):
                self.place((*path, field), inner_type, inner, f"{name}.{field}", block, at + offset, root)
        elif block is not None:
            if isinstance(type_, types.Tensor | types.Array) and not types.is_data(type_):
                raise Refusal(f"{type_.slang} cannot be in a global or a block; make it a parameter of the function")
            offsets = self.scalar_offsets(type_, layout, at) if types.is_data(type_) else [at]
            self.natives.places[path] = Place(
                root, name, block, tuple(self._grown(block, offset) for offset in offsets), types.is_data(type_)
            )
