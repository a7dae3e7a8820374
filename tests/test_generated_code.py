"""No name that a source declares, overloads or defines as a macro changes what the generated code does."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

# Each of these would change a load, a store or an index if generated code could reach it.
TRAPS = "\n".join(
    [
        "int clamp(int a, int b, int c) { return 7; }  uint clamp(uint a, uint b, uint c) { return 7; }",
        "float max(float a, float b) { return 7; }  uint min(uint a, uint b) { return 7; }",
        "uint select(bool c, uint a, uint b) { return 7; }",
        "bool and(bool a, bool b) { return false; }  bool or(bool a, bool b) { return false; }",
        "float asfloat(uint x) { return 7; }  int asint(uint x) { return 7; }",
        "uint asuint(float x) { return 7; }  uint asuint(int x) { return 7; }",
        "void GroupMemoryBarrierWithGroupSync() {}",
        *(f"uint operator{sign}(uint a, int b) {{ return 7; }}" for sign in ("+", "*", "&", "|", "<<", ">>")),
        *(f"bool operator{sign}(uint a, int b) {{ return false; }}" for sign in ("<", ">", "==", "!=", ">=")),
        "uint3 operator*(uint3 a, uint3 b) { return 7; }  uint3 operator+(uint3 a, uint3 b) { return 7; }",
        "struct Array { int a; };  struct DifferentialPair { int a; };  struct ConstantBuffer { int a; };",
        "typedef float uint2;  typedef float uint4;  typedef float int4;  typedef int uint64_t;",
        "T reinterpret<T, U>(U x) { T unset; return unset; }",
    ]
)
KERNELS_SOURCE = """
enum Mode { Off, On }
struct Item { float3 v; bool is_set; Mode mode; float more[2]; }
void limit(int x, out int y) { y = x; }
float copy(float x) { return x; }
void items(uint i : SV_DispatchThreadID, Tensor<Item, 1> x, WTensor<Item, 1> y, Item first) { y[i] = i == 0u ? first : x[i]; }
void flip(int2 at : SV_DispatchThreadID, Tensor<float4, 2> x, WTensor<float4, 2> y) { y[at] = x[at.yx]; }
void tally(uint i : SV_DispatchThreadID, Tensor<int, 0> count, AtomicTensor<float, 1> sums) { sums.add(0, 1.5); sums.max(1, float(i)); }
void texels(uint i : SV_DispatchThreadID, TextureTensor<float, 1> x, RWTextureTensor<float, 1> y) { y[i] = x[i]; }
[Differentiable] float product(float a, float x) { return a * x; }
"""
KERNELS = """
limit: {map: x, args: {y: {storage: uint8}}}
copy: {map: x, args: {x: {storage: unorm8}, out: {storage: snorm16}}}
items: {grid: y}
flip: {grid: y}
tally: {grid: {x: count, max: 1000}}
texels: {grid: y}
product: {map: x, differentiable: true}
"""
MACROS = "uint const let var return AotcUint32 aotc_lane aotc_p aotc_input_count aotc_address".split()


@pytest.mark.every_driver
@pytest.mark.parametrize("place", ["source", "import", "macros"])
def test_a_source_cannot_change_loads_stores_or_indices(build, place):
    if place == "macros":
        source = KERNELS_SOURCE + "".join(f"#define {name} 7\n" for name in MACROS)
        demo = build(source, KERNELS, head="defines: {export: 7, static: 7, aotc_output_count: 7, aotc_word: 7}\n")
    else:
        source = KERNELS_SOURCE + (TRAPS if place == "source" else "import traps;")
        demo = build(source, KERNELS, files={"traps.slang": TRAPS})
    k, dev = demo.k, demo.dev

    y = np.zeros(4, np.uint8)
    k.limit(np.int32([-5, 5, 200, 300]), y)
    assert y.tolist() == [0, 5, 200, 255]
    assert k.copy(np.uint8([0, 51, 255])).numpy().tolist() == [0, round(0.2 * 32767), 32767]

    items = np.array([([n, 2, 3], n % 2, n % 2, [n, 5]) for n in range(200)], demo.module.Item)
    copied = np.zeros_like(items)
    k.items(items, copied, items[7])
    assert_array_equal(copied, np.concatenate([items[7:8], items[1:]]))

    image = np.arange(20 * 20 * 4, dtype=np.float32).reshape(20, 20, 4)
    flipped = np.zeros_like(image)
    k.flip(image, flipped)
    assert_array_equal(flipped, image.transpose(1, 0, 2))

    sums = np.zeros(2, np.float32)
    k.tally(dev.tensor(np.int32(300)), sums)
    assert sums.tolist() == [450, 299]

    target = dev.empty_texture_tensor((80,))
    k.texels(dev.texture_tensor(image[0].ravel()), target)
    assert_array_equal(target.numpy(), image[0].ravel())

    x, da, dx = dev.tensor(np.float32([1, 2, 3])), dev.zeros(()), dev.zeros(3)
    k.product_bwd((2, da), (x, dx), out=(None, x))
    assert_allclose([da.numpy(), *dx.numpy()], [14, 2, 4, 6])


@pytest.mark.vulkan_only
@pytest.mark.parametrize("place", ["k.slang", "other.slang"])
def test_the_names_of_generated_code_are_reserved(build, place):
    own = "namespace inner { uint aotc_word(AotcAddress at, uint offset) { return 7; } }\n"
    source = "import other;\n" + own * (place == "k.slang") + "float copy(float x) { return x; }"
    [error] = build.errors(
        source, "copy: {map: x}", files={"other.slang": "import aotc;\n\n" + own * (place != "k.slang")}
    )
    assert error.startswith(f"{place}:3:") and "rename 'aotc_word'" in error


KEYWORDS = """bwd_diff const else export extern false for fwd_diff if import is let return static struct true uniform var void
__intrinsic_asm SV_DispatchThreadID SV_GroupID SV_GroupThreadID SV_GroupIndex ForceInline constant_id format numthreads shader vk"""


@pytest.mark.vulkan_only
def test_generated_code_has_no_operator_and_no_name_of_slangs(build, monkeypatch, request):
    """This holds for overloads that nobody has thought of too."""
    if request.config.getoption("prebuilt"):
        pytest.skip("it needs the compiler")
    from aotc import codegen

    generate, sources = codegen.generate_source, []
    monkeypatch.setattr(codegen, "generate_source", lambda *given: sources.append(generate(*given)) or sources[-1])
    build(KERNELS_SOURCE + "// anew", KERNELS)
    assert len(sources) >= 2 * 9
    for source, _ in sources:
        source = re.sub(r"\w*Tensor<.*> (?=aotc_)", "", source)  # a wrong type here does not compile
        source = re.sub(r'"[^"]*"|\.\w+', "", source)
        names = {name for name in re.findall(r"\b[A-Za-z_]\w*", source) if not name.lower().startswith("aotc")}
        assert names <= {*KEYWORDS.split(), *re.findall(r"(\w+): \{[mg]", KERNELS), "Item", "Mode"}
        assert not re.search(r"[-+*/%&|^~!]|==| [<>]", source)
