"""`aotc init`. The project that it writes is built and run by the tutorial."""

import json
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml
from commands import aotc  # noqa: F401

# ruff: noqa: F811

pytestmark = pytest.mark.vulkan_only


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("My prøject (2)", "My_prject_2"),
        ("3d", "kernels_3d"),
        ("class", "class_kernels"),
        ("on", "on"),
        ("aotc-tensor", "aotc_tensor_kernels"),
        ("aotc-demo", "aotc_demo"),
        ("日本", "kernels"),
    ],
)
def test_the_spec_suits_the_schema_beside_it(aotc, folder, name):
    assert "aotc build" in aotc(f"init '{folder}'")
    text = Path(folder, "kernels.yaml").read_text()
    schema = Path(folder, text.splitlines()[0].partition("$schema=")[2]).read_text()
    assert schema == aotc("init --schema") and yaml.safe_load(text)["name"] == name
    jsonschema.validate(yaml.safe_load(text), json.loads(schema))


@pytest.mark.parametrize(
    ("line", "file"), [("init", "main.py"), ("init", "CMakeLists.txt"), ("init k.slang", "kernels.yaml")]
)
def test_nothing_is_overwritten(aotc, line, file):
    Path(file).write_text("mine")
    aotc.fails(line, f"{file}: error: it exists")
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [(file, "mine")]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (None, "no such file"),
        ("void f() { nope; }", "k.slang:1: error: undefined"),
        ("struct S { int f() { return 1; } }", "no function"),
    ],
)
def test_a_source_with_no_kernel_leaves_nothing(aotc, source, words):
    if source:
        Path("k.slang").write_text(source)
    aotc.fails("init new k.slang", words)
    assert not Path("new").exists()


SOURCE = """
import aotc;
import shared;
#define UNUSED(x) \\
    void x() {}
// void commented(int x) {}
interface IStep { static float apply(float x); }
struct Up : IStep { static float apply(float x) { return x + 1; } }
struct Down : IStep { static float apply(float x) { return x - 1; } }
static const int TILE = 32;
static const float table[2] = { 1, 2 };
groupshared float tile[33];

float helper(float x);
float helper(float x) { return x * GAIN + from_import(); }
[Differentiable] float wave(float x) { return x * x; }
namespace ops { float on(float x) { return helper(x); } }
float stepped<S>(float x) where S : IStep { return S.apply(x); }
__generic<T : __BuiltinIntegerType> T _low(T x) { return x & T(1); }
float overloaded(float x) { return x; }
float overloaded(int x) { return x; }
void refused(uint i : SV_DispatchThreadID, TextureCube<float4> sky, RWTensor<float, 1> x) {}
[shader("fragment")] float4 pixel(float4 colour) { return colour; }

void rows_along_x(uint3 tid : SV_DispatchThreadID, RWTensor<int, 2> c) { uint row = tid.x, column = tid.y; c[row, column] += 1; }
void row_sums(uint i : SV_DispatchThreadID, Tensor<int, 2> a, WTensor<int, 1> sums) { sums[i] = a[i, 0] + a[i, 1]; }
void tally(uint3 tid : SV_DispatchThreadID, AtomicTensor<int, 1> bins, Tensor<int, 1> x) { bins.add(x[tid.x], 1); }
void paint(uint3 tid : SV_DispatchThreadID, RWTexture2D<float> image) { image[tid.xy] = tid.y; }
void blend(uint2 at : SV_DispatchThreadID, Texture2D<float> a, Texture2D<float> b, SamplerState s, SamplerState t, WTensor<float, 2> c)
{ c[at] = a.SampleLevel(t, float2(0), 0) + b.SampleLevel(s, float2(0), 0); }
void reverse(uint i : SV_DispatchThreadID, RWTensor<float, 1> x)
{
    tile[i % TILE] = x[i];
    GroupMemoryBarrierWithGroupSync();
    x[i] = tile[TILE - 1 - i % TILE];
}
void first(uint i : SV_DispatchThreadID, Tensor<uint, 0> count, RWTensor<int, 1> x) { x[i] = 5; }
void wait() { AllMemoryBarrierWithGroupSync(); }
void waits(uint i : SV_DispatchThreadID, RWTensor<int, 1> x) { wait(); if (i < x.shape[0]) x[i] += 1; }
[shader("compute")] [numthreads(2, 1, 1)] void main(uint i : SV_DispatchThreadID, RWStructuredBuffer<int> data) { data[i] = 7; }
"""


def test_a_drafted_spec_builds_and_runs_as_the_source_means(aotc, build):
    Path("my lib").mkdir()
    Path("my lib/shared.slang").write_text("float from_import() { return 1; }")
    Path("my #1.slang").write_text(SOURCE, "utf-8-sig", newline="\r\n")
    output = aotc("init out 'my #1.slang' -I 'my lib' -D GAIN=3")
    left_out = [line.split()[2] for line in output.splitlines() if line.startswith("Left out")]
    assert left_out == ["helper:", "overloaded:", "refused:", "pixel:", "wait:"], output
    spec = Path("out/kernels.yaml").resolve()
    assert "  # helper:" in spec.read_text() and str(Path.cwd()) not in spec.read_text()
    jsonschema.validate(yaml.safe_load(spec.read_text()), json.loads(Path("out/kernels.schema.json").read_text()))
    k = build.spec(spec, only=("spirv",)).k

    assert k.wave_jvp((2.0, 1.0))[1].numpy() == 4
    assert k.ops_on(2.0).numpy() == 7 and k.stepped(2.0, S="Down").numpy() == 1 and k.low(3).numpy() == 1
    k.rows_along_x(c := np.zeros((40, 3), np.int32))
    k.row_sums(c, sums := np.zeros(40, np.int32))
    k.tally(bins := np.zeros(3, np.int32), sums)
    k.waits(bins)
    assert (c == 1).all() and bins.tolist() == [1, 1, 41]
    k.paint(image := k.device.empty_texture((3, 1), "r32f"))
    assert image.numpy().ravel().tolist() == [0, 1, 2]
    k.reverse(x := np.arange(64, dtype=np.float32))
    assert np.array_equal(x, np.arange(64).reshape(2, 32)[:, ::-1].ravel())
    assert k.supports("blend")
    k.main(bins, groups=1)
    assert bins.tolist() == [7, 7, 41]
    k.first(np.array(1, np.uint32), bins)
    assert bins.tolist() == [5, 7, 41]
