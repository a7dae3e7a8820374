"""The manifest says what the code does: the layouts of buffers, the globals in use, and the wave size."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused

pytestmark = pytest.mark.every_driver

ROW = """
struct Inner { float2 uv; float w; }
struct Row { float a; float3 b; Inner inner; float2x3 m; float3 c[2]; uint last; }
[numthreads(1, 1, 1)] void read()
{
    let row = rows[1];
    float found[] = { row.a, row.b.z, row.inner.uv.y, row.inner.w, row.m[1][2], row.c[1].x, float(row.last) };
    for (int i = 0; i < 7; ++i) result[i] = found[i];
}
RWStructuredBuffer<float> result;
"""


@pytest.mark.parametrize("layout", ["ScalarDataLayout", "Std430DataLayout", "Std140DataLayout", "DefaultDataLayout"])
def test_a_buffer_of_structs_with_a_stated_layout(build, layout):
    only = ("spirv",) if layout.startswith("Std") else ()  # Slang has these two for Vulkan alone
    demo = build(f"{ROW}StructuredBuffer<Row, {layout}> rows;", "read: {groups: 1}", only=only)
    k, target = demo.k, "ptx" if build.backend == "cuda" else "spirv"
    rows = np.zeros(2, getattr(demo.module, f"Row_{target}", None) or demo.module.Row)
    row = rows[1]
    row["a"], row["b"][2], row["inner"]["uv"][1], row["inner"]["w"] = 1, 2, 3, 4
    row["m"][1, 2], row["c"][1, 0], row["last"] = 5, 6, 7
    result = k.device.zeros(7)
    k.read(result=result, rows=k.device.tensor(rows))
    assert result.numpy().tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert ("scalarBlockLayout" in demo.module.FEATURES) == (layout == "ScalarDataLayout")


POINTS = """
RWStructuredBuffer<float> result;
[numthreads(1, 1, 1)] void second(StructuredBuffer<float3, ScalarDataLayout> points) { result[0] = points[1].x; }
"""


def test_packed_vectors_need_their_feature(build):
    demo = build(POINTS, "second: {groups: 1}")
    points, result = np.float32([[1, 2, 3], [4, 5, 6]]), np.zeros(1, np.float32)
    demo.k.second(points, result)
    assert result == 4
    if build.backend == "vulkan":
        with refused("scalarBlockLayout", code="unsupported"):
            demo.load(features=[]).second(points, result)
        [error] = build.errors(POINTS, "second: {groups: 1}", head="targets: {spirv: {profile: android-2022}}\n")
        assert "it needs scalarBlockLayout" in error


@pytest.mark.vulkan_only
def test_a_layout_that_no_host_array_has_is_refused(build):
    source = "StructuredBuffer<float, Std140DataLayout> x; [numthreads(1, 1, 1)] void f(RWTensor<float, 1> y) { y[0] = x[1]; }"
    [error] = build.errors(source, "f: {groups: 1}", head="targets: spirv\n")
    assert error.startswith("k.slang:2:") and "in the buffer 'x', each float takes 16 bytes" in error


@pytest.mark.parametrize("layout", ["ScalarDataLayout", "Std430DataLayout", "DefaultDataLayout"])
def test_a_constant_buffer_with_a_stated_layout(build, layout):
    source = f"""
    struct Settings {{ float a; float3 b; float c[2]; float2x2 rows; column_major float2x2 columns; column_major int2x2 whole; }}
    ConstantBuffer<Settings, {layout}> s;
    [numthreads(1, 1, 1)] void read(RWTensor<float, 1> y)
    {{
        y[0] = s.a; y[1] = s.b.z; y[2] = s.c[1]; y[3] = s.rows[0][1]; y[4] = s.columns[0][1]; y[5] = s.whole[0][1];
    }}
    """
    k, y = build(source, "read: {groups: 1}", only=("spirv",)).k, np.zeros(6, np.float32)
    matrices = {"rows": [[0, 4], [0, 0]], "columns": [[0, 5], [0, 0]], "whole": [[0, 6], [0, 0]]}
    k.read(y, {"a": 1, "b": [0, 0, 2], "c": [0, 3]} | matrices)
    assert y.tolist() == [1, 2, 3, 4, 5, 6]


MODULES = {
    "settings.slang": "import deeper;\npublic uniform float gain;\npublic uniform float unused;\npublic StructuredBuffer<float> table;\n"
    "public float lifted(float x) { return x + lift.y; }\n",
    "deeper.slang": "public uniform float2 lift;\n",
}


def test_the_globals_of_imported_modules(build):
    source = """
    import settings;
    namespace tuning { uniform int steps; }
    uniform float own;
    RWStructuredBuffer<float> result;
    [numthreads(1, 1, 1)] void run() { result[0] = lifted(2 * gain + own * table[1]) + tuning::steps; }
    """
    demo, result = build(source, "run: {groups: 1}", files=MODULES), np.zeros(1, np.float32)
    demo.k.run(gain=4, own=10, table=np.float32([0, 3]), lift=[0, 100], steps=1000, result=result)
    assert result == 1138
    assert "unused" not in [each["name"] for each in demo.variants("run")[0]["parameters"]]


@pytest.mark.vulkan_only
@pytest.mark.parametrize("target", ["spirv", "ptx"])
def test_a_global_that_no_launch_could_set_is_refused(build, target):
    options = {"head": f"targets: {target}\n", "files": MODULES}
    [error] = build.errors("import settings;\nfloat f(float x) { return x * gain; }", "f: {map: x}", **options)
    assert "the global 'gain', which no launch can set" in error
    source = "namespace a { uniform float n; } namespace b { uniform float n; }\n[numthreads(1, 1, 1)] void f(RWTensor<float, 1> y) { y[0] = a::n + b::n; }"
    assert "another module or namespace has one of that name" in build.errors(source, "f: {groups: 1}", **options)[0]


WAVE = "[WaveSize({})] [numthreads(64, 1, 1)] void f(uint i : SV_DispatchThreadID, RWTensor<float, 1> x) {{ x[i] = WaveActiveSum(1.0); }}"


def test_a_kernel_runs_only_with_its_wave_size(build):
    ran = []
    for size in (4, 8, 16, 32, 64) if build.backend == "vulkan" else (32,):
        k, x = (
            build(WAVE.format(size), "f: {groups: 1}", only=() if size == 32 else ("spirv",)).k,
            np.zeros(64, np.float32),
        )
        if k.supports("f"):
            k.f(x)
            assert_array_equal(x, size)
            ran.append(size)
        else:
            with refused(f"it needs a wave size of {size}", code="unsupported"):
                k.f(x)
    assert len(ran) == 1


@pytest.mark.vulkan_only
def test_a_wave_size_that_cuda_lacks_is_refused(build):
    [error] = build.errors(WAVE.format(64), "f: {groups: 1}")
    assert error.startswith("k.slang:2:") and "[WaveSize(64)], and CUDA's is 32" in error


@pytest.mark.vulkan_only
@pytest.mark.parametrize(("id_type", "grid"), [("uint", "t"), ("int2", "t"), ("uint", "{x: 4, y: 2}")])
def test_a_thread_id_must_have_every_dimension_of_the_grid(build, id_type, grid):
    source = f"void bump({id_type} at : SV_DispatchThreadID, RWTensor<float, 3> t) {{ t[0, 0, 0] += 1; }}"
    [error] = build.errors(source, f"bump: {{grid: {grid}}}")
    assert error.startswith("k.slang:2:") and "each id would run several times" in error
