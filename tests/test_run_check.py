"""`aotc run --check`, on right derivatives and on custom ones that are wrong by a given factor."""

import os
import re
from pathlib import Path

import aotc_runtime as rt
import numpy as np
import pytest
from commands import aotc  # noqa: F401
from support import SWIFTSHADER

from aotc.runner.devices import TARGETS

# ruff: noqa: F811

SOURCE = """
// The identity, whose derivatives are `by` where they should be 1.
void skew_back(inout DifferentialPair<float> x, no_diff float by, float d) { x = diffPair(x.p, by * d); }
DifferentialPair<float> skew_on(DifferentialPair<float> x, no_diff float by) { return diffPair(x.p, by * x.d); }
[BackwardDerivative(skew_back)] [ForwardDerivative(skew_on)] float skew(float x, no_diff float by) { return x; }
DifferentialPair<float> shifted_on(DifferentialPair<float> x) { return diffPair(x.p + (x.p == 2 ? 1 : 0), x.d); }
[ForwardDerivative(shifted_on)] float shifted(float x) { return x; }

struct Light : IDifferentiable { float3 direction; no_diff float bias; int kind; float power; }
struct Layer { DiffTensor<float, 2> weights; float gain; }

[Differentiable] float curve(float given, no_diff float by, int kind)
{
    float x = skew(given, by);
    if (kind == 0) return x * x * x;
    if (kind == 1) return max(x, 0.0);
    if (kind == 2) return x > 0.5 ? x * x + 1 : 3 * x;
    if (kind == 3) return log(x);
    if (kind == 4) return x + log(1 + x);
    if (kind == 5) return exp(x) - 1;
    if (kind == 6) return abs(x) + 1;
    if (kind == 7) return 1 / x;
    if (kind == 8) return x + no_diff floor(x);
    return x * (exp(x) - 1);
}
[Differentiable] float wave(float x, no_diff float by) { return 1 - cos(skew(x, by)); }
[Differentiable] float saxpy(float a, float x, float y, no_diff float by) { return skew(a, by) * x + y; }
[Differentiable] float square(float x, no_diff float by) { return x * skew(x, 2 * by - 1); }
[Differentiable] float shade(float3 normal, Light light, no_diff float by)
{ return dot(normal, light.direction) * skew(light.power, by) * (light.kind + 1) + light.bias; }
[Differentiable] void turn(float2x2 m, inout float2 v, out float2 scaled, out int sign, no_diff float2 by)
{ v = mul(m, v); scaled = float2(1000 * m[1][0], skew(m[1][0], by.x)); v.y = skew(v.y, by.y); sign = 1; }
[Differentiable] void blur(int i : SV_DispatchThreadID, DiffTensor<float, 1> x, Tensor<float, 1> by, WDiffTensor<float, 1> y)
{ y[i] = x[i] * x[i + 1] + skew(x[i + 2], no_diff by[i]); }
[Differentiable] void in_place(int i : SV_DispatchThreadID, RWDiffTensor<float, 1> x, no_diff float by) { x[i] = exp(skew(x[i], by)); }
[Differentiable] float dense(no_diff float x, Layer layer, Tensor<float, 2> by, int row)
{
    float sum = 0;
    [MaxIters(2)] for (int at = 0; at < 2; at++) sum += skew(layer.weights[row, at], no_diff by[row, at]) * x;
    return sin(sum) * layer.gain;
}
[Differentiable] float detached(float x) { return x * detach(x); }
[ForwardDifferentiable] float drifts(float x) { return shifted(x); }
float lanes(float x, int from) { return x >= from ? WaveGetLaneCount() : x; }
float same(float x) { return sin(x) + (1 - cos(x / 1000)); }
double wide(double x) { return x + 1; }
"""
KERNELS = """
curve: {map: [given, by], differentiable: true}
wave: {map: [x, by], differentiable: bwd}
saxpy: {map: [x, y], differentiable: true}
square: {map: [x, by], differentiable: bwd}
narrow: {function: square, map: x, differentiable: true, args: {x: {storage: half}, out: {storage: half}}}
shade: {map: [normal, light, by], differentiable: true}
turn: {map: [m, by], differentiable: true}
blur: {grid: y, differentiable: true, args: {x: {shape: [N + 2]}, y: {shape: [N]}, by: {shape: [N]}}}
in_place: {grid: x, differentiable: true}
dense: {map: [x, row], differentiable: bwd}
detached: {map: x, differentiable: bwd}
drifts: {map: x, differentiable: jvp}
lanes: {map: x}
same: {map: x}
wide: {map: x}
"""
RANDOM = np.random.default_rng(0)
AWKWARD = [0, -0.0, 0.5, 1, -1, 3, 1e-10, -1e-10, 1e-30, 1e6, -1e6, 0.5 + 1e-7, np.pi / 2, np.inf, np.nan]
AWKWARD = np.float32([*AWKWARD, *(RANDOM.choice([-1, 1], 300) * 10 ** RANDOM.uniform(-12, 3, 300))])

pytestmark = pytest.mark.vulkan_only


@pytest.fixture(scope="module")
def folder(build):
    return build(SOURCE, KERNELS, only=("spirv",)).folder


@pytest.fixture
def drivers(monkeypatch):
    """Keeps the tests to these Vulkan drivers, and away from any CUDA driver that another test has loaded."""
    monkeypatch.delitem(TARGETS, "cuda")
    lavapipe = next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))

    def use(*more):
        for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
            monkeypatch.setenv(name, os.pathsep.join(map(str, [lavapipe, *more])))

    use()
    return use


@pytest.fixture
def check(aotc, folder, drivers):
    def check(line):
        return aotc(f"run '{folder}' {line} --check")

    check.fails = lambda line, *words: aotc.fails(f"run '{folder}' {line} --check", *words)
    return check


def factors(shape, at, by=1.05):
    """Ones but for one, as the value of `by`."""
    array = np.ones(shape, np.float32)
    array[at] = by
    np.save("by.npy", array)
    return "by=by.npy"


def agreeing(output, subject):
    return int(re.search(rf"{re.escape(subject)}: ([\d,]+) of", output)[1].replace(",", ""))


@pytest.mark.parametrize("kind", range(10))
def test_awkward_values_raise_no_alarm_and_hide_no_fault(check, kind):
    np.save("x.npy", np.append(AWKWARD, np.float32(0.7)))
    output = check(f"curve given=x.npy by=ones:{len(AWKWARD) + 1} kind={kind}")
    assert all(50 < agreeing(output, f"curve_{mode}, given") < len(AWKWARD) for mode in ("bwd", "jvp")), output
    assert "could not be judged" in output
    by = factors(len(AWKWARD) + 1, -1)
    check.fails(
        f"curve given=x.npy {by} kind={kind}", *(f"{mode}, given: differs at given[315]" for mode in ("bwd", "jvp"))
    )


@pytest.mark.parametrize("value", [1e-10, 1, 1e6])
@pytest.mark.parametrize("by", [1.05, 0, -1, "nan"])
def test_a_wrong_derivative_is_found_at_any_magnitude(check, value, by):
    words = ("error: curve_bwd differs from finite differences at given[1] =", "curve_jvp, given: differs at given[1]")
    check.fails(f"curve given=2,{value},{value} by=1,{by},{by} kind=0", *words)


def test_a_rough_sine_raises_no_alarm_and_hides_no_fault(check, drivers):
    drivers(SWIFTSHADER)
    np.save("x.npy", np.append(AWKWARD, np.float32(0.7)))
    for device in ("vulkan:0", "vulkan:1"):
        check(f"wave x=x.npy by=1 --device {device}")
        check.fails(f"wave x=x.npy {factors(len(AWKWARD) + 1, -1, 0)} --device {device}", "at x[315] =")
    check.fails(f"wave x=x.npy {factors(len(AWKWARD) + 1, -1)}", "at x[315] =")


def test_one_wrong_element_in_a_million(check):
    by = factors((1000, 1000), (765, 432))
    check.fails(f"square x=random:1000,1000 {by}", "at x[765, 432] =", "derivative of out[765, 432]")


@pytest.mark.parametrize(
    ("line", "shape", "at", "words"),
    [
        ("saxpy a=2 x=random:50 y=random:3,1", (), (), "at a = 2"),
        ("narrow x=random:50", (), (), "at x["),
        ("shade normal=random:9 light=random:9", 9, 7, "at light[7].power ="),
        ("turn m=random:4 v=random:4", (4, 2), (2, 0), "derivative of scaled[2, 1]"),
        ("turn m=random:4 v=random:4", (4, 2), (3, 1), "v: differs at v[3, 0]"),
        ("blur x=random:5002", 5000, 4000, "at x[4002] ="),
        ("in_place x=random:20", (), (), "at x[0] ="),
        (
            "dense x=random:6 row=0,1,2,0,1,2 layer.weights=random:3,2 layer.gain=2",
            (3, 2),
            (2, 1),
            "layer.weights[2, 1]",
        ),
    ],
)
def test_each_kind_of_argument(check, line, shape, at, words):
    output = check(f"{line} {factors(shape, at, 1)}")
    assert "No difference found" in output and ": 0 of" not in output
    check.fails(f"{line} {factors(shape, at, 1.2 if 'narrow' in line else 1.05)}", words)


def test_a_no_diff_field_is_left_out(check):
    assert "light.bias: not judged" in check("shade normal=random:3 light=ones:3 by=1")


def test_a_wrong_zero_in_a_struct_is_not_taken_for_no_diff(check):
    check.fails("shade normal=random:3 light=ones:3 by=0", "at light[0].power =")


def test_inputs_that_share_their_outputs_are_searched_together(check, monkeypatch):
    monkeypatch.setattr("aotc.runner.check.derivatives._WORK", 0)
    monkeypatch.setattr("aotc.runner.check.owners._PERIODS", ())
    assert "only searched together" in check("blur x=random:502 by=ones:500")
    check.fails(f"blur x=random:502 {factors(500, 400)}", *(f"{mode}, x: differs at x[402]" for mode in ("bwd", "jvp")))


def test_a_derivative_can_be_named_and_files_are_only_read(check):
    np.save("x.npy", np.float32([1, 2]))
    before = Path("x.npy").read_bytes()
    output = check("in_place_jvp x=x.npy x.gradient=1,1 by=1")
    assert "in_place_jvp, x: 2 of 2 agree" in output and "_bwd" not in output and "leaves out x.gradient" in output
    assert "no other device" in output and output == check("in_place_jvp x=x.npy x.gradient=1,1 by=1")
    assert Path("x.npy").read_bytes() == before and len(list(Path().iterdir())) == 1


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("detached x=1,2", "on purpose, with detach()"),
        ("drifts x=1,2,3", "out[1] is 2.0 from drifts, and 3.0 from drifts_jvp"),
        ("curve given=0 by=1 kind=1", "no derivative of curve_bwd could be judged"),
        ("curve given=-1,nan by=1 kind=3", "could be judged"),
        ("curve given=[] by=1 kind=0", "could be judged"),
        ("curve given=1", "needs by"),
        ("same x=1 -o out.npy", "saves and times nothing"),
        ("same x=1 --device vulkan:9", "9"),
    ],
)
def test_failures_say_why(check, line, words):
    check.fails(line, words)


def test_devices_are_compared(check, drivers):
    assert "Nothing was checked" in check("lanes x=1,2,3 from=2")
    drivers(SWIFTSHADER)
    check.fails("lanes x=1,5,7 from=2 --device vulkan:1", "vulkan:0 against vulkan:1: out[1] is", "2 of its 3")
    assert agreeing(check("same x=random:1000 --device vulkan:0"), "against vulkan:0") > 900
    output = check("saxpy a=2 x=random:1000 y=random:1000 by=1")
    assert agreeing(output, "saxpy_bwd, vulkan:1 against vulkan:0") == 2001
    assert "skipped, as it cannot run wide: it needs shaderFloat64" in check("wide x=1")


@pytest.mark.cuda_only  # as well
def test_back_ends_are_compared_each_in_its_own_layout(aotc, build, backend):
    source = """struct Body { float3 pos; }
    [numthreads(1, 1, 1)] void f(RWStructuredBuffer<Body> bodies) { bodies[1].pos += bodies[0].pos; }"""
    # The stand-in may be open from an earlier test, and knows only the PTX that was built for it.
    folder = build(source, "f: {}", only=("spirv",) * (backend == "vulkan")).folder
    output = aotc(f"run '{folder}' f bodies=random:2 groups=1 --device {backend} --check")
    assert output.startswith(backend) and rt.Device(backend).name in output
    assert backend == "vulkan" or agreeing(output, "vulkan:0 against cuda:0") == 6
