"""A gradient that the source drops without saying so fails the build at its line. One that it detaches does not."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

HELPERS = """
struct Span { float low; float high; };
struct Point : IDifferentiable { float x; no_diff float fixed; uint seed; [mutating] void advance() { seed++; } };
struct Holder : IDifferentiable { Span span; float x; };
struct Scale : IDifferentiable { float by; [mutating] void grow() { by *= 2; } };
interface IShape { [Differentiable] float at(float x); };
struct Line : IShape, IDifferentiable { float slope; [Differentiable] float at(float x) { return slope * x; } };
struct Fixed : IShape { float slope; [Differentiable] [NoDiffThis] float at(float x) { return slope * x; } };
[Differentiable] float through<S : IShape & IDifferentiable>(S shape, float x) { return shape.at(x); }
[Differentiable] float through_any(IShape shape, float x) { return shape.at(x); }
[Differentiable] void widen(inout Span span) { span.low = span.high * 2; }
[Differentiable] T same<T>(T value) { return value; }
[Differentiable] T times<T : IFloat>(T a, no_diff T b) { return a * b; }
[Differentiable] float first(DiffTensor<float, 1> t) { return t[0]; }
float peek(DiffTensor<float, 1> t) { return t[0]; }
float peek_deeper(DiffTensor<float, 1> t) { return 2 * first(t); }
void peek_into(DiffTensor<float, 1> t, out float value) { value = t[0]; }
float peek_detached(DiffTensor<float, 1> t) { return detach(t[0]); }
no_diff float peek_marked(DiffTensor<float, 1> t) { return t[0]; }
bool is_positive(DiffTensor<float, 1> t) { return t[0] > 0; }
bool is_sorted(Span span) { return span.low < span.high; }
void twice(inout float value) { value *= 2; }
void reset(out float value) { value = 2; }
static float kept = 0;
void keep(float value) { kept = value; }
float recall() { return kept; }
void weight_back(int i, float gradient) {}
[BackwardDerivative(weight_back)] float weight(int i) { return i; }
[TreatAsDifferentiable] float flat(float x) { return x * x; }
float weights() { return weight(1) + weight(2); }
"""
# Each is the body of a function of `float x` and `DiffTensor<float, 1> t`, with a word that its error must hold.
LOST = {
    "plain_struct": ("Span s = { 0, x }; widen(s); return s.low + x;", "'Span' is not IDifferentiable"),
    "array_of_structs": ("Span s[2] = { { 0, x }, { 1, 1 } }; return s[0].high + x;", "'Span'"),
    "plain_field": ("Holder h = { { 0, x }, x }; return h.span.high + h.x;", "'Span'"),
    "helper": ("return peek(t) * x;", "'peek' reads a tensor"),
    "deep_helper": ("return peek_deeper(t) * x;", "'peek_deeper' reads a tensor"),
    "out_helper": ("float v; peek_into(t, v); return v * x;", "'peek_into'"),
    "own_source": ("return weights() * x;", "'weights' reads"),
    "inout_helper": ("twice(x); return x;", "'twice'"),
    "overwritten": ("float v = x; reset(v); return v + x;", "'reset' sets a variable"),
    "method": ("Scale s = { x }; s.grow(); return s.by;", "'Scale.grow'"),
    "by_static": ("keep(x); return recall() + x;", "'keep'"),
    "generic": ("return same(x) + x;", "parameter 'value' of 'same'"),
    "by_interface": ("Line line = { x }; return through(line, x);", "interface that is not IDifferentiable"),
    "existential": ("Line line = { x }; return through_any(line, x);", "'IShape'"),
    "treated": ("return flat(x) * x;", "[TreatAsDifferentiable]"),
    "widened": ("float2 w = half(x); return w.x + x;", "float2(float(h))"),
    "sign_bit": ("return asfloat(asuint(x) ^ 0x80000000u) + x;", "bits"),
    "cast_bits": ("return bit_cast<float>(bit_cast<uint>(x)) + x;", "bits"),
    "rounded": ("return f16tof32(f32tof16(x)) + x;", "bits"),
}
# With the gradients of x and t[0], where x is 3 and t[0] is 5.
SAID_SO = {
    "detached": ("Span s = { 0, detach(x) }; widen(s); return s.low * x;", 6, 0),
    "only_tested": ("Span s = { 0, x }; return is_sorted(s) && is_positive(t) ? x * t[0] : 0;", 5, 3),
    "fixed_field": ("Point p = { x, x, 1 }; p.advance(); Span s = { p.fixed, 1 }; return s.low * p.x * p.seed;", 6, 0),
    "marked_calls": (
        "return x * (no_diff peek(t) + detach(peek(t)) + peek_detached(t) + peek_marked(t) + t[0]);",
        25,
        3,
    ),
    "marked_parameter": ("return times(x, x);", 3, 0),
    "marked_this": ("Fixed line = { 2 }; return through_any(line, x);", 2, 0),
    "whole_numbers": ("return int(x) * x + sign(x) * t[int(x) - 3];", 3, 1),
    "set_then_detached": ("float v; reset(v); v = detach(v); v *= x; return v * x;", 12, 0),
    "no_diff_stops_it": (
        "return no_diff sin(x) + x * no_diff t[0] + (x > 0 ? no_diff times<float>(x, 2) : 1) + first(t);",
        5,
        1,
    ),
}
FIRST_LINE = len(HELPERS.strip().split("\n")) + 2


def project(cases, differentiable="true"):
    functions = "".join(
        f"[Differentiable] float {name}(float x, DiffTensor<float, 1> t)\n{{ {case[0]} }}\n"
        for name, case in cases.items()
    )
    return HELPERS + functions, "\n".join(f"{name}: {{map: x, differentiable: {differentiable}}}" for name in cases)


@pytest.fixture(scope="module")
def errors(build):
    return build.errors(*project(LOST, "bwd"), head="targets: [spirv]\n")


@pytest.mark.vulkan_only
@pytest.mark.parametrize("name", LOST)
def test_a_lost_gradient_is_refused_at_its_line(errors, name):
    [error] = [each for each in errors if f"kernel '{name}'" in each]
    line = 9 if name == "by_interface" else FIRST_LINE + 2 * list(LOST).index(name) + 1
    assert error.startswith(f"k.slang:{line}: ")
    assert "a gradient is lost" in error and LOST[name][1] in error


@pytest.fixture(scope="module")
def detached(build):
    return build(*project(SAID_SO), only=("spirv",)).load(limits={"storage_buffers": 6})


@pytest.mark.vulkan_only
@pytest.mark.parametrize("name", SAID_SO)
def test_a_gradient_that_the_source_drops_is_zero(detached, name):
    (_, of_x, of_t), one = SAID_SO[name], np.ones(1, np.float32)
    x, t, dx, dt = 3 * one, 5 * one, 0 * one, 0 * one
    getattr(detached, f"{name}_bwd")((x, dx), (t, dt) if of_t else t, out=(None, one))
    assert_allclose([dx, dt], [[of_x], [of_t]])
    assert_allclose(
        getattr(detached, f"{name}_jvp")((x, one), (t, 10 * one) if of_t else t)[1].numpy(), of_x + 10 * of_t
    )


@pytest.mark.vulkan_only
def test_a_loss_is_found_in_an_import_and_under_bwd_diff(build):
    library = """module lib;
    struct Span { float high; };
    #define WRAP(x) { x }
    [Differentiable] public float wide(float x)
    {
        Span s = WRAP(x);
        return s.high + x;
    }"""
    source = "import lib;\nfloat slope(float x) { var p = diffPair(x); bwd_diff(wide)(p, 1); return p.d; }"
    [error] = build.errors(source, "slope: {map: x}", head="include: [Größen]\n", files={"Größen/lib.slang": library})
    assert error.startswith("Größen/lib.slang:6: error: kernel 'slope': a gradient is lost")


@pytest.mark.vulkan_only
def test_a_store_by_a_plain_helper_is_refused(build):
    source = """
    void put(WDiffTensor<float, 1> y, uint i, float value) { y[i] = value; }
    [Differentiable] void copy(uint i : SV_DispatchThreadID, DiffTensor<float, 1> x, WDiffTensor<float, 1> y)
    {
        put(y, i, x[i]);
    }"""
    [error] = build.errors(source, "copy: {grid: y, differentiable: true}")
    assert error.startswith("k.slang:5: ") and "'put'" in error


ONE_WAY = """
[BackwardDerivative(cube_back)] float cube(float x) { return x * x * x; }
void cube_back(inout DifferentialPair<float> x, float d) { x = diffPair(x.p, 3 * x.p * x.p * d); }
void reset(out float value) { value = 2; }
[Differentiable] float by_hand(float x) { return cube(x) + x; }
[Differentiable] float set(float x) { float v; reset(v); return v * x; }
float tangent(float x) { return fwd_diff(by_hand)(diffPair(x, 1)).d; }
"""


def test_a_function_with_no_forward_derivative_leaves_jvp_out(build):
    slopes = {"by_hand": 13, "set": 2}
    bundle = build(ONE_WAY, "\n".join(f"{name}: {{map: x, differentiable: true}}" for name in slopes))
    for name, slope in slopes.items():
        x, dx = np.float32([2]), np.float32([0])
        getattr(bundle.k, f"{name}_bwd")((x, dx), out=(None, np.float32([1])))
        assert dx == slope and not hasattr(bundle.k, f"{name}_jvp")
    notes = [str(each).partition("k.slang:")[2] for each in bundle.compilation.warnings]
    for note, name, line in zip(notes, slopes, (5, 6), strict=True):
        assert note.startswith(f"{line}: note: kernel '{name}_jvp' is left out")


@pytest.mark.vulkan_only
def test_forward_mode_that_is_asked_for_by_name_is_refused(build):
    errors = build.errors(ONE_WAY, "by_hand: {map: x, differentiable: jvp}\ntangent: {map: x}")
    assert len(errors) == 2 and all(
        each.startswith("k.slang:5: ") and "'cube' has no forward" in each for each in errors
    )
