"""Handles can be dropped in any order, on any thread, and left to the end of the process or to a fork."""

import gc
import itertools
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import ROOT, run

SOURCE = """
void spin(uint i : SV_DispatchThreadID, RWTensor<uint, 1> x, uint turns)
{
    uint value = x[i];
    for (uint turn = 0; turn < turns; ++turn) value += 1 + (value >> 30);
    x[i] = value;
}
"""


@pytest.fixture(scope="module")
def bundle(build):
    return build(SOURCE, "spin: {grid: x}")


def handles(bundle):
    """One of each kind, with work in flight and work not yet submitted. The array will hold 12."""
    k = bundle.load()
    dev = k.device
    x, mapped, turns = dev.zeros(64, np.uint32), dev.mapped(64, np.uint32), dev.param(2)
    array = mapped.map()
    with dev.record() as graph:
        for _ in range(3):
            k.spin(x, turns)
        mapped.copy_from(x)
    graph.run()
    fence = dev.submit()
    graph.run()
    return {"dev": dev, "k": k, "x": x, "graph": graph, "turns": turns, "fence": fence, "array": array}


USES = {
    "dev": lambda dev: dev.sync() is None,
    "k": lambda k: k.spin(k.device.zeros(1, np.uint32), 1) is None,
    "x": lambda x: x.numpy()[-1] % 6 == 0 < x.numpy()[0],
    "graph": lambda graph: graph.run() is None,
    "turns": lambda turns: turns.set(2) is None,
    "fence": lambda fence: fence.wait(),
    "array": lambda array: array[0] % 6 == 0,
}


def orders():
    """Each handle goes first, and each last. AOTC_FUZZ adds random orders."""
    names = list(USES)
    yield from (names[at:] + names[:at] for at in range(len(names)))
    yield from random.Random(0).sample(list(itertools.permutations(names)), 3 * int(os.getenv("AOTC_FUZZ", "1")))


@pytest.mark.parametrize("order", list(orders()), ids="-".join)
def test_what_is_left_works_in_any_order_of_dropping(bundle, order):
    left = handles(bundle)
    for name in order:
        thread = threading.Thread(target=left.__delitem__, args=(name,))
        thread.start()
        thread.join()
        if name == order[-2]:
            assert USES[order[-1]](left[order[-1]])


@pytest.mark.cuda_only
def test_nothing_is_left_in_the_driver(bundle, stand_in):
    gc.collect()
    before = stand_in.library.stand_in_live_objects()
    for order in orders():
        left = handles(bundle)
        for name in order:
            del left[name]
            assert all(USES[each](left[each]) for each in left)
        assert stand_in.library.stand_in_live_objects() == before


def test_threads_record_run_and_drop_at_once(bundle):
    k, dev, one = bundle.k, bundle.dev, bundle.dev.param(1)

    def work(number):
        total = dev.mapped(8, np.uint32)
        for step in range(1, 16):
            with dev.record() as graph:
                brief = dev.tensor(total)
                for _ in range(number):
                    k.spin(brief, one)
                total.copy_from(brief)
            one.set(1)
            graph.run()
            on_host = np.zeros(3, np.uint32)
            k.spin(on_host[::2], step)
            assert on_host.tolist() == [step, 0, step] and total.map()[7] == number * step
        return total.numpy()[0]

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(work, range(6))) == [15 * number for number in range(6)]
    finally:
        sys.setswitchinterval(interval)


def test_a_recording_that_its_thread_left_open_takes_no_later_threads_work(bundle):
    x, left_open = bundle.dev.zeros(1, np.uint32), bundle.dev.record()
    for call in (left_open.__enter__, *[lambda: bundle.k.spin(x, 1)] * 5):
        with ThreadPoolExecutor(1) as thread:
            thread.submit(call).result()
    left_open.__exit__(KeyError, None, None)
    assert x.numpy() == 5


@pytest.mark.parametrize(
    "scenario",
    ["work_in_flight_on_a_device_that_is_never_closed", "busy_daemons", "open_recording", "fork", "fork_and_drop"],
)
def test_the_process_ends_quietly(bundle, build, scenario):
    command = [sys.executable, ROOT / "tests/lifetimes.py", bundle.folder, bundle.backend, scenario]
    forks, environment = "fork" in scenario, build.environment()
    if forks:  # newer validation layers join their threads at exit, also in a child that has none
        environment["VK_INSTANCE_LAYERS"] = ""
    assert run(*command, env=environment, timeout=120) == "ended\n" * (1 + forks)
