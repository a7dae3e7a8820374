"""The CUDA back end: contexts, streams, capture, and the choice of code."""

import gc
import os
import re
import sys

import aotc_runtime as rt
import numpy as np
import pytest
from dlpack_peer import address_of
from numpy.testing import assert_allclose
from support import refused, run

pytestmark = pytest.mark.cuda_only

ADD = "void add(uint i : SV_DispatchThreadID, RWTensor<int, 1> x, int n) { x[i] += n; }"
SOURCE = f"""
{ADD}
void copy(uint2 t : SV_DispatchThreadID, Texture2D<float> a, RWTexture2D<float> b) {{ b[t] = a[t] + 1; }}
void corners(Texture2D<float2> image, SamplerState s, WTensor<float4, 1> out)
{{
    out[0] = image.GatherRed(s, 0.5); out[1] = image.GatherGreen(s, 0.5); out[2] = image.GatherAlpha(s, 0.5);
}}
void signs(int n, WTensor<int, 1> out) {{ out[0] = asint(uint(n)) >> 1; out[1] = int(max(uint64_t(n), 1) >> 60); }}
void stray(RWTensor<int, 2> x, int row) {{ x[row, 0] = 1; }}
"""
KERNELS = "add: {grid: x}\ncopy: {grid: b}\ncorners: {grid: 1}\nsigns: {grid: 1}\nstray: {grid: 1, bounds: unchecked}"


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, KERNELS)


@pytest.fixture
def k(demo):
    return demo.load()


def test_cuda_is_the_default_where_it_opens(k):
    assert rt.Device().backend == k.device.backend == "cuda"
    with refused("no CUDA device at index 99", code="no_device"):
        rt.Device("cuda", index=99)


def test_a_driver_without_a_device_leaves_vulkan(stand_in):
    stand_in.library.stand_in_pose_as(12090, 0)
    with refused("CUDA_ERROR_NO_DEVICE", code="no_device"):
        rt.Device("cuda")
    assert rt.Device().backend == "vulkan"
    with refused("CUDA", code="unsupported"):
        rt.Device().stream = 1


def test_no_driver_is_an_error_and_the_process_lives(stand_in, tmp_path):
    (tmp_path / "libcuda.so.1").touch()  # hides any real one
    script = "import aotc_runtime as rt\ntry: rt.Device('cuda')\nexcept rt.Error as e: print(e.code.name, e)"
    output = run(sys.executable, "-c", script, env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path)})
    assert output.startswith("no_device no CUDA driver is installed")


def test_the_current_context_is_left_as_it_was(demo, cuda_driver):
    def work():
        k = demo.load()
        x = k.device.zeros(3, np.int32)
        k.add(x, 2)
        return x.numpy().tolist()

    before = cuda_driver.current_context()
    assert work() == [2, 2, 2] and cuda_driver.current_context() == before
    with cuda_driver.in_context():
        primary = cuda_driver.current_context()
        assert work() == [2, 2, 2] and cuda_driver.current_context() == primary


def test_a_steady_launch_is_one_driver_call(k, stand_in, cuda_driver):
    x, a, b = k.device.zeros(3, np.int32), *(k.device.empty_texture((2, 2), "r32f") for _ in "ab")
    with cuda_driver.in_context():
        for _ in range(2):
            stand_in.library.stand_in_start_trace()
            k.add(x, 1)
            k.copy(a, b)
            calls = stand_in.library.stand_in_end_trace().decode().split()
    assert calls == ["cuCtxGetCurrent", "cuLaunchKernel"] * 2


def test_a_wide_grid_is_one_launch(demo):
    k = demo.module.load(rt.Device("cuda"))
    x = k.device.zeros(65536 * demo.variants("add")[0]["workgroup"][0], np.int32)
    k.add(x, 1)
    assert k.device.stats()["dispatches"] == 1 and (x.numpy() == 1).all()


def test_work_goes_on_the_callers_stream(demo, cuda_driver):
    stream = cuda_driver.new_stream()
    k = demo.load(stream=stream)
    x = k.device.zeros(2, np.int32)
    k.add(x, 7)
    assert k.device.stream == stream
    assert cuda_driver.read(address_of(x), 2, np.int32, stream).tolist() == [7, 7]


def test_program_order_holds_across_streams(k, cuda_driver):
    x, streams = k.device.zeros(1, np.int32), [0, cuda_driver.new_stream(), cuda_driver.new_stream()]
    for step in range(1, 11):
        k.device.stream = streams[step % 3]
        k.add(x, step)
    assert x.numpy() == 55


def test_a_fence_is_done_only_once_the_work_is(k, stand_in):
    k.add(k.device.zeros(1, np.int32), 1)
    fence = k.device.submit()
    assert not fence.done()
    assert fence.wait(10) and fence.done()


@pytest.mark.parametrize("is_set_first", [True, False])
def test_add_one_captured_and_replayed_three_times(k, cuda_driver, is_set_first):
    x, stream = k.device.zeros(4, np.int32), cuda_driver.new_stream()
    k.device.sync()
    if is_set_first:
        k.device.stream = stream
    with cuda_driver.capture(stream) as replay:
        k.device.stream = stream
        k.add(x, 1)  # its first launch, which loads the module
    assert x.numpy().tolist() == [0] * 4
    for _ in range(3):
        replay()
    assert x.numpy().tolist() == [3] * 4


def test_a_graph_keeps_the_memory_that_was_made_in_its_capture(k, cuda_driver):
    dev = k.device
    dev.stream = cuda_driver.new_stream()
    x, image, dropped = dev.zeros(4, np.int32), dev.empty_texture((1, 2), "r32f"), dev.empty_texture((9, 9), "r8")
    dev.sync()
    with cuda_driver.capture(dev.stream) as replay:
        del dropped
        x.copy_from(dev.tensor(np.int32([1, 2, 3, 4]))[::-1])
        k.copy(dev.texture(np.float32([[5, 6]]), "r32f"), image)
        with refused("captured", code="invalid_argument"):
            x.numpy()
        with refused("capture", code="invalid_argument"):
            dev.stream = 0
    others = [dev.tensor(np.full(4, -1, np.int32)) for _ in range(8)]
    replay()
    assert x.numpy().tolist() == [4, 3, 2, 1] and image.numpy().ravel().tolist() == [6, 7]
    assert all((each.numpy() == -1).all() for each in others)


def test_gather(k):
    out = np.zeros((3, 4), np.float32)
    k.corners(k.device.texture(np.float32([[[1, 5], [2, 6]], [[3, 7], [4, 8]]]), "rg32f"), out)
    assert_allclose(out, [[3, 4, 2, 1], [7, 8, 6, 5], [1, 1, 1, 1]])


def test_intrinsics_keep_their_signedness(k):
    out = np.zeros(2, np.int32)
    k.signs(-4, out)
    assert out.tolist() == [-2, 15]


def test_closing_a_device_destroys_all_that_it_made(demo, stand_in):
    gc.collect()
    before = stand_in.library.stand_in_live_objects()
    k = demo.load()
    k.copy(k.device.texture(np.ones((2, 2), np.float32), "r32f"), k.device.empty_texture((2, 2), "r32f"))
    k.add(k.device.zeros(9, np.int32), 1)
    assert stand_in.library.stand_in_live_objects() > before
    del k
    assert stand_in.library.stand_in_live_objects() == before


def test_idle_memory_is_given_back_when_there_is_no_more(k, stand_in):
    for megabytes in (400, 450, 500):  # of its 1,024
        k.device.empty(megabytes << 20, np.uint8)[:4].fill(0)
    assert k.device.stats()["live_bytes"] == 500 << 20
    k.device.sync()
    assert k.device.stats()["live_bytes"] == 0


def test_a_fault_in_a_kernel_is_a_lost_device(build, demo):
    script = """if True:
        import aotc_runtime as rt, demo
        k = demo.load(rt.Device("cuda"))
        k.stray(k.device.zeros((2, 1 << 18), "i4"), 1 << 30)
        try: k.device.sync()
        except rt.Error as error: raise SystemExit(error.code.name)
    """
    with pytest.raises(AssertionError, match="device_lost"):
        run(sys.executable, "-c", script, env=build.environment(), cwd=demo.folder)


@pytest.fixture(scope="module")
def by_architecture(build):
    return build(ADD, "add: {grid: x}", head="targets: {ptx: {arch: [sm_75, sm_80, sm_87]}}\n")


@pytest.mark.parametrize(
    ("driver", "architecture", "chosen"),
    [
        (12020, 87, "sm_87 cubin"),  # a driver older than the PTX
        (12000, 75, "sm_75 cubin"),
        (12090, 86, "sm_80 cubin"),
        (12090, 89, "sm_80 cubin"),  # and not the Tegra's
        (12090, 90, "sm_87 ptx"),
        (13000, 120, "sm_87 ptx"),
    ],
)
def test_the_best_code_is_chosen(by_architecture, stand_in, driver, architecture, chosen):
    stand_in.library.stand_in_pose_as(driver, architecture)
    k = by_architecture.load()
    x = k.device.zeros(4, np.int32)
    k.add(x[::2], 1)
    assert stand_in.library.stand_in_last_loaded().decode() == chosen
    assert x[::-1].numpy().tolist() == [0, 1, 0, 1]  # with the runtime's own kernel, which has no cubin


@pytest.mark.parametrize(
    ("driver", "architecture", "words"),
    [
        (12080, 90, ["PTX is version 8.8", "CUDA 12.9", "CUDA 12.8", "add sm_90"]),
        (11040, 87, ["PTX is version 8.8", "CUDA 11.4", "sm_87 needs CUDA 12.0"]),
        (12090, 61, ["sm_75, sm_80, sm_87", "device is sm_61"]),
    ],
)
def test_a_clash_names_both_sides(by_architecture, stand_in, driver, architecture, words):
    stand_in.library.stand_in_pose_as(driver, architecture)
    k = by_architecture.load()
    k.prepare()
    assert not k.supports("add")
    with refused("add", *words, code="unsupported"):
        k.add(k.device.zeros(1, np.int32), 1)


@pytest.mark.parametrize(
    ("element", "bits"),
    [
        ("float", [32]),
        ("float3", [32] * 3),
        ("half", [16]),
        ("uint8_t", [8]),
        ("double", [64]),
        ("Particle", [32] * 7),
        ("Mixed", [32] * 3),  # narrow fields share a word
    ],
)
def test_loads_and_stores_are_full_width(build, element, bits):
    source = """
    struct Particle { float3 pos; float mass; float3 vel; }
    struct Mixed { float a; half b; uint8_t c; float d; }
    void move<T>(uint i : SV_DispatchThreadID, Tensor<T, 1> x, WTensor<T, 1> y) { y[i] = x[i]; }
    """
    bundle = build(source, f"move: {{grid: y, template_args: {{T: {element}}}}}", only=("ptx",))
    ptx = (bundle.folder / bundle.program("move", "ptx")["file"]).read_text()
    for operation in ("ld", "st"):
        accesses = re.findall(rf"\b{operation}\.(?!param)(\S*?)\.?[a-z](\d+)\s", ptx)
        assert sorted((space, int(width)) for space, width in accesses) == [("global", width) for width in bits]
