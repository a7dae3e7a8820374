"""Asks Slang for every kernel's signature, and plans the variants."""

from dataclasses import replace

from aotc.context import Context, path_name
from aotc.diagnostics import Diagnostic, Location
from aotc.plan.model import VariantPlan
from aotc.plan.variants import plan_variants, queries_for
from aotc.reflection import reflect, survey
from aotc.slang.jobs import GENERATED_PATH, Fault, Natives, Query, Signature, Target
from aotc.slices import Unit
from aotc.spec.reader import KernelSpec

_Asked = dict[Unit, list[tuple[KernelSpec, Query]]]
_Answers = dict[Unit, list[Signature | list[Fault]]]


def plan_spec(context: Context, targets: dict[str, list[Target]], faults: list[Diagnostic]) -> list[VariantPlan]:
    """The sound variants. `targets` gives each kernel's."""
    spec, place = context.spec, context.inputs.place
    names = {path_name(kernel.entry.source): kernel.source for kernel in spec.kernels}
    sources = [*names, *map(context.inputs.name_of, sorted(set(spec.sources) - set(names.values())))]
    context.units = survey(context, sources)
    asked: _Asked = {unit: [] for unit in context.units.values()}
    for kernel in spec.kernels:
        asked[context.unit_of(kernel)] += [(kernel, query) for query in queries_for(kernel, faults)]
    answers = _ask(context, "spirv", {unit: [query for _, query in own] for unit, own in asked.items()}, faults)
    _add_cuda_layouts(context, asked, answers, targets, faults)

    plans = []
    for unit, own in asked.items():
        for (kernel, query), answer in zip(own, answers[unit]):
            if isinstance(answer, Signature):
                found: list[Diagnostic] = []
                plans += plan_variants(kernel, query, replace(answer, location=place(answer.location)), found)
                faults += found
                continue
            for fault in answer:
                location = place(fault.location) if fault.location else kernel.location(*fault.key)
                faults.append(Diagnostic(location, f"kernel '{kernel.name}': {fault.message}"))
    return plans


def _ask(context: Context, target: Target, queries: dict[Unit, list[Query]], faults: list[Diagnostic]) -> _Answers:
    results = reflect(context, target, queries)
    for unit, reflected in results.items():
        for each in reflected.diagnostics:
            location = Location(unit.source) if each.location.file == GENERATED_PATH else each.location
            faults.append(replace(each, location=context.inputs.place(location)))
            if each.severity == "warning":
                context.warnings.add(each)
    return {unit: list(reflected.answers) for unit, reflected in results.items()}


def _add_cuda_layouts(
    context: Context, asked: _Asked, answers: _Answers, targets: dict[str, list[Target]], faults: list[Diagnostic]
) -> None:
    """Buffers and blocks are laid out by each target's own rules."""
    natives: dict[Unit, dict[int, Signature]] = {}
    for unit, own in asked.items():
        for index, ((kernel, _), answer) in enumerate(zip(own, answers[unit])):
            if not isinstance(answer, Signature):
                continue
            if answer.natives.get("spirv", Natives()) != Natives() and "ptx" in targets[kernel.name]:
                natives.setdefault(unit, {})[index] = answer
    queries = {
        unit: [replace(asked[unit][index][1], globals=answer.globals) for index, answer in own.items()]
        for unit, own in natives.items()
    }
    for unit, on_cuda in _ask(context, "ptx", queries, faults).items():
        for (index, answer), other in zip(natives[unit].items(), on_cuda or [[]] * len(natives[unit]), strict=True):
            answers[unit][index] = (
                replace(answer, natives=answer.natives | other.natives) if isinstance(other, Signature) else other
            )
