"""Recorded graphs and their params."""

import gc
import threading

import aotc_runtime as rt
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused

SOURCE = """
struct Pose { float3 shift; int turns; };
void add(uint i : SV_DispatchThreadID, RWTensor<float, 1> x, float amount) { x[i] += amount; }
void twice(uint i : SV_DispatchThreadID, RWTensor<float, 1> x) { x[i] *= 2; }
void mixed(RWTensor<float, 1> x, uint n, half h, Pose pose, float2x2 m)
{
    x[0] = n; x[1] = h; x[2] = pose.shift.z + pose.turns; x[3] = m[1][0];
}
void first(uint i : SV_DispatchThreadID, RWTensor<float, 1> x, int n) { x[i] = 1; }
void wide(Tensor<float, 4> a, Tensor<float, 4> b, Tensor<float, 4> c, RWTensor<float, 4> d, float gain)
{
    d[0, 0, 0, 0] += gain * (a[0, 0, 0, 0] + b[0, 0, 0, 0] + c[0, 0, 0, 0]);
}
void paint(uint2 at : SV_DispatchThreadID, RWTexture2D<float> image, float amount) { image[at] = image[at] + amount; }
[Differentiable] float square(no_diff float a, float x) { return a * x * x; }
float saxpy(float a, float x, float y) { return a * x + y; }
[shader("compute")] [numthreads(1, 1, 1)]
void existing(uniform float gain, uniform float3 v, RWStructuredBuffer<float> out) { out[0] += gain * v.y; }
[shader("compute")] [numthreads(1, 1, 1)]
void ignore(uniform float unused, RWStructuredBuffer<float> out) { out[0] = 5; }
"""
KERNELS = """
add: {grid: x}
twice: {grid: x}
mixed: {grid: 1}
first: {grid: n}
wide: {grid: 1}
paint: {grid: image, args: {image: {format: r32f}}}
saxpy: {map: [x, y]}
square: {map: x, differentiable: bwd}
existing: {groups: 1}
ignore: {groups: 1}
"""


@pytest.fixture(scope="module")
def bundle(build):
    return build(SOURCE, KERNELS)


@pytest.fixture
def k(bundle):
    return bundle.k


@pytest.fixture
def dev(bundle):
    return bundle.dev


@pytest.mark.parametrize("launches", [0, 1, 2, 3, 40])
def test_recording_runs_nothing_and_each_run_keeps_program_order(k, dev, launches):
    x = dev.zeros(5)
    with dev.record() as graph:
        for _ in range(launches):
            k.add(x, 1.0)
    assert not x.numpy().any()
    before = dev.stats()["dispatches"]
    for _ in range(3):
        graph.run()
        k.twice(x)
    assert dev.stats()["dispatches"] - before == 3 * (launches + 1)
    assert_array_equal(x.numpy(), [14 * launches] * 5)


@pytest.mark.parametrize("pattern", ["p", "pppp", "ppttttpttt", "tttpppptt", "tptptp"])
def test_each_run_sees_the_param_as_it_was_when_issued(k, dev, pattern):
    x, amount, expected = dev.zeros(3), dev.param(7.0), 0.0
    with dev.record() as graph:
        for letter in pattern:
            k.add(x, amount) if letter == "p" else k.add(x, 0.25)
    for value in (7, 7, 1, -2, 7, 1000, 1000):
        amount.set(value)
        graph.run()
        dev.submit()
        expected += value * pattern.count("p") + 0.25 * pattern.count("t")
    assert_array_equal(x.numpy(), [expected] * 3)


def test_a_param_that_changes_while_recording_is_read_at_the_run(k, dev):
    x, amount = dev.zeros(1), dev.param(1.0)
    with dev.record() as graph:
        for value in (2, 3, 4, 5):
            k.add(x, amount)
            amount.set(value)
    graph.run()
    assert x.numpy() == 20


def test_a_param_takes_the_type_of_each_argument(k, dev):
    x, number = dev.zeros(4), dev.param(3)
    pose, matrix = dev.param({"shift": (0, 0, 1), "turns": 2}), dev.param(np.eye(2))
    k.mixed(x, number, number, pose, matrix)
    assert_array_equal(x.numpy(), [3, 3, 3, 0])
    with dev.record() as graph:
        k.mixed(x, number, number, pose, matrix)
    number.set(9)
    pose.set(((0, 0, 0.5), -4))
    matrix.set([[1, 2], [3, 4]])
    for wrong in (-1, 1.5, 70000, "9", x):
        with refused(code="wrong_type"):
            number.set(wrong)
    graph.run()
    assert number.value == 9
    assert_array_equal(x.numpy(), [9, 9, 9 - 12.5, 3])


def test_params_in_a_uniform_buffer_and_in_an_entry_points_own_layout(k, dev):
    one, total, out = dev.tensor(np.ones((1, 1, 1, 1), np.float32)), dev.zeros((1, 1, 1, 1)), dev.zeros(1)
    gain, v = dev.param(0), dev.param((0, 1, 0))
    with dev.record() as graph:
        for _ in range(4):
            k.wide(one, one, one, total, 1.0)
        for _ in range(4):
            k.wide(one, one, one, total, gain)
        k.existing(gain, v, out)
    for frame in range(300):  # past the end of the parameter buffers
        gain.set(frame)
        v.set((9, frame % 2, 9))
        graph.run()
    assert total.numpy() == 12 * (300 + sum(range(300)))
    assert out.numpy() == sum(range(1, 300, 2))


def test_more_parameters_than_one_update_holds(k, dev):
    x, amount = dev.zeros(1), dev.param(0)
    with dev.record() as graph:
        for _ in range(2100):
            k.add(x, amount)
    for value in (1, 100):
        amount.set(value)
        graph.run()
    assert x.numpy() == 2100 * 101


def test_a_param_that_the_kernel_never_reads(k, dev):
    out = dev.zeros(1)
    with dev.record() as graph:
        k.ignore(dev.param(1), out)
    graph.run()
    assert out.numpy() == 5


def test_a_param_cannot_set_a_size(k, dev):
    x = dev.zeros(4)
    k.first(x, dev.param(1))
    with dev.record() as graph, refused("first", "'n'", "grid", code="invalid_argument"):
        k.first(x, dev.param(2))
    graph.run()
    assert_array_equal(x.numpy(), [1, 0, 0, 0])


def test_fills_copies_uploads_and_new_memory_start_anew_on_each_run(k, dev):
    grid, log = dev.zeros((4, 3)), dev.zeros(3)
    with dev.record() as graph:
        fresh, given = dev.zeros(3), dev.tensor(np.float32([1, 2, 3]))
        k.add(fresh, 1.0)
        k.twice(given)
        grid[::2, 1].fill(1.5)
        grid[1].copy_from(k.saxpy(10.0, fresh, given))
        grid[3, ::-1].copy_from(np.float32([7, 8, 9]))
        image = dev.empty_texture((1, 3), "r32f")
        k.paint(image, 2.0)
        log.reshape(1, 3).copy_from(image)
        pixels = dev.texture(np.float32([[4, 5]]), "r32f")
    assert (fresh.numpy().tolist(), given.numpy().tolist(), pixels.numpy().tolist()) == ([0, 0, 0], [1, 2, 3], [[4, 5]])
    del fresh, given, image
    assert not grid.numpy().any()
    for _ in range(2):
        grid.fill(-1)
        clutter = [dev.tensor(np.full(3, 99, np.float32)) for _ in range(20)]
        graph.run()
        assert_array_equal(grid.numpy(), [[-1, 1.5, -1], [12, 14, 16], [-1, 1.5, -1], [9, 8, 7]])
        assert_array_equal(log.numpy(), [2, 2, 2])
        assert all((each.numpy() == 99).all() for each in clutter)


def test_a_graph_keeps_its_kernels_and_device_and_may_go_while_it_runs(bundle):
    k = bundle.load()
    dev, x = k.device, k.device.zeros(100000)
    with dev.record() as graph:
        for _ in range(5):
            k.add(x, 1.0)
    del k, dev
    gc.collect()
    graph.run()
    graph.run()
    del graph
    assert (x.numpy() == 10).all()


def test_graphs_nest_with_their_params(k, dev):
    x, amount = dev.zeros(1), dev.param(1.0)
    with dev.record() as inner:
        k.add(x, amount)
        k.twice(x)
    with dev.record() as outer:
        k.add(x, 100.0)
        inner.run()
        inner.run()
    del inner
    amount.set(3)
    outer.run()
    assert x.numpy() == ((100 + 3) * 2 + 3) * 2


def test_launches_beside_a_graph_never_touch_its_descriptors(k, dev):
    rows, others = dev.zeros((12, 64)), dev.zeros((50, 64))
    with dev.record() as graph:
        for row in rows:
            k.add(row, 1.0)
    for _ in range(4):
        for row in others:
            k.add(row, 1.0)
        graph.run()
        dev.sync()
    assert (rows.numpy() == 4).all() and (others.numpy() == 4).all()


def test_what_cannot_be_recorded_is_refused_and_leaves_the_graph_whole(k, dev):
    x, image = dev.zeros(2), dev.empty_texture((1, 1), "r32f")
    packed = dev.empty_texture_tensor(4)
    with dev.record() as graph:
        for wait in (x.numpy, x[::-1].numpy, image.numpy, packed.numpy, dev.sync, dev.submit):
            with refused("recording", code="invalid_argument"):
                wait()
        with refused("add", "'x'", "array on the host"):
            k.add(np.zeros(2, np.float32), 1.0)
        with refused("add", "'x'", code="wrong_type"):
            k.add(image, 1.0)
        with refused("already recording"), dev.record():
            pass
        with refused("has not ended"):
            graph.run()
        k.saxpy(2.0, 3.0, x, out=x)
    graph.run()
    assert_array_equal(x.numpy(), [6, 6])


def test_a_tensor_cannot_be_mapped_once_the_recording_uses_it(k, dev):
    x = dev.mapped(1)
    with dev.record() as graph:
        x.map()[0] = 4
        k.twice(x)
        with refused("map", "recording", code="invalid_argument"):
            x.map()
    graph.run()
    assert x.map() == 8


@pytest.mark.cuda_only
def test_a_copy_cannot_be_exported_while_recording(dev):
    x = dev.zeros(1)
    with dev.record(), pytest.raises(BufferError, match="recording"):
        x.__dlpack__(copy=True)


def test_torch_tensors_that_a_graph_cannot_follow_are_refused(k, dev):
    torch, x = pytest.importorskip("torch"), dev.zeros(1)
    with dev.record() as graph:
        with refused("saxpy", "autograd", "saxpy_bwd"):
            k.saxpy(1.0, torch.ones(1, requires_grad=True), x)
        with refused("saxpy", "'x'", "array on the host"):
            k.saxpy(1.0, torch.ones(1), x)
        with refused("saxpy", "'a'", "dev.param()"):
            k.saxpy(torch.ones((), device="meta"), torch.ones(1), x)
        x.copy_from(dev.from_dlpack(torch.full((1,), 3.0)))
    graph.run()
    assert x.numpy() == 3


def test_a_backward_kernel_in_a_graph_follows_its_params(k, dev):
    x, ones, gain = dev.tensor(np.float32([1, 2])), dev.tensor(np.ones(2, np.float32)), dev.param(1.0)
    with dev.record() as graph:
        dx = dev.zeros(2)
        k.square_bwd(gain, (x, dx), out=(None, ones))
    for value in (1, 5):
        gain.set(value)
        graph.run()
        assert_array_equal(dx.numpy(), [2 * value, 4 * value])


def test_an_exception_abandons_the_recording(k, dev):
    x = dev.zeros(1)
    with pytest.raises(KeyError), dev.record() as graph:
        k.add(x, 1.0)
        raise KeyError
    k.add(x, 5.0)
    assert x.numpy() == 5
    for each in (graph, dev.record()):
        with pytest.raises(rt.Error, match="not recorded"):
            each.run()


def test_a_recording_takes_only_its_own_threads_work(k, dev):
    mine, theirs, seen = dev.zeros(1), dev.zeros(1), []
    with dev.record() as graph:
        k.add(mine, 1.0)
        thread = threading.Thread(target=lambda: (k.add(theirs, 1.0), seen.append(theirs.numpy())))
        thread.start()
        thread.join()
    graph.run()
    graph.run()
    assert (mine.numpy(), theirs.numpy(), seen) == (2, 1, [1])


@pytest.mark.cuda_only
def test_on_cuda_a_run_is_one_graph_launch(k, dev, stand_in):
    x, amount = dev.zeros(1), dev.param(1.0)
    with dev.record() as graph:
        for _ in range(10):
            k.add(x, 1.0)
        k.add(x, amount)
    stand_in.library.stand_in_start_trace()
    graph.run()
    amount.set(5)
    graph.run()
    calls = [
        each for each in stand_in.library.stand_in_end_trace().decode().split() if "Launch" in each or "Graph" in each
    ]
    assert calls == ["cuGraphLaunch", "cuGraphExecKernelNodeSetParams_v2", "cuGraphLaunch"]
    assert x.numpy() == 26
