"""manifest.json: the compiler's one product. schemas/manifest.schema.json is exported from here."""

from typing import Literal

from pydantic import BaseModel, ConfigDict
from pydantic import Field as Described

from aotc.slang.jobs import Target
from aotc.slang_types import Access

FORMAT_VERSION = 3

Kind = Literal["value", "tensor", "texture", "texture_tensor", "buffer"]
Ranks = Literal["fixed", "mapped", "any"]
Need = Literal["required", "optional", "result", "faults"]
Part = Literal["primal", "gradient", "constant"]
Launch = Literal["grid", "groups", "map"]
Descriptor = Literal["buffer", "texel_buffer", "sampled_image", "storage_image", "sampler", "parameters", "report"]
Op = Literal[
    "constant", "dimension", "count", "argument", "add", "subtract", "multiply", "floor_div", "ceil_div", "min", "max"
]


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class Field(_Record):
    name: str
    dtype: str = Described(description="A numpy scalar name, or the name of a struct.")
    dims: tuple[int, ...]
    offset: int


class Struct(_Record):
    """Plain data, laid out alike on every target. Sizes and offsets are in bytes."""

    name: str
    size: int
    align: int
    fields: tuple[Field, ...]


class Parameter(_Record):
    """What a loader takes for a Slang parameter, or for a field of a group."""

    name: str
    kind: Kind | Literal["group", "groups"]
    dtype: str = Described(description="As in an argument, or the name of a group.")
    access: Access = "read"
    rank: int = 0
    inner: tuple[int, ...] = ()
    array: tuple[int, ...] = Described(default=(), description="The dimensions of an array of tensors or groups.")
    ranks: Ranks = "fixed"
    is_result: bool = False
    gradient: "Parameter | None" = Described(default=None, description="What it can be paired with.")


class Group(_Record):
    """A struct that holds tensors or textures."""

    name: str
    fields: tuple[Parameter, ...]


class Sampler(_Record):
    filter: Literal["nearest", "linear"]
    address: Literal["clamp", "repeat", "mirror"]


class Term(_Record):
    op: Op
    argument: int = 0
    value: int = Described(default=0, description="The constant, the dimension, or the component of an argument.")


class Formula(_Record):
    text: str
    terms: tuple[Term, ...] = Described(description="In postfix order.")


class Argument(_Record):
    """One value, tensor or texture that a launch binds."""

    name: str
    path: tuple[str | int, ...] = Described(description="The parameter, then the fields and indices inside it.")
    kind: Kind
    access: Access
    dtype: str = Described(description="As the host holds it. For a texture, the type it is read as.")
    rank: int
    inner: tuple[int, ...] = Described(description="The dimensions of a vector, matrix or array element.")
    storage: str | None = None
    format: str | None = None
    sampler: Sampler | None = None
    ranks: Ranks = Described(
        default="fixed",
        description="With `any`, `rank` is -1 unless the spec fixes it; a buffer has 1, or 0 if of bytes.",
    )
    spans_call: bool = Described(default=False, description="A mapped output, which cannot be broadcast.")
    need: Need = "required"
    part: Part | None = Described(default=None, description="Which half of a pair this is; a constant takes no pair.")
    primal: int | None = Described(default=None, description="The argument that a gradient belongs to.")
    refusal: str | None = Described(default=None, description="Why it must not be given.")
    writes_copy: bool = Described(default=False, description="A backward kernel writes a private copy of it instead.")
    no_copy_if: Formula | None = Described(
        default=None, description="Where this is not negative, the kernel only reads it, and no copy is made."
    )


class ShapeRule(_Record):
    argument: int
    dimension: int
    size: Formula


class Binding(_Record):
    descriptor: Descriptor
    argument: int = 0
    sampler: Sampler | None = None
    offset: int = Described(default=0, description="Of a uniform buffer, in the parameter block.")
    size: int = 0
    is_non_writable: bool = Described(default=False, description="The code declares that nothing writes this buffer.")


class InPlace(_Record):
    """An input that need not be copied when it is the very same view as this output."""

    input: int
    output: int
    condition: Formula = Described(description="It must not be negative.")


class Move(_Record):
    """Bytes of a value that go to where the target lays them out."""

    argument: int
    source: int
    target: int
    size: int


class Requirements(_Record):
    """What a Vulkan device must offer."""

    features: tuple[str, ...]
    threads_per_group: int
    shared_memory: int
    storage_buffers: int
    storage_images: int
    sampled_images: int
    samplers: int
    writable_formats: tuple[str, ...]
    linear_filtering: tuple[str, ...] = Described(description="Arguments whose format must allow it.")
    wave_size: int | None = None


class Profile(_Record):
    """What the oldest Vulkan device that the kernels were checked against is sure to offer."""

    name: str
    features: tuple[str, ...]
    limits: dict[str, int]
    writable_formats: tuple[str, ...]
    linear_formats: tuple[str, ...]


class CudaImage(_Record):
    architecture: str
    kind: Literal["ptx", "cubin"]
    file: str
    sha256: str


class Program(_Record):
    """A variant, compiled for one target."""

    file: str
    sha256: str
    entry_point: str
    parameter_size: int
    pushed_size: int = Described(description="The start of the block that goes in push constants.")
    moves: tuple[Move, ...]
    scratch: int = Described(description="Bytes of per-thread arrays.")
    offsets: tuple[int, ...] = Described(description="Of each argument in the parameter block.")
    bindings: tuple[Binding, ...] = Described(default=(), description="By binding number, in descriptor set 0.")
    requirements: Requirements | None = None
    images: tuple[CudaImage, ...] = Described(default=(), description="For CUDA, oldest first; `file` is the first.")
    has_long_loops: bool = Described(default=False, description="A driver that caps loops must run the fallback.")
    fallback: "Program | None" = Described(
        default=None,
        description="With every bounds test, and no non-writable binding. The requirements above cover it too.",
    )

    @property
    def with_fallback(self) -> "tuple[Program, ...]":
        return (self, self.fallback) if self.fallback else (self,)


class Variant(_Record):
    options: dict[str, int | str]
    parameters: tuple[Parameter, ...]
    arguments: tuple[Argument, ...]
    shape_rules: tuple[ShapeRule, ...]
    launch: Launch
    steps_per_thread: int = Described(description="The most elements that a thread of a map kernel takes.")
    faults: tuple[str, ...] = Described(description="What the kernel can report while it runs, numbered from 1.")
    sizes: tuple[Formula, ...] = Described(description="Threads of a grid, or workgroups: x, then y and z where used.")
    workgroup: tuple[int, int, int]
    programs: dict[Target, Program]
    conditions: tuple[Formula, ...] = Described(
        default=(), description="Where one is negative, an index may leave its tensor and the fallback must run."
    )
    in_place: tuple[InPlace, ...] = ()

    @property
    def is_one_layout(self) -> bool:
        """Another variant has the buffer layouts of the other target."""
        return list(self.programs) == [self.options.get("layout")]

    @property
    def label(self) -> str:
        return label_of(self.options)


class Option(_Record):
    """Something that the variants of a kernel can differ in."""

    name: str
    kind: Literal["template", "format", "storage", "layout"]
    values: tuple[int | str, ...]
    required: bool = Described(description="No argument reveals it, so the caller must name it.")


class Kernel(_Record):
    name: str
    function: str
    doc: str | None = Described(default=None, description="The comment above the Slang function.")
    profile: str | None = Described(default=None, description="The name of the profile that it was checked against.")
    options: tuple[Option, ...]
    variants: tuple[Variant, ...]


class Manifest(_Record):
    format_version: int
    name: str
    compiler: dict[str, str] = Described(description="The versions of aotc, Slang and NVRTC.")
    profile: Profile | None = Described(default=None, description="The spec's, or else the only one of its kernels.")
    structs: tuple[Struct, ...] = Described(description="Each after those it holds.")
    groups: tuple[Group, ...]
    kernels: tuple[Kernel, ...]
    files: dict[str, str] = Described(default={}, description="The SHA-256 of every other file that the build wrote.")

    @property
    def types(self) -> tuple[Struct | Group, ...]:
        return (*self.structs, *self.groups)

    @property
    def features(self) -> list[str]:
        programs = [
            each for kernel in self.kernels for variant in kernel.variants for each in variant.programs.values()
        ]
        return sorted({feature for each in programs if each.requirements for feature in each.requirements.features})


def label_of(options: dict[str, int | str]) -> str:
    return ", ".join(f"{name}={value}" for name, value in options.items())
