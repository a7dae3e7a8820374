"""One variant of a kernel, fully decided but not yet compiled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from aotc import manifest
from aotc import slang_types as types
from aotc.diagnostics import Location
from aotc.formats import Storage
from aotc.slang.jobs import Indexing, Path, Repairs, Signature, Terms
from aotc.spec.reader import KernelSpec

Mode = Literal["forward", "bwd", "jvp"]

_ALL_DIMENSIONS = 0xFF


def path_text(path: Path) -> str:
    """("layers", 0, "w") is layers[0].w; without a leading name it starts with the dot."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path)


def type_at(signature: Signature, path: Path) -> types.Type:
    """Of a parameter, or of a field inside it."""
    type_ = next(each.type for each in signature.parameters if each.name == path[0])
    for step in path[1:]:
        assert isinstance(type_, types.Struct)
        type_ = dict(type_.fields)[str(step)]
    return type_


@dataclass(eq=False)
class Leaf:
    """Plain data, a tensor, a texture or a sampler: a parameter, or a part of one that holds resources."""

    path: Path
    type: types.Type
    storage: Storage | None = None
    format: str | None = None
    sampler: manifest.Sampler | None = None  # a sampler's own settings
    sampled_with: str | None = None  # as the spec states for a texture
    shapes: list[tuple[str, list[str]]] = field(default_factory=list)  # with the key in `args` that gave each
    source_path: Path = ()  # as reflection has it; empty for what aotc adds
    stated_rank: int | None = None  # of a TensorView
    mapped: bool = False  # then its type is a tensor of rank 0 over the parameter's type
    spans_call: bool = False
    need: manifest.Need = "required"

    differential: types.Type | None = None  # of an element or a value that can have a gradient
    part: manifest.Part | None = None
    primal: "Leaf | None" = None  # of a gradient
    refusal: str | None = None
    used_as: types.Access | None = None  # where a backward kernel does less than the type allows
    drops_stores: bool = False
    writes_copy: bool = False  # as in the manifest
    no_copy_if: Terms = ()

    @cached_property
    def name(self) -> str:
        return path_text(self.path)[1:] + (".gradient" if self.primal else "")

    @property
    def rank(self) -> int | None:
        """None where there are no dimensions to name."""
        if isinstance(self.type, types.Buffer):
            return 1
        if self.mapped or not isinstance(self.type, types.Resource):
            return None
        return self.stated_rank if getattr(self.type, "any_rank", False) else self.type.rank

    @property
    def declared_access(self) -> types.Access:
        return self.type.access if isinstance(self.type, types.Resource) else "read"

    @property
    def access(self) -> types.Access:
        return self.used_as or self.declared_access

    @property
    def element_size(self) -> int:
        """Of a tensor, in memory."""
        assert isinstance(self.type, types.Tensor)
        size = self.type.element.size
        return size // 4 * types.SCALARS[self.storage.dtype][1] if self.storage else size

    @property
    def is_indexed(self) -> bool:
        """Whether the kernel picks the elements itself, and so may pick one that is not there."""
        return isinstance(self.type, types.Tensor) and self.type.rank > 0 and not self.primal

    @property
    def is_operand(self) -> bool:
        """Whether the study of the kernel's indices covers it."""
        return self.is_indexed or isinstance(self.type, types.Buffer)

    @property
    def is_group_count(self) -> bool:
        """The caller's `groups=`, which only the runtime reads."""
        return self.path == ("groups",) and not self.source_path and not self.primal


@dataclass
class VariantPlan:
    kernel: KernelSpec
    options: dict[str, int | str]
    signature: Signature
    arguments: list[Leaf]
    samplers: list[Leaf]
    shape_rules: list[manifest.ShapeRule]
    launch: manifest.Launch
    sizes: list[manifest.Formula]
    workgroup: tuple[int, int, int]
    mode: Mode = "forward"
    steps_per_thread: int = 1
    repairs: Repairs | None = None  # None if it takes no derivative
    faults: list[str] = field(default_factory=list)
    stored_loops: list[Location] = field(default_factory=list)
    indexing: Indexing = field(default_factory=Indexing)  # once its SPIR-V has been read

    def __post_init__(self) -> None:
        for leaf in self.arguments:
            self.bounds_fault(leaf)
        self.array_fault = self.fault_number("an array") if self.kernel.file.mode.checked else 0

    @property
    def checks_bounds(self) -> bool:
        return self.kernel.entry.bounds == "checked" or self.kernel.file.mode.checked

    def fault_number(self, message: str) -> int:
        """What the kernel reports to fail with this message."""
        if message not in self.faults:
            self.faults.append(message)
        return self.faults.index(message) + 1

    def bounds_fault(self, leaf: Leaf) -> int:
        """The number for a bad index into this argument, or 0. The runtime adds the index and the shape."""
        can_report = leaf.is_indexed or (isinstance(leaf.type, types.Buffer) and self.kernel.file.mode.checked)
        return self.fault_number(f"argument '{leaf.name}'") if can_report else 0

    def settled_dimensions(self, argument: int) -> tuple[int, int]:
        """As in Indexing."""
        if self.checks_bounds and self.arguments[argument].is_indexed:
            return self.indexing.settled.get(argument, (0, 0))
        return _ALL_DIMENSIONS, _ALL_DIMENSIONS

    @property
    def reports_on_cuda(self) -> bool:
        tests_indices = any(self.settled_dimensions(each)[0] != _ALL_DIMENSIONS for each in range(len(self.arguments)))
        return tests_indices or bool(self.stored_loops or self.array_fault)

    def add_fault_record(self) -> None:
        """Gives it a last argument to report to, which the runtime supplies."""
        if not any(leaf.need == "faults" for leaf in self.arguments):
            record = types.Tensor("", "write", types.Scalar("uint", "uint32"), 0)
            self.arguments.append(Leaf(("aotc_faults",), record, need="faults"))

    @property
    def name(self) -> str:
        return self.kernel.name if self.mode == "forward" else f"{self.kernel.name}_{self.mode}"
