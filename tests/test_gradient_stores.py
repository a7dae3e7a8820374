"""What a derivative makes of stores, against torch's autograd of the same assignments."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

torch = pytest.importorskip("torch")

SOURCE = """
struct Body : IDifferentiable { float mass; float2 at; }
typealias In = DiffTensor<float, 1>;
typealias Out = WDiffTensor<float, 1>;
[Differentiable] void place(out Body body, float x) { body.mass = x; body.at = float2(x * x, 1); }
[Differentiable] void scale(inout float value, float by) { value *= by; }
[Differentiable] void clear(uint i, Out y) { y[i] = 0; }

[Differentiable] void overwrite(
    uint i : SV_DispatchThreadID, In x, Out relu, Out looped, WDiffTensor<Body, 1> bodies, WDiffTensor<float, 0> one)
{
    clear(i, relu);
    relu[i] = x[i];
    if (x[i] < 0) relu[i] = 0.0;
    [MaxIters(2)] for (int j = 0; j < 2; ++j) looped.store(i, x[i] * (j + 2));
    place(bodies[i], 5 * x[i]);
    place(bodies[i], x[i]);
    one.store(x[0] * x[1]);
}
[Differentiable] void once(uint i : SV_DispatchThreadID, In x, int step, Out either, WDiffTensor<float, 2> rows, Out runs)
{
    if (x[i] < 0) either[i] = 2 * x[i]; else either[i] = x[i];
    [MaxIters(3)] for (int j = 0; j < 3; ++j)
    {
        rows[i, j] = x[i] * j;
        runs[i * step + j] = 3 * x[(i * step + j) % 6];
    }
}
[BackwardDerivative(note_backward)] float noted(float x, RWTexture2D<float> notes) { return x; }
void note_backward(inout DifferentialPair<float> x, RWTexture2D<float> notes, float upstream)
{
    x = diffPair(x.p, upstream);
    notes[uint2(0, 0)] = 5;
}
[Differentiable] void keep(
    uint i : SV_DispatchThreadID, RWDiffTensor<float, 1> square, RWDiffTensor<float, 1> fourth, RWTensor<float, 1> plain,
    RWStructuredBuffer<float> own, RWTexture2D<float> image, RWTextureTensor<float, 1> texels, RWTexture2D<float> notes)
{
    square[i] = square[i] * noted(square[i], notes);
    fourth[i] = fourth[i] * fourth[i];
    fourth[i] = fourth[i] * fourth[i];
    plain[i] = 1;
    own[i] = 1;
    image[uint2(i, 0)] = 1;
    texels[i] = 1;
}
[Differentiable] void parts(uint i : SV_DispatchThreadID, In x, int k, RWDiffTensor<float3, 1> y, RWDiffTensor<Body, 1> bodies)
{
    y[i].zx *= x[i];
    y[i][k] = y[i].x * x[i];
    y[i] += x[i];
    scale(y[i][0], x[i]);
    bodies[i].mass = x[i];
    uint next = i;
    bodies[next++].at[k] *= x[i];
}
"""
PORTED = """import slangpy;
[Differentiable] void ported(uint i : SV_DispatchThreadID, IDiffTensor<float, 1> x, IWDiffTensor<float, 1> y, DiffTensorView view, DiffTensorView both)
{
    y[i] = x[i];
    y[i] = x[i] * x[i];
    view.store(i, x[i]);
    view.storeOnce(i, 3 * x[i]);
    both[i] = both[i] * x[i];
    both[i] = both[i] * both[i];
}
"""
KERNELS = """
overwrite: {grid: x, differentiable: bwd, args: {looped: {storage: half}}}
once: {grid: x, differentiable: bwd}
keep: {grid: square, differentiable: bwd}
parts: {grid: x, differentiable: true}
ported: {source: ported.slang, grid: x, differentiable: bwd}
"""
X = np.float32([-1, 2, 0.5, -3, 1.5, 0.25])


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS, files={"ported.slang": PORTED})


@pytest.fixture(scope="module")
def k(demo):
    return demo.load(limits={"storage_buffers": 16})


def values(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).integers(1, 9, shape), np.float32)


def gradients(model, inputs, upstream):
    return torch.autograd.functional.vjp(model, tuple(map(torch.tensor, inputs)), tuple(map(torch.tensor, upstream)))[1]


def assert_close(found, expected):
    for got, wanted in zip(found, expected, strict=True):
        assert_allclose(np.asarray(got), wanted, rtol=1e-5)


def as_bodies(demo, array):
    return array.view(demo.module.Body)[:, 0]


def overwritten(x):
    return x.relu(), 3 * x, torch.stack([x, x * x, x**0], 1), x[0] * x[1]


def test_an_overwritten_store_gets_no_gradient(demo, k):
    dev, dx = k.device, k.device.zeros(6)
    upstream = [np.full(6, 2, np.float32), values(6)[::-1].copy(), values(6, 3), np.array(7, np.float32)]
    given = [
        dev.tensor(np.float32([2])).expand((6,)),
        dev.tensor(values(6))[::-1],
        dev.tensor(as_bodies(demo, upstream[2])),
        dev.tensor(upstream[3]),
    ]
    primals = [dev.zeros(6), dev.zeros(6, np.float16), dev.zeros(6, demo.module.Body), dev.zeros(())]
    arguments = (dev.tensor(X), dx), *zip(primals, given)
    [expected] = gradients(overwritten, [X], upstream)

    k.overwrite_bwd(*arguments)
    assert_close([dx], [expected])
    with dev.record() as graph:
        k.overwrite_bwd(*arguments)
    graph.run()
    graph.run()
    assert_close([dx], [3 * expected])
    assert [each.numpy().tobytes() for each in given] == [each.tobytes() for each in upstream]

    dx.fill(0)
    k.overwrite_bwd(*arguments[:2], *primals[1:])
    assert_close([dx], [2 * (X > 0)])


@pytest.mark.parametrize(("step", "copies"), [(3, 0), (4, 0), (1, 1), (0, 1)])
def test_the_upstream_gradient_is_copied_only_if_stores_may_meet(k, step, copies):
    stored = np.unique(np.arange(6)[:, None] * step + np.arange(3))
    upstream, dev, dx = [values(6), values(6, 3), values(24)], k.device, k.device.zeros(6)

    def model(x):
        runs = torch.zeros(24)
        runs[stored] = 3 * x[stored % 6]
        return torch.where(x < 0, 2 * x, x), x[:, None] * torch.arange(3), runs

    # The copy of a strided view is a dispatch, which can be counted.
    outputs = [(dev.zeros(each.shape), dev.tensor(each[::-1].copy())[::-1]) for each in upstream]
    x, before = dev.tensor(X), dev.stats()["dispatches"]
    k.once_bwd((x, dx), step, *outputs)
    assert dev.stats()["dispatches"] - before == 1 + copies
    assert_close([dx], gradients(model, [X], upstream))


def test_a_graph_copies_if_a_param_decides(k):
    dev, dx, step = k.device, k.device.zeros(6), k.device.param(np.int32(3))
    arguments = dev.zeros(6), dev.zeros((6, 3)), (dev.zeros(18), dev.tensor(np.ones(18, np.float32)))
    x = dev.tensor(X)
    with dev.record() as graph:
        k.once_bwd((x, dx), step, *arguments)
    step.set(0)
    graph.run()
    assert_array_equal(dx.numpy(), [3, 3, 3, 0, 0, 0])


def test_a_backward_kernel_changes_no_primal(k):
    dev, upstream = k.device, values(6)
    square, fourth = (dev.tensor(X[::-1].copy())[::-1] for _ in range(2))
    others = dev.tensor(X), dev.tensor(X), dev.texture(X[None], "r32f"), dev.texture_tensor(X)
    notes = dev.texture(X[None], "r32f")
    found, allocations = [dev.zeros(6), dev.zeros(6)], []
    for _ in range(3):
        for each in found:
            each.copy_from(upstream)
        before = dev.stats()["dispatches"]
        k.keep_bwd((square, found[0]), (fourth, found[1]), *others, notes)
        assert dev.stats()["dispatches"] - before == 2  # only `fourth` is read after a store
        assert_close(found, gradients(lambda a, b: (a**2, b**4), [X, X], [upstream, upstream]))
        assert_array_equal([each.numpy().ravel() for each in (square, fourth, *others)], [X] * 6)
        allocations.append(dev.stats()["allocations"])
    assert allocations[-2] == allocations[-1]
    assert notes.numpy().ravel()[0] == 5  # only the derivative writes it, so it is no primal


def test_parts_of_an_element(demo, k):
    def model(x, y, bodies):
        y, bodies = y.clone(), bodies.clone()
        y[:, [2, 0]] *= x[:, None]
        y[:, 1] = y[:, 0].clone() * x
        y += x[:, None]
        y[:, 0] = y[:, 0].clone() * x
        bodies[:, 0] = x
        bodies[:, 2] = bodies[:, 2].clone() * x
        return y, bodies

    def call(kernel, x, y, bodies):
        kernel(x, 1, y, tuple(as_bodies(demo, each) for each in bodies))

    inputs = [X, values(6, 3), values(6, 3, seed=1)]
    found = [np.zeros(6, np.float32), values(6, 3, seed=2), values(6, 3, seed=3)]
    expected = gradients(model, inputs, found[1:])
    outputs = [each.copy() for each in inputs[1:]]
    k.parts(X, 1, outputs[0], as_bodies(demo, outputs[1]))
    assert_close(outputs, model(*map(torch.tensor, inputs)))
    call(k.parts_bwd, *zip(inputs, found))
    assert_close(found, expected)

    tangents = [values(*each.shape, seed=4) for each in inputs]
    expected = torch.autograd.functional.jvp(model, *(tuple(map(torch.tensor, each)) for each in (inputs, tangents)))
    call(k.parts_jvp, *zip(inputs, tangents))
    assert_close([*inputs[1:], *tangents[1:]], [*expected[0], *expected[1]])


def test_slangpy_and_slang_torch_tensors_under_autograd(k):
    x, first = torch.tensor(X, requires_grad=True), torch.tensor(values(6), requires_grad=True)
    y, view, both = torch.zeros(6), torch.zeros(6), first.clone()
    k.ported(x, y, view, both)
    expected = torch.autograd.grad((x * x + 3 * x + (first * x) ** 2).sum(), [x, first])
    for _ in range(2):
        assert_close(torch.autograd.grad((y + view + both).sum(), [x, first], retain_graph=True), expected)


# Each with whether two stores meet, in a grid of 4 by 3 threads.
INDICES = {
    "y[t.y * 4 + t.x] = v;": False,
    "y[11 - t.x * 3 - t.y] = v;": False,
    "y[8 * t.y + 2 * t.x] = v; y[8 * t.y + 2 * t.x + 1] = v;": False,
    "[MaxIters(2)] for (int j = 0; j < 3; j += 2) { y[t.y * 16 + t.x * 4 + j] = v; y[t.y * 16 + t.x * 4 + j + 1] = v; }": False,
    "y[t.x] = v;": True,
    "y[t.y * 3 + t.x] = v;": True,
    "y[t.x * t.y] = v;": True,
    "y[t.y * 8 + t.x] = v; y[t.y * 8 + t.x + 1] = v;": True,
    "y[(t.y * 0x10000 + 1) * 0x10000 - 0x10000 + t.x] = v;": True,
    "[MaxIters(2)] for (int j = 0; j < 2; ++j) [MaxIters(2)] for (int m = 0; m < 2; ++m) y[t.y * 8 + t.x * 2 + m] = v;": True,
}


@pytest.mark.vulkan_only
def test_which_indices_need_a_copy(build):
    outputs = ", ".join(f"WDiffTensor<float, 1> y{number}" for number in range(len(INDICES)))
    body = "\n".join(stores.replace("y[", f"y{number}[") for number, stores in enumerate(INDICES))
    source = f"[Differentiable] void f(uint2 t : SV_DispatchThreadID, Tensor<float, 2> grid, float v, {outputs}) {{ {body} }}"
    k = build(source, "f: {grid: grid, targets: [spirv], differentiable: bwd}").load(limits={"storage_buffers": 16})
    dev, grid = k.device, k.device.zeros((3, 4))
    stored, ones = [dev.zeros(48) for _ in INDICES], dev.tensor(np.ones(96, np.float32))[::2]
    k.f(grid, 1.0, *stored)
    for (stores, do_meet), own in zip(INDICES.items(), stored):
        found = dev.zeros(())
        before = dev.stats()["dispatches"]
        k.f_bwd(grid, (1.0, found), *((each, ones) if each is own else each for each in stored))
        assert (dev.stats()["dispatches"] - before - 1, found.numpy()) == (do_meet, own.numpy().sum()), stores


@pytest.mark.vulkan_only
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i].y = x[i];", "reads a write-only tensor"),
        ("y[i] = x[i]; if (x[i] < 0) clear(i, y);", "'clear' stores to a tensor with a gradient"),
    ],
)
def test_refused_stores(build, body, words):
    source = f"""void clear(uint i, WDiffTensor<float3, 1> y) {{ y[i] = 0; }}
    [Differentiable] void f(uint i : SV_DispatchThreadID, DiffTensor<float, 1> x, WDiffTensor<float3, 1> y) {{ {body} }}"""
    [message] = build.errors(source, "f: {grid: x, targets: [spirv], differentiable: bwd}")
    assert words in message
