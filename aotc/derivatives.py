"""Builds on the compiled forward kernels: what they really do with their arguments, and their derivatives."""

import math
from dataclasses import replace

from aotc import slang_types as types
from aotc.codegen import Built, CodeGenerator
from aotc.diagnostics import Diagnostic
from aotc.plan.derivatives import check_differentiable, derive
from aotc.plan.model import VariantPlan
from aotc.slang.jobs import LoopFacts, Target

MOST_UNROLLED = 4096  # turns of a loop and those written inside it, multiplied


def _uses(built: Built) -> dict[int, set[str]]:
    bindings = built.entry.bindings
    return {
        bindings[name].argument: used
        for name, used in built.code.uses.items()
        if name in bindings and bindings[name].descriptor == "buffer"
    }


def _settle_views(plan: VariantPlan, uses: dict[int, set[str]]) -> None:
    """A TensorView does not say whether it is an input or an output."""
    for index, leaf in enumerate(plan.arguments):
        if isinstance(leaf.type, types.Tensor) and leaf.type.any_rank:
            used = uses.get(index, set())
            access: types.Access = "read" if used <= {"read"} else "write" if used == {"write"} else "read_write"
            leaf.type = replace(leaf.type, access="atomic" if "atomic" in used else access)


def _settle_loops(plan: VariantPlan, loops: list[LoopFacts], faults: list[Diagnostic]) -> None:
    by_key = {loop.key: loop for loop in loops}

    def turns(loop: LoopFacts) -> int:
        inner = [turns(by_key[key]) for key in loop.inside if key in by_key and plan.loops[key] == 0]
        return math.prod([loop.count or 1, max(inner, default=1)])

    for loop in reversed(loops):  # inner ones first
        name = f"kernel '{plan.kernel.name}'"
        if loop.excess > 0:
            message = (
                f"{name}: this loop runs {loop.count} times, past its [MaxIters({loop.bound})], "
                "which would give a wrong gradient; raise the bound"
            )
            faults.append(Diagnostic(loop.location, message))
        if loop.count is not None and turns(loop) <= MOST_UNROLLED:
            plan.loops[loop.key] = 0
            continue
        if not loop.can_be_guarded:
            faults.append(
                Diagnostic(
                    loop.location,
                    f"{name}: the bound of a loop whose body is outside its macro cannot be checked; "
                    "write the loop out",
                )
            )
        # The path would tie the bundle to this machine.
        file = loop.location.file.replace("\\", "/").rpartition("/")[2]
        plan.loops[loop.key] = plan.fault_number(
            f"the loop at {file}:{loop.location.line} ran past its [MaxIters({loop.bound})], "
            "so the gradients are wrong; raise the bound"
        )
        plan.stored_loops.append(loop.location)


def build_derivatives(
    plans: list[VariantPlan],
    built: list[Built],
    targets: dict[str, list[Target]],
    generator: CodeGenerator,
    faults: list[Diagnostic],
) -> tuple[list[VariantPlan], list[Built]]:
    compiled = {id(each.entry.plan) for each in built}
    studied = [plan for plan in plans if id(plan) in compiled and (plan.kernel.modes or plan.signature.uses_torch)]
    for each in generator.studied.values():
        each.entry.settle_steps(each.code)

    derived: list[VariantPlan] = []
    probed: list[tuple[VariantPlan, VariantPlan]] = []
    for plan in studied:
        forward = generator.studied.get(id(plan))
        uses = _uses(forward) if forward else {}
        if forward:
            _settle_views(plan, uses)
        if plan.kernel.modes and check_differentiable(plan, uses, faults):
            for mode in plan.kernel.modes:
                derived.append(derive(plan, mode, uses))
                if mode == "bwd" and plan.signature.has_bounded_loops:
                    probed.append((plan, derived[-1]))
    for (plan, backward), loops in zip(probed, generator.probe_loops([plan for plan, _ in probed]), strict=True):
        if loops is None:
            faults.append(
                plan.kernel.error(
                    "its [MaxIters] loops cannot be checked, because it does not compile to SPIR-V", "differentiable"
                )
            )
        _settle_loops(backward, loops or [], faults)

    results = generator.build(derived, targets)
    by_plan: dict[int, list[Built]] = {}
    for each in sorted(results, key=lambda each: each.target):
        by_plan.setdefault(id(each.entry.plan), []).append(each)
    for plan in derived:
        own = by_plan.get(id(plan), [])
        scratch = " and ".join(f"{each.code.scratch} bytes on {each.target}" for each in own)
        for location in plan.stored_loops if own else ():
            message = (
                f"kernel '{plan.name}' keeps every turn of this loop, as it is not unrolled; "
                f"each thread needs scratch of {scratch}"
            )
            faults.append(Diagnostic(location, message, "note"))
        for each in own:
            if each.target == "spirv":
                _refuse_unreached_gradients(each)
                each.entry.settle_steps(each.code)
    return derived, results


def _refuse_unreached_gradients(built: Built) -> None:
    reached = _uses(built)
    for index, leaf in enumerate(built.entry.plan.arguments):
        if leaf.part == "gradient" and index not in reached and leaf.need == "optional":
            leaf.refusal = (
                "no gradient flows here: the kernel does not use it, or only under no_diff, detach() "
                "or a function that is not [Differentiable]"
            )
