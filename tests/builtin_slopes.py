"""Each differentiable built-in in torch, and the values to try it on.

A built-in is a Slang expression in x, y and z of type T, whose scalar is S.
"""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pytest

torch = pytest.importorskip("torch")


@dataclass(frozen=True)
class Builtin:
    slang: str
    expected: Callable
    where: Callable | None = None  # the operands to compare at, if not all
    has_matrix_form: bool = True
    is_transcendental: bool = False  # Vulkan has no such function of a double
    floor: float = 0  # an absolute error that is allowed, in units of the relative one

    @property
    def arguments(self):
        return [at for at, name in enumerate("xyz") if re.search(rf"\b{name}\b", self.slang)]


def _of(name, expected=None, count=1, **options):
    function = expected or getattr(torch, name)
    return Builtin(f"{name}({', '.join('xyz'[:count])})", lambda *operands: function(*operands[:count]), **options)


def _transcendental(name, expected=None, count=1, **options):
    return _of(name, expected, count, is_transcendental=True, **options)


def _angle(name, expected=None, most=3, **options):
    """Vulkan promises nothing beyond pi, and only an absolute error within."""
    return _transcendental(name, expected, where=lambda x, y, z: abs(x) <= most, floor=1, **options)


def _passing_over_nan(choose):
    """torch's minimum and maximum share a tie, but give NaN where Slang's give the other operand."""
    return lambda x, y: torch.where(x.isnan() & ~y.isnan(), y, torch.where(y.isnan() & ~x.isnan(), x, choose(x, y)))


def _smoothstep(low, high, x):
    t = ((x - low) / (high - low)).clamp(0, 1)
    return t * t * (3 - 2 * t)


def _are_finite(*operands):
    return np.isfinite(operands).all(axis=0)


def _has_exact_predecessor(x, y, z):
    """Where y - 1 rounds, a negative base's power can change its sign or stop being NaN. The y depends on the type."""
    return ~np.signbit(x) | ((y * 8 % 1 == 0) & (abs(y) < 2048))


def _is_far_from_one(x, y, z):
    """Vulkan's log has only an absolute precision there."""
    return (x == 1) | ~(abs(x - 1) < 1e-2)


def _is_plain_power(*operands):
    return _has_exact_predecessor(*operands) & _is_far_from_one(*operands)


def _power(exponent):
    """As a tensor, or torch would take a square root, which differs at -0 and -inf."""
    return Builtin(
        f"pow(x, T(S({exponent})))", lambda x, y, z: x ** torch.full_like(x, exponent), is_transcendental=True
    )


def _is_plain_clamp(x, low, high):
    """torch's two modes differ below equal bounds, and its value is NaN for NaN."""
    return ~np.isnan([x, low, high]).any(axis=0) & ~((x < low) & (low == high))


def _has_plain_quotient(x, y, z):
    """torch counts one y too many where x / y rounds up to a whole number."""
    return (x / y % 1 != 0) | (np.fmod(x, y) == 0) | (abs(x / y) > 1e12)


def _has_edges_apart(x, y, z):
    """torch loses the digits of 1 - t next to the upper edge."""
    return _are_finite(x, y, z) & (x != y) & ((z == y) | (abs(y - z) > 1e-5 * abs(y - x)))


_NO_MATRIX = {"has_matrix_form": False}
_minimum, _maximum = _passing_over_nan(torch.minimum), _passing_over_nan(torch.maximum)

ELEMENTWISE = [
    *map(_of, ("sqrt", "rsqrt", "abs", "floor", "ceil", "trunc", "round")),
    _of("rcp", torch.reciprocal),
    _of("radians", torch.deg2rad),
    _of("degrees", torch.rad2deg),
    _of("frac", lambda x: x - x.floor()),
    _of("saturate", lambda x: x.clamp(0, 1)),
    _of("exp2"),
    *map(_transcendental, ("exp", "log", "log2", "log10", "asin", "acos", "atan", "sinh", "cosh", "asinh", "acosh")),
    _transcendental("atanh"),
    _transcendental("tanh", floor=1e-2),  # torch's 1 - tanh^2 has only an absolute precision
    _transcendental("exp10", lambda x: 10**x),
    _angle("sin"),
    _angle("cos"),
    _angle("tan", most=1.25),
    _angle("sinpi", lambda x: torch.sin(math.pi * x), most=1, **_NO_MATRIX),
    _angle("cospi", lambda x: torch.cos(math.pi * x), most=1, **_NO_MATRIX),
    _angle("tanpi", lambda x: torch.tan(math.pi * x), most=0.4, **_NO_MATRIX),
    _transcendental("atan2", count=2, where=lambda x, y, z: _are_finite(x, y)),
    _transcendental("pow", count=2, where=_is_plain_power),
    _transcendental("powr", torch.pow, 2, where=_is_plain_power, **_NO_MATRIX),
    *map(_power, (0, 1, 2, 3, -1, 0.5)),
    Builtin("pow(T(S(2)), x)", lambda x, y, z: 2**x, is_transcendental=True),
    _of("ldexp", lambda x, y: x * y.exp2(), 2, where=lambda x, y, z: _are_finite(x) & (abs(y) < 12)),
    Builtin("x / y", lambda x, y, z: x / y, lambda x, y, z: (x != 0) | (y != 0)),
    Builtin("divided(x, y)", lambda x, y, z: x / y, lambda x, y, z: (x != 0) | (y != 0)),
    Builtin("S(1) / x", lambda x, y, z: 1 / x),
    Builtin("x * y", lambda x, y, z: x * y, lambda x, y, z: _are_finite(x, y)),
    _of("fmod", count=2, where=_has_plain_quotient),
    Builtin("x % y", lambda x, y, z: x.fmod(y), _has_plain_quotient),
    _of("min", _minimum, 2, where=lambda x, y, z: (x == x) | (y == y)),
    _of("max", _maximum, 2, where=lambda x, y, z: (x == x) | (y == y)),
    _of("copysign", count=2, where=lambda x, y, z: _are_finite(x) & (y == y), **_NO_MATRIX),
    _of("step", lambda x, y: (y - x).sign(), 2),
    _of("clamp", count=3, where=_is_plain_clamp),
    _of("lerp", count=3, where=_are_finite),
    _of("mad", lambda x, y, z: x * y + z, 3, where=_are_finite),
    _of("smoothstep", _smoothstep, 3, where=_has_edges_apart),
    _of("fabs", torch.abs, **_NO_MATRIX),
    _of("rint", torch.round, **_NO_MATRIX),
    _of("fract", lambda x: x - x.floor(), **_NO_MATRIX),
    _of("fmin", count=2, **_NO_MATRIX),
    _of("fmax", count=2, **_NO_MATRIX),
    _of("fdim", lambda x, y: torch.maximum(x - y, x.new_zeros(())), 2, where=_are_finite, **_NO_MATRIX),
    _of("min3", lambda x, y, z: x.minimum(y.minimum(z)), 3, where=_are_finite, **_NO_MATRIX),
    _of("max3", lambda x, y, z: x.maximum(y.maximum(z)), 3, where=_are_finite, **_NO_MATRIX),
    _of("median3", lambda x, y, z: y.maximum(z).minimum(x.maximum(y.minimum(z))), 3, where=_are_finite, **_NO_MATRIX),
    Builtin("select(x < y, x, y)", lambda x, y, z: torch.where(x < y, x, y), **_NO_MATRIX),
]


def _dot(a, b):
    return (a * b).sum(-1, keepdim=True)


def _length(v):
    return torch.linalg.vector_norm(v, dim=-1, keepdim=True).expand_as(v)


def _refract(incident, normal, eta):
    cosine = _dot(normal, incident)
    square = 1 - eta**2 * (1 - cosine**2)
    return torch.where(square < 0, 0, eta * incident - (eta * cosine + square.where(square >= 0, 1).sqrt()) * normal)


def _lit(x):
    specular = (x[:, 0] >= 0) * x[:, 1] ** x[:, 2]
    return torch.stack([x[:, 0] * 0, x[:, 0].relu(), specular], -1)


# These are for vectors of any length.
AT_ANY_SCALE = [
    Builtin("T(length(x))", lambda x, y, z: _length(x)),
    Builtin("T(distance(x, y))", lambda x, y, z: _length(x - y)),
    Builtin("normalize(x)", lambda x, y, z: x / _length(x)),
    Builtin("T(generic_length(x))", lambda x, y, z: _length(x)),
    Builtin("imported_root(abs(x))", lambda x, y, z: x.abs().sqrt()),
    Builtin("generic_root(abs(x))", lambda x, y, z: x.abs().sqrt()),
    Builtin("x / y.x", lambda x, y, z: x / y[:, :1]),
    Builtin("x.x / y", lambda x, y, z: x[:, :1] / y),
    Builtin("generic_ratio(x, y)", lambda x, y, z: x / y),
    Builtin("any_ratio(x, y)", lambda x, y, z: x / y),
    Builtin("T(any_ratio(x.x, y.x))", lambda x, y, z: (x / y)[:, :1].expand_as(x)),
    Builtin("pow(x, 2)", lambda x, y, z: x**2),
    Builtin("max(x, 0)", lambda x, y, z: x.maximum(torch.zeros_like(x))),
    Builtin("clamp(x, 0, 1)", lambda x, y, z: x.clamp(0, 1)),
]
# These are for vectors of about unit length.
AT_UNIT_SCALE = [
    Builtin("refract(x, y, z.x)", lambda x, y, z: _refract(x, y, z[:, :1])),
    Builtin("reflect(x, y)", lambda x, y, z: x - 2 * _dot(x, y) * y),
    Builtin("cross(x, y)", lambda x, y, z: torch.linalg.cross(x, y)),
    Builtin("T(dot(x, y))", lambda x, y, z: _dot(x, y).expand_as(x)),
    Builtin("mul(float3x3(x, y, z), x)", lambda x, y, z: torch.cat([_dot(each, x) for each in (x, y, z)], -1)),
    Builtin("T(determinant(float3x3(x, y, z)))", lambda x, y, z: torch.stack([x, y, z], 1).det()[:, None].expand_as(x)),
    Builtin("lerp(x, y, z.x)", lambda x, y, z: x.lerp(y, z[:, :1])),
    Builtin("x % 0.3", lambda x, y, z: x.fmod(0.3)),
    Builtin("lit(x.x, abs(x.y), x.z).xyz", lambda x, y, z: _lit(torch.stack([x[:, 0], x[:, 1].abs(), x[:, 2]], -1))),
    Builtin("sqrt(max(x, 0))", lambda x, y, z: x.relu().sqrt()),
    Builtin("1 / (1 + exp(x * 500))", lambda x, y, z: 1 / (1 + torch.exp(x * 500))),
    Builtin("sinh(x * 500)", lambda x, y, z: torch.sinh(x * 500)),
    Builtin("tanh(x)", lambda x, y, z: x.tanh()),
    Builtin("x + no_diff smoothstep(-2, 2, x)", lambda x, y, z: x + 0),
    Builtin("x * no_diff fmax(x, y)", lambda x, y, z: x * x.fmax(y).detach()),
]


def operand_triples(dtype):
    """Every pair of values. The third goes round them at another pace, or ties with one of the pair."""
    step = float(np.finfo(dtype).eps)
    sizes = [0, 1e-3, 0.1, 0.375, 0.5, 1 - step, 1, 1 + step, 2, 3, 7.5, 300, math.inf]
    sizes += [1e-4, 2e4] if dtype == np.float16 else [1e-20, 3e-20, 1e-10, 1e-7, 50, 1e10, 3e19, 1e20]
    values = np.array([*sizes, *(-float(size) for size in sizes), math.nan], dtype)
    first, second = np.array(list(product(range(len(values)), repeat=2))).T
    others = [(first * 3 + second * 5 + 1) % len(values), first, second]
    triples = np.concatenate([np.column_stack([first, second, third]) for third in others])
    return values[np.resize(triples, (-(-len(triples) // 12) * 12, 3))].T.copy()


def gradients(function, operands, upstream):
    """In float64, for each operand."""
    leaves = [torch.tensor(np.asarray(each, np.float64), requires_grad=True) for each in operands]
    result = function(*leaves)
    found = torch.autograd.grad(result, leaves, torch.tensor(upstream).double().expand_as(result), allow_unused=True)
    return [np.zeros(leaf.shape) if each is None else each.numpy() for leaf, each in zip(leaves, found)]


def tolerance(dtype):
    return {2: 1e-2, 4: 5e-5, 8: 1e-10}[np.dtype(dtype).itemsize]


def agrees(got, expected, dtype, floor=0):
    """A slope beyond the type's range is infinite, and a subnormal one may be flushed."""
    limits, got = np.finfo(dtype), got.astype(np.float64)
    with np.errstate(all="ignore"):
        is_near = np.isclose(got, expected, tolerance(dtype), floor * tolerance(dtype), equal_nan=True)
        is_tiny = abs(got - expected) <= 4 * float(limits.tiny)
        is_huge = (abs(expected) > float(limits.max) / 4) & (got == np.sign(expected) * math.inf)
    return is_near | is_tiny | is_huge
