"""<name>.hpp, <name>.cpp and CMakeLists.txt"""

import math
import re
import zlib
from array import array
from dataclasses import dataclass, field
from functools import cache

from aotc import manifest
from aotc.files import sha256
from aotc.loaders.names import cpp_namespace, is_cpp_reserved, may_be_macro, usable_names
from aotc.resources import render
from aotc.slang_types import SCALARS, round_up

_NAMESPACE_NAMES = ("load", "Kernels", "Option", "features", "profile", "detail")
_METHOD_NAMES = ("supports", "prepare", "Kernels", "module_")
_SCALARS = {dtype: f"::std::{dtype}_t" for dtype in SCALARS} | {
    "bool": "bool",
    "float16": "::aotc::half",
    "float32": "float",
    "float64": "double",
}


@dataclass
class _Overload:
    """The variants of a kernel that share their C++ parameter types."""

    parameters: str
    pointers: str
    varying: str  # the arguments that may be params
    variants: dict[str, list[int]] = field(default_factory=dict)  # by the condition on the template arguments


@dataclass
class _Method:
    name: str
    template: list[str]
    overloads: list[_Overload]
    comment: list[str]
    names: list[str]  # of the parameters, template ones too


def _nested(element: str, dims: tuple[int, ...]) -> str:
    for dim in reversed(dims):
        element = f"::std::array<{element}, {dim}>"
    return element


def _is_scalar(parameter: manifest.Parameter) -> bool:
    return parameter.kind == "value" and not parameter.inner and parameter.dtype in SCALARS and not parameter.gradient


def _template_options(kernel: manifest.Kernel) -> list[manifest.Option]:
    """Those that the caller must name, then the fixed numbers that they may."""
    fixed = [each for each in kernel.options if len(each.values) == 1 and isinstance(each.values[0], int)]
    return [each for each in kernel.options if each.required] + fixed


class CppInterface:
    def __init__(self, bundle: manifest.Manifest) -> None:
        self.namespace = cpp_namespace(bundle.name)
        self.types = usable_names((each.name for each in bundle.types), is_cpp_reserved, _NAMESPACE_NAMES)
        self.fields = {
            each.name: usable_names((field.name for field in each.fields), is_cpp_reserved) for each in bundle.types
        }
        self._structs = {struct.name: struct for struct in bundle.structs}
        self._groups = {group.name: group for group in bundle.groups}
        self._kernels = usable_names((kernel.name for kernel in bundle.kernels), is_cpp_reserved, _METHOD_NAMES)
        words = {
            value: re.sub(r"\W+", "_", value).strip("_")
            for kernel in bundle.kernels
            for option in _template_options(kernel)
            for value in option.values
            if isinstance(value, str)
        }
        cases = usable_names(words.values(), is_cpp_reserved)
        self.cases = {value: cases[word] for value, word in words.items()}

    def possible_macros(self, methods: list[_Method]) -> list[str]:
        tables = (self.types, self._kernels, self.cases, *self.fields.values())
        names = {name for table in tables for name in table.values()}
        return sorted(filter(may_be_macro, names.union([self.namespace], *(each.names for each in methods))))

    def type(self, dtype: str, dims: tuple[int, ...] = ()) -> str:
        return _nested(_SCALARS.get(dtype) or f"::{self.namespace}::{self.types[dtype]}", dims)

    def _bare_type(self, parameter: manifest.Parameter) -> str:
        rank, const = parameter.rank + len(parameter.inner), "const " * (parameter.access == "read")
        if parameter.kind == "groups":
            return "::aotc::Groups"
        if parameter.kind in ("value", "group"):
            return self.type(parameter.dtype, parameter.inner)
        if parameter.kind == "texture":
            return f"::aotc::{'' if const else 'RW'}Texture<{rank}>"
        if parameter.ranks != "fixed":
            is_bytes = parameter.kind == "buffer" and parameter.rank == 0
            return f"::aotc::AnyRank<{const}{'void' if is_bytes else self.type(parameter.dtype)}>"
        family = "Tensor" if parameter.kind == "tensor" else "TextureTensor"
        return f"::aotc::{family}<{const}{self.type(parameter.dtype)}, {rank}>"

    def member_type(self, parameter: manifest.Parameter) -> str:
        bare = self._bare_type(parameter)
        paired = f"::aotc::WithGradient<{bare}, {self._bare_type(parameter.gradient)}>" if parameter.gradient else bare
        return _nested(paired, parameter.array)

    def _parameter_type(self, parameter: manifest.Parameter) -> str:
        if _is_scalar(parameter):
            return f"::aotc::{'Integer' if 'int' in parameter.dtype else 'Value'}<{self.type(parameter.dtype)}>"
        return f"const {self.member_type(parameter)}&"

    def _pointer(self, variant: manifest.Variant, argument: manifest.Argument, names: dict[str, str]) -> str:
        if argument.need == "faults":
            return "nullptr"
        holder = next(each for each in variant.parameters if each.name == argument.path[0])
        access = names[holder.name]
        if _is_scalar(holder):
            return f"{access}.pointer()"
        for step in argument.path[1:]:
            if isinstance(step, int):
                access += f"[{step}]"
            else:
                access += f".{self.fields[holder.dtype][step]}"
                holder = next(each for each in self._groups[holder.dtype].fields if each.name == step)
        if argument.part == "gradient":
            return f"{access}.gradient_pointer()"
        access += ".primal" * bool(holder.gradient)
        return f"&{access}" + {"value": "", "texture": ".any()"}.get(argument.kind, ".view()")

    def alignments(self, struct: manifest.Struct) -> tuple[int, dict[str, int]]:
        """What `alignas` must say to give the struct's size and each field's offset; 0 where nothing need be said."""

        def reaching(end: int, offset: int, natural: int) -> int:
            least = next(
                (2**power for power in range(9) if round_up(end, 2**power) == offset and 2**power >= natural), natural
            )
            # 32-bit x86 would put 64-bit numbers at multiples of 4.
            return least if least > natural or natural == 8 else 0

        end, fields = 0, {}
        for each in struct.fields:
            inner = self._structs.get(each.dtype)
            size = inner.size if inner else SCALARS[each.dtype][1]
            fields[each.name] = reaching(end, each.offset, inner.align if inner else size)
            end = each.offset + size * math.prod(each.dims)
        return reaching(end, struct.size, max(struct.align, *fields.values())), fields

    def _constant(self, value: int | str) -> str:
        return str(value) if isinstance(value, int) else f"::{self.namespace}::Option::{self.cases[value]}"

    def method(self, kernel: manifest.Kernel) -> _Method:
        name = self._kernels[kernel.name]
        in_scope = ["module_", "features", "profile"]
        names = usable_names(
            (each.name for variant in kernel.variants for each in variant.parameters), is_cpp_reserved, in_scope
        )
        options = _template_options(kernel)
        keys = usable_names((option.name for option in options), is_cpp_reserved, [name, *in_scope, *names.values()])
        overloads: dict[str, _Overload] = {}
        for index, variant in enumerate(kernel.variants):
            parameters = ", ".join(f"{self._parameter_type(each)} {names[each.name]}" for each in variant.parameters)
            pointers = ", ".join(self._pointer(variant, argument, names) for argument in variant.arguments)
            scalars = {each.name for each in variant.parameters if _is_scalar(each)}
            varying = ", ".join(
                f"{{{number}, {names[str(each.path[0])]}.param()}}"
                for number, each in enumerate(variant.arguments)
                if each.path[0] in scalars and each.kind == "value"
            )
            condition = " && ".join(
                f"::aotc::is<{keys[each.name]}, {self._constant(variant.options[each.name])}>" for each in options
            )
            overloads.setdefault(parameters, _Overload(parameters, pointers, varying)).variants.setdefault(
                condition, []
            ).append(index)
        template = [f"auto {keys[each.name]}" + ("" if each.required else f" = {each.values[0]}") for each in options]
        return _Method(
            name, template, list(overloads.values()), comment_lines(kernel.doc), [*names.values(), *keys.values()]
        )


def comment_lines(text: str | None) -> list[str]:
    """A line that ended in a backslash, or in its trigraph, would swallow the next."""
    return [re.sub(r"(\\|\?\?/)$", r"\1 ///", f"/// {line}".rstrip()) for line in (text or "").splitlines()]


@cache
def _string(text: str) -> str:
    """Of UTF-8 whatever the compiler's own character set is, and with no trigraph."""
    escaped = re.sub(rb'["\\?]', rb"\\\g<0>", text.encode())
    return '"' + re.sub(rb"[^ -~]", lambda byte: b"\\%03o" % byte[0][0], escaped).decode() + '"'


@dataclass
class _Blob:
    """Whole words, which SPIR-V must be aligned to, with at least one zero byte after the code."""

    name: str
    content: bytes

    @property
    def word_count(self) -> int:
        return len(self.content) // 4 + 1

    @property
    def initialiser(self) -> str:
        words = list(map(hex, array("I", self.content.ljust(4 * self.word_count, b"\0"))))
        return ",\n    ".join(", ".join(words[at : at + 10]) for at in range(0, len(words), 10))

    @property
    def place(self) -> str:
        return f"{self.name}, {len(self.content)}"

    @property
    def checksum(self) -> str:
        return hex(zlib.crc32(self.content + b"\0"))


def render_tables(bundle: manifest.Manifest, code: dict[str, bytes]) -> str:
    """The definition of `kernels`, an array of aotc::tables::Kernel, with all that it points to."""
    blobs = {file: _Blob(f"code_{index}", content) for index, (file, content) in enumerate(code.items())}
    return render("tables.cpp", bundle=bundle, blobs=blobs, cpp=CppInterface(bundle), string=_string)


def interface_stamp(bundle: manifest.Manifest) -> str:
    """A header and a source from builds with different interfaces fail to link, where they would misread arguments."""
    interface = bundle.model_dump_json(exclude={"kernels": {"__all__": {"variants": {"__all__": {"programs"}}}}})
    return sha256(interface.encode())[:12]


def cpp_loader(bundle: manifest.Manifest, code: dict[str, bytes]) -> dict[str, str]:
    cpp = CppInterface(bundle)
    values = {
        "bundle": bundle,
        "cpp": cpp,
        "methods": [cpp.method(kernel) for kernel in bundle.kernels],
        "stamp": interface_stamp(bundle),
        "string": _string,
    }
    return {
        f"{bundle.name}.hpp": render("loader.hpp", **values),
        f"{bundle.name}.cpp": render("loader.cpp", tables=render_tables(bundle, code), **values),
        "CMakeLists.txt": render("CMakeLists.txt", bundle=bundle),
    }
