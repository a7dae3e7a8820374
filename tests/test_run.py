"""`aotc run` and `aotc devices`."""

import re
import sys
from pathlib import Path

import aotc_runtime as rt
import numpy as np
import pytest
from commands import aotc  # noqa: F401
from PIL import Image

# ruff: noqa: F811

SOURCE = """
struct Body { float3 pos; float mass; }
struct Field { float3 pull; Body source; bool on; }
struct Job { Tensor<float, 1> factors[2]; float scale; RWTensor<float, 1> out; }

[Differentiable] float saxpy(float a, float x, float y) { return a * x + y; }
void twice<T : IArithmetic>(inout T x) { x = x + x; }
void fall(uint i : SV_DispatchThreadID, RWTensor<Body, 1> bodies, Field field)
{ if (field.on) bodies[i].pos += field.pull * field.source.mass + field.source.pos; }
void multiply(uint i : SV_DispatchThreadID, Job job) { job.out[i] = job.factors[0][i] * job.factors[1][i] * job.scale; }
void pairs<let GAIN : int>(uint i : SV_DispatchThreadID, WTensor<int, 1> sums, Tensor<int, 1> x, AtomicTensor<int, 0> total)
{ sums[i] = GAIN * (x[2 * i] + x[2 * i + 1]); total.add(1); }
void count(uint i : SV_DispatchThreadID, int n, WTensor<int, 1> out) { out[i] = i; }
void ramp(uint2 at : SV_DispatchThreadID, WTensor<float, 2> out) { out[at] = at.x / 255.0; }
void invert(uint2 at : SV_DispatchThreadID, Texture2D<float4> src, RWTexture2D<float4> dst) { dst[at] = float4(1 - src[at].rgb, src[at].a); }
void red(uint2 at : SV_DispatchThreadID, Tensor<float3, 2> rgb, RWTextureTensor<float, 2> out) { out[at] = rgb[at].r; }
[numthreads(2, 1, 1)] void existing(uint i : SV_DispatchThreadID, RWStructuredBuffer<float> data, uniform float by) { data[i] *= by; }
"""
KERNELS = """
saxpy: {map: [x, y], differentiable: bwd}
twice: {map: x, template_args: {T: [int, float]}}
fall: {grid: bodies}
multiply: {grid: job.out, args: {job.out: {shape: [N]}, job.factors: {shape: [N]}}}
pairs: {grid: sums, template_args: {GAIN: [1, 10]}, args: {x: {shape: [N]}, sums: {shape: [N // 2]}}}
count: {grid: out, args: {out: {shape: [n + 1]}}}
ramp: {grid: out}
invert: {grid: dst, args: {src: {shape: [H, W]}, dst: {shape: [H, W], format: [rgba8, rgba32f]}}}
red: {grid: out, args: {out: {shape: [H, W]}, rgb: {shape: [H, W], storage: [float, unorm8]}}}
existing: {}
"""
PIXELS = np.random.default_rng(0).integers(0, 256, (3, 5, 4), np.uint8)

pytestmark = pytest.mark.vulkan_only


@pytest.fixture(scope="module")
def folder(build):
    return build(SOURCE, KERNELS, only=("spirv",)).folder


@pytest.fixture
def run(aotc, folder):
    def run(line):
        return aotc(f"run '{folder}' {line}")

    run.fails = lambda line, *words: aotc.fails(f"run '{folder}' {line}", "error: ", *words)
    return run


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("saxpy a=2 x=1,2,3 y=[[10],[20]]", [[12, 14, 16], [22, 24, 26]]),
        ("saxpy a=-.5e1 x=ones:2 y=inf", [np.inf, np.inf]),
        ("saxpy a=1 x=nan y=0", np.nan),
        ("saxpy a=1 x=[] y=0", []),
        ("saxpy_bwd a=2 x=1,2 y=0 out.gradient=1,10 -o a.gradient=out.npy", 21),
        ("saxpy_bwd a=2 x=1,2 y=0 out.gradient=1,10 -o x.gradient=out.npy", [2, 20]),
        ("twice x=1,2", [2, 4]),
        ("twice x=1.5,2", [3, 4]),
        ("multiply job.factors[0]=1,2 job.factors[1]=3,4 job.scale=2", [6, 16]),
        ("pairs x=1,2,3,4,5 GAIN=10 -o sums=out.npy", [30, 70]),
        ("pairs x=1,2,3,4 GAIN=1 total=5 -o total=out.npy", 7),
        ("count n=2", [0, 1, 2]),
        ("count --device vulkan:0 n=1 -o out.npy out=zeros", [0, 1]),
        ("ramp out=zeros:1x2", [[0, 1 / 255]]),
        ("existing data=1,2,3,4 by=3 groups=1", [3, 6, 3, 4]),
        ("invert src=[[[0.25,0,2]]] dst_format=rgba32f", [[[0.75, 1, -1, 1]]]),
    ],
)
def test_values(run, line, expected):
    run(line + " -o out.npy" * ("-o" not in line))
    np.testing.assert_allclose(saved := np.load("out.npy"), expected, rtol=1e-6)
    assert saved.shape == np.shape(expected)


@pytest.mark.parametrize(
    "field",
    [
        "'field={pull: [0, 0, 1], source: {pos: [1, 0, 0], mass: 2}, on: true}'",
        """'field={"pull":[0,0,1],"source":[[1,0,0],2],"on":1}'""",
        "field.pull=0,0,1 field.source.pos=1,0,0 field.source.mass=2 field.on=true",
    ],
)
@pytest.mark.parametrize("bodies", ["rows.npy", "records.npy", "[[1,2,3,4]]", "'[{pos:[1,2,3],mass:4}]'"])
def test_structs(run, bodies, field):
    np.save("rows.npy", np.array([[1.0, 2, 3, 4]]))
    np.save("records.npy", np.array([((1, 2, 3), 4)], [("pos", "f4", 3), ("mass", "f4")]))
    assert "bodies: {pos, mass}[1]\n[([2., 2., 5.], 4.)]" in run(f"fall bodies={bodies} {field}")


def test_a_file_picks_the_variant_and_a_conversion_is_noted(run):
    x = np.asfortranarray(np.arange(6).reshape(2, 3) + 0.5).astype(">f8")
    np.save("é x.npy", x)
    output = run("twice 'x=é x.npy' -o sub/y.npy")
    assert "T=float" in output and "x is converted from float64 to float32" in output
    assert np.array_equal(np.load("sub/y.npy"), 2 * x) and np.array_equal(np.load("é x.npy"), x)


@pytest.mark.parametrize("mode", ["RGBA", "RGB", "L", "LA", "P", "1"])
@pytest.mark.parametrize("variant", ["", "dst_format=rgba32f"])
def test_images_through_textures(run, mode, variant):
    Image.fromarray(PIXELS).convert(mode).save("in.png")
    run(f"invert src=in.png -o out.PNG {variant}")
    given, found = (np.asarray(Image.open(name).convert("RGBA")) for name in ("in.png", "out.PNG"))
    assert np.array_equal(found[..., :3], 255 - given[..., :3]) and np.array_equal(found[..., 3], given[..., 3])


@pytest.mark.parametrize("storage", ["float", "unorm8"])
def test_images_through_tensors(run, storage):
    upright = Image.Exif()
    upright[0x0112] = 3  # shown turned by half
    Image.fromarray(PIXELS).save("in.png", exif=upright)
    run(f"red rgb=in.png rgb_storage={storage} -o out.png")
    assert np.array_equal(np.asarray(Image.open("out.png")), PIXELS[::-1, ::-1, 0])


def test_a_sixteen_bit_image_keeps_its_depth(run):
    Image.fromarray(np.array([[1, 65535]], np.uint16)).save("in.png")
    run("red rgb=in.png -o out.npy")
    np.testing.assert_allclose(np.load("out.npy"), [[1 / 65535, 1]], rtol=1e-6)


def test_an_input_is_replaced_only_when_asked(run):
    np.save("x.npy", np.ones(2, np.float32))
    Path("link.npy").symlink_to("x.npy")
    run("twice x=x.npy")
    for name in ("x.npy", "./x.npy", "link.npy"):
        run.fails(f"twice x=x.npy -o {name}", "is the input 'x'", "--overwrite")
    assert np.load("x.npy").tolist() == [1, 1]
    assert re.search(r"time: median [\d.]+ ms", run("twice x=x.npy -o x.npy --overwrite --time"))
    assert np.load("x.npy").tolist() == [2, 2], "of the first launch alone"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("saxpi", "did you mean 'saxpy'"),
        ("saxpy a=1", "needs x (a tensor of float32), y"),
        ("saxpy a=1 x=1 y=1 z=1", "no argument 'z'"),
        ("saxpy a=1 a=2", "twice"),
        ("saxpy a", "NAME=VALUE"),
        ("saxpy a=1,2 x=1 y=1", "argument 'a'"),
        ("saxpy a=1 x=1,2 y=1,2,3", "x [2], y [3]"),
        ("saxpy a=1 x=[[1],[]] y=1", "differ in length"),
        ("saxpy a=__import__ x=1 y=1", "cannot read"),
        ("saxpy a=1 x=1 y=1 out=new.npy", "-o out=new.npy"),
        ("saxpy a=1 x=absent.npy y=1", "No such file"),
        ("saxpy a=1 x=cut.npy y=1", "not a whole .npy"),
        ("saxpy a=1 x=objects.npy y=1", "not a whole .npy"),
        ("saxpy a=1 x=words.npy y=1", "argument 'x'"),
        ("saxpy a=1 x=zeros:-1 y=1", "not a shape"),
        ("saxpy a=1 x=ones:999999999999,999999999999 y=1", "argument 'x'"),
        ("saxpy a=1 x=1,2 y=1 -o out.png", "save it as .npy"),
        ("saxpy a=1 x=1 y=1 -o out.txt", "cannot tell how"),
        ("saxpy a=1 x=1 y=1 -o x=out.npy", "no output 'x'"),
        ("saxpy a=1 x=1 y=1 -o cut.npy/out.npy", "cannot write"),
        ("saxpy a=1 x=1 y=1 --device metal", "not a device"),
        ("saxpy a=1 x=1 y=1 --device vulkan:99", "99"),
        ("invert src=cut.png", "cannot read cut.png"),
        ("invert src=1", "2 dimensions"),
        ("twice", "needs x"),
        ("twice x=1.5 T=int", "expected int32"),
        ("pairs x=1,2", "GAIN=, which is one of 1, 10"),
        ("pairs x=1,2 GAIN=2", "Built: GAIN=1; GAIN=10"),
        ("pairs x=1,2 GAIN=1 -o out.npy", "say which"),
        ("pairs x=1,2 GAIN=1 -o sums=out.npy -o total=./out.npy", "two outputs"),
        ("pairs x=1,2 GAIN=1 sums=zeros:2", "'sums'"),
        ("pairs x=99999999999,2 GAIN=1", "does not fit"),
        ("count n=-5", "argument 'out'"),
        ("count n=1.5", "argument 'n'"),
        ("ramp", "out=zeros:64,64"),
        ("fall bodies=zeros:1 field.on=1", "expected the fields"),
        ("fall bodies=zeros:1 field=zeros field.on=1", "both whole and"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(run, line, words):
    np.save("cut.npy", np.ones(100))
    np.save("objects.npy", np.array([{}]))
    np.save("words.npy", np.array(["a"]))
    Image.fromarray(PIXELS).save("cut.png")
    for path in map(Path, ("cut.npy", "cut.png")):
        path.write_bytes(path.read_bytes()[:-40])
    run.fails(line, words)
    assert len(list(Path().iterdir())) == 4


@pytest.mark.cuda_only  # as well
def test_each_back_end_takes_its_own_layout(aotc, build, backend):
    source = """struct Body { float3 pos; }
    [numthreads(1, 1, 1)] void f(RWStructuredBuffer<Body> bodies) { bodies[1].pos += 1; }"""
    folder = build(source, "f: {}").folder
    aotc(f"run '{folder}' f bodies=ones:2 groups=1 --device {backend} -o out.npy")
    assert np.load("out.npy")["pos"].tolist() == [[1, 1, 1], [2, 2, 2]]
    assert re.search(rf"^{backend}:0 .*\n  can run all", aotc(f"devices '{folder}'"), re.MULTILINE)


def test_devices_says_what_keeps_each_from_a_bundle(aotc, build, folder, monkeypatch):
    assert f"vulkan:0  {rt.Device('vulkan', index=0).name}\n" in (listed := aotc("devices -v"))
    assert "storage_buffers" in listed and re.search("^cuda", listed, re.MULTILINE)
    assert "can run all of 'demo'" in aotc(f"devices '{folder}'")
    source = "void twice<T : IArithmetic>(inout T x) { x = x + x; }"
    kernels = "twice: {map: x, template_args: {T: [float, double]}}\nwide: {function: twice, map: x, template_args: {T: int}, workgroup: 512}"
    demanding, opened = build(source, kernels, only=("spirv",)).folder, rt.Device.__init__
    small = {"features": [], "limits": {"threads_per_group": 128}}
    monkeypatch.setattr(rt.Device, "__init__", lambda *given, **options: opened(*given, **options, **small))
    reasons = (
        "cannot run twice (T=double): it needs shaderFloat64",
        "cannot run wide: it needs threads_per_group of 512",
    )
    aotc.fails(f"devices '{demanding}'", *reasons)


@pytest.mark.parametrize("line", ["devices .", "run . saxpy"])
def test_without_a_bundle_or_the_runtime(aotc, monkeypatch, line):
    aotc.fails(line, "not a bundle")
    monkeypatch.setitem(sys.modules, "aotc_runtime", None)
    aotc.fails(line, "aotc-runtime", "pip install")
