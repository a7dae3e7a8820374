"""What a frame loop uses besides graphs: mapped tensors, the pipeline cache and timing."""

import gc
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused

SOURCE = """
struct Point { float3 at; bool is_seen; };
void add(uint i : SV_DispatchThreadID, Tensor<float, 1> x, RWTensor<float, 1> y, float gain) { y[i] += gain * x[i]; }
void see(uint i : SV_DispatchThreadID, RWTensor<Point, 1> points) { var p = points[i]; p.is_seen = p.at.y > 0; points[i] = p; }
void spin(uint i : SV_DispatchThreadID, RWTensor<uint, 1> x, uint turns)
{
    uint value = x[i];
    for (uint turn = 0; turn < turns; ++turn) value = value * 1664525 + (value >> 7) + 1;
    x[i] = value;
}
"""
KERNELS = "add: {grid: y}\nsee: {grid: points}\nspin: {grid: x}"


@pytest.fixture(scope="module")
def bundle(build):
    return build(SOURCE, KERNELS)


@pytest.mark.parametrize("staging", [False, True])
def test_mapped_tensors_with_frames_in_flight(bundle, staging):
    k = bundle.load(staging=staging)
    dev, seen = k.device, []
    total, frames = dev.zeros(4), [(dev.mapped(4), dev.mapped(4)) for _ in range(2)]
    for frame in range(8):
        upload, download = frames[frame % 2]
        seen.append(download.map()[0])
        assert download.is_ready() and upload.is_ready()
        upload.map()[:] = frame
        k.add(upload, total, 1.0)
        download.copy_from(total)
        dev.submit()
    assert seen == [0, 0, *np.cumsum(range(6))]


def test_a_map_is_the_views_own_memory_and_keeps_it(bundle):
    points = bundle.dev.mapped((3, 4), bundle.module.Point)
    points[1, ::-1]["at"].map()[:, 1] = [1, -1, 1, 1]
    bundle.k.see(points[1])
    array, scalar = points.map(), points[1, 3]["is_seen"].map()
    del points
    gc.collect()
    bundle.dev.mapped((3, 4), bundle.module.Point).map()["is_seen"] = True
    assert_array_equal(array["is_seen"], [[0] * 4, [1, 1, 0, 1], [0] * 4])
    assert scalar.shape == () and scalar
    assert bundle.dev.mapped((0, 2)).map().shape == (0, 2)


def test_only_mapped_tensors_map_even_where_memory_is_shared(bundle):
    for call in (bundle.dev.zeros(1).map, bundle.dev.zeros(1).is_ready):
        with refused("not mapped", code="invalid_argument"):
            call()


def test_polling_starts_the_work_and_sees_it_end(bundle):
    x, y = bundle.dev.tensor(np.ones(3, np.float32)), bundle.dev.mapped(3)
    bundle.k.add(x, y, 2.0)
    waits = bundle.dev.stats()["waits"]
    while not y.is_ready():
        pass
    assert_array_equal(y.map(), [2, 2, 2])
    assert bundle.dev.stats()["waits"] == waits


def test_threads_launch_and_wait_at_once(bundle):
    k, dev, totals = bundle.k, bundle.dev, {}

    def work(number):
        x, y = dev.tensor(np.full(50, number, np.float32)), dev.zeros(50)
        for step in range(1, 31):
            k.add(x, y, 1.0)
            assert y[::2].numpy()[0] == step * number if step % 2 else dev.submit().wait()
        totals[number] = y.numpy()[-1]

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for action in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            action(thread)
    assert totals == {0: 0, 1: 30, 2: 60, 3: 90}


def test_timing_gives_each_launch_in_order(bundle):
    k = bundle.load(limits={"groups_per_axis": 2}, labels=True)
    dev, x, y = k.device, k.device.zeros(1000, np.uint32), k.device.zeros(4)
    with dev.record() as graph:
        for _ in range(3):
            k.add(y, y, 1.0)
    graph.run()
    k.prepare()
    with dev.timing() as launches:
        k.spin(x, 1)
        x.fill(1)
        graph.run()
        k.spin(x, 20000)
        with refused("'y'"):
            k.add(y, x, 1.0)
    k.spin(x, 1)
    dev.sync()
    assert [each.kernel for each in launches] == ["spin", "add", "add", "add", "spin"] and dev.timings() == []
    assert launches[-1].duration_ns > 0
    for earlier, later in zip(launches, launches[1:]):  # noqa: RUF007
        assert earlier.duration_ns >= 0 and earlier.start_ns + earlier.duration_ns <= later.start_ns + 1000


def test_timing_many_launches_without_waiting(bundle):
    dev, y = bundle.dev, bundle.dev.zeros(4)
    dev.set_timing(True)
    launches = []
    for _ in range(700):
        bundle.k.add(y, y, 1.0)
    launches += dev.timings()
    dev.set_timing(False)
    dev.sync()
    assert len(launches + dev.timings()) == 700


@pytest.mark.vulkan_only
def test_a_pipeline_cache_that_cannot_be_written_stops_nothing(bundle, tmp_path):
    k = bundle.load(pipeline_cache=tmp_path / "missing/cache")
    k.prepare()
    y = np.ones(1, np.float32)
    k.add(y, y, 2.0)
    assert y == 3
    with refused("missing/cache", "No such file", code="io_error"):
        k.device.save_pipeline_cache()
