"""The C++ loader: tests/cpp is built with CMake against two bundles."""

import os
import re
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from support import ROOT, Builder, cuda_include, run

FOLDER = ROOT / "tests/cpp"
CASES = [
    (name, kind == "VULKAN_")
    for path in sorted(FOLDER.glob("*_tests.cpp"))
    for kind, name in re.findall(r"^(\w*)CASE\((\w+)\)", path.read_text(), re.MULTILINE)
]


@pytest.fixture(scope="module")
def first(bundle_source, tmp_path_factory):
    bundles, build = tmp_path_factory.mktemp("bundles"), Builder(bundle_source, tmp_path_factory)
    build.spec(FOLDER / "second.yaml", bundles / "second")
    return build.spec(FOLDER / "kernels.yaml", bundles / "first")


@pytest.fixture(scope="module")
def environment(build):
    for name in ("kernels.yaml", "second.yaml"):
        build.spec(FOLDER / name)  # tells the stand-in of their sources
    return build.environment()


def compile_tests(first, folder, sanitizers):
    options = [
        f"-DBUNDLES={first.folder.parent}",
        f"-DAOTC_CUDA_INCLUDE={cuda_include()}",
        f"-DSANITIZERS={sanitizers}",
    ]
    run("cmake", "-G", "Ninja", "-S", FOLDER, "-B", folder, *options)
    run("cmake", "--build", folder)
    return folder / "tests"


@pytest.fixture(scope="module")
def program(first, tmp_path_factory):
    return compile_tests(first, tmp_path_factory.mktemp("cpp"), "address,undefined")


@pytest.fixture(scope="module")
def racing_program(first, tmp_path_factory):
    return compile_tests(first, tmp_path_factory.mktemp("cpp"), "thread")


@cache
def fixed_addresses():
    """Debian 12's sanitizers cannot start under the address randomisation of newer kernels."""
    command = ["setarch", "--addr-no-randomize"]
    return command if subprocess.run([*command, "true"], capture_output=True).returncode == 0 else []


def run_case(program, case, backend, environment, folder):
    # The program counts its own leaks, as LeakSanitizer cannot tell them from a driver's.
    options = {
        "ASAN_OPTIONS": "detect_leaks=0:protect_shadow_gap=0",
        "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
    }
    if case.startswith("each_call"):  # these open hundreds of devices
        options["VK_INSTANCE_LAYERS"] = ""
    run(*fixed_addresses(), program, case, backend, env=environment | options, cwd=folder)


@pytest.mark.parametrize("case", [name for name, is_vulkan in CASES if not is_vulkan])
def test_case(program, case, backend, environment, tmp_path):
    run_case(program, case, backend, environment, tmp_path)


@pytest.mark.vulkan_only
@pytest.mark.parametrize("case", [name for name, is_vulkan in CASES if is_vulkan])
def test_vulkan_case(program, case, backend, environment, tmp_path):
    run_case(program, case, backend, environment, tmp_path)


@pytest.mark.parametrize("case", [name for name, _ in CASES if "thread" in name])
def test_no_races(racing_program, case, backend, environment, tmp_path):
    run_case(racing_program, case, backend, environment, tmp_path)


def compiles(first, statement):
    source = f"""#include "first.hpp"
    using namespace aotc;
    Status use(first::Kernels k, Tensor<float, 1> f1, Tensor<float, 2> f2, Tensor<const float, 2> fixed,
               Tensor<double, 2> d2, Texture<2> image, RWTexture<2> canvas, RWTexture<3> volume) {{ return {statement}; }}"""
    command = [
        "g++",
        "-std=c++17",
        "-fsyntax-only",
        f"-I{first.folder}",
        f"-I{first.folder}/runtime/include",
        "-xc++",
        "-",
    ]
    return subprocess.run(command, input=source, capture_output=True, text=True).returncode == 0


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (
            "k.add(fixed, 1.0f, f2)",
            ["k.add(f2, 1.0f, fixed)", "k.add(d2, 1.0, d2)", "k.add(f1, 1.0f, f2)", "k.add(image, 1.0f, f2)"],
        ),
        ("k.values({}, {}, 1.0f, 1, f1)", ["k.values({}, {}, 1.0f, 1.5, f1)"]),
        ("k.add(f2, Param(1.0f), f2)", ["k.add(f2, Param(1.0), f2)", "k.add(f2, Param(1), f2)"]),
        (
            "k.activate<first::Option::Relu, 3>(f1)",
            ["k.activate<first::Option::Relu, 2>(f1)", "k.activate<0, 1>(f1)", "k.activate(f1)"],
        ),
        ("k.copy(canvas, canvas)", ["k.copy(canvas, image)", "k.copy(image, volume)"]),
        ("f2.T()->fill(0)", ["fixed.T()->fill(0)"]),
    ],
)
def test_misuse_that_the_types_show_does_not_compile(first, right, wrong):
    assert compiles(first, right)
    assert [statement for statement in wrong if compiles(first, statement)] == []


def test_awkward_names_in_python(first):
    out = np.zeros((), np.int32)
    first.k.prepare_(
        first.module.Kernels_(def_=out, load=(0, 0, 1)), lambda__=10, lambda_=100, module_=1000, errno=10000
    )
    assert out == 11211
    first.k.class_(first.dev.zeros(1, first.module.Moving))


def test_python_loader_passes_mypy(first, tmp_path):
    run(sys.executable, "-m", "mypy", "--strict", first.folder / "first.py", cwd=tmp_path)


def test_the_validation_layer_is_loaded(program):
    output = subprocess.run(
        [*fixed_addresses(), program, "values", "vulkan"],
        env=os.environ | {"VK_LOADER_DEBUG": "layer", "ASAN_OPTIONS": "detect_leaks=0"},
        capture_output=True,
        text=True,
    )
    assert re.search(r"Insert instance layer .?VK_LAYER_KHRONOS_validation", output.stderr)
