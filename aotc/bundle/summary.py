"""What `aotc inspect` shows: as data, and that data as text."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from aotc import manifest
from aotc.bundle import notation
from aotc.bundle.read import FileState
from aotc.profiles.needs import needed_limits, oldest_built_in

Summary = dict[str, Any]
_Structs = dict[str, manifest.Struct]


def summarise(bundle: manifest.Manifest, files: list[FileState]) -> Summary:
    structs, sizes = {each.name: each for each in bundle.structs}, {each.path: each.size for each in files}
    return {
        "name": bundle.name,
        "format_version": bundle.format_version,
        "compiler": bundle.compiler,
        "profile": bundle.profile and bundle.profile.name,
        "requirements": _requirements([each for kernel in bundle.kernels for each in kernel.variants], structs),
        "structs": [each.model_dump() for each in bundle.structs],
        "groups": [{"name": each.name, "fields": list(map(_parameter, each.fields))} for each in bundle.groups],
        "kernels": [
            {
                "name": kernel.name,
                "doc": kernel.doc,
                "profile": kernel.profile,
                "options": [each.model_dump() for each in kernel.options],
                "variants": [_variant(kernel.name, each, structs, sizes) for each in kernel.variants],
            }
            for kernel in bundle.kernels
        ],
        "files": [asdict(each) | {"sha256": bundle.files[each.path]} for each in files],
        "verified": all(each.status == "ok" for each in files),
    }


def _parameter(parameter: manifest.Parameter) -> Summary:
    return {"name": parameter.name, "type": notation.parameter_text(parameter)}


def _variant(name: str, variant: manifest.Variant, structs: _Structs, sizes: dict[str, int]) -> Summary:
    settings = {}
    for each in variant.arguments:
        if each.format or each.storage:
            settings[each.name] = f"format {each.format}" if each.format else f"storage {each.storage}"
        elif each.sampler:
            settings[each.name] = f"sampler {notation.sampler_text(each.sampler)}"
    return {
        "options": variant.options,
        "signature": notation.signature_text(name, variant),
        "parameters": list(map(_parameter, variant.parameters)),
        "settings": settings,
        "shape_rules": [notation.rule_text(variant, rule) for rule in variant.shape_rules],
        "conditions": [f"{each.text} >= 0" for each in variant.conditions],
        "launch": notation.launch_text(variant),
        "workgroup": variant.workgroup,
        "code": [
            {"target": target, "kind": kind, "file": file, "size": sizes[file]}
            for target, main in variant.programs.items()
            for program, role in zip(main.with_fallback, ("", " fallback"))
            for kind, file in [(f"{each.architecture} {each.kind}{role}", each.file) for each in program.images]
            or [(target + role, program.file)]
        ],
        "requirements": _requirements([variant], structs),
    }


def _requirements(variants: list[manifest.Variant], structs: _Structs) -> Summary | None:
    """Of a Vulkan device that is to run them all."""
    each_one = [each.requirements for variant in variants for each in variant.programs.values() if each.requirements]
    if not each_one:
        return None
    limits: dict[str, int] = {}
    for variant in variants:
        limits |= {name: max(value, limits.get(name, 0)) for name, value in needed_limits(variant, structs).items()}
    return {
        "features": sorted({name for each in each_one for name in each.features}),
        "limits": limits,
        "writable_formats": sorted({name for each in each_one for name in each.writable_formats}),
        "linear_filtering": sorted({name for each in each_one for name in each.linear_filtering}),
        "wave_sizes": sorted({each.wave_size for each in each_one if each.wave_size}),
        "oldest_profile": oldest_built_in(variants, structs),
    }


def as_text(summary: Summary) -> str:
    return "\n".join(_lines(summary))


def _lines(summary: Summary) -> Iterator[str]:
    versions = ", ".join(f"{name} {version}" for name, version in summary["compiler"].items())
    yield f"Bundle {summary['name']}, format {summary['format_version']}, built with {versions}"
    yield from _section({"profile": summary["profile"]} | _requirement_rows(summary["requirements"]))
    for struct in summary["structs"]:
        yield f"\nstruct {struct['name']}: {struct['size']} bytes, aligned to {struct['align']}"
        for field in struct["fields"]:
            yield f"  {field['offset']:>5}  {field['name']}: {field['dtype']}{notation.dims_text(field['dims'])}"
    for group in summary["groups"]:
        yield f"\nstruct {group['name']}, which holds tensors or textures"
        yield from (f"  {field['name']}: {field['type']}" for field in group["fields"])
    for kernel in summary["kernels"]:
        for variant in kernel["variants"]:
            yield f"\n{variant['signature']}"
            rows = {
                "variant": manifest.label_of(variant["options"]),
                "runs": variant["launch"],
                "shapes": "; ".join(variant["shape_rules"]),
                "fastest if": "; ".join(variant["conditions"]),
                "arguments": "; ".join(f"{name}: {text}" for name, text in variant["settings"].items()),
                "code": "; ".join(f"{each['kind']} {each['size']:,} bytes" for each in variant["code"]) or "none",
                "profile": kernel["profile"] if kernel["profile"] != summary["profile"] else None,
            }
            yield from _section(rows | _requirement_rows(variant["requirements"]))
    files = summary["files"]
    whole = sum(each["status"] == "ok" for each in files)
    yield f"\n{whole} of {len(files)} files match their SHA-256; {sum(each['size'] for each in files):,} bytes in all"


def _requirement_rows(requirements: Summary | None) -> dict[str, str | None]:
    if not requirements:
        return {}
    limits = {name: value for name, value in requirements["limits"].items() if not name.startswith("workgroup_")}
    return {
        "features": ", ".join(requirements["features"]),
        "limits": ", ".join(f"{name} {value}" for name, value in sorted(limits.items())),
        "writes": ", ".join(requirements["writable_formats"]),
        "wave size": ", ".join(map(str, requirements["wave_sizes"])),
        "fits": requirements["oldest_profile"] or "no built-in profile",
    }


def _section(rows: dict[str, str | None]) -> Iterator[str]:
    return (f"  {name:<10} {text}" for name, text in rows.items() if text)
