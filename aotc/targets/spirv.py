"""Finishes Slang's SPIR-V for phones, and reads what it needs of a device."""

from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile

from aotc.diagnostics import Refusal
from aotc.indices.study import study
from aotc.slang.jobs import Code, Entry
from aotc.slang.reflect_globals import used_uniforms
from aotc.targets import markers, spirv_corrections
from aotc.targets.spirv_atomics import guard_atomics
from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_guards import add_guards
from aotc.targets.spirv_images import set_image_formats
from aotc.targets.spirv_layouts import Layouts
from aotc.targets.spirv_lowering import lower_to_vulkan_1_1
from aotc.targets.spirv_module import Decoration, Module, Op, Storage, literal_string
from aotc.targets.spirv_reports import BUFFER_RECORD, TEXEL_RECORD

_VERSION_1_3 = 0x00010300
_SUBGROUP_OPS = range(333, 367)
_NUM_WORKGROUPS = 24
_WITHOUT_NULL = range(Op.TypeImage, Op.TypeArray)  # images and samplers
_OWN_BUFFERS = ("aotc_input", "aotc_output", "aotc_parameters")
_ATOMIC_OPS = range(227, 243)
_NARROW_UNIFORMS = {4434: 16, 4449: 8}  # capabilities, each one above that for storage buffers alone

# Capabilities that every Vulkan 1.1 device has: Matrix, Shader, Sampled1D, Image1D, ImageBuffer, ImageQuery.
_CORE_CAPABILITIES = {0, 1, 43, 44, 47, 50}
_FEATURES = {
    9: "shaderFloat16",
    10: "shaderFloat64",
    11: "shaderInt64",
    22: "shaderInt16",
    25: "shaderImageGatherExtended",
    39: "shaderInt8",
    49: "shaderStorageImageExtendedFormats",
    61: "subgroupBasic",
    62: "subgroupVote",
    63: "subgroupArithmetic",
    64: "subgroupBallot",
    65: "subgroupShuffle",
    66: "subgroupShuffleRelative",
    67: "subgroupClustered",
    68: "subgroupQuad",
    4433: "storageBuffer16BitAccess",
    4434: "uniformAndStorageBuffer16BitAccess",
    4448: "storageBuffer8BitAccess",
    4449: "uniformAndStorageBuffer8BitAccess",
}
_CORE_EXTENSIONS = {"SPV_KHR_storage_buffer_storage_class", "SPV_KHR_16bit_storage", "SPV_KHR_8bit_storage"}


def _features(module: Module) -> list[str]:
    capabilities = {operands[0] for operands in module.all(Op.Capability)} - _CORE_CAPABILITIES
    beyond = sorted({literal_string(operands) for operands in module.all(Op.Extension)} - _CORE_EXTENSIONS)
    beyond += [f"SPIR-V capability {number}" for number in sorted(capabilities - _FEATURES.keys())]
    if module.header[1] > _VERSION_1_3:
        beyond.append(f"SPIR-V 1.{module.header[1] >> 8 & 0xFF}")
    if beyond:
        raise Refusal(
            f"it needs {', '.join(beyond)}, which aotc cannot ask of a Vulkan 1.1 device; build it for ptx only"
        )
    features = {_FEATURES[number] for number in capabilities}
    for result_type in {each.operands[0] for each in module.instructions if each.op in _SUBGROUP_OPS}:
        type_ = module.types[result_type]
        scalar = module.types[type_.operands[1]] if type_.op == Op.TypeVector else type_
        if scalar.op != Op.TypeBool and scalar.operands[1] not in ((32,) if scalar.op == Op.TypeInt else (32, 64)):
            features.add("shaderSubgroupExtendedTypes")
    if Layouts(module).need_scalar_layout():
        features.add("scalarBlockLayout")
    return sorted(features)


def _renumber_bindings(module: Module, allowed: frozenset[str]) -> list[int]:
    """Numbers the bindings in use from 0, and gives their variables in that order."""
    bindings = sorted(module.decorations(Decoration.Binding), key=lambda operands: module.names.get(operands[0], ""))
    pushed = [variable[1] for variable in module.all(Op.Variable) if variable[2] == Storage.PushConstant]
    for variable in [operands[0] for operands in bindings] + pushed:
        name = module.names.get(variable, "")
        if name not in allowed and not name.startswith("entryPointParams"):
            raise markers.refuse_global("uniforms of its source" if name == "globalParams" else f"'{name}'")
    for number, operands in enumerate(bindings):
        operands[2] = number
    for operands in module.decorations(Decoration.DescriptorSet):
        operands[2] = 0
    return [operands[0] for operands in bindings]


def _decorate_memory(module: Module, may_be_written: Callable[[str], bool]) -> list[str]:
    """Says that bindings may share memory. Gives the buffers of which it also says that nothing writes them.

    A driver may then move a load past a store to the same memory, so the runtime must see to it that none does.
    """
    editor, buffers = Editor(module), {each[1] for each in module.all(Op.Variable) if each[2] == Storage.StorageBuffer}
    only_read = {operands[0] for operands in module.decorations(Decoration.NonWritable)} & buffers
    only_read |= {each for each in buffers if module.names.get(each, "").startswith("aotc_input")}
    claims = [[each, Decoration.NonWritable] for each in buffers]
    module.instructions = [
        each for each in module.instructions if each.op != Op.Decorate or each.operands not in claims
    ]
    non_writable = [each for each in sorted(only_read) if not may_be_written(module.names[each])]
    for pointer, variable, *_ in module.all(Op.Variable):
        if variable in buffers or module.is_storage_image(pointer):
            editor.decorate(variable, Decoration.Aliased)
        if variable in non_writable:
            editor.decorate(variable, Decoration.NonWritable)
    return [module.names[each] for each in non_writable]


def _ask_for_narrow_buffers_only(module: Module) -> None:
    """Slang asks for 8- and 16-bit access to uniform buffers too, which far fewer phones have."""

    def widths(type_: int) -> set[int]:
        each = module.types[type_]
        return (
            {each.operands[1]}
            if each.op in (Op.TypeInt, Op.TypeFloat)
            else set().union(*map(widths, set(module.members(type_))))
        )

    for capability in module.all(Op.Capability):
        if capability[0] in _NARROW_UNIFORMS:
            uniform = [pointer[2] for pointer in module.all(Op.TypePointer) if pointer[1] == Storage.Uniform]
            capability[0] -= not any(_NARROW_UNIFORMS[capability[0]] in widths(type_) for type_ in uniform)


def zero_undefined_values(module: Module) -> None:
    """Slang leaves the tangent of a constant undefined where that is passed by reference. Its CUDA has zero there."""
    for each in module.instructions:
        if each.op == Op.Undef and module.types[each.operands[0]].op not in _WITHOUT_NULL:
            each.op = Op.ConstantNull
    start = next(at for at, each in enumerate(module.instructions) if each.op == Op.Function)
    # A constant cannot stand inside a function.
    module.instructions[start:] = sorted(module.instructions[start:], key=lambda each: each.op != Op.ConstantNull)


def _uses(module: Module) -> dict[str, set[str]]:
    buffers = {chain[1]: module.names.get(chain[2], "") for chain in module.all(Op.AccessChain)}
    uses: dict[str, set[str]] = {}
    for each in module.instructions:
        if each.op in (Op.Load, Op.Store) or each.op in _ATOMIC_OPS:
            # Part of a word is stored with an atomic and, then or.
            use = (
                "read"
                if each.op == Op.Load
                else "write"
                if each.op in (Op.Store, Op.AtomicAnd, Op.AtomicOr)
                else "atomic"
            )
            uses.setdefault(buffers.get(each.operands[0 if each.op == Op.Store else 2], ""), set()).add(use)
    return uses


def _sampled_pairs(module: Module) -> list[tuple[str, str]]:
    loaded = {operands[1]: module.names.get(operands[2], "") for operands in module.all(Op.Load)}
    return sorted({(loaded.get(pair[2], ""), loaded.get(pair[3], "")) for pair in module.all(Op.SampledImage)})


def parse(content: bytes) -> Module:
    module = Module.parse(content)
    lower_to_vulkan_1_1(module)
    return module


def _carried_values(module: Module) -> int:
    ops = [each.op for each in module.instructions]
    header = (
        takewhile(lambda op: op != Op.Label, reversed(ops[: ops.index(Op.LoopMerge)])) if Op.LoopMerge in ops else ()
    )
    return list(header).count(Op.Phi)


def _bytes_in(module: Module, storage: Storage) -> int:
    return sum(module.size_and_alignment(each[0])[0] for each in module.all(Op.Variable) if each[2] == storage)


def finish(module: Module, entry: Entry, keeps_debug: bool = False) -> Code:
    markers.check({module.names.get(variable[1], "") for variable in module.all(Op.Variable)})
    if any(operands[2] == _NUM_WORKGROUPS for operands in module.decorations(Decoration.BuiltIn)):
        raise Refusal(
            "it reads the workgroup count, which is wrong once a large launch is split; pass it as an argument"
        )
    if unset := used_uniforms(module) - set(entry.source_globals):
        raise markers.refuse_global(f"'{min(unset)}'")
    studied, loops = study(module, entry), len(module.all(Op.LoopMerge))
    # These describe the kernel as it was written, before any code is added.
    facts = Code(
        b"",
        has_barrier=bool(module.all(Op.ControlBarrier)),
        sampled=_sampled_pairs(module),
        shared_memory=_bytes_in(module, Storage.Workgroup),
        scratch=_bytes_in(module, Storage.Function),
        uses=_uses(module),
        layouts={name: each for name, each in Layouts(module).by_name().items() if not name.startswith(_OWN_BUFFERS)},
        loops=loops,
        compare_exchanges=len(module.all(Op.AtomicCompareExchange)),
        has_statics=any(variable[2] == Storage.Private for variable in module.all(Op.Variable)),
        carried_values=_carried_values(module),
        has_long_loops=loops > entry.own_loops,
        indexing=studied.indexing,
    )
    guard_atomics(module, {each.binding for each in entry.operands if each.is_buffer})
    spirv_corrections.correct(module)
    facts.has_long_loops |= len(module.all(Op.LoopMerge)) > loops  # fmod of doubles adds some
    set_image_formats(module, dict(entry.formats))
    _ask_for_narrow_buffers_only(module)
    sources = {source for source, _, _ in studied.indexing.in_place}
    in_place = entry.mapped | {each.binding for each in entry.operands if each.argument in sources}

    def complete(own: Module, is_fallback: bool) -> Code:
        has_messages = add_guards(own, entry, studied.tests, is_fallback, facts.has_long_loops)
        variables = _renumber_bindings(own, entry.globals | {TEXEL_RECORD, BUFFER_RECORD})
        non_writable = _decorate_memory(own, lambda name: is_fallback or name in in_place)
        bindings, features = [own.names[variable] for variable in variables], _features(own)
        return replace(
            facts,
            content=own.to_bytes(keeps_debug),
            bindings=bindings,
            features=features,
            non_writable=non_writable,
            has_messages=has_messages,
        )

    code = complete(module.copy(), is_fallback=False)
    if code.non_writable or code.has_long_loops or code.indexing.conditions:
        code.fallback = complete(module, is_fallback=True)
        code.has_messages = code.fallback.has_messages
    return code
