"""Conversions, packing, narrow storage and the functions of whole vectors, against numpy."""

import math

import numpy as np
import pytest
from builtin_meanings import FLOATS, IS_THOROUGH, SCALARS, compiled, converted, edge_values, skip_if_absent
from numpy.testing import assert_allclose, assert_array_equal

pytestmark = [pytest.mark.every_driver, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

# Around half's largest number, ties between two halves, and its subnormals.
NEAR_HALVES = [65504, 65519, 65520, 1e5, 1e30, math.inf, 2049, 2051, 2049.5, 0.1, 1 + 2**-11, 2**-14, 0, math.nan]
NEAR_HALVES = np.array([*NEAR_HALVES, *(-each for each in NEAR_HALVES)], np.float32)


@pytest.mark.parametrize("given", SCALARS if IS_THOROUGH else [*FLOATS, "uint64_t"])
def test_every_conversion(build, driver_name, given):
    """Each is made of a scalar and of a vector, and stored as bits so that one tensor takes them all."""
    skip_if_absent(driver_name, given)
    wanted = ["float", "int", "uint"] if driver_name == "swiftshader" else list(SCALARS)
    wide = {"half": "double", "float": "float", "double": "double"} | {"int64_t": "int64_t", "uint64_t": "uint64_t"}
    held = [wide.get(each, "uint" if each[0] == "u" else "int") for each in wanted]
    stores = [
        f"results.Store<{kept}>((({row} * 2 + {form}) * count + i) * 8, {kept}({value}));"
        for row, (each, kept) in enumerate(zip(wanted, held))
        for form, value in enumerate([f"{each}(values[i])", f"vector<{each}, 2>(pair).y"])
    ]
    source = f"""
    [numthreads(1, 1, 1)]
    void convert(uint i : SV_DispatchThreadID, StructuredBuffer<{given}> values, RWByteAddressBuffer results, uniform uint count)
    {{
        let pair = vector<{given}, 2>(values[0], values[i]);
        {" ".join(stores)}
    }}"""
    values = np.resize(
        np.concatenate([edge_values(given), NEAR_HALVES.astype(FLOATS[given])])
        if given in FLOATS
        else edge_values(given),
        96,
    )
    k = compiled(build, source, "convert: {groups: {x: 96}}")
    results = k.device.zeros(len(wanted) * 2 * len(values) * 2, np.uint32)
    k.convert(values=k.device.tensor(values), results=results, count=len(values))
    for each, kept, got in zip(wanted, held, results.numpy().reshape(len(wanted), 2, -1)):
        got = got.view(SCALARS[kept])[:, :: 8 // np.dtype(SCALARS[kept]).itemsize]
        expected = np.array([converted(value, each) for value in values.tolist()], SCALARS[each]).astype(got.dtype)
        if each in FLOATS:  # it may round either way
            limits = np.finfo(FLOATS[each])
            assert_allclose(got, [expected] * 2, float(limits.eps), float(limits.tiny), err_msg=f"{given} to {each}")
        else:
            assert_array_equal(got, [expected] * 2, err_msg=f"{given} to {each}")


@pytest.fixture(scope="module")
def k(build):
    source = """
    float same(float x) { return x; }
    int2x2 whole(float2x2 m) { return int2x2(m); }
    uint bounded(float x) { return uint(saturate(x) * 255 + 0.5); }
    void pack(float4 v, out uint halves, out uint4 normalised)
    {
        halves = packHalf2x16(v.xy);
        normalised = uint4(packUnorm4x8(v), packSnorm4x8(v), packUnorm2x16(v.xy), packSnorm2x16(v.xy));
    }
    void unpack(uint word, out float2 halves, out float4 unorm8, out float4 snorm8, out float4 wide)
    {
        halves = unpackHalf2x16ToFloat(word);
        unorm8 = unpackUnorm4x8ToFloat(word);
        snorm8 = unpackSnorm4x8ToFloat(word);
        wide = float4(unpackUnorm2x16ToFloat(word), unpackSnorm2x16ToFloat(word));
    }
    void geometry(float3 a, float3 b, out float3 sizes, out float3 unit, out float3 across, out float3 reflected, out float3 facing)
    {
        sizes = float3(length(a), distance(a, b), dot(a, b));
        unit = normalize(a);
        across = cross(a, b);
        reflected = reflect(a, b);
        facing = faceforward(a, b, a);
    }
    float3 scalar_geometry(float x) { return float3(length(x), distance(x, -x), normalize(x)); }
    float remainder(float x, float y) { return fmod(x, y); }
    """
    kernels = """
    same: {map: x, args: {out: {storage: half}}}
    whole: {map: m}
    bounded: {map: x}
    pack: {map: v}
    unpack: {map: word}
    geometry: {map: [a, b]}
    scalar_geometry: {map: x}
    remainder: {map: [x, y]}
    """
    return compiled(build, source, kernels, limits={"storage_buffers": 8})


def run(kernel, device, inputs, *outputs):
    """Each output is a dtype and the shape of an element."""
    tensors = [device.zeros((len(inputs[0]), *shape), dtype) for dtype, *shape in outputs]
    kernel(*map(device.tensor, inputs), *tensors)
    return [each.numpy() for each in tensors]


def test_half_storage_overflows_to_infinity(k):
    assert_array_equal(k.same(k.device.tensor(NEAR_HALVES)).numpy(), NEAR_HALVES.astype(np.float16), strict=True)


def test_a_matrix_saturates(k):
    values = np.resize(edge_values("float"), (13, 2, 2))
    expected = [converted(each, "int") for each in values.ravel().tolist()]
    assert_array_equal(k.whole(k.device.tensor(values)).numpy().ravel(), expected)


def test_a_conversion_that_is_known_to_be_in_range(k):
    values = edge_values("float")
    assert_array_equal(
        k.bounded(k.device.tensor(values)).numpy(), np.floor(np.nan_to_num(values).clip(0, 1) * 255 + 0.5)
    )


def test_packing(k):
    values = np.concatenate([NEAR_HALVES, np.float32([0.3, -0.3, 0.9, -0.9, 1, -1, 1e-3, 0.6])])
    vectors = np.stack([np.roll(values, shift) for shift in range(4)], axis=1)
    halves, normalised = run(k.pack, k.device, [vectors], (np.uint32,), (np.uint32, 4))
    assert_array_equal(halves.view(np.float16).reshape(-1, 2), vectors[:, :2].astype(np.float16))
    for packed, dtype in zip(normalised.T, (np.uint8, np.int8, np.uint16, np.int16)):
        got, limits = packed.copy().view(dtype).reshape(len(vectors), -1), np.iinfo(dtype)
        lowest = max(limits.min, -1)
        assert_array_equal(got, np.rint(np.fmin(np.fmax(vectors, lowest), 1) * limits.max)[:, : got.shape[1]])


def test_the_bits_of_halves(build, driver_name):
    skip_if_absent(driver_name, "half")
    source = """
    uint2 bits(float x, uint by) { return uint2(f32tof16(x) << by, (f32tof16(x) << 16) >> 16); }
    float back(uint bits) { return f16tof32(bits); }
    """
    k = compiled(build, source, "bits: {map: x}\nback: {map: bits}")
    halves = NEAR_HALVES[~np.isnan(NEAR_HALVES)].astype(np.float16)
    words = halves.view(np.uint16).astype(np.uint32)
    assert_array_equal(k.bits(k.device.tensor(NEAR_HALVES[~np.isnan(NEAR_HALVES)]), 16).numpy().T, [words << 16, words])
    assert_array_equal(k.back(k.device.tensor(words | 0xABCD0000)).numpy(), halves)


def test_unpacking(k):
    words = np.uint32([0, 0xFFFFFFFF, 0x80008000, 0x80808080, 0x7F7F7F7F, 0x7C00FC00, 0x3C007BFF, 0x12345678])
    halves, unorm8, snorm8, wide = run(k.unpack, k.device, [words], (np.float32, 2), *[(np.float32, 4)] * 3)
    assert_array_equal(halves.ravel(), words.view(np.float16))
    for got, dtype in ((unorm8, np.uint8), (snorm8, np.int8), (wide[:, :2], np.uint16), (wide[:, 2:], np.int16)):
        assert_allclose(got.ravel(), np.maximum(words.view(dtype) / np.iinfo(dtype).max, -1), rtol=1e-6)


def test_functions_of_whole_vectors(k):
    vectors = np.float32([[0, 0, 0], [3, 0, -4], [1, 2, 2], [-1, 0, 0], [0, math.nan, 1], [2**-40, 0, 0]])
    a, b = np.repeat(vectors, len(vectors), axis=0), np.tile(vectors, (len(vectors), 1))
    got = run(k.geometry, k.device, [a, b], *[(np.float32, 3)] * 5)
    dot, length = (a * b).sum(axis=1, keepdims=True), np.linalg.norm(a, axis=1, keepdims=True)
    sizes = np.hstack([length, np.linalg.norm(a - b, axis=1, keepdims=True), dot])
    for each, expected in zip(got, (sizes, a / length, np.cross(a, b), a - 2 * dot * b, np.where(dot < 0, a, -a))):
        assert_allclose(each, expected, rtol=1e-6)


def test_the_length_of_a_scalar_does_not_overflow(k):
    x = np.float32([-1e30, 1e-30, 3])
    assert_allclose(k.scalar_geometry(k.device.tensor(x)).numpy().T, [abs(x), 2 * abs(x), np.sign(x)], rtol=1e-6)


def test_fmod_is_exact_for_any_two_floats(k):
    random = np.random.default_rng(0)
    x, y = np.float32(random.uniform(1, 2, (2, 20000)) * 2.0 ** random.integers(-100, 128, (2, 20000)))
    x[:5000] = y[:5000] * random.integers(1, 1000, 5000)  # where a rounded quotient is whole
    assert_array_equal(k.remainder(k.device.tensor(x), k.device.tensor(y)).numpy(), np.fmod(x, y))


@pytest.mark.vulkan_only
@pytest.mark.parametrize(("call", "function"), [("sin(x)", "sin"), ("exp10(x)", "exp"), ("pow(x, y)", "pow")])
def test_a_function_that_vulkan_lacks_for_doubles_is_refused_at_its_line(build, driver_name, call, function):
    skip_if_absent(driver_name, "double")
    source = f"double inner(double x, double y)\n{{\n    x += 1;\n    return {call};\n}}\ndouble f(double x) {{ return inner(x, x); }}"
    [error] = build.errors(source, "f: {map: x, targets: [spirv]}")
    assert error.startswith(f"k.slang:5: error: Vulkan has no '{function}' for double")
