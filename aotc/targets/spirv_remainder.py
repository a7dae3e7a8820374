"""The exact remainder of floats, as C's fmod gives it.

FRem may be x - y * trunc(x / y) with each step rounded. That is off by a whole y when the quotient is nearly whole, and
has no right digit when the quotient is large.
"""

import math
from collections.abc import Callable
from functools import partial

from aotc.targets.spirv_arithmetic import Arithmetic, Glsl, MathOp, Numeric, Value, select, vector
from aotc.targets.spirv_module import Op, Storage

_FLOAT, _DOUBLE, _UINT = Numeric("float"), Numeric("float", 64), Numeric("uint")
_FRACTION_BITS = 23
_SPARE_BITS = 8  # in a word that holds a float's significand


class Remainders:
    """They branch, so each width gets a function."""

    def __init__(self, arithmetic: Arithmetic) -> None:
        self._arithmetic, self._editor = arithmetic, arithmetic.editor
        self._functions: dict[Numeric, int] = {}

    def of(self, x: Value, y: Value) -> Value:
        if y.numbers and all(each >= 1 and math.frexp(each)[0] == 0.5 for each in y.numbers):
            rest = abs(x) - (abs(x) / y).call(Glsl.Floor) * y  # no step rounds for a power of two
            return select(x < 0, -rest, rest)
        type_ = _DOUBLE if x.type.width == 64 else _FLOAT
        if type_ not in self._functions:
            self._functions[type_] = self._editor.module.new_id()
        left, right = x.as_float(type_.width), y.as_float(type_.width)
        lanes = [
            self._arithmetic.emit(Op.FunctionCall, type_, self._functions[type_], left.lane(at), right.lane(at))
            for at in range(x.type.lanes)
        ]
        return vector(lanes).as_float(x.type.width)

    def define_functions(self) -> None:
        for type_, function in self._functions.items():
            self._editor.append_function(partial(self._define, type_, function))

    def _define(self, type_: Numeric, function: int) -> None:
        editor, scalar = self._editor, self._arithmetic.type_id(type_)
        editor.emit(Op.Function, scalar, 0, editor.declare(Op.TypeFunction, scalar, scalar, scalar), result=function)
        x, y = (self._arithmetic.emit(Op.FunctionParameter, type_) for _ in range(2))
        editor.add(Op.Label, editor.module.new_id())
        rest = self._of_doubles(x, y) if type_ == _DOUBLE else self._of_floats(x, y)
        rest = select(abs(x) < abs(y), x, select(x < 0, -rest, rest))
        editor.add(Op.ReturnValue, select(_has_remainder(x, y), rest, x.like(math.nan)).id)
        editor.add(Op.FunctionEnd)

    def _variable(self, type_: Numeric) -> int:
        pointer = self._editor.pointer_type(Storage.Function, self._arithmetic.type_id(type_))
        return self._editor.emit(Op.Variable, pointer, Storage.Function)

    def _if_else(self, condition: Value, yes: Callable[[], Value], no: Callable[[], Value]) -> Value:
        editor = self._editor
        *branches, merge = (editor.module.new_id() for _ in range(3))
        editor.add(Op.SelectionMerge, merge, 0)
        editor.add(Op.BranchConditional, condition.id, *branches)
        choices: list[int] = []
        for label, compute in zip(branches, (yes, no)):
            editor.add(Op.Label, label)
            value = compute()
            choices += [value.id, label]
            editor.add(Op.Branch, merge)
        editor.add(Op.Label, merge)
        return self._arithmetic.emit(Op.Phi, value.type, *choices)

    def _of_floats(self, x: Value, y: Value) -> Value:
        """For |x| >= |y|. It is the remainder of the significands, with that of x shifted by the gap in exponents."""
        (top, top_exponent), (bottom, exponent) = _split(x), _split(y)
        bottom = bottom.call(Glsl.UMax, 1)
        gap = top_exponent.call(Glsl.UMax, exponent) - exponent

        def after_long_shift() -> Value:
            # 2^gap is (2^(gap / 8))^8 * 2^(gap % 8).
            power = (top.like(1) << (gap >> 3)) % bottom
            for _ in range(3):
                power = _product_modulo(power, power, bottom)
            return _product_modulo(power, (top << (gap & 7)) % bottom, bottom)

        rest = self._if_else(gap <= _SPARE_BITS, lambda: (top << gap) % bottom, after_long_shift)
        scale = (exponent << _FRACTION_BITS).bits_as(_FLOAT)
        return (_to_float(rest) * 2.0**-_FRACTION_BITS).in_order() * scale

    def _of_doubles(self, x: Value, y: Value) -> Value:
        """Long division, in which no subtraction rounds. It needs no 64-bit integers."""
        editor = self._editor
        rest_pointer, step_pointer = self._variable(_DOUBLE), self._variable(_DOUBLE)
        size, divisor = select(_has_remainder(x, y), abs(x), x.like(0)), abs(y)
        editor.add(Op.Store, rest_pointer, size.id)
        editor.add(Op.Store, step_pointer, divisor.id)

        def load(pointer: int) -> Value:
            return self._arithmetic.emit(Op.Load, _DOUBLE, pointer)

        def double_step() -> Value:
            step = load(step_pointer)
            fits = (step > 0) & (step + step <= size)
            editor.add(Op.Store, step_pointer, select(fits, step + step, step).id)
            return fits

        def subtract_step() -> Value:
            rest, step = load(rest_pointer), load(step_pointer)
            editor.add(Op.Store, rest_pointer, select(rest >= step, rest - step, rest).id)
            editor.add(Op.Store, step_pointer, (step * 0.5).id)
            return step > divisor

        self._repeat(double_step)
        self._repeat(subtract_step)
        return load(rest_pointer)

    def _repeat(self, turn: Callable[[], Value]) -> None:
        """Until a turn gives false."""
        editor = self._editor
        header, body, merge = (editor.module.new_id() for _ in range(3))
        editor.add(Op.Branch, header)
        editor.add(Op.Label, header)
        editor.add(Op.LoopMerge, merge, body, 0)
        editor.add(Op.Branch, body)
        editor.add(Op.Label, body)
        editor.add(Op.BranchConditional, turn().id, header, merge)
        editor.add(Op.Label, merge)


def _has_remainder(x: Value, y: Value) -> Value:
    return (abs(x) < math.inf) & (abs(y) > 0)


def _to_float(number: Value) -> Value:
    return number.apply(MathOp.ConvertUToF, to=_FLOAT)


def _split(x: Value) -> tuple[Value, Value]:
    """The significand as a whole number, and the biased exponent."""
    bits = x.bits_as(_UINT) & 0x7FFFFFFF
    exponent = (bits >> _FRACTION_BITS).call(Glsl.UMax, 1)
    return bits - (exponent - 1 << _FRACTION_BITS), exponent


def _product_modulo(a: Value, b: Value, modulus: Value) -> Value:
    """For a, b < modulus < 2^24. The float quotient is off by less than 32, so the low word holds what it leaves."""
    quotient = (_to_float(a) * _to_float(b) / _to_float(modulus)).apply(MathOp.ConvertFToU, to=_UINT)
    return (a * b - (quotient - 32) * modulus) % modulus
