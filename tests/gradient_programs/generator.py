"""Makes a program from a seed."""

import itertools
import random

from .statements import Body
from .tree import Parameter, Program

_TYPES = {
    "float": 8,
    "float2": 3,
    "float3": 3,
    "float2x2": 2,
    "float2x3": 0.7,
    "float[3]": 2,
    "float2[2]": 0.7,
    "Inner": 2,
    "Outer": 0.7,
    "Inner[2]": 0.4,
}
_ARGUMENT_TYPES = ["float", "float", "float", "float2", "float3", "float2x2", "float[3]"]
_RESULT_TYPES = ["float", "float", "float2", "float3", "float2x2"]


class Choices:
    """What the functions of one program share. Each choice has a name, by which `without` leaves it out."""

    def __init__(self, seed, without):
        self.random, self._without, self._numbers = random.Random(seed), without, itertools.count()
        self.functions, self.helpers, self.has_interface = [], 0, False
        # A program with few types passes more values between its statements.
        self._types = [
            "float",
            *self.random.choices([*_TYPES], [_TYPES[each] * self.allows(each) for each in _TYPES], k=3),
        ]
        self.has_loops = self.chance("loop", 0.8)
        self.broadcasts_implicitly = self.allows("loop_broadcast") or not self.has_loops

    def allows(self, name):
        return name not in self._without

    def chance(self, name, probability):
        return self.allows(name) & (self.random.random() < probability)

    def pick(self, **weights):
        return self.random.choices([*weights], [weight * self.allows(name) for name, weight in weights.items()])[0]

    def type(self):
        return self.random.choice(self._types)

    def name(self, prefix):
        return f"{prefix}{next(self._numbers)}"


def _map_signature(choices):
    pick = choices.random.choice
    parameters = [
        Parameter("x", pick(_ARGUMENT_TYPES)),
        Parameter("y", pick(_ARGUMENT_TYPES), spread=pick(["mapped", "broadcast", "whole"])),
        Parameter("n", "int"),
        Parameter("m", "int"),
    ]
    if choices.chance("third_argument", 0.3):
        parameters.append(Parameter("z", pick(_RESULT_TYPES), pick(["inout", "inout", "out", "no_diff"])))
    return pick(_RESULT_TYPES), parameters


def _grid_signature(choices):
    pick = choices.random.choice
    parameters = [
        Parameter("tid", "int"),
        Parameter("counts", "int", "Tensor"),
        Parameter("x", pick(_RESULT_TYPES), "DiffTensor"),
        Parameter("gain", pick(_RESULT_TYPES), spread="whole"),
    ]
    written = [Parameter("y", pick(_RESULT_TYPES), "WDiffTensor"), Parameter("z", pick(_RESULT_TYPES), "RWDiffTensor")]
    return "void", parameters + pick(
        [written[:1], written[1:], written] if choices.allows("rw_tensor") else [written[:1]]
    )


def generate(seed, attempt=0, without=frozenset()):
    choices = Choices(f"{seed} {attempt}", without)
    is_grid = choices.chance("grid", 0.25)
    result, parameters = (_grid_signature if is_grid else _map_signature)(choices)
    kernel = Body(choices, "kernel", result, parameters, choices.random.randint(2, 5)).function()
    return Program(seed, is_grid, (*choices.functions, kernel)).without_unused_functions()


class _NothingLeftOut(set):
    """Keeps the names that it is asked about."""

    def __contains__(self, name):
        self.add(name)
        return False


def choice_names():
    """What `without` can hold."""
    asked = _NothingLeftOut()
    for seed in range(300):
        generate(seed, without=asked)
    return frozenset(asked)
