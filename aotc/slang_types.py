"""The types that a kernel can take, and their one layout: that of C and of numpy with align=True."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

Access = Literal["read", "write", "read_write", "atomic"]

# numpy's name for each scalar, with Slang's name and the size in bytes.
SCALARS = {
    "bool": ("bool", 1),
    "int8": ("int8_t", 1),
    "uint8": ("uint8_t", 1),
    "int16": ("int16_t", 2),
    "uint16": ("uint16_t", 2),
    "int32": ("int", 4),
    "uint32": ("uint", 4),
    "int64": ("int64_t", 8),
    "uint64": ("uint64_t", 8),
    "float16": ("half", 2),
    "float32": ("float", 4),
    "float64": ("double", 8),
}


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


@dataclass(frozen=True)
class Scalar:
    """A number, a bool or an enum. `slang` is how Slang source spells each type."""

    slang: str
    dtype: str

    @property
    def is_enum(self) -> bool:
        return self.slang != SCALARS[self.dtype][0]

    @property
    def size(self) -> int:
        return SCALARS[self.dtype][1]

    @property
    def align(self) -> int:
        return self.size


@dataclass(frozen=True)
class Array:
    """An array or a vector. A matrix is an array of its rows."""

    slang: str
    element: "Type"
    count: int

    @property
    def size(self) -> int:
        return as_data(self.element).size * self.count

    @property
    def align(self) -> int:
        return as_data(self.element).align


@dataclass(frozen=True)
class Struct:
    slang: str
    fields: tuple[tuple[str, "Type"], ...]
    # Only in an entry point's own buffers, where the target decides.
    stored_offsets: tuple[int, ...] = ()
    stored_size: int = 0

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        if self.stored_offsets:
            return self.stored_offsets
        offsets, end = [], 0
        for _, field in self.fields:
            offsets.append(round_up(end, as_data(field).align))
            end = offsets[-1] + as_data(field).size
        return tuple(offsets)

    @cached_property
    def size(self) -> int:
        return self.stored_size or round_up(self.offsets[-1] + as_data(self.fields[-1][1]).size, self.align)

    @cached_property
    def align(self) -> int:
        return max(as_data(field).align for _, field in self.fields)


Data = Scalar | Array | Struct


@dataclass(frozen=True)
class Tensor:
    slang: str
    access: Access
    element: Data
    rank: int
    in_texture: bool = False
    any_rank: bool = False  # a TensorView, whose `rank` is the most it can have
    differential: Data | None = None  # of an element, in a tensor that carries gradients


@dataclass(frozen=True)
class Texture:
    slang: str
    access: Access
    rank: int
    sample: Scalar
    channels: int
    format: str | None  # when the source states one


@dataclass(frozen=True)
class Sampler:
    slang: str


@dataclass(frozen=True)
class Buffer:
    """A StructuredBuffer, of rank 1, or a ByteAddressBuffer, of rank 0."""

    slang: str
    access: Access
    element: Data
    rank: int


@dataclass(frozen=True)
class Block:
    """A ConstantBuffer or a ParameterBlock. The host passes its content."""

    slang: str
    content: "Type"


Resource = Tensor | Texture | Buffer
Type = Data | Resource | Sampler | Block


def alias_of(dtype: str) -> str:
    """The Slang module's own name for a scalar type."""
    return f"Aotc{dtype.title()}"


def spelled(type_: Type) -> str:
    """For generated code, where a source may have given `uint` or `vector` another meaning."""
    if isinstance(type_, Scalar) and not type_.is_enum:
        return alias_of(type_.dtype)
    if isinstance(type_, Array) and type_.slang.startswith("matrix"):
        # The sizes may be followed by the order in memory.
        return f"AotcMatrix<{spelled(unwrap(type_)[0])},{type_.slang.partition(',')[2]}"
    if isinstance(type_, Array):
        return f"Aotc{type_.slang.partition('<')[0].title()}<{spelled(type_.element)}, {type_.count}>"
    return type_.slang


def as_scalar(type_: Type) -> Scalar:
    assert isinstance(type_, Scalar)
    return type_


def widened(data: Data) -> Data:
    """The type that a gradient is kept in: the same, with floats for halves."""
    if isinstance(data, Array):
        return replace(data, element=widened(as_data(data.element)))
    if isinstance(data, Struct):
        fields = tuple((name, widened(as_data(field))) for name, field in data.fields)
        return data if fields == data.fields else Struct(f"{data.slang}_gradient", fields)
    return Scalar("float", "float32") if data.dtype == "float16" else data


def as_data(type_: Type) -> Data:
    assert isinstance(type_, Data)
    return type_


def is_data(type_: Type) -> bool:
    """Whether it is bytes through and through, with no tensor, texture or sampler inside."""
    if isinstance(type_, Array):
        return is_data(type_.element)
    if isinstance(type_, Struct):
        return all(is_data(field) for _, field in type_.fields)
    return isinstance(type_, Scalar)


def unwrap(type_: Type) -> tuple[Type, tuple[int, ...]]:
    """What an array, vector or matrix holds at the bottom, and its dimensions."""
    dims = []
    while isinstance(type_, Array):
        dims.append(type_.count)
        type_ = type_.element
    return type_, tuple(dims)


def scalars_of(data: Type, path: str = "", offset: int = 0) -> Iterator[tuple[str, int, Scalar]]:
    """Each scalar inside, as its Slang access path, its byte offset and its type."""
    if isinstance(data, Scalar):
        yield path, offset, data
    elif isinstance(data, Array):
        step = as_data(data.element).size
        for index in range(data.count):
            yield from scalars_of(data.element, f"{path}[{index}]", offset + index * step)
    elif isinstance(data, Struct):
        for (name, field), at in zip(data.fields, data.offsets, strict=True):
            yield from scalars_of(field, f"{path}.{name}", offset + at)


def scalar_paths(type_: Type, path: str = "") -> Iterator[str]:
    """As scalars_of, but also through what holds resources and so has no offsets."""
    if isinstance(type_, Struct):
        for name, field in type_.fields:
            yield from scalar_paths(field, f"{path}.{name}")
    elif isinstance(type_, Array):
        for index in range(type_.count):
            yield from scalar_paths(type_.element, f"{path}[{index}]")
    elif isinstance(type_, Scalar):
        yield path
