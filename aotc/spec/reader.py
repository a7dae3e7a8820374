"""Reads kernels.yaml, reporting every fault with its line and keeping whatever is sound."""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from aotc.diagnostics import BuildError, Diagnostic, Location, error_at, suggest
from aotc.loaders.names import bundle_name_warning
from aotc.slang.jobs import Target
from aotc.spec import model
from aotc.spec.yaml_tree import KeyPath, Node, add_fault, read_tree

MAX_BYTES = 4 << 20
MAX_ENTRY_NODES = 10_000  # of one kernel or setting
MAX_VARIANTS = 256  # of one kernel
MAX_BUNDLE_VARIANTS = 20_000

_Model = TypeVar("_Model", bound=BaseModel)
_NAME_RULE = "use letters, digits and '_', starting with a letter"


@dataclass
class KernelSpec:
    name: str
    source: Path
    entry: model.Kernel
    file: "SpecFile"

    @property
    def function(self) -> str:
        return self.entry.function or self.name

    @property
    def targets(self) -> list[Target]:
        stated = self.entry.targets or self.file.settings.targets
        return [target for target in get_args(Target) if getattr(stated, target)]

    @property
    def modes(self) -> list[Literal["bwd", "jvp"]]:
        """The derivatives to build."""
        both: list[Literal["bwd", "jvp"]] = ["bwd", "jvp"]
        return [mode for mode in both if self.entry.differentiable in (mode, "true")]

    @property
    def architectures(self) -> tuple[str, ...]:
        """The kernel's own, or else the spec's; oldest first."""
        lists = [each.ptx.arch for each in (self.entry.targets, self.file.settings.targets) if each and each.ptx]
        return tuple(sorted(set(next(filter(None, lists), [])), key=lambda name: int(name.removeprefix("sm_"))))

    @property
    def profile(self) -> str | None:
        """The kernel's own, or else the spec's."""
        stated = [
            each.spirv.profile for each in (self.entry.targets, self.file.settings.targets) if each and each.spirv
        ]
        return next(filter(None, stated), None)

    @property
    def list_sizes(self) -> dict[str, int]:
        """Of the lists that multiply into variants."""
        lists = self.entry.template_args | {
            f"{key}.{setting}": values
            for key, stated in self.entry.args.items()
            for setting in ("format", "storage")
            if (values := getattr(stated, setting, None))
        }
        return {name: size for name, values in lists.items() if (size := len(set(values))) > 1}

    def location(self, *path: str | int) -> Location:
        return self.file.location("kernels", self.name, *path)

    def error(self, message: str, *path: str | int) -> Diagnostic:
        return Diagnostic(self.location(*path), f"kernel '{self.name}': {message}")


@dataclass(frozen=True)
class BuildMode:
    """What the command line adds to a spec."""

    checked: bool = False
    debug: bool = False


@dataclass
class SpecFile:
    path: Path
    tree: Node
    settings: model.Settings
    kernels: list[KernelSpec] = field(default_factory=list)
    include: list[Path] = field(default_factory=list)
    # Also those of kernels whose entry is faulty, so that Slang's errors come in the same run.
    sources: list[Path] = field(default_factory=list)
    mode: BuildMode = field(default_factory=BuildMode)

    def location(self, *path: str | int) -> Location:
        return Location(str(self.path), self.tree.line_of(path))


def read_spec(path: Path) -> tuple[SpecFile, list[Diagnostic]]:
    if path.suffix.lower() in (".slang", ".hlsl"):
        raise error_at(Location(str(path)), f"this is a source, not a spec; `aotc init {path}` drafts one for it")
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        fix = "; `aotc init` writes one" * (isinstance(error, FileNotFoundError) and path.name == "kernels.yaml")
        raise error_at(Location(str(path)), f"cannot read the spec: {error.strerror}{fix}") from None
    if len(content) > MAX_BYTES:
        raise error_at(Location(str(path)), f"a spec may be up to {MAX_BYTES >> 20} MiB; split it into several bundles")
    tree, faults = read_tree(content, str(path))
    document = tree.plain()
    if not isinstance(document, dict):
        raise error_at(Location(str(path), tree.line), "a spec is a mapping with `name:` and `kernels:`")

    spec = SpecFile(path, tree, model.Settings(name="unnamed"))
    reader = _Reader(spec, faults)
    kernels = document.pop("kernels", None)
    settings = {key: value for key, value in document.items() if not _holds_anchors(tree, key)}
    _refuse_large_entries(spec, settings)
    reader.read_settings(settings)
    if not isinstance(kernels, dict) or not kernels:
        reader.fault(("kernels",), "`kernels:` must map at least one name to a kernel with a `source:`")
    else:
        for name, entry in kernels.items():
            reader.read_kernel(name, entry)
        spec.sources = list(reader.sources)
        for kernel in spec.kernels:
            for name in (f"{kernel.name}_{mode}" for mode in kernel.modes):
                if name in kernels:
                    faults.append(
                        kernel.error(f"its derivative needs the name '{name}'; rename that kernel", "differentiable")
                    )
    return spec, faults


def _refuse_large_entries(spec: SpecFile, settings: Iterable[str]) -> None:
    """pydantic reports every fault in an entry, which takes far more memory than the entry does."""
    top = spec.tree.value
    assert isinstance(top, dict)
    weights: dict[KeyPath, int] = {(): sum(1 + top[key].weight for key in settings)}
    if "kernels" in top and isinstance(kernels := top["kernels"].value, dict):
        weights |= {("kernels", name): entry.weight for name, entry in kernels.items()}
    for path, weight in weights.items():
        if weight > MAX_ENTRY_NODES:
            what = f"kernel '{path[1]}'" if path else "what is outside `kernels:`"
            raise error_at(spec.location(*path), f"{what} has more than {MAX_ENTRY_NODES:,} keys and values")


def _holds_anchors(tree: Node, key: str) -> bool:
    """A key of the user's own, such as `defaults: &defaults`. One that is nearly a real key is a misspelling."""
    assert isinstance(tree.value, dict)
    if key.startswith(("x-", ".")):
        return True
    return tree.value[key].lends_values and not get_close_matches(key, model.Spec.model_fields, cutoff=0.75)


@dataclass
class _Reader:
    spec: SpecFile
    faults: list[Diagnostic]
    names: TypeAdapter[str] = field(default_factory=lambda: TypeAdapter(model.Name))
    variant_count: int = 0
    sources: dict[Path, None] = field(default_factory=dict)

    def fault(self, path: KeyPath, message: str) -> None:
        add_fault(self.faults, Diagnostic(self.spec.location(*path), message))

    def validate(self, section: type[_Model], data: Any, at: KeyPath) -> _Model | list[ErrorDetails]:
        try:
            return section.model_validate(data)
        except ValidationError as error:
            for details in (errors := error.errors(include_url=False)):
                path = (*at, *details["loc"])
                self.fault(path, _explain(path, details))
            return errors

    def read_settings(self, document: dict[str, Any]) -> None:
        settings = self.validate(model.Settings, document, ())
        if isinstance(settings, list):
            faulty = {details["loc"][0] for details in settings}
            sound = {key: value for key, value in document.items() if key not in faulty}
            settings = model.Settings.model_validate({"name": "unnamed"} | sound)
        self.spec.settings = settings
        if warning := bundle_name_warning(settings.name):
            self.faults.append(Diagnostic(self.spec.location("name"), warning, "warning"))
        for index, folder in enumerate(settings.include):
            self.spec.include.append(self.resolve(folder))
            if not os.path.isdir(self.spec.include[-1]):  # noqa: PTH112 (Path's raises on a name too long)
                self.fault(("include", index), f"there is no folder '{folder}'; paths are relative to the spec")

    def read_kernel(self, name: str, data: Any) -> None:
        at = ("kernels", name)
        try:
            self.names.validate_python(name)
        except ValidationError:
            self.fault(at, f"'{name}' cannot name a kernel; {_NAME_RULE}, up to 100 of them")
        entry = self.validate(model.Kernel, data, at)
        if not isinstance(data, dict) or not isinstance(data.get("source"), str):
            return
        source = self.resolve(data["source"])
        if not os.path.isfile(source):  # noqa: PTH113
            has_folder = os.path.isdir(source.parent)  # noqa: PTH112
            siblings = sorted(path.name for path in source.parent.glob("*.slang")) if has_folder else []
            fix = suggest(source.name, siblings) if siblings else "paths are relative to the spec"
            self.fault((*at, "source"), f"kernel '{name}': there is no file '{data['source']}'; {fix}")
            return
        self.sources[source] = None
        if not isinstance(entry, list):
            self.add_kernel(KernelSpec(name, source, entry, self.spec))

    def add_kernel(self, kernel: KernelSpec) -> None:
        self.variant_count += min(math.prod(kernel.list_sizes.values()), MAX_VARIANTS)
        if self.variant_count > MAX_BUNDLE_VARIANTS:
            message = f"with it the spec passes {MAX_BUNDLE_VARIANTS:,} variants; split it into several bundles"
            raise BuildError([kernel.error(message)])
        self.spec.kernels.append(kernel)

    def resolve(self, path: str) -> Path:
        # A spec written on Windows builds everywhere.
        return self.spec.path.parent / path.replace("\\", "/")


def _keys_at(path: KeyPath) -> list[str]:
    """Those that could stand where the last of the path does."""

    def section_in(annotation: Any) -> Any:
        is_section = isinstance(annotation, type) and issubclass(annotation, BaseModel)
        return annotation if is_section else next(filter(None, map(section_in, get_args(annotation))), None)

    section, steps = model.Spec, iter(path[:-1])
    for step in steps:
        annotation = section.model_fields[str(step)].annotation
        if get_origin(annotation) is dict:
            next(steps)  # the user's own name
        section = section_in(annotation)
    return list(section.model_fields)


def _explain(path: KeyPath, details: ErrorDetails) -> str:
    owner = f"kernel '{path[1]}': " if path[0] == "kernels" else ""
    keys = [key for key in path[2 if owner else 0 :] if isinstance(key, str) and key != "[key]"]
    where = f"`{'.'.join(keys)}`" if keys else "its entry"
    given = details["input"]
    got = "nothing" if given is None else f"'{given[:80]}'" if isinstance(given, str) else "a list or mapping"
    match details["type"]:
        case "extra_forbidden":
            return f"{owner}unknown key '{path[-1]}'; {suggest(str(path[-1]), _keys_at(path))}"
        case "missing":
            return f"{owner}{where} is missing; add it"
        case "model_type" | "dict_type":
            example = ", such as {x: N, y: M}" if path[-1] in ("grid", "groups", "workgroup") else ""
            return f"{owner}{where} must be a mapping{example}, got {'a list' if isinstance(given, list) else got}"
        case "string_type":
            return f"{owner}{where} must be one value, got {got}; quote text that holds brackets or commas"
        case "string_pattern_mismatch" if "arch" in keys:
            return f"{owner}{where} cannot be {got}; write architectures as in sm_87"
        case "string_pattern_mismatch" if min(given, default=" ") >= " ":
            return f"{owner}{where} cannot be {got}; {_NAME_RULE}"
        case "string_pattern_mismatch":
            return f"{owner}{where} must be one line of text"
        case "too_short":
            return f"{owner}{where} is an empty list; give at least one value"
    return f"{owner}{where} {details['msg'].removeprefix('Input ').removeprefix('String ')}, got {got}"
