"""The C++ loader: tests/cpp is built with CMake against two bundles."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest
from cpp_cases import FOLDER, cases_in, compile_cases, fixed_addresses, run_case
from support import Builder, run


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


@pytest.fixture(scope="module")
def program(first, tmp_path_factory):
    return compile_cases(first.folder.parent, tmp_path_factory.mktemp("cpp"), "address,undefined")


@pytest.mark.parametrize("case", cases_in("*_tests.cpp"))
def test_case(program, case, backend, environment, tmp_path):
    run_case(program, case, backend, environment, tmp_path)


@pytest.mark.vulkan_only
@pytest.mark.parametrize("case", cases_in("*_tests.cpp", for_vulkan_only=True))
def test_vulkan_case(program, case, backend, environment, tmp_path):
    run_case(program, case, backend, environment, tmp_path)


MISUSES = {
    "k.add(fixed, 1.0f, f2)": [
        "k.add(f2, 1.0f, fixed)",
        "k.add(d2, 1.0, d2)",
        "k.add(f1, 1.0f, f2)",
        "k.add(image, 1.0f, f2)",
    ],
    "k.values({}, {}, 1.0f, 1, f1)": ["k.values({}, {}, 1.0f, 1.5, f1)"],
    "k.add(f2, Param(1.0f), f2)": ["k.add(f2, Param(1.0), f2)", "k.add(f2, Param(1), f2)"],
    "k.activate<first::Option::Relu, 3>(f1)": [
        "k.activate<first::Option::Relu, 2>(f1)",
        "k.activate<0, 1>(f1)",
        "k.activate(f1)",
    ],
    "k.copy(canvas, canvas)": ["k.copy(canvas, image)", "k.copy(image, volume)"],
    "f2.T()->fill(0)": ["fixed.T()->fill(0)"],
}


def test_misuse_that_the_types_show_does_not_compile(first):
    wrong = [statement for statements in MISUSES.values() for statement in statements]
    statements = [*MISUSES, *wrong]
    source = """#include "first.hpp"
    using namespace aotc;
    #define GIVEN first::Kernels k, Tensor<float, 1> f1, Tensor<float, 2> f2, Tensor<const float, 2> fixed, \\
                  Tensor<double, 2> d2, Texture<2> image, RWTexture<2> canvas, RWTexture<3> volume
    #line 1 "statements"
    """ + "".join(f"Status use_{at}(GIVEN) {{ return {each}; }}\n" for at, each in enumerate(statements))
    includes = [f"-I{first.folder}", f"-I{first.folder}/runtime/include"]
    command = ["g++", "-std=c++17", "-fsyntax-only", "-w", *includes, "-xc++", "-"]
    errors = subprocess.run(command, input=source, capture_output=True, text=True).stderr
    lines = sorted({int(line) for line in re.findall(r"^statements:(\d+):", errors, re.MULTILINE)})
    assert [statements[line - 1] for line in lines] == wrong, errors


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
