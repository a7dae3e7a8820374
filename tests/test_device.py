"""Ordering, batching and memory."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import aotc_runtime as rt
import numpy as np
import pytest
from dlpack_peer import CPU, Producer
from numpy.testing import assert_array_equal
from support import refused, run

SOURCE = "void plus(uint i : SV_DispatchThreadID, Tensor<int, 1> x, WTensor<int, 1> y, int n) { y[i] = x[i] + n; }"


@pytest.fixture(scope="module")
def demo(build):
    return build(SOURCE, "plus: {grid: y}\nspare: {function: plus, grid: x}")


@pytest.fixture(params=[False, True], ids=["mapped", "staged"])
def k(demo, request):
    return demo.load(staging=request.param)


def barriers(k, launches):
    before = k.device.stats()["barriers"]
    for x, y in launches:
        k.plus(x, y, 1)
    return k.device.stats()["barriers"] - before


@pytest.mark.vulkan_only
def test_barriers_only_between_dependent_launches(k):
    source, rows = k.device.empty(64, np.int32), k.device.empty((40, 64), np.int32)
    assert barriers(k, [(source, row) for row in rows]) == 0
    assert barriers(k, [(rows.reshape(-1)[200:264], k.device.empty(64, np.int32))]) == 1  # reads what was written
    assert barriers(k, [(source, rows[10]), (rows[0], rows[1])]) == 0
    assert barriers(k, [(source, rows[0])]) == 1  # writes what was read
    assert barriers(k, [(source, rows[0, ::-1])]) == 1  # writes what was written


def test_random_work_takes_effect_in_program_order(k):
    random, expected = np.random.default_rng(0), np.zeros((6, 300), np.int32)
    whole = k.device.tensor(expected)
    for step in range(3000):
        (a, b), (i, j), size = random.choice(6, 2, replace=False), random.integers(0, 200, 2), random.integers(1, 100)
        source, target = np.s_[a, i : i + size], np.s_[b, j : j + size]
        match random.integers(5):
            case 0:
                whole[target].fill(step)
                expected[target] = step
            case 1:
                whole[target].copy_from(expected[source])
                expected[target] = expected[source]
            case 2:
                whole[target].copy_from(whole[source])
                expected[target] = expected[source]
            case _:
                k.plus(whole[source], whole[target], step)
                expected[target] = expected[source] + step
    assert_array_equal(whole.numpy(), expected)


def test_launches_are_batched_and_pipelines_are_lazy(k):
    x = k.device.zeros(4, np.int32)
    assert k.supports("plus") and k.device.stats()["pipelines"] == 0
    for _ in range(500):
        k.plus(x, x, 1)
    assert (k.device.stats()["submissions"], k.device.stats()["pipelines"]) == (0, 1)
    fence = k.device.submit()
    assert fence.wait(60) and fence.done() and fence.wait()
    assert x.numpy().tolist() == [500] * 4
    k.prepare()
    assert k.device.stats()["pipelines"] == 2 * 2 + 3  # each with its fallback, and those behind strided copies


def test_dropped_tensors_outlive_their_launches(k):
    total = k.device.zeros(5000, np.int32)
    for _ in range(300):
        previous, total = total, k.device.empty(5000, np.int32)
        k.plus(previous, total, 1)
        k.device.tensor(np.full(5000, -1, np.int32))  # would reuse memory that was freed too early
    assert_array_equal(total.numpy(), 300)


def test_many_tensors_share_few_allocations(k):
    tensors = [k.device.tensor(np.int32([n])) for n in range(6000)]
    assert k.device.stats()["live_allocations"] < 10
    assert [each.numpy()[0] for each in tensors[::500]] == list(range(0, 6000, 500))


def test_memory_stays_bounded_without_a_sync(k):
    for _ in range(100):
        k.device.zeros(16 << 20, np.uint8)
    assert k.device.stats()["live_bytes"] < 400 << 20


def test_threads_share_a_device(k):
    def count(n):
        x = k.device.zeros(100, np.int32)
        for step in range(200):
            k.plus(x, x, n)
            if step % 50 == 0:
                assert x.numpy()[0] == n * (step + 1)
        return x.numpy()[-1]

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(count, range(8))) == [200 * n for n in range(8)]


def test_impossible_allocations_are_errors(k):
    with refused("cannot allocate", code="out_of_memory"):
        k.device.empty(1 << 50)
    with refused("overflows"):
        k.device.empty((1 << 40, 1 << 40))
    with refused("negative"):
        k.device.empty(-1)
    assert k.device.zeros(2).numpy().tolist() == [0, 0]


def test_impossible_dlpack_tensors_are_errors(demo):
    host = np.float32([7])
    for address, shape, strides, offset in [
        (host.ctypes.data, (2,), (1 << 62,), 0),  # 0 bytes, once it has wrapped round
        (host.ctypes.data, (1 << 32, 1 << 32), (1 << 30, -1), 0),
        (host.ctypes.data, (1,), None, (1 << 64) - 4),
        (0, (1,), None, 0),
    ]:
        with refused():
            demo.dev.from_dlpack(Producer((CPU, 0), address, shape, strides, offset))
    assert demo.dev.from_dlpack(Producer((CPU, 0), host.ctypes.data, (1,), (1 << 62,))).numpy() == 7


def test_unknown_devices_are_errors():
    with refused("index 99", code="no_device"):
        rt.Device(index=99)
    with refused("metal"):
        rt.Device("metal")
    with refused("shaderMagic"):
        rt.Device(features=["shaderMagic"])


def test_no_driver_is_an_error_and_the_process_lives(tmp_path):
    script = "import aotc_runtime as rt\ntry: rt.Device('vulkan')\nexcept rt.Error as e: print(e.code.name)"
    absent = str(tmp_path / "absent.json")
    output = run(sys.executable, "-c", script, env=os.environ | {"VK_ICD_FILENAMES": absent, "VK_DRIVER_FILES": absent})
    assert output == "no_device\n"


def test_damaged_code_never_reaches_the_driver(build):
    demo = build(SOURCE, "plus: {grid: y}", only=("spirv",))
    path, x = demo.folder / demo.program("plus")["file"], demo.dev.zeros(1, np.int32)
    path.write_bytes(path.read_bytes()[:-8])
    with refused(path.name, "damaged", code="bad_bundle"):
        demo.k.plus(x, x, 1)
    path.unlink()
    with refused(path.name, "cannot read"):
        demo.k.plus(x, x, 1)
