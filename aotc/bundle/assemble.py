"""Builds the manifest and the code files from compiled variants."""

import math
from collections import Counter
from itertools import groupby

from aotc import manifest
from aotc.bundle.host_types import HostTypes
from aotc.bundle.indexing import formula_of, in_place_pairs
from aotc.bundle.options import options_of
from aotc.bundle.publish import sha256
from aotc.bundle.sampling import samplers_by_argument
from aotc.codegen import Built
from aotc.diagnostics import Diagnostic
from aotc.entry.parameters import parameter_block
from aotc.loaders.comments import comment_above
from aotc.plan.model import VariantPlan
from aotc.profiles.check import ProfileChecker
from aotc.profiles.needs import needed_features
from aotc.slang.jobs import Code, Target
from aotc.targets import ptx
from aotc.targets.spirv_reports import BUFFER_RECORD, TEXEL_RECORD


class Assembler:
    def __init__(self, built: list[Built], faults: list[Diagnostic]) -> None:
        self._faults = faults
        self._built: dict[int, dict[Target, Built]] = {}
        for each in built:
            self._built.setdefault(id(each.entry.plan), {})[each.target] = each
        self._types = HostTypes()
        self.profiles = ProfileChecker(faults)
        self._paths: dict[str, str] = {}  # by hash, so that identical code is stored once
        self.code: dict[str, bytes] = {}
        self.cuda_sources: dict[str, str] = {}  # by the files compiled from them

    def describe(self, name: str, plans: list[VariantPlan], versions: dict[str, str]) -> manifest.Manifest:
        kernels = tuple(self._kernel(list(group)) for _, group in groupby(plans, key=lambda plan: plan.name))
        return manifest.Manifest(
            format_version=manifest.FORMAT_VERSION,
            name=name,
            compiler=dict(sorted(versions.items())),
            profile=self.profiles.of_bundle([plan.kernel for plan in plans]),
            structs=tuple(self._types.structs.values()),
            groups=tuple(self._types.groups.values()),
            kernels=kernels,
        )

    def _kernel(self, plans: list[VariantPlan]) -> manifest.Kernel:
        kernel = plans[0].kernel
        by_target = [self._by_target(plan) for plan in plans]
        if all(len({variant.arguments for variant in each.values()}) == 1 for each in by_target):
            programs = [
                {target: program for variant in each.values() for target, program in variant.programs.items()}
                for each in by_target
            ]
            found = [
                next(iter(each.values())).model_copy(update={"programs": both})
                for each, both in zip(by_target, programs)
            ]
        else:  # its buffers are laid out differently
            found = [
                variant.model_copy(update={"options": variant.options | {"layout": target}})
                for each in by_target
                for target, variant in each.items()
            ]
        variants = list(
            {variant.label: variant for variant in found}.values()
        )  # two spellings of one number are one variant
        options = options_of(variants, set(kernel.entry.template_args), self._types.structs)
        profile = self.profiles.check(plans[0].name, kernel, variants, self._types.structs)
        return manifest.Kernel(
            name=plans[0].name,
            function=kernel.function,
            doc=comment_above(plans[0].signature.location),
            profile=profile,
            options=tuple(options),
            variants=tuple(variants),
        )

    def _by_target(self, plan: VariantPlan) -> dict[Target, manifest.Variant]:
        built = self._built.get(id(plan), {})
        samplers = samplers_by_argument(plan, built.get("spirv"), self._faults) if built else {}
        variants = {}
        for target in sorted(built, reverse=True) or plan.kernel.targets[:1]:
            arguments = [
                self._types.argument(plan, leaf, target, samplers.get(index))
                for index, leaf in enumerate(plan.arguments)
            ]
            variants[target] = manifest.Variant(
                options=plan.options,
                parameters=self._types.parameters(plan, target),
                arguments=tuple(arguments),
                shape_rules=tuple(plan.shape_rules),
                launch=plan.launch,
                steps_per_thread=plan.steps_per_thread,
                faults=tuple(plan.faults) if _has_messages(plan, built) else (),
                sizes=tuple(plan.sizes),
                workgroup=plan.workgroup,
                programs={target: self._program(built[target], arguments)} if built else {},
                conditions=tuple(formula_of(each, plan) for each in plan.indexing.conditions),
                in_place=in_place_pairs(plan),
            )
        return variants

    def _store(self, content: bytes, stem: str, extension: str) -> str:
        """The hash in the name keeps a rebuild from changing code under an older loader."""
        digest = sha256(content)
        file = self._paths.setdefault(digest, f"{stem}-{digest[:10]}.{extension}")
        self.code[file] = content
        return file

    def _program(self, built: Built, arguments: list[manifest.Argument]) -> manifest.Program:
        code = built.code
        program = self._one_program(built, code)
        fallback = code.fallback and self._one_program(built, code.fallback)
        requirements = (
            _requirements(built, (fallback or program).bindings, arguments) if built.target == "spirv" else None
        )
        return program.model_copy(
            update={"fallback": fallback, "requirements": requirements, "has_long_loops": code.has_long_loops}
        )

    def _one_program(self, built: Built, code: Code) -> manifest.Program:
        entry, is_spirv = built.entry, built.target == "spirv"
        # Since it was compiled, the plan has learnt the code's layouts and whether it reports.
        name, block = entry.plan.name, parameter_block(entry.plan, built.target)
        images = tuple(
            manifest.CudaImage(
                architecture=each.architecture,
                kind=each.kind,
                file=self._store(each.content, f"ptx/{each.architecture}/{name}", each.kind),
                sha256=sha256(each.content),
            )
            for each in code.images
        )
        file = images[0].file if images else self._store(code.content, f"spirv/{name}", "spv")
        self.cuda_sources |= {image.file: code.cuda_source for image in images}
        return manifest.Program(
            file=file,
            sha256=sha256(code.content),
            entry_point="main" if is_spirv else ptx.ENTRY_NAME,
            parameter_size=entry.block.size,
            pushed_size=entry.block.own_size if is_spirv and entry.is_pushed else 0,
            moves=block.moves,
            scratch=code.scratch,
            offsets=block.offsets,
            bindings=tuple(_binding(built, code, name) for name in code.bindings),
            images=images,
        )


def _binding(built: Built, code: Code, name: str) -> manifest.Binding:
    if name in (TEXEL_RECORD, BUFFER_RECORD):
        last = len(built.entry.plan.arguments) - 1
        return manifest.Binding(descriptor="report" if name == TEXEL_RECORD else "buffer", argument=last)
    return built.entry.bindings[name].model_copy(update={"is_non_writable": name in code.non_writable})


def _has_messages(plan: VariantPlan, built: dict[Target, Built]) -> bool:
    """Whether it can report anything but a driver's cap on loops."""
    return ("ptx" in built and plan.reports_on_cuda) or ("spirv" in built and built["spirv"].code.has_messages)


def _requirements(
    built: Built, bindings: tuple[manifest.Binding, ...], arguments: list[manifest.Argument]
) -> manifest.Requirements:
    code, plan = built.code, built.entry.plan
    # A report of nothing but lavapipe's cap on loops asks nothing of a phone.
    counted = [each for each in bindings if code.has_messages or not _is_report(each, arguments)]
    count = Counter(binding.descriptor for binding in counted)
    formats = tuple(sorted({each.format for each in arguments if each.format}))
    robustness = ["robustBufferAccess"] * any(each.kind == "buffer" for each in arguments)
    return manifest.Requirements(
        features=needed_features(sorted(code.features + robustness), formats),
        threads_per_group=math.prod(plan.workgroup),
        shared_memory=code.shared_memory,
        storage_buffers=count["buffer"] + count["texel_buffer"],
        storage_images=count["storage_image"] + count["report"],
        sampled_images=count["sampled_image"],
        samplers=count["sampler"],
        writable_formats=formats,
        linear_filtering=tuple(each.name for each in arguments if each.sampler and each.sampler.filter == "linear"),
        wave_size=plan.signature.wave_size,
    )


def _is_report(binding: manifest.Binding, arguments: list[manifest.Argument]) -> bool:
    return binding.descriptor in ("buffer", "report") and arguments[binding.argument].need == "faults"
