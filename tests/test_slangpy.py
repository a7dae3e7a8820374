"""One source written for SlangPy gives the same numbers through SlangPy and through aotc."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ROOT

from benchmarks.harness import commands, drivers
from benchmarks.harness.paths import WORK

FOLDER = ROOT / "tests/slangpy_oracle"
SHAPES = {"column": (5, 1), "row": (7,), "table": (5, 7), "line": (5,), "points": (9, 4), "matrix": (3, 3)}
SHAPES |= {"w1": (4, 3), "b1": (4,), "w2": (2, 4), "b2": (2,), "triples": (9, 3), "pairs": (9, 2)}


@pytest.fixture(scope="module")
def given():
    random = np.random.default_rng(0)
    return {name: random.uniform(-1, 1, shape).astype(np.float32) for name, shape in SHAPES.items()} | {
        "rows": np.int32([3, 0, 4, 1, 2]),
        "places": random.integers(0, 5, (9, 2), np.int32),
        "bins": random.integers(0, 5, 999, np.int32),
    }


@pytest.fixture(scope="module")
def found(build, given):
    bundle = build.spec(FOLDER / "kernels.yaml")
    k, types, g = bundle.load(limits={"storage_buffers": 16}), bundle.module, given
    found = {}

    def learned(name, source):
        found[name] = np.zeros_like(g[source])
        return g[source], found[name]

    found["wave"] = k.wave(1.5, g["column"], g["row"])
    k.wave_bwd(1.5, learned("wave.x", "column"), learned("wave.y", "row"), out=(None, g["table"]))
    found["move"] = k.move(k.device.tensor(g["points"]).as_struct(types.Point), g["matrix"])

    w1, b1, w2, b2 = (learned(f"network.{name}", name) for name in ("w1", "b1", "w2", "b2"))
    net = types.Network(types.Layer_3_4(w1, b1), types.Layer_4_2(w2, b2))
    found["network"] = k.network(g["triples"], net)
    k.network_bwd(g["triples"], net, out=(None, g["pairs"]))

    found["concrete"] = k.concrete(g["places"], g["table"])
    found["interfaces.first"], found["interfaces.total"] = g["line"].copy(), g["line"].copy()
    k.interfaces(g["rows"], g["table"], found["interfaces.first"], found["interfaces.total"])
    found["histogram"] = np.zeros(5, np.uint32)
    k.histogram(g["bins"], found["histogram"])

    product = found["diff_interfaces"] = g["line"].copy()
    k.diff_interfaces(g["rows"], g["table"], product)
    k.diff_interfaces_bwd(g["rows"], learned("diff_interfaces.table", "table"), (product, g["line"]))

    found["primal"] = k.primal(g["rows"], g["line"], g["row"])
    k.primal_bwd(g["rows"], learned("primal.x", "line"), g["row"], out=(None, g["line"]))

    table, gradient = learned("by_hand.gradient", "row")
    found["by_hand"] = k.by_hand(g["rows"], g["line"], table, gradient)
    k.by_hand_bwd(g["rows"], learned("by_hand.x", "line"), table, gradient, out=(None, g["line"]))
    return {name: np.asarray(each) for name, each in found.items()}


@pytest.mark.vulkan_only
def test_against_slangpy(given, found, tmp_path):
    WORK.mkdir(parents=True, exist_ok=True)
    driver = drivers.slangpy_driver()
    if not drivers.slangpy_opens(driver):
        pytest.skip("SlangPy cannot open this Vulkan driver, and micromamba gave no newer one")
    np.savez(tmp_path / "given.npz", **given)
    commands.run([sys.executable, FOLDER / "run.py", tmp_path / "given.npz", tmp_path / "found.npz"], driver.settings)
    with np.load(tmp_path / "found.npz") as expected:
        assert sorted(expected) == sorted(found)
        for name in found:
            assert expected[name].any(), name
            assert_allclose(found[name], expected[name], rtol=1e-4, atol=1e-5, err_msg=name)


def test_against_numpy(given, found):
    table, rows, line = given["table"], given["rows"], given["line"]
    x, y = given["places"].T
    d_table = np.zeros_like(table)
    d_table[:, 0], d_table[:, 1] = line * table[:, 1], line * table[:, 0]
    expected = {
        "concrete": table[y, x] + 2 * table[x, y] + table[0, 0] + table[0, -1],
        "interfaces.first": table[:, 0],
        "interfaces.total": line + table.sum(1),
        "histogram": np.bincount(given["bins"]),
        "diff_interfaces.table": d_table,
        "primal.x": line * given["row"][rows],
        "by_hand.gradient": np.bincount(rows, line * line, 7),
    }
    for name, numbers in expected.items():
        assert_allclose(found[name], numbers, rtol=1e-5, atol=1e-6, err_msg=name)


def test_atomic_addable_elements_and_an_interface_as_a_field(build):
    source = """
    import slangpy;
    struct Pair : IDifferentiable, IAtomicAddable
    {
        float2 a; float b;
        static void atomicAdd(RWByteAddressBuffer to, uint at, This v) { float2.atomicAdd(to, at, v.a); float.atomicAdd(to, at + 8, v.b); }
        static void atomicAdd(This* to, uint i, This v) { float2.atomicAdd(&to[i].a, 0, v.a); float.atomicAdd(&to[i].b, 0, v.b); }
    };
    struct Gain { IDiffTensor<float, 0> value; };
    [Differentiable] float pick(int i, DiffTensor<Pair, 1> pairs, Gain gain) { return pairs[i].a.y * pairs[i].b * gain.value.load(); }
    """
    bundle = build("", "pick: {map: i, differentiable: bwd}", files={"k.slang": source})
    k, d_gain = bundle.load(limits={"storage_buffers": 8}), np.zeros((), np.float32)
    pairs, d_pairs = np.float32([[1, 2, 3], [4, 5, 6]]), np.zeros((2, 3), np.float32)
    as_pairs = tuple(each.view(bundle.module.Pair)[:, 0] for each in (pairs, d_pairs))
    k.pick_bwd(
        np.int32([1, 0, 1]),
        as_pairs,
        bundle.module.Gain((np.full((), 10, np.float32), d_gain)),
        out=(None, np.ones(3, np.float32)),
    )
    assert (d_pairs.tolist(), d_gain) == ([[0, 30, 20], [0, 120, 100]], 66)


def test_tensor_interfaces_in_a_loop_that_is_stored(build):
    source = """
    import slangpy;
    struct Pair { IDiffTensor<float, 1> x; }
    [Differentiable] float term(IDiffTensor<float, 1> x, int i, int j) { return x[i] * x.load(j); }
    [Differentiable] void f(uint i : SV_DispatchThreadID, Pair pair, IWDiffTensor<float, 1> y)
    {
        float sum = 0;
        [MaxIters(8)] for (int j = 0; j < pair.x.shape[0]; ++j) sum += term(pair.x, i, j) * pair.x[j];
        y[i] = sum;
    }
    """
    bundle = build(source, "f: {grid: y, differentiable: bwd}")
    x, dx = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    k = bundle.load(limits={"storage_buffers": 8})
    k.f_bwd(bundle.module.Pair((x, dx)), (np.zeros(3, np.float32), np.ones(3, np.float32)))
    assert_allclose(dx, (x * x).sum() + 2 * x * x.sum())
