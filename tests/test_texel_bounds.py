"""A read outside a texture gives zero, and a store there is dropped."""

from itertools import product

import numpy as np
import pytest
from builtin_meanings import compiled
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.every_driver

SIDES = (5, 3, 2)


@pytest.mark.parametrize(("ndim", "format_", "channels"), [(1, "rgba32f", 4), (2, "r32f", 1), (3, "rgba32f", 4)])
def test_outside_a_texture(build, ndim, format_, channels):
    source = f"""
    typealias At = {f"int{ndim}" if ndim > 1 else "int"};
    void visit(uint i : SV_DispatchThreadID, Tensor<At, 1> places, Texture{ndim}D<float4> sampled,
               RWTexture{ndim}D<float4> read, RWTexture{ndim}D<float4> written, WTensor<float4, 2> seen)
    {{
        let at = places[i];
        seen[0, i] = sampled[at];
        seen[1, i] = sampled.Load(int{ndim + 1}(at, 0));
        seen[2, i] = read[at];
        seen[3, i] = sampled.Load(int{ndim + 1}(at, i + 1));
        if (all(sampled[at] == 0)) written[at] = -1;
    }}
    """
    k = compiled(
        build, source, f"visit: {{grid: places, args: {{read: {{format: {format_}}}, written: {{format: {format_}}}}}}}"
    )
    sides = SIDES[:ndim]
    # 2^28 and 2^30 wrap to 0 when they are scaled to bytes.
    places = np.int32(list(product(*([-(2**31), -1, 0, side - 1, side, 2**28, 2**30] for side in sides))))
    pixels = 1 + np.arange(np.prod(sides) * channels, dtype=np.float32).reshape(*sides[::-1], channels)
    sampled, read, written = (k.device.texture(pixels, format_, ndim) for _ in range(3))
    seen = k.device.zeros((4, len(places), 4))
    k.visit(k.device.tensor(places if ndim > 1 else places[:, 0]), sampled, read, written, seen)

    is_inside = ((places >= 0) & (places < sides)).all(axis=1)
    expected = np.zeros((len(places), 4))
    expected[is_inside, 3] = 1
    expected[is_inside, :channels] = pixels[tuple(places[is_inside].T[::-1])]
    assert_array_equal(seen.numpy(), [expected, expected, expected, 0 * expected])
    assert_array_equal(written.numpy(), pixels)
