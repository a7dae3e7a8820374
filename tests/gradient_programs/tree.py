"""The tree that a program is. printer.py gives it as Slang, and reference.py says what each node means."""

from dataclasses import dataclass, replace

THREADS = 6
MOST_COUNT = 3  # the arguments `n` and `m` run from 0 to this

SHAPES = {"float": (), "float2": (2,), "float3": (3,), "float2x2": (2, 2), "float2x3": (2, 3), "float3x2": (3, 2)}
TYPE_OF_SHAPE = {shape: name for name, shape in SHAPES.items()}
ARRAYS = {"float[3]": ("float", 3), "float2[2]": ("float2", 2), "Inner[2]": ("Inner", 2)}
STRUCTS = {
    "Inner": {"a": "float", "v": "float2", "k": "int", "fixed": "float"},
    "Outer": {"inner": "Inner", "w": "float[3]", "t": "float2x2"},
}
NO_DIFF_FIELD = "fixed"
ANY_FLOAT, ANY_VECTOR, ANY_SHAPE, INTERFACE = "T", "vector<float, N>", "S", "IShape"
# For each type that stands for others: how a function declares it, and what a caller may give.
GENERICS = {
    ANY_FLOAT: ("<T : __BuiltinFloatingPointType>", ["float"]),
    ANY_VECTOR: ("<let N : int>", ["float2", "float3"]),
    ANY_SHAPE: ("<S : IShape>", list(STRUCTS)),
    INTERFACE: ("", list(STRUCTS)),
}
INTERFACE_METHOD = "weigh"
LETTERS = "xyz"


@dataclass(frozen=True)
class Node:
    """An expression, or a statement if it has no type."""

    kind: str
    type: str = ""
    label: object = None
    children: tuple["Node", ...] = ()

    def walk(self):
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Loop:
    """The label of a loop, whose children are its start, condition, step and body."""

    keyword: str
    bound: int | None  # None for [ForceUnroll]
    name: str


@dataclass(frozen=True)
class Parameter:
    """A tensor's `type` is that of its elements. Each thread owns a row of two in a tensor that is written."""

    name: str
    type: str
    qualifier: str = ""  # out, inout, no_diff, or the name of a tensor type
    spread: str = "mapped"  # a kernel's argument may also be broadcast from one element, or passed whole

    @property
    def is_tensor(self):
        return self.qualifier.endswith("Tensor")

    @property
    def is_written(self):
        return self.qualifier in ("out", "inout", "WDiffTensor", "RWDiffTensor")

    @property
    def is_read(self):
        return self.qualifier not in ("out", "WDiffTensor")

    @property
    def has_gradient(self):
        return self.type != "int" and self.qualifier != "no_diff"


@dataclass(frozen=True)
class Function:
    """A method's first parameter is `this`, which is `inout` if the method is [mutating]."""

    name: str
    result: str
    parameters: tuple[Parameter, ...]
    body: Node

    @property
    def owner(self):
        return self.parameters[0].type if self.parameters[0].name == "this" else None


@dataclass(frozen=True)
class Program:
    seed: int
    is_grid: bool
    functions: tuple[Function, ...]  # the kernel is the last, and each calls only those before it

    @property
    def kernel(self):
        return self.functions[-1]

    @property
    def name(self):
        return f"kernel_{self.seed}"

    def without_unused_functions(self):
        kept, called = [], {self.kernel.name}
        for function in reversed(self.functions):
            if function.name in called:
                kept.insert(0, function)
                called |= {node.label for node in function.body.walk() if node.kind in ("call", "method")}
        return replace(self, functions=tuple(kept))


def node(kind, type="", label=None, *children):
    return Node(kind, type, label, children)


def block(*statements):
    return Node("block", children=statements)


def integer(value):
    return Node("constant", "int", value)
