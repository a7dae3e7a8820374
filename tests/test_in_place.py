"""An input reads as it was when the launch began, and is copied only where that takes a copy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused, spirv_instructions

pytestmark = pytest.mark.every_driver

SOURCE = """
typealias In = Tensor<float, 1>;
typealias Out = WTensor<float, 1>;
void shift(uint i : SV_DispatchThreadID, In src, Out dst) { dst[i] = src[(i + 999) % 1000]; }
float gather(int j, In t) { return t[j]; }
void twice(uint i : SV_DispatchThreadID, In src, Out dst, Out seen) { dst[i] = src[i] * 2; seen[i] = src[i]; }
void looping(uint i : SV_DispatchThreadID, In src, Out dst, int n) { for (int j = 0; j < n; ++j) dst[i] = src[i] + 1; }
void flip(uint2 at : SV_DispatchThreadID, Tensor<float, 2> src, WTensor<float, 2> dst) { dst[at] = src[at.yx]; }
void scale(uint2 at : SV_DispatchThreadID, Tensor<float, 2> src, WTensor<float, 2> dst) { dst[at] = 2 * src[at]; }
void first(uint i : SV_DispatchThreadID, In src, Out dst) { dst[i] = src[i] - src[0]; }
void count(uint i : SV_DispatchThreadID, In src, AtomicTensor<float, 1> sum) { sum.add((i + 1) % sum.shape[0], src[i]); }
void keep(float x, RWTensor<float, 1> all, int j, out float y) { y = x; all[j] = 0; }
float add(float x, float y) { return x + y; }
void blur(uint2 at : SV_DispatchThreadID, Texture2D<float> src, RWTexture2D<float> dst) { dst[at] = src[(at + 15) % 16]; }
void turn(uint i : SV_DispatchThreadID, TextureTensor<float, 1> src, RWTextureTensor<float, 1> dst) { dst[i] = src[(i + 999) % 1000]; }
[numthreads(8, 1, 1)] void own_shift(uint i : SV_DispatchThreadID, StructuredBuffer<float> src, RWStructuredBuffer<float> dst)
{
    dst[i] = src[(i + 999) % 1000];
}
[numthreads(8, 1, 1)] void own_scale(uint i : SV_DispatchThreadID, StructuredBuffer<float> src, RWStructuredBuffer<float> dst)
{
    dst[i] = 2 * src[i];
}
[Differentiable] float square(float x) { return x * x; }
[Differentiable] void pairs(uint i : SV_DispatchThreadID, DiffTensor<float, 1> x, WDiffTensor<float, 1> y) { y[i] = x[i] * x[(i + 1) % 1000]; }
"""
KERNELS = """
shift: {grid: dst}
gather: {map: j}
twice: {grid: dst}
looping: {grid: dst}
flip: {grid: dst}
scale: {grid: dst}
first: {grid: dst}
count: {grid: src}
keep: {map: [x, j]}
add: {map: [x, y]}
blur: {grid: dst}
turn: {grid: dst}
own_shift: {}
own_scale: {}
square: {map: x, differentiable: true}
pairs: {grid: y, differentiable: bwd}
"""
RAMP = np.arange(1, 1001, dtype=np.float32)


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS)


@pytest.fixture
def k(demo):
    return demo.k


@pytest.mark.parametrize("step", [1, -2])
def test_a_stencil(k, step):
    whole = k.device.zeros(1000 * abs(step))
    t = whole[::step]
    t.copy_from(RAMP)
    k.shift(t, t)
    assert_array_equal(t.numpy(), np.roll(RAMP, 1))
    k.first(t, t)
    assert_array_equal(t.numpy(), np.roll(RAMP, 1) - 1000)


def test_a_gather(k):
    t, order = k.device.tensor(RAMP), np.random.default_rng(0).permutation(1000).astype(np.int32)
    k.gather(k.device.tensor(order), t, out=t)
    assert_array_equal(t.numpy(), RAMP[order])


def test_a_read_after_the_write(k):
    t, seen = k.device.tensor(RAMP), k.device.zeros(1000)
    k.twice(t, t, seen)
    assert_array_equal([t.numpy(), seen.numpy()], [2 * RAMP, RAMP])
    k.looping(t, t, 3)
    assert_array_equal(t.numpy(), 2 * RAMP + 1)


def test_a_transpose(k):
    t = k.device.tensor(RAMP[:900].reshape(30, 30))
    k.flip(t, t)
    assert_array_equal(t.numpy(), RAMP[:900].reshape(30, 30).T)


def test_a_host_array(k):
    t = RAMP.copy()
    k.shift(t, t)
    assert_array_equal(t, np.roll(RAMP, 1))


def test_an_input_under_an_atomic_tensor(k):
    t = k.device.tensor(RAMP)
    k.count(t, t)
    assert_array_equal(t.numpy(), RAMP + np.roll(RAMP, 1))
    t = k.device.tensor(RAMP)
    k.count(t[5:6].expand((2000,)), t)
    assert_array_equal(t.numpy(), RAMP + 12)


def test_a_mapped_input_that_is_also_written_whole(k):
    t, y = k.device.tensor(RAMP), k.device.zeros(1000)
    k.keep(t, t, k.device.tensor(np.arange(999, -1, -1, dtype=np.int32)), y)
    assert_array_equal([y.numpy(), t.numpy()], [RAMP, 0 * RAMP])


def test_textures(k):
    pixels = RAMP[:256].reshape(16, 16)
    image, t = k.device.texture(pixels, "r32f"), k.device.texture_tensor(RAMP)
    for turns in (1, 2):
        k.blur(image, image)
        k.turn(t, t)
        assert_array_equal(image.numpy().reshape(16, 16), np.roll(pixels, turns, (0, 1)))
        assert_array_equal(t.numpy(), np.roll(RAMP, turns))


def test_slangs_own_buffers(k):
    t = k.device.tensor(RAMP)
    k.own_shift(t, t, groups=125)
    assert_array_equal(t.numpy(), np.roll(RAMP, 1))
    k.own_scale(t, t, groups=(125, 3))  # three threads take each element
    assert_array_equal(t.numpy(), 2 * np.roll(RAMP, 1))


def test_a_gradient_on_what_the_launch_reads(k):
    x, ones = k.device.tensor(RAMP), k.device.tensor(np.ones(1000, np.float32))
    k.square_bwd((x, x), out=(None, ones))
    assert_array_equal(x.numpy(), 3 * RAMP)

    x, dy = k.device.tensor(RAMP), k.device.tensor(RAMP % 7)
    k.pairs_bwd((x, dy), (k.device.zeros(1000), dy))
    added = RAMP % 7 * np.roll(RAMP, -1) + np.roll(RAMP % 7 * RAMP, 1)
    assert_array_equal(dy.numpy(), RAMP % 7 + added)

    x = k.device.tensor(RAMP)
    k.pairs_bwd((x, x), (k.device.zeros(1000), ones))
    assert_array_equal(x.numpy(), RAMP + np.roll(RAMP, -1) + np.roll(RAMP, 1))


def test_a_graph_copies_on_each_run(k):
    t, larger = k.device.tensor(RAMP), k.device.zeros((100, 100))
    with k.device.record() as graph:
        k.shift(t, t)
    for turns in (1, 2):
        graph.run()
        k.flip(larger, larger)  # which needs more room than the graph's copy has
        assert_array_equal(t.numpy(), np.roll(RAMP, turns))


def test_a_partial_overlap_is_still_refused(k):
    t = k.device.zeros(1001)
    with refused("overlaps", code="overlap"):
        k.shift(t[:-1], t[1:])


def test_an_elementwise_call_copies_nothing(demo):
    k = demo.load()
    whole, dense = k.device.tensor(RAMP.reshape(20, 50)), k.device.tensor(RAMP)
    t, seen, before = whole[:, ::2], k.device.zeros(500), k.device.stats()
    k.scale(t, t)
    k.add(t, t, out=t)
    k.twice(dense[::2], seen, dense[::2])
    assert k.device.stats()["dispatches"] - before["dispatches"] == 3  # a strided copy would be one more
    assert_array_equal(t.numpy(), 4 * RAMP.reshape(20, 50)[:, ::2])

    large = k.device.zeros(1 << 24)
    k.own_scale(large[:8], large[8:16], groups=1)
    before = k.device.stats()
    k.own_scale(large, large, groups=1)
    assert k.device.stats()["allocations"] == before["allocations"]


def test_a_steady_frame_allocates_nothing(demo):
    k = demo.load()
    t, image = k.device.zeros((2048, 2048)), k.device.empty_texture((16, 16), "r32f")
    counts = []
    for _ in range(3):
        k.flip(t, t)
        k.blur(image, image)
        counts.append(k.device.stats()["allocations"])
    assert counts[0] == counts[-1]


def non_writable(demo, program):
    instructions = list(spirv_instructions((demo.folder / program["file"]).read_bytes()))
    claimed = {operands[0] for op, operands in instructions if op == 71 and operands[1] == 24}
    numbers = [
        operands[2] for op, operands in instructions if op == 71 and operands[1] == 33 and operands[0] in claimed
    ]
    assert not [operands for op, operands in instructions if op == 72 and operands[2] == 24]
    assert sorted(numbers) == [at for at, each in enumerate(program["bindings"]) if each["is_non_writable"]]
    return {program["bindings"][number]["argument"] for number in numbers}


@pytest.mark.vulkan_only
def test_memory_that_a_launch_writes_is_never_called_non_writable(demo):
    for kernel in demo.manifest["kernels"]:
        variant, program = kernel["variants"][0], demo.program(kernel["name"])
        assert not non_writable(demo, program) & {pair["input"] for pair in variant["in_place"]}
        assert not non_writable(demo, program.get("fallback", program))
    assert non_writable(demo, demo.program("shift")) == {0}

    # Two fields of one array lie in each other's bindings, so they take the pipeline that claims nothing.
    k = demo.load()
    rows = k.device.tensor(np.stack([RAMP, 0 * RAMP], 1))
    k.shift(k.device.zeros(1000), k.device.zeros(1000))
    before = k.device.stats()
    k.shift(rows[:, 0], rows[:, 1])
    after = k.device.stats()
    assert (after["pipelines"] - before["pipelines"], after["dispatches"] - before["dispatches"]) == (1, 1)
    assert_array_equal(rows.numpy()[:, 1], np.roll(RAMP, 1))
