"""Faults in specs and sources: each is placed on its line, with a fix, and all come in one run."""

import os
import subprocess

import pytest
from support import AOTC, write_project

from aotc.diagnostics import BuildError
from aotc.slang.jobs import CompileJob, ReflectJob

pytestmark = pytest.mark.vulkan_only

ADD = "void f(uint i : SV_DispatchThreadID, RWTensor<float, 1> x, float by) { x[i] += by; }"
IMAGE = "void f(uint2 t : SV_DispatchThreadID, Texture2D<float4> src, RWTexture2D<float4> dst) { dst[t] = src[t]; }"
SAMPLED = """void f(Texture2D<float4> src, SamplerState a, SamplerState b, RWTensor<float4, 0> out)
{ out.store(src.SampleLevel(b, float2(0), 0) EXTRA); }"""
SQUARE = "float f(float x) { return x * x; }"
SCRATCH = """[Differentiable] void f(uint i : SV_DispatchThreadID, DiffTensor<float, 1> x, RWTensor<float, 1> scratch, WDiffTensor<float, 1> y)
{ scratch[i] = detach(x[i]); y[i] = x[i] * no_diff scratch[i + 1]; }"""
GENERIC = "void f<T : IFloat, let N : int>(uint i : SV_DispatchThreadID, RWTensor<T, 1> x) { x[i] = T(N); }"


def taking(parameter, body="", before=""):
    return f"{before} void f(uint i : SV_DispatchThreadID, RWTensor<float, 1> x, {parameter}) {{ {body} }}"


SPEC_FAULTS = [
    (ADD, "gird: x", ["unknown key 'gird'", "did you mean 'grid'"]),
    (ADD, "args: {}", ["exactly one of `grid:` and `groups:`"]),
    (ADD, "grid: x, groups: 1, workgroup: 1", ["exactly one"]),
    ("[numthreads(1, 1, 1)] " + ADD, "grid: x", ["entry point", "`groups:`"]),
    ("[numthreads(8, 1, 1)] " + ADD, "workgroup: 4", ["numthreads(8, 1, 1)"]),
    (SQUARE, "map: y", ["'y', which is not a parameter"]),
    (SQUARE, "map: x, grid: 1", ["remove `grid:`"]),
    ("[Differentiable] int f(float x) { return 1; }", "map: x, differentiable: true", ["no output"]),
    ("[Differentiable] float f(no_diff float x) { return x; }", "map: x, differentiable: true", ["no input"]),
    (SCRATCH, "grid: y, differentiable: true", ["'scratch'", "RWDiffTensor"]),
    (ADD, "groups: 1", ["needs a `workgroup:`"]),
    (ADD, "grid: [N]", ["must be a mapping"]),
    (ADD, "grid: y", ["'y' is not a shape name"]),
    (ADD, "grid: by", ["'by' is not a shape name"]),
    (ADD, "grid: {x: 4 / 2}", ["use // or ceil_div"]),
    (ADD, "grid: {x: 1 // 0}", ["zero"]),
    (ADD, "grid: {x: -1}", ["negative"]),
    (ADD, "grid: {x: 2 ** 9}", ["cannot read the formula"]),
    (ADD, 'grid: {x: \'__import__("os").system("true")\'}', ["cannot read the formula"]),
    (ADD, "grid: {x: 99999999999 * 99999999999}", ["overflows"]),
    (ADD, "grid: x, workgroup: 2048", ["1 to 1024 threads"]),
    (ADD, "grid: x, workgroup: 0", ["1 to 1024 threads"]),
    (ADD, "grid: x, targets: [metal]", ["spirv, ptx", "metal"]),
    (ADD, "grid: x, targets: {ptx: {arch: ampere}}", ["sm_87"]),
    (ADD, "grid: x, targets: {ptx: {arch: sm_35}}", ["sm_35", "sm_53"]),
    (ADD, "grid: x, function: g", ["no function 'g'", "choose from f"]),
    (ADD, "grid: x, function: sin", ["no function 'sin'"]),
    (ADD, "grid: x, source: l.slang", ["no file 'l.slang'", "k.slang"]),
    (ADD, "grid: x, args: {bye: float}", ["no such parameter", "did you mean 'by'"]),
    (ADD, "grid: x, args: {by: int}", ["says int", "has float"]),
    (ADD, "grid: x, args: {by: flaot}", ["'flaot' is not a type", "float"]),
    (ADD, "grid: x, args: {by: {shape: [N]}}", ["`shape:` does not apply"]),
    (ADD, "grid: x, args: {x: tensor}", ["says tensor", "write rw_tensor"]),
    (ADD, "grid: x, args: {x: {dtype: half}}", ["dtype half", "has float"]),
    (ADD, "grid: x, args: {x: {shape: [M, N]}}", ["2 dimensions", "has 1"]),
    (ADD, "grid: x, args: {x: {shpe: [N]}}", ["did you mean 'shape'"]),
    (ADD, "grid: x, args: {x: {storage: unorm9}}", ["did you mean 'unorm8'"]),
    (ADD, "grid: x, template_args: {T: float}", ["no generic parameter 'T'"]),
    (taking("Tensor<int, 1> n"), "grid: x, args: {n: {storage: half}}", ["fractions"]),
    (taking("Tensor<half, 1> n"), "grid: x, args: {n: {storage: uint8}}", ["float, int or uint"]),
    (taking("Tensor<float, 4> n"), "grid: n", ["up to 3 dimensions"]),
    (taking("int n", "GroupMemoryBarrierWithGroupSync();"), "grid: x", ["barrier", "`groups:`"]),
    (taking("int n", "GroupMemoryBarrierWithGroupSync();"), "grid: x, targets: ptx", ["barrier", "`groups:`"]),
    (taking("float big[1100]"), "grid: x", ["ptx allows 4096"]),
    (IMAGE, "grid: dst, args: {dst: {format: rgba9}}", ["did you mean 'rgba8'"]),
    (IMAGE, "grid: dst, args: {dst: {format: rgba8ui}}", ["uint32 texels", "rgba32f"]),
    (IMAGE, "grid: dst, args: {src: {format: rgba8}}", ["any format"]),
    (IMAGE, "grid: dst, args: {src: {ndim: 3}}", ["3 dimensions"]),
    (IMAGE, "grid: dst, args: {src: {sampler: s}}", ["not a sampler"]),
    (taking('[format("r8")] RWTexture2D<float> t'), "grid: x, args: {t: {format: r16f}}", ["source says r8"]),
    (taking("RWTexture2D<float> t"), "grid: x, args: {t: {format: rgba8}}", ["4 channels"]),
    (SAMPLED.replace("EXTRA", ""), "grid: out", ["several samplers", "`sampler: b`"]),
    (SAMPLED.replace("EXTRA", ""), "grid: out, args: {src: {sampler: a}}", ["source uses 'b'"]),
    (SAMPLED.replace("EXTRA", "+ src.SampleLevel(a, float2(0), 0)"), "grid: out", ["CUDA allows one"]),
    (GENERIC, "grid: x, template_args: {T: float}", ["'N' has no value"]),
    (GENERIC, "grid: x, template_args: {T: floot, N: 1}", ["none called 'floot'"]),
    (GENERIC, "grid: x, template_args: {T: int, N: 1}", ["must implement IFloat"]),
    (GENERIC, "grid: x, template_args: {T: float, N: 1.5}", ["constant of type int"]),
    (GENERIC, "grid: x, template_args: {T: float, N: float}", ["constant of type int"]),
    (GENERIC, "grid: x, template_args: {T: 'float>(); //', N: 1}", ["takes a type"]),
    (GENERIC, "grid: x, template_args: {T: [], N: 1}", ["empty list"]),
    (GENERIC, f"grid: x, template_args: {{T: [float, half], N: {list(range(200))}}}", ["2 (T) x 200 (N) = 400", "256"]),
]
SOURCE_FAULTS = [
    (taking("int n", "x[i] = nope;"), ["undefined identifier 'nope'"]),
    (taking("Tensor<float, 1> y", "y[i] = 1;"), ["RWTensor"]),
    (taking("int n", "x[i, n] = 1;"), ["for each of its dimensions"]),
    (taking("int n", before="import absent;"), ["absent", "`include:`"]),
    (taking("Empty e", before="struct Empty {};"), ["'e'", "empty"]),
    (taking("Bits b", before="struct Bits { uint a : 3; };"), ["bit fields"]),
    (taking("Sub s", before="struct Base { int a; }; struct Sub : Base { int b; };"), ["inherits"]),
    (taking("AppendStructuredBuffer<float> b"), ["hidden counter"]),
    (taking("Sampler2D s"), ["a Texture and a SamplerState"]),
    (taking("ContextND<2> c", before="import slangpy;"), ["'ContextND'", "SV_DispatchThreadID"]),
    (taking("int n", "x.write_buffer(0, 1);"), ["'write_buffer'", "use load, store"]),
    (taking("TextureCube<float4> t"), ["TextureCube"]),
    (taking("Tensor<float, 9> t"), ["0 to 8"]),
    (taking("TextureTensor<float2, 1> t"), ["scalars"]),
    (taking("AtomicTensor<double, 1> t"), ["32 bits"]),
    (taking("Tensor<Tensor<float, 1>, 1> t"), ["plain data"]),
    (taking("IFloat v"), ["template_args"]),
    (taking("out float v", "v = 1;"), ["would be lost"]),
    (taking("float4 v : SV_Position"), ["SV_POSITION"]),
    (taking("float v : SV_GroupIndex"), ["make it uint"]),
    (taking("int n", "x[i] = g;", before="uniform float g;"), ["global"]),
    (taking("int n", "x[i] = g[0];", before="StructuredBuffer<float> g;"), ["global 'g'"]),
    (taking("AtomicTensor<float2, 1> t", "t.exchange(0, float2(1));"), ["one scalar"]),
    (taking("int n", "Tensor<int, 1> t = reinterpret<Tensor<int, 1>>(x); x[i] = t[0];"), ["element type"]),
    ("float f(RWTensor<float, 1> x) { return 1; }", ["returns float"]),
]


@pytest.mark.parametrize(("source", "entry", "words"), SPEC_FAULTS, ids=[each[1][:50] for each in SPEC_FAULTS])
def test_fault_in_the_spec(build, source, entry, words):
    [message] = build.errors(source, f"f: {{{entry}}}")
    assert message.startswith("kernels.yaml:3: error: kernel 'f': ")
    assert all(word in message for word in words), message


@pytest.mark.parametrize(("source", "words"), SOURCE_FAULTS, ids=[each[1][0] for each in SOURCE_FAULTS])
def test_fault_in_the_source(build, source, words):
    messages = build.errors(source, "f: {grid: x}")
    assert all(message.startswith("k.slang:2: error: ") for message in messages), messages
    assert any(all(word in message for word in words) for message in messages), messages


def test_all_faults_come_in_one_run_with_no_traceback(tmp_path):
    kernels = """
    typo:
      source: broken.slang
      gird: x
    f:
      source: k.slang
      args:
        x: {dtype: int}
        by: half
      grid: x
    f: {grid: x}
    barrier: {grid: 1}
    """
    source = ADD + "\nvoid barrier() { GroupMemoryBarrierWithGroupSync(); }"
    broken = "void a() { one; }\nvoid b() { two; }\n"
    write_project(tmp_path, source, kernels, head="targts: [spirv]\n", files={"broken.slang": broken})
    done = subprocess.run([AOTC, "build", "--no-cache", "kernels.yaml"], cwd=tmp_path, capture_output=True, text=True)
    places = [line.split(": error: ")[0] for line in done.stderr.splitlines()]
    assert places == [
        "broken.slang:1",
        "broken.slang:2",
        *(f"kernels.yaml:{line}" for line in (2, 6, 10, 11, 13, 14)),
    ], done.stderr
    assert done.returncode == 1 and not (tmp_path / "build").exists()


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(28))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", ["`name:` and `kernels:`"]),
        (b"- a\n", ["mapping"]),
        (b"name: a\n", ["`kernels:`"]),
        (b"name: a\nkernels:\n\tf: {}\n", [":3:", "tabs"]),
        (b"name: a\nkernels: {f: [}\n", [":2:", "invalid YAML"]),
        (b"name: a\n# caf\xe9\n", [":2:", "UTF-8"]),
        (b"name: a\n---\nname: b\n", ["second YAML document"]),
        (b"name: ../up\n", [":1:", "letters"]),
        (b"name: class\n", [":1:", "class_kernels"]),
        (b"name: a\ninclude: [absent]\n", [":2:", "no folder"]),
        (b"name: a\nkernels:\n  f-g: {source: k.slang}\n", [":3:", "cannot name a kernel"]),
        (b"name: a\nkernels:\n  f:\n", [":3:", "must be a mapping"]),
        (b'name: a\nkernels:\n  f: {source: "a\\0b"}\n', [":3:", "one line"]),
        (b"name: &a [*a]\n", ["alias"]),
        (b"name: " + b"[" * 100_000, ["nest"]),
        (BOMB.encode(), ["aliases expanded"]),
        (b"#" * (5 << 20), ["4 MiB"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_unreadable_specs(build, tmp_path, content, words):
    (tmp_path / "kernels.yaml").write_bytes(content)
    with pytest.raises(BuildError) as caught:
        build.spec(tmp_path / "kernels.yaml")
    assert all(word in str(caught.value) for word in words), str(caught.value)


def test_missing_spec(tmp_path):
    done = subprocess.run([AOTC, "build", "--no-cache", "absent.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (
        1,
        "absent.yaml: error: cannot read the spec: No such file or directory\n",
    )


@pytest.mark.parametrize("stage", [ReflectJob, CompileJob])
def test_a_crash_of_slang_names_the_kernel_and_spares_the_rest(build, workers, monkeypatch, stage):
    class Fatal:
        def __reduce__(self):  # kills the worker that unpickles it
            return os._exit, (1,)

    run_job = workers.run
    monkeypatch.setattr(
        workers, "run", lambda job: run_job(Fatal() if isinstance(job, stage) and "doomed" in repr(job) else job)
    )
    [message] = build.errors(
        f"{ADD}\nfloat doomed(float x) {{ return x; }}",
        "f: {grid: x}\ncrash: {function: doomed, map: x, targets: spirv}",
    )
    assert message.startswith("kernels.yaml:4: error: kernel 'crash': Slang crashed")
    assert build(ADD, "f: {grid: x}").k.supports("f")
