"""Where a caller puts each argument of a kernel, and the torch tensors that are found there."""

import dataclasses
import sys
from collections.abc import Callable, Sequence
from typing import Any

from aotc_runtime.tables import Argument, Variant

Route = tuple[Any, ...]


def _replace(value: Any, route: Route, change: Callable[[Route, Any], Any]) -> Any:
    """A copy of the value, with `change` applied to each torch tensor in it."""
    if isinstance(value, sys.modules["torch"].Tensor):
        return change(route, value)
    if type(value) in (list, tuple):
        return type(value)(_replace(each, (*route, (at, len(value))), change) for at, each in enumerate(value))
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.replace(
            value, **{name: _replace(each, (*route, name), change) for name, each in vars(value).items()}
        )
    return value


def replace_tensors(given: Sequence[Any], change: Callable[[Route, Any], Any]) -> list[Any]:
    return [_replace(each, (position,), change) for position, each in enumerate(given)]


class Routes:
    """Of any variant of a kernel, and of its backward kernel, which may have none."""

    def __init__(self, forward: Sequence[Variant], backward: Sequence[Variant]) -> None:
        self.arguments: dict[Route, Argument] = {}
        for each in (each for variant in forward for each in variant.arguments):
            if each.part != "gradient":
                self.arguments[each.route] = each
            if each.part in ("primal", "gradient"):
                self.arguments[(*each.route, (int(each.part == "gradient"), 2))] = each
        self.gradients = {
            each.route: each for variant in backward for each in variant.arguments if each.part == "gradient"
        }
        # Only a backward kernel from a bundle of format 2 writes a tensor that is not a gradient.
        self.written_backward = {
            each.route
            for variant in backward
            for each in variant.arguments
            if each.part != "gradient" and each.access != "read"
        }
        self.result = next((each.route for each in self.arguments.values() if each.need == "result"), None)

    def is_written(self, route: Route) -> bool:
        return route in self.arguments and self.arguments[route].access != "read"
