"""The records that generated loaders are written in. They mirror aotc/tables.hpp."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from aotc_runtime import _core
from aotc_runtime._errors import Code, Error

_NOT_SAMPLED = ("nearest", "clamp")


class Formula(NamedTuple):
    text: str
    terms: Sequence[tuple[str, int, int]]


class Argument(NamedTuple):
    name: str
    route: tuple[Any, ...]  # a position in the call, then attribute names and (index, length) pairs
    kind: str
    access: str
    dtype: DTypeLike
    rank: int
    inner: tuple[int, ...]
    format: str | None = None
    sampler: tuple[str, str] = _NOT_SAMPLED
    ranks: str = "fixed"
    spans_call: bool = False
    need: str = "required"
    part: str = "whole"
    primal: int = -1
    refusal: str | None = None
    writes_copy: bool = False
    no_copy_if: Formula | None = None


class Binding(NamedTuple):
    descriptor: str
    argument: int
    sampler: tuple[str, str] = _NOT_SAMPLED
    offset: int = 0
    size: int = 0
    is_non_writable: bool = False


class CudaImage(NamedTuple):
    file: str
    sha256: str
    architecture: int
    is_cubin: bool


class Program(NamedTuple):
    file: str
    sha256: str
    parameter_size: int
    pushed_size: int
    offsets: Sequence[int]
    moves: Sequence[tuple[int, int, int, int]] = ()
    bindings: Sequence[Binding] = ()
    features: Sequence[str] = ()
    shared_memory: int = 0
    images: Sequence[CudaImage] = ()
    fallback: "Program | None" = None
    has_long_loops: bool = False
    wave_size: int = 0


class Variant(NamedTuple):
    label: str
    keywords: Mapping[str, int | str]
    arguments: Sequence[Argument]
    rules: Sequence[tuple[int, int, Formula]]
    launch: str
    sizes: Sequence[Formula]
    workgroup: tuple[int, int, int]
    programs: Mapping[str, Program]
    steps_per_thread: int = 1
    faults: Sequence[str] = ()
    is_one_layout: bool = False
    conditions: Sequence[Formula] = ()
    in_place: Sequence[tuple[int, int, Formula]] = ()


def require_format(bundle: str, version: int) -> None:
    if version > _core.FORMAT_VERSION:
        newer = f"the bundle '{bundle}' has format {version}, and this runtime reads up to {_core.FORMAT_VERSION}"
        raise Error(f"{newer}; upgrade aotc-runtime", Code.bad_bundle)
    if version < 2:
        raise Error(
            f"the bundle '{bundle}' has format {version}, which was never released; build it again", Code.bad_bundle
        )


def struct(name: str, size: int, fields: Sequence[tuple[str, DTypeLike, tuple[int, ...], int]]) -> np.dtype[np.void]:
    """Each field is its name, type, dimensions and byte offset."""
    names, types, dims, offsets = zip(*fields)
    layout: Any = {"names": names, "formats": list(zip(types, dims)), "offsets": offsets, "itemsize": size}
    dtype: np.dtype[np.void] = np.dtype(layout, align=True)
    _core.name_struct(dtype, name)
    return dtype


def groups(counts: int | Sequence[int]) -> object:
    """x, y and z, from as many of them as were given."""
    given = list(counts) if isinstance(counts, (list, tuple, np.ndarray)) else [counts]
    return given + [1] * (3 - len(given)) if given else given
