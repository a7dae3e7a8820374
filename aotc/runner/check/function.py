"""A kernel as a function of the numbers that carry gradients, and its derivatives as linear maps."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aotc.runner.check.fields import Field, Indices, Numbers, float_fields_of, random_factors, typical_size
from aotc.runner.check.rig import Rig


class Derivative:
    """`_bwd` takes seeds on outputs to results on inputs, and `_jvp` the other way."""

    def __init__(self, rig: Rig, forward: Rig) -> None:
        self.rig, self.name = rig, rig.kernel.name
        self.is_backward = self.name.endswith("_bwd")
        self.inputs: list[Field] = []
        self.outputs: list[Field] = []
        for each in forward.variant.arguments:
            if each.name in rig.gradients:
                fields = float_fields_of(each.name, forward.given[each.name])
                self.inputs += fields * (each.access != "write")
                self.outputs += fields * (each.access != "read")
        self._sources = self.outputs if self.is_backward else self.inputs
        self._results = self.inputs if self.is_backward else self.outputs

    def seeded(self, seeds: Mapping[Field, Numbers]) -> dict[str, NDArray[Any]]:
        """The gradient arguments that hold the seeds."""
        names, seeds = self.rig.gradients, {each: seeds[each] for each in self._sources if each in seeds}
        changes = {names[each.argument]: self.rig.given[names[each.argument]].copy() for each in seeds}
        for field, numbers in seeds.items():
            field.write(changes[names[field.argument]], numbers)
        return changes

    def random_seeds(self) -> dict[Field, Numbers]:
        return {each: random_factors(each.size, seed) for seed, each in enumerate(self._sources)}

    def apply(self, seeds: Mapping[Field, Numbers]) -> dict[Field, Numbers]:
        written = self.rig.run(self.seeded(seeds))
        return {each: each.of(written[self.rig.gradients[each.argument]]).reshape(-1) for each in self._results}

    def touches(self, field: Field) -> bool:
        """Whether the kernel is seen to read or write the field's gradient."""
        seeds = self.random_seeds()
        if field in seeds:
            results = self.apply({field: seeds.pop(field)})
            if any(np.any(np.isfinite(numbers) & (numbers != 0)) for each, numbers in results.items() if each != field):
                return True
        if field not in self._results:
            return False
        result = self.apply(seeds)[field]
        return bool(np.any((result != 0) | ~np.signbit(result)))


class Function:
    """Its outputs are numbered through, field after field."""

    def __init__(self, forward: Rig, derivatives: Sequence[Derivative]) -> None:
        self._forward = forward
        self.inputs = list(dict.fromkeys(field for each in derivatives for field in each.inputs))
        outputs = list(dict.fromkeys(field for each in derivatives for field in each.outputs))
        # A bundle does not record which fields of a struct are no_diff, so it is told from what the kernels do.
        self.no_diff = [
            field
            for field in dict.fromkeys(self.inputs + outputs)
            if len(float_fields_of(field.argument, forward.given[field.argument])) > 1
            and not any(each.touches(field) for each in derivatives)
        ]
        self._outputs = [each for each in outputs if each not in self.no_diff]
        self._starts = np.cumsum([0, *(each.size for each in self._outputs)])
        written = forward.run({})
        own = {each: each.read(written) for each in self._outputs}
        self.values = self.joined(own)
        # The gap from each output to the next float, and that of the numbers it is likely to be computed from.
        self.spacing = self.joined(
            {each: np.maximum(np.spacing(np.abs(numbers)), _least(each)) for each, numbers in own.items()}
        )
        self.hidden_spacing = self.joined(
            {
                each: np.full(each.size, float(np.finfo(each.dtype).eps) * max(typical_size(numbers), 1))
                for each, numbers in own.items()
            }
        )
        self.has_halves = any(each.dtype == np.float16 for each in self.inputs + outputs)
        self.roughness = forward.roughness()

    def joined(self, outputs: Mapping[Field, Numbers]) -> Numbers:
        return np.concatenate(
            [np.zeros(0), *(outputs[each] if each in outputs else np.zeros(each.size) for each in self._outputs)]
        )

    def split(self, numbers: Numbers) -> dict[Field, Numbers]:
        return dict(zip(self._outputs, np.split(numbers, self._starts[1:-1])))

    def label(self, output: int) -> str:
        at = int(np.searchsorted(self._starts, output, "right")) - 1
        return self._outputs[at].label(output - self._starts[at])

    def input(self, field: Field) -> Numbers:
        return field.read(self._forward.given)

    def at(self, moved: Mapping[Field, Numbers]) -> Numbers:
        """The outputs with other numbers in these fields. They are NaN if the kernel reports a fault."""
        changes = {each.argument: self._forward.given[each.argument].copy() for each in moved}
        for field, numbers in moved.items():
            field.write(changes[field.argument], numbers)
        if (written := self._forward.try_run(changes)) is None:
            return np.full(self.values.shape, np.nan)
        return self.joined({each: each.read(written) for each in self._outputs})

    def moved(self, field: Field, inputs: Indices, steps: Numbers) -> Numbers:
        numbers = self.input(field).copy()
        numbers[inputs] += steps
        return self.at({field: numbers})

    @cached_property
    def is_finite(self) -> bool:
        return bool(np.isfinite(self.values).all())


def _least(field: Field) -> float:
    """A device may flush a smaller float to zero. Halves keep theirs."""
    info = np.finfo(field.dtype)
    return float(info.smallest_subnormal if field.dtype == np.float16 else info.tiny)
