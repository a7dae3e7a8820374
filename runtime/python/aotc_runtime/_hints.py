"""What kernels take, for the loaders' type hints."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Protocol, TypeAlias, TypeVar

import numpy as np

from aotc_runtime._core import Tensor

_Value = TypeVar("_Value")


class _HasDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


class _Dataclass(Protocol):
    __dataclass_fields__: ClassVar[dict[str, Any]]


TensorLike: TypeAlias = Tensor | np.ndarray[Any, Any] | _HasDLPack
# A vector, an array, or the rows of a matrix.
ValuesLike: TypeAlias = Sequence[_Value] | np.ndarray[Any, Any]
StructLike: TypeAlias = Mapping[str, Any] | list[Any] | tuple[Any, ...] | np.void | np.ndarray[Any, Any] | _Dataclass
# An input of a map kernel: a tensor, or values to broadcast.
Mapped: TypeAlias = TensorLike | list[Any] | np.generic | _Value
