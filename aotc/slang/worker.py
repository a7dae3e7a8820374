"""The work of a worker process: reflecting a source, and compiling entry points."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from functools import partial

from aotc.autodiff import phis
from aotc.autodiff.ir import read_module
from aotc.autodiff.program import Program
from aotc.autodiff.study import Study
from aotc.diagnostics import Diagnostic, Location, Refusal
from aotc.slang import api
from aotc.slang.jobs import (
    GENERATED_PATH,
    Code,
    Compiled,
    CompileJob,
    DerivativeFacts,
    DerivativeJob,
    Entry,
    Job,
    Options,
    Reflected,
    ReflectJob,
    Repairs,
    Target,
)
from aotc.slang.marks import Marker
from aotc.slang.messages import MODULE_FOLDER, parse_messages
from aotc.slang.modules import DERIVATIVE_MODULES, IMPORTABLE_FOLDER, serialised
from aotc.slang.own_derivatives import with_own_built_ins
from aotc.slang.part_stores import PartStores
from aotc.slang.reflect import Reflector
from aotc.slang.repairs import repair
from aotc.slang.rewrite import Rewriter, undefines
from aotc.slang.text import code_only
from aotc.targets import debug, markers, nvrtc, ptx, spirv
from aotc.targets.spirv_corrections import NoDoubleForm
from aotc.targets.spirv_module import Module
from aotc.targets.spirv_split import Splitter, Unsplittable

_DIFF_TENSOR_HINT = re.compile(rb"(Diff|Primal)Tensor|aotc_torch")
_NO_DERIVATIVE = "derivative cannot be propagated through call"
_MODULE = MODULE_FOLDER / "aotc.slang"
# For SPIR-V 1.3 Slang gets atomics on buffers wrong, so it is asked for 1.4, which is then lowered.
# Left to guess formats, it gives one to a sampled integer texture, which makes reading any other undefined.
_TARGET_OPTIONS = {
    "spirv": [
        "-target",
        "spirv",
        "-profile",
        "spirv_1_4",
        "-O2",
        "-matrix-layout-row-major",
        "-default-image-format-unknown",
    ],
    "ptx": ["-target", "cuda", "-DAOTC_PTX=1", "-matrix-layout-row-major"],
}
_PLAIN_OPTIONS = {"spirv": [], "ptx": ["-line-directive-mode", "none"]}
# More than lines would take an extension that Vulkan 1.1 does not have.
_DEBUG_OPTIONS = {"spirv": ["-g1"], "ptx": ["-line-directive-mode", "standard"]}
# A source has been checked as it was written. With aotc's derivatives, Slang would see a gradient in floor(x) too.
_UNCHECKED = "-disable-non-essential-validations"
_DERIVATIVE_OPTIONS = (_UNCHECKED, *phis.DUMP_OPTIONS)


def _module(target: Target, has_diff_tensors: bool) -> bytes:
    options = (*_TARGET_OPTIONS[target], *["-DAOTC_DIFF_TENSORS=1"] * has_diff_tensors)
    return serialised(_MODULE, options, target + ".diff" * has_diff_tensors)


def _session(target: Target, has_diff_tensors: bool, arguments: list[str], rewriter: Rewriter) -> api.Session:
    arguments = [*arguments, f"-DAOTC_DIFF_TENSORS={has_diff_tensors:d}"]
    session = api.Session(api.compiler(), arguments, partial(rewriter.read_edited, arguments))
    session.load("aotc", str(_MODULE), _module(target, has_diff_tensors))
    for name in DERIVATIVE_MODULES if rewriter.edit_tokens else ():
        path = IMPORTABLE_FOLDER / f"{name}.slang"
        session.load(name, str(path), serialised(path, tuple(_TARGET_OPTIONS["spirv"]), "any"))
    return session


@contextmanager
def _unit(job: ReflectJob | CompileJob, rewriter: Rewriter, *more_options: str) -> Iterator[api.Unit]:
    """Each job has its own session, since a session takes two imports of one name for the same file."""
    options = job.options
    arguments = [*_TARGET_OPTIONS[options.target], *more_options]
    arguments += _DEBUG_OPTIONS[options.target] if options.debug else _PLAIN_OPTIONS[options.target]
    arguments += [f"-I{folder}" for folder in (IMPORTABLE_FOLDER, *options.include)]
    arguments += [f"-D{name}={value}" for name, value in options.defines]
    source = undefines(options) + "import aotc;\n"
    source += job.generated if isinstance(job, CompileJob) else ""
    rewriter.originals[GENERATED_PATH] = source.encode().decode("latin-1")
    # DiffTensors make the module eight times slower to load, so a source is first tried without them.
    texts = [source.encode(), *map(rewriter.read, job.sources.files)]
    has_diff_tensors, may_learn_more = any(_DIFF_TENSOR_HINT.search(text or b"") for text in texts), True
    while True:
        with (
            closing(_session(options.target, has_diff_tensors, arguments, rewriter)) as session,
            closing(api.Unit(session, job.sources.files, GENERATED_PATH, source)) as unit,
        ):
            if may_learn_more and rewriter.has_learnt_more():
                may_learn_more = False
            elif (
                not unit.ok
                and _NO_DERIVATIVE in unit.messages
                and rewriter.edit_tokens in (None, list)
                and not _is_batch(job)
            ):
                rewriter.edit_tokens = with_own_built_ins  # aotc has a derivative for more of them than Slang has
                rewriter.forget_token_edits()
            elif not unit.ok and not _is_batch(job) and rewriter.widens_stores(unit.messages):
                continue
            elif not unit.ok and not has_diff_tensors:
                has_diff_tensors = may_learn_more = True
                rewriter.forget_token_edits()
            else:
                yield unit
                return


def _is_batch(job: ReflectJob | CompileJob) -> bool:
    return isinstance(job, CompileJob) and job.is_batch


def _constants(session: api.Session, options: Options, constants: tuple[tuple[str, int], ...]) -> api.Handle:
    name = "aotc_constants_" + "_".join(str(value) for _, value in constants)
    source = "".join(f"export static const uint {constant} = {value};\n" for constant, value in constants)
    return session.load(name, f"{name}.slang", undefines(options) + source)


def _is_valid(code: Code) -> bool:
    return api.is_valid_spirv(code.content) and (not code.fallback or _is_valid(code.fallback))


def _messages(text: str, failed: bool) -> list[Diagnostic]:
    diagnostics = parse_messages(text)
    if failed and not any(each.severity == "error" for each in diagnostics):
        diagnostics.append(Diagnostic(Location(GENERATED_PATH), f"Slang failed: {text.strip() or 'it gave no reason'}"))
    return diagnostics


def reflect(job: ReflectJob, rewriter: Rewriter) -> Reflected:
    # The options let an entry point be compiled with its tensors left undefined, to see which globals it uses.
    with _unit(job, rewriter, "-incomplete-library", "-O0") as unit:
        diagnostics = _messages(unit.messages, not unit.ok)
        if not unit.ok:
            return Reflected(diagnostics, [])
        reflector = Reflector(unit, job.options.target, rewriter)
        return Reflected(diagnostics, [reflector.answer(query) for query in job.queries])


def _call_site(refusal: NoDoubleForm, job: CompileJob, entry: Entry, rewriter: Rewriter) -> Location:
    """Only a debug build has lines, and in it a built-in such as exp10 has none of its own."""
    if not job.options.debug:
        job = replace(job, options=replace(job.options, debug=True))
        with _unit(job, rewriter) as unit:
            return _generate(unit, job, entry, rewriter)[1][-1].location
    for name, line in reversed(refusal.lines):
        for path in (
            path for path in rewriter.originals if path in rewriter.reads and debug.portable_name(path) == name
        ):
            for number, text in enumerate(code_only(rewriter.originals[path]).split("\n")[line - 1 :], line):
                if re.search(rf"\b{refusal.function}\w*\s*[(<]", text):
                    return Location(path, number)
    return Location(GENERATED_PATH)


def _parse_spirv(emitted: bytes, job: CompileJob) -> Module:
    module = spirv.parse(emitted)
    if job.repairs:
        spirv.zero_undefined_values(module)
    return module


def _generate(
    unit: api.Unit, job: CompileJob, entry: Entry, rewriter: Rewriter
) -> tuple[Code | None, list[Diagnostic]]:
    options = job.options
    emitted, messages = unit.generate([entry.name], _constants(unit.session, options, entry.constants))
    diagnostics = _messages(phis.without_checked_dump(messages), not emitted)
    try:
        if not emitted:
            return None, diagnostics
        if options.target == "ptx":
            return ptx.compile_cuda(emitted.decode(), entry, api.compiler().cuda_prelude, options.debug), diagnostics
        module = _parse_spirv(emitted, job)
        if options.debug:
            debug.embed_sources(module, rewriter.originals)
        else:
            with suppress(Unsplittable):  # gives the same bytes as a batch would
                module = Splitter(module).entry_point("main")
        code = spirv.finish(module, entry, options.debug)
        if not _is_valid(code):
            raise Refusal(
                "Slang made invalid SPIR-V of it; a texture or buffer that is chosen at run time can cause that"
            )
        return code, diagnostics
    except markers.NeedsTexelBuffers:
        constants = dict(entry.constants) | {markers.TEXEL_BUFFERS: 1}
        return _generate(unit, job, replace(entry, constants=tuple(constants.items())), rewriter)
    except NoDoubleForm as refusal:
        return None, [*diagnostics, Diagnostic(_call_site(refusal, job, entry, rewriter), str(refusal))]
    except Refusal as refusal:
        return None, [*diagnostics, Diagnostic(Location(GENERATED_PATH), str(refusal))]


def _generate_together(unit: api.Unit, job: CompileJob, entries: list[Entry]) -> dict[str, Code]:
    """The SPIR-V of as many entries as can be cut from one module. Anything amiss is left to `_generate`."""
    if len(entries) < 2:
        return {}
    most = {name: max(dict(entry.constants)[name] for entry in entries) for name, _ in entries[0].constants}
    emitted, messages = unit.generate(
        [entry.name for entry in entries], _constants(unit.session, job.options, tuple(most.items())), whole=True
    )
    if not emitted or parse_messages(phis.without_checked_dump(messages)):
        return {}
    splitter, codes = Splitter(_parse_spirv(emitted, job)), {}
    for entry in entries:
        with suppress(Unsplittable, Refusal):
            code = spirv.finish(splitter.entry_point(entry.name), entry)
            if _is_valid(code):
                codes[entry.name] = code
    return codes


def compile_entries(job: CompileJob, rewriter: Rewriter) -> Compiled:
    options = job.options
    with _unit(job, rewriter, *_DERIVATIVE_OPTIONS * bool(job.repairs)) as unit:
        diagnostics = _messages(unit.messages, not unit.ok)
        if rewriter.edit_tokens:  # the warnings about a source were given when it was read as it is written
            diagnostics = [each for each in diagnostics if each.severity == "error"]
        if not unit.ok:
            return Compiled([], [diagnostics])
        can_split = options.target == "spirv" and not options.debug
        ready = _generate_together(unit, job, [each for each in job.entries if can_split and not each.uses_images])
        results = [
            (ready.get(each.name), []) if each.name in ready or job.is_batch else _generate(unit, job, each, rewriter)
            for each in job.entries
        ]
    codes = [code for code, _ in results]
    versions = {"slang": api.compiler().version}
    if job.options.target == "ptx" and any(codes):
        versions["nvrtc"] = nvrtc.version()
    return Compiled(codes, [diagnostics + own for _, own in results], versions)


def compile_derivatives(job: CompileJob, repairs: Repairs) -> tuple[Compiled, dict[str, str | None]]:
    """Setting the writes of parts apart costs code and scratch, so that is done only where Slang miscompiles them."""
    stores_loops = any(edit.fault for _, edit in repairs.loops)
    for attempt in [replace(repairs, part_writes=()), *[repairs] * (not job.is_batch)]:
        rewriter = Rewriter(job.options, job.sources, False, partial(repair, attempt), stores_loops)
        rewriter.part_stores = PartStores(repairs.whole_stores)
        with suppress(phis.Miscompiled):
            return compile_entries(job, rewriter), rewriter.reads
    message = (
        "Slang miscompiles its derivative where branches meet; "
        "move the branches that change vectors, arrays or structs into functions of their own"
    )
    return Compiled(
        [None] * len(job.entries), [[Diagnostic(Location(GENERATED_PATH), message)]] * len(job.entries)
    ), rewriter.reads


def study_derivatives(job: DerivativeJob, marker: Marker, rewriter: Rewriter) -> DerivativeFacts | list[Diagnostic]:
    """Slang reads the source again if it has subscripts that must be told apart, as only those then get marks."""
    has_marked_subscripts = False
    while True:
        rewriter.forget_token_edits()
        # Slang's own checks would mark the calls that they let through as if the source said no_diff.
        with _unit(job.compilation, rewriter, "-g1", _UNCHECKED) as unit:
            messages, modules = (
                _messages(unit.messages, not unit.ok),
                unit.disassemble(DERIVATIVE_MODULES) if unit.ok else [],
            )
        if not modules:
            if marker.withdraw(messages):
                continue
            return [marker.in_source(each) for each in messages]
        program = Program([read_module(each) for each in modules], marker.files)
        study = Study(program, job.compilation.entries[0].name, job.unroll_budget)
        if rewriter.part_stores.widen(study.swizzled_stores()):
            continue
        if has_marked_subscripts or not (brackets := study.brackets_to_mark()):
            return study.facts(marker.numbered, tuple(rewriter.part_stores.cuts.items()))
        marker.subscripts, has_marked_subscripts = brackets, True


def answer(job: Job) -> tuple[object, dict[str, str | None]]:
    """With the state of each path that Slang tried."""
    if isinstance(job, ReflectJob):
        rewriter = Rewriter(job.options, job.sources, keeps_entry_points=True)
        return reflect(job, rewriter), rewriter.reads
    if isinstance(job, DerivativeJob):
        marker = Marker()
        rewriter = Rewriter(job.compilation.options, job.sources, keeps_entry_points=False, edit_tokens=marker.mark)
        return study_derivatives(job, marker, rewriter), rewriter.reads
    if job.repairs:
        return compile_derivatives(job, job.repairs)
    rewriter = Rewriter(job.options, job.sources, keeps_entry_points=False)
    return compile_entries(job, rewriter), rewriter.reads


def warm_up() -> None:
    _module("spirv", False)
