"""Constructs that Slang differentiates wrongly, against central differences of the forward kernel."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

HELPERS = """
#define REPEAT(count) [MaxIters(4)] for (int i = 0; i < count; i++)
#define STEP(a) { a *= x; }
[Differentiable] [ForceInline] float scale(inout float a, float by) { if (by > 0) a = a * by + by; return a; }
[Differentiable] void turn(inout float2 a, float by) { a = a.yx * by + by; }
struct Plain { float a; float b = 0; };
struct Table : IDifferentiable { float values[3]; };
[Differentiable] float pair(float x, no_diff const float z) { return sin(float2(z, x)).x * x; }
[Differentiable] void count_down(inout int n, inout float w) { [MaxIters(4)] while (n > 0) { w *= w + n; n--; } }
[Differentiable] [ForceInline] float power(float x, int n)
{
    float w = 1;
    [MaxIters(4)] for (int i = 0; i < 9; i++) { if (i == n) return w; w *= x; }
    return 0;
}
"""
# Each is the body of a function of `float x, float2 v, int n`.
BODIES = {
    "equal_indices": "return v[n % 2] * v[0] + v[0u] * v[n / 2];",
    "read_while_updated": "float a[3] = { x, x * x, v.x }, b[2] = { 1, x }; a[n % 3] += a[0] * b[n / 2]; return a[0] * a[n / 2];",
    "rows_and_fields": "let m = float2x2(v, x * v); Table t = { { x, v.x, v.y } }; return m[n % 2][0] * m[1][n / 2] + t.values[n % 3] * t.values[1];",
    "equal_once_unrolled": "float s = 0; for (int i = 0; i < 2; i++) s += v[i * n % 2] * x; return s;",
    "scalar_first": "return (x * v).x;",
    "diagonal": "var m = float2x2(v, v); int i = n % 2; m[i][i] *= x; return m[0][0] * m[1][1];",
    "parts_in_branches": "float2 a = v * x; if (n > 1) a.y = 1.5; else v[0] = 1.25; return dot(v, a * x);",
    # Slang's time doubles with each call in a chain.
    "long_recurrence": "for (int i = 0; i < 40; i++) x = sin(x) + 0.02 * v.x; return x;",
    "forced_recurrence": "[ForceUnroll] for (int i = 0; i < 32; i++) x = sin(x) + 0.02 * v.x; return x;",
    "forced_by_body": "int i = 0; [ForceUnroll] while (i < 12) { x = sin(x) + 0.02 * v.x; i++; } return x;",
    "many_divisions": "x = v.x / (x + 1);" * 32 + "return x;",
    "places_with_no_gradient": "Plain p = { floor(x + 2) }; p.a /= 4; p.b = ceil(v.x); p.b %= 3; do { if (n == 1) break; x /= v.x; } while (false); return p.a * x * p.b;",
    "constant_by_reference": "float a = 2; scale(a, x); float2 b = float2(1) + n; if (n > 0) scale(b.x, v.x); return a * b.x;",
    "by_reference_in_a_loop": "float s = v.x; REPEAT(n) { float a = i; let b = scale(a, x); s += a * b; } return s;",
    "two_updates": "var m = float2x2(v, v * x); m[n % 2][1] += 0.75; m[1].x -= 0.5; return m[n % 2].x;",
    "lanes_by_reference": "float3 a = 2; turn(a.zx, x); return a.x * a.z * v.x;",
    "no_end": "[MaxIters(4)] while (true) { if (n-- == 0) return x * v.x; x = sin(x); }",
    "no_diff_part": "return pair(x, 2) * v.x;",
    "vector_by_loop": "float w = 1; REPEAT(n) w *= x; return (v * w + v / (w + 1)).y + (float2x2(v, v) * w)[1][0];",
    "inlined_loop": "return (v * power(x, n)).x;",
    "macro_body": "float w = v.x; REPEAT(n) STEP(w) w *= 10; return w;",
    "counting_down": "float w = v.x; [MaxIters(4)] for (int i = n - 1; i >= 0; i--) w *= x + i; return w;",
    "runtime_start": "float w = v.y; [MaxIters(8)] for (int i = -n; i <= n; i += 2) w += w * x * i; return w;",
    "counter_outlives": "float w = 1; int i = n; [MaxIters(4)] do { if (++i == 2) continue; w *= x + i; } while (i < 3); return w * i * v.x;",
    "counter_in_memory": "float w = x * v.x; count_down(n, w); return w;",
    "labelled": "float w = x; outer: [MaxIters(4)] for (int i = n; i >= 0; i--) REPEAT(2) { w += sin(w) * v[i]; if (n == 1) break outer; } return w;",
}


@pytest.fixture(scope="module")
def k(build):
    functions = "".join(
        f"[Differentiable] float {name}(float x, float2 v, int n) {{ {body} }}\n" for name, body in BODIES.items()
    )
    kernels = "\n".join(
        f"{name}: {{map: [x, v, n], differentiable: {'true' if 'part' in name or 'reference' in name else 'bwd'}}}"
        for name in BODIES
    )
    return build(HELPERS + functions, kernels).load(limits={"storage_buffers": 8})


@pytest.mark.parametrize("name", BODIES)
def test_gradients_follow_the_forward_kernel(k, name):
    inputs, n = np.tile(np.float32([0.5, 0.7, -0.4]), (4, 1)), np.arange(4, dtype=np.int32)

    def forward(values):
        return np.float64(getattr(k, name)(values[:, 0], values[:, 1:], n).numpy())

    steps = np.eye(3, dtype=np.float32) / 1024
    expected = np.stack([(forward(inputs + step) - forward(inputs - step)) * 512 for step in steps], 1)
    dx, dv = np.zeros(4, np.float32), np.zeros((4, 2), np.float32)
    getattr(k, f"{name}_bwd")((inputs[:, 0], dx), (inputs[:, 1:], dv), n, out=(None, np.ones(4, np.float32)))
    assert np.abs(expected).max() > 0.1
    assert_allclose(np.c_[dx, dv], expected, rtol=3e-3, atol=3e-3)
    if forward_mode := getattr(k, f"{name}_jvp", None):
        ones = np.ones_like(inputs)
        tangent = forward_mode((inputs[:, 0], ones[:, 0]), (inputs[:, 1:], ones[:, 1:]), n)[1]
        assert_allclose(tangent.numpy(), expected.sum(1), rtol=3e-3, atol=3e-3)


@pytest.mark.vulkan_only
@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("switch (n) { case 2: x *= x; case 1: x = sin(x); break; } return x;", "a break"),
        ("switch (n) { case 2: default: x = sin(x); break; } return x;", "a break"),
        ("int i = 0; [ForceUnroll] while (i++ < 3) if (x > 0) break; return x * i;", "[MaxIters]"),
        ("var m = float2x2(x, x, x, 1); m[n][n] *= m._m01; return m[0][1];", "m[0][1]"),
    ],
)
def test_what_cannot_be_repaired_is_refused_at_its_line(build, body, advice):
    source = f"[Differentiable] float f(float x, int n)\n{{ {body} }}"
    [error] = build.errors(source, "f: {map: x, differentiable: bwd, targets: [spirv]}")
    assert error.startswith("k.slang:3: ") and advice in error


BALL = """
struct Ball { float radius; [Differentiable] [NoDiffThis] float gap(float3 p) { return length(p) - radius; } };
float3 normal(float3 p)
{
    Ball ball = { 1.0 };
    var pair = diffPair(p);
    CALL;
    return pair.d;
}
"""


@pytest.mark.vulkan_only
def test_the_derivative_of_a_values_method_is_refused_with_a_form_that_works(build):
    errors = build.errors(BALL.replace("CALL", "bwd_diff(ball.gap)(pair, 1.0)"), "normal: {map: p}")
    assert any(each.startswith("k.slang:7: ") and "bwd_diff(Ball.gap)(ball, ...)" in each for each in errors)
    k = build(BALL.replace("CALL", "bwd_diff(Ball.gap)(ball, pair, 1.0)"), "normal: {map: p}").k
    assert_allclose(k.normal(np.float32([[3, 0, 4]])).numpy(), [[0.6, 0, 0.8]], rtol=1e-6)


def test_a_source_means_the_same_once_it_is_preprocessed(build):
    """Slang gets every file of a derivative in that form."""
    files = {
        "k.slang": """#language slang 2025
        module main;
        import aotc;
        import scale;
        #include "twice.slangh"
        #include "twice.slangh"
        #define GLUE(a, b) a##b
        #define APPLY(f, ...) f(__VA_ARGS__)
        /* for (;;) { */ static const int Größe = 'b' - 'a' + getStringHash("a \\" for { /*") * 0;
        [Differentiable] float f(float x, int n)
        {
            let by = 2 * Größe;
            [MaxIters(LIMIT)] for (int i = 0; i < n; i++) x = APPLY(
                GLUE(tw,
                     ice),
                x) * scaled(x);
            return x * by;
        }
        """.replace("\n", "\r\n"),
        "twice.slangh": "#pragma once\n[Differentiable] float twice(float x) { return 2 * x; }",
        "scale.slang": "module scale;\n__include inner;",
        "inner.slang": "implementing scale;\n[Differentiable] public float scaled(float x) { for (int i = 0; i < 2; i++) x *= 0.5; return x; }",
    }
    k = build("", "f: {map: x, differentiable: bwd}", head="defines: {LIMIT: 2}\n", files=files).k
    x, dx = np.float32([3]), np.float32([0])
    k.f_bwd((x, dx), 2, out=(None, np.float32([1])))
    assert dx == x**3
