"""What the study of a kernel's indices tells the runtime."""

from aotc import manifest
from aotc import slang_types as types
from aotc.indices.prover import NEVER_NEGATIVE
from aotc.plan.formula import constant_value
from aotc.plan.model import Leaf, VariantPlan
from aotc.slang.jobs import Terms

_SIGNS = {"add": "+", "subtract": "-", "multiply": "*", "floor_div": "//"}


def formula_of(terms: Terms, plan: VariantPlan) -> manifest.Formula:
    texts: list[str] = []
    for op, argument, value in terms:
        if op == "constant":
            texts.append(str(value))
        elif op in ("dimension", "argument"):
            leaf = plan.arguments[argument]
            part = f".shape[{value}]" if op == "dimension" else f"[{value}]" * isinstance(leaf.type, types.Array)
            texts.append(leaf.name + part)
        else:
            left, right = texts[-2:]
            texts[-2:] = [f"({left} {_SIGNS[op]} {right})" if op in _SIGNS else f"{op}({left}, {right})"]
    records = [manifest.Term.model_validate({"op": op, "argument": each, "value": value}) for op, each, value in terms]
    return manifest.Formula(text=texts[0][1:-1] if terms[-1][0] in _SIGNS else texts[0], terms=tuple(records))


def in_place_pairs(plan: VariantPlan) -> tuple[manifest.InPlace, ...]:
    """A thread of a map kernel loads all its mapped inputs before it stores anything."""
    mapped = [index for index, leaf in enumerate(plan.arguments) if leaf.mapped]
    candidates = [
        *plan.indexing.in_place,
        *((source, target, NEVER_NEGATIVE) for source in mapped for target in mapped),
    ]
    pairs = [
        manifest.InPlace(input=source, output=target, condition=formula_of(condition, plan))
        for source, target, condition in candidates
        if _can_stand_for(plan.arguments[source], plan.arguments[target])
    ]
    return tuple(pair for pair in pairs if (constant_value(pair.condition) or 0) >= 0)


def _can_stand_for(source: Leaf, target: Leaf) -> bool:
    """One view must mean the same elements to both."""
    is_overwritten = source.access == "read" and target.access in ("write", "read_write")
    return is_overwritten and _elements(source) == _elements(target)


def _elements(leaf: Leaf) -> tuple[object, ...]:
    assert isinstance(leaf.type, types.Tensor | types.Buffer)
    size = leaf.element_size if isinstance(leaf.type, types.Tensor) else leaf.type.element.size
    return leaf.type.rank, size, types.unwrap(leaf.type.element)[1]
