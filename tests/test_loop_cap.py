"""An older lavapipe ends a thread's loops after 65,535 turns. That is a fault there, and no other driver pays for finding it."""

import numpy as np
import pytest
from aotc_runtime import Error

pytestmark = pytest.mark.every_driver

SOURCE = """
float total(int n, Tensor<float, 1> t) { float s = 0; for (int i = 0; i < n; i++) s += t[i]; return s; }
uint nested(uint n) { uint s = 1; for (uint a = 0; a < n; ++a) for (uint b = 0; b < n; ++b) s = s * 3 + 1; return s; }
void rows(uint i : SV_DispatchThreadID, Tensor<float, 2> x, AtomicTensor<float, 1> s) { for (int j = 0; j < x.shape[1]; j++) s.add(0, x[i, j]); }
[numthreads(16, 1, 1)] void waiting(uint i : SV_DispatchThreadID, uniform uint n, RWStructuredBuffer<uint> counts)
{
    GroupMemoryBarrierWithGroupSync();
    for (uint j = 0; j < (i == 11 ? n : 1); ++j) counts[i] += 1;
    GroupMemoryBarrierWithGroupSync();
}
"""
KERNELS = """
total: {map: n, bounds: unchecked}
nested: {map: n}
rows: {grid: {x: M}, args: {x: {shape: [M, N]}}}
waiting: {groups: 1}
"""


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS)


def expect_unless_capped(k, kernel, result, expected):
    """Mesa 22.3 has the cap, and 26.2 does not."""
    try:
        assert result.numpy().max() == expected
    except Error as error:
        assert "llvmpipe" in k.device.name and error.code.name == "kernel_fault"
        assert f"{kernel}: a loop was cut short" in str(error) and "65,535" in str(error)
        assert result.numpy().max() != expected  # so it was no false alarm


def test_a_long_loop(demo):
    k, ones = demo.k, demo.dev.tensor(np.ones(100_000, np.float32))
    assert k.total(demo.dev.tensor(np.int32([65_000, 3])), ones).numpy().tolist() == [65_000, 3]
    expect_unless_capped(k, "total", k.total(demo.dev.tensor(np.int32([3, 100_000])), ones), 100_000)


def test_short_loops_that_add_up(demo):
    def expected(n):
        return (3 ** (n * n + 1) - 1) // 2 % 2**32

    assert demo.k.nested(demo.dev.tensor(np.uint32([200]))).numpy() == expected(200)
    expect_unless_capped(demo.k, "nested", demo.k.nested(demo.dev.tensor(np.uint32([300]))), expected(300))


def test_one_thread_between_barriers(demo):
    counts = demo.dev.zeros(16, np.uint32)
    demo.k.waiting(70_000, counts)
    expect_unless_capped(demo.k, "waiting", counts, 70_000)


def test_float_atomics_lose_no_sums(demo):
    total = demo.dev.zeros(1)
    demo.k.rows(demo.dev.tensor(np.ones((64, 1000), np.float32)), total)
    assert total.numpy() == 64_000
    # The loop itself is under the cap, but the threads of a wave take turns at the sum.
    demo.k.rows(demo.dev.tensor(np.ones((64, 40_000), np.float32)), total)
    expect_unless_capped(demo.k, "rows", total, 64 * 41_000)


@pytest.mark.vulkan_only
def test_other_drivers_run_code_that_does_not_look(demo):
    program = demo.program("nested")
    assert [each["descriptor"] for each in program["bindings"]] == ["buffer", "buffer"]
    assert program["requirements"]["storage_images"] == 0
