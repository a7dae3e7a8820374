"""The generated loaders as source code: names, comments, types, damage, and what a load costs."""

import ast
import inspect
import os
import re
import shutil
import subprocess
import sys

import aotc_runtime as rt
import numpy as np
import pytest
from support import Builder, Bundle, refused, run

from aotc.build import write_bundle
from aotc.diagnostics import Location
from aotc.loaders.comments import comment_above
from aotc.loaders.cpp import cpp_loader
from aotc.loaders.names import cpp_namespace

pytestmark = pytest.mark.vulkan_only

COMMENT = 'Says "hi" \'\'\' """ */ /* ??/ \\N{x} {{ é 🙂 }} \\\nends in a trigraph ??/\nends in a quote "'
SOURCE = f"""
{"".join(f"/// {line}{os.linesep}" for line in COMMENT.splitlines())}\
void put(RWTensor<int, 0> out, int value) {{ out.store(value); }}

struct tuple {{ int errno; int NULL; int INT_MAX; int min; int near; int lambda; int __x; int _Y; int größe; }}
typealias Values = tuple;
struct Option {{ RWTensor<int, 0> self; Values tuple; int _rt; int restrict; }}
typealias Held = Option;
struct Layer {{ Held Option; Held other; }}
enum Mode {{ None, EOF, ERROR }}

/** Takes \u202eevery\x0c name\u2028.
 *
 *   Indented. */
void names<let _t : int, let RADIUS : int, let yield : Mode>(Layer layer, int self, int _rt, int features, int max, int assert, int None)
{{
    let t = layer.Option.tuple;
    layer.other.self.store(t.errno + t.NULL + t.INT_MAX + t.min + t.near + t.lambda + t.__x + t._Y + t.größe
        + layer.other._rt + layer.other.restrict + self + _rt + features + max + assert + None + 100 * _t + 1000 * RADIUS + 10000 * int(yield));
}}
[Differentiable] float3 scale(float3 x, no_diff float2x2 by, float gain) {{ return x * by[1][0] * gain; }}
"""
AWKWARD = "class def int tuple Layer load Kernels supports why_not prepare device self module_ errno max EOF class_ on".split()
KERNELS = "".join(f"{name}: {{function: put, grid: 1}}\n" for name in ["put", *AWKWARD]) + (
    "names: {grid: 1, template_args: {_t: [1, 2], RADIUS: [1, 2], yield: [None, EOF, ERROR]}}\n"
    "scale: {map: x, differentiable: bwd}"
)


@pytest.fixture(scope="module")
def demo(bundle_source, tmp_path_factory):
    return Builder(bundle_source, tmp_path_factory)(
        SOURCE, KERNELS, ("spirv",), head="targets: {spirv: {profile: android-2022}}\n"
    )


def renamed(demo, name, folder, **changes):
    manifest = demo.compilation.manifest.model_copy(update={"name": name} | changes)
    write_bundle(type(demo.compilation)(**vars(demo.compilation) | {"manifest": manifest}), folder)
    return folder


def test_awkward_names_run_in_python(demo):
    out, spelled = np.zeros((), np.int32), {"class": "class__"}
    spelled |= {name: f"{name}_" for name in "def supports why_not prepare device".split()}
    for value, name in enumerate(AWKWARD, 1):
        getattr(demo.k, spelled.get(name, name))(out=out, value=value)
        assert out == value and demo.k.supports(name) and not demo.k.why_not(name)
    values = dict.fromkeys(demo.module.tuple_.names, 1)
    option = demo.module.Option(self_=(total := demo.dev.zeros((), np.int32)), tuple=values, _rt_=1, restrict=1)
    layer = demo.module.Layer(Option=demo.module.Option(out, values, 0, 0), other=option)
    demo.k.names(layer=layer, self_=1, _rt=1, features=1, max=1, assert_=1, None_=1, _t_=2, RADIUS=1, yield_="ERROR")
    assert total.numpy() == 21217


@pytest.mark.parametrize(("name", "module"), [("class", "class_"), ("math", "math_"), ("python", "python")])
def test_a_bundle_with_a_taken_name_imports(demo, tmp_path, name, module):
    script = f"import aotc_runtime as rt, {module} as m; k = m.load(rt.Device()); x = k.device.zeros((), 'int32'); k.put(x, 3); print(x.numpy())"
    assert run(sys.executable, "-c", script, cwd=renamed(demo, name, tmp_path / "out")) == "3\n"


def test_the_loader_has_the_specs_profile(demo):
    assert rt.Device("vulkan", profile=demo.module.PROFILE).limits["storage_buffers"] == 4


def test_the_build_says_when_it_respells_the_bundle(build):
    files = {"kernels.yaml": "name: time\nkernels:\n  put: {source: k.slang, grid: 1}"}
    [warning] = build("void put() {}", "", only=("spirv",), files=files).compilation.warnings
    assert "module is 'time_' and the C++ namespace is 'time_'" in warning.message


def test_comments_are_docstrings(demo):
    stub = {
        each.name: each
        for each in ast.walk(ast.parse((demo.folder / "demo.pyi").read_text()))
        if isinstance(each, ast.FunctionDef)
    }
    for name, text in (("put", COMMENT), ("names", "Takes  every  name .\n\n  Indented.")):
        assert (
            inspect.getdoc(getattr(demo.module.Kernels, name))
            == inspect.cleandoc(text)
            == ast.get_docstring(stub[name])
        )
    assert list(inspect.signature(demo.k.put).parameters) == ["out", "value"] and "scale_bwd" in dir(demo.k)
    assert f"  /// {COMMENT.splitlines()[-1]}\n  ::aotc::Status put(" in (demo.folder / "demo.hpp").read_text()


@pytest.mark.parametrize(
    ("above", "doc"),
    [
        ("// One.\n//\n//   Two.\n", "One.\n\n  Two."),
        ("// Of the file.\n\n", None),
        ("int a;  // Of a.\n", None),
        ("// Of g.\nvoid g() {}\n", None),
        ("// Of N.\n#define N 1\n", None),
        ('/// One.\n[shader("compute")]\n//! Two.\n[numthreads(1, 1, 1)]  // Of that.\n__generic<T>\n', "One.\nTwo."),
        ("/*\n    One;\n\n    two }\n*/\n", "One;\n\ntwo }"),
        ("// ------\n// One.\n//////////\n", "One."),
        ('static const string s = "/*";\n/* One. */\n', "One."),
    ],
)
@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r", "utf-16")])
def test_which_comment_belongs_to_a_function(tmp_path, above, doc, newline, encoding):
    (tmp_path / "k.slang").write_text(f"{above}void\nf() {{}}\n", encoding, newline=newline)
    assert comment_above(Location(str(tmp_path / "k.slang"), above.count("\n") + 2)) == doc


TYPED_USE = """
import aotc_runtime as rt
import numpy as np
import demo

k = demo.load(rt.Device(features=demo.FEATURES, profile=demo.PROFILE))
t, a, by = k.device.zeros(3, demo.tuple_), np.zeros(3), [(1.0, 2.0), (3.0, 4.0)]
option = demo.Option(t, {"min": 1}, 1, 2)
layer = demo.Layer(option, option)
k.put(t, 1)
k.int(out=a, value=1)
k.scale((1, 2, 3), by, 2).numpy()
k.scale_bwd((t, t), np.eye(2), (2.0, t), out=(t, t))
k.names(layer, 1, 1, 1, 1, 1, 1, _t_=1, RADIUS=2, yield_="EOF")
k.put(t, 1.5)  # wrong
k.put(t)  # wrong
k.put(1, 1)  # wrong
k.putt(t, 1)  # wrong
k.put(k.device.empty_texture(1, "r8"), 1)  # wrong
k.scale("x", by, 2)  # wrong
k.scale(t, [1.0, 2.0], 2)  # wrong
k.scale(t, by, t)  # wrong
k.scale(t, by, 2).nump()  # wrong
k.names(option, 1, 1, 1, 1, 1, 1, _t_=1, RADIUS=2, yield_="EOF")  # wrong
k.names(layer, 1, 1, 1, 1, 1, 1, _t_=1, RADIUS=3, yield_="EOF")  # wrong
k.names(layer, 1, 1, 1, 1, 1, 1, _t_=1, RADIUS=2)  # wrong
demo.Option(t, 1, 1, 2)  # wrong
"""


def test_mypy_takes_the_loader_and_right_calls_and_refuses_wrong_ones(demo, tmp_path):
    (tmp_path / "use.py").write_text(TYPED_USE)
    shutil.copy(demo.folder / "demo.pyi", tmp_path)
    shutil.copy(demo.folder / "demo.py", tmp_path / "module.py")
    done = subprocess.run([sys.executable, "-m", "mypy", "--strict", "."], cwd=tmp_path, capture_output=True, text=True)
    wrong = {f"use.py:{number}" for number, line in enumerate(TYPED_USE.splitlines(), 1) if line.endswith("wrong")}
    assert set(re.findall(r"^(\S+): error", done.stdout, re.MULTILINE)) == wrong, done.stdout + done.stderr


CALLER = """
#include <cerrno>
#include <climits>
#include <cstdio>
#include <ctime>
#define max(a, b) macro
#define near macro +
#define None 0L
#define ERROR 0
#define RADIUS 2
"""
CALLER = (
    CALLER.replace("#define max", "#include <aotc/aotc.hpp>\n#define max")
    + """
#include "time.hpp"
static_assert(None == 0 && RADIUS == 2, "the macros are back");
#undef max
#undef ERROR

int main() {
  aotc::DeviceOptions options;
  options.profile = time_::profile;
  const auto device = aotc::Device::vulkan(options);
  if (device->limits().storage_buffers != 4) return 1;
  const auto k = time_::load(*device);
  const auto out = *device->zeros<int, 0>({});
  auto show = [&](const aotc::Status& status) {
    std::printf("%s\\n", status.ok() ? std::to_string(out.to_vector()->at(0)).c_str() : status.message().c_str());
  };
  const time_::Option_ option{out, {1, 1, 1, 1, 1, 1, 1, 1, 1}, 1, 1};
  auto first = option;
  first.self = *device->zeros<int, 0>({});
  show(k->names<2, 1, time_::Option::ERROR>({first, option}, 1, 1, 1, 1, 1, 1));
  CALLS
}
"""
)
STRICT = ["-std=c++17", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture(scope="module")
def cpp_project(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    spelled = {name: f"{name}_" for name in "int Kernels supports prepare module_ errno EOF".split()} | {
        "class": "class__"
    }
    calls = [f"show(k->{spelled.get(name, name)}(out, {value}));" for value, name in enumerate(AWKWARD)]
    (folder / "main.cpp").write_text(CALLER.replace("CALLS", "\n".join(calls)))
    renamed(demo, "time", folder / "time")
    return folder


@pytest.fixture(scope="module")
def program(cpp_project):
    (cpp_project / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(names LANGUAGES CXX)
        add_compile_options({" ".join(STRICT)})
        add_subdirectory(time)
        add_executable(names main.cpp)
        target_link_libraries(names time::time)""")
    run("cmake", "-G", "Ninja", "-B", "build", "-DAOTC_WITH_CUDA=OFF", "-DCMAKE_CXX_COMPILER=g++", cwd=cpp_project)
    run("cmake", "--build", cpp_project / "build")
    return cpp_project / "build/names"


def test_awkward_names_run_in_cpp(program):
    assert run(program).split() == ["21217", *map(str, range(len(AWKWARD)))]


def check_syntax(compiler, bundle, *sources, options=STRICT):
    command = [compiler, *options, "-fsyntax-only", f"-I{bundle}", f"-I{bundle}/runtime/include", *sources]
    return subprocess.run(command, capture_output=True, text=True).stderr


def test_clang_has_no_warning_either(cpp_project):
    assert not check_syntax("clang++", cpp_project / "time", cpp_project / "main.cpp", *cpp_project.glob("time/*.cpp"))


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_the_c_header_has_no_warning_as_c_or_cpp(cpp_project, tmp_path, compiler):
    includes = "".join(f'#include "{name}.h"\n' for name in ("errno", "limits", "time", "time_"))
    (tmp_path / "use.c").write_text(f"#define near macro +\n{includes}int main(void) {{ return time_put(0, 0, 1); }}\n")
    for language in (["-xc", "-std=c11"], ["-xc++", "-std=c++17"]):
        assert not check_syntax(compiler, cpp_project / "time", tmp_path / "use.c", options=language + STRICT[1:])


def test_any_macro_or_function_of_the_c_library_can_be_a_name(demo, tmp_path):
    headers = "".join(
        f"#include <c{name}>\n" for name in "assert errno limits math signal stdio stdlib string time".split()
    )
    macros = re.findall(r"#define ([A-Za-z]\w*)", run("g++", "-xc++", "-dM", "-E", "-", input=headers))
    manifest = demo.compilation.manifest
    field = manifest.structs[0].fields[0]
    fields = tuple(field.model_copy(update={"name": name, "offset": 4 * at}) for at, name in enumerate(macros))
    struct = manifest.structs[0].model_copy(update={"name": "All", "fields": fields, "size": 4 * len(fields)})
    header = cpp_loader(manifest.model_copy(update={"structs": (struct,), "groups": (), "kernels": ()}), {})["demo.hpp"]
    spaces = "".join(
        f"namespace {cpp_namespace(name)} {{}}\n" for name in "log index random y1 signal gamma div".split()
    )
    (tmp_path / "all.cpp").write_text(headers + header.replace("#pragma once", "") + spaces)
    assert len(macros) > 500 and not check_syntax("g++", demo.folder, tmp_path / "all.cpp")


def test_a_newer_bundle_is_refused_by_name(demo, tmp_path):
    folder = renamed(demo, "future", tmp_path / "out", format_version=99)
    with refused("'future'", "format 99", "upgrade", code="bad_bundle"):
        Bundle(folder, is_validated=True).module  # noqa: B018
    assert "the bundle 'future' is newer" in check_syntax("g++", folder, folder / "future.cpp")


def test_a_bundle_of_the_unreleased_format_is_refused(demo, tmp_path):
    folder = renamed(demo, "early", tmp_path / "out", format_version=1)
    with refused("'early'", "build it again", code="bad_bundle"):
        Bundle(folder, is_validated=True).module  # noqa: B018


def test_altered_code_in_a_program_never_reaches_the_driver(demo, program, tmp_path):
    code, binary = (demo.folder / demo.program("put")["file"]).read_bytes(), program.read_bytes()
    assert binary.count(code) == 1
    for damaged in (code[:-40] + bytes(40), code[:99] + bytes([code[99] ^ 1]) + code[100:]):
        shutil.copy(program, tmp_path / "damaged").write_bytes(binary.replace(code, damaged))
        sound, *others = run(tmp_path / "damaged").splitlines()
        assert sound == "21217" and others == [f"{name}: {others[0].partition(' ')[2]}" for name in AWKWARD]
        assert "its code is damaged" in others[0]


@pytest.mark.parametrize("pattern", ["spirv/put-*", "python/put-*"])
@pytest.mark.parametrize("damage", [lambda code: code[:-8], lambda code: b"", lambda code: code[::-1]])
def test_an_altered_file_never_reaches_the_driver(demo, tmp_path, pattern, damage):
    copy = Bundle(shutil.copytree(demo.folder, tmp_path / "copy"), is_validated=True)
    [path] = copy.folder.glob(pattern)
    path.write_bytes(damage(path.read_bytes()))
    with refused(path.name, "damaged", code="bad_bundle"):
        copy.k.put(np.zeros((), np.int32), 1)
    with refused(path.name):
        copy.k.prepare()
    assert copy.dev.stats()["pipelines"] == 0


def test_a_bundle_still_runs_after_git_changes_its_line_ends(demo, tmp_path):
    copy = Bundle(shutil.copytree(demo.folder, tmp_path / "copy"), is_validated=True)
    for path in copy.folder.rglob("*.py"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    copy.k.put(out := np.zeros((), np.int32), 5)
    assert out == 5


FIRST_LAUNCH = """
import sys, numpy
before, opened = set(sys.modules), []
import aotc_runtime as rt
print(*set(sys.modules) - before)
sys.addaudithook(lambda event, details: event == "open" and opened.append(str(details[0])))
import demo
k = demo.load(rt.Device())
k.put(k.device.zeros((), "int32"), 1)
print(*opened)
"""


def test_running_one_kernel_reads_nothing_of_the_others(demo):
    shutil.rmtree(demo.folder / "__pycache__", ignore_errors=True)  # which an earlier test may have left
    imported, opened = run(sys.executable, "-B", "-c", FIRST_LAUNCH, cwd=demo.folder).splitlines()
    assert not re.findall(r"torch|autograd|hashlib|host_arrays", imported)
    own = [
        re.sub(r"-\w+", "", each.removeprefix(f"{demo.folder}/")) for each in opened.split() if str(demo.folder) in each
    ]
    assert [each for each in own if "__pycache__" not in each] == ["demo.py", "python/put.py", "spirv/put.spv"]
    assert "put" not in {
        each.name
        for each in ast.walk(ast.parse((demo.folder / "demo.py").read_text()))
        if isinstance(each, ast.FunctionDef)
    }
