"""Compiles planned variants in the workers or finds them in the cache, and pins each failure on its kernel.

A variant's code must not depend on which others missed the cache. So it is what its parcel compiles to, and
parcels follow from the sources alone. Most hold one variant. Those are also tried in batches, which are quicker,
but only for SPIR-V that can be cut out in a form that does not show its batch.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

from aotc.context import Context
from aotc.diagnostics import Diagnostic, Refusal, has_errors
from aotc.entry.entry_point import EntryPoint
from aotc.entry.parameters import MAX_BYTES, MAX_UNIFORM_BUFFERS, parameter_block
from aotc.entry.source import generate_source
from aotc.files import source_text
from aotc.inputs import Reads
from aotc.layouts import as_compiled
from aotc.manifest import label_of
from aotc.plan.arguments import MAX_ARGUMENTS
from aotc.plan.model import VariantPlan
from aotc.plan.variants import MAX_MAPPED
from aotc.slang.jobs import (
    GENERATED_PATH,
    Code,
    Compiled,
    CompileJob,
    DerivativeFacts,
    DerivativeJob,
    Indexing,
    Repairs,
    Sources,
    Target,
)
from aotc.slices import Slice, in_batches, sources_of
from aotc.targets.spirv_reports import BUFFER_RECORD, TEXEL_RECORD
from aotc.workers import LimitPassed, WorkerCrash

_BATCH = 16
# Slang checks a slice again for each parcel, so many variants of a large one share parcels.
_LARGE_SLICE, _MANY_VARIANTS = 8000, 8
_MOST_PARCELS = 32
_WARP_SIZE = 32
# Slang has no other ways for a source to do something else on each target.
_TARGET_WORDS = ("__target_switch", "__target_intrinsic", "__specialized_for_target", "__intrinsic_asm", "AOTC_PTX")


@dataclass
class Built:
    target: Target
    entry: EntryPoint
    code: Code


@dataclass(eq=False)
class _Parcel:
    plans: list[VariantPlan]
    entries: list[EntryPoint]
    job: CompileJob  # of the whole source
    slice: Slice
    key: bytes
    compiled: Compiled | WorkerCrash | None = None


def _kind(parcel: _Parcel) -> Hashable:
    """Sources are repaired, and element access is generated, for a whole job. Those with different needs stay apart."""
    plan = parcel.plans[0]
    narrow = tuple((leaf.type.slang, leaf.storage) for leaf in plan.arguments)
    return (
        parcel.job.options.target,
        parcel.job.repairs,
        narrow if any(leaf.storage for leaf in plan.arguments) else (),
    )


def _needs_study(plan: VariantPlan) -> bool:
    has_operands = any(leaf.is_operand for leaf in plan.arguments)
    return has_operands or (plan.mode == "forward" and bool(plan.kernel.modes))


def _renamed(code: Code, old: EntryPoint, new: EntryPoint) -> Code:
    """Generated globals are named after an entry point's place in its job."""
    names = dict(zip(old.bindings, new.bindings, strict=True))
    return replace(
        code,
        bindings=[names.get(name, name) for name in code.bindings],
        layouts={names.get(name, name): layout for name, layout in code.layouts.items()},
        uses={names.get(name, name): used for name, used in code.uses.items()},
        non_writable=[names.get(name, name) for name in code.non_writable],
        fallback=code.fallback and _renamed(code.fallback, old, new),
    )


class CodeGenerator:
    def __init__(self, context: Context, faults: list[Diagnostic]) -> None:
        self.context, self._faults = context, faults
        self.versions: dict[str, str] = {}
        self.compiled: set[str] = set()  # the kernels that were not in the cache
        self.studied: dict[int, Built] = {}  # the SPIR-V of each plan that has any, by the plan's id
        self._past_limit: dict[str, Diagnostic] = {}  # by kernel, of which nothing more is then compiled

    def build(self, plans: list[VariantPlan], targets: dict[str, list[Target]]) -> list[Built]:
        """SPIR-V comes first, since what it shows of a kernel's indices goes into the PTX too."""
        wanted = {
            target: [plan for plan in plans if target in targets[plan.kernel.name]] for target in ("spirv", "ptx")
        }
        spirv = self._build_for(wanted["spirv"], "spirv")
        for each in spirv:
            self._follow_layouts(each)
        # A kernel that is built for PTX alone gets some too, just to be read.
        others = [plan for plan in wanted["ptx"] if "spirv" not in targets[plan.kernel.name] and _needs_study(plan)]
        reader = CodeGenerator(self.context, [])
        reader._past_limit = self._past_limit  # or the PTX would depend on the limits
        for each in spirv + reader._build_for(others, "spirv"):
            plan = each.entry.plan
            self.studied[id(plan)] = each
            plan.indexing = each.code.indexing
            if "ptx" in plan.kernel.targets and _needs_study(plan) and self._may_differ_by_target(plan):
                plan.indexing = Indexing(conditions=plan.indexing.conditions)
        for plan in wanted["ptx"]:
            if plan.reports_on_cuda:
                plan.add_fault_record()
        for each in spirv:
            if {TEXEL_RECORD, BUFFER_RECORD} & set((each.code.fallback or each.code).bindings):
                each.entry.plan.add_fault_record()
        ptx = self._build_for(wanted["ptx"], "ptx")
        self._faults += self._past_limit.values()
        return spirv + ptx

    def _note_limit(self, plan: VariantPlan, target: Target, limit: LimitPassed) -> None:
        error = plan.kernel.error(f"compiling {plan.name}{_label(plan)} for {target} {limit}")
        self._past_limit.setdefault(plan.kernel.name, error)

    def _build_for(self, plans: list[VariantPlan], target: Target) -> list[Built]:
        plans = [plan for plan in plans if plan.kernel.name not in self._past_limit]
        alone = [self._parcel([plan], target) for plan in plans if self._fits(plan, target)]
        return self._build(self._share_large_slices(alone))

    def _follow_layouts(self, built: Built) -> None:
        plan = built.entry.plan
        try:
            natives = as_compiled(built.entry, built.code)
            plan.signature = replace(plan.signature, natives={**plan.signature.natives, built.target: natives})
        except Refusal as refusal:
            self._faults.append(Diagnostic(plan.signature.location, f"kernel '{plan.name}'{_label(plan)}: {refusal}"))

    def _may_differ_by_target(self, plan: VariantPlan) -> bool:
        """Then SPIR-V proves nothing about the PTX. A mere mention errs on the safe side."""
        contents = map(self.context.inputs.content, self.context.unit_of(plan.kernel).reads)
        texts = [source_text(content) for content in contents if content]
        texts += [value for _, value in self.context.options("ptx").defines]
        return any(text is None or any(word in text for word in _TARGET_WORDS) for text in texts)

    def study_derivatives(self, plan: VariantPlan) -> DerivativeFacts | None:
        """None if the kernel does not compile, and then that has been reported."""
        target: Target = "spirv" if "spirv" in plan.kernel.targets else "ptx"
        if plan.kernel.name in self._past_limit or not self._fits(plan, target):
            return None
        try:
            for mirrored in (False, True):
                job = replace(self._job([plan], target, mirrored)[0], repairs=Repairs())
                answer, _ = self.context.run_cached(DerivativeJob(job, plan.kernel.entry.unroll))
                if isinstance(answer, DerivativeFacts):
                    return answer
            self._report(plan, answer)
        except LimitPassed as limit:
            self._note_limit(plan, target, limit)
        except WorkerCrash as crash:
            self._fail(plan, f"Slang crashed while reading {plan.name}{_label(plan)} ({crash})")
        return None

    def _fits(self, plan: VariantPlan, target: Target) -> bool:
        before, block = len(self._faults), parameter_block(plan, target)
        if block.size > MAX_BYTES[target]:
            self._fail(
                plan,
                f"its arguments take {block.size} bytes, and {target} allows {MAX_BYTES[target]}; "
                "pass large arrays as tensors",
            )
        if len(block.native_offsets) >= MAX_UNIFORM_BUFFERS:
            self._fail(
                plan, f"it has more than {MAX_UNIFORM_BUFFERS - 2} constant buffers and parameter blocks; merge some"
            )
        if len(plan.arguments) > MAX_ARGUMENTS or sum(leaf.mapped for leaf in plan.arguments) > MAX_MAPPED:
            self._fail(
                plan,
                f"with gradients it passes {MAX_ARGUMENTS} arguments, or {MAX_MAPPED} mapped ones; "
                "put some in a struct",
            )
        if target == "ptx" and plan.signature.wave_size not in (None, _WARP_SIZE):
            message = (
                f"it has [WaveSize({plan.signature.wave_size})], and CUDA's is {_WARP_SIZE}; set `targets: [spirv]`"
            )
            self._faults.append(Diagnostic(plan.signature.location, f"kernel '{plan.name}': {message}"))
        return len(self._faults) == before

    def _fail(self, plan: VariantPlan, message: str, *key: str) -> None:
        self._faults.append(plan.kernel.error(message, *key))

    def _job(self, plans: list[VariantPlan], target: Target, mirrored: bool) -> tuple[CompileJob, list[EntryPoint]]:
        generated, entries = generate_source(plans, target, mirrored)
        sources = Sources((self.context.unit_of(plans[0].kernel).source,))
        options, compiled = self.context.options(target), tuple(each.entry for each in entries)
        job = CompileJob(options, sources, generated, compiled, plans[0].repairs)
        return job, entries

    def _parcel(self, plans: list[VariantPlan], target: Target) -> _Parcel:
        job, entries = self._job(plans, target, mirrored=False)
        reached = self.context.unit_of(plans[0].kernel).slice(job.generated)
        return _Parcel(plans, entries, job, reached, self.context.key(job, reached.digest))

    def _share_large_slices(self, alone: list[_Parcel]) -> list[_Parcel]:
        parcels, large = [], dict[Hashable, list[_Parcel]]()
        for each in alone:
            if each.slice.size > _LARGE_SLICE:
                large.setdefault((each.slice.unit, _kind(each)), []).append(each)
            else:
                parcels.append(each)
        for group in large.values():
            if len(group) <= _MANY_VARIANTS:
                parcels += group
                continue
            plans, target = [each.plans[0] for each in group], group[0].job.options.target
            size = max(_BATCH if target == "spirv" else _BATCH // 4, -(-len(plans) // _MOST_PARCELS))
            parcels += [self._parcel(plans[at : at + size], target) for at in range(0, len(plans), size)]
        return parcels

    def _build(self, parcels: list[_Parcel]) -> list[Built]:
        for each in parcels:
            each.compiled = self.context.recall(each.key)
        missing = [each for each in parcels if not each.compiled]
        self.compiled.update(plan.name for each in missing for plan in each.plans)
        self.context.progress.begin("Compiling", sum(len(each.plans) for each in missing))
        self.context.workers.map(self._compile_batch, self._batches(missing))
        self.context.workers.map(self._compile, [each for each in missing if not each.compiled])
        failed = [each for each in parcels if len(each.plans) > 1 and not _is_complete(each.compiled)]
        built = [found for each in parcels if each not in failed for found in self._collect(each)]
        again = [self._parcel([plan], each.job.options.target) for each in failed for plan in each.plans]
        return built + (self._build(again) if again else [])

    def _batches(self, parcels: list[_Parcel]) -> list[list[_Parcel]]:
        alike: dict[Hashable, list[_Parcel]] = {}
        for each in parcels:
            options, [entry, *more] = each.job.options, each.job.entries
            if options.target == "spirv" and not (
                more or entry.uses_images or options.debug or each.plans[0].signature.uses_torch
            ):
                alike.setdefault(_kind(each), []).append(each)
        batches = [batch for group in alike.values() for batch in in_batches(group, lambda each: each.slice, _BATCH)]
        return sorted((batch for batch in batches if len(batch) > 1), key=len, reverse=True)

    def _compile_batch(self, batch: list[_Parcel]) -> None:
        """Leaves any parcel with something to report to be compiled by itself."""
        slices = [each.slice for each in batch]
        job, entries = self._job([each.plans[0] for each in batch], "spirv", mirrored=False)
        with suppress(WorkerCrash):
            compiled, reads = self.context.run_sliced(replace(job, sources=sources_of(slices), is_batch=True), slices)
            if not compiled:
                return
            for parcel, entry, code, diagnostics in zip(batch, entries, compiled.codes, compiled.diagnostics):
                if code and self.context.warnings.issuperset(diagnostics):
                    own = Compiled([_renamed(code, entry, parcel.entries[0])], [[]], compiled.versions)
                    self._keep(parcel, own, reads)

    def _compile(self, parcel: _Parcel) -> None:
        """The whole source has the last word on what does not compile."""
        if all(plan.kernel.name in self._past_limit for plan in parcel.plans):
            return
        try:
            for is_whole, mirrored in product((False, True), repeat=2):  # private fields need mirror structs
                job = self._job(parcel.plans, parcel.job.options.target, mirrored)[0] if mirrored else parcel.job
                if is_whole:
                    parcel.compiled, reads = self.context.run(job)
                else:
                    job = replace(job, sources=sources_of([parcel.slice]))
                    parcel.compiled, reads = self.context.run_sliced(job, [parcel.slice])
                if isinstance(parcel.compiled, Compiled) and parcel.compiled.codes:
                    self._keep(parcel, parcel.compiled, reads)
                    return
        except WorkerCrash as crash:
            parcel.compiled = crash
            if isinstance(crash, LimitPassed) and len(parcel.plans) == 1:
                self._note_limit(parcel.plans[0], parcel.job.options.target, crash)

    def _keep(self, parcel: _Parcel, compiled: Compiled, reads: Reads) -> None:
        known = self.context.warnings
        compiled.diagnostics = [[each for each in own if each not in known] for own in compiled.diagnostics]
        parcel.compiled = compiled
        if any(compiled.diagnostics):  # their line numbers hold only for exactly these files
            reads = reads | parcel.slice.unit.reads
        if _is_complete(compiled):
            self.context.remember(parcel.key, compiled, reads)
        self.context.progress.advance(len(parcel.plans))

    def _collect(self, parcel: _Parcel) -> list[Built]:
        compiled, target = parcel.compiled, parcel.job.options.target
        if not isinstance(compiled, Compiled):
            plan = parcel.plans[0]
            if plan.kernel.name not in self._past_limit:
                self._fail(plan, f"Slang crashed while compiling {plan.name}{_label(plan)} for {target} ({compiled})")
            return []
        self.versions |= compiled.versions
        for plan, diagnostics in zip(parcel.plans, compiled.diagnostics, strict=True):
            self._report(plan, diagnostics)
        built = [Built(target, entry, code) for entry, code in zip(parcel.entries, compiled.codes) if code]
        for each in built:
            if each.code.has_barrier and each.entry.plan.launch != "groups":
                message = (
                    "it has a barrier, which threads past the edge of a grid would never reach; "
                    "use `groups:` and `workgroup:`"
                )
                self._fail(each.entry.plan, message, "grid")
        return built

    def _report(self, plan: VariantPlan, diagnostics: list[Diagnostic]) -> None:
        for each in diagnostics:
            if each.location.file != GENERATED_PATH:
                self._faults.append(replace(each, location=self.context.inputs.place(each.location)))
            else:
                message = (
                    f"kernel '{plan.name}'{_label(plan)}: {each.message}"
                    + "; `differentiable: bwd` leaves forward mode out" * (plan.mode == "jvp")
                )
                self._faults.append(Diagnostic(plan.signature.location, message))


def _label(plan: VariantPlan) -> str:
    return f" ({label_of(plan.options)})" if plan.options else ""


def _is_complete(compiled: Compiled | WorkerCrash | None) -> bool:
    if not isinstance(compiled, Compiled) or any(map(has_errors, compiled.diagnostics)):
        return False
    return bool(compiled.codes) and all(compiled.codes)
