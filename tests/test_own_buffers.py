"""Slang's own buffers never reach another tensor, and `--checked` reports on them and on arrays."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused

pytestmark = pytest.mark.every_driver

SOURCE = """
struct Body { float4 pos; float4 vel; }
StructuredBuffer<uint> source;
RWStructuredBuffer<uint> result;
groupshared uint tile[8];

[numthreads(64, 1, 1)] void copy(uint i : SV_DispatchThreadID) { result[i] = source[i] + 100; }
[numthreads(64, 1, 1)] void bump(uint i : SV_DispatchThreadID) { InterlockedAdd(result[i], 100); }
[numthreads(64, 1, 1)] void fields(uint i : SV_DispatchThreadID, RWStructuredBuffer<Body> bodies) { bodies[i].vel.y = bodies[i].pos.x + 1; }
[numthreads(64, 1, 1)] void bytes(uint i : SV_DispatchThreadID, ByteAddressBuffer from, RWByteAddressBuffer to)
{
    to.Store(4 * i, from.Load(4 * i) + 100);
}
[numthreads(1, 1, 1)] void peek(uniform int at) { result[0] = source[at]; }
[numthreads(1, 1, 1)] void local(uniform int at)
{
    uint own[4] = { source[0], source[1], source[2], source[3] };
    result[0] = own[at];
}
[numthreads(8, 1, 1)] void shared(uint i : SV_GroupIndex, uniform int by)
{
    tile[i] = i;
    GroupMemoryBarrierWithGroupSync();
    result[i] = tile[i + by];
}
"""
KERNELS = "\n".join(f"{name}: {{groups: 1}}" for name in "copy bump fields bytes peek local shared".split())
RAMP = np.arange(1, 257, dtype=np.uint32)


@pytest.fixture(scope="module")
def k(build):
    return build(SOURCE, KERNELS).k


@pytest.fixture(scope="module")
def checked(build):
    return build(SOURCE, KERNELS, checked=True).k


# The first view can be bound where it lies, and the second cannot.
@pytest.mark.parametrize("start", [64, 3])
@pytest.mark.parametrize("size", [10, 0])
@pytest.mark.parametrize("kernel", ["copy", "bump", "bytes"])
def test_stores_past_the_end_are_dropped(k, kernel, start, size):
    source, whole, after = (k.device.tensor(RAMP) for _ in range(3))
    view, expected = whole[start : start + size], RAMP.copy()
    getattr(k, kernel)(*[source[start:]] * (kernel != "bump"), view)
    expected[start : start + size] += 100
    assert_array_equal([whole.numpy(), after.numpy()], [expected, RAMP])


def test_a_field_past_the_end(build, k):
    rows = k.device.tensor(np.ones((64, 8), np.float32))
    k.fields(rows[:3].as_struct(build(SOURCE, KERNELS).module.Body))
    assert rows.numpy()[:, 5].tolist() == [2] * 3 + [1] * 61


@pytest.mark.parametrize(("size", "at"), [(4, 4), (4, 100), (4, -1), (4, 2**31 - 1), (0, 0)])
def test_a_load_past_the_end_gives_zero_or_one_of_its_own(k, size, at):
    whole, result = k.device.tensor(RAMP), k.device.tensor(np.uint32([999]))
    k.peek(at, whole[64 : 64 + size], result)
    assert result.numpy()[0] in [0, *RAMP[64 : 64 + size]]


@pytest.mark.vulkan_only
def test_the_bundle_asks_an_apps_device_for_robustness(build):
    assert "robustBufferAccess" in build(SOURCE, KERNELS).module.FEATURES
    assert build("float same(float x) { return x; }", "same: {map: x}").module.FEATURES == []


def test_a_checked_build_reports_on_buffers(checked):
    dev = checked.device
    source, whole = dev.tensor(RAMP), dev.tensor(RAMP)
    checked.copy(source, whole[:64])
    dev.sync()
    for kernel, given, message in [
        ("copy", (source, whole[:63]), "argument 'result': index [63] is outside shape [63]"),
        ("peek", (-1, source[:5], whole[:1]), "argument 'source': index [-1] is outside shape [5]"),
        ("bump", (whole[:63],), "argument 'result': index [63] is outside shape [63]"),
        ("bytes", (source, whole[:63]), "argument 'to': index [63] is outside shape [63]"),
    ]:
        getattr(checked, kernel)(*given)
        with refused(f"{kernel}: {message}", code="kernel_fault"):
            dev.sync()
    assert_array_equal(whole.numpy()[63:], [164, *RAMP[64:]])


def test_a_checked_build_reports_on_arrays(checked):
    source, result = checked.device.tensor(RAMP), checked.device.zeros(8, np.uint32)
    checked.local(3, source, result)
    assert result.numpy()[0] == 4
    checked.local(4, source, result)
    with refused("local: an array: index [4] is outside shape [4]", code="kernel_fault"):
        checked.device.sync()
    checked.shared(0, result)
    assert result.numpy().tolist() == list(range(8))
    checked.shared(1, result)
    with refused("shared: an array: index [8] is outside shape [8]", code="kernel_fault"):
        checked.device.sync()
