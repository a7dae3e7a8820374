"""The pipeline: spec, signatures and plans, code, manifest, loaders, disk."""

from dataclasses import dataclass
from pathlib import Path

from aotc import __version__
from aotc.bundle.assemble import Assembler
from aotc.bundle.publish import MANIFEST, publish, sha256
from aotc.cache.store import Cache
from aotc.codegen import CodeGenerator
from aotc.context import Context, path_name
from aotc.derivatives import build_derivatives, note_stored_loops, settle_derivatives
from aotc.diagnostics import BuildError, Diagnostic, has_errors
from aotc.inputs import Inputs
from aotc.loaders.c import c_loader
from aotc.loaders.cpp import cpp_loader
from aotc.loaders.names import bundle_name_fault
from aotc.loaders.python import python_loader
from aotc.manifest import Manifest
from aotc.progress import Progress
from aotc.resources import load_templates, runtime_sources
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
    compiled: list[str]  # the kernels that were not in the cache


def compile_spec(
    spec_path: Path,
    workers: Workers,
    only: tuple[Target, ...] = (),
    mode: BuildMode | None = None,
    cache: Cache | None = None,
    inputs: Inputs | None = None,
    progress: Progress | None = None,
) -> Compilation:
    """Raises BuildError with every fault found, or Changed. Either way, `inputs` learns what was read."""
    inputs = inputs or Inputs(spec_path.parent)
    inputs.state(spec_path.name)
    spec, faults = read_spec(spec_path)
    for name in _paths_named(spec, bool(faults)):
        inputs.state(name)
    spec.mode = mode or BuildMode()
    if fault := bundle_name_fault(spec.settings.name):
        faults.append(Diagnostic(spec.location("name"), fault))
    targets = _targets(spec, only, faults)
    context = Context(spec, workers, inputs, cache or Cache(), progress or Progress())
    load_templates()
    plans = plan_spec(context, targets, faults)
    generator = CodeGenerator(context, faults)
    plans = settle_derivatives(plans, generator, faults)
    built = generator.build(plans, targets)
    derived, derived_built = build_derivatives(plans, built, targets, generator, faults)
    note_stored_loops(built + derived_built, faults)
    order = {kernel.name: index for index, kernel in enumerate(spec.kernels)}
    plans = sorted(plans + derived, key=lambda plan: (order[plan.kernel.name], plan.name))
    assembler = Assembler(built + derived_built, faults)
    manifest = assembler.describe(spec.settings.name, plans, {"aotc": __version__} | generator.versions)
    for file in assembler.profiles.files:
        inputs.state(inputs.name_of(file))
    inputs.check_again()
    if has_errors(faults):
        raise BuildError(faults)
    return Compilation(
        manifest, assembler.code, assembler.cuda_sources, sorted(set(faults)), sorted(generator.compiled)
    )


def write_bundle(compilation: Compilation, folder: Path) -> None:
    publish(bundle_files(compilation), folder)


def bundle_files(compilation: Compilation) -> dict[str, bytes]:
    manifest, code = compilation.manifest, compilation.code
    loaders = python_loader(manifest) | cpp_loader(manifest, code) | c_loader(manifest)
    files = code | {path: text.encode() for path, text in loaders.items()} | runtime_sources()
    manifest = manifest.model_copy(update={"files": {path: sha256(files[path]) for path in sorted(files)}})
    files[MANIFEST] = manifest.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"
    return files


def _paths_named(spec: SpecFile, has_faults: bool) -> list[str]:
    """Those that matter to a build without Slang reading them. A missing source does, to --watch."""
    named = {(kernel.profile or "").partition("#")[0] for kernel in spec.kernels}
    profiles = {each for each in named if each.endswith(".json")}
    kernels = spec.tree.plain().get("kernels") if has_faults else None
    entries = kernels.values() if isinstance(kernels, dict) else ()
    sources = [each["source"] for each in entries if isinstance(each, dict) and isinstance(each.get("source"), str)]
    return [path_name(each) for each in (*sorted(profiles), *spec.settings.include, *sources)]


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
