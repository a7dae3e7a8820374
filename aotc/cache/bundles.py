"""The last whole bundle of each spec, which spares a build with nothing changed from loading the compiler."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from aotc.cache.store import Cache
from aotc.diagnostics import Diagnostic, Location
from aotc.inputs import Inputs


@dataclass
class Bundle:
    name: str
    kernels: int
    variants: int
    files: dict[str, bytes]
    warnings: list[Diagnostic]
    compiled: list[str] = field(default_factory=list)  # the kernels that this build did not find in the cache


def _key(spec: Path, inputs: Inputs, options: str) -> bytes:
    return json.dumps(["bundle", spec.name, inputs.state(spec.name), options]).encode()


def recall_bundle(cache: Cache, spec: Path, inputs: Inputs, options: str) -> Bundle | None:
    if not (entry := cache.get(_key(spec, inputs, options))):
        return None
    head, _, body = entry.partition(b"\n")
    summary, reads, sizes, warnings = json.loads(head)
    if not inputs.match(reads):
        return None
    files, at = {}, 0
    for path, size in sizes.items():
        files[path] = body[at : (at := at + size)]
    placed = [Diagnostic(inputs.place(Location(file, line)), *rest) for file, line, *rest in warnings]
    name, kernels, variants = summary
    return Bundle(name, kernels, variants, files, placed)


def remember_bundle(cache: Cache, spec: Path, inputs: Inputs, options: str, bundle: Bundle) -> None:
    warnings = [
        (inputs.name_of(Path(each.location.file)), each.location.line, each.message, each.severity)
        for each in bundle.warnings
    ]
    sizes = {path: len(content) for path, content in bundle.files.items()}
    head = json.dumps([(bundle.name, bundle.kernels, bundle.variants), inputs.states, sizes, warnings])
    cache.put(_key(spec, inputs, options), b"".join([head.encode(), b"\n", *bundle.files.values()]))
