"""Runs a program's tree in torch, in float64, one thread at a time.

A scalar, vector or matrix is a tensor, an array is a list and a struct is a dict. None is changed in place.
"""

import operator
from collections import ChainMap

import torch

from .tree import ARRAYS, LETTERS, NO_DIFF_FIELD, SHAPES, STRUCTS, Node

_LARGEST = 50  # larger values would make float32's rounding look like a fault
_CLOSEST = 0.01  # floats that are compared are at least this far apart
_MOST_UNROLLED = 8
_PARTS = ("member", "swizzle", "index", "cell")
_OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_BUILTINS = {
    "sin": torch.sin,
    "cos": torch.cos,
    "abs": abs,
    "dot": torch.dot,
    "mul": torch.matmul,
    "transpose": torch.t,
}


class Unsuitable(Exception):
    """With these inputs the program is undefined or ill conditioned, so a difference would prove nothing."""


class _Jump(Exception):
    def __init__(self, kind, payload):
        self.kind, self.payload = kind, payload


def _require(condition, reason):
    if not condition:
        raise Unsuitable(reason)


def _real(value, shape=()):
    return torch.full(shape, value, dtype=torch.float64)


def _checked(value):
    """An unset float is a NaN, so this also finds a read of one."""
    if isinstance(value, torch.Tensor):
        _require(value.detach().abs().max().item() < _LARGEST, "a value is large or unset")
    elif isinstance(value, list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            _checked(each)
    _require(value is not None, "a value is unset")
    return value


def _unset(type):
    if type in ARRAYS:
        return [_unset(ARRAYS[type][0])] * ARRAYS[type][1]
    if type in STRUCTS:
        return {"type": type} | {name: _unset(each) for name, each in STRUCTS[type].items()}
    return _real(torch.nan, SHAPES[type]) if type in SHAPES else None


def _detached(value):
    if isinstance(value, list):
        return [_detached(each) for each in value]
    if isinstance(value, dict):
        return {name: _detached(each) for name, each in value.items()}
    return value.detach() if isinstance(value, torch.Tensor) else value


def _as(type, value):
    """Slang's conversion of a scalar."""
    if type == "int":
        return int(value)
    if type not in SHAPES:
        return value
    return value.expand(SHAPES[type]) if isinstance(value, torch.Tensor) else _real(value, SHAPES[type])


def _arithmetic(symbol, left, right):
    if symbol == "/":
        _require(right.detach().abs().min().item() > 0.3, "a divisor is small")
    if symbol == "%":
        _require(left >= 0 and right > 0, "a remainder has a sign")
    return _OPERATORS[symbol](left, right)


def _with_part(whole, key, part):
    if isinstance(whole, dict):
        return whole | {key: _detached(part) if key == NO_DIFF_FIELD else part}
    changed = list(whole) if isinstance(whole, list) else whole.clone()
    changed[key] = part
    return changed


class _Frame:
    """One call of a function."""

    def __init__(self, program, variables):
        self.program, self.variables = program, ChainMap(variables)

    def _scope_of(self, name):
        scope = next((each for each in self.variables.maps if name in each), None)
        _require(scope is not None, "a name is not declared")
        return scope

    def _key(self, place, whole):
        if place.kind == "member":
            return place.label
        if place.kind == "swizzle":
            indices = [LETTERS.index(letter) for letter in place.label]
            return indices if len(indices) > 1 else indices[0]
        index = self.value(place.children[1])
        _require(0 <= index < len(whole), "an index is out of range")
        return index

    def _read(self, node):
        """Only the part that is read has to be set."""
        if node.kind == "variable":
            return self._scope_of(node.label)[node.label]
        if node.kind not in _PARTS:
            return self._compute(node)
        whole = self._read(node.children[0])
        return whole[self._key(node, whole)]

    def _locate(self, place):
        """The variable's name, and the keys that lead from it to the place."""
        if place.kind == "variable":
            return [place.label]
        _require(place.kind in _PARTS, "a value is written to")
        return [*self._locate(place.children[0]), self._key(place, self._read(place.children[0]))]

    def _store(self, path, value):
        def stored(whole, keys):
            return _with_part(whole, keys[0], stored(whole[keys[0]], keys[1:])) if keys else value

        scope = self._scope_of(path[0])
        scope[path[0]] = stored(scope[path[0]], path[1:])

    def value(self, node):
        return _checked(self._read(node))

    def _compute(self, node):
        match node:
            case Node("constant", "int" | "bool"):
                return node.label
            case Node("constant"):
                return _real(node.label, SHAPES.get(node.type, ()))
            case Node("logic", label=symbol, children=(left, right)):
                first = self.value(left)
                return self.value(right) if first == (symbol == "&&") else first
            case Node("choose", children=(condition, then, otherwise)):
                return self.value(then if self.value(condition) else otherwise)
            case Node("before" | "after", label=symbol, children=(place,)):
                old = self.value(place)
                new = _OPERATORS[symbol[0]](old, 1)
                self._store(self._locate(place), new)
                return new if node.kind == "before" else old
            case Node("call" | "method"):
                return self._call(node)
        values = [self.value(child) for child in node.children]
        match node.kind:
            case "binary":
                return _arithmetic(node.label, *values)
            case "compare":
                _require(node.children[0].type == "int" or abs(values[0] - values[1]) > _CLOSEST, "a tie")
                return bool(_OPERATORS[node.label](*values))
            case "not":
                return not values[0]
            case "negate":
                return -values[0]
            case "builtin":
                return _BUILTINS[node.label](*values)
            case "convert":
                return _as(node.type, values[0])
            case "detach" | "no_diff":
                return _detached(values[0])
            case "construct" | "list" if node.type in STRUCTS:
                fields = dict(zip(STRUCTS[node.type], values), type=node.type)
                return {name: _detached(each) if name == NO_DIFF_FIELD else each for name, each in fields.items()}
            case "construct" | "list" if node.type in ARRAYS:
                return values
            case "construct" | "list":
                return torch.cat([each.reshape(-1) for each in values]).reshape(SHAPES[node.type])
        raise ValueError(node.kind)

    def _call(self, node):
        owner = self.value(node.children[0])["type"] if node.kind == "method" else None
        function = next(each for each in self.program.functions if (each.name, each.owner) == (node.label, owner))
        pairs = list(zip(function.parameters, node.children, strict=True))
        paths = {each.name: self._locate(argument) for each, argument in pairs if each.is_written}
        arguments = {each.name: self.value(argument) for each, argument in pairs if each.is_read}
        result = call(self.program, function, arguments)
        for name, path in paths.items():
            self._store(path, arguments[name])
        return result

    def _in_new_scope(self, action, *arguments):
        self.variables = self.variables.new_child()
        try:
            action(*arguments)
        finally:
            self.variables = self.variables.parents

    def _run_all(self, statements):
        for each in statements:
            self.run(each)

    def _jump_from(self, statements, *caught):
        """Runs the statements, and gives the kind of the jump that ended them, if it is one of `caught`."""
        try:
            self._run_all(statements)
        except _Jump as jump:
            if jump.kind == "return" or (jump.kind, jump.payload) not in caught:
                raise
            return jump.kind

    def _loop(self, loop, start, condition, step, body):
        self.run(start)
        turns = 0
        while (loop.keyword == "do" and not turns) or self.value(condition):
            if self._jump_from([body], ("break", None), ("break", loop.name), ("continue", None)) == "break":
                break
            self.run(step)
            turns += 1
            _require(turns <= (loop.bound or _MOST_UNROLLED), "a loop runs past its bound")

    def run(self, node):
        match node:
            case Node("block"):
                self._in_new_scope(self._run_all, node.children)
            case Node("declare", label=(type, name), children=value):
                self.variables[name] = _as(type, self.value(value[0])) if value else _unset(type)
            case Node("assign", label=symbol, children=(place, source)):
                value = self.value(source)
                if symbol:
                    value = _checked(_arithmetic(symbol, self.value(place), value))
                self._store(self._locate(place), _as(place.type, value))
            case Node("evaluate", children=(value,)):
                self._read(value)
            case Node("if", children=(condition, then, otherwise)):
                self.run(then if self.value(condition) else otherwise)
            case Node("switch", children=(selector, *cases)):
                labels = [each.label for each in cases]
                found = [labels.index(each) for each in (self.value(selector), None) if each in labels]
                self._jump_from([each.children[0] for each in cases[found[0] :]] if found else [], ("break", None))
            case Node("loop"):
                self._in_new_scope(self._loop, node.label, *node.children)
            case Node("return", children=value):
                raise _Jump("return", self.value(value[0]) if value else None)
            case Node("break" | "continue"):
                raise _Jump(node.kind, node.label)
            case _:
                assert node.kind == "empty", node.kind


def call(program, function, arguments):
    """Gives the result, and leaves the parameters' final values in `arguments`."""
    for each in function.parameters:
        if each.qualifier == "out":
            arguments[each.name] = _unset(each.type)
        elif each.qualifier == "no_diff":
            arguments[each.name] = _detached(arguments[each.name])
    result = None
    try:
        _Frame(program, arguments).run(function.body)
    except _Jump as jump:
        _require(jump.kind == "return", "a jump has no target")
        result = jump.payload
    _require(result is not None or function.result == "void", "there is no result")
    _checked([arguments[each.name] for each in function.parameters if each.is_written])
    return result
