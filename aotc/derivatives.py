"""Builds on the compiled forward kernels: what they really do with their arguments, and their derivatives."""

from dataclasses import replace

from aotc import slang_types as types
from aotc.codegen import Built, CodeGenerator
from aotc.diagnostics import Diagnostic, Location
from aotc.plan.derivatives import check_differentiable, derive
from aotc.plan.model import VariantPlan
from aotc.slang.jobs import LoopEdit, LoopFacts, Target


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


def _settle_loop(plan: VariantPlan, loop: LoopFacts, location: Location) -> LoopEdit:
    if not loop.stored:
        return LoopEdit()
    # The path would tie the bundle to this machine.
    file = location.file.replace("\\", "/").rpartition("/")[2]
    bound = f"[MaxIters({loop.stored.bound})]" if loop.stored.bound else "[MaxIters]"
    fault = plan.fault_number(
        f"the loop at {file}:{location.line} ran past its {bound}, so the gradients are wrong; raise the bound"
    )
    plan.stored_loops.append(location)
    return replace(loop.stored, fault=fault)


def settle_derivatives(
    plans: list[VariantPlan], generator: CodeGenerator, faults: list[Diagnostic]
) -> list[VariantPlan]:
    """Decides what becomes of the loops that each plan differentiates. Gives the plans whose derivatives are sound."""
    context = generator.context
    asked = [plan for plan in plans if plan.mode != "forward" or plan.signature.may_take_derivatives]
    refused = []
    for plan, facts in zip(asked, context.workers.map(generator.study_derivatives, asked), strict=True):
        if not facts or facts.faults:
            refused.append((plan, facts.faults if facts else ()))
            continue
        loops = tuple((loop.key, _settle_loop(plan, loop, context.inputs.place(loop.location))) for loop in facts.loops)
        plan.repairs = facts.repairs and replace(facts.repairs, loops=loops)

    without_backward = {plan.kernel.name for plan, _ in refused if plan.mode == "bwd"}
    for plan, reasons in refused:
        kernel = plan.kernel
        # `differentiable: true` asks for what there is, and many functions have only a backward derivative.
        is_optional = plan.mode == "jvp" and "bwd" in kernel.modes and kernel.name not in without_backward
        for reason in reasons:
            location = context.inputs.place(reason.location) if reason.location else plan.signature.location
            if is_optional:
                faults.append(Diagnostic(location, f"kernel '{plan.name}' is left out: {reason.message}", "note"))
            else:
                faults.append(Diagnostic(location, f"kernel '{kernel.name}': {reason.message}"))
    # The variants of a kernel stand or fall together.
    names = {plan.name for plan, _ in refused}
    return [plan for plan in plans if plan.name not in names]


def note_stored_loops(built: list[Built], faults: list[Diagnostic]) -> None:
    by_plan: dict[int, list[Built]] = {}
    for each in sorted(built, key=lambda each: each.target):
        by_plan.setdefault(id(each.entry.plan), []).append(each)
    for own in by_plan.values():
        plan = own[0].entry.plan
        scratch = " and ".join(f"{each.code.scratch} bytes on {each.target}" for each in own)
        for location in plan.stored_loops:
            message = (
                f"kernel '{plan.name}' keeps every turn of this loop, as it is not unrolled; "
                f"each thread needs scratch of {scratch}"
            )
            faults.append(Diagnostic(location, message, "note"))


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
    for plan in studied:
        forward = generator.studied.get(id(plan))
        uses = _uses(forward) if forward else {}
        if forward:
            _settle_views(plan, uses)
        if plan.kernel.modes and check_differentiable(plan, uses, faults):
            derived += [derive(plan, mode, uses) for mode in plan.kernel.modes]

    derived = settle_derivatives(derived, generator, faults)
    results = generator.build(derived, targets)
    for each in results:
        if each.target == "spirv":
            _refuse_unreached_gradients(each)
            each.entry.settle_steps(each.code)
    return derived, results


def _refuse_unreached_gradients(built: Built) -> None:
    reached = _uses(built)
    for index, leaf in enumerate(built.entry.plan.arguments):
        is_upstream = built.entry.plan.mode == "bwd" and leaf.primal and leaf.primal.declared_access == "write"
        if leaf.part == "gradient" and index not in reached and leaf.need == "optional" and not is_upstream:
            leaf.refusal = (
                "no gradient flows here: the kernel does not use it, or only under no_diff, detach() "
                "or a function that is not [Differentiable]"
            )
