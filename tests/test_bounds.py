"""A bad index touches no memory, and the next wait names the kernel, argument, index and shape."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused

pytestmark = pytest.mark.every_driver

SOURCE = """
struct Body { float3 pos; bool alive; }
struct Held { Tensor<float, 1> rows[2]; RWTensor<float, 1> sum; }

void peek(Tensor<float, 2> x, int2 at, WTensor<float, 1> found)
{
    int both[2] = { at.x, at.y };
    found[0] = x[at.x, at.y];
    found[1] = x.load(at.yx);
    found[2] = x[both];
}
void poke(RWTensor<float, 2> x, int2 at) { x[at.x, at.y] = -1; x.store(at.x, at.y, x[at.x, at.y] - 1); }
void deep(Tensor<float, 8> x, int at[8], WTensor<float, 0> found) { found.store(x[at]); }
void wide(Tensor<float, 1> x, int64_t at, WTensor<float, 0> found) { found.store(x[at]); }
void revive(RWTensor<Body, 1> bodies, int at) { var b = bodies[at]; b.alive = true; bodies[at] = b; }
void shift(uint i : SV_DispatchThreadID, Tensor<float, 1> x, WTensor<float, 1> y) { y[i] = x[i - 1] + 1; }
void atomics(AtomicTensor<int, 1> t, int at, int which)
{
    if (which == 0) t.add(at, 5);
    if (which == 1) t.min(at, -5);
    if (which == 2) t.exchange(at, 5);
    if (which == 3) while (t.compare_exchange(at, 1, 5) != 1) {}
}
void choose(Held held, Tensor<float, 1> other, int which, int at)
{
    var first = held.rows[which & 1];
    var second = other;
    if (which == 2) { let kept = first; first = second; second = kept; }
    held.sum[0] = first[at] + second[0];
}
void texels(TextureTensor<float, 2> x, RWTextureTensor<float, 2> y, int2 from, int2 to)
{
    y.store_texel(to.x, to.y, x.load_texel(from.x, from.y));
}
void lanes(TextureTensor<float, 2> x, RWTextureTensor<float, 2> y, int2 from, int2 to) { y[to.x, to.y] = x[from.x, from.y]; }
[Differentiable] void move(DiffTensor<float, 1> x, WDiffTensor<float, 1> y, int from, int to) { y[to] = 2 * x[from]; }
[Differentiable] float gather(int at, DiffTensor<float, 1> table, int n)
{
    float y = 1;
    [MaxIters(2)] for (int i = 0; i < n; ++i) y *= table[at];
    return y;
}
void saxpy(uint i : SV_DispatchThreadID, float a, Tensor<float, 1> x, RWTensor<float, 1> y) { y[i] += a * x[i]; }
void copy(uint2 at : SV_DispatchThreadID, Tensor<float, 2> src, WTensor<float, 2> dst) { dst[at] = src[at]; }
void window(uint i : SV_DispatchThreadID, Tensor<float, 1> x, WTensor<float, 1> y, int by) { y[i] = x[i + by]; }
void large(Tensor<float4x4, 1> x, WTensor<float, 0> found) { found.store(x[0][3][3] + 1); }
[noinline] float apart(Tensor<float, 1> x, int at) { return x[at]; }
void called(Tensor<float, 1> x, int at, WTensor<float, 0> found) { found.store(apart(x, at) + x[0]); }
"""
PORTED = """
import slangpy;
float look_up(int at, ITensor<float, 1> table) { return table[at]; }
[AutoPyBindCUDA] [CUDAKernel] void view(TensorView<float> x, TensorView<float> y, uint a, uint b) { y[0] = x[a, b]; }
"""
KERNELS = """
peek: {grid: 1}
poke: {grid: 1, args: {x: {storage: [float, uint8]}}}
deep: {grid: 1}
wide: {grid: 1}
revive: {grid: 1}
shift: {grid: y}
atomics: {grid: 1}
choose: {grid: 1}
texels: {grid: 1}
lanes: {grid: 1}
move: {grid: 1, differentiable: true}
gather: {map: at, differentiable: bwd}
saxpy: {grid: x}
copy: {grid: src}
window: {grid: y}
large: {grid: 1}
called: {grid: 1}
look_up: {source: ported.slang, map: at}
view: {source: ported.slang, grid: 1}
"""


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS, files={"ported.slang": PORTED})


@pytest.fixture(scope="module")
def k(demo):
    return demo.load(limits={"storage_buffers": 8})


def expect_fault(k, kernel, argument, index, shape):
    with refused(f"{kernel}: argument '{argument}': index {index} is outside shape {shape}", code="kernel_fault"):
        k.device.sync()
    k.device.sync()


def ramp(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


# The view lies inside a larger tensor, so an unchecked access would land on real data.
@pytest.mark.parametrize("at", [[0, 4], [3, 0], [-1, 0], [1, -1], [2**31 - 1, -(2**31)]])
def test_each_dimension_is_checked_by_itself(k, at):
    whole, found = k.device.tensor(ramp(6, 5)), k.device.tensor(ramp(3))
    k.peek(whole[1:5, 1:4].T, at, found)
    expect_fault(k, "peek", "x", at, [3, 4])
    assert_array_equal(found.numpy(), 0)
    for dtype in (np.float32, np.uint8):
        whole = k.device.tensor(ramp(6, 5).astype(dtype))
        k.poke(whole[1:5, 1:4].T, at)
        expect_fault(k, "poke", "x", at, [3, 4])
        assert_array_equal(whole.numpy(), ramp(6, 5))


def test_good_indices_run_as_usual(k):
    x, found = ramp(3, 4), np.zeros(3, np.float32)
    k.peek(x, [2, 3], found)
    k.poke(x, [2, 3])
    assert found.tolist() == [12] * 3 and x[2].tolist() == [9, 10, 11, -2]


def test_an_empty_tensor_has_no_good_index(k):
    k.poke(k.device.zeros((3, 0)), [0, 0])
    expect_fault(k, "poke", "x", [0, 0], [3, 0])


def test_the_highest_rank(k):
    shape, at = [2, 1, 3, 1, 2, 1, 2, 3], [1, 0, 2, 0, 1, 0, 1, 3]
    k.deep(k.device.zeros(shape), at, k.device.zeros(()))
    expect_fault(k, "deep", "x", at, shape)


def test_a_64_bit_index_does_not_wrap(k):
    if not k.supports("wide"):
        assert "shaderInt64" in k.why_not("wide")[""]
        return
    x, found = k.device.tensor(ramp(3)), k.device.zeros(())
    k.wide(x, 1, found)
    assert found.numpy() == 2
    k.wide(x, 2**32 + 1, found)
    expect_fault(k, "wide", "x", [2**31 - 1], [3])


def test_struct_elements(demo, k):
    bodies = k.device.zeros(4, demo.module.Body)
    k.revive(bodies[:2], 1)
    k.revive(bodies[:2], 2)
    expect_fault(k, "revive", "bodies", [2], [2])
    assert bodies.numpy()["alive"].tolist() == [False, True, False, False]


def test_the_other_threads_finish_and_a_read_back_reports(k):
    x, y = k.device.tensor(ramp(1000)), k.device.zeros(1000)
    k.shift(x, y)
    with refused("shift: argument 'x': index [-1] is outside shape [1000]"):
        y.numpy()
    assert_array_equal(y.numpy(), ramp(1000))


def test_many_bad_threads_give_one_whole_report(k):
    k.shift(k.device.zeros(0), k.device.zeros(5000))
    with refused("shift: argument 'x': index [", "] is outside shape [0]"):
        k.device.sync()
    k.device.sync()


@pytest.mark.parametrize(("which", "result"), list(enumerate([6, -5, 5, 5])))
def test_atomics(k, which, result):
    whole = k.device.tensor(np.ones(3, np.int32))
    k.atomics(whole[:2], 1, which)
    k.atomics(whole[:2], 2, which)
    expect_fault(k, "atomics", "t", [2], [2])
    assert whole.numpy().tolist() == [1, result, 1]


@pytest.mark.parametrize(("which", "name"), list(enumerate(["held.rows[0]", "held.rows[1]", "other"])))
def test_a_tensor_that_was_held_selected_or_swapped_keeps_its_name(demo, k, which, name):
    first, second, other = (k.device.tensor(ramp(size)) for size in (2, 3, 4))
    held = demo.module.Held([first, second], k.device.zeros(1))
    k.choose(held, other, which, which + 1)
    assert held.sum.numpy() == which + 3
    k.choose(held, other, which, which + 2)
    expect_fault(k, "choose", name, [which + 2], [which + 2])


@pytest.mark.parametrize("kernel", ["texels", "lanes"])
def test_texture_tensors(k, kernel):
    x, y = k.device.texture_tensor(ramp(2, 5)), k.device.empty_texture_tensor((3, 6))
    getattr(k, kernel)(x, y, [1, 4], [2, 6])
    expect_fault(k, kernel, "y", [2, 6], [3, 6])
    getattr(k, kernel)(x, y, [1, 5], [2, 4])
    expect_fault(k, kernel, "x", [1, 5], [2, 5])
    assert not y.numpy().any()
    getattr(k, kernel)(x, y, [1, 4], [2, 4])
    assert y.numpy()[2, 4] == 10


@pytest.mark.parametrize(
    ("kernel", "good"), [("move_bwd", [[1, 8, 3], [1, 2, 3]]), ("move_jvp", [[1, 2, 3], [1, 2, 4]])]
)
def test_gradients(k, kernel, good):
    def run(source, target):
        x, dx, y, dy = (k.device.tensor(ramp(4)) for _ in range(4))
        getattr(k, kernel)((x[:2], dx[:2]), (y[:3], dy[:3]), source, target)
        return dx, dy

    assert [each.numpy()[:3].tolist() for each in run(1, 2)] == good
    dx, _ = run(2, 0)
    expect_fault(k, kernel, "x", [2], [2])
    assert_array_equal(dx.numpy(), ramp(4))
    gradients = run(0, 3)
    expect_fault(k, kernel, "y", [3], [3])
    assert_array_equal([each.numpy() for each in gradients], [ramp(4)] * 2)


def test_a_map_kernel_with_a_guarded_loop(k):
    table, gradient, ones = k.device.tensor(ramp(3)), k.device.zeros(3), k.device.tensor(np.ones(2, np.float32))
    good, bad = k.device.tensor(np.int32([0, 2])), k.device.tensor(np.int32([0, 3]))
    assert k.gather(good, table, 2).numpy().tolist() == [1, 9]
    k.gather_bwd(good, (table, gradient), 2, out=(None, ones))
    assert gradient.numpy().tolist() == [2, 0, 6]
    k.gather(bad, table, 2)
    expect_fault(k, "gather", "table", [3], [3])
    k.gather_bwd(bad, (table, gradient), 2, out=(None, ones))
    expect_fault(k, "gather_bwd", "table", [3], [3])
    k.gather_bwd(good, (table, gradient), 3, out=(None, ones))
    with refused("gather_bwd", "MaxIters(2)"):
        k.device.sync()


def test_slangpy_interfaces(k):
    k.look_up(k.device.tensor(np.int32([0, 3])), k.device.zeros(3))
    expect_fault(k, "look_up", "table", [3], [3])


@pytest.mark.parametrize(("shape", "a", "b"), [([2, 3], 0, 3), ([4], 1, 1)])
def test_tensor_views(k, shape, a, b):
    x, y = k.device.tensor(ramp(*shape)), k.device.zeros(1)
    k.view(x, y, 1, 0)
    assert y.numpy() == ramp(*shape)[1].ravel()[0]
    k.view(x, y, a, b)
    expect_fault(k, "view", "x", [a, b], shape)


def test_an_output_that_is_smaller_than_the_grid(k):
    image, after = k.device.zeros((4, 6)), k.device.zeros(64)
    k.copy(k.device.tensor(ramp(4, 6)), image[:, :4])
    with refused("copy: argument 'dst': index [", "is outside shape [4, 4]", code="kernel_fault"):
        k.device.sync()
    assert_array_equal(image.numpy(), np.where(np.arange(6) < 4, ramp(4, 6), 0))

    k.saxpy(2, k.device.tensor(ramp(5000)), after[:10])
    with refused("saxpy: argument 'y': index [", "is outside shape [10]", code="kernel_fault"):
        k.device.sync()
    assert_array_equal(after.numpy(), np.where(np.arange(64) < 10, 2 * ramp(64), 0))


def test_a_graph_is_guarded_for_every_value_of_a_param(k):
    x, y, by = k.device.tensor(ramp(12)), k.device.zeros(4), k.device.param(np.int32(1))
    with k.device.record() as graph:
        k.window(x[:6], y, by)
    graph.run()
    assert y.numpy().tolist() == [2, 3, 4, 5]
    by.set(np.int32(3))
    graph.run()
    expect_fault(k, "window", "x", [6], [6])
    assert y.numpy().tolist() == [4, 5, 6, 0]


def test_an_empty_tensor_of_large_elements(k):
    found = k.device.zeros(())
    k.large(k.device.tensor(ramp(1, 4, 4))[:0], found)
    expect_fault(k, "large", "x", [0], [0])
    assert found.numpy() == 1


def test_a_function_that_is_not_inlined(k):
    x, found = k.device.tensor(ramp(6)), k.device.zeros(())
    k.called(x[:3], 2, found)
    assert found.numpy() == 4
    k.called(x[:3], 3, found)
    expect_fault(k, "called", "x", [3], [3])
    assert found.numpy() == 1


OPT_OUT = "float pick(int at, Tensor<float, 1> x) { return x[at]; }", "pick: {map: at, bounds: unchecked}"


def test_a_kernel_can_opt_out_unless_the_build_is_checked(build):
    k = build(*OPT_OUT).k
    x, at = k.device.tensor(ramp(4, 2)), k.device.tensor(np.int32([0, 1]))
    assert k.pick(at, x[0]).numpy().tolist() == [1, 2]
    k.pick(at, x[0, :1])
    k.device.sync()

    k = build(*OPT_OUT, checked=True).k
    k.pick(k.device.tensor(np.int32([0, 1])), k.device.tensor(ramp(1)))
    expect_fault(k, "pick", "x", [1], [1])


FULL = """
void four(uint i : SV_DispatchThreadID, Tensor<int, 1> at, Tensor<float, 1> a, Tensor<float, 1> b, WTensor<float, 1> y)
{
    y[i] = a[at[i]] + b[at[i]];
}
void images(Tensor<float, 1> x, int at, RWTexture1D<float> a, RWTexture1D<float> b, RWTexture1D<float> c, RWTexture1D<float> d)
{
    a[0] = b[0] = c[0] = d[0] = x[at];
}
"""


@pytest.mark.parametrize("checked", [False, True])
def test_a_report_takes_what_a_phone_has_left(build, checked):
    head = "targets: {spirv: {profile: android-2022}, ptx: {}}\n"
    k = build(FULL, "four: {grid: y}\nimages: {grid: 1}", head=head, checked=checked).k
    x, y = k.device.tensor(ramp(3)), k.device.zeros(2)
    k.four(k.device.tensor(np.int32([1, 2])), x, x[:2], y)
    expect_fault(k, "four", "b", [2], [2])
    assert y.numpy().tolist() == [4, 3]

    images = [k.device.empty_texture((1,), "r32f") for _ in range(4)]
    k.images(x, 3, *images)
    expect_fault(k, "images", "x", [3], [3])
    k.images(x, 2, *images)
    assert [each.numpy().item() for each in images] == [3] * 4


def test_a_source_that_differs_by_target_is_guarded_on_each(build):
    source = """
    int step_by() { __target_switch { case cuda: return 1; default: return 0; } }
    void differ(uint i : SV_DispatchThreadID, WTensor<float, 1> y) { y[i + step_by()] = 1; }
    """
    k = build(source, "differ: {grid: y}").k
    whole = k.device.zeros(4)
    k.differ(whole[:3])
    if build.backend == "cuda":
        expect_fault(k, "differ", "y", [3], [3])
    assert whole.numpy().tolist() == ([0, 1, 1, 0] if build.backend == "cuda" else [1, 1, 1, 0])
