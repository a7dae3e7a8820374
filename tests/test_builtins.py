"""Sweeps the built-in functions and operators over edge values, given at run time and as constants.

With AOTC_FUZZ set, it takes every type in every shape.
"""

from itertools import product

import numpy as np
import pytest
from builtin_meanings import (
    FLOAT_OPERATIONS,
    FLOATS,
    INTEGERS,
    IS_THOROUGH,
    SCALARS,
    TRANSCENDENTALS,
    compiled,
    edge_values,
    integer_operations,
    literal,
    skip_if_absent,
    wrapped,
)

pytestmark = pytest.mark.every_driver

# The type of a shape, its lanes, and how to fill one from `values`.
SHAPES = {
    "scalar": ("{}", 1, "{0}[i]"),
    "vector": ("vector<{}, 3>", 3, "T({0}[i], {0}[i + 1], {0}[i + 2])"),
    "matrix": ("matrix<{}, 2, 2>", 4, "T({0}[i], {0}[i + 1], {0}[i + 2], {0}[i + 3])"),
}
LANES = {"scalar": [""], "vector": [".x", ".y", ".z"], "matrix": ["[0][0]", "[0][1]", "[1][0]", "[1][1]"]}
if IS_THOROUGH:
    CASES = [*product(SCALARS, ("scalar", "vector")), *product((*FLOATS, "int", "uint"), ["matrix"])]
    CONSTANT_CASES = list(product(SCALARS, ("scalar", "vector")))
else:
    CASES = [*product(("half", "double", "int", "int8_t", "uint16_t", "int64_t", "uint64_t"), ["scalar"])]
    CASES += [("float", "scalar"), ("uint", "vector")]
    CONSTANT_CASES = [("float", "scalar"), ("uint64_t", "scalar")]
OUT_PARAMETERS = """
T modf_rest(T x) { T whole; return modf(x, whole); }
T modf_whole(T x) { T whole; modf(x, whole); return whole; }
T frexp_rest(T x) { I exponent; return frexp(x, exponent); }
I frexp_exponent(T x) { I exponent; frexp(x, exponent); return exponent; }
"""


def operations_of(scalar, backend, shape="scalar"):
    if scalar in INTEGERS:
        operations = integer_operations(scalar)
    else:
        operations = FLOAT_OPERATIONS + TRANSCENDENTALS * (scalar != "double" or backend == "cuda")
    return [each for each in operations if each.has_matrix_form or shape != "matrix"]


def head(scalar, shape):
    form = SHAPES[shape][0]
    types = f"typealias S = {scalar}; typealias T = {form.format(scalar)}; typealias I = {form.format('int')};\n"
    return types + OUT_PARAMETERS * (scalar in FLOATS)


def operand_triples(scalar):
    """Every pair of edge values, with a third that goes round them at another pace."""
    values = edge_values(scalar)
    pairs = np.array(list(product(range(len(values)), repeat=2)))
    triples = np.column_stack([pairs, (pairs[:, 0] * 3 + pairs[:, 1] * 5 + 1) % len(values)])
    return values[np.resize(triples, (-(-len(triples) // 12) * 12, 3))].T.copy()


def is_near(got, expected, accuracy):
    """The sign of a zero, and whether a subnormal is flushed, are the device's."""
    limits = np.finfo(got.dtype)
    loose = {2: 4e-3, 4: 2e-5, 8: 1e-13}[got.itemsize]
    relative = {"exact": 0, "rounded": 4 * float(limits.eps)}.get(accuracy, loose)
    absolute = {2: 2**-7, 4: 2**-11, 8: 1e-15}[got.itemsize] if accuracy == "angle" else 4 * float(limits.tiny)
    return np.isclose(got.astype(np.float64), expected.astype(np.float64), relative, absolute, equal_nan=True)


def differences(scalar, operation, operands, got):
    with np.errstate(all="ignore"):
        if scalar in INTEGERS:
            results = [wrapped(int(operation.expected(*each)), scalar) for each in zip(*operands.tolist())]
            expected = np.array(results, got.dtype)
            is_right = got == expected
        else:
            expected = np.asarray(operation.expected(*operands)).astype(got.dtype)
            is_right = is_near(got, expected, operation.accuracy)
        wrong = np.flatnonzero(~is_right & (operation.where(*operands) if operation.where else True))
    used = [index for index, name in enumerate("xyz") if name in operation.slang.replace("exp", "").replace("max", "")]
    cases = dict.fromkeys(f"{operands[used, at].tolist()} gives {got[at]}, not {expected[at]}" for at in wrong)
    return [f"{operation.slang}: {len(cases)} wrong: {'; '.join(list(cases)[:5])}"] if cases else []


@pytest.mark.parametrize(("scalar", "shape"), CASES)
def test_operands_given_at_run_time(build, driver_name, scalar, shape):
    skip_if_absent(driver_name, scalar)
    operations, (_, lanes, load) = operations_of(scalar, build.backend, shape), SHAPES[shape]
    stores = " ".join(f"results[row, i + {at}] = value{lane};" for at, lane in enumerate(LANES[shape]))
    source = f"""{head(scalar, shape)}
    void put(WTensor<S, 2> results, int row, int i, T value) {{ {stores} }}
    void sweep(uint thread : SV_DispatchThreadID, Tensor<S, 1> xs, Tensor<S, 1> ys, Tensor<S, 1> zs, WTensor<S, 2> results)
    {{
        int i = thread * {lanes};
        T x = {load.format("xs")}, y = {load.format("ys")}, z = {load.format("zs")};
        {" ".join(f"put(results, {row}, i, {each.slang});" for row, each in enumerate(operations))}
    }}"""
    operands = operand_triples(scalar)
    k = compiled(build, source, f"sweep: {{grid: {operands.shape[1] // lanes}}}")
    results = k.device.zeros((len(operations), operands.shape[1]), SCALARS[scalar])
    k.sweep(*map(k.device.tensor, operands), results)
    found = [
        line for each, got in zip(operations, results.numpy()) for line in differences(scalar, each, operands, got)
    ]
    assert not found, "\n".join(found)


@pytest.mark.parametrize(("scalar", "shape"), CONSTANT_CASES)
def test_constant_operands(build, driver_name, scalar, shape):
    """Slang folds scalars, and the optimiser after it folds vectors and calls."""
    skip_if_absent(driver_name, scalar)
    operations, triples = operations_of(scalar, build.backend, shape), operand_triples(scalar)
    if build.backend == "cuda":  # Slang leaves these as calls there
        operations = [each for each in operations if each not in TRANSCENDENTALS]
    # Slang refuses a divisor of zero. docs/numbers.md lists the other two as folded wrongly behind a parameter.
    x, y, _ = triples
    if scalar in FLOATS:
        is_kept = ~np.isnan(triples).any(axis=0) & (abs(y) < np.float64(2**31))
    else:
        is_kept = (y != 0) & ((x >= 0) | (shape == "scalar"))
    operands = np.random.default_rng(0).choice(triples[:, is_kept], 8, replace=False, axis=1)
    count, lane = operands.shape[1], LANES[shape][-1]
    stores = [f"results[{row * count} + at] = ({each.slang}){lane};" for row, each in enumerate(operations)]
    calls = [
        f"put({at}, {', '.join(literal(each, scalar) for each in triple)});"
        for at, triple in enumerate(operands.T.tolist())
    ]
    source = f"""{head(scalar, shape)}
    RWStructuredBuffer<S> results;
    [ForceInline] void put(int at, T x, T y, T z) {{ {" ".join(stores)} }}
    [numthreads(1, 1, 1)] void sweep() {{ {" ".join(calls)} }}"""
    k = compiled(build, source, "sweep: {groups: {x: 1}}")
    results = k.device.zeros(len(operations) * count, SCALARS[scalar])
    k.sweep(results=results)
    found = [
        line
        for each, got in zip(operations, results.numpy().reshape(-1, count))
        for line in differences(scalar, each, operands, got)
    ]
    assert not found, "\n".join(found)
