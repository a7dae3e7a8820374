"""Integer operations for operands that SPIR-V or Vulkan leaves undefined.

Each function gives None where the instruction is right as it is.
"""

import math

from aotc.targets.spirv_arithmetic import Arithmetic, Glsl, MathOp, Numeric, Value, select
from aotc.targets.spirv_module import Op

_DEPTH = 6  # how many instructions back a bound is looked for
_LARGEST_HALF = 65504
_DIGITS = {16: 11, 32: 24, 64: 53}
_ROUNDINGS = (Glsl.Round, Glsl.RoundEven, Glsl.Trunc, Glsl.Floor, Glsl.Ceil)


def _most(arithmetic: Arithmetic, id_: int, depth: int = _DEPTH) -> float:
    """A bound on an integer that cannot be negative; infinity where none is known."""
    if numbers := arithmetic.numbers(id_):
        return max(numbers) if min(numbers) >= 0 else math.inf
    definition = arithmetic.definitions.get(id_)
    if not definition or not depth:
        return math.inf
    type_, _, *operands = definition.operands

    def bounds(ids: list[int]) -> list[float]:
        return [_most(arithmetic, each, depth - 1) for each in ids]

    match definition.op:
        case Op.BitwiseAnd:
            bound = min(bounds(operands))
        case Op.UMod:
            bound = max(bounds(operands[1:])[0] - 1, 0)
        case Op.IAdd:
            bound = sum(bounds(operands))
        case Op.IMul:
            bound = math.prod(bounds(operands))
        case Op.ShiftLeftLogical:
            value, count = bounds(operands)
            bound = value * 2 ** min(count, 64)
        case Op.UConvert | Op.SConvert | Op.CompositeConstruct:
            bound = max(bounds(operands))
        case Op.Bitcast if arithmetic.value(operands[0]).type.of("uint") == arithmetic.numeric(type_).of("uint"):
            bound = math.inf if arithmetic.value(operands[0]).type.kind == "float" else bounds(operands)[0]
        case _:
            return math.inf
    return bound if bound < 1 << arithmetic.numeric(type_).width - 1 else math.inf


def _interval(arithmetic: Arithmetic, id_: int, depth: int = _DEPTH) -> tuple[float, float] | None:
    """Finite bounds on a float that cannot be NaN, but for rounding."""
    if numbers := arithmetic.numbers(id_):
        return (min(numbers), max(numbers)) if all(map(math.isfinite, numbers)) else None
    definition = arithmetic.definitions.get(id_)
    if not definition or not depth:
        return None
    operands = definition.operands[2:]
    if definition.op == Op.ExtInst:
        function, *operands = operands[1:]
        if function == Glsl.FSign:
            return -1, 1
        if function in _ROUNDINGS and (inner := _interval(arithmetic, operands[0], depth - 1)):
            return math.floor(inner[0]), math.ceil(inner[1])
        if function != Glsl.FClamp:
            return None
    elif definition.op not in (MathOp.FAdd, MathOp.FMul, MathOp.VectorTimesScalar):
        return None
    first, second = (_interval(arithmetic, each, depth - 1) for each in operands[-2:])
    if not first or not second:
        return None
    if definition.op == Op.ExtInst:
        ends = [*first, *second]
    else:
        ends = [a + b if definition.op == MathOp.FAdd else a * b for a in first for b in second]
    return (min(ends), max(ends)) if max(map(abs, ends)) < _LARGEST_HALF else None


def shift(op: int, x: Value, count: Value) -> Value | None:
    """A count that is negative, or the width or more, shifts every bit out."""
    last = x.type.width - 1
    if _most(x.arithmetic, count.id) <= last:
        return None
    shifted = x.apply(op, count.call(Glsl.UMin, last) if op == Op.ShiftRightArithmetic else count)
    return shifted if op == Op.ShiftRightArithmetic else select(count.test(Op.UGreaterThan, last), 0, shifted)


def divide(op: int, x: Value, y: Value) -> Value | None:
    """A quotient or remainder. Both are 0 for a divisor of 0, and the most negative number over -1 is itself."""
    is_signed = op in (Op.SDiv, Op.SRem)
    is_safe = bool(y.numbers) and not {0, -1} & set(y.numbers)
    if is_safe and op != Op.SRem:
        return None
    divisor = y
    if not is_safe:
        is_zero = y.equals(0)
        overflows = x.equals(1 << x.type.width - 1) & y.equals(-1) if is_signed else None
        divisor = select(is_zero | overflows if overflows else is_zero, 1, y)
    # Vulkan leaves SRem undefined for a negative operand.
    result = x - x.apply(Op.SDiv, divisor) * divisor if op == Op.SRem else x.apply(op, divisor)
    is_remainder = op in (Op.SRem, Op.UMod)  # which is 0 already, as the divisor has become 1
    return result if is_safe or is_remainder else select(is_zero, 0, result)


def _clamp(function: int, x: Value, low: Value, high: Value) -> Value | None:
    """UClamp and SClamp are undefined when the bounds cross."""
    if low.numbers and high.numbers and max(low.numbers) <= min(high.numbers):
        return None
    larger, smaller = (Glsl.SMax, Glsl.SMin) if function == Glsl.SClamp else (Glsl.UMax, Glsl.UMin)
    return x.call(larger, low).call(smaller, high)


def function(number: int, x: Value, *others: Value) -> Value | None:
    """One of GLSL.std.450. Slang gives SAbs unsigned numbers, Fma integers and FindILsb narrow ones."""
    if number == Glsl.SAbs and x.type.kind == "uint":
        return x
    if number in (Glsl.UClamp, Glsl.SClamp):
        return _clamp(number, x, *others)
    if number == Glsl.Fma:
        return x * others[0] + others[1]
    if number == Glsl.FindILsb and x.type.width < 32:
        return x.apply(Op.UConvert, to=x.type.of("uint")).call(Glsl.FindILsb)
    return None


def from_float(op: int, x: Value, to: Numeric) -> Value | None:
    """A float beyond the integer's range gives the nearer end of it, and NaN gives 0."""
    is_signed = op == MathOp.ConvertFToS
    bits = to.width - is_signed
    lowest, highest = -(1 << bits) * is_signed, (1 << bits) - 1
    known = _interval(x.arithmetic, x.id)
    if known and lowest <= known[0] and known[1] <= highest and (x.type.width > 16 or to.width > 8):
        return None
    x = x.as_float(max(x.type.width, 32))
    unused = max(bits - _DIGITS[x.type.width], 0)
    highest_float = highest >> unused << unused
    number = select(x.is_nan(), 0, x) if is_signed else x
    converted = number.call(Glsl.NClamp, lowest, highest_float).apply(op, to=to)
    return select(x > highest_float, highest, converted) if unused else converted
