"""Inputs for a program, with the values and derivatives that torch gives for them."""

import itertools

import numpy as np
import torch

from .compare import RESULT, Case
from .generator import generate
from .reference import Unsuitable, call
from .tree import ARRAYS, MOST_COUNT, SHAPES, THREADS

_LARGEST_DERIVATIVE = 200
_TRIES = 4


def _shape(type):
    return (ARRAYS[type][1], *_shape(ARRAYS[type][0])) if type in ARRAYS else SHAPES.get(type, ())


def _draw(seed, name, shape):
    """An argument's numbers depend on its name alone, so they stay the same while a program is reduced."""
    return np.asarray(np.random.default_rng([*seed, *name.encode()]).uniform(-1, 1, shape), np.float32)


def _input(seed, parameter):
    if parameter.type == "int":
        # Every count from zero to the bound comes up.
        return np.int32(_draw(seed, parameter.name, THREADS).argsort() % (MOST_COUNT + 1))
    if parameter.is_tensor:
        outer = (THREADS, 2) if parameter.is_written else (THREADS,)
    else:
        outer = {"mapped": (THREADS,), "broadcast": (1,), "whole": ()}[parameter.spread]
    return _draw(seed, parameter.name, outer + _shape(parameter.type))


def _argument(parameter, array, thread):
    if parameter.qualifier not in ("DiffTensor", "Tensor") and parameter.spread != "whole":
        array = array[thread % len(array)]
    if parameter.type == "int":
        return array.tolist()
    return list(array) if parameter.type in ARRAYS or parameter.is_tensor else array


def _run(program, inputs):
    parameters, rows = program.kernel.parameters, []
    for thread in range(THREADS):
        arguments = {each.name: _argument(each, inputs[each.name], thread) for each in parameters if each.name != "tid"}
        arguments["tid"] = thread
        result = call(program, program.kernel, arguments)
        row = {each.name: arguments[each.name] for each in parameters if each.is_written}
        row |= {} if result is None else {RESULT: result}
        rows.append({name: torch.stack(each) if isinstance(each, list) else each for name, each in row.items()})
    return {name: torch.stack([row[name] for row in rows]) for name in rows[0]}


def _gradients(values, weights, leaves):
    """Of the weighted sum of the values."""
    total = sum((values[name] * weights[name]).sum() for name in values)
    if not (leaves and values and total.requires_grad):
        return {name: torch.zeros_like(each) for name, each in leaves.items()}
    return dict(zip(leaves, torch.autograd.grad(total, [*leaves.values()], create_graph=True, materialize_grads=True)))


def _case(program, seed):
    parameters = [each for each in program.kernel.parameters if each.name != "tid"]
    inputs = {each.name: _input(seed, each) for each in parameters}
    tensors = {name: torch.tensor(each, dtype=torch.float64) for name, each in inputs.items() if each.dtype != np.int32}
    leaves = {
        each.name: tensors[each.name].requires_grad_() for each in parameters if each.has_gradient and each.is_read
    }
    outputs = _run(program, inputs | tensors)
    directions = {name: _draw(seed, f"d{name}", each.shape) for name, each in leaves.items()}
    upstream = {name: _draw(seed, f"u{name}", each.shape) for name, each in outputs.items()}
    weights = {name: torch.tensor(each, dtype=torch.float64, requires_grad=True) for name, each in upstream.items()}
    gradients = _gradients(outputs, weights, leaves)
    # The gradients are linear in the weights, so their own gradient is the Jacobian times the directions.
    tangents = _gradients(gradients, {name: torch.tensor(each) for name, each in directions.items()}, weights)
    found = [{name: each.detach().numpy() for name, each in part.items()} for part in (outputs, gradients, tangents)]
    if not all(np.abs(each).max() < _LARGEST_DERIVATIVE for part in found for each in part.values()):
        raise Unsuitable("a derivative is large")
    return Case(program, inputs, directions, upstream, *found)


def case_for(program):
    """None if no inputs that were tried suit the program."""
    for attempt in range(_TRIES):
        try:
            return _case(program, (program.seed, attempt))
        except Unsuitable:
            continue
    return None


def case_of_seed(seed, without=frozenset()):
    """That of the seed's first program that is well conditioned and has a gradient other than zero."""
    for attempt in itertools.count():
        case = case_for(generate(seed, attempt, without))
        if case and any(each.any() for each in case.gradients.values()):
            return case
