"""Reads a bundle back from disk, trusting nothing in it."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Literal

from pydantic import ValidationError

from aotc import __version__
from aotc.bundle.publish import MANIFEST
from aotc.diagnostics import BuildError, Location, error_at
from aotc.formats import FORMATS
from aotc.manifest import FORMAT_VERSION, Argument, Field, Manifest, Parameter, Variant
from aotc.slang_types import SCALARS

MAX_BYTES = 256 << 20


@dataclass(frozen=True)
class FileState:
    path: str
    size: int
    status: Literal["ok", "missing", "altered"]


def manifest_path(bundle: Path) -> Path:
    """`bundle` is a folder, or the manifest itself."""
    return bundle if bundle.is_file() else bundle / MANIFEST


def read_manifest(bundle: Path) -> Manifest:
    """Raises BuildError unless every name and number in it refers to something that it holds."""
    path = manifest_path(bundle)
    if not path.is_file():
        why = f"it has no {MANIFEST}" if bundle.is_dir() else "there is no such folder"
        raise error_at(Location(str(bundle)), f"this is not a bundle: {why}; give a folder that `aotc build` wrote")
    document = _load(path)
    version = document.get("format_version") if isinstance(document, dict) else None
    if not isinstance(version, int):
        raise error_at(Location(str(path)), "this is not the manifest of an aotc bundle: it has no format_version")
    if version > FORMAT_VERSION:
        raise error_at(
            Location(str(path)),
            f"the bundle has format {version}, and aotc {__version__} reads up to {FORMAT_VERSION}; upgrade aotc",
        )
    try:
        manifest = Manifest.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(path, f"`{'.'.join(map(str, first['loc'][:12]))}`: {first['msg']}") from None
    if fault := next(_loose_ends(manifest), None):
        raise _damaged(path, fault)
    return manifest


def check_files(bundle: Path, manifest: Manifest) -> list[FileState]:
    folder = manifest_path(bundle).parent.resolve()
    states = []
    for name, digest in manifest.files.items():
        path = folder / name
        try:
            if not path.is_file():
                states.append(FileState(name, 0, "missing"))
                continue
            if not path.resolve().is_relative_to(folder):
                raise error_at(Location(str(path)), "it is a link that leaves the bundle's folder")
            with path.open("rb") as file:
                is_same = hashlib.file_digest(file, "sha256").hexdigest() == digest
            states.append(FileState(name, path.stat().st_size, "ok" if is_same else "altered"))
        except OSError as error:
            raise error_at(Location(str(path)), f"cannot read it: {error.strerror}") from None
    return states


def _damaged(path: Path, cause: str) -> BuildError:
    return error_at(Location(str(path)), f"the manifest is damaged: {cause}; rebuild the bundle")


def _load(path: Path) -> object:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise _damaged(path, f"it is over {MAX_BYTES >> 20} MiB")
        return json.loads(path.read_bytes())
    except OSError as error:
        raise error_at(Location(str(path)), f"cannot read it: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise _damaged(path, f"it is not JSON ({error})") from None


def _loose_ends(manifest: Manifest) -> Iterator[str]:
    for name in manifest.files:
        path = PureWindowsPath(name)  # which knows both separators, and drives
        if path.anchor or ".." in path.parts or not path.parts or not name.isprintable():
            yield f"the path {name!r} leaves the bundle's folder"
    if not manifest.files:
        yield "it lists no files"
    known = set(SCALARS)
    for type_ in manifest.types:
        yield from _unknown_types(type_.fields, known)
        known.add(type_.name)
    plain = known - {group.name for group in manifest.groups}
    for kernel in manifest.kernels:
        if not kernel.variants or not all(option.values for option in kernel.options):
            yield f"the kernel '{kernel.name}' has no variant, or an option with no value"
        for variant in kernel.variants:
            yield from _unknown_types(variant.parameters, known)
            yield from _unknown_types(variant.arguments, plain)
            yield from (f"in the kernel '{kernel.name}', {each}" for each in _variant_faults(variant, manifest.files))


def _unknown_types(holders: Iterable[Field | Parameter | Argument], known: set[str]) -> Iterator[str]:
    return (f"'{each.name}' has the unknown type '{each.dtype}'" for each in holders if each.dtype not in known)


def _variant_faults(variant: Variant, files: dict[str, str]) -> Iterator[str]:
    indices = [rule.argument for rule in variant.shape_rules]
    for formula in (*variant.sizes, *(rule.size for rule in variant.shape_rules)):
        indices += [term.argument for term in formula.terms if term.op in ("dimension", "argument", "count")]
    programs = [each for program in variant.programs.values() for each in program.with_fallback]
    indices += [each.argument for program in programs for each in program.bindings if each.descriptor == "buffer"]
    if not all(0 <= index < len(variant.arguments) for index in indices):
        yield "a size refers to an argument that is not there"
    for each in variant.arguments:
        if (each.format and each.format not in FORMATS) or (each.kind == "texture" and each.rank not in (1, 2, 3)):
            yield f"'{each.name}' is no texture that aotc knows"
    for program in programs:
        for file, digest in [(program.file, program.sha256), *((each.file, each.sha256) for each in program.images)]:
            if files.get(file) != digest:
                yield f"the code file {file!r} is not among the bundle's files with that SHA-256"
        if not all(each.architecture.removeprefix("sm_").isdecimal() for each in program.images):
            yield "an architecture is not of the form sm_87"
