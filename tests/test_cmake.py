"""aotc_add_bundle, in folders with spaces. The runtime is compiled once, and later projects import it."""

import json
import os
import re
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from cmake_projects import CMake
from support import ROOT, run

from aotc.build import compile_spec, write_bundle

START = "cmake_minimum_required(VERSION 3.20)\nproject(app LANGUAGES CXX)\nfind_package(aotc REQUIRED)\n"
KERNEL = "import aotc;\nimport numbers;\nvoid give(RWTensor<int, 1> out) { out[0] = number(); }\n"
ASK = """
#include <cstdio>
template <class Load> int ask(Load load, const aotc::DeviceOptions& options = {}) {
  auto dev = aotc::Device::vulkan(options);
  auto out = dev->zeros<int, 1>({1});
  const aotc::Status status = load(*dev)->give(*out);
  if (!status.ok()) std::puts(status.message().c_str());
  return (*out->to_vector())[0];
}
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def numbers(value):
    return f"public int number() {{ return {value}; }}\n"


def bundle_files(name, value, workgroup=1):
    kernels = f"kernels:\n  give: {{source: k.slang, grid: 1, workgroup: {workgroup}}}\n"
    return {
        f"{name}/kernels.yaml": f"name: {name}\ninclude: [my lib]\n{kernels}",
        f"{name}/k.slang": KERNEL,
        f"{name}/my lib/numbers.slang": numbers(value),
    }


def work_done(output):
    """Whether kernels were compiled, and which C++ files."""
    return "Compiling the kernels" in output, sorted(re.findall(r"Building CXX object .*/(\w+\.c\w+)\.o", output))


@pytest.fixture(scope="module")
def cache_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, workers, cache_folder):
    """A shared library with two bundles from specs, one in a subfolder, and a third that was built before."""
    source = tmp_path_factory.mktemp("mixed") / "my project"
    library = f"""#include "one.hpp"\n#include "two.hpp"\n#include "three.hpp"\n{ASK}
    extern "C" void report() {{
      std::printf("%d %d %d\\n", ask(one::load), ask(two::load), ask(three::load));
      aotc::DeviceOptions options;
      options.profile = aotc::profiles::android_2022;
      std::printf("%d\\n", ask(two::load, options));
      options.profile = *aotc::profiles::find("android-2025");
      std::printf("%d\\n", ask(two::load, options));
      options.profile = one::profile;
      std::printf("%d\\n", ask(two::load, options));
      static_assert(!two::profile.name && !aotc::profiles::find("android"));
    }}"""
    project = f"""{START}
    add_subdirectory(two)
    aotc_add_bundle(first SPEC one/kernels.yaml OPTIONS --jobs 1)
    add_subdirectory(built)
    add_library(plugin SHARED plugin.cpp)
    target_link_libraries(plugin PRIVATE first two::two three::three)
    add_executable(app main.cpp)
    target_link_libraries(app PRIVATE plugin)
    """
    write(source, bundle_files("one", 1) | bundle_files("two", 2, workgroup=256) | bundle_files("three", 3))
    write(source, {"CMakeLists.txt": project, "two/CMakeLists.txt": "aotc_add_bundle(second SPEC kernels.yaml)"})
    limits = {"VkPhysicalDeviceProperties": {"limits": {"maxComputeWorkGroupInvocations": 192}}}
    phone = {"capabilities": {"a": {"properties": limits}}, "profiles": {'my "phone"??/': {"capabilities": ["a"]}}}
    spec = "targets: {spirv: {profile: phone.json}}\n" + (source / "one/kernels.yaml").read_text()
    write(source, {"one/kernels.yaml": spec, "one/phone.json": json.dumps(phone)})
    write(source, {"plugin.cpp": library, "main.cpp": 'extern "C" void report();\nint main() { report(); }'})
    write_bundle(compile_spec(source / "three/kernels.yaml", workers, ("spirv",)), source / "built")
    cmake = CMake(source, source.with_name("my build"), cache_folder=cache_folder)
    cmake.configure("-DAOTC_WITH_CUDA=OFF")
    cmake.build()
    return cmake


def test_three_bundles_share_one_runtime_in_a_shared_library(mixed):
    plain, refusal, nothing, newer, own, _ = run(mixed.folder / "app").splitlines()
    assert (plain, nothing, newer) == ("1 2 3", "0", "2")
    assert "threads_per_group of 256" in refusal and "held to android-2022 has 128" in refusal
    assert 'held to my "phone"??/ has 192' in own
    assert len(list(mixed.folder.rglob("libaotc_runtime.a"))) == 1
    assert not (mixed.folder / "aotc/first/bundle/ptx").exists()
    assert work_done(mixed.build()) == (False, [])


def test_a_shared_library_hides_the_kernels_and_drops_unused_code(mixed):
    library = mixed.folder / "libplugin.so"
    assert not re.search(r"tables_|aotc::Module::load", run("nm", "-DC", library))
    symbols = run("nm", "-C", library)
    assert "aotc::Module::load" in symbols and "aotc::Device::allocate_texture_view" not in symbols


def small_project(mixed, folder, generator="Ninja", more=""):
    project = f"""{START}
    add_library(aotc::runtime STATIC IMPORTED)
    set_target_properties(aotc::runtime PROPERTIES IMPORTED_LOCATION "{mixed.folder}/aotc-runtime/build/libaotc_runtime.a"
                          INTERFACE_INCLUDE_DIRECTORIES "{ROOT}/runtime/include" INTERFACE_COMPILE_FEATURES cxx_std_17)
    aotc_add_bundle(kernels SPEC one/kernels.yaml TARGETS spirv)
    add_executable(app main.cpp)
    target_link_libraries(app PRIVATE kernels ${{CMAKE_DL_LIBS}})
    {more}
    """
    main = f'#include "one.hpp"\n{ASK}\nint main() {{ std::printf("%d", ask(one::load)); }}'
    write(folder / "my project", bundle_files("one", 1) | {"CMakeLists.txt": project, "main.cpp": main})
    return CMake(folder / "my project", folder / "my build", generator)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_it_rebuilds_exactly_when_needed(mixed, tmp_path, generator):
    cmake = small_project(mixed, tmp_path, generator)
    cmake.configure()
    kernels, bundle = cmake.source / "one", cmake.folder / "aotc/kernels/bundle"
    imported, deeper = kernels / "my lib/numbers.slang", kernels / "my lib/deeper.slang"

    def builds(compiled, answer):
        assert work_done(cmake.build()) == (True, compiled)
        assert run(cmake.folder / "app") == str(answer)
        assert work_done(cmake.build()) == (False, [])

    builds(["main.cpp", "one.cpp", "one_c.cpp"], 1)
    imported.touch()
    builds([], 1)

    deeper.write_text("public static const int DEEP = 5;")
    imported.write_text("import deeper;\n" + numbers("DEEP"))
    builds(["one.cpp"], 5)
    deeper.unlink()
    assert "deeper" in cmake.failure()
    assert "deeper" in cmake.failure()
    imported.write_text(numbers(6))
    builds(["one.cpp"], 6)

    (bundle / "one.cpp").unlink()
    builds(["one.cpp"], 6)
    # Without its manifest, the rest of the old bundle looks like someone else's files.
    (bundle / "manifest.json").unlink()
    imported.write_text(numbers(7))
    builds(["main.cpp", "one.cpp", "one_c.cpp"], 7)

    # A changed interface reaches its callers in the same build.
    write(
        kernels, {"kernels.yaml": (kernels / "kernels.yaml").read_text().replace("give: {", "take: {function: give, ")}
    )
    assert re.search(r"no member named .give", cmake.failure())


def test_a_bundle_too_new_for_the_runtime_is_refused_by_name(mixed, tmp_path, workers):
    cmake = small_project(mixed, tmp_path, more="add_subdirectory(later)")
    done = compile_spec(cmake.source / "one/kernels.yaml", workers, ("spirv",))
    later = done.manifest.model_copy(update={"name": "later", "format_version": done.manifest.format_version + 1})
    write_bundle(replace(done, manifest=later), cmake.source / "later")
    cmake.configure()
    assert "the bundle 'later' is newer than the aotc runtime" in cmake.failure("aotc_bundle_later").replace("\\'", "'")


def kernels_only(folder):
    project = f"{START}aotc_add_bundle(kernels SPEC one/kernels.yaml TARGETS spirv)"
    write(folder, bundle_files("one", 1) | {"CMakeLists.txt": project})
    return folder


def test_several_abis_at_once(tmp_path):
    source = kernels_only(tmp_path / "my project")
    before = sorted(source.rglob("*"))

    def build(abi):
        cmake = CMake(source, tmp_path / abi, cache_folder=tmp_path / "cache")
        cmake.configure()
        cmake.build("kernels_aotc")
        return (cmake.folder / "aotc/kernels/bundle/manifest.json").read_text()

    with ThreadPoolExecutor(3) as pool:
        manifests = set(pool.map(build, ["arm64-v8a", "armeabi-v7a", "x86_64"]))
    assert len(manifests) == 1 and sorted(source.rglob("*")) == before


def test_an_upgrade_rebuilds_even_when_its_files_look_old(tmp_path):
    installed = tmp_path / "site"
    for name in ("aotc", "templates", "runtime"):
        shutil.copytree(ROOT / name, installed / name)
    launcher = tmp_path / "bin/aotc"
    write(tmp_path, {"bin/aotc": f'#!/bin/sh\ncd "{installed}" && exec "{sys.executable}" -m aotc "$@"\n'})
    launcher.chmod(0o755)
    cmake = CMake(kernels_only(tmp_path / "project"), tmp_path / "build", aotc=launcher)
    cmake.configure()
    cmake.build("kernels_aotc")

    # As an installer does that links files in from its cache, and writes only the launcher.
    for name, text in {"aotc/__init__.py": '__version__ = "99.0"\n', "runtime/src/view.cpp": "// newer\n"}.items():
        with (installed / name).open("a") as file:
            file.write(text)
        os.utime(installed / name, (0, 0))
    launcher.touch()
    cmake.build("kernels_aotc")
    assert json.loads((cmake.folder / "aotc/kernels/bundle/manifest.json").read_text())["compiler"]["aotc"] == "99.0"
    compiled = cmake.folder / "aotc-runtime/source/src/view.cpp"
    assert compiled.read_text().endswith("// newer\n") and compiled.stat().st_mtime >= launcher.stat().st_mtime


def test_a_spec_without_a_name_stops_the_configuration(tmp_path):
    source = kernels_only(tmp_path / "project")
    (source / "one/kernels.yaml").write_text("kernels: {}\n")
    with pytest.raises(AssertionError, match="`name` is missing"):
        CMake(source, tmp_path / "build").configure()
