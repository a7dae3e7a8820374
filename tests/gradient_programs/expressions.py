"""Makes random expressions from the variables in scope."""

from dataclasses import dataclass

from .tree import (
    ANY_FLOAT,
    ANY_VECTOR,
    ARRAYS,
    GENERICS,
    LETTERS,
    NO_DIFF_FIELD,
    SHAPES,
    STRUCTS,
    THREADS,
    TYPE_OF_SHAPE,
    integer,
    node,
)

# The types of the factors that give each type of product.
_PRODUCTS = {
    "float2": [("float2x2", "float2"), ("float2", "float2x2"), ("float2x3", "float3"), ("float3", "float3x2")],
    "float3": [("float2", "float2x3"), ("float3x2", "float2")],
    "float2x2": [("float2x2", "float2x2"), ("float2x3", "float3x2")],
    "float2x3": [("float2x2", "float2x3")],
}


@dataclass
class Variable:
    name: str
    type: str
    is_writable: bool = True
    tensor: str = ""  # the kind of tensor, if `type` is that of its elements
    below: int | None = None  # an integer that is known to be from 0 up to this, which it does not reach

    @property
    def node(self):
        return node("variable", self.tensor or self.type, self.name)


def _parts(type):
    """The types that one subscript, swizzle or field leads to."""
    if type in STRUCTS:
        return list(STRUCTS[type].values())
    if type in ARRAYS:
        return [ARRAYS[type][0]]
    shape = SHAPES.get(type, ())
    return [[], ["float", "float2", "float3"], [TYPE_OF_SHAPE.get(shape[1:])]][len(shape)]


def holds(whole, type, is_written=False):
    if whole == type:
        return True
    if len(SHAPES.get(whole, ())) == 1:
        return type in _parts(whole) and not (is_written and type == "float3")
    return any(holds(part, type, is_written) for part in _parts(whole))


class Expressions:
    """Subclasses give `declare` and `call`."""

    def __init__(self, choices):
        self.choices, self.random = choices, choices.random
        self.scope = []

    def _recent(self, variables):
        """Later variables are likelier, so that what a program computes tends to reach its result."""
        return self.random.choices(variables, range(2, len(variables) + 2))[0]

    def place(self, type, is_written=False, other_than=()):
        """A variable or a part of one, or None. Tensors are written only by stores."""
        found = [
            each
            for each in self.scope
            if holds(each.type, type, is_written) and each.name not in other_than and each.tensor != "WDiffTensor"
            if (each.is_writable and not each.tensor) or not is_written
        ]
        return self.part(self.whole(self._recent(found)), type, is_written) if found else None

    def whole(self, variable):
        if not variable.tensor:
            return variable.node
        if variable.tensor.endswith("WDiffTensor"):
            return node("cell", variable.type, None, variable.node, self.index(2))
        return node("index", variable.type, None, variable.node, self.index(THREADS))

    def part(self, whole, type, is_written):
        shape = SHAPES.get(whole.type, ())
        if whole.type == type and not (len(shape) == 1 and self.choices.chance("swizzle", 0.2)):
            return whole
        if whole.type in STRUCTS:
            fields = [each for each in STRUCTS[whole.type].items() if holds(each[1], type, is_written)]
            name, field = self.random.choice(fields)
            return self.part(node("member", field, name, whole), type, is_written)
        if len(shape) == 1 and (type != "float" or self.random.random() < 0.7):
            pick = self.random.sample if is_written else self.random.choices
            return node("swizzle", type, "".join(pick(LETTERS[: shape[0]], k=(*SHAPES[type], 1)[0])), whole)
        size = shape[0] if shape else ARRAYS[whole.type][1]
        return self.part(node("index", _parts(whole.type)[0], None, whole, self.index(size)), type, is_written)

    def _integers(self):
        return [each for each in self.scope if each.type == "int" and not each.tensor]

    def index(self, size):
        if not self._integers() or not self.choices.chance("run_time_index", 0.45):
            return integer(self.random.randrange(size))
        variable = self._recent(self._integers())
        if variable.below is None:
            return node("binary", "int", "%", node("builtin", "int", "abs", variable.node), integer(size))
        return variable.node if variable.below <= size else node("binary", "int", "%", variable.node, integer(size))

    def count(self):
        """An integer that differs from thread to thread, from 0 to MOST_COUNT."""
        found = [each.node for each in self.scope if each.name in ("n", "m")]
        return self.random.choice(found) if found else node("convert", "int", None, self._float_test())

    def integer(self):
        value = self.place("int") or self.count()
        if self.random.random() < 0.3:
            return node(
                "binary", "int", self.random.choice("+-"), value, self.random.choice([integer(1), self.count()])
            )
        return value

    def constant(self, type="float"):
        return node("constant", type, self.random.choice([-0.875, -0.625, -0.375, 0.375, 0.625, 0.75, 1.25]))

    def _float_test(self):
        threshold = node("constant", "float", self.random.choice([-0.3, -0.1, 0.1, 0.3]))
        return node("compare", "bool", self.random.choice("<>"), self.expression("float", 0), threshold)

    def condition(self, depth=1):
        match self.choices.pick(integer_test=4, float_test=4, logic=2 * depth, negation=0.4 * depth):
            case "integer_test":
                symbol = self.random.choice(["<", ">", "==", "!=", ">="])
                other = self.count() if self.random.random() < 0.25 else integer(self.random.randint(1, 2))
                return node("compare", "bool", symbol, self.integer(), other)
            case "logic":
                return node("logic", "bool", self.random.choice(["&&", "||"]), self.condition(0), self.condition(0))
            case "negation":
                return node("not", "bool", None, self.condition(0))
        return self._float_test()

    def scalar_for(self, type, depth):
        """A scalar where a vector or matrix is expected."""
        value = self.expression("float", depth)
        return value if self.choices.broadcasts_implicitly else node("convert", type, None, value)

    def operand(self, type, depth):
        can_broadcast = SHAPES.get(type) or type == ANY_VECTOR
        if can_broadcast and self.choices.chance("broadcast", 0.35):
            return self.scalar_for(type, depth)
        return self.expression(type, depth)

    def divisor(self, value):
        offset = node("constant", ANY_FLOAT if value.type == ANY_FLOAT else "float", 1.5)
        return node("binary", value.type, "+", node("binary", value.type, "*", value, value), offset)

    def construct(self, type, depth, kind="construct"):
        if type in STRUCTS:
            parts = STRUCTS[type].values()
        elif type in ARRAYS:
            parts = [ARRAYS[type][0]] * ARRAYS[type][1]
        elif type == "float3" and kind == "construct" and self.random.random() < 0.5:
            parts = self.random.sample(["float", "float2"], 2)
        else:
            parts = _parts(type)[:1] * SHAPES[type][0]
        values = [self.expression(part, depth) for part in parts]
        if NO_DIFF_FIELD in STRUCTS.get(type, ()) and self.random.random() < 0.5:
            values[-1] = node("detach", "float", None, values[-1])
        return node(kind, type, None, *values)

    def _leaf(self, type):
        if type in ("float", ANY_FLOAT) and self.random.random() < 0.08:
            return self.constant(type)
        if found := self.place(type):
            return found
        if type in ARRAYS or type in STRUCTS:
            return self.declare(type).node
        return self.constant() if type == "float" else self.construct(type, 0)

    def expression(self, type, depth):
        if type == "int":
            return self.integer()
        if depth <= 0:
            return self._leaf(type)
        rank, is_concrete = len(SHAPES.get(type, ())), type in SHAPES
        is_number = is_concrete or type in (ANY_FLOAT, ANY_VECTOR)
        kind = self.choices.pick(
            leaf=2,
            arithmetic=9 * is_number,
            division=1 * is_number,
            negative=0.4 * is_number,
            smooth=2 * is_number,
            conditional=1.2 * (is_number or type not in GENERICS),
            detach=0.4 * (type not in GENERICS),
            no_diff=0.2 * is_concrete,
            construct=2 * (rank > 0 or type in STRUCTS),
            splat=0.5 * (rank > 0),
            dot=1 * (type == "float"),
            from_integer=0.4 * (type == "float"),
            product=1.5 * (type in _PRODUCTS),
            transpose=1.5 * (rank == 2),
            part_of_value=0.6 * (is_concrete and rank < 2),
            call=2.5 * (type not in GENERICS),
        )
        return self._operation(kind, type, depth - 1) or self._leaf(type)

    def _operation(self, kind, type, depth):
        match kind:
            case "arithmetic" | "division":
                sides = [self.expression(type, depth), self.operand(type, self.random.randint(0, depth))]
                left, right = self.random.sample(sides, 2)
                if kind == "division":
                    return node("binary", type, "/", left, self.divisor(right))
                return node("binary", type, self.random.choice("+-**"), left, right)
            case "negative":
                return node("negate", type, None, self.expression(type, depth))
            case "smooth":
                return node("builtin", type, self.random.choice(["sin", "cos"]), self.expression(type, depth))
            case "conditional":
                return node("choose", type, None, self.condition(), self.expression(type, depth), self._leaf(type))
            case "detach":
                return node("detach", type, None, self.expression(type, depth))
            case "no_diff":
                # The reference takes no_diff on a call to cut the gradient, as detach does.
                return node("no_diff", type, None, node("builtin", type, "sin", self.expression(type, depth)))
            case "construct":
                return self.construct(type, 0)
            case "splat":
                return node("convert", type, None, self.expression("float", depth))
            case "dot":
                vector = ANY_VECTOR if self.place(ANY_VECTOR) else self.random.choice(["float2", "float3"])
                return node("builtin", type, "dot", self.expression(vector, depth), self._leaf(vector))
            case "from_integer":
                return node("binary", type, "*", node("convert", type, None, self.integer()), self._leaf(type))
            case "product":
                return node("builtin", type, "mul", *map(self._leaf, self.random.choice(_PRODUCTS[type])))
            case "transpose":
                return node("builtin", type, "transpose", self.expression(TYPE_OF_SHAPE[SHAPES[type][::-1]], depth))
            case "part_of_value":
                whole = self.random.choice([each for each in ("float2", "float3", "float2x2", "Inner") if each != type])
                return self.part(self.expression(whole, 1), type, False)
            case "call":
                return self.call(type)
        return None
