"""Arguments as flat runs of numbers, and the names of those numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = Mapping[str, NDArray[Any]]  # by argument
Numbers = NDArray[np.floating[Any]]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Field:
    """All the numbers of an argument, or of one field of its structs."""

    argument: str
    path: tuple[str, ...]
    shapes: tuple[tuple[int, ...], ...]  # of the argument, and then of each step of the path
    dtype: np.dtype[Any]

    @property
    def name(self) -> str:
        return ".".join([self.argument, *self.path])

    @property
    def shape(self) -> tuple[int, ...]:
        return sum(self.shapes, ())

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def of(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view into the argument's array, or its gradient's."""
        return reduce(lambda outer, name: outer[name], self.path, array)

    def read(self, arrays: Arrays) -> NDArray[Any]:
        return self.of(arrays[self.argument]).reshape(-1)

    def write(self, array: NDArray[Any], numbers: NDArray[Any]) -> None:
        self.of(array)[...] = numbers.reshape(self.shape)

    def label(self, index: int) -> str:
        """As in `lights[3].direction[1]`."""
        place, parts = iter(np.unravel_index(index, self.shape)), []
        for name, shape in zip([self.argument, *self.path], self.shapes, strict=True):
            parts.append(name + (str([int(next(place)) for _ in shape]) if shape else ""))
        return ".".join(parts)


def fields_of(argument: str, array: NDArray[Any]) -> list[Field]:
    def walk(dtype: np.dtype[Any], path: tuple[str, ...], shapes: tuple[tuple[int, ...], ...]) -> Iterator[Field]:
        if not dtype.names:
            yield Field(argument, path, shapes, dtype)
        for name in dtype.names or ():
            yield from walk(dtype[name].base, (*path, name), (*shapes, dtype[name].shape))

    return list(walk(array.dtype, (), (array.shape,)))


def float_fields_of(argument: str, array: NDArray[Any]) -> list[Field]:
    return [each for each in fields_of(argument, array) if each.dtype.kind == "f" and each.size]


def typical_size(numbers: Numbers) -> float:
    """That of the larger ones, which a few outliers do not sway."""
    sizes = np.abs(numbers[np.isfinite(numbers)])
    return float(np.quantile(sizes, 0.9, method="lower")) if sizes.size else 0.0


def random_factors(size: int, seed: int = 0) -> Numbers:
    """From 1/2 to 1, of either sign, and exact as halves."""
    drawn = np.random.default_rng([seed, size]).integers(-256, 256, size)
    return np.asarray((drawn + np.where(drawn < 0, -256, 256)) / 512)
