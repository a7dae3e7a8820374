"""The ways that a launch can be made faster, each on random views against numpy: several elements a thread, whole
words of narrow data, and the forms of a pipeline. Every test checks the memory around its outputs too."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

SOURCE = """
struct Pair { uint8_t low; bool high; }
float add(float x, float y) { return x + y; }
void bump(float x, inout float y) { y += x; }
void both(int x, inout int first, inout int second) { first += x; second += 2 * x; }
void flag(int x, out bool odd) { odd = x % 2 == 1; }
void swap(int x, inout Pair p) { p.low += uint8_t(x); p.high = !p.high; }
void bump4(float x, inout float4 y) { y += x * float4(1, 2, 3, 4); }

static int calls = 0;
static int history[3] = { 0, 0, 0 };
int counted(int x) { return x + ++calls; }
int remembered(int x) { history[x % 3] += 1; return history[0] + history[1] + history[2] + x; }
int looped(int x, int n) { for (int i = 0; i < n; ++i) x = x * 3 % 101; return x; }
[Differentiable] float counted_scale(float x) { calls += 1; return x * float(calls); }
[Differentiable] float blend(float x, float y) { return x * y + x * x; }

void rows(uint2 t : SV_DispatchThreadID, Tensor<float, 2> x, RWTensor<float, 2> y) { y[t] += x[t]; }
[Differentiable] void square(uint i : SV_DispatchThreadID, DiffTensor<float, 1> x, WDiffTensor<float, 1> y) { y[i] = x[i] * x[i]; }
"""
KERNELS = """
add: {map: [x, y]}
bump: {map: x, args: {y: {storage: [half, uint8]}}}
both: {map: x, args: {first: {storage: uint8}, second: {storage: [uint8, int16]}}}
flag: {map: x}
swap: {map: x}
bump4: {map: x, args: {y: {storage: [float, half, uint8]}}}
counted: {map: x}
remembered: {map: x}
looped: {map: x}
counted_scale: {map: x, differentiable: bwd}
blend: {map: [x, y], differentiable: bwd}
rows: {grid: y, args: {y: {storage: [float, half]}}}
square: {grid: y, differentiable: bwd}
"""
MANY = (1 << 19) + 77  # elements, from which a thread takes more than one


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS)


@pytest.fixture(scope="module")
def k(demo):
    return demo.load(limits={"storage_buffers": 8})


class Window:
    """A random view of a given shape into a larger array, on the device and in numpy. It is often nearly dense."""

    def __init__(self, random, device, shape, dtype=np.float32, inner=(), may_broadcast=False):
        if may_broadcast:
            shape = [1 if random.random() < 0.3 else size for size in shape]
        order = random.permutation(len(shape)) if random.random() < 0.3 else np.arange(len(shape))
        key, sizes = [], []
        for size in np.take(shape, order):
            step = int(random.choice([1, -1, 2], p=[0.8, 0.1, 0.1]))
            before, after = (int(each) for each in random.choice([0, 1, 4], 2, p=[0.6, 0.15, 0.25]))
            sizes.append(before + size * abs(step) + after)
            ends = before, before + size * abs(step)
            key.append(slice(*ends, step) if step > 0 else slice(ends[1] - 1, ends[0] - 1 if before else None, -1))
        self.base = random.integers(0, 4, (*sizes, *inner), np.int8).astype(dtype)
        self.whole = device.tensor(self.base)
        back = [*map(int, np.argsort(order)), *range(len(shape), self.base.ndim)]
        self.array, self.tensor = self.base[tuple(key)].transpose(back), self.whole[tuple(key)].permute(*back)

    def check(self):
        assert_array_equal(self.whole.numpy(), self.base)


def shape_of_about(random, count):
    """Of one to five dimensions, some of them short."""
    shape = [int(random.choice([2, 3, 4, 7, 33, 64])) for _ in range(random.integers(5))]
    while np.prod(shape) > count:
        shape.pop()
    shape.insert(int(random.integers(len(shape) + 1)), int(count // np.prod(shape) + random.integers(1, 4)))
    return shape


@pytest.mark.parametrize("seed", range(10))
def test_threads_that_take_several_elements(k, seed):
    random = np.random.default_rng(seed)
    shape = shape_of_about(random, MANY * (1 + seed % 2))
    x, y = (Window(random, k.device, shape, may_broadcast=each) for each in (False, True))
    out = x if seed % 3 == 0 else Window(random, k.device, shape)
    k.add(x.tensor, y.tensor, out=out.tensor)
    out.array[...] = x.array + y.array
    out.check()


@pytest.mark.parametrize("shape", [(MANY,), (3, MANY // 3), (MANY // 3, 3), (509, 263)])
def test_dense_and_transposed_operands(k, shape):
    x = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    whole = k.device.zeros(x.size + 1000)
    k.add(k.device.tensor(x.T).T, k.device.tensor(x), out=whole[: x.size].reshape(*shape))
    assert_array_equal(whole.numpy(), np.append(2 * x, np.zeros(1000)))


def test_only_kernels_without_state_or_loops_take_steps(demo, k):
    steps = {name: demo.variants(name)[0]["steps_per_thread"] for name in ("add", "bump", "blend_bwd", "looped")}
    assert [name for name in steps if steps[name] == 1] == ["looped"]
    x = np.arange(MANY, dtype=np.int32)
    assert_array_equal(k.counted(x).numpy(), x + 1)
    assert_array_equal(k.remembered(x).numpy(), x + 1)
    scale, gradient = np.float32(1), k.device.zeros(())
    k.counted_scale_bwd((scale, gradient), out=(None, np.ones(20_000, np.float32)))
    assert gradient.numpy() == 20_000


@pytest.mark.parametrize("limits", [{}, {"buffer_range": 1024, "groups_per_axis": 1}], ids=["whole", "split"])
@pytest.mark.parametrize("dtype", [np.float16, np.uint8])
def test_narrow_outputs(demo, dtype, limits):
    random, k = np.random.default_rng(np.dtype(dtype).itemsize), demo.load(limits=limits)
    for _ in range(100):
        shape = shape_of_about(random, int(random.choice([1, 5, 64, 700])))
        x, y = Window(random, k.device, shape, may_broadcast=True), Window(random, k.device, shape, dtype)
        k.bump(x.tensor, y.tensor)
        y.array += x.array.astype(dtype)
        y.check()
        source = Window(random, k.device, shape, dtype)
        y.tensor.copy_from(source.tensor)
        y.array[...] = source.array
        y.check()


@pytest.mark.parametrize("second_dtype", [np.uint8, np.int16])
def test_two_narrow_outputs(k, second_dtype):
    random = np.random.default_rng(0)
    for _ in range(80):
        shape = shape_of_about(random, int(random.choice([3, 40])))
        x, first, second = (Window(random, k.device, shape, each) for each in (np.int32, np.uint8, second_dtype))
        k.both(x.tensor, first.tensor, second.tensor)
        first.array += x.array.astype(np.uint8)
        second.array += 2 * x.array.astype(second_dtype)
        first.check()
        second.check()


@pytest.mark.parametrize("count", range(1, 7))
def test_bools_and_small_structs_that_end_within_a_word(demo, k, count):
    x, odd = k.device.tensor(np.arange(count, dtype=np.int32)), k.device.tensor(np.ones(8, bool))
    k.flag(x, odd[:count])
    assert odd.numpy().tolist() == [index % 2 == 1 or index >= count for index in range(8)]
    pairs = k.device.tensor([(9, False)] * 8, demo.module.Pair)
    k.swap(x, pairs[:count])
    assert pairs.numpy().tolist() == [(9 + index, True) for index in range(count)] + [(9, False)] * (8 - count)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8])
def test_vectors_on_and_off_their_natural_boundaries(k, dtype):
    for start in range(4):
        for pitch in (4, 5, 6):
            base = np.arange(70).astype(dtype)
            whole = k.device.tensor(base)
            k.bump4(1, whole[start : start + 9 * pitch].reshape(9, pitch)[:, :4])
            base[start : start + 9 * pitch].reshape(9, pitch)[:, :4] += np.array([1, 2, 3, 4], dtype)
            assert_array_equal(whole.numpy(), base)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_transfers_of_views_with_long_and_short_runs(k, dtype):
    random = np.random.default_rng(0)
    for _ in range(40):
        view = Window(random, k.device, shape_of_about(random, int(random.choice([20, 5000]))), dtype)
        assert_array_equal(view.tensor.numpy(), view.array)
        view.array[...] = random.integers(5, 99, view.array.shape)
        view.tensor.copy_from(view.array)
        view.check()


@pytest.mark.cuda_only
def test_aligned_vectors_move_in_one_access(demo):
    code = (demo.folder / demo.program("bump4", "ptx")["file"]).read_text()
    assert "ld.global.v4" in code and "st.global.v2.u64" in code


@pytest.mark.vulkan_only
def test_each_form_is_compiled_on_first_use_or_else_by_prepare(build):
    source = """
    [Differentiable] float twice(float x) { return 2 * x; }
    void ones(uint i : SV_DispatchThreadID, WTensor<float, 1> y) { y[i] = 1; }
    """
    demo = build(source, "twice: {map: x, differentiable: bwd}\nones: {grid: y}")

    def compilations_of_each_launch(k):
        x, dx, one, narrow = *(k.device.zeros(size) for size in (8, 8, 1)), k.device.zeros(8, np.uint8)
        launches = [
            lambda: k.ones(x),
            lambda: k.ones(x[::2]),
            lambda: k.twice_bwd((x, dx), out=(None, x)),
            lambda: k.twice_bwd(x, out=(None, x)),
            lambda: k.twice_bwd((x[:1], one), out=(None, x)),
            lambda: narrow[:7].fill(3),
            lambda: narrow[::2].fill(3),
        ]
        for launch in launches * 2:
            before = k.device.stats()["compilations"]
            launch()
            yield k.device.stats()["compilations"] - before

    assert list(compilations_of_each_launch(demo.load())) == [1] * 7 + [0] * 7
    (k := demo.load()).prepare()
    assert not any(compilations_of_each_launch(k))


@pytest.mark.parametrize("count", [30, 9000, 140_000])
def test_backward_with_summed_and_absent_gradients(k, count):
    random = np.random.default_rng(count)
    for _ in range(6 if count > 100_000 else 30):
        shape = shape_of_about(random, count)
        x, y = (Window(random, k.device, shape, may_broadcast=random.random() < 0.5) for _ in range(2))
        upstream, dx, dy = (Window(random, k.device, each) for each in (shape, x.array.shape, y.array.shape))
        wanted = [(dx, dy), (dx,), (dy,)][random.choice(3, p=[0.6, 0.2, 0.2])]
        pairs = [(primal.tensor, own.tensor) if own in wanted else primal.tensor for primal, own in ((x, dx), (y, dy))]
        k.blend_bwd(*pairs, out=(None, upstream.tensor))
        for own, slope in ((dx, y.array + 2 * x.array), (dy, x.array)):
            axes = tuple(axis for axis, size in enumerate(own.array.shape) if size == 1)
            own.array += (slope * upstream.array).sum(axes, keepdims=True) * (own in wanted)
            own.check()


@pytest.mark.parametrize("limits", [{}, {"groups_per_axis": 1}], ids=["whole", "split"])
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_grids_on_views_that_are_dense_or_nearly(demo, dtype, limits):
    random, k = np.random.default_rng(0), demo.load(limits=limits)
    for _ in range(80):
        # Four rows of 64 are a whole number of alignments, so some views start a later binding.
        shape = [int(random.choice(sizes)) for sizes in ([1, 3, 20], [1, 19, 64])]
        x, y = Window(random, k.device, shape), Window(random, k.device, shape, dtype)
        k.rows(x.tensor, y.tensor)
        y.array += x.array
        y.check()


def test_gradients_of_a_grid_need_not_be_as_dense_as_their_tensors(k):
    random = np.random.default_rng(0)
    for _ in range(40):
        x, dx, y, dy = (Window(random, k.device, [9]) for _ in range(4))
        k.square_bwd((x.tensor, dx.tensor), (y.tensor, dy.tensor))
        dx.array += 2 * x.array * dy.array
        dx.check()
