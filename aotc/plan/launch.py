"""Shape rules, and how many threads a launch runs."""

import math
from collections.abc import Mapping

from aotc import slang_types as types
from aotc.diagnostics import Diagnostic, Refusal, suggest
from aotc.manifest import Formula, Launch, ShapeRule, Term
from aotc.plan.formula import constant, constant_value, parse_formula
from aotc.plan.model import Leaf
from aotc.slang.jobs import Signature
from aotc.spec import model
from aotc.spec.reader import KernelSpec

MAX_THREADS = 1024  # in a workgroup, on any CUDA device
MAX_WORKGROUP_Z = 64
# By the number of axes. 128 threads is what every phone allows.
_DEFAULT_WORKGROUPS = {1: (128, 1, 1), 2: (16, 8, 1), 3: (8, 4, 4)}
_ONE = Formula(text="1", terms=(constant(1),))


class LaunchPlanner:
    """Reports into `faults`, and carries on with a stand-in so that one run finds them all."""

    def __init__(
        self, kernel: KernelSpec, signature: Signature, arguments: list[Leaf], faults: list[Diagnostic]
    ) -> None:
        self._kernel, self._signature, self._arguments, self._faults = kernel, signature, arguments, faults
        self._constants = {name: constant(value) for name, value in signature.template_values.items()}
        self._names = dict(self._constants)
        for index, leaf in enumerate(arguments):
            if isinstance(leaf.type, types.Scalar) and "int" in leaf.type.dtype:
                self._names[leaf.name] = Term(op="argument", argument=index)
        self._sizes = [
            (key, text.strip(), Term(op="dimension", argument=index, value=dimension))
            for index, leaf in enumerate(arguments)
            for key, shape in leaf.shapes
            for dimension, text in enumerate(shape)
        ]
        # The first use of a new name binds it.
        taken = {leaf.name for leaf in arguments}
        for _, text, term in self._sizes:
            if text.isidentifier() and text.isascii() and text not in taken:
                self._names.setdefault(text, term)

    def _fail(self, message: str, *key: str) -> None:
        self._faults.append(self._kernel.error(message, *key))

    def _formula(self, text: str, names: Mapping[str, Term], *key: str) -> Formula:
        try:
            formula = parse_formula(text, names)
            if (constant_value(formula) or 0) < 0:
                raise Refusal(f"the size {text} is negative; use a name to leave a size open")
        except Refusal as refusal:
            self._fail(f"`{'.'.join(key)}`: {refusal}", *key)
            return _ONE
        return formula

    def shape_rules(self) -> list[ShapeRule]:
        return [
            ShapeRule(
                argument=term.argument,
                dimension=term.value,
                size=self._formula(text, self._names, "args", key, "shape"),
            )
            for key, text, term in self._sizes
            if self._names.get(text) != term
        ]

    def _by_axis(self, stated: model.Sizes, names: Mapping[str, Term], key: str) -> list[Formula]:
        texts = [stated.x, stated.y, stated.z]
        while len(texts) > 1 and texts[-1] is None:
            texts.pop()
        if texts == [None]:
            self._fail(f"`{key}` gives no size; write {{x: ...}}", key)
        return [self._formula(text or "1", names, key, axis) for axis, text in zip("xyz", texts, strict=False)]

    def _counted(self, stated: model.Counts, key: str) -> list[Formula]:
        """Sizes whose x may be a tensor that only the device reads."""
        tensors = {
            leaf.name: leaf for leaf in self._arguments if isinstance(leaf.type, types.Tensor) and leaf.rank == 0
        }
        if axis := next((axis for axis in "yz" if (getattr(stated, axis) or "").strip() in tensors), None):
            self._fail("only x can take its size from a tensor", key, axis)
            return [_ONE]
        name = (stated.x or "").strip()
        if name not in tensors:
            if stated.max is None:
                return self._by_axis(stated, self._names, key)
            self._fail(
                "`max` goes with a rank-0 integer tensor for x; "
                f"{suggest(name, tensors) if tensors else 'add a parameter such as Tensor<uint, 0> count'}",
                key,
                "max",
            )
            return [_ONE]
        leaf = tensors[name]
        assert isinstance(leaf.type, types.Tensor)
        element = leaf.type.element
        if not isinstance(element, types.Scalar) or "int" not in element.dtype:
            self._fail(f"'{name}' holds {element.slang}, and a size needs an integer", key, "x")
        elif leaf.access != "read":
            self._fail(f"'{name}' could change while the kernel runs; make it a Tensor, which is read-only", key, "x")
        elif stated.max is None:
            self._fail(f"'{name}' is read on the device, so add `max:` with the most that it may count for", key, "x")
        _, *others = self._by_axis(stated.model_copy(update={"x": "1"}), self._names, key)
        most = self._formula(stated.max or "1", self._names, key, "max")
        count = Term(op="count", argument=self._arguments.index(leaf))
        return [Formula(text=f"min({name}, {most.text})", terms=(count, *most.terms, Term(op="min"))), *others]

    def _like(self, name: str) -> list[Formula]:
        index = next((index for index, leaf in enumerate(self._arguments) if leaf.name == name), None)
        if (
            index is not None
            and getattr(self._arguments[index].type, "any_rank", False)
            and self._arguments[index].rank is None
        ):
            self._fail(f"'{name}' can have any rank; give it `ndim:` or `shape:` in `args:`", "grid")
            return [_ONE]
        if index is None or (rank := self._arguments[index].rank) is None:
            resources = {leaf.name: constant(1) for leaf in self._arguments if leaf.rank is not None}
            return [self._formula(name, self._names | resources if name.isidentifier() else self._names, "grid")]
        if rank > 3:
            message = f"a grid has up to 3 dimensions, and '{name}' has {rank}; give x, y and z as formulas"
            self._fail(message, "grid")
        dimensions = [Term(op="dimension", argument=index, value=dimension) for dimension in reversed(range(rank))]
        return [Formula(text=f"{name}.shape[{term.value}]", terms=(term,)) for term in dimensions[:3]] or [_ONE]

    def _from_caller(self) -> list[Formula]:
        if any(each.name == "groups" for each in self._signature.parameters):
            self._fail("it has an argument called 'groups', so the spec must give `groups:`")
        self._arguments.append(Leaf(("groups",), types.Array("", types.Scalar("int64_t", "int64"), 3)))
        last = len(self._arguments) - 1
        return [
            Formula(text=f"groups[{axis}]", terms=(Term(op="argument", argument=last, value=axis),))
            for axis in range(3)
        ]

    def sizes(self) -> tuple[Launch, list[Formula]]:
        grid, groups = self._kernel.entry.grid, self._kernel.entry.groups
        if self._signature.workgroup and (grid or self._kernel.entry.map is not None):
            message = (
                "it is an entry point, which runs whole workgroups with no guard; use `groups:`, or remove [numthreads]"
            )
            self._fail(message, "grid" if grid else "map")
        if self._kernel.entry.map is not None:
            if grid or groups:
                self._fail("a `map:` kernel takes its size from its arguments; remove `grid:` and `groups:`")
            return "map", []
        if not grid and not groups and (self._signature.workgroup or self._signature.uses_torch):
            return "groups", self._from_caller()
        if groups and not grid:
            return "groups", self._counted(groups, "groups")
        if not grid or groups:
            fix = (
                "keep one of them"
                if grid
                else "add `grid:` with an argument's name, `groups:` for whole workgroups, or `map:`"
            )
            self._fail(f"it needs exactly one of `grid:` and `groups:`; {fix}")
            return "grid", [_ONE]
        if grid.like and grid.model_fields_set != {"like"}:
            self._fail("`grid` takes an argument or sizes, not both; keep one of them", "grid")
        return "grid", self._like(grid.like) if grid.like else self._counted(grid, "grid")

    def workgroup(self, launch: Launch, axes: int) -> tuple[int, int, int]:
        stated = self._kernel.entry.workgroup
        if not stated and self._signature.workgroup:
            return self._signature.workgroup
        if not stated:
            if launch == "groups":
                self._fail("running whole groups needs a `workgroup:`; add one, such as {x: 64}", "groups")
            return _DEFAULT_WORKGROUPS[max(axes, 1)]
        x, y, z = [
            constant_value(size) or 0 for size in [*self._by_axis(stated, self._constants, "workgroup"), _ONE, _ONE][:3]
        ]
        if not 1 <= math.prod((x, y, z)) <= MAX_THREADS or z > MAX_WORKGROUP_Z:
            message = (
                f"a workgroup has 1 to {MAX_THREADS} threads and z up to {MAX_WORKGROUP_Z}, got {x} x {y} x {z}; "
                "phones promise 128"
            )
            self._fail(message, "workgroup")
        if self._signature.workgroup not in (None, (x, y, z)):
            self._fail(f"the source says [numthreads{self._signature.workgroup}]; remove `workgroup:`", "workgroup")
        if launch == "map" and y * z != 1:
            self._fail("a `map:` kernel runs along x alone; remove y and z", "workgroup")
        return x, y, z
