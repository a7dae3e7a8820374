"""<name>.py, its types in <name>.pyi, and a file for each kernel.

Python compiles all of a module that it imports. So the module holds no method, and a kernel's file is read on
first use.
"""

from dataclasses import dataclass

from aotc import manifest
from aotc.files import sha256
from aotc.loaders.names import is_python_reserved, python_module, usable_names
from aotc.resources import render
from aotc.slang_types import SCALARS

_BUILTINS = ("bool", "int", "float", "tuple")  # that the hints use
_MODULE_NAMES = (
    *_BUILTINS,
    "load",
    "Kernels",
    "FEATURES",
    "PROFILE",
    "annotations",
    "_rt",
    "_t",
    "_typing",
    "_dataclasses",
    "_np",
)
_METHOD_NAMES = ("supports", "why_not", "prepare", "device")
_RESOURCE_HINTS = {
    "tensor": "_rt.TensorLike",
    "texture": "_rt.Texture",
    "texture_tensor": "_rt.TextureTensor",
    "buffer": "_rt.TensorLike",
}


@dataclass
class Method:
    name: str
    parameters: dict[str, str]  # each one's hint, by its Python name
    keywords: dict[str, str]  # each one's hint and default
    options: list[str]  # the manifest's names of the keywords
    passed: list[str]  # to the launcher, ahead of the keywords
    returns: str
    positions: dict[str, int]  # of each Slang parameter in the call
    docstring: str | None


class PythonInterface:
    """How a bundle is spelled in Python."""

    def __init__(self, bundle: manifest.Manifest) -> None:
        self.module = python_module(bundle.name)
        self.types = usable_names((each.name for each in bundle.types), is_python_reserved, _MODULE_NAMES)
        self.fields = {
            group.name: usable_names(
                (field.name for field in group.fields), is_python_reserved, ["self", "_rt", "_typing"]
            )
            for group in bundle.groups
        }
        self._groups = {group.name: group for group in bundle.groups}
        self.kernels = usable_names((kernel.name for kernel in bundle.kernels), is_python_reserved, _METHOD_NAMES)
        # Inside a class, a method or a field hides a type of its name from the hints.
        members = {name for names in (self.kernels, *self.fields.values()) for name in names.values()}
        hidden = [name for name in (*_BUILTINS, *(self.types[name] for name in self._groups)) if name in members]
        spare = usable_names(hidden, is_python_reserved, [*members, *self.types.values(), *_MODULE_NAMES])
        self.aliases = {name: spare[name] for name in hidden if name != "tuple"}
        self._tuple = "_typing.Tuple" if "tuple" in hidden else "tuple"

    def dtype(self, name: str) -> str:
        return repr(name) if name in SCALARS else self.types[name]

    def _type(self, name: str) -> str:
        return self.aliases.get(name, name)

    def _value_hint(self, parameter: manifest.Parameter) -> str:
        if parameter.dtype not in SCALARS:
            return "_rt.StructLike"
        scalar = self._type(parameter.dtype.lstrip("u").rstrip("0123456789"))
        if len(parameter.inner) > 1:
            return (
                "_rt.ValuesLike["
                + "_typing.Sequence[" * (len(parameter.inner) - 1)
                + scalar
                + "]" * len(parameter.inner)
            )
        return f"_rt.ValuesLike[{scalar}]" if parameter.inner else scalar

    def hint(self, parameter: manifest.Parameter) -> str:
        if parameter.kind == "group":
            hint = self._type(self.types[parameter.dtype])
        elif parameter.kind == "groups":
            hint = f"{self._type('int')} | _rt.ValuesLike[{self._type('int')}]"
        elif parameter.kind == "value":
            hint = f"{self._value_hint(parameter)} | _rt.Param"
        elif parameter.ranks == "mapped" and parameter.access == "read":
            hint = f"_rt.Mapped[{self._value_hint(parameter)}]"
        else:
            hint = _RESOURCE_HINTS[parameter.kind]
        if parameter.gradient:
            halves = f"{hint}{' | None' * parameter.is_result}, {self.hint(parameter.gradient)} | None"
            hint = f"{hint} | {self._tuple}[{halves}]"
        return "_typing.Sequence[" * len(parameter.array) + hint + "]" * len(parameter.array)

    def method(self, kernel: manifest.Kernel) -> Method:
        hints: dict[str, dict[str, None]] = {}
        for variant in kernel.variants:
            for parameter in variant.parameters:
                hints.setdefault(parameter.name, {})[self.hint(parameter)] = None
        first = kernel.variants[0]
        results = {each.name for each in first.parameters if each.is_result}
        groups = {each.name for each in first.parameters if each.kind == "groups"}
        result_count = sum(each.need == "result" for each in first.arguments)
        names = usable_names(hints, is_python_reserved, ["self", "_t"])
        options = [option for option in kernel.options if option.required or option.kind == "template"]
        keywords = usable_names((each.name for each in options), is_python_reserved, ["self", "_t", *names.values()])
        return Method(
            self.kernels[kernel.name],
            {
                names[name]: " | ".join(choices) + " | None = None" * (name in results)
                for name, choices in hints.items()
            },
            {keywords[each.name]: _choices(each) + ("" if each.required else " | None = None") for each in options},
            [option.name for option in options],
            [f"_t.groups({names[name]})" if name in groups else names[name] for name in hints],
            ["None", "_rt.Tensor", f"{self._tuple}[_rt.Tensor, _rt.Tensor]"][result_count],
            {name: position for position, name in enumerate(hints)},
            _docstring(kernel.doc) if kernel.doc else None,
        )

    def route(self, method: Method, variant: manifest.Variant, argument: manifest.Argument) -> tuple[object, ...]:
        """How the runtime finds an argument: a position, then attributes and (index, length) pairs."""
        if argument.need == "faults":
            return ()
        holder = next(each for each in variant.parameters if each.name == argument.path[0])
        steps: list[object] = [method.positions[holder.name]]
        lengths = iter(holder.array)
        for step in argument.path[1:]:
            if isinstance(step, int):
                steps.append((step, next(lengths)))
            else:
                steps.append(self.fields[holder.dtype][step])
                holder = next(each for each in self._groups[holder.dtype].fields if each.name == step)
                lengths = iter(holder.array)
        return tuple(steps)


def _choices(option: manifest.Option) -> str:
    # The manifest holds a bool as 0 or 1.
    values = [*option.values, *(bool(each) for each in option.values if set(option.values) <= {0, 1})]
    return f"_typing.Literal[{', '.join(map(repr, values))}]"


def _docstring(text: str) -> str:
    lines = ["".join('\\"' if each == '"' else repr(each)[1:-1] for each in line) for line in text.split("\n")]
    return '"""' + "\n".join(lines) + "\n" * (len(lines) > 1) + '"""'


def python_loader(bundle: manifest.Manifest) -> dict[str, str]:
    """The kernels' files come first, so that they are in place before the module that names them."""
    py, files, stubs, stems = PythonInterface(bundle), {}, [], []
    for kernel in bundle.kernels:
        stubs.append(method := py.method(kernel))
        text = render("loader_kernel.py", bundle=bundle, kernel=kernel, method=method, py=py, repr=repr)
        stems.append(f"{method.name}-{sha256(text.encode())[:10]}")
        files[f"python/{stems[-1]}.py"] = text
    for suffix in ("pyi", "py"):
        files[f"{py.module}.{suffix}"] = render(
            "loader.py", bundle=bundle, py=py, methods=stubs, stems=stems, is_stub=suffix == "pyi", repr=repr
        )
    return files
