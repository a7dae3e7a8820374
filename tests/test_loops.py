"""[MaxIters] loops in backward kernels: unrolled where the count is known, and checked where it is not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import refused

PRODUCT = """
[Differentiable] float[N] NAME<let N : int>(no_diff float m[N][N], float x[N])
{
    float y[N];
    LOOP for (int row = 0; row < N; ++row)
    {
        y[row] = 0;
        LOOP // a comment between
        for (int column = 0; column < N; column++) y[row] += m[row][column] * x[column];
    }
    return y;
}
"""
POWERS = """
import helpers;
[Differentiable] float power(float x, int n)
{
    float y = 1;
    [MaxIters(4)] for (int i = 0; i < n; ++i) y *= x;
    return y;
}
[Differentiable] float until(float x, int n)
{
    float y = 1;
    [MaxIters(4)] for (int i = 0; i < 100; ++i) { if (i >= n) break; y *= x; }
    return y;
}
[Differentiable] float mixed(float x, int n)
{
    float y = 1;
    [MaxIters(1)] for (int i = 0; i < 1; ++i) [MaxIters(4)] while (n-- > 0) if (n >= 0) y *= x; else y = 0;
    return y;
}
[Differentiable] float imported(float x, int n) { return repeat(x, n); }
[Differentiable] float skipping(float x, int n)
{
    float y = x;
    [MaxIters(4)] while (n-- > 0) if (n > 0) y *= x; else continue;
    return y;
}
[Differentiable] float listed(float x, int n) { float y = 1; [loop, MaxIters(4)] for (int i = 0; i < n; ++i) y *= x; return y; }
#include "bounds.slangh"
[Differentiable] float by_macro(float x, int n)
{
    float y = 1;
#ifdef LONG
    [MaxIters(40)]
#else
    [BOUND(Iters)]
#endif
    EACH(n) y *= x;
    return y;
}
void by_hand_back(inout DifferentialPair<float> x, int n, float d) { bwd_diff(power)(x, n, d); }
[BackwardDerivative(by_hand_back)] [Differentiable] float by_hand(float x, int n) { return pow(x, n); }
[Differentiable] float custom(float x, int n) { return by_hand(x, n); }
interface IPower { [Differentiable] float of(float x, int n); }
struct Power : IPower { [Differentiable] [NoDiffThis] float of(float x, int n) { return listed(x, n); } }
[Differentiable] float raise(IPower by, float x, int n) { return by.of(x, n); }
[Differentiable] float dynamic(float x, int n) { Power by = {}; return raise(by, x, n); }
float in_kernel(float x, int n) { var pair = diffPair(x); bwd_diff(power)(pair, n, 1); return pair.d; }
"""
BOUNDS = "#define BOUND(word) Max##word(4)\n#define EACH(n) for (int i = 0; i < n; ++i)\n"
HELPERS = """module helpers;
[Differentiable] public float repeat(float x, int n)
{
    float y = 1;
    [MaxIters(4)] do { y *= x; } while (--n > 0);
    return y;
}
"""
DYNAMIC = {
    "power": "k.slang:6",
    "until": "k.slang:12",
    "mixed": "k.slang:18",
    "imported": "helpers.slang:5",
    "skipping": "k.slang:25",
    "listed": "k.slang:28",
    "by_macro": "k.slang:36",
    "custom": "k.slang:6",
    "dynamic": "k.slang:28",
}


@pytest.fixture(scope="module")
def products(build):
    loops = {"bounded": "[MaxIters(N)]", "roomy": "[MaxIters(64)]", "unrolled": "[ForceUnroll]"}
    source = "".join(PRODUCT.replace("NAME", name).replace("LOOP", loop) for name, loop in loops.items())
    return build(
        source, "\n".join(f"{name}: {{map: x, differentiable: bwd, template_args: {{N: [2, 8]}}}}" for name in loops)
    )


@pytest.fixture(scope="module")
def powers(build):
    return build(
        POWERS,
        "\n".join(f"{name}: {{map: x, differentiable: true}}" for name in DYNAMIC) + "\nin_kernel: {map: x}",
        files={"helpers.slang": HELPERS, "bounds.slangh": BOUNDS},
    )


@pytest.mark.parametrize("name", ["bounded", "roomy", "unrolled"])
def test_nested_loops(products, name):
    dx = np.zeros(2, np.float32)
    getattr(products.k, f"{name}_bwd")([[1, 2], [3, 4]], (np.float32([5, 6]), dx), out=(None, np.float32([1, 1])))
    assert dx.tolist() == [4, 6]


@pytest.mark.parametrize("variant", [0, 1])
def test_a_known_count_gives_the_code_of_force_unroll(products, variant):
    assert (
        len({products.program(f"{name}_bwd", variant=variant)["sha256"] for name in ("bounded", "roomy", "unrolled")})
        == 1
    )
    assert products.compilation.warnings == []


def test_a_bound_below_a_known_count_fails_the_build(build):
    source = PRODUCT.replace("NAME", "f").replace("LOOP", "[MaxIters(4)]")
    messages = build.errors(source, "f: {map: x, differentiable: true, template_args: {N: [4, 5]}}")
    assert [message.split(": ")[0] for message in messages] == ["k.slang:5", "k.slang:8"]
    assert all("runs 5 times" in message and "MaxIters(4)" in message for message in messages)


@pytest.mark.parametrize("name", DYNAMIC)
def test_a_dynamic_loop_is_right_within_its_bound_and_an_error_past_it(powers, name):
    k, x = powers.load(), np.float32([0.5, 2])
    launch, dx = getattr(k, f"{name}_bwd"), k.device.zeros(2)
    launch((x, dx), 4, out=(None, np.ones(2, np.float32)))
    assert_allclose(dx.numpy(), 4 * x**3)
    launch((x, dx), 5, out=(None, np.ones(2, np.float32)))
    with refused(f"{name}_bwd", DYNAMIC[name], "MaxIters(4)"):
        dx.numpy()
    k.device.sync()
    assert_allclose(getattr(k, f"{name}_jvp")((x, 1.0 + 0 * x), 6)[1].numpy(), 6 * x**5)


def test_an_ordinary_kernel_that_takes_a_derivative_reports_an_overrun(powers):
    k, x = powers.load(), np.float32([0.5, 2])
    assert_allclose(k.in_kernel(x, 4).numpy(), 4 * x**3)
    with refused("in_kernel", "k.slang:6", "MaxIters(4)", code="kernel_fault"):
        k.in_kernel(x, 9).numpy()


LAYER = """
[Differentiable] float[N] layer<let N : int>(float x[N], DiffTensor<float, 2> w)
{
    float y[N];
    [MaxIters(N)] for (int row = 0; row < N; ++row)
    {
        float sum = 0;
        [MaxIters(N)] for (int column = 0; column < N; ++column) sum += w[row, column] * x[column];
        y[row] = tanh(sum);
    }
    return y;
}
[Differentiable] float long_dot(float x, DiffTensor<float, 1> w) { float s = 0; for (int i = 0; i < 256; i++) s += w[i] * x; return s; }
"""


@pytest.fixture(scope="module")
def layers(build):
    kernels = """
    large: {function: layer, map: x, differentiable: bwd, template_args: {N: 20}}
    small: {function: layer, map: x, differentiable: bwd, template_args: {N: 3}}
    rolled: {function: layer, map: x, differentiable: bwd, template_args: {N: 3}, unroll: 0}
    long_dot: {map: x, differentiable: bwd}
    """
    return build(LAYER, kernels)


@pytest.mark.parametrize(("name", "size"), [("large", 20), ("small", 3), ("rolled", 3)])
def test_a_layer_is_right_whether_it_is_unrolled_or_not(layers, name, size):
    x, w, upstream = np.random.default_rng(0).uniform(-0.5, 0.5, (3, size, size)).astype(np.float32)
    dx, dw = np.zeros_like(x), np.zeros_like(w)
    k = layers.load(limits={"storage_buffers": 6})
    getattr(k, f"{name}_bwd")((x, dx), (w, dw), out=(None, upstream))
    of_sums = upstream / np.cosh(x @ w.T) ** 2
    assert_allclose([dx, dw], [of_sums @ w, of_sums.T @ x], atol=1e-5)


def test_the_budget_decides_what_is_unrolled(layers):
    stored = {each.message.split("'")[1] for each in layers.compilation.warnings}
    assert stored == {"large_bwd", "rolled_bwd", "long_dot_bwd"}
    # Loads are repeated and not kept, so the scratch does not grow with the number of weights.
    assert layers.program("large_bwd")["scratch"] < 20 * 20 * 4 > layers.program("long_dot_bwd")["scratch"]


def test_dynamic_loops_are_reported_with_their_scratch(powers):
    notes = [str(each) for each in powers.compilation.warnings]
    assert len(notes) == len(DYNAMIC) + 1
    for name, place in DYNAMIC.items():
        scratch = powers.program(f"{name}_bwd")["scratch"]
        assert scratch > 0 and any(
            f"{place}: note: kernel '{name}_bwd'" in note and f"{scratch} bytes" in note for note in notes
        )
