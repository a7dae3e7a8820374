"""What the study of a kernel's indices is told about its launch and its parameter block."""

from aotc import manifest
from aotc import slang_types as types
from aotc.entry.parameters import SCATTERED, ParameterBlock, Words
from aotc.plan.model import VariantPlan
from aotc.slang.jobs import Geometry, Terms

_MOST_THREADS = (1 << 31) - 1


def geometry_of(plan: VariantPlan, block: ParameterBlock) -> Geometry:
    """For SPIR-V. A dimension with a shape rule is given as that rule, so that equal sizes are seen to be equal."""
    rules = {("dimension", rule.argument, rule.dimension): _terms(rule.size) for rule in plan.shape_rules}

    def resolved(terms: Terms) -> Terms:
        return tuple(each for term in terms for each in rules.get(term, (term,)))

    threads = [resolved(_threads(plan, axis)) for axis in range(3)]
    words = {8 * axis + 4: threads[axis] for axis in range(len(plan.sizes))}
    sizes, ranges = [], []
    for index, (leaf, offset) in enumerate(zip(plan.arguments, block.offsets, strict=True)):
        scalar, dims = types.unwrap(leaf.type)
        if leaf.is_indexed:
            for dimension, at in enumerate(Words("spirv").shape_offsets(leaf)):
                sizes.append(resolved((("dimension", index, dimension),)))
                words[offset + at] = sizes[-1]
        elif isinstance(scalar, types.Scalar) and "int" in scalar.dtype:
            lowest = 0 if scalar.dtype.startswith("u") else -1 << 8 * scalar.size - 1
            ranges.append((index, lowest, lowest + (1 << 8 * scalar.size) - 1))
            if scalar.size == 4 and offset != SCATTERED and len(dims) < 2:
                words |= {offset + 4 * lane: (("argument", index, lane),) for lane in range(dims[0] if dims else 1)}
    return Geometry(
        plan.workgroup,
        len(plan.sizes),
        plan.launch == "groups",
        tuple(threads),
        tuple(words.items()),
        tuple(sizes),
        tuple(ranges),
    )


def _terms(formula: manifest.Formula) -> Terms:
    return tuple((term.op, term.argument, term.value) for term in formula.terms)


def _threads(plan: VariantPlan, axis: int) -> Terms:
    """The most that a launch has along the axis."""
    if axis >= len(plan.sizes):
        terms: Terms = (("constant", 0, _MOST_THREADS if plan.launch == "map" else 1),)
    else:
        terms = _terms(plan.sizes[axis])
    if terms[0][0] == "count":  # it is the lesser of a count on the device and the spec's `max`
        terms = terms[1:-1]
    return (*terms, ("constant", 0, plan.workgroup[axis]), ("multiply", 0, 0)) if plan.launch == "groups" else terms
