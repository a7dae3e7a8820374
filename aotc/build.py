"""The pipeline: spec, signatures and plans, code, manifest, loaders, disk."""

from dataclasses import dataclass
from pathlib import Path

from aotc import __version__
from aotc.bundle.assemble import Assembler
from aotc.bundle.publish import MANIFEST, publish, sha256
from aotc.codegen import CodeGenerator
from aotc.derivatives import build_derivatives
from aotc.diagnostics import BuildError, Diagnostic, has_errors
from aotc.loaders.cpp import cpp_loader
from aotc.loaders.names import bundle_name_fault
from aotc.loaders.python import python_loader
from aotc.manifest import Manifest
from aotc.resources import runtime_sources
from aotc.signatures import plan_spec
from aotc.slang.jobs import Target
from aotc.spec.reader import BuildMode, SpecFile, read_spec
from aotc.targets.ptx import ARCHITECTURES
from aotc.workers import Workers


@dataclass
class Compilation:
    manifest: Manifest
    code: dict[str, bytes]
    cuda_sources: dict[str, str]
    warnings: list[Diagnostic]


def compile_spec(
    spec_path: Path, workers: Workers, only: tuple[Target, ...] = (), mode: BuildMode | None = None
) -> Compilation:
    """Raises BuildError with every fault found."""
    spec, faults = read_spec(spec_path)
    spec.mode = mode or BuildMode()
    if fault := bundle_name_fault(spec.settings.name):
        faults.append(Diagnostic(spec.location("name"), fault))
    targets = _targets(spec, only, faults)
    plans = plan_spec(spec, targets, workers, faults)
    generator = CodeGenerator(workers, faults)
    built = generator.build(plans, targets)
    derived, derived_built = build_derivatives(plans, built, targets, generator, faults)
    order = {kernel.name: index for index, kernel in enumerate(spec.kernels)}
    plans = sorted(plans + derived, key=lambda plan: (order[plan.kernel.name], plan.name))
    assembler = Assembler(built + derived_built, faults)
    manifest = assembler.describe(spec.settings.name, plans, {"aotc": __version__} | generator.versions)
    if has_errors(faults):
        raise BuildError(faults)
    return Compilation(manifest, assembler.code, assembler.cuda_sources, sorted(set(faults)))


def write_bundle(compilation: Compilation, folder: Path) -> None:
    manifest, code = compilation.manifest, compilation.code
    loaders = python_loader(manifest) | cpp_loader(manifest, code)
    files = code | {path: text.encode() for path, text in loaders.items()} | runtime_sources()
    manifest = manifest.model_copy(update={"files": {path: sha256(files[path]) for path in sorted(files)}})
    files[MANIFEST] = manifest.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"
    publish(files, folder)


def _targets(spec: SpecFile, only: tuple[Target, ...], faults: list[Diagnostic]) -> dict[str, list[Target]]:
    """Each kernel's. One that is left with none keeps its place in the loaders, and its launch says why."""
    targets = {kernel.name: [each for each in kernel.targets if each in only or not only] for kernel in spec.kernels}
    for kernel in spec.kernels:
        for name in set(kernel.architectures) - set(ARCHITECTURES):
            place = kernel.location("targets") if kernel.entry.targets else spec.location("targets")
            owner = f"kernel '{kernel.name}': " * bool(kernel.entry.targets)
            faults.append(
                Diagnostic(place, f"{owner}cannot compile for {name}; choose from {', '.join(ARCHITECTURES)}")
            )
            targets[kernel.name] = ["spirv"]
    if targets and not any(targets.values()):
        faults.append(
            Diagnostic(spec.location("targets"), f"no kernel has the target {' or '.join(only)}; add it to `targets:`")
        )
    return targets
