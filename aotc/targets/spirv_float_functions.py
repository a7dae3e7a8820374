"""Float functions for arguments that GLSL.std.450 leaves undefined, or that drivers' own formulas overflow on.

The results are C's. Each function takes the operands of the instruction that it replaces.
"""

import math
from collections.abc import Callable
from functools import wraps

from aotc.targets.spirv_arithmetic import Glsl, MathOp, Numeric, Value, select
from aotc.targets.spirv_module import Op

Correction = Callable[..., Value]

_SIGN_BIT = 1 << 31
_MOST_MULTIPLIED = 8  # the largest constant exponent for which multiplying is as quick and as accurate as Pow
# Below this, two terms of a series are more accurate than a difference of exponentials, or a logarithm near 1.
_SMALL = 1 / 16
# Above this, 1 / exp(x) is lost beside exp(x), and 1 beside x * x.
_LARGE_EXPONENT, _LARGE = 16, 4096


def _in_float(function: Correction) -> Correction:
    """Half has too little range for the steps between, and its bits would need 16-bit integers."""

    @wraps(function)
    def widened(*operands: Value) -> Value:
        return function(*(each.as_float(32) for each in operands)).as_float(operands[0].type.width)

    return widened


def _bits(x: Value) -> Value:
    return x.bits_as(x.type.of("uint"))


def _has_sign_bit(x: Value) -> Value:
    return _bits(x) >= _SIGN_BIT


def _with_sign_of(x: Value, magnitude: Value) -> Value:
    return (_bits(magnitude) | _bits(x) & _SIGN_BIT).bits_as(x.type)


def _keeping_nan(x: Value, result: Value) -> Value:
    return select(x.is_nan(), x, result)


def _clamp(x: Value, low: Value | float, high: Value | float) -> Value:
    """FClamp and NClamp are undefined when the bounds cross."""
    return x.call(Glsl.NMax, low).call(Glsl.NMin, high)


def _trunc(x: Value) -> Value:
    """Mesa's Trunc and RoundEven can be wrong for doubles, where its Floor is right."""
    if x.type.width < 64:
        return x.call(Glsl.Trunc)
    size = abs(x).call(Glsl.Floor)
    return select(x < 0, -size, size)


def _round(x: Value) -> Value:
    if x.type.width < 64:
        return x.call(Glsl.RoundEven)
    below = abs(x).call(Glsl.Floor)
    rest, is_odd = abs(x) - below, (below * 0.5).call(Glsl.Floor) < below * 0.5
    size = select((rest > 0.5) | rest.equals(0.5) & is_odd, below + 1, below)
    return select(x < 0, -size, size)


def _sign(x: Value) -> Value:
    return select(x > 0, 1, select(x < 0, -1, x.like(0)))


def _length(x: Value) -> Value:
    """A driver may square even a scalar, which can overflow."""
    return abs(x) if x.type.lanes == 1 else x.call(Glsl.Length, to=x.type.scalar)


def _smoothstep(low: Value, high: Value, x: Value) -> Value:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - (t + t))


def _whole_power(x: Value, exponent: int) -> Value:
    if exponent < 0:
        return 1 / _whole_power(x, -exponent)
    if exponent < 2:
        return x if exponent else x.like(1)
    root = _whole_power(x, exponent // 2)
    return root * root * x if exponent % 2 else root * root


def _is_finite_and_negative(x: Value) -> Value:
    return (x < 0) & (x > -math.inf)


@_in_float
def _any_power(x: Value, y: Value) -> Value:
    size = abs(x)
    is_whole = y.call(Glsl.Trunc).equals(y)
    is_odd = is_whole & ~(y * 0.5).call(Glsl.Trunc).equals(y * 0.5)
    power = select(size.equals(0), select(y < 0, math.inf, size), size.call(Glsl.Pow, y))
    power = select(size.is_inf(), select(y < 0, 0, size), power)
    power = select(size.equals(1), 1, power)
    power = select(is_odd, _with_sign_of(x, power), power)
    power = select(x.is_nan() | y.is_nan() | _is_finite_and_negative(x) & ~is_whole, math.nan, power)
    return select(y.equals(0) | x.equals(1), 1, power)


def _pow(x: Value, y: Value) -> Value:
    """A constant operand leaves fewer cases to tell apart."""
    if x.numbers and all(0 < base < math.inf and base != 1 for base in x.numbers):
        return _keeping_nan(y, x.call(Glsl.Pow, y))
    if len(set(y.numbers)) == 1 and y.numbers[0] in range(-_MOST_MULTIPLIED, _MOST_MULTIPLIED + 1):
        return _whole_power(x, int(y.numbers[0]))
    if y.numbers and all(exponent > 0 and exponent % 1 > 0 for exponent in y.numbers):
        elsewhere = select(_is_finite_and_negative(x), math.nan, abs(x))
        return select((x > 0) & (x < math.inf), x.call(Glsl.Pow, y), elsewhere)
    return _any_power(x, y)


@_in_float
def _atan2(y: Value, x: Value) -> Value:
    """The angle is found in the first octant, where no operand is zero, infinite or too large to divide by."""
    across, up = abs(x), abs(y)
    is_steep = up > across
    less, more = select(is_steep, across, up), select(is_steep, up, across)
    scale = select(more > 2.0**64, 2.0**-64, x.like(1))
    slope = select(less.equals(more), 1, (less * scale).in_order() / (more * scale).in_order())
    angle = select(more.equals(0), 0, slope).call(Glsl.Atan)
    angle = select(is_steep, math.pi / 2 - angle, angle)
    angle = select(_has_sign_bit(x), math.pi - angle, angle)
    return select(x.is_nan() | y.is_nan(), math.nan, _with_sign_of(y, angle))


def _passing_nan(function: Glsl) -> Correction:
    return lambda x: _keeping_nan(x, x.call(function))


def _logarithm(function: Glsl) -> Correction:
    return lambda x: select(x > 0, x.call(function), select(x.equals(0), -math.inf, x.like(math.nan)))


def _within_one(function: Glsl) -> Correction:
    return lambda x: select(abs(x) <= 1, x.call(function), x.like(math.nan))


def _series(x: Value, cubic: float, elsewhere: Value) -> Value:
    """An odd function, from its term in x^3 and its magnitude away from zero."""
    return select(abs(x) < _SMALL, x + x * (x * x * cubic), _keeping_nan(x, _with_sign_of(x, elsewhere)))


def _exponentials(x: Value, sign: int) -> Value:
    """(exp(|x|) + sign * exp(-|x|)) / 2, which is finite a little beyond where exp(|x|) is."""
    is_large = abs(x) > _LARGE_EXPONENT
    grown = select(is_large, abs(x) - 1, abs(x)).call(Glsl.Exp)
    return select(is_large, (grown * (math.e / 2)).in_order(), (grown + sign / grown) * 0.5)


@_in_float
def _sinh(x: Value) -> Value:
    return _series(x, 1 / 6, _exponentials(x, -1))


@_in_float
def _cosh(x: Value) -> Value:
    return _keeping_nan(x, _exponentials(x, 1))


@_in_float
def _tanh(x: Value) -> Value:
    shrunk = (abs(x) * -2).call(Glsl.Exp)
    return _series(x, -1 / 3, (1 - shrunk) / (shrunk + 1))


def _logarithm_with_root(x: Value, square: Value) -> Value:
    """log(x + sqrt(square)), where the square is near x * x and may have overflowed."""
    is_large = x > _LARGE
    logarithm = select(is_large, x, x + square.call(Glsl.Sqrt)).call(Glsl.Log)
    return select(is_large, logarithm + math.log(2), logarithm)


@_in_float
def _asinh(x: Value) -> Value:
    return _series(x, -1 / 6, _logarithm_with_root(abs(x), x * x + 1))


@_in_float
def _acosh(x: Value) -> Value:
    return select(x >= 1, _logarithm_with_root(x, (x - 1) * (x + 1)), x.like(math.nan))


@_in_float
def _atanh(x: Value) -> Value:
    size = abs(x)
    inside = ((size + 1) / (1 - size)).call(Glsl.Log) * 0.5
    return _series(x, 1 / 3, select(size < 1, inside, select(size.equals(1), math.inf, x.like(math.nan))))


def _ldexp(x: Value, exponent: Value) -> Value:
    """Ldexp is undefined where it overflows. Three factors that do not overflow reach from any float to any other."""
    scaled = x.as_float(max(x.type.width, 32))
    most = 1022 if x.type.width == 64 else 126
    steps = 1 if exponent.numbers and max(map(abs, exponent.numbers)) <= most else 3
    rest = _as_int32(exponent)
    for _ in range(steps):
        step = rest.call(Glsl.SClamp, -most, most)
        scaled, rest = (scaled * scaled.like(1).call(Glsl.Ldexp, step)).in_order(), rest - step
    return scaled.as_float(x.type.width)


def exp2_of_double(x: Value) -> Value:
    """Exp2 takes no doubles, so this is the series of exp on what is left beside the nearest whole number."""
    near = _clamp(x, -1100, 1100)
    whole = (near + 0.5).call(Glsl.Floor)
    rest, power = (near - whole).in_order() * math.log(2), x.like(0)
    for term in reversed(range(14)):
        power = power * rest + 1 / math.factorial(term)
    return _keeping_nan(x, _ldexp(power, whole.apply(MathOp.ConvertFToS, to=x.type.of("int"))))


def _as_int32(number: Value) -> Value:
    """The nearest one."""
    if number.type.kind == "uint":
        if number.type.width >= 32:
            number = number.call(Glsl.UMin, _SIGN_BIT - 1)
        if number.type.width != 32:
            number = number.apply(Op.UConvert, to=number.type.of("uint"))
        return number.bits_as(number.type.of("int"))
    if number.type.width > 32:
        number = number.call(Glsl.SClamp, -_SIGN_BIT, _SIGN_BIT - 1)
    return number if number.type.width == 32 else number.apply(Op.SConvert, to=number.type.of("int"))


def _frexp(x: Value, exponent_pointer: Value) -> Value:
    is_finite = abs(x) < math.inf
    return select(is_finite, select(is_finite, x, x.like(0)).call(Glsl.Frexp, exponent_pointer), x)


def _modf(x: Value, whole_pointer: Value) -> Value:
    whole = _trunc(x)
    x.arithmetic.editor.add(Op.Store, whole_pointer.id, whole.id)
    return select(x.is_inf(), 0, x - whole)


def _pack_half(pair: Value) -> Value:
    """Rounds to nearest even. PackHalf2x16 may truncate, and drivers differ on what overflows."""
    size = _bits(pair) & _SIGN_BIT - 1
    normal = (size - 0x38000000 + 0xFFF + (size >> 13 & 1) >> 13).call(Glsl.UMin, 0x7C00)
    # Adding 0.5 lines the float's last bit up with 2^-24, the step of a subnormal half.
    subnormal = _bits(abs(pair) + 0.5) - 0x3F000000
    halves = (
        select(size > 0x7F800000, 0x7E00, select(size < 0x38800000, subnormal, normal)) | _bits(pair) >> 16 & 0x8000
    )
    return halves.lane(0) | halves.lane(1) << 16


def _pack_normalised(function: Glsl, lowest: int) -> Correction:
    """The clamp inside these is undefined for NaN."""
    return lambda x: x.call(Glsl.NMax, lowest).call(function, to=Numeric("uint"))


CORRECTIONS: dict[int, Correction] = {
    Glsl.Round: _round,
    Glsl.RoundEven: _round,
    Glsl.Trunc: _trunc,
    Glsl.Fract: lambda x: x - x.call(Glsl.Floor),
    Glsl.Radians: lambda x: x * (math.pi / 180),
    Glsl.Degrees: lambda x: x * (180 / math.pi),
    Glsl.FMin: lambda x, y: x.call(Glsl.NMin, y),
    Glsl.FMax: lambda x, y: x.call(Glsl.NMax, y),
    Glsl.FClamp: _clamp,
    Glsl.FSign: _sign,
    Glsl.Step: lambda edge, x: select(x < edge, 0, x.like(1)),
    Glsl.SmoothStep: _smoothstep,
    Glsl.FMix: lambda x, y, share: x + (y - x) * share,  # as Slang defines it; drivers choose among three formulas
    Glsl.Length: _length,
    Glsl.Distance: lambda x, y: _length(x - y),
    Glsl.Normalize: lambda x: x / abs(x) if x.type.lanes == 1 else x.call(Glsl.Normalize),
    Glsl.Pow: _pow,
    Glsl.Exp: _passing_nan(Glsl.Exp),
    Glsl.Exp2: _passing_nan(Glsl.Exp2),
    Glsl.Log: _logarithm(Glsl.Log),
    Glsl.Log2: _logarithm(Glsl.Log2),
    Glsl.Atan: _passing_nan(Glsl.Atan),
    Glsl.Asin: _within_one(Glsl.Asin),
    Glsl.Acos: _within_one(Glsl.Acos),
    Glsl.Atan2: _atan2,
    Glsl.Sinh: _sinh,
    Glsl.Cosh: _cosh,
    Glsl.Tanh: _tanh,
    Glsl.Asinh: _asinh,
    Glsl.Acosh: _acosh,
    Glsl.Atanh: _atanh,
    Glsl.Ldexp: _ldexp,
    Glsl.Frexp: _frexp,
    Glsl.Modf: _modf,
    Glsl.PackHalf2x16: _pack_half,
    Glsl.PackSnorm4x8: _pack_normalised(Glsl.PackSnorm4x8, -1),
    Glsl.PackSnorm2x16: _pack_normalised(Glsl.PackSnorm2x16, -1),
    Glsl.PackUnorm4x8: _pack_normalised(Glsl.PackUnorm4x8, 0),
    Glsl.PackUnorm2x16: _pack_normalised(Glsl.PackUnorm2x16, 0),
}
