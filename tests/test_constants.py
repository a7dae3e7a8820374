"""Literals keep their digits, and a constant gives what the same value gives at run time."""

import math

import numpy as np
import pytest
from builtin_meanings import SCALARS, compiled, converted, skip_if_absent
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = pytest.mark.every_driver

SALT, MOST = 0xD000000000000001, 2**64 - 1
SMALL = 1.2345678901234567e-5
HEAD = f"defines: {{DEFINED_SALT: {SALT:#x}ull, DEFINED_SMALL: {SMALL!r}, DEFINED_THIRD: (1.0 / 3.0)}}\n"
LIBRARY = f"""
public static const uint64_t IMPORTED_ONE = 1;
public static const double IMPORTED_SMALL = {SMALL!r};
public struct Seeds {{ public uint64_t first; public double weight; }}
public double scaled(double x, double by) {{ return x * by; }}
"""
DECLARATIONS = f"""
import library;
typedef uint64_t Word;
typealias Real = double;
#define GREATER(a, b) ((a) > (b))
#define TWO_PI (2 * PI_DIGITS)
#define PI_DIGITS 3.141592653589793
static const uint64_t SALT = {SALT:#x}ull, ALL = -1;
static const Word WORDS[] = {{1, {SALT}ull}};
static const bool IS_LARGE = SALT > 5;
static const int CHOSEN = IS_LARGE ? 3 : 1, LIMITS[] = {{int(3e9), int(2.5 * 3)}};
static const uint64_t FEW = 3;
static const int COUNT = FEW > 2 ? 4 : 2;
static const Real PI = 3.141592653589793;
static const double TABLE[3] = {{0.1, {SMALL!r}L, -1e300}};
static const double COMPUTED[] = {{1.0 / 3000, SALT}};
static const double2 PAIR = {{0.1, 0.7}};
static const float BEYOND = 3e9, NAN = 0.0 / 0.0;
enum Flags : uint64_t {{ Top = 1ull << 63 }}
[ForceInline] bool exceeds(uint64_t a, uint64_t b) {{ return a > b; }}
[ForceInline] uint64_t hashed(uint64_t h) {{ return (h ^ 7) * 1099511628211ull; }}
double tenth() {{ return 0.1; }}
uint64_t shifted() {{ uint64_t h = 1; h <<= 63; return h >= 2 ? 1 : 0; }}
double widened() {{ var h = 0ull; h -= 1; double d = h; return d; }}
uint64_t unrolled() {{ uint64_t n = 0; [ForceUnroll] for (uint64_t i = 0; i < FEW; ++i) n += i; float a[COUNT]; return n + a.getCount(); }}
uint64_t sized() {{ float a[CHOSEN]; return a.getCount(); }}
void bump(inout uint64_t h) {{ ++h; }}
uint64_t bumped() {{ uint64_t h = SALT; bump(h); return h; }}
Seeds seeds() {{ Seeds s = {{-1, 0.1}}; return s; }}
bool in_field() {{ Seeds s; s.first = -1; return s.first > 5; }}
"""
HASHED = (14695981039346656037 ^ 7) * 1099511628211 % 2**64

# By the type that they are stored as. `one` is 1 at run time.
EXPECTED = {
    "uint64_t": {
        "SALT > 5": 1,
        "5 <= SALT": 1,
        "ALL < 5": 0,
        "IS_LARGE": 1,
        "sized()": 3,
        "~0ull > 5": 1,
        "uint64_t(-1) >= 1": 1,
        "(uint64_t)-2 > 1u": 1,
        "(1ull << 63) > 1": 1,
        "0ull - 1 > 1": 1,
        "IMPORTED_ONE << 63 > 1": 1,
        "uint64_t.maxValue > 0": 1,
        "uint64_t(Flags.Top) > 1": 1,
        "DEFINED_SALT > 5": 1,
        "WORDS[1] > WORDS[0]": 1,
        "uint64_t2(1, SALT).y > 5": 1,
        "GREATER(SALT, 5)": 1,
        "exceeds(-1, 5)": 1,
        "hashed(14695981039346656037ull) > 5": int(HASHED > 5),
        "shifted()": 1,
        "in_field()": 1,
        "SALT > 5 ? 7 : 9": 7,
        "SALT > one": 1,
        "unrolled()": 7,
        "bumped()": SALT + 1,
        "SALT / 3": SALT // 3,
        "SALT % 1000": SALT % 1000,
        "SALT >> 60": SALT >> 60,
        "max(SALT, 5)": SALT,
        "WORDS[one]": SALT,
        "uint64_t(1e19L)": 10**19,
        "uint64_t(1e30L)": MOST,
        "uint64_t(-1.5L)": 0,
        "sizeof(uint64_t)": 8,
        "-9223372036854775808ll": -(2**63),
        "int64_t.minValue < one": 1,
        "int64_t.minValue / (one + 1)": -(2**62),
        "9223372036854775807ll - one": 2**63 - 2,
        "4294967296 * one": 2**32,
        "int64_t(-1e30)": -(2**63),
        "int8_t(300.0)": 127,
    },
    "double": {
        "double(SALT)": float(SALT),
        "float(SALT)": float(np.float32(SALT)),
        "SALT": float(SALT),
        "SALT * 0.5L": SALT / 2,
        "ALL * 0x1p-64L": 1.0,
        "widened()": float(MOST),
        "sqrt(double(ALL))": 2.0**32,
        **{
            f"{each!r}{suffix}": each for each in (SMALL, 0.1, 0.012345678901234568, 1 + 2**-52) for suffix in ("", "L")
        },
        **{f"{each!r}L": each for each in (1.7976931348623157e308, 2.2250738585072014e-308, 123456.78901234567)},
        "1e300": 1e300,
        "0x1.123456789abcdp-15L": float.fromhex("0x1.123456789abcdp-15"),
        "0.1f": float(np.float32(0.1)),
        "1.0L / 30000": 1 / 30000,
        "double(1) / 30000": 1 / 30000,
        "0.01L * 0.003L": 0.01 * 0.003,
        "double(one) * 0.1": 0.1,
        "1.0 / 3.0": 1 / 3,
        "PI": math.pi,
        "TWO_PI": 2 * math.pi,
        "double.getPi()": math.pi,
        "TABLE[one - 1]": 0.1,
        "TABLE[one]": SMALL,
        "TABLE[2]": -1e300,
        "COMPUTED[one - 1]": 1 / 3000,
        "COMPUTED[one]": float(SALT),
        "PAIR[one]": 0.7,
        "DEFINED_SMALL": SMALL,
        "DEFINED_THIRD": 1 / 3,
        "IMPORTED_SMALL": SMALL,
        "scaled(1, 0.1)": 0.1,
        "seeds().weight": 0.1,
        "tenth()": 0.1,
        "max(double(one), 1.1)": 1.1,
        "exp2(-1000.0L)": 2.0**-1000,
        "1.0L / 0.0L": math.inf,
        "0.0L / 0.0L": math.nan,
        "0.1h": float(np.float16(0.1)),
        "65504.0h": 65504,
        "6.1035e-5h * half(one)": 2**-14,
        "half(1e5)": math.inf,
    },
    "float": {
        **{repr(each): each for each in (0.1, 1.2345678e-5, 3.4028235e38, 1.1754944e-38, 16777217.0)},
        "0x1.fffffep-3": float.fromhex("0x1.fffffep-3"),
        "1.#INF * one": math.inf,
        "NAN * one": math.nan,
        "float2(NAN, 1)[one - 1]": math.nan,
        "min(2.0, NAN)": 2,
        "max(2.0, NAN)": 2,
        "saturate(NAN)": 0,
        "round(2.5)": 2,
        "pow(-2.0, 3.0)": -8,
        "pow(0.0, 0.0)": 1,
        "-7.5 % 2": -1.5,
    },
    "int": {
        "int(3e9)": 2**31 - 1,
        "(int)-BEYOND": -(2**31),
        "LIMITS[one - 1]": 2**31 - 1,
        "int(NAN)": 0,
        "int(BEYOND / 2)": 1500000000,
        "int2(float2(1, 3e9)).y": 2**31 - 1,
        "int(-2.5)": -2,
        "-2147483648": -(2**31),
        "-7 % 3": -1,
        "1 << 33": 0,
        "-8 >> 40": -1,
        "uint(-1.5)": 0,
        "uint(BEYOND)": 3 * 10**9,
        "uint(2 * BEYOND)": 2**32 - 1,
        "0xFFFFFFFF / 2": 2**31 - 1,
    },
}


@pytest.mark.parametrize("scalar", EXPECTED)
def test_constant_expressions(build, driver_name, scalar):
    skip_if_absent(driver_name, scalar)
    stores = "\n".join(f"results[{at}] = {each};" for at, each in enumerate(EXPECTED[scalar]))
    source = f"{DECLARATIONS}\nRWStructuredBuffer<{scalar}> results;\n"
    source += f"[numthreads(1, 1, 1)] void evaluate(uniform int one)\n{{\n{stores}\n}}"
    k = compiled(build, source, "evaluate: {groups: {x: 1}}", head=HEAD, files={"library.slang": LIBRARY})
    results = k.device.zeros(len(EXPECTED[scalar]), SCALARS[scalar])
    k.evaluate(results=results, one=1)
    expected = np.array([converted(each, scalar) for each in EXPECTED[scalar].values()], SCALARS[scalar])
    wrong = {
        each: (got, right)
        for each, got, right in zip(EXPECTED[scalar], results.numpy().tolist(), expected.tolist())
        if repr(got) != repr(right)
    }
    assert not wrong, str(wrong)


def test_gradients_pass_through_corrected_code(build, driver_name):
    source = """
    [Differentiable] float f(float x)
    {
        float low = 0.5;
        return pow(x, 3) + tanh(x) * max(low, 0.25) + fmod(x, 0.7) + lerp(x, 2 * x, 0.25) + x * int(2.5 * 2);
    }
    [Differentiable] double g(double x) { return x * 0.1 + x * x / 3.0 + x * (~0ull * 0x1p-64); }
    """
    names = ["f"] if driver_name == "swiftshader" else ["f", "g"]
    k = compiled(build, source, "\n".join(f"{name}: {{map: x, differentiable: bwd}}" for name in names))
    x = np.array([0.3, 1, 2.5])
    slopes = {"f": 3 * x**2 + 0.5 / np.cosh(x) ** 2 + 1 + 1.25 + 5, "g": 0.1 + 2 * x / 3 + 1}
    for name, dtype in zip(names, (np.float32, np.float64)):
        given, slope, ones = k.device.tensor(x, dtype), k.device.zeros(3, dtype), k.device.tensor(np.ones(3), dtype)
        getattr(k, f"{name}_bwd")((given, slope), out=(None, ones))
        assert_allclose(slope.numpy(), slopes[name], rtol=100 * np.finfo(dtype).eps)


def test_a_kernels_own_overloads_are_still_called(build):
    source = """
    uint countbits(int8_t x) { return 1000; }
    float min(float a, float b) { return a + b; }
    struct Log { int last; [mutating] void Store3(inout int at, int value) { at += 1; last = value; } }
    int3 f(int x)
    {
        Log log; int at = x;
        log.Store3(at, 7);
        return int3(countbits(x), int(min(1.0, 2.0)), at + log.last);
    }
    """
    k = compiled(build, source, "f: {map: x}")
    assert_array_equal(k.f(k.device.tensor(np.int32([3, 7]))).numpy(), [[2, 3, 11], [3, 3, 15]])


@pytest.mark.vulkan_only
def test_errors_keep_their_lines_among_edited_constants(build):
    source = "static const uint64_t SALT = ~0ull;\nbool f(double x)\n{\n    return SALT > 5 && x < 0.1 &&\n        absent;\n}"
    assert [each.split(": ")[0] for each in build.errors(source, "f: {map: x}")] == ["k.slang:6"]
