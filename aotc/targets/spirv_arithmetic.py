"""Writes SPIR-V arithmetic as Python expressions. The numbers are those of SPIR-V and GLSL.std.450."""

import struct
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Literal

from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_module import Decoration, Op

GLSL = "GLSL.std.450"
_FLOAT_FORMATS = {16: "<e", 32: "<f", 64: "<d"}


class MathOp(IntEnum):
    ConvertFToU = 109
    ConvertFToS = 110
    ConvertUToF = 112
    FConvert = 115
    FNegate = 127
    FAdd = 129
    FSub = 131
    FMul = 133
    FDiv = 136
    FRem = 140
    VectorTimesScalar = 142
    IsNan = 156
    IsInf = 157
    FOrdEqual = 180
    FOrdLessThan = 184
    FOrdLessThanEqual = 188
    BitwiseOr = 197


class Glsl(IntEnum):
    Round = 1
    RoundEven = 2
    Trunc = 3
    FAbs = 4
    SAbs = 5
    FSign = 6
    Floor = 8
    Ceil = 9
    Fract = 10
    Radians = 11
    Degrees = 12
    Sin = 13
    Cos = 14
    Tan = 15
    Asin = 16
    Acos = 17
    Atan = 18
    Sinh = 19
    Cosh = 20
    Tanh = 21
    Asinh = 22
    Acosh = 23
    Atanh = 24
    Atan2 = 25
    Pow = 26
    Exp = 27
    Log = 28
    Exp2 = 29
    Log2 = 30
    Sqrt = 31
    InverseSqrt = 32
    Modf = 35
    FMin = 37
    UMin = 38
    SMin = 39
    FMax = 40
    UMax = 41
    SMax = 42
    FClamp = 43
    UClamp = 44
    SClamp = 45
    FMix = 46
    Step = 48
    SmoothStep = 49
    Fma = 50
    Frexp = 51
    Ldexp = 53
    PackSnorm4x8 = 54
    PackUnorm4x8 = 55
    PackSnorm2x16 = 56
    PackUnorm2x16 = 57
    PackHalf2x16 = 58
    Length = 66
    Distance = 67
    Normalize = 69
    FindILsb = 73
    NMin = 79
    NMax = 80
    NClamp = 81


@dataclass(frozen=True)
class Numeric:
    """A scalar or vector type."""

    kind: Literal["bool", "int", "uint", "float"]
    width: int = 32
    lanes: int = 1

    def of(self, kind: Literal["bool", "int", "uint", "float"], width: int = 32) -> "Numeric":
        return Numeric(kind, width, self.lanes)

    @property
    def scalar(self) -> "Numeric":
        return replace(self, lanes=1)


class Arithmetic:
    """Emits through an editor, and reads the values that the module had at the start."""

    def __init__(self, editor: Editor) -> None:
        self.editor = editor
        self.definitions = editor.module.definitions()

    def numeric(self, type_: int) -> Numeric:
        declaration = self.editor.module.types[type_]
        if declaration.op == Op.TypeVector:
            return replace(self.numeric(declaration.operands[1]), lanes=declaration.operands[2])
        if declaration.op == Op.TypeInt:
            return Numeric("int" if declaration.operands[2] else "uint", declaration.operands[1])
        return Numeric("float", declaration.operands[1]) if declaration.op == Op.TypeFloat else Numeric("bool")

    def type_id(self, type_: Numeric) -> int:
        if type_.lanes > 1:
            return self.editor.declare(Op.TypeVector, self.type_id(type_.scalar), type_.lanes)
        if type_.kind == "float":
            return self.editor.declare(Op.TypeFloat, type_.width)
        if type_.kind == "bool":
            return self.editor.bool_type
        return self.editor.declare(Op.TypeInt, type_.width, int(type_.kind == "int"))

    def value(self, id_: int) -> "Value":
        return Value(self, id_, self.numeric(self.editor.type_of(id_)))

    def emit(self, op: int, type_: Numeric, *operands: "Value | int") -> "Value":
        """A bare number among the operands is a literal word."""
        words = [each.id if isinstance(each, Value) else each for each in operands]
        return Value(self, self.editor.emit(op, self.type_id(type_), *words), type_)

    def constant(self, type_: Numeric, number: float) -> "Value":
        """The same in every lane."""
        if type_.lanes > 1:
            op, words = Op.ConstantComposite, [self.constant(type_.scalar, number).id] * type_.lanes
        else:
            op, words = Op.Constant, _words(type_, number)
        return Value(self, self.editor.constant(op, self.type_id(type_), *words), type_)

    def operand_of(self, id_: int, op: int, function: int = 0) -> int:
        """The last operand of the instruction that gave a value; 0 if that is not `op`, or not this `function`."""
        definition = self.definitions.get(id_)
        is_match = definition and definition.op == op and (not function or definition.operands[3] == function)
        return definition.operands[-1] if definition and is_match else 0

    def numbers(self, id_: int) -> list[float]:
        """The lanes of a constant; empty for any other value."""
        definition = self.definitions.get(id_)
        if not definition or definition.op not in (Op.Constant, Op.ConstantComposite, Op.ConstantNull):
            return []
        type_, words = self.numeric(definition.operands[0]), definition.operands[2:]
        if definition.op == Op.Constant:
            return [_number(type_, words)]
        if definition.op == Op.ConstantNull:
            return [0] * type_.lanes
        lanes = [self.numbers(each) for each in words]
        return [lane[0] for lane in lanes] if all(lanes) else []


def _words(type_: Numeric, number: float) -> list[int]:
    size = max(type_.width // 8, 4)
    if type_.kind == "float":
        content = struct.pack(_FLOAT_FORMATS[type_.width], number).ljust(size, b"\0")
    else:
        bits = (int(number) % (1 << type_.width)).to_bytes(type_.width // 8, "little")
        content = bits.ljust(size, b"\xff" if type_.kind == "int" and bits[-1] > 127 else b"\0")
    return list(struct.unpack(f"<{size // 4}I", content))


def _number(type_: Numeric, words: list[int]) -> float:
    content = struct.pack(f"<{len(words)}I", *words)[: type_.width // 8]
    if type_.kind == "float":
        return float(struct.unpack(_FLOAT_FORMATS[type_.width], content)[0])
    return int.from_bytes(content, "little", signed=type_.kind == "int")


@dataclass(frozen=True)
class Value:
    """A Python number beside one becomes a constant of its type. A comparison with NaN is false."""

    arithmetic: Arithmetic
    id: int
    type: Numeric

    def like(self, other: "Value | float") -> "Value":
        return other if isinstance(other, Value) else self.arithmetic.constant(self.type, other)

    @property
    def numbers(self) -> list[float]:
        return self.arithmetic.numbers(self.id)

    def apply(self, op: int, *others: "Value | float", to: Numeric | None = None) -> "Value":
        return self.arithmetic.emit(op, to or self.type, self, *map(self.like, others))

    def call(self, function: Glsl, *others: "Value | float", to: Numeric | None = None) -> "Value":
        glsl = self.arithmetic.editor.instruction_set(GLSL)
        return self.arithmetic.emit(Op.ExtInst, to or self.type, glsl, function, self, *map(self.like, others))

    def test(self, op: int, *others: "Value | float") -> "Value":
        return self.apply(op, *others, to=self.type.of("bool"))

    def bits_as(self, type_: Numeric) -> "Value":
        return self if type_ == self.type else self.apply(Op.Bitcast, to=type_)

    def as_float(self, width: int) -> "Value":
        """Of a float."""
        return self if width == self.type.width else self.apply(MathOp.FConvert, to=self.type.of("float", width))

    def in_order(self) -> "Value":
        """Keeps a driver from regrouping the operation that gave it."""
        self.arithmetic.editor.decorate(self.id, Decoration.NoContraction)
        return self

    def lane(self, index: int) -> "Value":
        return (
            self if self.type.lanes == 1 else self.arithmetic.emit(Op.CompositeExtract, self.type.scalar, self, index)
        )

    def _op(self, of_floats: int, of_signed: int, of_unsigned: int) -> int:
        return {"float": of_floats, "int": of_signed, "uint": of_unsigned}[self.type.kind]

    def __add__(self, other: "Value | float") -> "Value":
        return self.apply(self._op(MathOp.FAdd, Op.IAdd, Op.IAdd), other)

    def __sub__(self, other: "Value | float") -> "Value":
        return self.apply(self._op(MathOp.FSub, Op.ISub, Op.ISub), other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __mul__(self, other: "Value | float") -> "Value":
        return self.apply(self._op(MathOp.FMul, Op.IMul, Op.IMul), other)

    def __truediv__(self, other: "Value | float") -> "Value":
        return self.apply(self._op(MathOp.FDiv, Op.SDiv, Op.UDiv), other)

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    def __mod__(self, other: "Value | int") -> "Value":
        return self.apply(Op.UMod, other)

    def __neg__(self) -> "Value":
        return self.apply(self._op(MathOp.FNegate, Op.SNegate, Op.SNegate))

    def __abs__(self) -> "Value":
        return self.call(Glsl.FAbs)

    def __lshift__(self, other: "Value | int") -> "Value":
        return self.apply(Op.ShiftLeftLogical, other)

    def __rshift__(self, other: "Value | int") -> "Value":
        return self.apply(Op.ShiftRightLogical, other)

    def __and__(self, other: "Value | int") -> "Value":
        return self.apply(Op.LogicalAnd if self.type.kind == "bool" else Op.BitwiseAnd, other)

    def __or__(self, other: "Value | int") -> "Value":
        return self.apply(Op.LogicalOr if self.type.kind == "bool" else MathOp.BitwiseOr, other)

    def __invert__(self) -> "Value":
        return self.apply(Op.LogicalNot)

    def __lt__(self, other: "Value | float") -> "Value":
        return self.test(self._op(MathOp.FOrdLessThan, Op.SLessThan, Op.ULessThan), other)

    def __le__(self, other: "Value | float") -> "Value":
        return self.test(self._op(MathOp.FOrdLessThanEqual, Op.SLessThanEqual, Op.ULessThanEqual), other)

    def __gt__(self, other: "Value | float") -> "Value":
        return self.like(other) < self

    def __ge__(self, other: "Value | float") -> "Value":
        return self.like(other) <= self

    def equals(self, other: "Value | float") -> "Value":
        return self.test(self._op(MathOp.FOrdEqual, Op.IEqual, Op.IEqual), other)

    def is_nan(self) -> "Value":
        return self.test(MathOp.IsNan)

    def is_inf(self) -> "Value":
        return self.test(MathOp.IsInf)


def vector(lanes: list[Value]) -> Value:
    first = lanes[0]
    if len(lanes) == 1:
        return first
    return first.arithmetic.emit(Op.CompositeConstruct, replace(first.type, lanes=len(lanes)), *lanes)


def select(condition: Value, yes: Value | float, no: Value) -> Value:
    return no.arithmetic.emit(Op.Select, no.type, condition, no.like(yes), no)
