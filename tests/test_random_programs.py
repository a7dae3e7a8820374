"""Random programs of all that a frame loop does, against numpy. AOTC_FUZZ multiplies how many there are."""

import os
import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal

SOURCE = """
void mix(uint i : SV_DispatchThreadID, Tensor<int, 1> x, RWTensor<int, 1> y, int n) { y[i] = 3 * y[i] + x[i] + n; }
void wide(uint i : SV_DispatchThreadID, Tensor<int, 1> x, RWTensor<int, 1> y, int pad[40], int n) { y[i] ^= x[i] + pad[39] + n; }
void counted(uint i : SV_DispatchThreadID, Tensor<int, 0> count, RWTensor<int, 1> y, int n) { y[i] += n; }
int sum(int x, int n) { return x + n; }
"""
KERNELS = """
mix: {grid: y}
wide: {grid: y}
counted: {grid: {x: count, max: N}, args: {y: {shape: [N]}}}
sum: {map: x}
"""
LENGTH = 200


@pytest.fixture(scope="module")
def bundle(build):
    return build(SOURCE, KERNELS)


class Program:
    """Each kind of work is issued to the device, and gives a function that does the same to the arrays."""

    def __init__(self, k, seed):
        self.k, self.dev, self.random = k, k.device, random.Random(seed)
        self.pairs = [self._new_pair() for _ in range(4)]
        self.params = [self.dev.param(0) for _ in range(2)]
        self.image = self.dev.empty_texture(LENGTH, "r32i"), np.zeros(LENGTH, np.int32)
        self.graphs, self.fences = [], []

    def _new_pair(self):
        is_mapped = self.random.random() < 0.4
        tensor = (self.dev.mapped if is_mapped else self.dev.zeros)(LENGTH, np.int32)
        return tensor, np.zeros(LENGTH, np.int32), is_mapped

    def _views(self, may_overlap=False):
        size = self.random.choice([1, 5, 66])
        for tensor, array, _ in (self.random.choices if may_overlap else self.random.sample)(self.pairs, k=2):
            step = self.random.choice([1, 1, 1, 3, -1])
            start = self.random.randrange(LENGTH - (size - 1) * abs(step))
            yield tuple(each[start :: abs(step)][:size][:: np.sign(step)] for each in (tensor, array))

    def _scalar(self):
        if self.random.random() < 0.3:
            param = self.random.choice(self.params)
            return param, lambda: param.value
        number = self.random.randrange(-9, 70)
        return number, lambda: number

    def _work(self):
        kind = self.random.choice(["mix", "mix", "wide", "counted", "sum", "fill", "copy", "upload", "image", "run"])
        ((x, xs), (y, ys)), (n, value) = self._views(may_overlap=kind in ("copy", "sum")), self._scalar()
        numbers = np.int32([self.random.randrange(-9, 70) for _ in ys])
        match kind:
            case "mix":
                self.k.mix(x, y, n)
                return lambda: np.copyto(ys, 3 * ys + xs + value())
            case "wide":
                self.k.wide(x, y, [int(numbers[0])] * 40, n)
                return lambda: np.copyto(ys, ys ^ (xs + numbers[0] + value()))
            case "counted":
                self.k.counted(x[0], y, n)
                return lambda: np.add(ys, value(), out=ys, where=np.arange(len(ys)) < xs[0])
            case "sum":
                y.copy_from(self.k.sum(x, n))
                return lambda: np.copyto(ys, xs + value())
            case "fill":
                y.fill(numbers[0])
                return lambda: ys.fill(numbers[0])
            case "upload":
                y.copy_from(numbers)
                return lambda: np.copyto(ys, numbers)
            case "image":
                (image, texels), at = self.image, self.random.randrange(3)
                image.copy_from(x, offset=[at])
                y.copy_from(self._read_image(len(ys)))
                return lambda: (np.copyto(texels[at : at + len(xs)], xs), np.copyto(ys, texels[: len(ys)]))
            case "run" if self.graphs:
                graph, effects = self.random.choice(self.graphs)
                if len(effects) < 40:
                    graph.run()
                    return effects
        y.copy_from(x)
        return lambda: np.copyto(ys, xs.copy())

    def _read_image(self, count):
        whole = self.dev.empty(LENGTH, np.int32)
        whole.copy_from(self.image[0])
        return whole[:count]

    def _effects(self, count):
        works = [self._work() for _ in range(count)]
        return [effect for work in works for effect in (work if isinstance(work, list) else [work])]

    def step(self):
        slot = self.random.randrange(len(self.pairs))
        tensor, array, is_mapped = self.pairs[slot]
        match self.random.randrange(16):
            case 0:
                with self.dev.record() as graph:
                    effects = self._effects(self.random.choice([0, 1, 2, 4, 12]))
                self.graphs = [*self.graphs[-2:], (graph, effects)]
            case 1:
                self.random.choice(self.params).set(self.random.randrange(3))
            case 2:
                self.fences = [*self.fences[-2:], self.dev.submit()]
                self.fences[0].wait(self.random.choice([0, None]))
            case 3 if is_mapped:
                assert_array_equal(tensor.map(), array)
                tensor.map()[:50] = array[:50] = self.random.randrange(70)
            case 4:
                order = np.s_[:: self.random.choice([1, -1])]
                assert_array_equal(tensor[order].numpy(), array[order])
            case 5 if self.random.random() < 0.3:
                self.pairs[slot] = self._new_pair()
            case 6 if self.random.random() < 0.2:
                self.dev.set_timing(self.random.random() < 0.3)
                self.dev.timings()
            case _:
                for effect in self._effects(1):
                    effect()


@pytest.mark.parametrize("seed", range(2 * int(os.getenv("AOTC_FUZZ", "1"))))
def test_a_random_program_agrees_with_numpy(bundle, seed):
    options = {"staging": True, "labels": True, "limits": {"groups_per_axis": 1}} if seed % 2 else {}
    program = Program(bundle.load(**options), seed)
    for _ in range(500):
        program.step()
    for tensor, array, _ in program.pairs:
        assert_array_equal(tensor.numpy(), array)
