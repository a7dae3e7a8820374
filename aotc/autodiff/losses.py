"""Finds where a gradient is dropped although the source does not ask for that.

Each value has a set of marks. CARRIES says that Slang tracks its gradient. A Loss says that it was computed from such
a value by way of something that Slang does not differentiate. A Loss that reaches an output of the derivative makes
that derivative wrong. A variable has one set of marks for all its fields and elements.
"""

from dataclasses import dataclass, replace

from aotc.autodiff.control_flow import Graph
from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import (
    Bound,
    Callee,
    Mode,
    Program,
    is_inlined_first,
    is_integer,
    is_output,
    is_pointer,
    says_no_diff,
    scalar_type,
)
from aotc.diagnostics import Location


@dataclass(frozen=True)
class Loss:
    reason: str
    location: Location | None = None  # None inside aotc's own modules, until the call into them gives one


CARRIES = Loss("carries a gradient")
# Code that is not being differentiated leaves these, which matter only if its caller is.
_READS, _STORES = Loss("reads a tensor with a gradient"), Loss("stores to a tensor with a gradient")
_OVERWRITES = Loss("sets an argument")
_NOT_LOSSES = frozenset([CARRIES, _READS, _STORES, _OVERWRITES])

Marks = frozenset[Loss]
_NONE: Marks = frozenset()

_OR_DETACH = "or write detach() if no gradient is wanted"
_NO_SLOPE = ("detachDerivative", "castFloatToInt", "castIntToFloat")
_FIELDS = ("get_field", "get_field_addr")
_ELEMENTS = ("getElement", "getElementPtr", "getOffsetPtr")
_STORE_OPS = ("store", "swizzledStore", "matrixSwizzleStore")
_BRANCH_ARGUMENTS = {"unconditionalBranch": 1, "loop": 3}  # where they start among the operands
_FLAT = ("ceil", "floor", "rint", "round", "sign", "step", "trunc")  # built-ins whose slope is 0
_FROM_BITS = ("asfloat", "asdouble", "f16tof32", "unpack", "bit_cast", "reinterpret")


@dataclass(frozen=True)
class _Summary:
    result: Marks = _NONE
    outputs: tuple[Marks, ...] = ()  # of what it writes to each parameter
    stored: Marks = _NONE  # of what it stores to tensors with gradients


def _placed(marks: Marks, location: Location | None) -> Marks:
    return frozenset(
        mark if mark in _NOT_LOSSES or mark.location else replace(mark, location=location) for mark in marks
    )


def _lose(marks: Marks, lost: Loss, reason: str, location: Location | None) -> Marks:
    return marks - {lost} | {Loss(reason, location)} if lost in marks else marks


def _name(function: Bound) -> str:
    return f"'{function.definition.source_name}'"


class Losses:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.found: set[Loss] = set()
        self.statics: dict[str, Marks] = {}
        self._summaries: dict[tuple[Bound, Mode, tuple[Marks, ...]], _Summary] = {}

    def of_entry_point(self, entry_point: Bound) -> set[Loss]:
        """A static variable may be read by a function that was visited before the one that writes it."""
        while True:
            statics = dict(self.statics)
            self._summaries.clear()
            self.summary(entry_point, "primal", ())
            if statics == self.statics:
                return self.found

    def summary(self, function: Bound, mode: Mode, arguments: tuple[Marks, ...]) -> _Summary:
        key = function, mode, arguments
        if key not in self._summaries:
            self._summaries[key] = _Summary()  # an interface's implementations may seem to call each other
            self._summaries[key] = _Flow(self, function, mode).run(arguments)
        return self._summaries[key]


class _Flow:
    """Passes marks through one function until they stop changing."""

    def __init__(self, losses: Losses, function: Bound, mode: Mode) -> None:
        self._losses, self._function, self._mode = losses, function, mode
        self._marks: dict[str, Marks] = {}  # of values
        self._variables: dict[str, Marks] = {}  # at the instruction that is being visited
        self._written: dict[str, Marks] = {}
        self._result = self._stored = _NONE
        self._location: Location | None = None

    def run(self, arguments: tuple[Marks, ...]) -> _Summary:
        function = self._function
        parameters, graph = function.definition.parameters, Graph(function.definition)
        locations = dict(self._losses.program.located(function))
        self._marks = {each.name: marks for each, marks in zip(parameters, arguments) if not is_pointer(each.type)}
        on_entry: dict[str, dict[str, Marks]] = {name: {} for name in graph.blocks}
        for variables in list(on_entry.values())[:1]:
            variables |= {each.name: marks for each, marks in zip(parameters, arguments) if is_pointer(each.type)}
        before = None
        while before != (self._marks, on_entry):
            before = dict(self._marks), dict(on_entry)
            for name, block in graph.blocks.items():
                self._variables = dict(on_entry[name])
                for instruction in filter(locations.__contains__, block.children):
                    self._location = locations[instruction]
                    self._step(instruction)
                for successor in graph.successors(name):
                    known = on_entry[successor]
                    on_entry[successor] = known | {
                        each: marks | known.get(each, _NONE) for each, marks in self._variables.items()
                    }
        outputs = (
            self._written.get(each.name, _NONE) if not function.says_no_diff(each.type) else _NONE
            for each in parameters
        )
        result = _NONE if function.says_no_diff(_result_type(function)) else self._result
        return _Summary(result, tuple(outputs), self._stored)

    def _of(self, *terms: Term) -> Marks:
        """Of values, or of what addresses now hold."""
        marks = _NONE
        for named in filter(None, map(self._function.named, terms)):
            if named.kind == "global_var":
                marks |= self._losses.statics.get(named.link_name, _NONE)
            elif named.value.op == "get_field_addr":
                marks |= self._of_field(named)
            elif named.value.op in _ELEMENTS and is_pointer(named.type):
                marks |= self._of(named.value.operands[0])
            else:
                marks |= (self._variables if is_pointer(named.type) else self._marks).get(named.name, _NONE)
        return marks

    def _add(self, holder: Instruction, marks: Marks) -> None:
        if scalar_type(holder.type) in ("Bool", "") or not marks:
            return
        if holder.kind == "global_var":
            reason = (
                f"'{holder.source_name}' is a static variable, which holds no gradient; pass the value, {_OR_DETACH}"
            )
            marks = _lose(marks - {_READS}, CARRIES, reason, self._location)
            self._losses.statics[holder.link_name] = self._of(Term(holder.name)) | marks
            return
        if not self._function.is_differentiable(holder.type):
            marks = _lose(marks, CARRIES, self._no_place_in(holder.type), self._location)
        holders = self._variables if is_pointer(holder.type) else self._marks
        holders[holder.name] = holders.get(holder.name, _NONE) | marks

    def _no_place_in(self, type_: Term) -> str:
        if is_integer(type_):
            return f"the bits of a number carry no gradient; use arithmetic, {_OR_DETACH}"
        named = self._function.named(Term(scalar_type(type_)))
        name = f"'{named.source_name}'" if named and named.source_name else "its type"
        return f"{name} is not IDifferentiable; make it so, {_OR_DETACH}"

    def _step(self, instruction: Instruction) -> None:
        op, operands = instruction.value
        if op == "call":
            self._call(instruction)
        elif op == "var":
            self._variables.pop(instruction.name, None)
        elif op in _STORE_OPS:
            if op == "store":  # to a whole variable, it leaves nothing of the old value
                self._variables.pop(operands[0].op, None)
            self._store(operands[0], self._of(operands[1]) | _overwriting(self._function.type_of(operands[0])))
        elif op in _BRANCH_ARGUMENTS:
            target = self._function.module.definitions[operands[0].op]
            for parameter, argument in zip(target.parameters, operands[_BRANCH_ARGUMENTS[op] :]):
                self._add(parameter, self._of(argument))
        elif op == "return_val":
            self._result |= self._of(*operands)
        elif is_pointer(instruction.type):
            return
        elif op in _FIELDS:
            self._add(instruction, self._of_field(instruction))
        elif op in _ELEMENTS:
            self._add(instruction, self._of(operands[0]))
        elif op == "bitCast":
            self._add(instruction, _lose(self._of(*operands), CARRIES, self._no_place_in(Term("Int")), self._location))
        elif instruction.kind == "let" and op not in _NO_SLOPE and "BufferLoad" not in op:
            self._add(instruction, self._of(*operands))

    def _has_gradient(self, field: Instruction) -> bool:
        keys = self._losses.program.resolve(field.value.operands[1], self._function)
        return any(isinstance(key, Bound) and key.definition.decoration("derivativeMemberDecoration") for key in keys)

    def _says_no_diff(self, field: Instruction) -> bool:
        """Otherwise a field that could hold a gradient has one wherever its struct does."""
        types = self._function.type_of(field.value.operands[0]), field.type
        return all(map(self._function.is_differentiable, types)) and not self._has_gradient(field)

    def _of_field(self, field: Instruction) -> Marks:
        if is_integer(field.type) and self._function.is_differentiable(self._function.type_of(field.value.operands[0])):
            return _NONE
        marks = self._of(field.value.operands[0])
        if not marks or self._says_no_diff(field):
            return _NONE
        return marks if self._has_gradient(field) else marks - {CARRIES}

    def _store(self, address: Term, marks: Marks) -> None:
        while marks and (named := self._function.named(address)):
            if named.value.op not in (*_FIELDS, *_ELEMENTS):
                if named.kind != "let" or named.value.op == "var":
                    self._add(named, marks - {_OVERWRITES})
                    self._written[named.name] = self._written.get(named.name, _NONE) | marks
                return
            if named.value.op in _FIELDS and self._says_no_diff(named):
                return
            if not self._function.is_differentiable(named.type):
                marks = _lose(marks, CARRIES, self._no_place_in(named.type), self._location)
            address = named.value.operands[0]

    def _call(self, call: Instruction) -> None:
        arguments = call.value.operands[1:]
        for callee in self._losses.program.callees(call, self._function, self._mode):
            given = tuple(map(self._of, arguments))
            if callee.is_explicit:
                summary = self._derivative(callee, given)
            elif not callee.function.definition.children or is_inlined_first(callee.function):
                summary = self._builtin(callee, call, given)
            else:
                summary = self._defined(callee, given)
            self._stored |= _placed(summary.stored, self._location)
            if not says_no_diff(call):
                self._add(call, _placed(summary.result, self._location))
            for argument, before, written in zip(arguments, given, summary.outputs):
                if callee.kind == "none" and self._mode != "primal":
                    written |= self._left_untracked(callee.function, argument, before, written)
                self._store(argument, _placed(written, self._location))

    def _left_untracked(self, function: Bound, argument: Term, before: Marks, written: Marks) -> Marks:
        """A variable keeps the gradient that it had before the call. In forward mode, none means an undefined one."""
        type_ = self._function.type_of(argument)
        is_wrong = _OVERWRITES in written if CARRIES in before else self._mode == "forward"
        if not (is_wrong and is_output(type_) and self._function.is_differentiable(type_)):
            return _NONE
        fix = "mark it [Differentiable], or write v = detach(v) after the call"
        reason = f"{_name(function)} sets a variable and is not differentiable; {fix}"
        return frozenset([Loss(reason, self._location)])

    def _derivative(self, callee: Callee, given: tuple[Marks, ...]) -> _Summary:
        """Of fwd_diff or bwd_diff, whose outputs are those that must have lost nothing."""
        function = callee.function
        parameters = function.definition.parameters
        carried = tuple(frozenset([CARRIES] * function.is_differentiable(each.type)) for each in parameters)
        summary = self._defined(callee, carried)
        types = [_result_type(function), *(parameter.type for parameter in parameters)]
        outputs = [
            marks
            for type_, marks in zip(types, [summary.result, *summary.outputs])
            if function.is_differentiable(type_)
        ]
        self._losses.found |= _placed(summary.stored.union(*outputs), self._location) - _NOT_LOSSES
        return _Summary(_NONE.union(*given))

    def _builtin(self, callee: Callee, call: Instruction, given: tuple[Marks, ...]) -> _Summary:
        types = [self._function.type_of(argument) for argument in call.value.operands[1:]]
        name = callee.function.definition.source_name.rpartition(".")[2]
        if name in _FLAT:
            return _Summary()
        takes_bits = name.startswith(_FROM_BITS)
        marks = _NONE.union(*(own for own, type_ in zip(given, types) if takes_bits or not is_integer(type_)))
        if callee.kind == "none" and is_integer(call.type):
            marks = _lose(marks, CARRIES, self._no_place_in(call.type), self._location)
        elif callee.kind == "none" and name == "$init":
            reason = "Slang has no derivative for this conversion; change the type first, as in float2(float(h))"
            marks = _lose(marks, CARRIES, reason, self._location)
        elif callee.kind == "none":
            marks = _lose(
                marks,
                CARRIES,
                f"{_name(callee.function)} has no derivative; write no_diff before the call",
                self._location,
            )
        return _Summary(marks, tuple(marks | _overwriting(type_) if is_pointer(type_) else _NONE for type_ in types))

    def _defined(self, callee: Callee, given: tuple[Marks, ...]) -> _Summary:
        function, losses = callee.function, self._losses
        parameters = function.definition.parameters
        given = tuple(self._passed(callee, parameter, marks) for parameter, marks in zip(parameters, given))
        if callee.kind == "automatic":
            return losses.summary(function, callee.mode, given)
        for visited in filter(None, [callee.derivative, function if callee.kind != "none" else None]):
            losses.summary(visited, "primal", ())
        if callee.kind == "zero":
            # Slang would take its value for zero too.
            reason = f"{_name(function)} has no forward derivative; give it a [ForwardDerivative]"
            if function.definition not in losses.program.custom_backward:
                fix = "write no_diff before the call in place of [TreatAsDifferentiable]"
                reason = f"Slang takes the value of {_name(function)} for zero; {fix}"
            losses.found.add(Loss(reason, self._location))
            return _Summary()
        if callee.kind == "custom":
            return _custom(function, given, CARRIES, _NONE)
        if self._mode == "primal" and function.definition in losses.program.custom_backward:
            return _custom(function, given, _READS, frozenset([_STORES]))
        return self._not_differentiated(function, given)

    def _passed(self, callee: Callee, parameter: Instruction, marks: Marks) -> Marks:
        function = callee.function
        # Slang adapts a method to an interface that is not IDifferentiable by leaving out the gradient of `this`.
        if (
            "$__syn_" in function.definition.source_name
            and parameter.source_name == "this"
            and function.says_no_diff(parameter.type)
        ):
            reason = f"the method is called through an interface that is not IDifferentiable; make it so, {_OR_DETACH}"
            return _lose(marks, CARRIES, reason, self._location)
        if (parameter.type.op == "OutParam" and callee.kind != "none") or function.says_no_diff(parameter.type):
            return _NONE
        if callee.kind == "none" or function.is_differentiable(parameter.type):
            return marks
        reason = (
            f"the parameter '{parameter.source_name}' of {_name(function)} has a type that is not IDifferentiable; "
            f"make it so, {_OR_DETACH}"
        )
        return _lose(marks, CARRIES, reason, self._location)

    def _not_differentiated(self, function: Bound, given: tuple[Marks, ...]) -> _Summary:
        name, fix = _name(function), f"mark it [Differentiable], {_OR_DETACH}"
        reason = f"{name} is not differentiable; {fix}"
        if function.definition.decoration("constructor") and not self._function.is_differentiable(
            _result_type(function)
        ):
            reason = self._no_place_in(_result_type(function))
        summary = self._losses.summary(
            function, "primal", tuple(_lose(marks, CARRIES, reason, self._location) for marks in given)
        )
        if self._mode == "primal":
            return summary

        def as_losses(marks: Marks) -> Marks:
            for lost in (_READS, _STORES):
                marks = _lose(marks, lost, f"{name} {lost.reason}, and is not differentiable; {fix}", self._location)
            return marks

        return _Summary(as_losses(summary.result), tuple(map(as_losses, summary.outputs)), as_losses(summary.stored))


def _overwriting(type_: Term) -> Marks:
    return _NONE if is_integer(type_) else frozenset([_OVERWRITES])


def _result_type(function: Bound) -> Term:
    type_ = function.definition.type
    return type_.operands[0] if type_.operands else type_


def _custom(function: Bound, given: tuple[Marks, ...], when_read: Loss, when_stored: Marks) -> _Summary:
    """A function with a derivative of its own is taken at its word.

    One that takes more than numbers may get a gradient from memory, as a DiffTensor's load does. One with no output
    sends its gradient there.
    """
    parameters = function.definition.parameters
    inputs = [each for each in parameters if function.is_differentiable(each.type)]
    marks = _NONE.union(*(own for each, own in zip(parameters, given) if each in inputs))
    if _result_type(function).op == "Void" and not any(is_output(each.type) for each in parameters):
        return _Summary(stored=marks | when_stored)
    if not inputs or any(each not in inputs and not is_integer(each.type) for each in parameters):
        marks |= {when_read}
    return _Summary(marks, tuple(marks if is_output(each.type) else _NONE for each in parameters))
