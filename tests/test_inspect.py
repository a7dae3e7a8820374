"""`aotc inspect` and `aotc diff`, on bundles that the compiler wrote."""

import json
import re
import shutil
import subprocess
import sys

import pytest
from support import AOTC, ROOT

from aotc import cli

pytestmark = pytest.mark.vulkan_only


@pytest.fixture
def aotc(monkeypatch, capsys):
    """Gives the exit status and both outputs."""

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["aotc", *map(str, arguments)])
        return cli.main(), *capsys.readouterr()

    return command


@pytest.fixture(scope="module")
def particles(build):
    return build.spec(ROOT / "samples/particles/kernels.yaml")


@pytest.fixture
def copy(particles, tmp_path):
    return shutil.copytree(particles.folder, tmp_path / "copy")


def test_inspect_shows_the_bundle(particles):
    done = subprocess.run([AOTC, "inspect", particles.folder], capture_output=True, text=True)
    size = (particles.folder / particles.program("integrate")["file"]).stat().st_size
    for words in (
        "integrate(particles: RWTensor<Particle, 1>, attractor: Attractor, dt: float32)",
        "struct Particle: 28 bytes",
        "16  vel: float32[3]",
        f"spirv {size:,} bytes",
        "shared_memory 256",
        "profile    android-2022",
    ):
        assert words in done.stdout
    assert (done.returncode, done.stderr) == (0, "")


def test_inspect_as_json(aotc, build):
    bundle = build.spec(ROOT / "samples/imaging/kernels.yaml")
    status, out, _ = aotc("inspect", bundle.folder, "--json")
    summary = json.loads(out)
    assert (status, summary["verified"], summary["requirements"]["writable_formats"]) == (0, True, ["rgba16f", "rgba8"])
    blur = next(each for each in summary["kernels"] if each["name"] == "blur")
    assert [each["options"]["RADIUS"] for each in blur["variants"]] == [1, 2, 4]
    assert blur["variants"][0]["shape_rules"] == ["dst.shape[0] = src.shape[0]", "dst.shape[1] = src.shape[1]"]
    on_disk = {path.relative_to(bundle.folder).as_posix(): path.stat().st_size for path in bundle.folder.rglob("*.*")}
    del on_disk["manifest.json"]
    assert {each["path"]: each["size"] for each in summary["files"]} == on_disk


def test_inspect_names_every_altered_and_missing_file(aotc, copy, particles):
    code = copy / particles.program("splat")["file"]
    code.write_bytes(code.read_bytes()[:-1] + b"\1")
    (copy / "sim.hpp").unlink()
    status, out, err = aotc("inspect", copy, "--json")
    assert status == 1 and not json.loads(out)["verified"]
    assert sorted(err.splitlines()) == [
        f"{copy}/sim.hpp: error: it is missing",
        f"{code}: error: its SHA-256 is not the one it was built with",
    ]


def test_inspect_follows_no_link_out_of_the_folder(aotc, copy, tmp_path):
    (copy / "sim.py").symlink_to((copy / "sim.py").rename(tmp_path / "outside.py"))
    status, _, err = aotc("inspect", copy)
    assert status == 2 and "leaves the bundle's folder" in err


def first_variant(manifest):
    return manifest["kernels"][0]["variants"][0]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (b"", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"name": "a web app"}', "not the manifest of an aotc bundle"),
        (lambda m: m.update(format_version=99, later=1), "has format 99"),
        (lambda m: m.pop("kernels"), "`kernels`: Field required"),
        (lambda m: m.pop("files"), "lists no files"),
        (lambda m: m["files"].update({"../outside": ""}), "'../outside' leaves"),
        (lambda m: m["files"].update({"/outside": ""}), "'/outside' leaves"),
        (lambda m: m["files"].update({"a\\..\\..\\b": ""}), "leaves the bundle's folder"),
        (lambda m: first_variant(m)["programs"]["spirv"].update(file="../x.spv"), "'../x.spv' is not among"),
        (lambda m: first_variant(m)["programs"]["spirv"].update(sha256="0" * 64), "with that SHA-256"),
        (lambda m: first_variant(m)["sizes"][0]["terms"][0].update(argument=9), "an argument that is not there"),
        (lambda m: m["structs"].pop(0), "unknown type 'Particle'"),
        (lambda m: m["kernels"][0].update(variants=[]), "has no variant"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_manifest_is_named(aotc, particles, tmp_path, damage, words):
    if callable(damage):
        damage(manifest := json.loads(json.dumps(particles.manifest)))
        damage = json.dumps(manifest).encode()
    (tmp_path / "manifest.json").write_bytes(damage)
    for arguments in (["inspect", tmp_path], ["diff", particles.folder, tmp_path]):
        status, out, err = aotc(*arguments)
        assert (status, out) == (2, "") and err.startswith(f"{tmp_path}/manifest.json: error: ") and words in err


def test_what_is_no_bundle(aotc, tmp_path):
    assert "it has no manifest.json" in aotc("inspect", tmp_path)[2]
    assert "no such folder" in aotc("diff", tmp_path / "gone", tmp_path)[2]


def test_a_bundle_equals_its_manifest(aotc, particles):
    assert aotc("diff", particles.folder / "manifest.json", particles.folder) == (0, "No changes\n", "")


# Each kernel changes in one way. «old|new» marks the place.
SOURCE = """
#define ID uint i : SV_DispatchThreadID
#define T1 RWTensor<float, 1>
struct Moved { «float a; float b;|float b; float a;» };
struct Grown { float a; «|int b;» };
struct Held { «T1|RWTensor<int, 1>» x; };
void structs(ID, RWTensor<Moved, 1> m, RWTensor<Grown, 1> g, Held h) { m[i] = m[0]; g[i] = g[0]; h.x[i] = 1; }
void renamed(ID, T1 x, float «a|b») { x[i] = «a|b»; }
void swapped(ID, T1 x, «float a, float b|float b, float a») { x[i] = a - b; }
void retyped(ID, T1 x, «float|int» a) { x[i] = a; }
void ranked(ID, T1 x, Tensor<float, «1|2»> y) { x[i] = y.shape[0]; }
void writes(ID, T1 x, «Tensor|RWTensor»<float, 1> y) { x[i] = y[i]; }
void three(ID, T1 x, Tensor<float, 1> y, Tensor<float, 1> z) { x[i] = y[i] + z[i]; }
void halved(ID, T1 x) { x[i] = «x[i] * x[i]|half(x[i]) * half(x[i])»; }
void counted(ID, T1 x, Tensor<uint, 0> m, Tensor<uint, 0> n) { x[i] = m.load() + n.load(); }
void edited(ID, T1 x) { x[i] = «1|2»; }
void scale<let K : int>(ID, T1 x) { x[i] *= K; }
void paint(uint2 at : SV_DispatchThreadID, RWTexture2D<float4> dst) { dst[at] = 1; }
void sample(ID, Texture2D<float4> src, SamplerState s, T1 x) { x[i] = src.SampleLevel(s, float2(0.5), 0).x; }
[numthreads(«64|32», 1, 1)] void existing(ID, uniform RWStructuredBuffer<float> x) { x[i] = 1; }
[Differentiable] float cube(float x) { return x * x * x; }
"""
KERNELS = """
structs: {grid: m}
renamed: {grid: x}
swapped: {grid: x}
retyped: {grid: x}
ranked: {grid: x}
writes: {grid: x}
halved: {grid: x}
edited: {grid: x}
counted: {grid: {x: «m|n», max: 8}}
existing: {function: existing}
«gone|come»: {function: edited, grid: x}
fewer: {function: scale, grid: x, template_args: {K: «[1, 2, 3]|[1, 3]»}}
more: {function: scale, grid: x, template_args: {K: «[1, 2]|[1, 2, 3]»}}
ambiguous: {function: scale, grid: x, template_args: {K: «1|[1, 2]»}}
formats: {function: paint, grid: dst, args: {dst: {format: «rgba8|[rgba8, rgba16f]»}}}
stored: {function: edited, grid: x«|, args: {x: {storage: half}}»}
wider: {function: edited, grid: x, workgroup: «64|256»}
narrower: {function: edited, grid: x, workgroup: «128|64»}
filtered: {function: sample, grid: x, args: {s: {type: sampler, filter: «nearest|linear»}}}
tightened: {function: three, grid: x, args: {x: {shape: [N]}, y: {shape: [«M|N»]}, z: {shape: [«N|4»]}}}
loosened: {function: three, grid: x, args: {x: {shape: [«N|M»]}, y: {shape: [N]}, z: {shape: [N]}}}
respelt: {function: three, grid: x, args: {x: {shape: [«N|W»]}, y: {shape: ["«N // 2|W//2»"]}}}
cube: {map: x«|, differentiable: bwd»}
no_cuda: {function: halved, grid: x, targets: «[spirv, ptx]|[spirv]»}
orin: {function: scale, grid: x, template_args: {K: 1}, targets: {ptx: {arch: «[sm_75, sm_87]|[sm_87]»}}}
"""
BREAKING = """
kernel 'ambiguous': callers must now name the option K
kernel 'existing': the launch changed from groups[0] x groups[1] x groups[2] groups, with a workgroup of 64 x 1 x 1 to groups[0] x groups[1] x groups[2] groups, with a workgroup of 32 x 1 x 1
kernel 'fewer': the variant K=2 was removed
kernel 'filtered': it now needs linear filtering of 'src'
kernel 'gone' was removed
kernel 'halved': it now needs shaderFloat16
kernel 'no_cuda': it now needs shaderFloat16
kernel 'no_cuda': the target ptx was removed
kernel 'orin': the cubin for sm_75 was removed
kernel 'orin': the oldest CUDA architecture changed from sm_75 to sm_87
kernel 'ranked': parameter 'y' changed from Tensor<float32, 1> to Tensor<float32, 2>
kernel 'renamed': parameter 'a' was removed
kernel 'renamed': parameter 'b' was added
kernel 'retyped': parameter 'a' changed from float32 to int32
kernel 'stored': parameter 'x' changed from RWTensor<float32, 1> to RWTensor<float16, 1>
kernel 'stored': the storage of 'x' changed from none to half
kernel 'structs': 'h.x' changed from RWTensor<float32, 1> to RWTensor<int32, 1>
kernel 'swapped': the order of the parameters changed from x, a, b to x, b, a
kernel 'tightened': it now requires y.shape[0] = x.shape[0]
kernel 'tightened': it now requires z.shape[0] = 4
kernel 'wider': threads_per_group rose from 64 to 256
kernel 'wider': workgroup_x rose from 64 to 256
kernel 'writes': parameter 'y' changed from Tensor<float32, 1> to RWTensor<float32, 1>
struct 'Grown': field 'b' was added
struct 'Grown': the size changed from 4 to 8
struct 'Held': field 'x' changed from RWTensor<float32, 1> to RWTensor<int32, 1>
struct 'Moved': field 'a' changed from float32 at 0 to float32 at 4
struct 'Moved': field 'b' changed from float32 at 4 to float32 at 0
struct 'Moved': the order of the fields changed from a, b to b, a
"""


def side(text, index):
    return re.sub("«(.*?)\\|(.*?)»", f"\\{index}", text)


@pytest.fixture(scope="module")
def pair(build):
    return [build(side(SOURCE, index), side(KERNELS, index), head="targets: [spirv]\n").folder for index in (1, 2)]


def test_diff_finds_each_breaking_change_and_no_other(aotc, pair):
    status, out, _ = aotc("diff", *pair, "--json")
    found = json.loads(out)
    assert (status, found["breaking"]) == (1, BREAKING.strip().splitlines())
    assert {
        "kernel 'come' was added",
        "kernel 'counted': the launch changed from {} to {}".format(
            *(f"a grid of min({name}, 8), counted on the device, with a workgroup of 128 x 1 x 1" for name in "mn")
        ),
        "kernel 'cube_bwd' was added",
        "kernel 'edited': the spirv code changed",
        "kernel 'formats': the variant dst_format=rgba16f was added",
        "kernel 'loosened': it no longer requires y.shape[0] = x.shape[0]",
        "kernel 'more': the variant K=3 was added",
        "kernel 'narrower': threads_per_group fell from 128 to 64",
    } <= set(found["compatible"])
    assert not [each for each in found["compatible"] if "'respelt'" in each or "'cube'" in each]


def test_what_was_compatible_is_breaking_backwards(aotc, pair):
    lines = aotc("diff", *pair[::-1])[1].splitlines()
    for kernel in ("cube_bwd", "formats", "loosened", "more", "narrower", "stored"):
        assert any(line.startswith(f"breaking: kernel '{kernel}'") for line in lines), kernel
    for kernel in ("fewer", "filtered", "halved", "no_cuda", "orin", "respelt", "wider"):
        assert not any(line.startswith(f"breaking: kernel '{kernel}'") for line in lines), kernel


def test_compatible_changes_pass(aotc, pair, tmp_path):
    for index, folder in enumerate(pair):
        manifest = json.loads((folder / "manifest.json").read_text())
        manifest.update(structs=[], groups=[], kernels=[each for each in manifest["kernels"] if each["name"] == "more"])
        (tmp_path / f"{index}.json").write_text(json.dumps(manifest))
    added = "compatible: kernel 'more': the variant K=3 was added\n"
    assert aotc("diff", tmp_path / "0.json", tmp_path / "1.json") == (0, added, "")
