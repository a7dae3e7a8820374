"""The cache is never stale, compiles only what an edit reaches, and changes no byte of a bundle."""

import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from projects import Project, contents, spec_of, storing
from support import AOTC, ROOT, names_a_local_path, run

from aotc.build import compile_spec
from aotc.cache.codec import decode
from aotc.cache.identity import compiler_identity
from aotc.cache.store import Cache
from aotc.diagnostics import BuildError
from aotc.inputs import Inputs
from aotc.slang.jobs import CompileJob

AOTC_IMPORT = "import aotc;\n"


@pytest.fixture
def project(tmp_path, workers):
    return Project(tmp_path, workers)


@pytest.fixture
def trio(project):
    """`a` and `b` share a file, and `c` has its own."""
    project.write(
        {
            "kernels.yaml": spec_of("include: [first, second]\ndefines: {D: 0}", a="k.slang", b="k.slang", c="c.slang"),
            "k.slang": f"{AOTC_IMPORT}import lib;\nstatic const int GAIN = 1;\nstruct Pair {{ int low; int high; }};\n"
            "int helper() { Pair p = {10, 20}; return p.low; }\n"
            + storing("a", "helper() * GAIN")
            + storing("b", "from_lib() + D"),
            "c.slang": f'{AOTC_IMPORT}#include "value.h"\n' + storing("c", "VALUE"),
            "value.h": "#define VALUE 30\n",
            "first/empty": "",
            "second/lib.slang": "import deep;\nint from_lib() { return from_deep(); }\nint unused() { return 1; }\n",
            "second/deep.slang": "int from_deep() { return 20; }\n",
        }
    )
    assert project.build()["compiled"] == ["a", "b", "c"]
    return project


@pytest.mark.parametrize(
    ("file", "old", "new", "compiled", "values"),
    [
        ("k.slang", "helper() * GAIN", "helper() + GAIN", "a", [11, 20, 30]),
        ("k.slang", "p.low", "p.high", "a", [20, 20, 30]),
        ("k.slang", "GAIN = 1", "GAIN = 3", "a", [30, 20, 30]),
        ("k.slang", "int low; int high;", "int high; int low;", "a", [20, 20, 30]),
        ("k.slang", "import lib;", "import lib;\n// a comment\n\nint spare() { return 0; }", "", [10, 20, 30]),
        ("k.slang", "void b(", "#define from_lib() 7\nvoid b(", "ab", [10, 7, 30]),
        ("second/deep.slang", "20", "21", "b", [10, 21, 30]),
        ("second/lib.slang", "return 1", "return 2", "", [10, 20, 30]),
        ("value.h", "30", "31", "c", [10, 20, 31]),
        ("kernels.yaml", "D: 0", "D: 5", "abc", [10, 25, 30]),
        ("kernels.yaml", "c.slang, grid: x", "c.slang, groups: 1, workgroup: 1", "c", [10, 20, 30]),
    ],
)
def test_an_edit_compiles_the_kernels_that_it_reaches(trio, file, old, new, compiled, values):
    before = (trio.folder / file).stat()
    trio.edit(file, old, new)
    os.utime(trio.folder / file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert trio.rebuild() == list(compiled)
    assert trio.values("a", "b", "c") == values


def test_a_file_that_newly_shadows_an_import(trio):
    for folder, value in (("first", 21), (".", 22)):
        trio.write({f"{folder}/lib.slang": f"int from_lib() {{ return {value}; }}"})
        trio.rebuild()
        assert trio.values("b") == [value]
    for folder in ("first", "."):
        (trio.folder / folder / "lib.slang").unlink()
    assert trio.rebuild() == [] and trio.values("b") == [20]


def test_links_are_followed_to_their_content(trio):
    trio.write({"other.h": "#define VALUE 32\n"})
    (trio.folder / "value.h").unlink()
    (trio.folder / "value.h").symlink_to("other.h")
    assert trio.build()["compiled"] == ["c"] and trio.values("c") == [32]
    trio.edit("other.h", "32", "33")
    assert trio.build()["compiled"] == ["c"] and trio.values("c") == [33]


@pytest.mark.parametrize(
    "break_it",
    [
        lambda project: project.edit("second/lib.slang", "return 1", "return nothing"),
        lambda project: project.edit("k.slang", "import lib;", "import lib;\nvoid spare() { nothing; }"),
        lambda project: (project.folder / "second/deep.slang").unlink(),
        lambda project: shutil.rmtree(project.folder / "first"),
    ],
)
def test_what_fails_without_the_cache_fails_with_it(trio, break_it):
    break_it(trio)
    assert not (warm := trio.build())["ok"]
    assert warm == trio.build() == trio.build(Cache())


def test_a_file_that_only_one_target_includes(project):
    source = (
        f'{AOTC_IMPORT}int one() {{ return 1; }}\n#ifdef AOTC_PTX\n#include "cuda.h"\n#else\n#define VALUE 0\n#endif\n'
    )
    header = "#define VALUE one() + 1000\n"
    project.write({"kernels.yaml": spec_of(a="k.slang"), "k.slang": source + storing("a", "VALUE"), "cuda.h": header})
    project.build(targets=("ptx",))
    for file, old, new, value in (("cuda.h", "1000", "2000", "2001"), ("k.slang", "return 1", "return 5", "2005")):
        project.edit(file, old, new)
        assert project.rebuild(targets=("ptx",)) == ["a"]
        assert value in next(project.output.glob("ptx/*/*")).read_text()


def test_warnings_and_errors_follow_their_lines(trio):
    trio.edit("k.slang", "return p.low;", "int cut = 1.5; return p.low;")
    assert trio.rebuild() == ["a"]
    [warning] = trio.build()["diagnostics"]
    assert (warning["file"], warning["line"], warning["severity"]) == (str(trio.folder / "k.slang"), 5, "warning")
    trio.edit("k.slang", "import lib;", "\n\nimport lib;")
    assert trio.rebuild() == [] and trio.build()["diagnostics"] == [warning | {"line": 7}]

    trio.write({"c.slang": f"{AOTC_IMPORT}void c(RWTensor<int, 0> x, out int lost) {{ lost = 1; }}"})
    trio.build()
    trio.edit("c.slang", "void", "\n\n\nvoid")
    assert trio.build()["diagnostics"][0]["line"] == 5


def test_a_moved_project_and_cache_compile_nothing(trio, tmp_path):
    trio.edit("k.slang", "return p.low;", "int cut = 1.5; return p.low;")
    trio.build()
    entries = b"".join(contents(trio.cache).values())
    assert not names_a_local_path(entries, tmp_path)
    trio.folder = trio.folder.rename(tmp_path / "moved ø")
    trio.cache = trio.cache.rename(tmp_path / "restored")
    shutil.rmtree(trio.output)
    assert trio.rebuild() == []
    trio.edit("kernels.yaml", "name:", "# so that the whole bundle is not found\nname:")
    assert trio.rebuild() == []


def test_a_copy_still_reads_a_folder_that_the_spec_names_in_full(trio, tmp_path):
    original = trio.folder
    trio.edit("kernels.yaml", "second]", f"{original / 'second'}]")
    trio.build()
    trio.folder = shutil.copytree(original, tmp_path / "copy")
    (original / "second/deep.slang").write_text("int from_deep() { return 23; }")
    assert trio.build()["compiled"] == ["b"] and trio.values("b") == [23]


def test_unchanged_outputs_keep_their_time_stamps(trio):
    def stamps():
        return {path: (trio.output / path).stat().st_mtime_ns for path in contents(trio.output)}

    for path in contents(trio.output):
        os.utime(trio.output / path, (1, 1))
    before = stamps()
    trio.build()
    assert stamps() == before
    trio.edit("value.h", "30", "31")
    trio.build()
    touched = {path.partition("-")[0] for path, stamp in stamps().items() if before.get(path) != stamp}
    assert touched == {"spirv/c", "python/c", "demo.py", "demo.cpp", "manifest.json"}


@pytest.mark.parametrize("change", [{"debug": True}, {"checked": True}, {"targets": ("ptx",)}], ids=str)
def test_options_are_part_of_the_key(trio, change):
    assert trio.build(**change)["compiled"] == ["a", "b", "c"]
    assert trio.build()["compiled"] == trio.build(**change)["compiled"] == []


@pytest.mark.parametrize("is_undone", [False, True])
def test_a_file_edited_during_the_build(trio, workers, monkeypatch, is_undone):
    trio.edit("second/deep.slang", "20", "21")
    run_job, edits = workers.run, []

    def edit_then_run(job):
        if not isinstance(job, CompileJob) or edits:
            return run_job(job)
        edits.append(trio.edit("second/deep.slang", "21", "22"))
        answer = run_job(job)
        if is_undone:
            trio.edit("second/deep.slang", "22", "21")
        return answer

    monkeypatch.setattr(workers, "run", edit_then_run)
    trio.build()
    assert edits and trio.values("b") == [21 if is_undone else 22]
    trio.write({"second/deep.slang": "int from_deep() { return 21; }\n"})
    trio.build()
    assert trio.values("b") == [21]


def test_damaged_entries_are_rebuilt(trio):
    for damage in (
        lambda entries: [b"" for _ in entries],
        lambda entries: [each[:-1] for each in entries],
        lambda entries: [each[:99] + b"?" + each[100:] for each in entries],
        lambda entries: entries[1:] + entries[:1],
    ):
        paths = sorted(trio.cache.glob("*/*"))
        for path, entry in zip(paths, damage([path.read_bytes() for path in paths])):
            path.write_bytes(entry)
        assert trio.build()["compiled"] == ["a", "b", "c"]
        assert trio.build()["compiled"] == [] and trio.values("a", "b", "c") == [10, 20, 30]


def test_an_entry_can_name_only_plain_records():
    with pytest.raises(KeyError):
        decode(b'{"print": ["hello"]}')


def test_a_cache_that_cannot_be_written_only_gives_a_note(trio):
    trio.cache = trio.folder / "k.slang" / "cache"
    outcome = trio.build()
    assert outcome["ok"] and [each["severity"] for each in outcome["diagnostics"]] == ["note"]


def test_the_cache_keeps_to_its_size_and_to_its_own_files(tmp_path):
    (tmp_path / "ab").mkdir()
    (tmp_path / "ab/mine").write_bytes(bytes(1 << 20))
    cache = Cache(tmp_path, 400_000)
    for number in range(30):
        for path in tmp_path.glob("*/*"):  # time passes
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert number == 0 or cache.get(b"0")
        cache.put(str(number).encode(), bytes(40_000))
        cache.save()
        assert sum(map(len, contents(tmp_path).values())) - (1 << 20) <= 400_000
    assert cache.get(b"29") and not cache.get(b"1") and (tmp_path / "ab/mine").exists()


def build_command(project, *options, **settings):
    spec, cache = project.folder / "kernels.yaml", project.cache
    return json.loads(run(AOTC, "build", spec, "--json", "--cache-dir", cache, *options, **settings))


def test_parallel_builds_share_a_cache_and_a_folder(trio):
    expected = contents(trio.output)
    for folder in (trio.cache, trio.output):
        shutil.rmtree(folder)
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(lambda _: build_command(trio, "--target=spirv", "-o", trio.output), range(3)))
    assert contents(trio.output) == expected and trio.build()["compiled"] == []


def test_a_build_with_nothing_changed_loads_no_compiler(trio):
    command = [AOTC, "build", "--target=spirv"]
    settings = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "AOTC_CACHE_DIR": str(trio.cache)}
    done = subprocess.run(command, cwd=trio.folder, env=settings, capture_output=True, text=True, check=True)
    assert "aotc.driver.builds" in done.stderr
    assert not [name for name in ("pydantic", "jinja2", "yaml", "aotc.workers") if name in done.stderr]
    assert contents(trio.folder / "build/demo") == contents(trio.output)


def test_an_edited_compiler_or_another_slang_is_another_compiler(tmp_path):
    for name in ("aotc", "templates", "runtime"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.slang-module"))

    def identity():
        code = "from aotc.cache.identity import compiler_identity; print(compiler_identity())"
        return run(sys.executable, "-c", code, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}).strip()

    seen = [identity()]
    assert seen == [compiler_identity()]
    for name in (
        "aotc/codegen.py",
        "aotc/slang/module/aotc.slang",
        "templates/CMakeLists.txt.jinja",
        "runtime/CMakeLists.txt",
    ):
        with (tmp_path / name).open("a") as file:
            file.write("\n")
        seen.append(identity())
    for name in ("slangpy-9.0.dist-info", "nvidia_cuda_nvrtc_cu12-12.99.dist-info"):
        (tmp_path / name).mkdir()
        seen.append(identity())
    assert len(set(seen)) == len(seen)


def test_another_compiler_finds_nothing(trio, monkeypatch):
    monkeypatch.setattr("aotc.cache.store._identity_at_start", lambda: "another")
    assert trio.build()["compiled"] == ["a", "b", "c"]


def test_a_profile_is_among_the_inputs(trio):
    trio.edit("kernels.yaml", "kernels:", "targets: {spirv: {profile: phone.json}}\nkernels:")
    inputs = Inputs(trio.folder)
    trio.write({"phone.json": "{}"})
    with suppress(BuildError):
        compile_spec(trio.folder / "kernels.yaml", trio.workers, ("spirv",), inputs=inputs)
    assert trio.folder / "phone.json" in inputs.files


# Of every kind that takes its own way through the compiler.
MIXED = """import aotc;
struct Secret { private float3 hidden; float shown; float sum() { return hidden.x + shown; } };
groupshared float part[64];
void plain(uint i : SV_DispatchThreadID, Tensor<float, 1> x, RWTensor<float, 1> y) { y[i] += x[i] * 101; }
void either(uint i : SV_DispatchThreadID, Tensor<float, 1> a, Tensor<float, 1> b, RWTensor<float, 1> y)
{ var from = a; if (i % 3 == 0) from = b; y[i] = from[i] * 102; }
void secret(uint i : SV_DispatchThreadID, Tensor<Secret, 1> s, RWTensor<float, 1> y) { y[i] = s[i].sum() * 103; }
void image(uint2 t : SV_DispatchThreadID, Texture2D<float4> src, RWTexture2D<float4> dst) { dst[t] = src[t] * 104; }
void count(uint i : SV_DispatchThreadID, AtomicTensor<float, 1> y) { part[i % 64] = 105; y.add(0, WaveActiveSum(part[0])); }
void wide(uint i : SV_DispatchThreadID, RWTensor<float, 1> y, float many[40]) { y[i] = many[i % 40] * 106; }
struct Settings { float gain; };
ConstantBuffer<Settings> settings;
[numthreads(8, 1, 1)] void native(uint i : SV_DispatchThreadID, RWStructuredBuffer<float3> y) { y[i] *= settings.gain; }
int choose(int n) { int sum = 0; for (int i = 0; i < n; ++i) { if (i % 3 == 1) continue; sum += i > 4 ? n / i : 2; } return sum; }
[Differentiable] float wave(float x) { return x > 0 ? sqrt(x) : abs(x); }
[Differentiable] float cut(float x) { return clamp(x, 0, 1) * max(x, 2); }
[Differentiable] float power(float x, no_diff int n) { float y = 107; [MaxIters(4)] for (int i = 0; i < n; ++i) y *= x; return y; }
"""
MIXED_SPEC = """name: demo
kernels:
  plain: {source: k.slang, grid: y}
  either: {source: k.slang, grid: y}
  narrow: {source: k.slang, grid: y, function: either, args: {a: {storage: [half, unorm8]}}, targets: spirv}
  secret: {source: k.slang, grid: y}
  image: {source: k.slang, grid: dst}
  count: {source: k.slang, grid: y, targets: spirv}
  wide: {source: k.slang, grid: y}
  native: {source: k.slang}
  choose: {source: k.slang, map: n, targets: spirv}
  wave: {source: k.slang, map: x, differentiable: jvp, targets: spirv}
  cut: {source: k.slang, map: x, differentiable: jvp, targets: spirv}
  power: {source: k.slang, map: x, differentiable: bwd, targets: spirv}
"""


def test_bundles_are_the_same_however_they_were_built(project, tmp_path):
    lines = MIXED_SPEC.splitlines(keepends=True)
    for line in reversed(lines[2:]):
        project.write({"k.slang": MIXED, "kernels.yaml": "".join([*lines[:2], line])})
        assert project.build(targets=())["ok"]
    project.write({"kernels.yaml": MIXED_SPEC})
    assert project.build(targets=())["compiled"] == []
    one_by_one = contents(project.output)
    for jobs in "13":
        project.folder = project.folder.rename(tmp_path / f"at {jobs}")
        settings = os.environ | {"PYTHONHASHSEED": jobs}
        build_command(project, "--no-cache", "-j", jobs, "-o", tmp_path / jobs, env=settings)
        assert contents(tmp_path / jobs) == one_by_one


def test_many_kernels_of_a_large_source_are_the_same_warm_and_cold(project):
    names = [f"k{number}" for number in range(10)]
    large = "int base() { return 100; /*" + "-" * 9000 + "*/ }\n"
    source = AOTC_IMPORT + large + "".join(storing(name, f"base() + {name[1]}") for name in names)
    project.write({"kernels.yaml": spec_of(**dict.fromkeys(names, "k.slang")), "k.slang": source})
    project.build(targets=())
    project.edit("k.slang", "base() + 9", "base() - 9")
    assert "k9" in project.rebuild(targets=())
    assert project.values("k0", "k9") == [100, 91]
