"""The particle sample on aarch64: cross-compiled and run under qemu, or natively on an Arm machine."""

import os
import platform

import aotc_runtime as rt
import numpy as np
import pytest
from cmake_projects import CMake
from support import ROOT, run

pytestmark = pytest.mark.vulkan_only

SAMPLE, SYSROOT = ROOT / "samples/particles", ROOT / "build/arm64"
PROJECT = f"""cmake_minimum_required(VERSION 3.20)
project(particles LANGUAGES CXX)
find_package(aotc REQUIRED)
aotc_add_bundle(sim SPEC "{SAMPLE}/kernels.yaml")
add_executable(particles "{SAMPLE}/main.cpp")
target_link_libraries(particles PRIVATE sim)
"""
# As strict about the build machine's files as Android's toolchain is.
TOOLCHAIN = """set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_FIND_ROOT_PATH /usr/aarch64-linux-gnu)
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
"""


def positions_on_this_machine(bundle):
    """What main.cpp computes, through the Python loader."""
    k = bundle.module.load(rt.Device("vulkan", profile="android-2022"))
    rows = np.tile(np.float32([0, 0, 0, 1, 0, 0.8, 0.1]), (10001, 1))
    rows[:, 0] = np.float32(0.3) + np.float32(0.6) * np.arange(10001, dtype=np.float32) / np.float32(10001)
    particles = k.device.tensor(rows).as_struct(bundle.module.Particle)
    for _ in range(120):
        k.integrate(particles[::2], {"centre": (0, 0, 0), "strength": 0.5, "softening": 0.01}, 0.01)
    return particles["pos"].numpy()


def test_the_same_numbers_on_arm(build, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    options, emulator, environment = ["-DAOTC_WITH_CUDA=OFF", "-DAOTC_WARNINGS_AS_ERRORS=ON"], [], os.environ
    if platform.machine() not in ("aarch64", "arm64"):
        if platform.freedesktop_os_release()["ID"] != "debian":
            pytest.skip("the arm64 lavapipe comes from this machine's Debian archive")
        run(ROOT / "tools/unpack-arm64-vulkan.sh", SYSROOT)
        (tmp_path / "aarch64.cmake").write_text(TOOLCHAIN)
        options.append(f"-DCMAKE_TOOLCHAIN_FILE={tmp_path}/aarch64.cmake")
        (driver,) = SYSROOT.glob("usr/share/vulkan/icd.d/lvp_icd*.json")
        emulator = ["qemu-aarch64", "-L", SYSROOT]
        environment = {"PATH": os.environ["PATH"], "VK_ICD_FILENAMES": str(driver), "MESA_SHADER_CACHE_DISABLE": "true"}
    cmake = CMake(tmp_path, tmp_path / "out")
    cmake.configure(*options)
    cmake.build()

    program = cmake.folder / "particles"
    assert int.from_bytes(program.read_bytes()[18:20], "little") == 183, "ELF's number for aarch64"
    printed = run(*emulator, program, tmp_path / "positions", env=environment)
    assert "held to android-2022, equal to the CPU" in printed
    expected = positions_on_this_machine(build.spec(SAMPLE / "kernels.yaml"))
    got = np.fromfile(tmp_path / "positions", np.float32).reshape(-1, 3)
    np.testing.assert_allclose(got, expected, rtol=0, atol=1e-5)
