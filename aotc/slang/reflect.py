"""Finds a kernel's function and reads its signature."""

import re
from ctypes import byref, c_bool, c_char_p, c_int, c_int64, c_uint64
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from aotc import slang_types as types
from aotc.diagnostics import Location, Refusal, suggest
from aotc.slang import api
from aotc.slang.api import Handle, ask
from aotc.slang.jobs import Fault, Parameter, Query, Signature, Target
from aotc.slang.modules import IMPORTABLE_FOLDER
from aotc.slang.reflect_globals import used_globals
from aotc.slang.reflect_layout import LayoutReader, is_cbuffer, offset_and_layout
from aotc.slang.reflect_types import TypeReader, full_name, image_format
from aotc.slang.rewrite import Rewriter
from aotc.slang.text import code_only
from aotc.slang_types import SCALARS
from aotc.targets.spirv_module import Module

_INTERFACE = 13  # a kind of type
_FUNCTION, _GENERIC, _VARIABLE, _NAMESPACE = 2, 4, 5, 6  # kinds of declaration
_OWN_MODULES = {"aotc", *(path.stem for path in IMPORTABLE_FOLDER.glob("*.slang"))}
_NO_DIFF, _DIFFERENTIABLE, _IN, _OUT, _INOUT = 1, 6, 8, 9, 10  # modifiers
_TYPE_ARGUMENT, _INT_ARGUMENT, _BOOL_ARGUMENT = 0, 1, 2

# A spec may also name scalars as numpy does, or as f32 and u8.
_SCALAR_ALIASES = {dtype: slang for dtype, (slang, _) in SCALARS.items()}
_SCALAR_ALIASES |= {
    re.sub(r"(?<=.)[a-z]", "", dtype): slang for dtype, slang in _SCALAR_ALIASES.items() if dtype != "bool"
}
# Slang can crash on a type name that holds an expression.
_TYPE_NAME = re.compile(r"[A-Za-z_][\w .:<>,\[\]]*", re.ASCII)


class _Unanswerable(Exception):
    def __init__(self, *faults: Fault) -> None:
        self.faults = list(faults)


@dataclass
class _Bound:
    function: Handle
    call: str
    values: dict[str, int]


def _children(declaration: Handle) -> list[Handle]:
    return [
        ask("Decl_getChild", declaration, i) for i in range(ask("Decl_getChildrenCount", declaration, result=c_int))
    ]


def _parameters(function: Handle) -> list[Handle]:
    count = ask("Function_GetParameterCount", function, result=c_int)
    return [ask("Function_GetParameter", function, index) for index in range(count)]


class Reflector:
    def __init__(self, unit: api.Unit, target: Target, rewriter: Rewriter) -> None:
        self._unit, self._target, self._rewriter = unit, target, rewriter
        self._program = unit.layout()
        self._types = TypeReader(self._program)
        self._entry_points = {self._location(function) for function in unit.entry_point_functions()}

    def answer(self, query: Query) -> Signature | list[Fault]:
        if self._reserved_names:
            return self._reserved_names
        try:
            declared = self._find(query.function)
            bound = self._bind(declared, query)
            location = self._location(declared)
            layouts = LayoutReader(self._target == "ptx")
            # For CUDA, Slang does not take [numthreads] alone to mark an entry point, so SPIR-V is asked first.
            workgroup = self._workgroup(bound.call) if location in self._entry_points else None
            used = query.globals if query.globals is not None else self._used_globals(bound.call) if workgroup else ()
            globals_ = self._read_globals(used, layouts, location)
            entry_point = self._as_entry_point(bound)
            parameters = (
                self._read_parameters(declared, bound, entry_point, query.is_differentiable, layouts) + globals_
            )
        except _Unanswerable as refusal:
            return refusal.faults
        bindings = dict(query.template_args)
        spelled = {}
        for name in query.type_names:
            found = self._find_type(re.sub(r"\w+", lambda word: bindings.get(word[0], word[0]), name))
            spelled[name] = self._spell(found) if found else None
        return Signature(
            bound.call,
            location,
            parameters,
            bound.values,
            spelled,
            workgroup,
            used,
            {self._target: layouts.natives},
            self._rewriter.uses_torch,
            self._rewriter.may_take_derivatives,
            self._wave_size(entry_point) if entry_point else None,
        )

    @cached_property
    def _reserved_names(self) -> list[Fault]:
        """Generated code uses no other names, so these are the only ones that could change what it does."""
        faults, pending = [], [self._unit.declarations(), *self._unit.session.modules()]
        while pending:
            scope = pending.pop()
            if ask("Decl_getName", scope, result=c_char_p) in _OWN_MODULES:
                continue
            for child in _children(scope):
                name = ask("Decl_getName", child, result=c_char_p)
                if ask("Decl_getKind", child, result=c_int) == _NAMESPACE:
                    pending.append(child)
                if name.startswith(("aotc_", "Aotc")):
                    message = f"names that start with aotc_ or Aotc belong to the generated code; rename '{name}'"
                    faults.append(Fault(message, location=self._place(child)[0]))
        return faults

    def _spell(self, type_: Handle) -> str:
        try:
            return self._types.read(type_).slang
        except Refusal:
            return full_name(type_)

    def _location(self, function: Handle) -> Location:
        return self._place(ask("Function_asDecl", function))[0]

    def _place(self, declaration: Handle) -> tuple[Location, int]:
        """With the column."""
        file, line, column = self._unit.session.location(declaration)
        return Location(file, line), column

    def _find_type(self, name: str) -> Handle:
        if not _TYPE_NAME.fullmatch(name):
            return 0
        found: Handle = ask("_FindTypeByName", self._program, name)
        if not found and name in _SCALAR_ALIASES:
            return self._find_type(_SCALAR_ALIASES[name])
        return found

    def _find(self, name: str) -> Handle:
        found = ask("_FindFunctionByName", self._program, name)
        candidates = [found] if found else []
        if found and ask("Function_isOverloaded", found, result=c_bool):
            count = ask("Function_getOverloadCount", found, result=c_int)
            candidates = [ask("Function_getOverload", found, index) for index in range(count)]
        # Leave out Slang's built-ins, and count a prototype and its definition once.
        own = {
            tuple(full_name(ask("Variable_GetType", each)) for each in _parameters(function)): function
            for function in sorted(filter(None, candidates), key=self._location)
            if not self._location(function).file.endswith(".meta.slang")
        }
        if not own:
            functions = [
                ask("Decl_getName", child, result=c_char_p)
                for child in _children(self._unit.declarations())
                if ask("Decl_getKind", child, result=c_int) in (_FUNCTION, _GENERIC)
            ]
            raise _Unanswerable(
                Fault(f"the source has no function '{name}'; {suggest(name, functions)}", ("function",))
            )
        if len(own) > 1:
            places = " and ".join(str(self._location(function)) for function in own.values())
            raise _Unanswerable(
                Fault(f"'{name}' is overloaded, at {places}; give the kernel a name of its own", ("function",))
            )
        function: Handle = own.popitem()[1]
        return function

    def _bind(self, function: Handle, query: Query) -> _Bound:
        """The function with its generic parameters replaced."""
        generic = ask("Function_GetGenericContainer", function)
        declared = {
            name: child
            for child in (_children(ask("Generic_asDecl", generic)) if generic else ())
            if (name := ask("Decl_getName", child, result=c_char_p))
        }
        given = dict(query.template_args)
        faults = [
            Fault(
                f"'{query.function}' has no generic parameter '{name}'; {suggest(name, declared)}",
                ("template_args", name),
            )
            for name in given
            if name not in declared
        ]
        kinds, arguments, spellings, values = [], [], [], {}
        for name, declaration in declared.items():
            key = ("template_args", name)
            if name not in given:
                faults.append(Fault(f"the generic parameter '{name}' has no value; set it in `template_args:`", key))
            elif ask("Decl_getKind", declaration, result=c_int) == _VARIABLE:
                value_type = full_name(ask("Variable_GetType", ask("Decl_castToVariable", declaration)))
                value = self._constant(given[name], value_type)
                if value is None:
                    faults.append(Fault(f"{name} takes a constant of type {value_type}, got '{given[name]}'", key))
                    continue
                values[name] = value
                kinds.append(_BOOL_ARGUMENT if value_type == "bool" else _INT_ARGUMENT)
                arguments.append(value)
                spellings.append(str(bool(value)).lower() if value_type == "bool" else f"({value_type}){value}")
            elif type_ := self._find_type(given[name]):
                faults += self._unmet_constraints(generic, name, type_)
                kinds.append(_TYPE_ARGUMENT)
                arguments.append(type_)
                spellings.append(full_name(type_))
            else:
                faults.append(Fault(f"{name} takes a type, and the source has none called '{given[name]}'", key))
        if faults:
            raise _Unanswerable(*faults)
        if not declared:
            return _Bound(function, query.function, {})
        call = f"{query.function}<{', '.join(spellings)}>"
        count = len(kinds)
        bound = ask(
            "_specializeGeneric",
            self._program,
            generic,
            count,
            (c_int * count)(*kinds),
            (c_int64 * count)(*arguments),
            None,
        )
        if not bound:
            raise _Unanswerable(Fault(f"{call} does not meet the function's constraints", ("template_args",)))
        return _Bound(ask("Function_applySpecializations", function, bound), call, values)

    def _constant(self, text: str, value_type: str) -> int | None:
        """A whole number, true or false, an enum's case, or the name of a constant in the source."""
        value = {"true": 1, "false": 0}.get(text.lower())
        if re.fullmatch(r"[+-]?(0|[1-9]\d{0,9}|0x[\da-fA-F]{1,8})", text, re.ASCII):
            value = int(text, 0)
        elif value is None:
            value = self._named_constant(text, value_type)
        lowest, highest = {"bool": (0, 1), "uint": (0, 2**31 - 1)}.get(value_type, (-(2**31), 2**31 - 1))
        return value if value is not None and lowest <= value <= highest else None

    def _named_constant(self, text: str, value_type: str) -> int | None:
        type_ = self._find_type(value_type)
        cases = [ask("Type_GetFieldByIndex", type_, i) for i in range(ask("Type_GetFieldCount", type_, result=c_int))]
        declarations = _children(self._unit.declarations())
        constants = [
            ask("Decl_castToVariable", each)
            for each in declarations
            if ask("Decl_getKind", each, result=c_int) == _VARIABLE
        ]
        name, value = re.sub(rf"^{re.escape(value_type)}(\.|::)", "", text), c_int64()
        for variable in cases + constants:
            if ask("Variable_GetName", variable, result=c_char_p) == name:
                return None if ask("Variable_GetDefaultValueInt", variable, byref(value), result=c_int) else value.value
        return None

    def _unmet_constraints(self, generic: Handle, name: str, type_: Handle) -> list[Fault]:
        count = ask("Generic_GetTypeParameterCount", generic, result=c_int)
        parameters = [ask("Generic_GetTypeParameter", generic, index) for index in range(count)]
        parameter = next(each for each in parameters if ask("Variable_GetName", each, result=c_char_p) == name)
        constraints = [
            ask("Generic_GetTypeParameterConstraintType", generic, parameter, index)
            for index in range(ask("Generic_GetTypeParameterConstraintCount", generic, parameter, result=c_int))
        ]
        return [
            Fault(f"{name} must implement {full_name(each)}, and {full_name(type_)} does not", ("template_args", name))
            for each in constraints
            # A generic interface can only be judged with every argument in place.
            if "<" not in full_name(each) and not ask("_isSubType", self._program, type_, each, result=c_bool)
        ]

    def _workgroup(self, call: str) -> tuple[int, int, int]:
        sizes = (c_uint64 * 3)()
        ask("EntryPoint_getComputeThreadGroupSize", self._unit.entry_point_layout(call), 3, sizes, result=None)
        return sizes[0], sizes[1], sizes[2]

    def _wave_size(self, layout: Handle) -> int | None:
        size = c_uint64()
        ask("EntryPoint_getComputeWaveSize", layout, byref(size), result=None)
        return size.value or None

    def _global_layouts(self) -> list[tuple[str, Handle]]:
        layouts = [
            ask("_GetParameterByIndex", self._program, i)
            for i in range(ask("_GetParameterCount", self._program, result=c_int))
        ]
        return [
            (ask("Variable_GetName", ask("VariableLayout_GetVariable", each), result=c_char_p), each)
            for each in layouts
        ]

    def _used_globals(self, call: str) -> tuple[str, ...]:
        """In the order of their declarations."""
        if not (declared := dict(self._global_layouts())):
            return ()
        emitted, _ = self._unit.generate([call])
        if not emitted:  # the real compile says why
            return tuple(declared)
        used = used_globals(Module.parse(emitted))
        return tuple(name for name in declared if name in used)

    def _read_globals(self, used: tuple[str, ...], layouts: LayoutReader, location: Location) -> tuple[Parameter, ...]:
        if not used:
            return ()
        everything = ask("_getGlobalParamsTypeLayout", self._program)
        block = layouts.add_block((), "globalParams", ask("TypeLayout_GetElementTypeLayout", everything) or everything)
        faults, parameters = [], []
        declared = [(name, variable) for name, variable in self._global_layouts() if name in used]
        for name, variable in declared:
            try:
                if sum(other == name for other, _ in declared) > 1:
                    raise Refusal("another module or namespace has one of that name, and a launch sets it by name")
                offset, layout = offset_and_layout(variable)
                type_ = self._types.read(ask("TypeLayout_GetType", layout), image_format(variable))
                layouts.place((name,), type_, layout, name, block, offset)
            except Refusal as refusal:
                faults.append(Fault(f"global '{name}': {refusal}", location=location))
                continue
            if isinstance(type_, types.Block) and isinstance(type_.content, types.Struct) and is_cbuffer(type_.content):
                parameters += [
                    Parameter(field, inner, None, "global", path=(name, field)) for field, inner in type_.content.fields
                ]
            else:
                parameters.append(Parameter(name, type_, None, "global", path=(name,)))
        if faults:
            raise _Unanswerable(*faults)
        return tuple(parameters)

    def _as_entry_point(self, bound: _Bound) -> Handle:
        """Its layout, or 0. Slang may crash when it lays out as an entry point what could never be one."""
        could_be_one = full_name(ask("Function_GetResultType", bound.function)) == "void" and not any(
            "Tensor" in full_name(ask("Variable_GetType", each))
            and ask("Type_GetKind", ask("Variable_GetType", each), result=c_int) == _INTERFACE
            for each in _parameters(bound.function)
        )
        return self._unit.entry_point_layout(bound.call) if could_be_one else 0

    def _read_parameters(
        self, declared: Handle, bound: _Bound, entry_point: Handle, is_differentiable: bool, layouts: LayoutReader
    ) -> tuple[Parameter, ...]:
        location = self._location(declared)
        faults, parameters = [], []
        if is_differentiable and not ask("Function_FindModifier", declared, _DIFFERENTIABLE):
            faults.append(
                Fault("`differentiable:` needs the function to be marked [Differentiable]", location=location)
            )
        declarations = _children(ask("Function_asDecl", declared))
        places = {ask("Decl_getName", each, result=c_char_p): self._place(each) for each in declarations}
        variables = _parameters(bound.function)
        result = ask("Function_GetResultType", bound.function)
        for index, variable in enumerate(variables):
            name = ask("Variable_GetName", variable, result=c_char_p)
            where, column = places[name]
            if entry_point:
                layout = ask("EntryPoint_getParameterByIndex", entry_point, index)
                semantic, format_ = ask("VariableLayout_GetSemanticName", layout, result=c_char_p), image_format(layout)
            else:
                semantic, format_ = _annotations_in_text(
                    self._rewriter.originals.get(where.file, ""), name, where, column
                )
            has = {
                modifier
                for modifier in (_NO_DIFF, _IN, _OUT, _INOUT)
                if ask("Variable_FindModifier", variable, modifier)
            }
            handle = ask("Variable_GetType", variable)
            try:
                type_ = self._types.read(handle, format_)
                differential = self._types.differential(type_) if is_differentiable and _NO_DIFF not in has else None
                direction: Literal["in", "out", "inout"] = (
                    "inout" if _INOUT in has or has >= {_IN, _OUT} else "out" if _OUT in has else "in"
                )
                parameters.append(Parameter(name, type_, semantic.upper() or None, direction, differential, (name,)))
                if not isinstance(type_, types.Tensor) and not types.is_data(type_):
                    layouts.place((name,), type_, ask("_GetTypeLayout", self._program, handle, 0))
            except Refusal as refusal:
                faults.append(Fault(f"parameter '{name}': {refusal}", location=where if where.line > 0 else location))
        try:
            if full_name(result) != "void":
                type_ = self._types.read(result)
                is_detached = ask("Function_FindModifier", declared, _NO_DIFF) or full_name(result).startswith(
                    "no_diff"
                )
                differential = self._types.differential(type_) if is_differentiable and not is_detached else None
                parameters.append(Parameter("out", type_, None, "result", differential, ("out",)))
        except Refusal as refusal:
            faults.append(Fault(f"its result: {refusal}", location=location))
        if faults:
            raise _Unanswerable(*faults)
        return tuple(parameters)


def _annotations_in_text(source: str, name: str, where: Location, column: int) -> tuple[str, str | None]:
    """A parameter's semantic and format, where Slang will not lay the function out.

    That happens when it shares its name with a built-in, as `step` does.
    """
    start = sum(len(line) + 1 for line in source.split("\n", where.line - 1)[:-1])
    before, after = source[:start], source[start:]
    found = min(re.finditer(rf"\b{name}\b", after), key=lambda match: abs(match.start() - column + 1), default=None)
    if not found:
        return "", None
    semantic = re.match(r"\s*:\s*(\w+)", code_only(after[found.end() :]))
    format_ = re.search(r'format\(\s*"(\w+)"\s*\)[^(),]*(<[^()]*>)?\s*$', before[-500:] + after[: found.start()])
    return semantic[1] if semantic else "", format_[1] if format_ else None
