"""What a variant needs of a Vulkan device, and where a profile falls short of that."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from aotc import manifest
from aotc.formats import FORMATS
from aotc.profiles import vulkan
from aotc.slang_types import SCALARS

_SMALLER_GROUP = "choose a smaller `workgroup:`"
_SMALLER_TEXTURE = "split the texture, or use a tensor"
_SMALLER_VALUES = "pass large values as tensors"
_FIXES = {
    "threads_per_group": _SMALLER_GROUP,
    "workgroup_x": _SMALLER_GROUP,
    "workgroup_y": _SMALLER_GROUP,
    "workgroup_z": _SMALLER_GROUP,
    "shared_memory": "make its groupshared arrays smaller",
    "buffer_range": "give it a smaller shape, and launch it on slices",
    "storage_buffers": "each tensor and gradient is one, so merge some into a tensor of structs",
    "storage_images": "write fewer textures in one kernel, as the report of a bad index may count as one",
    "sampled_images": "read fewer textures in one kernel",
    "samplers": "share a sampler between textures",
    "uniform_buffers": "merge its constant buffers",
    "resources": "pass fewer tensors and textures",
    "uniform_range": _SMALLER_VALUES,
    "push_constants": _SMALLER_VALUES,
    "texture_1d": _SMALLER_TEXTURE,
    "texture_2d": _SMALLER_TEXTURE,
    "texture_3d": _SMALLER_TEXTURE,
    "shaderFloat16": "compute in float, and keep memory narrow with `storage: half`",
    "shaderFloat64": "use float for double",
    "shaderInt8": "compute in int or uint, and keep memory narrow with `storage: int8` or `uint8`",
    "shaderInt16": "compute in int or uint, and keep memory narrow with `storage: int16` or `uint16`",
    "shaderInt64": "use 32-bit integers",
    "shaderImageGatherExtended": "gather with a constant offset",
    "scalarBlockLayout": "use the default data layout, or a Tensor, whose elements are packed",
    "shaderSubgroupExtendedTypes": "give wave operations 32-bit values",
}
_EXTENDED_FORMATS = "shaderStorageImageExtendedFormats"


@dataclass(frozen=True)
class Shortfall:
    need: str
    offer: str
    fix: str
    key: tuple[str, ...] = ()  # in the kernel's entry in the spec


def needed_features(features: list[str], writable_formats: tuple[str, ...]) -> tuple[str, ...]:
    """SPIR-V counts the rg32 formats as extended, yet every Vulkan device writes them."""
    is_plain = set(writable_formats) <= set(vulkan.BUILT_IN["vulkan-1.1"].writable_formats)
    return tuple(name for name in features if name != _EXTENDED_FORMATS or not is_plain)


def needed_limits(variant: manifest.Variant, structs: dict[str, manifest.Struct]) -> dict[str, int]:
    """By the runtime's names, leaving out what it needs none of. Empty for a variant without SPIR-V."""
    program = variant.programs.get("spirv")
    if not program or not program.requirements:
        return {}
    uniforms = [each.size for each in program.bindings if each.descriptor == "parameters"]
    needs = {name: value for name, value in program.requirements if name in vulkan.LIMITS}
    needs |= {f"workgroup_{axis}": size for axis, size in zip("xyz", variant.workgroup)}
    needs |= {
        "uniform_buffers": len(uniforms),
        "resources": len(uniforms)
        + sum(needs[kind] for kind in ("storage_buffers", "storage_images", "sampled_images")),
        "uniform_range": max(uniforms, default=0),
        "push_constants": program.pushed_size,
    }
    for name, value in _fixed_sizes(variant, structs):
        needs[name] = max(needs.get(name, 0), value)
    return {name: value for name, value in needs.items() if value}


def _fixed_sizes(variant: manifest.Variant, structs: dict[str, manifest.Struct]) -> Iterator[tuple[str, int]]:
    """Of textures and tensors whose shapes the spec gives as numbers."""
    sizes: dict[int, dict[int, int]] = {}
    for rule in variant.shape_rules:
        if [term.op for term in rule.size.terms] == ["constant"]:
            sizes.setdefault(rule.argument, {})[rule.dimension] = rule.size.terms[0].value
    for index, dims in sizes.items():
        argument = variant.arguments[index]
        if argument.kind == "texture":
            yield f"texture_{argument.rank}d", max(dims.values())
        elif argument.kind in ("tensor", "buffer") and argument.ranks != "mapped":
            element = structs[argument.dtype].size if argument.dtype in structs else SCALARS[argument.dtype][1]
            yield "buffer_range", element * math.prod((*dims.values(), *argument.inner))


def shortfalls(
    variant: manifest.Variant, structs: dict[str, manifest.Struct], profile: manifest.Profile
) -> list[Shortfall]:
    program = variant.programs.get("spirv")
    if not program or not program.requirements:
        return []
    found = list(_format_shortfalls(variant, program.requirements, profile))
    for name in program.requirements.features:
        if name not in profile.features and not (name == _EXTENDED_FORMATS and found):
            found.append(Shortfall(name, "does not promise it", _feature_fix(name)))
    if program.requirements.wave_size:
        need = f"a wave size of {program.requirements.wave_size}"
        found.append(Shortfall(need, "does not promise one", "remove [WaveSize], and use WaveGetLaneCount()"))
    for name, needed in needed_limits(variant, structs).items():
        if needed > profile.limits[name]:
            need = f"{name} ({vulkan.LIMITS[name][0]}) of {needed}"
            key = ("workgroup",) if _FIXES[name] == _SMALLER_GROUP else ()
            found.append(Shortfall(need, f"promises {profile.limits[name]}", _FIXES[name], key))
    return found


def _feature_fix(name: str) -> str:
    if name == _EXTENDED_FORMATS:
        return "write only formats with four channels or 32-bit ones"
    if name.startswith("subgroup"):
        return "replace the wave operation with groupshared memory and a barrier"
    return _FIXES.get(name, "use 32-bit elements, or a Tensor with `storage:` to keep memory narrow")


def _format_shortfalls(
    variant: manifest.Variant, requirements: manifest.Requirements, profile: manifest.Profile
) -> Iterator[Shortfall]:
    for argument in variant.arguments:
        key = ("args", argument.name)
        if argument.format and argument.format not in profile.writable_formats:
            alike = [name for name in profile.writable_formats if FORMATS[name].sample == argument.dtype]
            need = f"to write '{argument.name}' as {argument.format} ({_EXTENDED_FORMATS})"
            yield Shortfall(need, "does not promise that format", f"choose from {', '.join(alike)}", key)
        # The format of a sampled texture is known only at launch, which checks it.
        if argument.name in requirements.linear_filtering and not any(
            FORMATS[name].sample == argument.dtype for name in profile.linear_formats
        ):
            need = f"linear filtering of '{argument.name}'"
            yield Shortfall(need, f"promises it for no {argument.dtype} format", "use `filter: nearest`", key)


def oldest_built_in(variants: list[manifest.Variant], structs: dict[str, manifest.Struct]) -> str | None:
    """The first built-in profile that all the variants fit."""
    for name, profile in vulkan.BUILT_IN.items():
        record = as_record(profile)
        if not any(shortfalls(variant, structs, record) for variant in variants):
            return name
    return None


def as_record(profile: vulkan.Profile) -> manifest.Profile:
    return manifest.Profile.model_validate(vars(profile))
