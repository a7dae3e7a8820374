"""The derivatives of the built-in functions, in both modes, against torch in float64.

With AOTC_FUZZ set, it takes every type in every shape.
"""

from itertools import product

import numpy as np
import pytest
from builtin_meanings import FLOATS, IS_THOROUGH, compiled
from builtin_slopes import AT_ANY_SCALE, AT_UNIT_SCALE, ELEMENTWISE, agrees, gradients, operand_triples, tolerance

SHAPES = {"scalar": ("{}", ()), "vector": ("vector<{}, 3>", (3,)), "matrix": ("matrix<{}, 2, 2>", (2, 2))}
# Every type and shape has the same formulas, so only float takes them all.
SAMPLES = {("half", "matrix"): ("sqrt(x)", "x / y"), ("double", "scalar"): ("sqrt(x)", "exp2(x)", "x % y")}
CASES = list(product(FLOATS, SHAPES)) if IS_THOROUGH else [("float", "scalar"), *SAMPLES]
LIMITS = {"storage_buffers": 16}
UPSTREAM = -0.75


def switched(build, expressions, head, **options):
    """One function for many expressions, of which `which` picks one."""
    cases = " ".join(f"case {at}: return {each};" for at, each in enumerate(expressions))
    source = f"""{head}
    [Differentiable] T f(int which, T x, T y, T z) {{ switch (which) {{ {cases} default: return x; }} }}"""
    return compiled(build, source, "f: {map: [x, y, z], differentiable: true}", LIMITS, **options)


def backward(k, which, operands, upstream):
    wide = np.promote_types(operands[0].dtype, np.float32)
    pairs = [(k.device.tensor(each), k.device.zeros(each.shape, wide)) for each in operands]
    k.f_bwd(which, *pairs, out=(None, k.device.tensor(np.broadcast_to(upstream, operands[0].shape).astype(wide))))
    return [gradient.numpy() for _, gradient in pairs]


def forward(k, which, operands, argument, tangent):
    """The value, and its tangent when only one argument has one."""
    given = [k.device.tensor(each) for each in operands]
    wide = np.promote_types(operands[0].dtype, np.float32)
    given[argument] = given[argument], k.device.tensor(np.broadcast_to(tangent, operands[0].shape).astype(wide))
    return [each.numpy() for each in k.f_jvp(which, *given)]


def complaints(label, is_right, operands, got, expected):
    cases = dict.fromkeys(
        f"{[each[at].tolist() for each in operands]} gives {got[at].tolist()}, not {expected[at].tolist()}"
        for at in np.flatnonzero(~is_right)
    )
    return [f"{label}: {len(cases)} wrong: {'; '.join(list(cases)[:4])}"] if cases else []


@pytest.mark.parametrize(("scalar", "shape"), CASES)
def test_functions_of_one_element(build, scalar, shape):
    dtype, (form, lanes) = FLOATS[scalar], SHAPES[shape]
    builtins = [
        each
        for each in ELEMENTWISE
        if (each.has_matrix_form or shape != "matrix")
        and not (each.is_transcendental and scalar == "double" and build.backend == "vulkan")
        and (IS_THOROUGH or scalar == "float" or each.slang in SAMPLES[scalar, shape])
    ]
    head = f"""typealias S = {scalar}; typealias T = {form.format(scalar)};
    [Differentiable] T divided(T a, T b) {{ a /= b; return a; }}"""
    k = switched(build, [each.slang for each in builtins], head)
    flat = operand_triples(dtype)
    operands, found = [each.reshape(-1, *lanes) for each in flat], []
    for which, each in enumerate(builtins):
        expected = gradients(each.expected, flat, UPSTREAM)
        with np.errstate(all="ignore"):
            is_left_out = ~each.where(*flat.astype(np.float64)) if each.where else np.zeros(flat.shape[1], bool)
        used = flat[each.arguments]
        value = k.f(which, *map(k.device.tensor, operands)).numpy().ravel()
        reverse = backward(k, which, operands, UPSTREAM)
        for at in each.arguments:
            primal, tangent = (part.ravel() for part in forward(k, which, operands, at, UPSTREAM))
            for mode, got in (("bwd", reverse[at].ravel()), ("jvp", tangent)):
                is_right = agrees(got, expected[at], dtype, each.floor) | is_left_out
                found += complaints(f"{each.slang} {mode} {'xyz'[at]}", is_right, used, got, expected[at])
        found += complaints(f"{each.slang} value", agrees(primal, value, dtype), used, primal, value)
    assert not found, "\n".join(found)


CALLERS = """
import library;
typealias T = float3;
[Differentiable] R generic_length<R : __BuiltinFloatingPointType, let N : int>(vector<R, N> v) { return length(v); }
[Differentiable] vector<R, N> generic_root<R : __BuiltinFloatingPointType, let N : int>(vector<R, N> v) { return sqrt(v); }
[Differentiable] vector<R, 3> generic_ratio<R : __BuiltinFloatingPointType>(vector<R, 3> a, vector<R, 3> b) { return a / b; }
[Differentiable] F any_ratio<F : IFloat>(F a, F b) { return a / b; }
"""
LIBRARY = "module library; [Differentiable] public float3 imported_root(float3 v) { return sqrt(v); }"
ON_VECTORS = AT_ANY_SCALE + AT_UNIT_SCALE


@pytest.fixture(scope="module")
def on_vectors(build):
    return switched(build, [each.slang for each in ON_VECTORS], CALLERS, files={"library.slang": LIBRARY})


def test_functions_of_vectors(on_vectors):
    """Every entry of each Jacobian. Its terms can cancel, so the error is measured against the largest entry."""
    random, found = np.random.default_rng(0), []
    plain = random.uniform(0.2, 1.2, (3, 82, 3)) * random.choice([-1, 1], (3, 82, 3))
    for which, each in enumerate(ON_VECTORS):
        scales = np.repeat(np.logspace(-20, 20, 41), 2)[:, None] if each in AT_ANY_SCALE else 1
        operands = list((plain * scales).astype(np.float32))
        expected = np.array([gradients(each.expected, operands, lane) for lane in np.eye(3)])
        reverse = np.array([backward(on_vectors, which, operands, lane) for lane in np.eye(3)])
        for at in each.arguments:
            rows = expected[:, at].transpose(1, 0, 2)
            columns = [forward(on_vectors, which, operands, at, lane)[1] for lane in np.eye(3)]
            largest = abs(rows).max(axis=(1, 2), keepdims=True)
            allowed = tolerance(np.float32) * largest.clip(max=np.finfo(np.float32).max)
            for mode, got in (("bwd", reverse[:, at].transpose(1, 0, 2)), ("jvp", np.stack(columns, -1))):
                is_right = (agrees(got, rows, np.float32) | (abs(got - rows) <= allowed)).all(axis=(1, 2))
                found += complaints(f"{each.slang} {mode} {'xyz'[at]}", is_right, operands, got, rows)
    assert not found, "\n".join(found)


def test_a_length_has_no_slope_at_the_zero_vector(on_vectors):
    operands = [np.zeros((1, 3), np.float32)] * 3
    for which in range(2):
        assert not np.any(backward(on_vectors, which, operands, 1))
        assert not np.any(forward(on_vectors, which, operands, 0, 1))


# Each is an expression in a plain kernel, with its value. `one` is 1 at run time.
IN_A_KERNEL = {
    "fwd_diff(sqrt)(diffPair(1e-10 * one, 1.0)).d": 5e4,
    "root_backward(1e-10 * one)": 5e4,
    "share_after_lerp(0.25 * one)": 0.25,
    # Second derivatives, also where the first is 0.
    "second(fwd_diff(fwd_diff(root))(twice(1e-10 * one)))": -2.5e14,
    "second(fwd_diff(fwd_diff(hyperbola))(twice(one - 1)))": 1,
    "second(fwd_diff(fwd_diff(cube))(twice(-2 * one)))": -12,
    "second(fwd_diff(fwd_diff(inverse))(twice(2 * one)))": 0.25,
    "second(fwd_diff(fwd_diff(norm))(twice(3 * one)))": 16 / 125,
    # Infinite slopes that nothing asks for.
    "fwd_diff(scaled_root)(diffPair(one - 1, 0.0), diffPair(one, 1.0)).d": 1,
    "unused_root_backward(-one)": 1,
    # The value of clamp is its lower bound for NaN, and below equal bounds.
    "fwd_diff(clamp)(diffPair(sqrt(-one), 1.0), diffPair(0.0, 2.0), diffPair(1.0, 4.0)).d": 2,
    "fwd_diff(clamp)(diffPair(-one, 1.0), diffPair(1.0, 2.0), diffPair(1.0, 4.0)).d": 2,
    # The user's own names.
    "fwd_diff(own_functions)(diffPair(one, 1.0)).d": 2 + 30 + 400 + 5000 + 60000,
    "step * distance[1] * one": 21,
    "fwd_diff(own_division)(diffPair(one, 1.0)).d": 7,
    # What is not a division of floats, or does not have the operands that it seems to have.
    "float(min(7, 9) + max(int(one), 2) + clamp(int2(one), 3, 4).x + abs(-5) + SIZE) + ROOT": 7 + 2 + 3 + 5 + 4 + 3,
    "fwd_diff(whole_numbers<7, 2>)(diffPair(one, 1.0)).d": 3 + 3 + 1,
    "fwd_diff(macros)(diffPair(4 * one, 1.0)).p": (1 + 2 / 4) + (4 / 1 + 2) + 8 / 4 / 4,
    "fwd_diff(cast<float>)(diffPair(one, 1.0), 7, 2).d": 3.5,
    "fwd_diff(chained)(diffPair(2 * one, 1.0)).p": 3 * 2 / 4 / 2 % 0.5 - 1,
}
KERNEL_FUNCTIONS = """
import library;
#define LOOSE 1 + 2
#define EIGHT_OVER(v) 8 / v
typealias Pair = DifferentialPair<float>;
static const float step = 3, distance[2] = {5, 7}, ROOT = sqrt(9.0);
static const int SIZE = max(4, 2);

DifferentialPair<Pair> twice(float x) { return diffPair(diffPair(x, 1.0), diffPair(1.0, 0.0)); }
float second(DifferentialPair<Pair> result) { return result.d.d; }
[Differentiable] float root(float x) { return sqrt(x); }
[Differentiable] float hyperbola(float x) { return sqrt(1 + x * x); }
[Differentiable] float cube(float x) { return pow(x, 3); }
[Differentiable] float inverse(float x) { return 1 / x; }
[Differentiable] float norm(float x) { return length(float2(x, 4)); }
[Differentiable] float scaled_root(float x, float y) { return sqrt(x) + y; }
[Differentiable] float unused_root(float x) { float r = sqrt(x); return x < 0 ? x : r; }
float root_backward(float x) { var p = diffPair(x); bwd_diff(sqrt)(p, 1.0); return p.d; }
float unused_root_backward(float x) { var p = diffPair(x); bwd_diff(unused_root)(p, 1.0); return p.d; }
float share_after_lerp(float s)
{
    Pair a = diffPair(1.0), b = diffPair(2.0), share = diffPair(s);
    bwd_diff(lerp)(a, b, share, 1.0);
    return share.p;
}

[Differentiable] float log(float x) { return 2 * x; }
[Differentiable] T exp<T : __BuiltinFloatingPointType>(T x) { return T(30) * x; }
[Differentiable] float own_functions(float x) { return log(x) + exp(x) + asin(x) + acos(x) + sinh(x); }
struct Amount : IDifferentiable { float value; }
[Differentiable] float operator/(Amount a, float b) { return 7 * b; }
[Differentiable] float own_division(float x) { Amount a = {1}; return a / x; }

[Differentiable] float whole_numbers<let A : int, let B : int>(float x)
{
    float parts[A / B];
    [ForceUnroll] for (int i = 0; i < A / B; ++i) parts[i] = x;
    return parts[0] + parts[1] + parts[2] + x * (A / B) + x * (A % B);
}
[Differentiable] float macros(float x) { return (LOOSE / x) + (x / LOOSE) + EIGHT_OVER(x / x); }
[Differentiable] T cast<T : __BuiltinFloatingPointType>(T x, int a, int b) { return x * ((T)a / T(b)); }
[Differentiable] float chained(float x) { return 3 * x / (x + x) / x % 0.5 + -x / x; }
"""
KERNEL_LIBRARY = """
module library;
[Differentiable] public float asin(float x) { return 400 * x; }
[Differentiable] public float acos(float x) { return 5000 * x; }
[Differentiable] [OverloadRank(1)] public T sinh<T : __BuiltinFloatingPointType>(T x) { return T(60000) * x; }
"""


def test_derivatives_in_a_plain_kernel(build):
    stores = " ".join(f"results[{at}] = {each};" for at, each in enumerate(IN_A_KERNEL))
    source = f"{KERNEL_FUNCTIONS} void run(float one, WTensor<float, 1> results) {{ {stores} }}"
    k = compiled(build, source, "run: {grid: 1}", files={"library.slang": KERNEL_LIBRARY})
    results = k.device.zeros(len(IN_A_KERNEL), np.float32)
    k.run(1, results)
    assert dict(zip(IN_A_KERNEL, results.numpy().tolist())) == pytest.approx(IN_A_KERNEL, rel=1e-5)


@pytest.mark.vulkan_only
def test_built_ins_with_no_derivative_are_refused(build):
    calls = {
        "modf": "modf(x, whole)",
        "frexp": "frexp(x, exponent)",
        "ldexp": "ldexp(x, exponent)",
        "nextafter": "nextafter(x, x)",
        "faceforward": "faceforward(float3(x), float3(x), float3(x)).x",
        "fmax3": "fmax3(x, x, x)",
        "length": "length(x)",
    }
    source = "\n".join(
        f"[Differentiable] float with_{name}(float x) {{ float whole; int exponent = 1; return {call}; }}"
        for name, call in calls.items()
    )
    kernels = "\n".join(f"with_{name}: {{map: x, differentiable: bwd}}" for name in calls)
    errors = "\n".join(build.errors(source, kernels))
    assert [name for name in calls if f"`{name}`" not in errors] == []
