"""What each of Slang's built-ins should give, in numpy and Python's own integers, and the edge values to try it on.

An operation is a Slang expression in x, y and z of type T, whose scalar is S. `I` and `U` are `int` and `uint` in T's shape.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest

IS_THOROUGH = bool(os.getenv("AOTC_FUZZ"))
FLOATS = {"half": np.float16, "float": np.float32, "double": np.float64}
INTEGERS = {
    f"{sign}int{bits}_t".replace("32_t", ""): np.dtype(f"{sign}int{bits}").type
    for bits in (8, 16, 32, 64)
    for sign in ("", "u")
}
SCALARS = FLOATS | INTEGERS


@dataclass(frozen=True)
class Operation:
    slang: str
    expected: Callable
    # Of floats: exact, within a few roundings, or as near as Vulkan asks a transcendental function to be.
    accuracy: str = "exact"
    where: Callable | None = None  # the operands that it has a meaning for, if not all
    has_matrix_form: bool = True


def skip_if_absent(driver_name, *scalars):
    if driver_name == "swiftshader" and not set(scalars) <= {"float", "int", "uint"}:
        pytest.skip("SwiftShader has only 32-bit arithmetic")


def compiled(build, source, kernels, limits=None, **options):
    """For the one target that runs."""
    return build(source, kernels, only=({"vulkan": "spirv", "cuda": "ptx"}[build.backend],), **options).load(
        limits=limits or {}
    )


def literal(number, scalar):
    """Slang source for it."""
    if scalar in INTEGERS:
        return f"{scalar}({number}{'ull' if number >= 1 << 63 else 'll'})"
    if math.isfinite(number):
        return repr(number) + {"half": "h", "float": "f", "double": "L"}[scalar]
    return f"{scalar}({0.0 if math.isnan(number) else math.copysign(1, number)}f / 0.0f)"


def edge_values(scalar):
    dtype = SCALARS[scalar]
    if scalar in INTEGERS:
        low, high, bits = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), np.iinfo(dtype).bits
        values = [0, 1, 2, 3, 7, -1, -2, -7, bits - 1, bits, bits + 1, 100, low, low + 1, high, high - 1, high // 2 + 1]
        values += [high // 3, 0xD0000000_80000001, 1 << 32]
        return np.array(sorted({wrapped(each, scalar) for each in values}), dtype)
    sizes = [0, 1e-3, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 11, 89, 255.5, 300, 40000, math.inf]
    if scalar != "half":
        sizes += [1e-30, 1e-10, 8388609, 2**31, 3e9, 2**32, 2**63, 1e19, 1e30]
    if scalar == "double":
        sizes += [1e-300, 2**31 - 0.5, 2**52 + 1, 1e300]
    return np.array([*sizes, *(-float(size) for size in sizes), math.nan], dtype)


def wrapped(number, scalar):
    limits = np.iinfo(INTEGERS[scalar])
    return (number - int(limits.min)) % (1 << limits.bits) + int(limits.min)


def converted(number, scalar):
    """A Python number as the type. A float saturates in an integer, and an integer wraps."""
    if scalar in FLOATS:
        return FLOATS[scalar](float(number))
    if isinstance(number, int):
        return wrapped(number, scalar)
    limits = np.iinfo(INTEGERS[scalar])
    return 0 if math.isnan(number) else int(min(max(number, int(limits.min)), int(limits.max)))


def _clamp(x, low, high):
    return np.fmin(np.fmax(x, low), high)


def _smoothstep(low, high, x):
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _is_moderate(*operands):
    """Neither overflow nor cancellation tells one order of the steps from another."""
    return np.logical_and.reduce([(abs(each) <= 11) & (each * 2 % 1 == 0) for each in operands])


def _power(exponent):
    return Operation(f"pow(x, T(S({exponent})))", lambda x, y, z: np.float_power(x, exponent), "function")


def _function(name, expected, **options):
    return Operation(f"{name}(x)", lambda x, y, z: expected(x.astype(np.float64)), "function", **options)


def _exponent(y):
    return np.clip(np.nan_to_num(y.astype(np.float64)), -(2**31), 2**31 - 1).astype(np.int32)


_COMPARISONS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal, "==": np.equal, "!=": np.not_equal}  # fmt: skip
_COMPARED = [
    Operation(f"T(x {symbol} y)", lambda x, y, z, compare=compare: compare(x, y) * 1, has_matrix_form=False)
    for symbol, compare in _COMPARISONS.items()
]

FLOAT_OPERATIONS = [
    *_COMPARED,
    Operation("x + y", lambda x, y, z: x + y),
    Operation("x * y", lambda x, y, z: x * y),
    Operation("x / y", lambda x, y, z: x / y, "rounded"),
    Operation("-x", lambda x, y, z: -x),
    Operation("x % y", lambda x, y, z: np.fmod(x, y)),
    Operation("fmod(x, y)", lambda x, y, z: np.fmod(x, y)),
    Operation("fmod(x, T(S(2)))", lambda x, y, z: np.fmod(x, 2)),
    Operation("abs(x)", lambda x, y, z: abs(x)),
    Operation("floor(x)", lambda x, y, z: np.floor(x)),
    Operation("ceil(x)", lambda x, y, z: np.ceil(x)),
    Operation("trunc(x)", lambda x, y, z: np.trunc(x)),
    Operation("round(x)", lambda x, y, z: np.rint(x)),
    Operation("rint(x)", lambda x, y, z: np.rint(x), has_matrix_form=False),
    Operation("frac(x)", lambda x, y, z: x - np.floor(x), "rounded"),
    Operation("T(sign(x))", lambda x, y, z: np.nan_to_num(np.sign(x)), has_matrix_form=False),
    Operation("min(x, y)", lambda x, y, z: np.fmin(x, y)),
    Operation("max(x, y)", lambda x, y, z: np.fmax(x, y)),
    Operation("clamp(x, y, z)", _clamp),
    Operation("saturate(x)", lambda x, y, z: _clamp(x, 0, 1)),
    Operation("step(x, y)", lambda x, y, z: np.where(y < x, 0, 1)),
    Operation("smoothstep(x, y, z)", _smoothstep, "function"),
    Operation("lerp(x, y, z)", lambda x, y, z: x + (y - x) * z, where=_is_moderate),
    Operation("mad(x, y, z)", lambda x, y, z: x * y + z, where=_is_moderate),
    Operation("rcp(x)", lambda x, y, z: 1 / x, "rounded"),
    Operation("sqrt(x)", lambda x, y, z: np.sqrt(x), "rounded"),
    Operation("rsqrt(x)", lambda x, y, z: 1 / np.sqrt(x), "rounded"),
    Operation("T(isnan(x))", lambda x, y, z: np.isnan(x), has_matrix_form=False),
    Operation("T(isinf(x))", lambda x, y, z: np.isinf(x), has_matrix_form=False),
    Operation("T(isfinite(x))", lambda x, y, z: np.isfinite(x), has_matrix_form=False),
    Operation("copysign(x, y)", lambda x, y, z: np.copysign(x, y), where=lambda x, y, z: y == y, has_matrix_form=False),
    Operation("modf_rest(x)", lambda x, y, z: np.modf(x)[0]),
    Operation("modf_whole(x)", lambda x, y, z: np.modf(x)[1]),
    Operation("frexp_rest(x)", lambda x, y, z: np.frexp(x)[0], has_matrix_form=False),
    Operation("T(frexp_exponent(x))", lambda x, y, z: np.frexp(x)[1] * np.isfinite(x), has_matrix_form=False),
    Operation("ldexp(x, I(y))", lambda x, y, z: np.ldexp(x, _exponent(y)), has_matrix_form=False),
    _function("exp2", np.exp2),
    _function("degrees", np.degrees),
    _function("radians", np.radians, has_matrix_form=False),
]

# Vulkan has none of these for doubles.
TRANSCENDENTALS = [
    Operation("pow(x, y)", lambda x, y, z: np.float_power(x, y), "function"),
    *map(_power, (0, 1, 2, 3, -1, -2, 0.5, 2.25, -0.5, 21)),
    Operation("pow(T(S(2)), x)", lambda x, y, z: np.float_power(2, x), "function"),
    Operation("pow(T(S(-1)), x)", lambda x, y, z: np.float_power(-1, x), "function"),
    Operation("atan2(x, y)", lambda x, y, z: np.arctan2(x.astype(np.float64), y), "angle"),
    *(
        Operation(f"{name}(x)", lambda x, y, z, name=name: getattr(np, name)(x.astype(np.float64)), "angle", where)
        for name, where in dict.fromkeys(
            ("sin", "cos", "tan"), lambda x, y, z: (abs(x) <= 1) | (abs(x) == 3) | ~np.isfinite(x)
        ).items()
    ),
    *(_function(name, getattr(np, name)) for name in ("exp", "log", "log2", "log10", "sinh", "cosh", "tanh")),
    *(_function(f"a{name}", getattr(np, f"arc{name}")) for name in ("sinh", "cosh", "tanh")),
    *(
        Operation(f"a{name}(x)", lambda x, y, z, name=name: getattr(np, f"arc{name}")(x.astype(np.float64)), "angle")
        for name in ("sin", "cos", "tan")
    ),
    _function("exp10", lambda x: 10**x),
]


def _quotient(x, y):
    return 0 if y == 0 else abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1)


def integer_operations(scalar):
    """Each takes Python integers, and its result wraps."""
    bits = np.iinfo(INTEGERS[scalar]).bits

    def pattern(x):
        return x % (1 << bits)

    def count(y):
        return y if 0 <= y < bits else bits

    def own(x):
        return wrapped(x, scalar)

    def field(x, offset, width):
        value = pattern(x) >> offset & (1 << width) - 1
        return value - (value >> width - 1 << width) if width and scalar[0] == "i" else value

    def without_matrix(slang, expected):
        return Operation(slang, expected, has_matrix_form=False)

    return [
        *_COMPARED,
        Operation("x + y", lambda x, y, z: x + y),
        Operation("x - y", lambda x, y, z: x - y),
        Operation("x * y", lambda x, y, z: x * y),
        Operation("x / y", lambda x, y, z: _quotient(x, y)),
        Operation("x % y", lambda x, y, z: y and x - y * _quotient(x, y)),
        Operation("x / T(S(7))", lambda x, y, z: _quotient(x, 7)),
        Operation("x % T(S(7))", lambda x, y, z: x - 7 * _quotient(x, 7)),
        Operation("x << y", lambda x, y, z: x << count(y)),
        Operation("x >> y", lambda x, y, z: x >> count(y)),
        Operation(f"x >> T(S({bits + 1}))", lambda x, y, z: x >> bits),
        Operation("x << (y & T(S(7)))", lambda x, y, z: x << (y & 7)),
        # C++ would do the first step of these in `int`.
        Operation("(x + z) >> T(S(1))", lambda x, y, z: own(x + z) >> 1),
        Operation("(y * z) / T(S(3))", lambda x, y, z: _quotient(own(y * z), 3)),
        Operation("((x ^ y) - (y | z)) >> T(S(1))", lambda x, y, z: own((x ^ y) - (y | z)) >> 1),
        Operation("~x >> T(S(2))", lambda x, y, z: own(~x) >> 2),
        without_matrix("T(-x < y)", lambda x, y, z: int(own(-x) < y)),
        Operation("abs(x)", lambda x, y, z: abs(x)),
        Operation("min(x, y)", lambda x, y, z: min(x, y)),
        Operation("max(x, y)", lambda x, y, z: max(x, y)),
        Operation("clamp(x, y, z)", lambda x, y, z: min(max(x, y), z)),
        without_matrix("mad(x, y, z)", lambda x, y, z: x * y + z),
        *[without_matrix("T(sign(x))", lambda x, y, z: (x > 0) - (x < 0))] * (scalar[0] == "i"),
        without_matrix("T(countbits(x))", lambda x, y, z: pattern(x).bit_count()),
        without_matrix("T(I(firstbithigh(x)))", lambda x, y, z: (~x if x < 0 else x).bit_length() - 1),
        without_matrix("T(I(firstbitlow(x)))", lambda x, y, z: (x & -x).bit_length() - 1),
        without_matrix("reversebits(x)", lambda x, y, z: int(f"{pattern(x):0{bits}b}"[::-1], 2)),
        *[
            without_matrix("bitfieldExtract(x, 3, 5)", lambda x, y, z: field(x, 3, 5)),
            without_matrix("bitfieldExtract(x, 0, 32)", lambda x, y, z: x),
            without_matrix("bitfieldExtract(x, 4, 0)", lambda x, y, z: 0),
            without_matrix("bitfieldInsert(x, y, 4, 8)", lambda x, y, z: x & ~0xFF0 | y << 4 & 0xFF0),
            without_matrix("bitfieldInsert(x, y, 0, 32)", lambda x, y, z: y),
        ]
        * (bits == 32),
    ]
