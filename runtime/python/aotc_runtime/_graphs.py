"""Work that is checked once and run many times."""

import threading
from types import TracebackType
from typing import Any

import numpy as np

from aotc_runtime import _core
from aotc_runtime._errors import Code, Error
from aotc_runtime._values import convert, describe


class Param:
    """A value that a graph reads anew on each run. It takes the type of each argument that it is passed as."""

    def __init__(self, value: Any) -> None:
        self._lock = threading.Lock()
        self._cells: dict[tuple[np.dtype[Any], tuple[int, ...]], tuple[_core.Cell, str]] = {}
        self._only_cell: _core.Cell | None = None
        self.set(value)

    @property
    def value(self) -> Any:
        return self._value

    def set(self, value: Any) -> None:
        """Runs that were already issued keep the old value. One that does not fit every use changes nothing."""
        with self._lock:
            if self._only_cell and self._only_cell.set_plain(value):
                self._value = value
                return
        if isinstance(value, (Param, _core.Tensor, _core.Texture, _core.TextureTensor)):
            raise Error(f"param: expected a number, vector, matrix or struct, got {describe(value)}", Code.wrong_type)
        if not isinstance(value, (int, float)):
            from copy import deepcopy

            value = deepcopy(value)
        with self._lock:
            converted = [(cell, convert(value, *type_, what)) for type_, (cell, what) in self._cells.items()]
            for cell, content in converted:
                cell.set(content)
            self._value = value

    def _cell(self, dtype: np.dtype[Any], shape: tuple[int, ...], what: str) -> _core.Cell:
        with self._lock:
            if (dtype, shape) not in self._cells:
                self._cells[dtype, shape] = _core.Cell(convert(self._value, dtype, shape, what)), what
                self._only_cell = self._cells[dtype, shape][0] if len(self._cells) == 1 else None
            return self._cells[dtype, shape][0]

    def __repr__(self) -> str:
        return f"Param({self._value!r})"


class Graph:
    """Inside `with`, this thread's launches, copies and fills are recorded and do not run."""

    def __init__(self, device: _core.Device) -> None:
        self._device = device
        self._recorded: _core.Graph | None = None

    def __enter__(self) -> "Graph":
        self._recorded = self._device._record()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        recorded, self._recorded = self._recorded, None
        if recorded and kind is None:
            recorded.end()
            self._recorded = recorded
        elif recorded:
            recorded.abandon()

    def run(self) -> None:
        """Returns at once, and takes effect in program order, as a launch does."""
        if not self._recorded:
            raise Error("run: the graph was not recorded to its end; use `with dev.record() as graph:`")
        self._recorded.run()
