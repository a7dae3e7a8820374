"""Ways for a process to end, for test_lifetimes.py: python lifetimes.py BUNDLE BACKEND SCENARIO."""

import os
import signal
import sys
import threading

import aotc_runtime as rt
import numpy as np

sys.path.insert(0, sys.argv[1])
import demo

os.register_at_fork(after_in_child=lambda: signal.alarm(60))  # a child that hangs must not outlive the test
k = demo.load(rt.Device(sys.argv[2]))
dev = k.device
x, mapped, turns = dev.zeros(4096, np.uint32), dev.mapped(4096, np.uint32), dev.param(1000)
with dev.record() as graph:
    k.spin(x, turns)
array = mapped.map()


def in_daemons(*calls):
    """Each call is repeated on a thread of its own for good, and has returned once when this does."""
    started = threading.Barrier(len(calls) + 1)

    def repeat(call):
        call()
        started.wait()
        while True:
            call()

    for call in calls:
        threading.Thread(target=repeat, args=(call,), daemon=True).start()
    started.wait()


def busy_daemons():
    own = dev.zeros(8, np.uint32)
    in_daemons(
        lambda: (graph.run(), dev.sync()),
        lambda: (k.spin(mapped, 100), mapped.map()),
        lambda: x[::2].numpy(),
        lambda: k.spin(np.zeros(8, np.uint32), np.int64(1)),
        lambda: (own.fill(1), own.copy_from([2] * 8)),
    )


def work_in_flight():
    global fence
    graph.run()
    fence = dev.submit()
    graph.run()


def work_in_flight_on_a_device_that_is_never_closed():
    threading.Thread(target=lambda *_: threading.Event().wait(), args=(dev,), daemon=True).start()
    turns.set(20000)
    work_in_flight()


def open_recording():
    global recording
    work_in_flight()
    recording = dev.record().__enter__()
    k.spin(x, 1)


def fork():
    busy_daemons()
    fence, image = dev.submit(), dev.empty_texture(1, "r32f")
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        assert status == 0, status
        assert dev.zeros(2).numpy().tolist() == [0, 0]
        return
    calls = [dev.sync, dev.timings, graph.run, fence.wait, fence.done, x.numpy, image.numpy, mapped.map, k.prepare]
    calls += [lambda: k.spin(x, 1), lambda: dev.zeros(1), lambda: x.fill(1), lambda: x.copy_from(mapped)]
    for call in calls:
        try:
            call()
        except rt.Error as error:
            assert "fork" in str(error), error
        else:
            raise AssertionError(f"{call} ran in the child")


def fork_and_drop():
    work_in_flight()
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        assert status == 0, status
        dev.sync()


globals()[sys.argv[3]]()
print("ended")
