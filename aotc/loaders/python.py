"""<name>.py"""

from dataclasses import dataclass

from aotc import manifest
from aotc.loaders.names import is_python_reserved, usable_names
from aotc.resources import render
from aotc.slang_types import SCALARS

_MODULE_NAMES = ("load", "Kernels", "FEATURES", "annotations", "_np", "_rt", "_t", "_typing", "_dataclasses", "_TABLES")
_METHOD_NAMES = ("supports", "prepare", "device")
_RESOURCE_HINTS = {
    "tensor": "_rt.TensorLike",
    "texture": "_rt.Texture",
    "texture_tensor": "_rt.TextureTensor",
    "buffer": "_rt.TensorLike",
    "groups": "int | _typing.Sequence[int]",
}


@dataclass
class _Method:
    name: str
    parameters: dict[str, str]  # each one's hint, by its Python name
    keywords: dict[str, str]  # each one's hint and default
    options: list[str]  # the manifest's names of the keywords
    passed: list[str]  # to the launcher, ahead of the keywords
    returns: str
    positions: dict[str, int]  # of each Slang parameter in the call


class _Python:
    def __init__(self, bundle: manifest.Manifest) -> None:
        self.types = usable_names((each.name for each in bundle.types), is_python_reserved, _MODULE_NAMES)
        self.fields = {
            group.name: usable_names((field.name for field in group.fields), is_python_reserved, ["self"])
            for group in bundle.groups
        }
        self._groups = {group.name: group for group in bundle.groups}
        self._kernels = usable_names((kernel.name for kernel in bundle.kernels), is_python_reserved, _METHOD_NAMES)

    def dtype(self, name: str) -> str:
        return repr(name) if name in SCALARS else self.types[name]

    def hint(self, parameter: manifest.Parameter) -> str:
        if parameter.kind == "group":
            hint = self.types[parameter.dtype]
        elif parameter.ranks == "mapped" and parameter.access == "read":
            hint = "_rt.ValueLike"
        elif parameter.kind != "value":
            hint = _RESOURCE_HINTS[parameter.kind]
        elif parameter.inner or parameter.dtype not in SCALARS:
            hint = "_rt.ValueLike"
        else:
            hint = parameter.dtype.lstrip("u").rstrip("0123456789") + " | _rt.Param"
        if parameter.gradient:
            hint = f"{hint} | tuple[{hint}{' | None' * parameter.is_result}, {self.hint(parameter.gradient)} | None]"
        return "_typing.Sequence[" * len(parameter.array) + hint + "]" * len(parameter.array)

    def method(self, kernel: manifest.Kernel) -> _Method:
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
        keywords = usable_names((option.name for option in options), is_python_reserved, ["self", *names.values()])
        return _Method(
            self._kernels[kernel.name],
            {
                names[name]: " | ".join(choices) + " | None = None" * (name in results)
                for name, choices in hints.items()
            },
            {
                keywords[option.name]: " | ".join(sorted({type(value).__name__ for value in option.values}))
                + ("" if option.required else " | None = None")
                for option in options
            },
            [option.name for option in options],
            [f"_t.groups({names[name]})" if name in groups else names[name] for name in hints],
            ["None", "_rt.Tensor", "tuple[_rt.Tensor, _rt.Tensor]"][result_count],
            {name: position for position, name in enumerate(hints)},
        )

    def route(self, method: _Method, variant: manifest.Variant, argument: manifest.Argument) -> tuple[object, ...]:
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


def python_loader(bundle: manifest.Manifest) -> dict[str, str]:
    return {f"{bundle.name}.py": render("loader.py", bundle=bundle, py=_Python(bundle), repr=repr)}
