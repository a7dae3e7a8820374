"""The reference pages' examples are fragments. They run, or compile, among the names that they take for granted."""

import re
import sys

import aotc_runtime as rt
import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose
from support import ROOT, run

pytestmark = pytest.mark.vulkan_only

MORE_KERNELS = """
void matmul<T : IArithmetic>(uint2 at : SV_DispatchThreadID, Tensor<T, 2> a, Tensor<T, 2> b, WTensor<T, 2> c) { c[at] = a[at.y, 0] * b[0, at.x]; }
void draw(uint2 at : SV_DispatchThreadID, Tensor<Particle, 1> p, RWTexture2D<float4> image) { image[at] = p[0].mass; }
"""
GIVEN_IN_CPP = """
void log(const std::string&); int64_t n; std::vector<sim::Particle> host; sim::Kernels* k; VkDeviceCreateInfo device_info;
VkInstance instance; VkPhysicalDevice physical; VkDevice device; VkQueue queue; uint32_t family, width, height;
VkBuffer buffer; VkDeviceSize buffer_size; VkImage image; VkFlags buffer_usage, image_usage;
struct { aotc::vulkan::Recording recording; VkCommandBuffer commands; } slot;
"""


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    found = re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    assert found
    return found


@pytest.fixture(scope="module")
def sim(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    spec = yaml.safe_load(blocks("spec.md", "yaml")[0])
    spec["kernels"] |= {
        name: {"source": "particles.slang", "grid": grid} for name, grid in (("draw", "image"), ("scale", "x"))
    }
    (folder / "kernels.yaml").write_text(yaml.safe_dump(spec))
    source = blocks("kernels.md", "slang")[0].replace("float saxpy", "[Differentiable] float saxpy")
    for name in ("particles.slang", "linalg.slang"):
        (folder / name).write_text(source + blocks("porting.md", "slang")[0] + MORE_KERNELS)
    return build.spec(folder / "kernels.yaml", only=("spirv",))


def test_python(sim, monkeypatch):
    monkeypatch.setitem(sys.modules, "sim", sim.module)
    names = {"rows": np.ones((4, 7), np.float32), "x": np.ones((2, 2), np.float32), "y": np.ones(2, np.float32)}
    for text in blocks("loaders.md", "python") + blocks("frames.md", "python"):
        exec(text, names)
    assert_allclose(names["p"]["pos"].numpy()[:2, 0], [1.05, 1.04], rtol=1e-6)
    assert [each.kernel for each in names["launches"]] == ["integrate"]

    dev = names["dev"]
    names |= {name: dev.tensor(np.ones(2, np.float32)) for name in ("x", "y", "vx", "vy", "dout")}
    names |= {"dx": dev.zeros(2), "da": dev.zeros(())}
    exec(blocks("gradients.md", "python")[0], names)
    assert (names["da"].numpy(), names["dx"].numpy()[0], names["tangent"].numpy()[0]) == (2, 2, 3)
    exec(blocks("deployment.md", "python")[0], names)
    assert names["dev"].limits["storage_buffers"] == 4


def test_autograd(sim):
    torch = pytest.importorskip("torch")
    x = torch.ones(2, requires_grad=True)
    exec(
        blocks("gradients.md", "python")[1],
        {"k": sim.module.load(rt.Device("vulkan")), "a": 2.0, "x": x, "y": torch.ones(2)},
    )
    assert x.grad.tolist() == [12, 12]


def in_functions(fragments):
    bodies = (re.sub(r"^#include .*", "", each, flags=re.MULTILINE) for each in fragments)
    return "".join(f"void example_{number}(void) {{\n{body}}}\n" for number, body in enumerate(bodies))


def test_cpp_and_c_compile(sim):
    options = ["-fsyntax-only", f"-I{sim.folder}", f"-I{sim.folder}/runtime/include", "-"]
    cpp = [each for page in ("loaders.md", "frames.md", "deployment.md") for each in blocks(page, "cpp")]
    run(
        "g++",
        "-std=c++17",
        "-xc++",
        *options,
        input=f'#include "sim.hpp"\n#include <aotc/vulkan.hpp>\n{GIVEN_IN_CPP}{in_functions(cpp)}',
    )
    c = '#include "sim.h"\nvoid report(const char*); int64_t n;\n#define log report\n' + in_functions(
        blocks("loaders.md", "c")
    )
    run("gcc", "-std=c11", "-Werror", "-xc", *options, input=c)
