"""Every form of load and store on a byte buffer moves the bytes at its offset, packed as C packs scalars."""

import numpy as np
import pytest
from builtin_meanings import compiled, skip_if_absent
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.every_driver

DECLARATIONS = """
ByteAddressBuffer source;
RWByteAddressBuffer copy;
struct Body { float3 position; float mass; float3 velocity; };
struct Wide { float first; float4 rest; };
struct Corners { float3 at[2]; };
typealias Triangle = float3[3];
#define LOAD3(buffer, at) buffer.Load3(at)
"""
# The type, its bytes, and the sum of its first and its last scalar.
TYPES = {
    "narrow": [("half3", 6, "v.x + v.z"), ("half4", 8, "v.x + v.w"), ("double3", 24, "v.x + v.z")],
    "words": [
        ("float2", 8, "v.x + v.y"),
        ("float3", 12, "v.x + v.z"),
        ("float4", 16, "v.x + v.w"),
        ("float3x3", 36, "v[0][0] + v[2][2]"),
        ("float2x3", 24, "v[0][0] + v[1][2]"),
        ("float3x2", 24, "v[0][0] + v[2][1]"),
        ("Body", 28, "v.position.x + v.velocity.z"),
        ("Corners", 24, "v.at[0].x + v.at[1].z"),
        ("Triangle", 36, "v[0].x + v[2].z"),
        ("Wide[2]", 40, "v[0].first + v[1].rest.w"),
    ],
}
FORMS = [
    ("source.Load<{T}>({at})", "copy.Store({to}, v)"),
    ("source.LoadAligned<{T}>({at})", "copy.StoreAligned({to}, v)"),
    ("source.LoadAligned<{T}>({at}, {size})", "copy.Store<{T}>({to}, v, {size})"),
]
WORD_FORMS = [
    ("source.Load{n}({at})", "copy.Store{n}({to}, v)"),
    ("source.Load{n}Aligned({at})", "copy.Store{n}Aligned({to}, v)"),
    ("source.Load{n}Aligned({at}, {size})", "copy.Store{n}({to}, v, {size})"),
]


def moves_of(group):
    """The load, the store, the bytes, the scalar and what is summed."""
    for type_, size, summed in TYPES[group]:
        dtype = {"h": np.float16, "d": np.float64}.get(type_[0], np.float32)
        for load, store in FORMS:
            yield load.replace("{T}", type_), store.replace("{T}", type_), size, dtype, summed
    for n in (2, 3, 4) if group == "words" else ():
        for load, store in [*WORD_FORMS, *[("LOAD3(source, {at})", "copy.Store3({to}, v)")] * (n == 3)]:
            summed = f"asfloat(v.x) + asfloat(v[{n - 1}])"
            yield load.replace("{n}", str(n)), store.replace("{n}", str(n)), 4 * n, np.float32, summed


@pytest.mark.parametrize("zero", ["0", "zero"], ids=["constant", "run_time"])
@pytest.mark.parametrize("group", TYPES)
def test_loads_and_stores(build, driver_name, group, zero):
    skip_if_absent(driver_name, "half" if group == "narrow" else "float")
    moves, lines, sums = list(moves_of(group)), [], []
    given, expected = np.zeros((2, 256 * len(moves)), np.uint8)
    expected[:] = 0xEE
    for number, (load, store, size, dtype, summed) in enumerate(moves):
        at, to = ((256 * number // size + step) * size for step in (1, 3))
        values = (np.arange(size // np.dtype(dtype).itemsize) + number + 1).astype(dtype)
        given[at : at + size] = expected[to : to + size] = values.view(np.uint8)
        sums.append(values[0] + values[-1])
        load, store = (each.format(at=f"{zero} + {at}", to=f"{zero} + {to}", size=size) for each in (load, store))
        lines.append(f"{{ let v = {load}; sums[{number}] = float({summed}); {store}; }}")
    source = DECLARATIONS + "RWStructuredBuffer<float> sums;\n[numthreads(1, 1, 1)] void move(uniform uint zero)\n"
    bundle = compiled(
        build, source + "{\n" + "\n".join(lines) + "\n}", "move: {groups: {x: 1}}", limits={"storage_buffers": 16}
    )
    copy, seen = bundle.device.tensor(np.full(len(given) // 4, 0xEEEEEEEE, np.uint32)), bundle.device.zeros(len(moves))
    bundle.move(source=bundle.device.tensor(given.view(np.uint32)), copy=copy, sums=seen, zero=0)
    assert_array_equal(seen.numpy(), sums)
    assert_array_equal(copy.numpy().view(np.uint8), expected)


def test_a_bool_takes_a_word(build):
    source = """
    struct Flagged { bool is_on; uint count; };
    [numthreads(1, 1, 1)] void flip(RWByteAddressBuffer bytes)
    {
        Flagged flagged = bytes.Load<Flagged>(4);
        flagged.is_on = !flagged.is_on;
        bytes.Store(12, flagged);
    }
    """
    k = compiled(build, source, "flip: {groups: {x: 1}}")
    words = k.device.tensor(np.uint32([9, 0x100, 5, 0xEEEEEEEE, 0, 9]))
    k.flip(bytes=words)
    assert_array_equal(words.numpy(), [9, 0x100, 5, 0, 5, 9])
