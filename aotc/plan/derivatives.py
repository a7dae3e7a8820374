"""The `_bwd` and `_jvp` kernels of a differentiable one: the same arguments, each with its gradient."""

from dataclasses import replace

from aotc import manifest
from aotc import slang_types as types
from aotc.diagnostics import Diagnostic
from aotc.indices.prover import NEVER_NEGATIVE
from aotc.plan.model import Leaf, Mode, VariantPlan
from aotc.slang.jobs import Indexing, Stores

# What each mode does with the gradient of an argument that the kernel reads, writes or does both to.
_GRADIENT_ACCESS: dict[Mode, dict[types.Access, types.Access]] = {
    "bwd": {"read": "atomic", "write": "read", "read_write": "read_write"},
    "jvp": {"read": "read", "write": "write", "read_write": "read_write"},
}


def _own_arguments(plan: VariantPlan) -> list[Leaf]:
    """The place for faults is last, so the others keep their numbers without it."""
    return [leaf for leaf in plan.arguments if leaf.need != "faults"]


def check_differentiable(plan: VariantPlan, uses: dict[int, set[str]], faults: list[Diagnostic]) -> bool:
    """`uses` says what the forward code does with each buffer argument."""
    problems, arguments = [], _own_arguments(plan)
    if not any(leaf.differential and leaf.access != "read" for leaf in arguments):
        problems.append("no output can carry a gradient; return a float, or store to a WDiffTensor")
    elif not any(leaf.access != "write" if leaf.differential else leaf.access != "read" for leaf in arguments):
        problems.append("no input can carry a gradient; take a float without no_diff, or load from a DiffTensor")
    for index, leaf in enumerate(arguments):
        if leaf.differential and leaf.access == "atomic":
            problems.append(f"'{leaf.name}' is updated atomically, which has no gradient; use a TensorView")
        used = uses.get(index, set())
        is_double = leaf.differential and types.as_data(leaf.differential).align == 8
        if is_double and not leaf.mapped and isinstance(leaf.type, types.Tensor):
            problems.append(f"'{leaf.name}' holds doubles, whose gradients cannot be added atomically; use float")
        if not leaf.differential and not leaf.mapped and ("atomic" in used or used >= {"read", "write"}):
            problems.append(
                f"it reads what it writes to '{leaf.name}', which loses the gradient and would happen again in the "
                "backward kernel; use an RWDiffTensor, or a kernel of its own"
            )
    faults.extend(plan.kernel.error(problem, "differentiable") for problem in problems)
    return not problems


def gradient_of(leaf: Leaf, mode: Mode, launch: manifest.Launch) -> Leaf:
    """A value's gradient is a tensor of rank 0, which a map kernel broadcasts."""
    primal = leaf.type if isinstance(leaf.type, types.Tensor) else types.Tensor("", "read", types.as_data(leaf.type), 0)
    access = _GRADIENT_ACCESS[mode][leaf.declared_access]
    is_scratch = access == "read_write" and not leaf.mapped
    return Leaf(
        leaf.path,
        replace(primal, access=access, element=types.widened(primal.element), differential=None),
        stated_rank=leaf.stated_rank,
        mapped=leaf.mapped or (launch == "map" and primal is not leaf.type),
        spans_call=leaf.spans_call,
        need="required" if is_scratch else "result" if mode == "jvp" and leaf.need == "result" else "optional",
        part="gradient",
        primal=leaf,
    )


def _is_texture(leaf: Leaf) -> bool:
    return isinstance(leaf.type, types.Texture) or getattr(leaf.type, "in_texture", False)


def _unstudied(leaf: Leaf, used: set[str]) -> Stores:
    """What to assume where the forward code could not be studied."""
    return Stores(has_any=leaf.access == "write" or "write" in used or _is_texture(leaf))


def _keep_primal(leaf: Leaf, stores: Stores) -> None:
    """The backward kernel runs the function again, and must leave its outputs as they are."""
    if leaf.mapped:
        leaf.need, leaf.used_as = "optional" if leaf.access == "write" else "required", "read"
    elif not stores.has_any and not leaf.differential:
        return  # it is no output, and a hand-written derivative may put a gradient there
    elif _is_texture(leaf):
        leaf.writes_copy = True  # its access stays, as that decides how it is bound
    else:
        leaf.writes_copy = isinstance(leaf.type, types.Buffer) or (leaf.access != "write" and stores.is_read_back)
        leaf.drops_stores, leaf.used_as = not leaf.writes_copy, "read"


def _keep_upstream(gradient: Leaf, stores: Stores) -> None:
    """Only the last store to an element may get its gradient, so it takes that out of a copy of the caller's."""
    if gradient.access == "read" and not gradient.mapped and stores.once_if != NEVER_NEGATIVE:
        gradient.writes_copy, gradient.no_copy_if = True, stores.once_if


def derive(plan: VariantPlan, mode: Mode, uses: dict[int, set[str]]) -> VariantPlan:
    """Gradients follow all the other arguments, which so keep their numbers."""
    primals = [replace(leaf, part="primal" if leaf.differential else "constant") for leaf in _own_arguments(plan)]
    gradients = [gradient_of(leaf, mode, plan.launch) for leaf in primals if leaf.differential]
    upstream = [each for each in gradients if each.access != "atomic"]
    if mode == "bwd" and len(upstream) == 1:
        upstream[0].need = "required"
    for index, leaf in enumerate(primals):
        if mode == "bwd" and leaf.access != "read":
            stores = plan.indexing.stores.get(index) or _unstudied(leaf, uses.get(index, set()))
            _keep_primal(leaf, stores)
            for gradient in (each for each in upstream if each.primal is leaf):
                _keep_upstream(gradient, stores)
    return replace(plan, mode=mode, arguments=primals + gradients, faults=[], stored_loops=[], indexing=Indexing())
