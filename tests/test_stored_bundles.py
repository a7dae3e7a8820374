"""What was built with a released aotc still opens and runs. The archive holds its spec and source too."""

import json
import lzma
import re
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import AOTC, ROOT, Bundle, refused, run


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format_2")
    with tarfile.open(fileobj=lzma.open(Path(__file__).parent / "fixtures/format_2.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module", params=["plain", "checked"])
def old(request, backend, stored):
    folder = stored / request.param
    if backend == "cuda" and (stand_in := request.getfixturevalue("cuda_stand_in")):
        sources = json.loads((stored / "cuda_sources.json").read_text())[request.param]
        code = {path: (folder / path).read_bytes() for path in sources}
        stand_in.register(code, {path: f"AOTC_WITHOUT_WATCH\n{source}" for path, source in sources.items()})
    return Bundle(folder, backend=backend, is_validated=True)


def test_format_2_runs_as_it_is(old):
    assert old.manifest["format_version"] == 2
    k = old.load(limits={"storage_buffers": 8})
    dev, ramp = k.device, np.arange(1000, dtype=np.float32)

    particles = dev.tensor(np.ones((5, 7), np.float32)).as_struct(old.module.Particle)
    k.integrate(particles[::2], 0.5)
    assert particles["pos"].numpy()[:, 0].tolist() == [1.5, 1, 1.5, 1, 1.5]

    t = dev.tensor(ramp)
    k.shift(t, t)  # which now gets its copy
    assert_array_equal(t.numpy(), np.roll(ramp, -1))
    k.saxpy(2, t, t, out=t)
    assert_array_equal(t.numpy(), 3 * np.roll(ramp, -1))

    x, dx, ones = dev.tensor(np.float32([2, 3])), dev.zeros(2), dev.tensor(np.ones(2, np.float32))
    k.power_bwd((x, dx), 3, out=(None, ones))
    assert dx.numpy().tolist() == [12, 27]
    k.power_bwd((x, dx), 9, out=(None, ones))
    with refused("power_bwd: the loop at stored.slang:19 ran past its [MaxIters(4)]", code="kernel_fault"):
        dev.sync()

    image = dev.empty_texture((2, 2), "rgba8")
    k.invert(dev.texture(np.full((2, 2, 4), 55, np.uint8), "rgba8"), image)
    assert_array_equal(image.numpy(), 200)

    result = dev.zeros(128)
    k.scale(source=dev.tensor(ramp), result=result[:100], gain=0.5)
    assert_allclose(result.numpy(), np.where(ramp < 100, ramp / 2, 0)[:128])

    if old.folder.name == "checked" and old.backend == "vulkan":  # on the stand-in, its `% 0` would trap
        k.shift(dev.zeros(0), dev.zeros(1))
        with refused("shift: argument 'src': index [", "is outside shape [0]", code="kernel_fault"):
            dev.sync()


def test_inspect_and_diff_read_format_2_and_its_spec_builds(stored):
    shown = json.loads(run(AOTC, "inspect", stored / "plain", "--json"))
    assert shown["verified"] and shown["format_version"] == 2 and len(shown["kernels"]) == 9
    run(AOTC, "build", stored / "kernels.yaml", "-o", stored / "new")
    changes = subprocess.run([AOTC, "diff", stored / "plain", stored / "new"], capture_output=True, text=True).stdout
    assert "the spirv code changed" in changes
    assert re.findall("breaking: (.*)", changes) == ["the format version changed from 2 to 3"]


def test_the_cpp_loader_of_format_2_compiles_against_this_runtime(stored, tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include "stored.hpp"
        int main() {
          auto dev = aotc::Device::vulkan();
          auto k = stored::load(*dev);
          const std::vector<float> host = {1, 2, 3};
          auto t = dev->tensor<float, 1>({3}, host);
          return k->shift(*t, *t).ok() && *t->to_vector() == std::vector<float>{2, 3, 1} ? 0 : 1;
        }""")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.18)
        project(app CXX)
        add_subdirectory("{ROOT}/runtime" runtime)
        add_subdirectory("{stored}/plain" stored)
        add_executable(app main.cpp)
        target_link_libraries(app PRIVATE stored::stored)""")
    run("cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build", "-DAOTC_WITH_CUDA=OFF")
    run("cmake", "--build", tmp_path / "build")
    run(tmp_path / "build/app")
