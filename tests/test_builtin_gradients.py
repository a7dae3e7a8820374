"""The derivatives of the built-in functions, in both modes, against torch in float64.

With AOTC_FUZZ set, it takes every type in every shape.
"""

from itertools import product

import numpy as np
import pytest
from builtin_meanings import FLOATS, IS_THOROUGH, compiled
from builtin_slopes import ELEMENTWISE, agrees, gradients, operand_triples, tolerance, torch

SHAPES = {"scalar": ("{}", ()), "vector": ("vector<{}, 3>", (3,)), "matrix": ("matrix<{}, 2, 2>", (2, 2))}
CASES = list(product(FLOATS, SHAPES if IS_THOROUGH else ["scalar"]))
LIMITS = {"storage_buffers": 16}
UPSTREAM = -0.75


def switch(expressions, head="", parameters="T x, T y, T z"):
    """One function for many expressions, of which `which` picks one."""
    cases = " ".join(f"case {at}: return {each};" for at, each in enumerate(expressions))
    return f"""{head}
    [Differentiable] T f(int which, {parameters}) {{ switch (which) {{ {cases} default: return x; }} }}"""


def switched(build, expressions, head, **options):
    return compiled(build, switch(expressions, head), "f: {map: [x, y, z], differentiable: true}", LIMITS, **options)


def backward(k, which, operands, upstream):
    wide = np.promote_types(operands[0].dtype, np.float32)
    pairs = [(k.device.tensor(each), k.device.zeros(each.shape, wide)) for each in operands]
    k.f_bwd(which, *pairs, out=(None, k.device.tensor(np.broadcast_to(upstream, operands[0].shape).astype(wide))))
    return [gradient.numpy() for _, gradient in pairs]


def forward(k, which, operands, argument, tangent):
    """The value, and its tangent when only one argument has one."""
    given = [k.device.tensor(each) for each in operands]
    wide = np.promote_types(operands[0].dtype, np.float32)
    given[argument] = given[argument], k.device.tensor(np.broadcast_to(tangent, operands[0].shape).astype(wide))
    return [each.numpy() for each in k.f_jvp(which, *given)]


def complaints(label, is_right, operands, got, expected):
    cases = dict.fromkeys(
        f"{[each[at].tolist() for each in operands]} gives {got[at]}, not {expected[at]}"
        for at in np.flatnonzero(~is_right)
    )
    return [f"{label}: {len(cases)} wrong: {'; '.join(list(cases)[:4])}"] if cases else []


@pytest.mark.parametrize(("scalar", "shape"), CASES)
def test_functions_of_one_element(build, scalar, shape):
    dtype, (form, lanes) = FLOATS[scalar], SHAPES[shape]
    builtins = [
        each
        for each in ELEMENTWISE
        if (each.has_matrix_form or shape != "matrix")
        and not (each.is_transcendental and scalar == "double" and build.backend == "vulkan")
    ]
    head = f"""typealias S = {scalar}; typealias T = {form.format(scalar)};
    [Differentiable] T divided(T a, T b) {{ a /= b; return a; }}"""
    k = switched(build, [each.slang for each in builtins], head)
    flat = operand_triples(dtype)
    operands, found = [each.reshape(-1, *lanes) for each in flat], []
    for which, each in enumerate(builtins):
        expected = gradients(each.expected, flat, UPSTREAM)
        with np.errstate(all="ignore"):
            is_left_out = ~each.where(*flat.astype(np.float64)) if each.where else np.zeros(flat.shape[1], bool)
        used = flat[each.arguments]
        value = k.f(which, *map(k.device.tensor, operands)).numpy().ravel()
        reverse = backward(k, which, operands, UPSTREAM)
        for at in each.arguments:
            primal, tangent = (part.ravel() for part in forward(k, which, operands, at, UPSTREAM))
            for mode, got in (("bwd", reverse[at].ravel()), ("jvp", tangent)):
                is_right = agrees(got, expected[at], dtype, each.floor) | is_left_out
                found += complaints(f"{each.slang} {mode} {'xyz'[at]}", is_right, used, got, expected[at])
        found += complaints(f"{each.slang} value", agrees(primal, value, dtype), used, primal, value)
    assert not found, "\n".join(found)
