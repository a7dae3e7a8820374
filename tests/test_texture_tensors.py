"""Texture tensors under every permutation and packed dimension, against numpy."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import refused

SOURCE = """
int[N] unflatten<let N : int>(uint i, uint shape[N])
{
    int at[N];
    for (int d = N - 1; d >= 0; --d) { at[d] = i % shape[d]; i /= shape[d]; }
    return at;
}
void elements<T : __BuiltinArithmeticType, let N : int>(uint i : SV_DispatchThreadID, TextureTensor<T, N> x, RWTextureTensor<T, N> y, uint count)
{
    let at = unflatten(i, x.shape);
    y[at] = x[at];
    y[at] = y[at] + T(1);
}
void texels<let N : int>(uint i : SV_DispatchThreadID, TextureTensor<float, N> x, RWTextureTensor<float, N> y, uint count)
{
    let at = unflatten(i, x.shape);
    if (at[y.packed_dim] % 4 == 0) y.store_texel(at, x.load_texel(at) + 1);
}
void row_sums(uint row : SV_DispatchThreadID, TextureTensor<float, 2> x, WTensor<float, 1> sums)
{
    float4 total = 0;
    for (int column = 0; column < x.shape[1]; column += 4) total += x.load_texel(row, column);
    sums[row] = dot(total, float4(1));
}
void pick(uint2 t : SV_DispatchThreadID, TextureTensor<float, 2> a, TextureTensor<float, 2> b, RWTensor<float, 2> out,
          RWTextureTensor<float, 2> even, RWTextureTensor<float, 2> odd)
{
    let from = t.x % 2 == 0 ? a : b;
    let to = t.y % 2 == 0 ? even : odd;
    to.store(t.y, t.x, from[t]);
    out[t] = from[t.y, t.x];
}
"""
KERNELS = """
elements: {grid: count, template_args: {T: float, N: [1, 2, 3, 4]}}
narrow: {function: elements, grid: count, template_args: {T: [int, uint8_t, half], N: 2}}
stored: {function: elements, grid: count, template_args: {T: float, N: 2}, args: {x: {storage: half}, y: {storage: uint8}}}
texels: {grid: count, template_args: {N: [1, 2, 3, 4]}}
row_sums: {grid: sums, args: {x: {type: texture_tensor, dtype: float, shape: [M, K]}, sums: {shape: [M]}}}
pick: {grid: a}
"""
SHAPES = [(7,), (5, 6), (3, 9, 2), (2, 5, 3, 6)]


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS)


def numbers(shape, dtype=np.float32):
    return np.arange(np.prod(shape)).reshape(shape).astype(dtype)


def test_transposing_twice(demo):
    tensor = demo.dev.texture_tensor(numbers((2, 3)), packed_dim=-1)
    before = demo.dev.stats()
    flipped = tensor.transpose(0, 1)
    assert demo.dev.stats() == before
    assert (flipped.shape, flipped.packed_dim) == ((3, 2), 0)
    assert flipped.numpy().tolist() == [[0, 3], [1, 4], [2, 5]]
    assert flipped.transpose(0, 1).numpy().tolist() == [[0, 1, 2], [3, 4, 5]]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_permutation_and_packed_dimension(demo, shape):
    values, dev = numbers(shape), demo.dev
    for packed in range(len(shape)):
        source = dev.texture_tensor(values, packed_dim=packed)
        for order in permutations(range(len(shape))):
            x, expected = source.permute(*order), values.transpose(order)
            assert_array_equal(x.numpy(), expected)

            by_texel = dev.empty_texture_tensor(x.shape, packed_dim=x.packed_dim)
            demo.k.texels(x, by_texel, values.size)
            assert_array_equal(by_texel.numpy(), expected + 1)

            by_element = dev.empty_texture_tensor(shape, packed_dim=(packed + 1) % len(shape))
            demo.k.elements(x, by_element.permute(order), values.size)
            assert_array_equal(by_element.numpy(), values + 1)


def test_whole_texel_stores_go_straight_to_the_image(demo):
    descriptors = {each["descriptor"] for each in demo.program("texels")["bindings"]}
    assert descriptors - {"report"} == {"storage_image", "sampled_image"}
    assert demo.program("texels")["requirements"]["features"] == []


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.float16])
def test_other_element_types(demo, dtype):
    values = numbers((9, 7), dtype)
    x, y = demo.dev.texture_tensor(values), demo.dev.empty_texture_tensor((7, 9), dtype)
    demo.k.narrow(x.T, y, values.size)
    assert_array_equal(y.numpy(), values.T + 1, strict=True)


def test_narrow_storage_needs_no_feature(demo):
    k, values = demo.load(features=[]), numbers((9, 7), np.float16)
    y = k.device.empty_texture_tensor((9, 7), np.uint8)
    k.stored(k.device.texture_tensor(values, 0), y, values.size)
    assert_array_equal(y.numpy(), values + 1)


def test_lanes_past_the_end_stay_zero(demo):
    values = numbers((3, 5))
    x, sums = demo.dev.texture_tensor(values), np.zeros(3, np.float32)
    demo.k.texels(x, x, values.size)
    demo.k.elements(x, x, values.size)
    demo.k.row_sums(x, sums)
    assert_allclose(sums, (values + 2).sum(1))


def test_elements_that_are_not_written_survive(demo):
    y = demo.dev.texture_tensor(np.full((4, 6), -1, np.float32))
    demo.k.elements(demo.dev.texture_tensor(numbers((4, 6))), y, 9)
    assert_array_equal(y.numpy().ravel(), np.r_[1:10, [-1] * 15])


def test_texture_tensors_can_be_selected(demo):
    a, b, out = numbers((4, 5)), -numbers((4, 5)), np.zeros((4, 5), np.float32)
    even, odd = (demo.dev.empty_texture_tensor((4, 5)) for _ in range(2))
    demo.k.pick(demo.dev.texture_tensor(a), demo.dev.texture_tensor(b, 0), out, even, odd)
    assert_array_equal(out, np.where(np.arange(5) % 2, b, a))
    assert_array_equal(even.numpy(), out * [[1], [0], [1], [0]])
    assert_array_equal(odd.numpy(), out * [[0], [1], [0], [1]])


def test_conversion_from_and_to_strided_tensors(demo):
    values = numbers((6, 10, 3))
    tensor = demo.dev.texture_tensor(demo.dev.tensor(values)[::-1, 1::2], packed_dim=1)
    assert_array_equal(tensor.to_tensor().numpy(), values[::-1, 1::2])
    target = demo.dev.zeros((3, 5, 12))
    target[..., ::2].copy_from(tensor.T)
    assert_array_equal(target.numpy()[..., ::2], values[::-1, 1::2].T)
    assert demo.dev.texture_tensor(np.zeros((0, 3), np.float32)).numpy().shape == (0, 3)


def test_misuse_is_refused_by_name(demo):
    dev, square = demo.dev, demo.dev.empty_texture_tensor((4, 4))
    cases = [
        (lambda: demo.k.elements(square.T, square, 16), ["elements", "overlaps"]),
        (lambda: demo.k.row_sums(square, dev.zeros(3)), ["row_sums", "M = 4"]),
        (lambda: demo.k.row_sums(dev.zeros((4, 4)), dev.zeros(4)), ["'x'", "expected a texture tensor"]),
        (lambda: demo.k.row_sums(dev.empty_texture_tensor((4, 4), np.int32), dev.zeros(4)), ["float32", "int32"]),
        (lambda: dev.empty_texture_tensor((2,) * 5), ["rank 1 to 4"]),
        (lambda: dev.empty_texture_tensor((2, 2), np.float64), ["32 bits"]),
        (lambda: dev.empty_texture_tensor((2, 2), packed_dim=2), ["packed_dim"]),
        (lambda: dev.empty_texture_tensor((dev.limits["texture_3d"] + 1, 2)), ["texture_3d"]),
        (lambda: square.permute(0, 0), ["permute"]),
        (lambda: square.copy_from(dev.zeros((4, 5))), ["[4, 4]", "[4, 5]"]),
    ]
    for misuse, words in cases:
        with refused(*words):
            misuse()
