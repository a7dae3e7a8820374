"""Multiplies a kernel's lists into variants, and plans each."""

import itertools
import math

from aotc import slang_types as types
from aotc.diagnostics import Diagnostic, suggest
from aotc.manifest import Formula
from aotc.plan.arguments import KIND_WORDS, option_name, plan_leaves
from aotc.plan.formula import constant_value
from aotc.plan.launch import LaunchPlanner
from aotc.plan.model import VariantPlan
from aotc.slang.jobs import Parameter, Query, Signature
from aotc.spec.reader import MAX_VARIANTS, KernelSpec

MAX_MAPPED = 32  # the runtime's kMaxMapped, which counts gradients too

# By their names in capitals, with the most components that each has.
SEMANTICS = {"SV_DISPATCHTHREADID": 3, "SV_GROUPID": 3, "SV_GROUPTHREADID": 3, "SV_GROUPINDEX": 1}
_SEMANTIC_NAMES = ("SV_DispatchThreadID", "SV_GroupID", "SV_GroupThreadID", "SV_GroupIndex")


def _template_lists(kernel: KernelSpec) -> dict[str, list[str]]:
    return {name: list(dict.fromkeys(values)) for name, values in kernel.entry.template_args.items()}


def _argument_lists(kernel: KernelSpec) -> dict[str, list[str]]:
    return {
        option_name(key, setting): list(dict.fromkeys(values))
        for key, stated in kernel.entry.args.items()
        if stated
        for setting, values in (("format", stated.format), ("storage", stated.storage))
        if values
    }


def _combinations(lists: dict[str, list[str]]) -> list[dict[str, str]]:
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def queries_for(kernel: KernelSpec, faults: list[Diagnostic]) -> list[Query]:
    """One for each binding of the generic parameters; none when there would be too many variants."""
    sizes = [*kernel.list_sizes.items()]
    shown = sizes[: MAX_VARIANTS.bit_length()]  # that many lists are past the limit already
    if (count := math.prod(size for _, size in shown)) > MAX_VARIANTS:
        product = " x ".join(f"{size} ({name})" for name, size in shown)
        message = (
            f"its lists give {product} = {count} variants{' and more' * (shown != sizes)}, "
            f"and the limit is {MAX_VARIANTS}; shorten one, or make it an argument"
        )
        faults.append(kernel.error(message, "template_args"))
        return []
    named = {name for stated in kernel.entry.args.values() if stated for name in (stated.type, stated.dtype) if name}
    type_names = tuple(sorted(named - set(KIND_WORDS) | {s.dtype for s in kernel.entry.args.values() if s and s.dtype}))
    return [
        Query(kernel.function, tuple(each.items()), type_names, bool(kernel.modes))
        for each in _combinations(_template_lists(kernel))
    ]


def _semantic_fault(parameter: Parameter) -> str | None:
    if not parameter.semantic:
        return None
    if parameter.semantic not in SEMANTICS:
        return f"aotc does not set {parameter.semantic}; {suggest(parameter.semantic.title(), _SEMANTIC_NAMES)}"
    scalar, dims = types.unwrap(parameter.type)
    is_index = (
        isinstance(scalar, types.Scalar) and scalar.slang in ("int", "uint") and "Array" not in parameter.type.slang
    )
    most = SEMANTICS[parameter.semantic]
    if not is_index or len(dims) > 1 or math.prod(dims) > most:
        return f"{parameter.type.slang} cannot hold {parameter.semantic}; make it {'uint3' if most == 3 else 'uint'}"
    return None


def _parameter_fault(kernel: KernelSpec, signature: Signature, parameter: Parameter) -> str | None:
    if kernel.entry.map is None:
        if parameter.direction == "result":
            return (
                f"the function returns {parameter.type.slang}, which would be lost; use `map:`, "
                "or store it in an RWTensor"
            )
        if parameter.direction in ("out", "inout"):
            return (
                f"parameter '{parameter.name}': what it is given would be lost; use `map:`, or store it in an RWTensor"
            )
        fault = _semantic_fault(parameter)
        return fault and f"parameter '{parameter.name}': {fault}"
    if parameter.semantic:
        return (
            f"parameter '{parameter.name}': a `map:` kernel has no thread ids; use `grid:`, "
            "or map over a tensor of indices"
        )
    if parameter.direction == "result" and sum(each.name == "out" for each in signature.parameters) > 1:
        return "its result needs the name 'out'; rename that parameter"
    if (parameter.name in kernel.entry.map or parameter.direction != "in") and not types.is_data(parameter.type):
        return (
            f"parameter '{parameter.name}': only plain data can be mapped, not {parameter.type.slang}; "
            "leave it out of `map:`"
        )
    return None


def _check_map(kernel: KernelSpec, signature: Signature, faults: list[Diagnostic]) -> None:
    names = [each.name for each in signature.parameters]
    for name in kernel.entry.map or ():
        if name not in names:
            faults.append(
                kernel.error(f"`map:` names '{name}', which is not a parameter; {suggest(name, names)}", "map")
            )
    mapped = {*(kernel.entry.map or ()), *(each.name for each in signature.parameters if each.direction != "in")}
    if kernel.entry.map is not None and not 1 <= len(mapped) <= MAX_MAPPED:
        faults.append(
            kernel.error(f"a kernel maps 1 to {MAX_MAPPED} arguments, got {len(mapped)}; put some in a struct", "map")
        )


def _check_thread_id(kernel: KernelSpec, signature: Signature, sizes: list[Formula], faults: list[Diagnostic]) -> None:
    """Threads that the function cannot tell apart would each do the same work."""
    ids = [each for each in signature.parameters if each.semantic]
    axes = max((axis + 1 for axis, size in enumerate(sizes) if constant_value(size) != 1), default=0)
    if not ids or any(
        math.prod(types.unwrap(each.type)[1]) >= axes or each.semantic == "SV_GROUPINDEX" for each in ids
    ):
        return
    message = (
        f"kernel '{kernel.name}': its grid has {axes} dimensions, but '{ids[0].name}' is a {ids[0].type.slang}, so "
        f"each id would run several times; make it a uint{axes}, or give `grid:` fewer sizes, as in {{x: N}}"
    )
    faults.append(Diagnostic(signature.location, message))


def plan_variants(
    kernel: KernelSpec, query: Query, signature: Signature, faults: list[Diagnostic]
) -> list[VariantPlan]:
    """The sound variants of one binding of the generic parameters."""
    before = len(faults)
    for parameter in signature.parameters:
        if message := _parameter_fault(kernel, signature, parameter):
            faults.append(Diagnostic(signature.location, f"kernel '{kernel.name}': {message}"))
    _check_map(kernel, signature, faults)
    # A number is known by its value, and a type or an enum's case by its name in the spec.
    template: dict[str, int | str] = {
        name: signature.template_values[name]
        if name in signature.template_values and (text.lower() in ("true", "false") or not text[0].isalpha())
        else text
        for name, text in query.template_args
    }
    plans = []
    for choices in _combinations(_argument_lists(kernel)):
        leaves = plan_leaves(kernel, signature, choices, faults)
        arguments = [leaf for leaf in leaves if not leaf.sampler]
        planner = LaunchPlanner(kernel, signature, arguments, faults)
        launch, sizes = planner.sizes()
        if launch == "grid" and len(faults) == before:
            _check_thread_id(kernel, signature, sizes, faults)
        plans.append(
            VariantPlan(
                kernel=kernel,
                options=template | choices,
                signature=signature,
                arguments=arguments,
                samplers=[leaf for leaf in leaves if leaf.sampler],
                shape_rules=planner.shape_rules(),
                launch=launch,
                sizes=sizes,
                workgroup=planner.workgroup(launch, len(sizes)),
            )
        )
    return plans if len(faults) == before else []
