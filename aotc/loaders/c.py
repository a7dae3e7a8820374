"""<name>.h and <name>_c.cpp: a plain function for each kernel, over the tables of the C++ loader."""

import re
from dataclasses import dataclass

from aotc import manifest
from aotc.loaders.cpp import CppInterface, comment_lines, interface_stamp
from aotc.loaders.names import C_OWN_NAMES, c_header, is_cpp_reserved, is_runtime_name, may_be_macro, usable_names
from aotc.resources import render
from aotc.slang_types import SCALARS

_SCALARS = {dtype: f"{dtype}_t" for dtype in SCALARS} | {
    "bool": "bool",
    "float16": "aotc_half",
    "float32": "float",
    "float64": "double",
}
_HANDLES = {
    "tensor": "aotc_tensor",
    "buffer": "aotc_tensor",
    "texture": "aotc_texture",
    "texture_tensor": "aotc_texture_tensor",
}


@dataclass
class _Parameter:
    name: str
    type: str
    dims: tuple[int, ...] = ()
    is_by_value: bool = False


@dataclass
class _Function:
    """The variants of a kernel that have the same C parameters, and that the arguments can tell apart."""

    name: str
    kernel: int
    variants: list[int]
    parameters: dict[int, _Parameter]  # by argument
    argument_count: int
    comment: list[str]


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text.replace("-", "minus_")).strip("_")


class _C:
    def __init__(self, bundle: manifest.Manifest) -> None:
        self._prefix = f"{bundle.name}_"
        own = [self._prefix + name for name in C_OWN_NAMES]
        groups = [(number, kernel, self._groups(kernel)) for number, kernel in enumerate(bundle.kernels)]
        wanted = {
            ("kernel", kernel.name, suffix): kernel.name + suffix for _, kernel, each in groups for suffix in each
        }
        for struct in bundle.structs:
            wanted |= {("struct", struct.name, suffix): struct.name + suffix for suffix in ("", "_dtype")}
        self._globals: dict[tuple[str, str, str], str] = {}
        taken = set(own)
        for key, name in wanted.items():
            (self._globals[key],) = usable_names([self._prefix + name], self._is_reserved, taken).values()
            taken.add(self._globals[key])
        self._taken = taken
        self.fields = {each.name: self._local_names([field.name for field in each.fields]) for each in bundle.structs}
        self.functions = [
            self._function(number, kernel, suffix, variants)
            for number, kernel, each in groups
            for suffix, variants in each.items()
        ]

    @staticmethod
    def _is_reserved(name: str) -> bool:
        return is_cpp_reserved(name) or is_runtime_name(name) or name.endswith("_t")

    def _local_names(self, names: list[str], *taken: str) -> dict[str, str]:
        return usable_names(names, lambda name: self._is_reserved(name) or name in self._taken, taken)

    @staticmethod
    def _groups(kernel: manifest.Kernel) -> dict[str, list[int]]:
        """By the suffix of the function's name, which holds the options that set it apart."""
        groups: dict[object, list[int]] = {}
        for index, variant in enumerate(kernel.variants):
            named = [variant.options[each.name] for each in kernel.options if each.required]
            types = [
                (each.name, each.kind, each.kind == "value" and (each.dtype, each.inner)) for each in variant.arguments
            ]
            groups.setdefault((*named, *types), []).append(index)
        telling = [
            option.name
            for option in kernel.options
            if len(groups) > 1
            and len(option.values) > 1
            and all(
                len({kernel.variants[index].options[option.name] for index in each}) == 1 for each in groups.values()
            )
        ]
        by_suffix: dict[str, list[int]] = {}
        for each in groups.values():
            suffix = "".join(f"_{_word(str(kernel.variants[each[0]].options[name]))}" for name in telling)
            by_suffix[f"{suffix}_{len(by_suffix)}" if suffix in by_suffix else suffix] = each
        return by_suffix

    def type(self, dtype: str, suffix: str = "") -> str:
        return _SCALARS.get(dtype) or self._globals["struct", dtype, suffix]

    def _function(self, number: int, kernel: manifest.Kernel, suffix: str, variants: list[int]) -> _Function:
        arguments = kernel.variants[variants[0]].arguments
        given = {index: each for index, each in enumerate(arguments) if each.need != "faults"}
        names = self._local_names([each.name.replace("]", "") for each in given.values()], "kernels")
        # A gradient follows its primal.
        order = sorted(given, key=lambda index: (index if (primal := given[index].primal) is None else primal, index))
        parameters = {
            index: self._parameter(given[index], names[given[index].name.replace("]", "")]) for index in order
        }
        name = self._globals["kernel", kernel.name, suffix]
        return _Function(name, number, variants, parameters, len(arguments), comment_lines(kernel.doc))

    def _parameter(self, argument: manifest.Argument, name: str) -> _Parameter:
        if argument.kind != "value":
            return _Parameter(name, f"const {_HANDLES[argument.kind]}*")
        type_ = self.type(argument.dtype)
        if argument.inner:
            return _Parameter(name, f"const {type_}", argument.inner)
        return (
            _Parameter(name, type_, is_by_value=True)
            if argument.dtype in SCALARS
            else _Parameter(name, f"const {type_}*")
        )

    def possible_macros(self) -> list[str]:
        names = {each.name for function in self.functions for each in function.parameters.values()}
        return sorted(filter(may_be_macro, names.union(*(each.values() for each in self.fields.values()))))


def c_loader(bundle: manifest.Manifest) -> dict[str, str]:
    header = c_header(bundle.name)
    values = {"bundle": bundle, "c": _C(bundle), "cpp": CppInterface(bundle), "header": header}
    return {
        header: render("loader.h", **values),
        f"{bundle.name}_c.cpp": render("loader_c.cpp", stamp=interface_stamp(bundle), **values),
    }
