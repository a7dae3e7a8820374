"""Links the modules of a kernel, and tells what each call runs, with generics and interfaces resolved."""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from aotc.autodiff.ir import NOTHING, Instruction, Module, Term, string_of
from aotc.diagnostics import Location
from aotc.slang.tokens import Token

Mode = Literal["primal", "forward", "backward"]

# From Slang's AnnotationKind.
_DERIVATIVE: dict[Mode, int] = {"forward": 1, "backward": 4}
_DIFFERENTIAL_TYPE = 11

_REALS = ("Float", "Half", "Double", "DiffPair", "TypePack")
_CONTAINERS = ("Vec", "Mat", "Array")
_POINTERS = ("Ptr", "OutParam", "BorrowInOutParam", "BorrowInParam", "RefParam")
_CUSTOM_BACKWARD = "BackwardPrimalFromLegacyBwdDiffFunc"
_AUTOMATIC: dict[str, Mode] = {"ForwardDifferentiate": "forward", "BackwardDifferentiatePrimal": "backward"}
_TRIVIAL: dict[str, Mode] = {"TrivialForwardDifferentiate": "forward", "TrivialBackwardDifferentiatePrimal": "backward"}

# Python's quotient and shifts are Slang's only for operands that are not negative.
ARITHMETIC: dict[str, Callable[..., int | None]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "div": lambda a, b: a // b if a >= 0 and b > 0 else None,
    "irem": lambda a, b: a % b if a >= 0 and b > 0 else None,
    "shl": lambda a, b: a << b if a >= 0 and 0 <= b < 32 else None,
    "shr": lambda a, b: a >> b if a >= 0 and 0 <= b < 32 else None,
    "intCast": int,
    "globalConstant": int,
    "cmpLT": operator.lt,
    "cmpLE": operator.le,
    "cmpGT": operator.gt,
    "cmpGE": operator.ge,
    "cmpEQ": operator.eq,
    "cmpNE": operator.ne,
}


@dataclass(frozen=True)
class Bound:
    """A definition, with the arguments of the generics around it. One of Slang's own has no body."""

    definition: Instruction
    module: Module
    arguments: tuple[tuple[str, "Values"], ...] = ()

    def named(self, term: Term) -> Instruction | None:
        return self.module.definitions.get(term.op)

    def type_of(self, term: Term) -> Term:
        named = self.named(term)
        if term.op.lstrip("-").isdigit():
            return term.operands[0]
        return named.type if named else NOTHING

    def is_differentiable(self, type_: Term) -> bool:
        """Whether a value of this type can hold a gradient here."""
        type_ = plain_type(type_)
        if type_.op in _CONTAINERS:
            return self.is_differentiable(type_.operands[0])
        return type_.op in _REALS or (type_, _DIFFERENTIAL_TYPE) in self.module.annotations

    def says_no_diff(self, type_: Term) -> bool:
        """Slang also marks the parameters whose types cannot hold a gradient, which is not the source's doing."""
        held = type_.operands[0] if type_.op in _POINTERS else type_
        return held.op == "Attributed" and self.is_differentiable(held)


@dataclass(frozen=True)
class Derived:
    """A function that Slang will make from others. `op` is the operation that asks for it."""

    op: str
    operands: tuple["Values", ...]


Values = tuple[int | Bound | Derived, ...]  # all that a term may stand for; empty where that is not known


@dataclass(frozen=True)
class Callee:
    """One function that a call may run, and how its derivative comes about.

    - "none": the call is not differentiated.
    - "automatic": Slang differentiates the body in `mode`.
    - "custom": `derivative` was written by hand, or is Slang's own for a built-in.
    - "zero": the function is [TreatAsDifferentiable], or has no derivative in this mode.
    """

    function: Bound
    kind: Literal["none", "automatic", "custom", "zero"] = "none"
    mode: Mode = "primal"
    derivative: Bound | None = None
    is_explicit: bool = False  # the call is of fwd_diff(function) or bwd_diff(function)


def plain_type(type_: Term) -> Term:
    """Without the pointer around it, and without `no_diff`."""
    while type_.op in (*_POINTERS, "Attributed"):
        type_ = type_.operands[0]
    return type_


def scalar_type(type_: Term) -> str:
    type_ = plain_type(type_)
    return scalar_type(type_.operands[0]) if type_.op in _CONTAINERS else type_.op


def is_integer(type_: Term) -> bool:
    """Also of a bool, and of a vector, matrix or array of either."""
    return re.fullmatch(r"U?Int\d*|Bool", scalar_type(type_)) is not None


def is_pointer(type_: Term) -> bool:
    return type_.op in _POINTERS


def is_output(type_: Term) -> bool:
    return is_pointer(type_) and type_.op != "BorrowInParam"


def is_inlined_first(function: Bound) -> bool:
    """As Slang's conversion of a scalar to a vector of another type is. It keeps its value, but has no derivative."""
    return function.definition.decoration("unsafeForceInlineEarly") is not None


def says_no_diff(call: Instruction) -> bool:
    return call.decoration("treatCallAsDifferentiableDecoration") is not None


def _functions(values: Values) -> list[Bound]:
    return [value for value in values if isinstance(value, Bound)]


class Program:
    def __init__(self, modules: list[Module], user_files: Mapping[str, list[Token]]) -> None:
        """`user_files` has the token on each line of each file, by the name that the IR gives it."""
        self._modules, self._user_files = modules, user_files
        self._resolved: dict[tuple[Term, Bound], Values] = {}

    def entry_point(self, name: str) -> Bound:
        """It is in the first module."""
        module = self._modules[0]
        return Bound(next(each for each in module.exports.values() if each.source_name == name), module)

    def statements(self, function: Bound) -> Iterator[tuple[Instruction, Token | None]]:
        """The instructions of a function, each with the first token of its statement if that is in a user's file."""
        token = None
        for instruction in function.definition.body():
            if instruction.text.startswith("DebugLine("):
                tokens, at = self._place(instruction.value, function)
                token = tokens[at] if tokens else None
            elif not instruction.text.startswith(("Debug", "Annotation(")):
                yield instruction, token

    def located(self, function: Bound) -> Iterator[tuple[Instruction, Location | None]]:
        return ((instruction, token.location if token else None) for instruction, token in self.statements(function))

    def name_of(self, function: Bound) -> Token | None:
        """In the declaration of a function that the user wrote. Slang makes others, such as a struct's constructor."""
        definition = function.definition
        is_made = "$__syn" in definition.source_name or "constructor(true)" in definition.decoration_texts
        place = None if is_made else definition.decoration("DebugLocation")
        tokens, at = self._place(place, function) if place else ([], 0)
        return tokens[at] if tokens else None

    def tokens_of(self, function: Bound) -> list[Token]:
        """From the first statement of a user's function to the end of the last."""
        places = [
            self._place(each.value, function)
            for each in function.definition.body()
            if each.text.startswith("DebugLine(")
        ]
        tokens = next((tokens for tokens, _ in places if tokens), [])
        starts = [at for own, at in places if own is tokens]
        if not starts:
            return []
        ends = (at for at in range(max(starts), len(tokens)) if tokens[at].text == ";")
        return tokens[min(starts) : next(ends, len(tokens))]

    def _place(self, place: Term, scope: Bound) -> tuple[list[Token], int]:
        source, line = place.operands[:2]
        file = string_of(scope.module.definitions[source.op].value.operands[0])
        return self._user_files.get(file, []), int(line.op) - 1

    def is_call_of(self, call: Instruction, caller: Bound, name: str) -> bool:
        callees = _functions(self.resolve(call.value.operands[0], caller)) if call.value.op == "call" else []
        return any(callee.definition.source_name == name for callee in callees)

    def resolve(self, term: Term, scope: Bound) -> Values:
        """The constants, functions and witness tables that a term stands for."""
        if (term, scope) not in self._resolved:
            self._resolved[term, scope] = ()  # a table may lead back to itself
            self._resolved[term, scope] = self._resolve(term, scope)
        return self._resolved[term, scope]

    def integer(self, term: Term, scope: Bound) -> int | None:
        values = self.resolve(term, scope)
        return values[0] if len(values) == 1 and isinstance(values[0], int) else None

    def _resolve(self, term: Term, scope: Bound) -> Values:
        op, operands = term
        if named := scope.named(term):
            if named.kind == "param":
                return dict(scope.arguments).get(op, ())
            if named.decoration("import"):
                return self._imported(named, scope.module)
            if named.kind == "let" and named.value.operands:
                return self.resolve(named.value, scope)
            return (Bound(named, scope.module, () if named.link_name else scope.arguments),)
        if op.lstrip("-").isdigit():
            return (int(op),)
        if op in ARITHMETIC:
            numbers = [self.integer(operand, scope) for operand in operands]
            result = None if None in numbers else ARITHMETIC[op](*numbers)
            return () if result is None else (result,)
        if op == "specialize":
            arguments = [self.resolve(operand, scope) for operand in operands[1:]]
            generics = _functions(self.resolve(operands[0], scope))
            return tuple(value for generic in generics for value in self._specialise(generic, arguments))
        if op == "FunctionCopy":
            return self.resolve(operands[0], scope)
        if op == "lookupWitness":
            return self._look_up(self.resolve(operands[0], scope), operands[1], scope)
        if "Differentiate" in op or op == _CUSTOM_BACKWARD:
            return (Derived(op, tuple(self.resolve(operand, scope) for operand in operands[:2])),)
        return ()

    def _imported(self, declaration: Instruction, importer: Module) -> Values:
        for module in self._modules:
            if definition := module.exports.get(declaration.link_name):
                return self.resolve(Term(definition.name), Bound(definition, module))
        return (Bound(declaration, importer),)

    def _specialise(self, generic: Bound, arguments: list[Values]) -> Values:
        if generic.definition.kind != "generic" or not generic.definition.children:
            return (generic,)
        names = [parameter.name for parameter in generic.definition.parameters]
        scope = Bound(generic.definition, generic.module, (*generic.arguments, *zip(names, arguments)))
        *_, returned = generic.definition.body()
        result = returned.value.operands[0]
        named = scope.named(result)
        if generic.definition.decoration("import") and named and named.kind != "generic":
            return (Bound(named, generic.module),)
        return self.resolve(result, scope)

    def _look_up(self, tables: Values, key: Term, scope: Bound) -> Values:
        """Where the table is not known, as for a value of an interface type, it may be any that has the key."""
        name, found = _key_name(key, scope), list[int | Bound | Derived]()
        is_builtin = name.startswith("builtinRequirementKey")  # every differentiable function has a table of these
        for table in _functions(tables) or ([] if is_builtin else self._tables_by_key.get(name, [])):
            entries = [entry.value.operands for entry in table.definition.children]
            values = [value for own_key, value in entries if _key_name(own_key, table) == name]
            # The tables of Slang's own types are not in any module, so their keys stand for their functions.
            found += self.resolve(values[0], table) if values else self.resolve(key, scope)
        return tuple(dict.fromkeys(found))

    @cached_property
    def _tables_by_key(self) -> dict[str, list[Bound]]:
        tables: dict[str, list[Bound]] = {}
        for module in self._modules:
            for table in (Bound(each, module) for each in module.definitions.values() if each.kind == "witness_table"):
                for entry in table.definition.children:
                    tables.setdefault(_key_name(entry.value.operands[0], table), []).append(table)
        return tables

    @cached_property
    def custom_backward(self) -> set[Instruction]:
        """The functions whose backward derivative was written by hand."""
        return {
            function.definition
            for module in self._modules
            for each in module.definitions.values()
            if each.text.startswith(_CUSTOM_BACKWARD)
            for function in _functions(self.resolve(each.value.operands[0], Bound(each, module)))
        }

    def callees(self, call: Instruction, caller: Bound, mode: Mode) -> list[Callee]:
        """`mode` is that in which the caller is being differentiated."""
        called = call.value.operands[0]
        values, annotations = self.resolve(called, caller), caller.module.annotations
        if explicit := [value for value in values if isinstance(value, Derived)]:
            return [callee for value in explicit for callee in self._derived(value, mode, is_explicit=True)]
        functions = _functions(values)
        if mode == "primal":
            return [Callee(function) for function in functions]
        if (called, _DERIVATIVE[mode]) not in annotations:
            is_backward_only = (called, _DERIVATIVE["backward"]) in annotations
            return [Callee(function, "zero", mode) if is_backward_only else Callee(function) for function in functions]
        callees: list[Callee] = []
        for value in self.resolve(annotations[called, _DERIVATIVE[mode]], caller):
            if isinstance(value, Derived):
                callees += self._derived(value, mode, is_explicit=False)
            elif isinstance(value, Bound):
                callees += [Callee(function, "custom", mode, value) for function in functions]
        return callees or [Callee(function, "custom", mode) for function in functions]

    def _derived(self, value: Derived, outer_mode: Mode, is_explicit: bool) -> Iterator[Callee]:
        """A derivative of a derivative counts as backward if either is."""
        mode = "backward" if outer_mode == "backward" else (_AUTOMATIC | _TRIVIAL).get(value.op, "backward")
        for operand in value.operands[0]:
            if isinstance(operand, Derived):
                yield from self._derived(operand, mode, is_explicit)
            elif isinstance(operand, Bound) and value.op == _CUSTOM_BACKWARD:
                for derivative in _functions(value.operands[1]):
                    yield Callee(operand, "custom", mode, derivative, is_explicit)
            elif isinstance(operand, Bound) and value.op in _TRIVIAL:
                is_zero = not is_inlined_first(operand)
                yield Callee(operand, "zero", _TRIVIAL[value.op], None, is_explicit) if is_zero else Callee(operand)
            elif isinstance(operand, Bound):
                yield Callee(operand, "automatic" if operand.definition.children else "custom", mode, None, is_explicit)


def _key_name(key: Term, scope: Bound) -> str:
    named = scope.named(key)
    return (named.link_name or named.text) if named else str(key)
