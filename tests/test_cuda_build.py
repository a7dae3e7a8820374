"""Building the runtime with either back end alone."""

import re
import shutil
import struct
import subprocess

import pytest
from support import ROOT, assemble, cuda_include, run

MAIN = """
#include <aotc/aotc.hpp>
#include <cstdio>
int main() {
  std::printf("%s\\n%s\\n", aotc::Device::vulkan().message().c_str(), aotc::Device::cuda().message().c_str());
}
"""
PROJECT = f"""
cmake_minimum_required(VERSION 3.18)
project(alone LANGUAGES CXX)
add_subdirectory("{ROOT}/runtime" runtime)
add_executable(alone main.cpp)
target_link_libraries(alone PRIVATE aotc::runtime)
"""


def configure(folder, *options):
    (folder / "main.cpp").write_text(MAIN)
    (folder / "CMakeLists.txt").write_text(PROJECT)
    shutil.rmtree(folder / "out", ignore_errors=True)
    command = ["cmake", "-G", "Ninja", "-B", "out", "-DAOTC_WARNINGS_AS_ERRORS=ON", *options]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_cuda_builds_without_vulkan(tmp_path):
    # The other way round is what the packaging tests build, where cuda.h is not installed.
    output = configure(tmp_path, "-DAOTC_VULKAN_INCLUDE=OFF", f"-DAOTC_CUDA_INCLUDE={cuda_include()}")
    assert "back ends: Vulkan OFF, CUDA ON" in output
    run("cmake", "--build", "out", cwd=tmp_path)
    vulkan, cuda = run(tmp_path / "out/alone").splitlines()
    assert "built without Vulkan" in vulkan and "built without" not in cuda


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ([], "back ends: Vulkan ON, CUDA OFF"),
        (["-DAOTC_WITH_VULKAN=OFF"], "no back end to build"),
        (["-DAOTC_WITH_CUDA=ON"], "Set AOTC_CUDA_INCLUDE"),
    ],
)
def test_configuring_without_cuda_h(tmp_path, options, words):
    assert words in " ".join(configure(tmp_path, "-DAOTC_CUDA_INCLUDE=OFF", *options).split())


def test_the_runtimes_own_ptx_is_valid_at_the_old_version_it_states(tmp_path):
    tables = (ROOT / "runtime/src/copy_kernels.inc").read_text()
    blobs = re.findall(r"\.ptx\nconstexpr uint32_t \w+\[\d+\] = \{(.*?)\}", tables, re.DOTALL)
    assert blobs
    for blob in blobs:
        ptx = b"".join(struct.pack("<I", int(word, 0)) for word in re.findall(r"\w+", blob)).rstrip(b"\0")
        assert b"\n.version 7.0\n" in ptx
        (tmp_path / "own.ptx").write_bytes(ptx)
        assemble(tmp_path / "own.ptx", "sm_53")


def test_signed_integers_wrap_in_the_ptx(build):
    """The stand-in wraps them whatever the source says, so this reads what NVRTC made."""
    source = """
    bool grows(int x) { return x + 1 > x; }
    bool grows_wide(int64_t x) { return x * 2 / 2 == x; }
    bool lanes(int2 x) { return all(x - 1 < x); }
    """
    demo = build(source, "grows: {map: x}\ngrows_wide: {map: x}\nlanes: {map: x}", only=("ptx",))
    for kernel in ("grows", "grows_wide", "lanes"):
        # A compiler that assumed no overflow would store `true`, and never load x.
        assert "ld.global" in (demo.folder / demo.program(kernel, "ptx")["file"]).read_text(), kernel
