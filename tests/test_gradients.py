"""Reverse and forward mode against central differences of a float64 numpy model."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import refused

SOURCE = """
struct Light : IDifferentiable { float3 direction; no_diff float bias; int kind; half power; }
struct Layer<let IN : int, let OUT : int>
{
    DiffTensor<float, 2> weights;
    DiffTensor<float, 1> biases;
    [Differentiable] float[OUT] apply(float x[IN])
    {
        float y[OUT];
        [MaxIters(OUT)] for (int row = 0; row < OUT; ++row)
        {
            float sum = biases[row];
            [MaxIters(IN)] for (int column = 0; column < IN; ++column) sum += weights[row, column] * x[column];
            y[row] = tanh(sum);
        }
        return y;
    }
}
struct Network { Layer<3, 5> first; Layer<5, 2> second; }
struct Scaled : IDifferentiable { DiffTensor<float, 1> table; float gain; }

[Differentiable] float wave(float a, float x, float y) { return a * sin(x) * y + y * y; }
[Differentiable] float shade(float3 normal, Light light) { return dot(normal, light.direction) * light.power * light.kind + light.bias; }
[Differentiable] void turn(float2x2 m, inout float2 v, out float length2, out int sign) { v = mul(m, v); length2 = dot(v, v); sign = v.x > 0 ? 1 : -1; }
[Differentiable] T cube<T : __BuiltinFloatingPointType>(T x, T by) { return x * x * x * by; }
[Differentiable] float[2] network(float x[3], Network net) { return net.second.apply(net.first.apply(x)); }
[Differentiable] float scaled(int i, Scaled s) { return s.table[i] * s.gain; }
[Differentiable] void smooth(int i : SV_DispatchThreadID, DiffTensor<float2, 1> x, float gain, WDiffTensor<float, 1> y, WTensor<int, 1> seen)
{
    y[i] = gain * dot(x[i], x[i + 1]);
    seen[i] = 1;
}
[Differentiable] void square_twice(int i : SV_DispatchThreadID, RWDiffTensor<float, 1> x)
{
    x[i] = x[i] * x[i];
    x[i] = x[i] * x[i];
}
float plain(DiffTensor<float, 1> t) { return t[0]; }
[Differentiable] float cut_off(float x, Tensor<float, 1> fixed, DiffTensor<float, 1> lost, int n, no_diff float c)
{
    return x * c * n * no_diff fixed[0] * no_diff plain(lost);
}
"""
KERNELS = """
wave: {map: [x, y], differentiable: true}
narrow: {function: wave, map: [x, y], differentiable: true, args: {x: {storage: half}, y: {storage: uint8}}}
shade: {map: [normal, light], differentiable: true}
lit: {function: shade, map: normal, differentiable: bwd}
turn: {map: m, differentiable: true}
cube: {map: x, differentiable: true, template_args: {T: [half, double]}}
network: {map: x, differentiable: true}
scaled: {map: i, differentiable: true}
smooth: {grid: y, differentiable: true, args: {x: {shape: ["N + 1"]}, y: {shape: [N]}}}
square_twice: {grid: x, differentiable: true}
cut_off: {map: x, differentiable: true}
"""


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS)


@pytest.fixture(scope="module")
def k(demo):
    return demo.load(limits={"storage_buffers": 16})


def values(*shape, seed=0):
    return np.asarray(np.random.default_rng([seed, *shape]).uniform(-1, 1, shape), np.float32)


def slope(model, inputs, directions):
    """Of the model's outputs along the directions."""
    ahead, behind = (
        model(*(np.float64(x) + step * np.float64(d) for x, d in zip(inputs, directions))) for step in (1e-6, -1e-6)
    )
    return (np.asarray(ahead) - behind) / 2e-6


def gradients(model, inputs, upstream):
    found = [np.zeros(np.shape(x)) for x in inputs]
    for which, gradient in enumerate(found):
        for index in np.ndindex(gradient.shape):
            directions = [np.zeros(np.shape(x)) for x in inputs]
            directions[which][index] = 1
            gradient[index] = (slope(model, inputs, directions) * upstream).sum()
    return found


def assert_gradients(actual, expected):
    for got, wanted in zip(actual, expected, strict=True):
        assert_allclose(np.asarray(got), wanted, rtol=2e-4, atol=2e-5)


def wave(a, x, y):
    return a * np.sin(x) * y + y * y


@pytest.mark.parametrize(("first", "second"), [((6, 7), (6, 7)), ((6, 1), (7,)), ((), (2, 3, 4)), ((5,), (5,))])
def test_broadcast_inputs_and_scalars(k, first, second):
    inputs = [values(), values(*first, seed=1), values(*second, seed=2)]
    upstream = values(*np.broadcast_shapes(first, second), seed=3)
    found = [np.ones_like(each) for each in inputs]
    k.wave_bwd(*zip(inputs, found), out=(None, upstream))
    assert_gradients(found, [1 + each for each in gradients(wave, inputs, upstream)])

    directions = [values(*each.shape, seed=4) for each in inputs]
    out, tangent = k.wave_jvp(*zip(inputs, directions))
    assert_gradients([out, tangent], [wave(*inputs), slope(wave, inputs, directions)])


@pytest.mark.parametrize(("first", "second"), [((300, 500), (500,)), ((300, 500), (300, 1)), ((40, 1, 70), (50, 1))])
def test_large_broadcasts_sum_every_element(k, first, second):
    x, y, dev = values(*first, seed=1), values(*second, seed=2), k.device
    upstream = values(*np.broadcast_shapes(first, second), seed=3)
    da, dx, dy = dev.zeros(()), dev.zeros(first), dev.zeros(second)
    k.wave_bwd((0.5, da), (dev.tensor(x), dx), (dev.tensor(y), dy), out=(None, dev.tensor(upstream)))
    for which, (found, like) in enumerate(((da, np.zeros(())), (dx, x), (dy, y))):
        local = slope(wave, (0.5, x, y), np.eye(3)[which]) * upstream
        padded = (1,) * (local.ndim - like.ndim) + like.shape
        expected = local.sum(tuple(axis for axis, size in enumerate(padded) if size == 1)).reshape(like.shape)
        assert_allclose(found.numpy(), expected, rtol=1e-3, atol=1e-3)


def test_gradients_can_be_left_out_shared_and_strided(k):
    x, upstream = values(5, 8), values(5, 8, seed=1)
    shared = k.device.zeros((8, 5))
    k.wave_bwd(2.0, (x, shared.T), (x, shared.T), out=(x, upstream))
    assert_gradients([shared.T], gradients(lambda x: wave(2, x, x), [x], upstream))
    only = np.zeros_like(x)
    k.wave_bwd((2.0, None), x, (x, only), out=(None, upstream))
    assert_gradients([only], gradients(lambda y: wave(2, x, y), [x], upstream))
    assert_gradients([k.wave_jvp((2.0, 1.0), x, x)[1]], [np.sin(x) * x])


def test_half_data_accumulates_in_float32(k):
    x, y, dx = np.float16([0.5]), np.ones(5000, np.uint8), np.zeros(1, np.float32)
    k.narrow_bwd(1.0, (x, dx), y, out=(None, np.ones(5000, np.float32)))
    assert_allclose(dx, 5000 * np.cos(0.5), rtol=1e-4)
    dx[:] = 0
    k.cube_bwd((x, dx), 2.0, out=(None, np.ones(5000, np.float32)))
    assert dx == 5000 * 1.5  # a half would have stopped at 4096
    with refused("'x.gradient'", "float32", "float16"):
        k.narrow_bwd(1.0, (x, x.copy()), y, out=(None, np.ones(5000, np.float32)))


def test_doubles(k):
    x, dx = values(7).astype(np.float64), np.zeros(7)
    k.cube_bwd((x, dx), 2.0, out=(None, np.ones(7)))
    assert_allclose(dx, 6 * x**2, rtol=1e-14)
    with refused("doubles", "broadcast"):
        k.cube_bwd(x, (2.0, np.zeros(())), out=(None, np.ones(7)))


def test_struct_elements_and_struct_values(demo, k):
    normal, direction, power, upstream = (
        values(6, 3),
        values(6, 3, seed=1),
        np.float16([0.5, 2, 1, -1, 3, 4]),
        values(6, seed=2),
    )
    lights, found = np.zeros(6, demo.module.Light), np.zeros(6, demo.module.Light_gradient)
    lights["direction"], lights["bias"], lights["kind"], lights["power"] = direction, 9, 2, power
    found["kind"] = 7
    d_normal = np.zeros_like(normal)
    k.shade_bwd((normal, d_normal), (lights, found), out=(None, upstream))
    expected = gradients(lambda n, d, p: (n * d).sum(-1) * p * 2, [normal, direction, power], upstream)
    assert_gradients([d_normal, found["direction"]], expected[:2])
    assert_allclose(found["power"], expected[2], rtol=2e-3)
    assert (found["kind"] == 7).all() and (found["bias"] == 0).all()

    one = np.zeros((), demo.module.Light_gradient)
    k.lit_bwd(normal, (lights[1], one), out=(None, upstream))
    assert_gradients([one["direction"]], gradients(lambda d: normal @ d * 4, [direction[1]], upstream))
    assert not hasattr(k, "lit_jvp")


def test_inout_and_several_outputs(k):
    m, v, upstream = values(4, 2, 2), values(4, 2, seed=1), values(4, 3, seed=2)

    def model(m, v):
        turned = np.einsum("irc,ic->ir", m, v)
        return np.c_[turned, (turned**2).sum(1)]

    dm, dv, before = np.zeros_like(m), upstream[:, :2].copy(), v.copy()
    k.turn_bwd((m, dm), (v, dv), (None, upstream[:, 2].copy()), None)
    assert_gradients([dm, dv], gradients(model, [m, v], upstream))
    assert_array_equal(v, before)

    directions = [values(4, 2, 2, seed=3), values(4, 2, seed=4)]
    dv, length, d_length, sign = (
        directions[1].copy(),
        np.zeros(4, np.float32),
        np.zeros(4, np.float32),
        np.zeros(4, np.int32),
    )
    k.turn_jvp((m, directions[0]), (v, dv), (length, d_length), sign)
    assert_gradients([np.c_[v, length], np.c_[dv, d_length]], [model(m, before), slope(model, [m, before], directions)])
    assert_array_equal(sign, np.sign(v[:, 0]))


def test_network_with_weights_in_structs(demo, k):
    inputs = [values(40, 3), values(5, 3), values(5), values(2, 5), values(2)]
    upstream, types = values(40, 2, seed=1), demo.module

    def model(x, w1, b1, w2, b2):
        return np.tanh(np.tanh(x @ w1.T + b1) @ w2.T + b2)

    def paired(others):
        x, w1, b1, w2, b2 = zip(inputs, others)
        return x, types.Network(types.Layer_3_5(w1, b1), types.Layer_5_2(w2, b2))

    found = [np.zeros_like(each) for each in inputs]
    x, net = paired(found)
    assert_gradients([k.network(inputs[0], net)], [model(*inputs)])
    k.network_bwd(x, net, out=(None, upstream))
    assert_gradients(found, gradients(model, inputs, upstream))
    directions = [values(*each.shape, seed=2) for each in inputs]
    assert_gradients([k.network_jvp(*paired(directions))[1]], [slope(model, inputs, directions)])


def test_differentiable_struct_holding_a_tensor_and_a_value(demo, k):
    table, at, upstream = values(4), np.int32([3, 0, 3]), values(3)
    d_table, d_gain = np.zeros(4, np.float32), np.zeros((), np.float32)
    k.scaled_bwd(at, demo.module.Scaled((table, d_table), (1.5, d_gain)), out=(None, upstream))
    assert_gradients([d_table, d_gain], gradients(lambda t, g: t[at] * g, [table, 1.5], upstream))


def test_grid_kernel(k):
    x, upstream, y, seen = values(10, 2), values(9), np.full(9, 7, np.float32), np.zeros(9, np.int32)

    def model(x, gain):
        return gain * (x[:-1] * x[1:]).sum(1)

    dx, d_gain = np.zeros_like(x), np.zeros((), np.float32)
    on_device = k.device.tensor(y), k.device.tensor(seen)
    k.smooth_bwd((x, dx), (0.7, d_gain), (on_device[0], upstream), on_device[1])
    assert_gradients([dx, d_gain], gradients(model, [x, 0.7], upstream))
    assert (on_device[0].numpy() == 7).all() and not on_device[1].numpy().any()

    dy, direction = np.zeros_like(y), values(10, 2, seed=1)
    k.smooth_jvp((x, direction), (0.7, 2.0), (y, dy), seen)
    assert_gradients([y, dy], [model(x, 0.7), slope(model, [x, 0.7], [direction, 2])])


def test_in_place_kernel(k):
    x, upstream = values(9), values(9, seed=1)
    gradient, tangent = upstream.copy(), upstream.copy()
    k.square_twice_bwd((x, gradient))
    k.square_twice_bwd((x[:0], gradient[:0]))
    assert_array_equal(x, values(9))
    k.square_twice_jvp((x.copy(), tangent))
    assert_gradients([gradient, tangent], gradients(lambda x: x**4, [x], upstream) * 2)
    with refused("'x.gradient'", "missing"):
        k.square_twice_bwd(x)


def test_a_gradient_that_cannot_flow_is_refused(k):
    one, out = np.ones(1, np.float32), (None, np.ones(1, np.float32))
    good = {"x": (one, one.copy()), "fixed": one, "lost": one, "n": 2, "c": 3.0}
    k.cut_off_bwd(**good, out=out)
    assert good["x"][1] == 7
    for name in ("fixed", "lost", "n", "c"):
        with refused("cut_off_bwd", f"'{name}", "no gradient"):
            k.cut_off_bwd(**good | {name: (good[name], k.device.zeros(np.shape(good[name])))}, out=out)
    with refused("'y'", "no gradient"):
        k.narrow_bwd(1.0, np.float16([1]), (np.uint8([1]), one.copy()), out=out)
    with refused("'out.gradient'", "missing"):
        k.cut_off_bwd(**good, out=one)
    with refused("'x.gradient'", "shape of 'x'"):
        k.cut_off_bwd(**good | {"x": (one, np.zeros(2, np.float32))}, out=out)


def test_a_diff_tensor_that_only_an_import_names(build):
    library = "module layers; import aotc; public typealias Weights = DiffTensor<float, 1>;"
    source = "import layers;\n[Differentiable] float weigh(float x, Weights w) { return x * w[0]; }"
    k = build(source, "weigh: {map: x, differentiable: bwd}", files={"layers.slang": library}).load(
        limits={"storage_buffers": 5}
    )
    x, dw = np.float32([1, 2, 3]), np.zeros(1, np.float32)
    k.weigh_bwd(x, (np.float32([5]), dw), out=(None, x))
    assert dw == 14


@pytest.mark.parametrize("kind", ["", "I"], ids=["tensors", "interfaces"])
def test_diff_tensors_of_rank_0(build, kind):
    source = f"""import slangpy;
    [Differentiable] void square({kind}DiffTensor<float, 0> x, {kind}WDiffTensor<float, 0> y) {{ y.store(x.load() * x.load()); }}
    """
    k = build("", "square: {grid: 1, differentiable: true}", files={"k.slang": source}).load()
    x, dx, y, dy = (np.full((), value, np.float32) for value in (3, 0, 0, 5))
    k.square_bwd((x, dx), (y, dy))
    assert dx == 2 * 3 * 5
    k.square_jvp((x, dx), (y, dy))
    assert (y, dy) == (9, 2 * 3 * 30)
