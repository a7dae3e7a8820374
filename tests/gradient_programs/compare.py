"""Launches a case's three kernels, and lists where they differ from torch."""

import re
from dataclasses import dataclass

import aotc_runtime as rt
import numpy as np

from .tree import Program

RESULT = "result"
MODES = ("forward", "bwd", "jvp")
_TOLERANCE = 1e-3  # of the largest number in an array, or of 1


@dataclass
class Case:
    """Each dict holds arrays by parameter name."""

    program: Program
    inputs: dict
    directions: dict  # the tangents of the inputs
    upstream: dict  # the gradients of the outputs
    outputs: dict
    gradients: dict
    tangents: dict


@dataclass
class Difference:
    mode: str
    what: str  # value, gradient, tangent, or primal for an argument that the launch should have left alone
    name: str
    found: np.ndarray
    expected: np.ndarray

    def __str__(self):
        found, expected = (np.round(np.float64(each), 4).tolist() for each in (self.found, self.expected))
        return f"{self.mode}: {self.what} of {self.name} is {found}, and should be {expected}"


def _launch(kernels, case, suffix, partners, **options):
    """Gives the result and the arguments. A partner that aotc refuses as unreachable is left as it is."""
    primals = {name: each.copy() for name, each in case.inputs.items()}
    paired = dict(partners)
    while True:
        arguments = {name: (each, paired[name]) if name in paired else each for name, each in primals.items()}
        try:
            return getattr(kernels, case.program.name + suffix)(**arguments, **options), primals
        except rt.Error as error:
            refused = re.search(r"'(\w+)[.'].*no gradient flows", str(error))
            if not refused or paired.pop(refused[1], None) is None:
                raise


def _forward(kernels, case):
    result, primals = _launch(kernels, case, "", {})
    return [("value", name, (primals | {RESULT: result})[name], each) for name, each in case.outputs.items()]


def _bwd(kernels, case):
    gradients = {name: np.zeros_like(each) for name, each in case.directions.items()}
    gradients |= {name: each.copy() for name, each in case.upstream.items()}
    options = {"out": (None, gradients.pop(RESULT))} if RESULT in gradients else {}
    _, primals = _launch(kernels, case, "_bwd", gradients, **options)
    return [("gradient", name, gradients[name], each) for name, each in case.gradients.items()] + [
        ("primal", name, primals[name], each) for name, each in case.inputs.items()
    ]


def _jvp(kernels, case):
    tangents = {name: np.zeros_like(each) for name, each in case.upstream.items() if name != RESULT}
    tangents |= {name: each.copy() for name, each in case.directions.items()}
    result, primals = _launch(kernels, case, "_jvp", tangents)
    if RESULT in case.outputs:
        primals[RESULT], tangents[RESULT] = result
    return [("value", name, primals[name], each) for name, each in case.outputs.items()] + [
        ("tangent", name, tangents[name], each) for name, each in case.tangents.items()
    ]


def differences(kernels, case, modes=MODES):
    found = []
    for mode in modes:
        for what, name, actual, expected in {"forward": _forward, "bwd": _bwd, "jvp": _jvp}[mode](kernels, case):
            actual = np.asarray(actual)
            limit = _TOLERANCE * max(np.abs(expected).max(), 1)
            if actual.shape != expected.shape or not (np.abs(actual - expected) <= limit).all():
                found.append(Difference(mode, what, name, actual, expected))
    return found
