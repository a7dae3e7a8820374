"""Existing compute entry points and slang-torch kernels, compiled as they stand."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import refused

SOURCE = """
struct Body { float mass; float3 pos; bool on; float2x2 turn; }
struct Settings { float3 offset; float gains[3]; bool flip; float2x3 m; column_major float2x3 c; }
struct Material { float4 tint; Texture2D<float4> image; SamplerState smooth; RWStructuredBuffer<float4> out; ConstantBuffer<Settings> inner; }
struct Count { uint n; }

StructuredBuffer<float> source;
[[vk::binding(5, 2)]] RWStructuredBuffer<float> result : register(u3);
uniform float factor;
uniform int unused;
cbuffer Frame { float3 wind; int count; };
ConstantBuffer<Settings> settings;
ParameterBlock<Material> material;
[[vk::push_constant]] ConstantBuffer<Count> pushed;
RWTexture2D<float4> canvas;
[format("r32ui")] RWTexture2D<uint> hits;
[SpecializationConstant] const int EXTRA = 3;
#define WIDTH 4

[shader("compute")]
[numthreads(WIDTH, 1, 1)]
void scale(uint3 t : SV_DispatchThreadID)
{
    if (t.x < count) result[t.x] = source[t.x] * factor + wind.z + EXTRA;
}
float digest(Settings s) { return s.offset.z + s.gains[2] * 10 + (s.flip ? 100 : 0) + s.m[1][2] * 1000 + s.c[0][2] * 10000; }
[shader("compute"), numthreads(1, 1, 1)] void constants() { result[0] = digest(settings); result[1] = pushed.n; }
[numthreads(1, 1, 1)] void blocks()
{
    material.out[0] = material.tint * material.image.SampleLevel(material.smooth, float2(0.5), 0) + digest(material.inner);
}
[numthreads(2, 2, 1)] void paint(uint2 t : SV_DispatchThreadID, uint2 group : SV_GroupID)
{
    canvas[t] = float4(t, group) / 255;
    hits[t] = 1;
}
[numthreads(1, 1, 1)] void parameters(uint i : SV_DispatchThreadID, RWStructuredBuffer<Body> bodies, StructuredBuffer<float3> moves,
                                      uniform float dt, ConstantBuffer<Settings> s, ParameterBlock<Material> m)
{
    if (bodies[i].on) bodies[i].pos += moves[i] * dt + bodies[i].turn[1][0] + s.gains[1] + m.tint.y;
}
[numthreads(1, 1, 1)] void bytes(ByteAddressBuffer raw, RWByteAddressBuffer out, StructuredBuffer<float> sized, RWStructuredBuffer<Atomic<uint>> tickets,
                                 RWStructuredBuffer<uint> swapped)
{
    uint length, stride, old;
    sized.GetDimensions(length, stride);
    InterlockedExchange(swapped[0], raw.Load(4), old);
    out.Store3(0, uint3(swapped[0], old, length));
    tickets[0].add(2);
}
[numthreads(1, 1, 1)] void halves(uint i : SV_DispatchThreadID, RWStructuredBuffer<half> h, RWTensor<float, 1> t) { h[i] += half(t[i]); }
"""
KERNELS = """
scale: {groups: "ceil_div(N, 4)", args: {source: {type: buffer, dtype: float, shape: [N]}, result: {shape: [N]}}}
constants: {groups: 1}
blocks: {groups: 1, args: {material.smooth: {filter: linear}}}
paint: {args: {canvas: {format: rgba8}}}
parameters: {groups: N, args: {bodies: {shape: [N]}}}
bytes: {groups: 1}
halves: {function: halves}
"""
SETTINGS = {
    "offset": (0, 0, 1),
    "gains": (0, 0.5, 2),
    "flip": True,
    "m": [[0, 0, 0], [0, 0, 3]],
    "c": [[0, 0, 4], [0, 0, 0]],
}
DIGEST = 43121

TORCH = """
[AutoPyBindCUDA]
[CUDAKernel]
void add_row(TensorView<float> input, TensorView<float> row, TensorView<float> output, TensorView<int> total)
{
    uint3 at = cudaBlockIdx() * cudaBlockDim() + cudaThreadIdx();
    if (at.x >= output.size(0) || at.y >= output.size(1)) return;
    output[at.xy] = input[at.x, at.y] + row.load(at.y) + input.dims();
    int old;
    total.InterlockedAdd(0, 1, old);
}

[AutoPyBindCUDA]
[CUDAKernel]
[Differentiable]
void square(DiffTensorView input, DiffTensorView output)
{
    uint3 at = cudaThreadIdx() + cudaBlockIdx() * cudaBlockDim();
    if (at.x >= input.size(0)) return;
    output[at.x] = input[at.x] * input.loadOnce(at.x);
}
"""


@pytest.fixture(scope="module")
def demo(build):
    return build("", KERNELS, files={"k.slang": SOURCE})


def test_globals_are_arguments_by_name(demo):
    assert [each["name"] for each in demo.variants("scale")[0]["parameters"]] == [
        "source",
        "result",
        "factor",
        "wind",
        "count",
    ]
    values = np.arange(20, dtype=np.float32)
    both = demo.dev.tensor(values)
    demo.k.scale(both[1:10], both[11:], factor=2, wind=(0, 0, 100), count=7)  # offsets that no device can bind
    values[11:18] = values[1:8] * 2 + 103
    assert_array_equal(both.numpy(), values)


def test_constant_buffers_are_laid_out_for_the_target(demo):
    out = np.zeros(2, np.float32)
    demo.k.constants(out, SETTINGS, {"n": 9})
    assert out.tolist() == [DIGEST, 9]


def test_parameter_block(demo):
    out, image = np.zeros((1, 4), np.float32), demo.dev.texture(np.float16([[[0] * 4, [2, 4, 6, 8]]]), "rgba16f")
    demo.k.blocks(demo.module.Material(tint=(1, 2, 3, 4), image=image, out=out, inner=SETTINGS))
    assert_allclose(out, [np.array([1, 4, 9, 16]) + DIGEST])


def test_caller_gives_the_groups_and_ids_survive_a_split(demo):
    k = demo.load(limits={"groups_per_axis": 2})
    canvas, hits = k.device.empty_texture((6, 10), "rgba8"), k.device.empty_texture((6, 10), "r32ui")
    k.paint(canvas, hits, groups=(5, 3))
    y, x = np.indices((6, 10))
    assert_array_equal(canvas.numpy(), np.dstack([x, y, x // 2, y // 2]))
    assert hits.numpy().all()
    with refused("paint", "groups[0]", "-1"):
        k.paint(canvas, hits, groups=-1)


def test_buffers_keep_their_targets_layout(demo):
    types = demo.module
    assert (types.Body_spirv.itemsize, types.Body_spirv.fields["pos"][1], types.Body_spirv["on"]) == (48, 16, np.uint32)
    assert (types.Body_ptx.itemsize, types.Body_ptx.fields["pos"][1], types.Body_ptx["on"]) == (40, 4, bool)
    layouts = [(types.Body_spirv, 4), (types.Body_ptx, 3)]
    (own, width), (other, other_width) = layouts[:: -1 if demo.dev.backend == "cuda" else 1]
    material = types.Material(
        (0, 10, 0, 0), demo.dev.empty_texture((1, 1), "r8"), np.zeros((1, 4), np.float32), SETTINGS
    )

    bodies, moves = np.zeros(3, own), np.arange(3 * width, dtype=np.float32).reshape(3, width)
    bodies["on"], bodies["turn"] = [1, 0, 1], [[0, 0], [100, 0]]
    demo.k.parameters(bodies, moves, 2, SETTINGS, material)
    assert_array_equal(bodies["pos"], (moves[:, :3] * 2 + 110.5) * [[1], [0], [1]])
    with refused("parameters", "laid out for the other target"):
        demo.k.parameters(np.zeros(3, other), np.zeros((3, other_width), np.float32), 2, SETTINGS, material)
    with refused("parameters", "Body_spirv", "Body_ptx"):
        demo.k.parameters(np.zeros((3, 12), np.float32), moves, 2, SETTINGS, material)
    with refused("'moves'", "must be dense"):
        demo.k.parameters(bodies, demo.dev.tensor(moves)[::-1], 2, SETTINGS, material)


@pytest.mark.parametrize("length", [0, 5])
def test_byte_buffers_sizes_and_atomics(demo, length):
    k, out, tickets = demo.load(limits={"storage_buffers": 5}), np.zeros(3, np.uint32), np.uint32([1])
    k.bytes(np.arange(8, dtype=np.uint8), out, np.zeros(length, np.float32), tickets, np.uint32([7]))
    assert (out.tolist(), tickets[0]) == ([0x07060504, 7, length], 3)
    with refused("'raw'", "whole words"):
        k.bytes(np.zeros(7, np.uint8), out, np.zeros(1, np.float32), tickets, np.uint32([7]))


def test_a_half_buffer_asks_only_for_storage_access(demo):
    features = demo.program("halves")["requirements"]["features"]
    assert features == ["robustBufferAccess", "shaderFloat16", "storageBuffer16BitAccess"]
    values = np.float16([1, 2, 3])
    demo.k.halves(values, np.float32([3, 2, 1])[::-1], groups=3)
    assert values.tolist() == [2, 4, 6]


def test_a_read_only_texture_takes_any_format_whatever_its_source_says(build):
    source = """[format("rgba8ui")] Texture2D<uint4> first; Texture2D<uint> second; RWTexture2D<uint> sum;
    [numthreads(1, 1, 1)] void add(uint2 t : SV_DispatchThreadID) { sum[t] = first[t].x + second[t]; }"""
    k = build("", "add: {groups: 1}", files={"k.slang": source}).k
    wide, total = k.device.texture(np.uint16([[[300]]]), "r16ui"), k.device.empty_texture((1, 1), "r32ui")
    k.add(wide, wide, total)
    assert total.numpy().item() == 600


@pytest.fixture(scope="module")
def torch_style(build):
    kernels = (
        "add_row: {workgroup: {x: 4, y: 4}}\nsquare: {grid: input, args: {input: {ndim: 1}}, differentiable: true}"
    )
    return build("", kernels, files={"k.slang": TORCH})


def test_tensor_views(torch_style):
    row, output, total = np.arange(7, dtype=np.float32), np.zeros((7, 5), np.float32).T, np.zeros(1, np.int32)
    repeated = torch_style.dev.tensor(np.float32([[1], [2], [3], [4], [5]])).expand(5, 7)
    torch_style.k.add_row(repeated, row, output, total, groups=(2, 2))
    assert_array_equal(output, repeated.numpy() + row + 2)
    assert total[0] == 35
    assert [each["access"] for each in torch_style.variants("add_row")[0]["arguments"][:4]] == [
        "read",
        "read",
        "write",
        "atomic",
    ]


def test_diff_tensor_views(torch_style):
    x, y, dx, dy = np.float32([1, 2, 3]), np.zeros(3, np.float32), np.zeros(3, np.float32), np.float32([1, 10, 100])
    torch_style.k.square(x, y)
    torch_style.k.square_bwd((x, dx), (y, dy))
    assert (y.tolist(), dx.tolist()) == ([1, 4, 9], [2, 40, 600])
    torch_style.k.square_jvp((x, dy.copy()), (y, dy))
    assert dy.tolist() == [2, 40, 600]
    with refused("square", "rank-1"):
        torch_style.k.square(x[None], y)
