"""From NAME=VALUE pairs to a call of the Python loader."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any

import aotc_runtime as rt
import numpy as np

from aotc import manifest
from aotc.bundle.notation import dims_text
from aotc.diagnostics import Refusal, suggest
from aotc.runner.bundle import Bundle
from aotc.runner.devices import TARGETS
from aotc.runner.inputs import Input, Resource
from aotc.runner.shapes import infer_shapes
from aotc.runner.values import Fill, Literal, Value, file_named, parse_value
from aotc.slang_types import SCALARS


@contextmanager
def _about(name: str) -> Iterator[None]:
    try:
        yield
    except (Refusal, rt.Error) as error:
        raise Refusal(f"argument '{name}': {str(error).removeprefix('copy_from: ')}") from None


def _describe(argument: manifest.Argument) -> str:
    element = argument.dtype + dims_text(argument.inner)
    if argument.kind == "value":
        return element
    rank = f"{argument.rank}D " * (argument.ranks == "fixed")
    return f"a {rank}{argument.kind.replace('_', ' ')} of {argument.format or element}"


def _is_made_by_default(argument: manifest.Argument) -> bool:
    """What the kernel writes, unless it is a mapped `inout`, whose values are the input."""
    is_input = argument.access == "read" or (argument.ranks == "mapped" and argument.access == "read_write")
    return not is_input and not argument.refusal and argument.need != "faults"


def variants_for(kernel: manifest.Kernel, device: rt.Device) -> list[manifest.Variant]:
    """Without those that have the other back end's layouts."""
    return [each for each in kernel.variants if not each.is_one_layout or TARGETS[device.backend] in each.programs]


class Call:
    def __init__(self, bundle: Bundle, kernel: manifest.Kernel, device: rt.Device, texts: Mapping[str, str]) -> None:
        self._bundle, self._kernel, self._device = bundle, kernel, device
        options = {each.name for each in kernel.options}
        values = self._parse({name: text for name, text in texts.items() if name not in options})
        self.variant = self._choose({name: text for name, text in texts.items() if name in options}, values)
        self._made = self._make(values)
        self.outputs: dict[str, Resource] = {
            argument.name: self._made[index]
            for index, argument in enumerate(self.variant.arguments)
            if argument.access != "read" and index in self._made
        }

    def _parse(self, texts: Mapping[str, str]) -> dict[str, Value]:
        variants = self._kernel.variants
        arguments = {each.name: each for variant in variants for each in variant.arguments if each.need != "faults"}
        structs = [name for name, each in arguments.items() if each.kind == "value" and each.dtype not in SCALARS]
        values: dict[str, Value] = {}
        fields: dict[str, dict[str, Any]] = {}  # of structs that are given as `body.mass=1`
        for name, text in texts.items():
            holder = next((each for each in structs if name.startswith(f"{each}.")), None)
            if name in arguments:
                with _about(name):
                    if (path := file_named(text)) and not os.path.lexists(path) and arguments[name].access != "read":
                        raise Refusal(f"there is no file {path}; to save the result there, write -o {name}={path}")
                    values[name] = parse_value(text)
            elif holder:
                with _about(name):
                    if any(name.startswith(f"{other}.") for other in texts):
                        raise Refusal("its struct is given both whole and by its fields")
                    *steps, last = name.removeprefix(f"{holder}.").split(".")
                    inner = reduce(lambda outer, step: outer.setdefault(step, {}), steps, fields.setdefault(holder, {}))
                    inner[last] = value.value if isinstance(value := parse_value(text), Literal) else value
            else:
                known = [*arguments, *(each.name for each in self._kernel.options)]
                raise Refusal(f"'{self._kernel.name}' has no argument '{name}'; {suggest(name, known)}")
        return values | {name: Literal(each) for name, each in fields.items()}

    def _choose(self, options: Mapping[str, str], values: Mapping[str, Value]) -> manifest.Variant:
        """The first that has the options and best suits the files."""
        built = variants_for(self._kernel, self._device)
        wanted = {name: {"true": "1", "false": "0"}.get(text, text) for name, text in options.items()}
        variants = [each for each in built if all(str(each.options[name]) == wanted[name] for name in wanted)]
        if not variants:
            asked, labels = manifest.label_of(dict(options)), "; ".join(each.label for each in built)
            raise Refusal(f"'{self._kernel.name}' was not built with {asked}. Built: {labels}")
        for option in self._kernel.options:
            choices = list(dict.fromkeys(str(each.options[option.name]) for each in variants))
            if option.required and len(choices) > 1:
                raise Refusal(f"'{self._kernel.name}' needs {option.name}=, which is one of {', '.join(choices)}")

        def misfits(variant: manifest.Variant) -> list[int]:
            scores = [self._misfit(each, values.get(each.name)) for each in variant.arguments]
            return sorted(scores, reverse=True)

        return min(variants, key=misfits)

    def _misfit(self, argument: manifest.Argument, value: Value | None) -> int:
        """0 as it is, 1 converted to the same kind, 2 to another, and 3 not at all."""
        if isinstance(value, Literal):
            return 3 * ("." in str(value.value) and self._bundle.dtype(argument).kind in "biu")
        if not isinstance(value, np.ndarray) or argument.kind == "texture":
            return 0
        dtype, inner = self._bundle.dtype(argument), argument.inner
        if value.shape[value.ndim - len(inner) :] != inner or (value.dtype.kind == "f" and dtype.kind in "biu"):
            return 3
        if dtype.names and value.dtype.names:
            return 3 * (dtype.names != value.dtype.names) or int(dtype != value.dtype)
        return (value.dtype != dtype) + (value.dtype.kind != dtype.kind)

    def _make(self, values: Mapping[str, Value]) -> dict[int, Any]:
        """By the argument's index."""
        arguments = self.variant.arguments
        given = {
            index: values.get(each.name, Fill())
            for index, each in enumerate(arguments)
            if each.name in values or _is_made_by_default(each)
        }
        missing = [
            f"{each.name} ({_describe(each)})"
            for index, each in enumerate(arguments)
            if index not in given and each.need == "required"
        ]
        if missing:
            raise Refusal(f"'{self._kernel.name}' needs {', '.join(missing)}; give each as NAME=VALUE")
        inputs = [Input(self._device, each, self._bundle.dtype(each)) for each in arguments]
        made: dict[int, Any] = {}
        for index, value in given.items():
            if not isinstance(value, Fill) or value.shape is not None or arguments[index].kind == "value":
                with _about(arguments[index].name):
                    made[index] = inputs[index].make(value)
        shapes = infer_shapes(
            self.variant,
            {index: inputs[index].shape_of(each) for index, each in made.items() if isinstance(each, Resource)},
            {index: each for index, each in made.items() if isinstance(each, int)},
        )
        for index, value in given.items():
            if index in made or not isinstance(value, Fill):
                continue
            with _about(name := arguments[index].name):
                if index not in shapes:
                    example = ",".join(["64"] * max(arguments[index].rank, 1))
                    raise Refusal(f"the spec does not give its shape; state one, as in {name}={value.kind}:{example}")
                made[index] = inputs[index].make(Fill(value.kind, shapes[index]))
        return made

    def launcher(self) -> Callable[[], object]:
        return bind(self._bundle, self._bundle.load(self._device), self._kernel, self.variant, self._made)

    def on_host(self) -> dict[str, Any]:
        """The arguments by name. Each is an array of its own dtype, unless it is a value that holds no float."""
        found = {}
        for index, made in self._made.items():
            argument = self.variant.arguments[index]
            dtype = self._bundle.dtype(argument)
            if argument.kind == "value" and dtype.kind in "fV":
                with _about(argument.name):
                    value, made = made, self._device.empty(argument.inner, dtype)
                    made.copy_from(value)
            found[argument.name] = made.numpy() if isinstance(made, Resource) else made
        return found


def bind(
    bundle: Bundle, kernels: rt.Kernels, kernel: manifest.Kernel, variant: manifest.Variant, made: Mapping[int, Any]
) -> Callable[[], object]:
    """A launch with the arguments in `made`, which go by their indices."""
    python, arguments = bundle.python, variant.arguments
    leaves = {(each.path, each.part == "gradient"): made.get(index) for index, each in enumerate(arguments)}

    def assemble(parameter: manifest.Parameter, path: tuple[str | int, ...], dims: tuple[int, ...]) -> Any:
        if dims:
            return [assemble(parameter, (*path, at), dims[1:]) for at in range(dims[0])]
        if parameter.kind == "group":
            [group] = (each for each in bundle.manifest.groups if each.name == parameter.dtype)
            names = python.fields[group.name]
            return SimpleNamespace(
                **{names[each.name]: assemble(each, (*path, each.name), each.array) for each in group.fields}
            )
        primal, gradient = leaves[path, False], leaves.get((path, True))
        return primal if gradient is None else (primal, gradient)

    method = python.method(kernel)
    return partial(
        getattr(kernels, method.name),
        *(assemble(each, (each.name,), each.array) for each in variant.parameters),
        **{keyword: variant.options[name] for keyword, name in zip(method.keywords, method.options)},
    )
