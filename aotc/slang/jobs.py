"""What the build asks of a worker, and what comes back."""

from dataclasses import dataclass, field
from typing import Literal

from aotc.diagnostics import Diagnostic, Location
from aotc.slang_types import Data, Type

Target = Literal["spirv", "ptx"]

Path = tuple[str | int, ...]  # a parameter, then the fields and indices inside it
Terms = tuple[tuple[str, int, int], ...]  # a formula in postfix order, with the fields of manifest.Term
# A token after preprocessing: its file, the position of the mark before it, its text, and how many such lie between.
TokenKey = tuple[str, int, str, int]

GENERATED_PATH = "<aotc>"  # how Slang's messages name generated source


@dataclass(frozen=True)
class Options:
    target: Target
    include: tuple[str, ...]
    defines: tuple[tuple[str, str], ...]
    debug: bool
    root: str = field(compare=False)  # the spec's folder, which every other path starts from


@dataclass(frozen=True)
class Sources:
    """The files of one translation unit."""

    files: tuple[str, ...]
    # By file, also an imported one: its hash, and the spans to leave out of it.
    cuts: dict[str, tuple[str | None, list[tuple[int, int]]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Query:
    """One function, with its generic parameters bound."""

    function: str
    template_args: tuple[tuple[str, str], ...]
    type_names: tuple[str, ...]  # that the spec uses, to be spelled as reflection spells them
    is_differentiable: bool = False
    globals: tuple[str, ...] | None = None  # of an entry point, where another target has found them already


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    semantic: str | None  # in capitals
    direction: Literal["in", "out", "inout", "result", "global"] = "in"
    differential: Type | None = None  # its Differential, which holds only the fields that have one
    path: Path = ()  # as reflection has it, which for a member of a cbuffer starts with the cbuffer


@dataclass(frozen=True)
class Block:
    """A constant buffer, a parameter block, or the plain globals."""

    root: Path  # the parameter that it belongs to; empty for a global
    name: str  # in SPIR-V, after the root's own
    size: int
    pointer: tuple[int, int] | None  # on CUDA, the block and offset that point to it


@dataclass(frozen=True)
class Place:
    root: Path
    name: str
    block: int
    offsets: tuple[int, ...]  # in the block: of each scalar, or on CUDA of a resource
    is_data: bool


@dataclass
class Natives:
    """How one target lays out what an existing entry point takes."""

    blocks: list[Block] = field(default_factory=list)
    places: dict[Path, Place] = field(default_factory=dict)
    elements: dict[Path, Data] = field(default_factory=dict)  # of buffers, as stored


@dataclass(frozen=True)
class Signature:
    call: str  # the function's name with its generic arguments
    location: Location
    parameters: tuple[Parameter, ...]
    template_values: dict[str, int]
    type_names: dict[str, str | None]
    workgroup: tuple[int, int, int] | None  # of an existing entry point
    globals: tuple[str, ...]
    natives: dict[Target, Natives]
    uses_torch: bool
    may_take_derivatives: bool  # by itself, with fwd_diff or bwd_diff
    wave_size: int | None


@dataclass(frozen=True)
class Fault:
    """Why a query has no signature. `key` is the part of the kernel's entry to point at."""

    message: str
    key: tuple[str, ...] = ()
    location: Location | None = None  # when the fault lies in the source


@dataclass(frozen=True)
class ReflectJob:
    options: Options
    sources: Sources
    queries: tuple[Query, ...]


@dataclass
class Reflected:
    diagnostics: list[Diagnostic]
    answers: list[list[Fault] | Signature]  # empty when the source did not compile


@dataclass(frozen=True)
class Operand:
    """A tensor or buffer whose elements the kernel picks by itself."""

    argument: int
    fault: int  # the number that a bad index reports
    binding: str  # its buffer's name in SPIR-V; empty for a texture tensor
    is_buffer: bool  # of Slang's own


@dataclass(frozen=True)
class Geometry:
    """What holds of every launch, in formulas that the host can evaluate."""

    workgroup: tuple[int, int, int] = (1, 1, 1)
    axes: int = 0  # that the parameter block has a first group and a thread count for
    has_whole_groups: bool = False
    threads: tuple[Terms, ...] = ()  # along x, y and z
    words: tuple[tuple[int, Terms], ...] = ()  # what the parameter block holds, by offset
    sizes: tuple[Terms, ...] = ()  # of the operands' dimensions
    ranges: tuple[tuple[int, int, int], ...] = ()  # each integer argument, with its lowest and highest value


@dataclass(frozen=True)
class Stores:
    """What a kernel's SPIR-V shows of the stores to one argument."""

    has_any: bool
    is_read_back: bool = True  # a load may follow one
    once_if: Terms = ()  # where this is not negative, no element is stored twice


@dataclass(frozen=True)
class Indexing:
    """What a kernel's SPIR-V shows of its indices. The default claims nothing."""

    # By argument, a bit for each dimension that needs no test: in any launch, and in one that meets the conditions.
    settled: dict[int, tuple[int, int]] = field(default_factory=dict)
    conditions: tuple[Terms, ...] = ()  # a launch meets them if none is negative
    # Two arguments, the first of which is not read after the second is written, and a condition for each element
    # to belong to one thread.
    in_place: tuple[tuple[int, int, Terms], ...] = ()
    stores: dict[int, Stores] = field(default_factory=dict)  # by argument


@dataclass(frozen=True)
class Entry:
    """One generated entry point."""

    name: str
    constants: tuple[tuple[str, int], ...]  # linked in
    globals: frozenset[str]  # that it may bind
    uses_images: bool
    architectures: tuple[str, ...]
    formats: tuple[tuple[str, str], ...] = ()  # to set on the user's own writable textures, by SPIR-V name
    shared_words: int = 0  # on CUDA, that the globals and blocks take
    globals_size: int = 0
    operands: tuple[Operand, ...] = ()
    geometry: Geometry = Geometry()
    mapped: frozenset[str] = frozenset()  # the bindings of mapped arguments
    source_globals: tuple[str, ...] = ()  # that a launch sets
    checks_bounds: bool = True
    array_fault: int = 0  # the number that a bad index into an array reports; 0 without --checked
    has_fallback: bool = False  # on CUDA; SPIR-V shows by itself whether it needs one
    own_loops: int = 0  # which are short
    outputs: tuple[tuple[int, str], ...] = ()  # the arguments whose stores are studied, with each of their bindings


@dataclass(frozen=True)
class LoopEdit:
    """What becomes of a loop that is differentiated in reverse."""

    fault: int = 0  # the number to report on an overrun; 0 to unroll it
    bound: int = 0  # the greatest; 0 if none is known
    count: int | None = None  # the most turns, where they are known to be within the bound
    has_plain_counters: bool = False  # these two are as in autodiff.loops.Loop
    only_returns: bool = False


@dataclass(frozen=True)
class Repairs:
    """Changes to a source that keep its meaning, and keep Slang from differentiating it wrongly."""

    loops: tuple[tuple[TokenKey, LoopEdit], ...] = ()
    whole_stores: tuple[tuple[TokenKey, int], ...] = ()  # as PartStores takes them
    subscripts: tuple[TokenKey, ...] = ()  # reads that become calls
    written_indices: tuple[TokenKey, ...] = ()  # subscripts whose indices must not be seen to be equal
    divisions: tuple[TokenKey, ...] = ()  # that get aotc's own derivative
    chain_breaks: tuple[TokenKey, ...] = ()  # divisions, and the keywords of unrolled loops, that go behind a branch
    no_diff_calls: tuple[TokenKey, ...] = ()  # whose results are detached
    # A function's name, one of its parameters, and what that first goes through.
    parameters: tuple[tuple[TokenKey, str, str], ...] = ()
    # A token of a statement, and a variable that first comes out of a branch, as a new value with a gradient.
    renewals: tuple[tuple[TokenKey, str], ...] = ()
    # The start of a statement, and the variable that it writes a part of. Few kernels turn out to need these.
    part_writes: tuple[tuple[TokenKey, str], ...] = ()


@dataclass(frozen=True)
class CompileJob:
    options: Options
    sources: Sources
    generated: str
    entries: tuple[Entry, ...]
    repairs: Repairs | None = None  # None if it takes no derivative
    is_batch: bool = False  # then an entry that cannot be cut from their one module gets no code


@dataclass(frozen=True)
class DerivativeJob:
    """Asks about the derivatives that one entry takes. The answer is DerivativeFacts, or why it does not compile."""

    compilation: CompileJob
    unroll_budget: int

    @property
    def sources(self) -> Sources:
        return self.compilation.sources


@dataclass(frozen=True)
class LoopFacts:
    """A loop that is differentiated in reverse, over all the specialisations that a kernel reaches."""

    key: TokenKey
    location: Location
    stored: LoopEdit | None  # but for its fault's number; None to unroll it


@dataclass(frozen=True)
class DerivativeFacts:
    repairs: Repairs | None = None  # but for those of the loops; None if it takes no derivative
    loops: tuple[LoopFacts, ...] = ()
    faults: tuple[Fault, ...] = ()  # why a derivative would be wrong


Job = ReflectJob | CompileJob | DerivativeJob


@dataclass(frozen=True)
class Layout:
    """Of a type in compiled code: a struct's members, an array's or a matrix's element, or else a run of scalars."""

    members: "tuple[tuple[str, int, Layout], ...]" = ()  # each with its name and offset
    element: "Layout | None" = None
    count: int = 0  # 0 for an array whose length the launch gives
    stride: int = 0
    by_columns: bool = False  # of a matrix

    @property
    def end(self) -> int:
        """Just past its last byte."""
        if self.element:
            return self.stride * max(self.count - 1, 0) + self.element.end
        return max((offset + member.end for _, offset, member in self.members), default=self.count * self.stride)


@dataclass(frozen=True)
class CudaImage:
    architecture: str
    kind: Literal["ptx", "cubin"]
    content: bytes


@dataclass
class Code:
    content: bytes
    has_barrier: bool
    scratch: int = 0  # bytes of per-thread arrays
    # PTX only.
    cuda_source: str = ""  # without Slang's prelude and aotc's additions to it
    images: list[CudaImage] = field(default_factory=list)  # the first is `content`
    # SPIR-V only.
    bindings: list[str] = field(default_factory=list)  # the generated globals in use, by binding number
    sampled: list[tuple[str, str]] = field(default_factory=list)  # pairs of texture and sampler
    features: list[str] = field(default_factory=list)
    shared_memory: int = 0
    uses: dict[str, set[str]] = field(default_factory=dict)  # "read", "write" and "atomic", by buffer
    layouts: dict[str, Layout] = field(default_factory=dict)  # of the buffers that are not aotc's own
    loops: int = 0
    compare_exchanges: int = 0
    has_statics: bool = False
    carried_values: int = 0  # from one turn of its outermost loop to the next
    has_long_loops: bool = False  # that a driver's cap could cut short
    has_messages: bool = False  # whether it or its fallback can report a bad index or an overrun
    non_writable: list[str] = field(default_factory=list)  # the bindings that are declared so
    indexing: Indexing = field(default_factory=Indexing)
    # The same kernel with every test and no promise about its memory, unless that is this one.
    fallback: "Code | None" = None


@dataclass
class Compiled:
    # By entry; empty when the generated source as a whole did not compile.
    codes: list[Code | None]
    diagnostics: list[list[Diagnostic]]
    versions: dict[str, str] = field(default_factory=dict)
