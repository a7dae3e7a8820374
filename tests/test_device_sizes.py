"""Launches that take their size from a tensor."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused

SOURCE = """
void mark<T>(uint i : SV_DispatchThreadID, Tensor<T, 0> count, RWTensor<int, 1> x) { x[i] += 1; }
void rows(uint2 at : SV_DispatchThreadID, Tensor<int, 0> count, RWTensor<int, 2> x) { x[at] += 1; }
void tally(uint i : SV_DispatchThreadID, Tensor<float, 1> values, AtomicTensor<uint, 0> count) { if (values[i] > 0) count.add(1); }
void reset(uint i : SV_DispatchThreadID, Tensor<uint, 0> count, RWTensor<uint, 0> other) { other.store(0); }
groupshared int shared[4];
void sums(uint group : SV_GroupID, uint i : SV_GroupIndex, Tensor<uint, 0> count, RWTensor<int, 1> x)
{
    shared[i] = int(i + group);
    GroupMemoryBarrierWithGroupSync();
    if (i == 0) x[group] = shared[1] + shared[3];
}
[Differentiable] void square(uint i : SV_DispatchThreadID, Tensor<uint, 0> count, DiffTensor<float, 1> x, WDiffTensor<float, 1> y) { y[i] = x[i] * x[i]; }
"""
KERNELS = """
mark: {template_args: {T: [uint, int, uint8_t, int64_t]}, args: {x: {shape: [N]}}, grid: {x: count, max: N - 1}, workgroup: 8}
narrow: {function: mark, template_args: {T: int}, args: {count: {storage: int16}, x: {shape: [N]}}, grid: {x: count, max: N}}
rows: {args: {x: {shape: [H, W]}}, grid: {x: count, max: W, y: H}, workgroup: {x: 4, y: 2}}
tally: {grid: values}
reset: {grid: {x: count, max: 1}}
sums: {args: {x: {shape: [N]}}, groups: {x: count, max: N}, workgroup: 4}
square: {args: {x: {shape: [N]}}, grid: {x: count, max: N}, differentiable: bwd}
"""


@pytest.fixture(scope="module")
def bundle(build):
    return build(SOURCE, KERNELS)


@pytest.fixture(scope="module", params=[65535, 3], ids=["whole", "split"])
def k(bundle, request):
    return bundle.load(limits={"groups_per_axis": request.param})


@pytest.mark.parametrize("dtype", [np.uint32, np.int32, np.uint8, np.int64])
def test_the_count_is_clamped_and_guarded(k, dtype):
    extremes = np.iinfo(dtype)
    for count in (0, 1, 7, 8, 9, 24, 25, 99, 100, 101, extremes.min, extremes.max, max(-1, extremes.min)):
        x = k.device.zeros(101, np.int32)
        k.mark(k.device.tensor(np.array([5, count], dtype))[1], x)
        assert_array_equal(x.numpy(), np.arange(101) < min(count, 100), f"count {count}")


def test_a_narrow_count_and_an_empty_maximum(k):
    x = k.device.zeros(9, np.int32)
    k.narrow(k.device.tensor(np.int16([9, 4]))[1], x)
    k.narrow(k.device.tensor(np.int16(-3)), x)
    k.narrow(k.device.tensor(np.int16(3)), x[:0])
    assert_array_equal(x.numpy(), np.arange(9) < 4)


def test_other_axes_and_whole_groups(k):
    dev, x, sums = k.device, k.device.zeros((9, 30), np.int32), k.device.zeros(8, np.int32)
    k.rows(dev.tensor(np.int32(17)), x)
    assert_array_equal(x.numpy(), np.broadcast_to(np.arange(30) < 17, (9, 30)))
    k.sums(dev.tensor(np.uint32(5)), sums)
    assert_array_equal(sums.numpy(), [4, 6, 8, 10, 12, 0, 0, 0])


def test_a_graph_follows_the_count_with_no_read_back(k):
    dev, random = k.device, np.random.default_rng(1)
    values, count, x = dev.zeros(200), dev.zeros((), np.uint32), dev.zeros(201, np.int32)
    with dev.record() as graph:
        count.fill(0)
        k.tally(values, count)
        k.mark(count, x)
    frames = [np.float32(random.random(200) - share) for share in (0.5, 1, 0, 0.9)]
    waits = dev.stats()["waits"]
    for frame in frames:
        values.copy_from(frame)
        graph.run()
    assert dev.stats()["waits"] == waits
    assert_array_equal(x.numpy(), sum(np.arange(201) < (frame > 0).sum() for frame in frames))


def test_a_backward_kernel_has_the_same_size(bundle):
    k = bundle.load(limits={"storage_buffers": 8})
    dev = k.device
    x, dx, ones = dev.tensor(np.float32([1, 2, 3, 4])), dev.zeros(4), dev.tensor(np.ones(4, np.float32))
    k.square_bwd(dev.tensor(np.uint32(3)), (x, dx), (dev.zeros(4), ones))
    assert_array_equal(dx.numpy(), [2, 4, 6, 0])


def test_the_count_cannot_be_an_output_of_the_same_launch(k):
    count = k.device.zeros((), np.uint32)
    with refused("reset", "'count'", "sizes the launch", code="overlap"):
        k.reset(count, count)


@pytest.mark.vulkan_only
@pytest.mark.parametrize(
    ("parameter", "grid", "words"),
    [
        ("Tensor<uint, 0>", "{x: n}", "add `max:`"),
        ("RWTensor<uint, 0>", "{x: n, max: 4}", "read-only"),
        ("Tensor<float, 0>", "{x: n, max: 4}", "needs an integer"),
        ("Tensor<uint2, 0>", "{x: n, max: 4}", "needs an integer"),
        ("Tensor<uint, 1>", "{x: n, max: 4}", "rank-0 integer tensor"),
        ("uint", "{x: n, max: 4}", "rank-0 integer tensor"),
        ("Tensor<uint, 0>", "{x: n + 1, max: 4}", "rank-0 integer tensor"),
        ("Tensor<uint, 0>", "{x: 4, y: n, max: 4}", "only x"),
        ("Tensor<uint, 0>", "{x: n, max: M}", "'M' is not"),
    ],
)
def test_a_count_that_cannot_work_fails_the_build(build, parameter, grid, words):
    (error,) = build.errors(f"void f({parameter} n) {{}}", f"f: {{grid: {grid}}}")
    assert words in error
