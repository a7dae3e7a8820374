"""Profiles: reading them, failing the build by them, and holding a device to them."""

import json
import os
import re
import subprocess
from pathlib import Path

import aotc_runtime as rt
import generate
import numpy as np
import pytest
from support import AOTC, PHONE, ROOT, refused, run, write_project

from aotc.formats import FORMATS
from aotc.profiles import vulkan
from aotc.profiles.needs import needed_limits

pytestmark = pytest.mark.vulkan_only

SOURCE = """
void add(uint i : SV_DispatchThreadID, Tensor<float, 1> a, RWTensor<float, 1> out) { out[i] = a[i] + 1; }
void five(uint i : SV_DispatchThreadID, Tensor<float, 1> a, Tensor<float, 1> b, Tensor<float, 1> c, Tensor<float, 1> d, RWTensor<float, 1> out) { out[i] = a[i] + b[i] + c[i] + d[i]; }
void square<T : __BuiltinArithmeticType>(uint i : SV_DispatchThreadID, RWTensor<T, 1> x) { x[i] = x[i] * x[i]; }
void wave(uint i : SV_DispatchThreadID, RWTensor<float, 1> x) { x[i] = WaveActiveSum(x[i]); }
groupshared float tile[5000];
void big(uint i : SV_GroupThreadID, RWTensor<float, 1> x) { tile[i * 70] = x[i]; GroupMemoryBarrierWithGroupSync(); x[i] = tile[(63 - i) * 70]; }
void paint(uint2 at : SV_DispatchThreadID, RWTexture2D<float> dst) { dst[at] = 1; }
void pairs(uint2 at : SV_DispatchThreadID, RWTexture2D<float2> dst) { dst[at] = float2(at); }
void fill(uint3 at : SV_DispatchThreadID, RWTexture3D<float4> dst) { dst[at] = 1; }
void sample(Texture2D<float4> src, SamplerState smooth, WTensor<float, 1> out) { out[0] = src.SampleLevel(smooth, float2(0.5), 0).x; }
void gather(Texture2D<uint4> src, SamplerState smooth, WTensor<uint, 1> out) { out[0] = src.Gather(smooth, float2(0.5)).x; }
void table(uint i : SV_DispatchThreadID, float values[400], RWTensor<float, 1> x) { x[i] = values[i]; }
[Differentiable] float mix(float a, float b, float c) { return a * b + c; }
"""


def head(profile):
    return f"targets: {{spirv: {{profile: {json.dumps(str(profile))}}}}}\n"


def block(features=None, limits=None, formats=None, **properties):
    return {
        "features": features or {},
        "properties": {"VkPhysicalDeviceProperties": {"limits": limits or {}}, **properties},
        "formats": formats or {},
    }


def document(name="VP_TEST_phone", order=None, parents=(), **blocks):
    profile = {"version": 1, "api-version": "1.1.128", "capabilities": order or list(blocks), "profiles": list(parents)}
    return {"capabilities": blocks, "profiles": {name: profile}}


@pytest.fixture
def read(tmp_path):
    def read(content, suffix="", files=None):
        (tmp_path / "phone.json").write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return vulkan.find_profile(f"phone.json{suffix}", tmp_path, files)

    return read


def test_the_cpp_profiles_are_current():
    for path, text in generate.runtime_profiles().items():
        assert (ROOT / path).read_text() == text, f"{path} is stale; run `make generated`"


def test_an_export_of_this_device_reads_as_the_runtime_sees_the_device(tmp_path):
    run("vulkaninfo", "--json", cwd=tmp_path, env=os.environ | {"VK_INSTANCE_LAYERS": ""})
    (exported,) = tmp_path.glob("*.json")
    profile, dev = vulkan.find_profile(exported.name, tmp_path), rt.Device("vulkan", index=0)
    assert set(profile.features) == set(dev.features)
    assert profile.limits | {"offset_alignment": max(profile.limits["offset_alignment"], 4)} == dev.limits
    assert "r32f" in profile.linear_formats
    assert set(profile.writable_formats) == set(FORMATS)
    assert rt.Device("vulkan", index=0, profile=exported).limits == dev.limits


def test_the_khronos_roadmap_profile():
    path = next(Path("/usr/share/vulkan/registry/profiles").glob("VP_KHR_roadmap*.json"))
    profile = vulkan.find_profile(f"{path}#VP_KHR_roadmap_2022", ROOT)
    assert (profile.limits["threads_per_group"], profile.limits["texture_2d"]) == (256, 8192)
    assert {"subgroupArithmetic", "subgroupShuffleRelative", "subgroupQuad"} <= set(profile.features)
    assert "shaderFloat64" not in profile.features


def test_what_is_not_stated_is_the_least_that_vulkan_allows(read):
    assert vars(read(document(only=block()))) == vars(vulkan.BUILT_IN["vulkan-1.1"]) | {"name": "VP_TEST_phone"}


@pytest.mark.parametrize("struct", ["Vulkan12Features", "ShaderFloat16Int8Features", "Float16Int8FeaturesKHR"])
def test_every_alias_of_a_struct(read, struct):
    profile = read(document(only=block({f"VkPhysicalDevice{struct}": {"shaderFloat16": True, "shaderInt8": False}})))
    assert profile.features == ["robustBufferAccess", "shaderFloat16", "subgroupBasic"]


def test_blocks_add_up_and_alternatives_promise_what_they_share(read):
    def vendor(features, **limits):
        return block({"VkPhysicalDeviceFeatures": dict.fromkeys(features, True)}, limits)

    profile = read(
        document(
            order=["base", ["mali", "adreno"]],
            base=vendor(["shaderInt16"], maxComputeWorkGroupInvocations=256, maxComputeWorkGroupSize=[256, 128, 64]),
            mali=vendor(["shaderInt64", "shaderFloat64"], maxComputeWorkGroupInvocations=384, maxImageDimension2D=8192, minStorageBufferOffsetAlignment=16),
            adreno=vendor(["shaderInt64"], maxComputeWorkGroupInvocations=1024, minStorageBufferOffsetAlignment="64"),
            unused=vendor(["shaderImageGatherExtended"]),
        )
    )  # fmt: skip
    assert profile.features == ["robustBufferAccess", "shaderInt16", "shaderInt64", "subgroupBasic"]
    expected = {"threads_per_group": 384, "workgroup_x": 256, "texture_2d": 4096, "offset_alignment": 64}
    assert profile.limits.items() >= expected.items()


def test_parents_in_the_file_beside_it_and_built_in(read, tmp_path):
    beside = document("VP_older", parents=["VP_ANDROID_baseline_2022"], a=block(limits={"maxImageDimension1D": 5000}))
    (tmp_path / "VP_older.json").write_text(json.dumps(beside))
    both = document("VP_old", parents=["VP_older"], b=block(limits={"maxImageDimension2D": 6000}))
    newest = document("VP_new", parents=["VP_old"], c=block(limits={"maxComputeSharedMemorySize": 32768}))
    both, files = {key: both[key] | newest[key] for key in both}, []
    profile = read(both, files=files)
    assert (profile.name, profile.features) == ("VP_new", ["robustBufferAccess", "shaderInt16", "subgroupBasic"])
    assert [profile.limits[f"texture_{rank}d"] for rank in (1, 2, 3)] == [5000, 6000, 512]
    assert files == [tmp_path / "phone.json", tmp_path / "VP_older.json"]
    assert (profile.limits["shared_memory"], read(both, "#VP_old").limits["shared_memory"]) == (32768, 16384)


def test_formats_and_subgroups_in_each_spelling(read):
    formats = {
        "VK_FORMAT_R8_UNORM": {"VkFormatProperties": {"optimalTilingFeatures": ["VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT"]}},
        "VK_FORMAT_R16_SFLOAT": {"VkFormatProperties": {"linearTilingFeatures": ["VK_FORMAT_FEATURE_STORAGE_IMAGE_BIT"]}},
        "VK_FORMAT_R32_SFLOAT": {"VkFormatProperties3KHR": {"optimalTilingFeatures": ["VK_FORMAT_FEATURE_2_SAMPLED_IMAGE_FILTER_LINEAR_BIT_KHR"]}},
        "VK_FORMAT_R8G8_SINT": {"VkFormatProperties": {"optimalTilingFeatures": 3}},
        "VK_FORMAT_R8G8_UINT": [],
    }  # fmt: skip
    subgroups = {
        "VkPhysicalDeviceVulkan11Properties": {"subgroupSupportedOperations": ["VK_SUBGROUP_FEATURE_SHUFFLE_RELATIVE_BIT"]},
        "VkPhysicalDeviceSubgroupProperties": {"supportedOperations": 5},
    }  # fmt: skip
    profile, least = read(document(only=block(formats=formats, **subgroups))), vulkan.BUILT_IN["vulkan-1.1"]
    assert set(profile.writable_formats) - set(least.writable_formats) == {"r8", "rg8i"}
    assert set(profile.linear_formats) - set(least.linear_formats) == {"r32f"}
    assert profile.features == ["robustBufferAccess", "subgroupArithmetic", "subgroupBasic", "subgroupShuffleRelative"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_people_save_it(read, encoding):
    content = document(only=block(limits={"maxImageDimension3D": 999})) | {"comment": "Adreno™"}
    saved = json.dumps(content, indent=1, ensure_ascii=False).replace("\n", "\r\n").encode(encoding)
    assert read(saved) == read(content)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "not JSON"),
        (b"\x89PNG\0\xff", "not JSON"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * (17 << 20), "up to 16 MiB"),
        ([1], "no Vulkan Profiles file"),
        ({"VkPhysicalDeviceProperties": {}}, "vulkaninfo --json"),
        ({"capabilities": 3, "profiles": {"a": {}}}, "`capabilities` must be an object"),
        (document(order=["gone"], a=block()), "'gone', which the file does not define"),
        (document(order=[3], a=block()), "a list of names"),
        (document(parents=["../VP_x"], a=block()), "requires the profile '../VP_x'"),
        (document("VP_a", parents=["VP_a"], a=block()), "requires itself"),
        (document(a=block(limits={"maxComputeSharedMemorySize": -1})), "maxComputeSharedMemorySize` must be a whole"),
        (document(a=block(limits={"maxImageDimension2D": {}})), "maxImageDimension2D` must be a whole"),
        (document(a=block(limits={"maxComputeWorkGroupSize": 128})), "three numbers"),
        (document(a=block(limits={"minStorageBufferOffsetAlignment": 48})), "a power of two"),
        (document(a=block({"VkPhysicalDeviceFeatures": {"shaderInt64": "false"}})), "true or false"),
        ({"capabilities": {"a": {}}, "profiles": {"A": {}, "B": {}}}, "phone.json#A"),
        ({"capabilities": {"a": {}}, "profiles": {"A": {"api-version": "1.0.68"}}}, "need Vulkan 1.1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_junk_is_refused(read, content, words):
    with pytest.raises(vulkan.ProfileError, match=re.escape(words)) as caught:
        read(content)
    assert "phone.json: " in str(caught.value)


def test_each_excess_fails_the_build_with_its_fix(build):
    kernels = """
    add: {grid: out}
    wide: {function: add, grid: out, workgroup: {x: 256}}
    five: {grid: out}
    square: {grid: x, template_args: {T: [float, int16_t, half, double, int64_t]}}
    wave: {groups: 1, workgroup: 64}
    big: {groups: 1, workgroup: 64}
    paint: {grid: dst, args: {dst: {format: [r32f, r8]}}}
    pairs: {grid: dst}
    gather: {grid: 1}
    fill: {grid: dst, args: {dst: {format: rgba8, shape: [600, 4, 4]}}}
    huge: {function: add, grid: out, args: {out: {shape: [40000000]}}}
    mix: {map: [a, b, c], differentiable: bwd}
    """
    expected = [
        ("5: error: kernel 'wide'", "threads_per_group (maxComputeWorkGroupInvocations) of 256", "promises 128", "`workgroup:`", "`profile: android-2025`"),
        ("kernel 'wide'", "workgroup_x"),
        ("kernel 'five'", "storage_buffers", "of 5, and android-2022 promises 4", "tensor of structs"),
        ("kernel 'square' (T=half)", "shaderFloat16", "`storage: half`"),
        ("kernel 'square' (T=double)", "shaderFloat64", "use float"),
        ("kernel 'square' (T=int64_t)", "shaderInt64", "32-bit"),
        ("kernel 'wave'", "subgroupArithmetic", "groupshared"),
        ("kernel 'big'", "shared_memory", "20000", "16384"),
        ("kernel 'paint' (dst_format=r8)", "'dst' as r8", "choose from r32f"),
        ("kernel 'gather'", "linear filtering of 'src'", "`filter: nearest`"),
        ("kernel 'fill'", "texture_3d", "600", "512"),
        ("kernel 'huge'", "buffer_range", "160000000"),
        ("kernel 'mix_bwd'", "storage_buffers", "each tensor and gradient"),
    ]  # fmt: skip
    errors = build.errors(SOURCE, kernels, head=head("android-2022"))
    assert [words for words in expected if not any(all(word in each for word in words) for each in errors)] == []
    assert len(errors) == len(expected), errors


def test_a_file_beside_the_spec_is_believed_even_below_vulkans_least(build):
    limits = {"maxUniformBufferRange": 1024, "maxPushConstantsSize": 16, "maxPerStageDescriptorSamplers": 0}
    files = {"old phones/a.json": json.dumps(document(only=block(limits=limits)))}
    kernels = "table: {grid: x}\nadd: {grid: out}\nsample: {grid: 1}"
    errors = "\n".join(build.errors(SOURCE, kernels, head=head("old phones/a.json"), files=files))
    for kernel, limit in [("table", "uniform_range"), ("add", "push_constants"), ("sample", "samplers")]:
        assert re.search(f"kernel '{kernel}': it needs {limit} .* VP_TEST_phone promises", errors), errors


@pytest.mark.parametrize(
    ("profile", "words"), [("android-2023", "choose from vulkan-1.1"), ("gone.json", "cannot read")]
)
def test_a_profile_that_is_not_there_is_one_error_on_its_line(build, profile, words):
    (error,) = build.errors(SOURCE, "add: {grid: out}\nfive: {grid: out}", head=head(profile))
    assert error.startswith("kernels.yaml:2: ") and words in error and profile in error
    with refused(profile, words, code="invalid_argument"):
        rt.Device("vulkan", profile=profile)


def test_the_cache_and_the_depfile_know_every_file_of_a_profile(tmp_path):
    def older(threads):
        return json.dumps(document("VP_older", a=block(limits={"maxComputeWorkGroupInvocations": threads})))

    files = {"phone.json": json.dumps(document(parents=["VP_older"], a=block())), "VP_older.json": older(128)}
    write_project(tmp_path, SOURCE, "add: {grid: out}", head=head("phone.json#VP_TEST_phone"), files=files)
    command = [AOTC, "build", "--cache-dir", "cache", "--depfile", "deps"]
    run(*command, cwd=tmp_path)
    assert all(name in (tmp_path / "deps").read_text() for name in files)
    (tmp_path / "VP_older.json").write_text(older(64))
    assert "promises 64" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr


@pytest.fixture(scope="module")
def mixed(build):
    kernels = """
    add: {grid: out}
    pairs: {grid: dst}
    sample: {grid: 1}
    square: {grid: x, template_args: {T: int16_t}}
    five: {grid: out, targets: {spirv: {profile: android-2025}}}
    paint: {grid: dst, args: {dst: {format: r8}}, targets: {spirv: {profile: android-2025}}}
    wave: {groups: 1, workgroup: 64, targets: {spirv: {profile: wave.json}}}
    """
    subgroups = {"supportedOperations": ["VK_SUBGROUP_FEATURE_ARITHMETIC_BIT"]}
    files = {"wave.json": json.dumps(document(only=block(VkPhysicalDeviceSubgroupProperties=subgroups)))}
    return build(SOURCE, kernels, head=head("android-2022"), files=files)


def test_the_manifest_records_the_profiles(mixed):
    assert mixed.manifest["profile"]["name"] == "android-2022"
    assert mixed.manifest["profile"]["limits"].items() >= PHONE.items()
    own = {each["name"]: each["profile"] for each in mixed.manifest["kernels"] if each["profile"] != "android-2022"}
    assert rt.Device(profile=mixed.module.PROFILE).limits == rt.Device(profile="android-2022").limits
    assert own == {"five": "android-2025", "paint": "android-2025", "wave": "VP_TEST_phone"}


@pytest.mark.parametrize(
    ("profile", "supported"),
    [
        ("vulkan-1.1", "add pairs sample"),
        ("android-2022", "add pairs sample square"),
        ("android-2025", "add pairs sample square five paint"),
        (None, "add pairs sample square five paint wave"),
    ],
)
def test_a_held_device_runs_what_the_build_would_pass(mixed, profile, supported):
    k = mixed.module.load(rt.Device("vulkan", profile=profile))
    assert [each["name"] for each in mixed.manifest["kernels"] if k.supports(each["name"])] == supported.split()
    image = k.device.empty_texture((1, 2), "rg32f")
    k.pairs(image)
    assert image.numpy().tolist() == [[[0, 0], [1, 0]]]


@pytest.mark.parametrize("limit", ["push_constants", "resources", "uniform_buffers", "uniform_range"])
def test_the_runtime_counts_as_the_compiler_does(build, limit):
    bundle = build(SOURCE, "add: {grid: out}\ntable: {grid: x}", head=head("vulkan-1.1"))
    for kernel in bundle.compilation.manifest.kernels:
        if needed := needed_limits(kernel.variants[0], {}).get(limit):
            assert [bundle.load(limits={limit: most}).supports(kernel.name) for most in (needed - 1, needed)] == [
                False,
                True,
            ]
            return
    pytest.fail("neither kernel needs any")


def test_a_held_device_has_the_phones_limits_and_formats(mixed):
    dev = rt.Device(profile="android-2022", limits={"texture_2d": 100, "storage_buffers": 9})
    k, x = mixed.module.load(dev), np.ones(3, np.float32)
    assert dev.backend == "vulkan" and dev.features == ["shaderInt16", "subgroupBasic", "robustBufferAccess"]
    assert dev.limits.items() >= (PHONE | {"texture_2d": 100}).items()
    with refused("five", "storage_buffers of 5", "held to android-2022", code="unsupported"):
        k.five(x, x, x, x, x.copy())
    with refused("texture_3d", "512"):
        dev.empty_texture((513, 1, 1), "rgba8")
    with refused("cannot write r8"):
        k.paint(dev.empty_texture((1, 1), "r8"))
    out = np.zeros(1, np.float32)
    with refused("no linear filtering for rgba32f"):
        k.sample(dev.empty_texture((1, 1), "rgba32f"), out)
    k.sample(dev.texture(np.float16([[[1] * 4, [2] * 4]]), "rgba16f"), out)
    assert out == 1.5
    with refused("a profile needs a Vulkan device"):
        rt.Device("cuda", profile="android-2022")
    with refused("profile: expected a name"):
        rt.Device(profile=2022)
