"""Works out the shapes of arguments that were not given, from those that were."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from aotc import manifest
from aotc.diagnostics import Refusal
from aotc.plan.formula import evaluate

Shape = tuple[int, ...]


def infer_shapes(
    variant: manifest.Variant, known: Mapping[int, Shape], integers: Mapping[int, int]
) -> dict[int, Shape]:
    """All by an argument's index. A shape leaves out an element's own dimensions."""
    sizes = {(index, dimension): size for index, shape in known.items() for dimension, size in enumerate(shape)}

    def read(term: manifest.Term) -> int:
        return sizes[term.argument, term.value] if term.op == "dimension" else integers[term.argument]

    for _ in variant.shape_rules:  # one size may follow from another
        for rule in variant.shape_rules:
            place, [first, *rest] = (rule.argument, rule.dimension), rule.size.terms
            if first.op == "dimension" and not rest and place in sizes:
                sizes.setdefault((first.argument, first.value), sizes[place])
            with suppress(KeyError, ZeroDivisionError):
                sizes.setdefault(place, evaluate(rule.size, read))

    arguments, shapes = variant.arguments, dict(known)
    mapped = {arguments[index].name: shape for index, shape in known.items() if arguments[index].ranks == "mapped"}
    for index, argument in enumerate(arguments):
        if index in known:
            continue
        if argument.primal is not None:
            if argument.primal in shapes or arguments[argument.primal].kind == "value":
                shapes[index] = shapes.get(argument.primal, ())
        elif argument.ranks == "mapped":
            shapes[index] = _broadcast(mapped)
        elif argument.rank >= 0 and (argument.kind, argument.rank) != ("buffer", 0):
            with suppress(KeyError):
                shapes[index] = tuple(sizes[index, dimension] for dimension in range(argument.rank))
    return shapes


def _broadcast(shapes: Mapping[str, Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = ", ".join(f"{name} {list(shape)}" for name, shape in shapes.items())
        raise Refusal(f"the mapped arguments do not broadcast together: {listed}") from None
