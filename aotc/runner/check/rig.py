"""Launches one variant on one device many times, each time from the same arguments."""

import math
from collections.abc import Mapping
from typing import Any

import aotc_runtime as rt
import numpy as np
from numpy.typing import NDArray

from aotc import manifest
from aotc.runner.bundle import Bundle
from aotc.runner.call import bind
from aotc.runner.check.fields import Arrays, float_fields_of
from aotc.runner.inputs import Input
from aotc.targets.spirv_arithmetic import Glsl
from aotc.targets.spirv_module import Module, Op


class Rig:
    """`given` has the forward kernel's arguments by name, as Call.on_host gives them."""

    def __init__(
        self,
        bundle: Bundle,
        kernels: rt.Kernels,
        kernel: manifest.Kernel,
        variant: manifest.Variant,
        given: Mapping[str, Any],
    ) -> None:
        self._bundle, self._kernels, self.kernel, self.variant = bundle, kernels, kernel, variant
        self.given = dict(given)
        self.gradients: dict[str, str] = {}  # the name of each, by its primal's
        self.refusals: dict[str, str] = {}  # why the kernel takes no gradient, by the primal's name
        for each in variant.arguments:
            if each.primal is not None:
                self._add_gradient(each, variant.arguments[each.primal].name)
        self._arguments = {index: each for index, each in enumerate(variant.arguments) if each.name in self.given}
        self._made = {
            index: self.given[each.name]
            if each.kind == "value"
            else Input(kernels.device, each, bundle.dtype(each)).make(self.given[each.name])
            for index, each in self._arguments.items()
        }
        self._outputs = {each.name: index for index, each in self._arguments.items() if each.access != "read"}
        self._stale: set[str] = set()

    def _add_gradient(self, gradient: manifest.Argument, primal: str) -> None:
        blank = np.zeros(self.given[primal].shape, self._bundle.dtype(gradient))
        fields = float_fields_of(gradient.name, blank)
        if gradient.refusal:
            self.refusals[primal] = gradient.refusal
        elif (
            gradient.access == "atomic"
            and any(each.dtype == np.float64 for each in fields)
            and self._is_broadcast(blank, gradient)
        ):
            self.refusals[primal] = "the gradient of a double cannot be broadcast"
        else:
            for field in fields:
                field.of(blank)[...] = -0.0  # adding even 0 to it shows that the kernel was there
            self.gradients[primal], self.given[gradient.name] = gradient.name, blank

    def _is_broadcast(self, array: NDArray[Any], argument: manifest.Argument) -> bool:
        outputs = (each for each in self.variant.arguments if each.spans_call and each.name in self.given)
        elements = array.size // math.prod(argument.inner)
        return all(self.given[each.name].size // math.prod(each.inner) > elements for each in outputs)

    def roughness(self) -> float:
        """The share of an output's steepest slope by which rough sines may put any of its slopes off."""
        device = self._kernels.device
        if device.backend != "vulkan":
            return 0
        module = Module.parse((self._bundle.folder / self.variant.programs["spirv"].file).read_bytes())
        if not any(operands[3] in (Glsl.Sin, Glsl.Cos, Glsl.Tan) for operands in module.all(Op.ExtInst)):
            return 0
        # Vulkan allows any driver that. SwiftShader's one sine is off by 1%, and a network of them by far more.
        return 0.25 if "SwiftShader" in device.name else 0.015

    def run(self, changes: Arrays) -> dict[str, NDArray[Any]]:
        """What the kernel writes when `changes` take the place of those arguments."""
        for index, each in self._arguments.items():
            value = changes.get(each.name, self.given[each.name])
            if each.kind == "value":
                self._made[index] = value
            elif each.name in changes or each.name in self._stale:
                self._made[index].copy_from(value)
        self._stale = {*changes, *self._outputs}
        bind(self._bundle, self._kernels, self.kernel, self.variant, self._made)()
        self._kernels.device.sync()
        return {name: self._made[index].numpy() for name, index in self._outputs.items()}

    def try_run(self, changes: Arrays) -> dict[str, NDArray[Any]] | None:
        """None if the changes, which are not the user's, lead the kernel to a bad index or an overrun."""
        try:
            return self.run(changes)
        except rt.Error as error:
            if error.code != rt.Code.kernel_fault:
                raise
            return None
