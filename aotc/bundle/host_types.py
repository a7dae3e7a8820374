"""The types as the loaders see them, with one name for each distinct struct."""

import re
from typing import TypeVar

from aotc import manifest
from aotc import slang_types as types
from aotc.bundle.indexing import formula_of
from aotc.formats import sample_dtype
from aotc.plan.derivatives import gradient_of
from aotc.plan.model import Leaf, VariantPlan
from aotc.slang.jobs import Path, Target

_Named = TypeVar("_Named", manifest.Struct, manifest.Group)


class HostTypes:
    def __init__(self) -> None:
        self.structs: dict[str, manifest.Struct] = {}
        self.groups: dict[str, manifest.Group] = {}

    def _register(self, table: dict[str, _Named], definition: _Named, kernel: str) -> str:
        """A second struct of the same name and another layout is named after its kernel too."""
        base = re.sub(r"[\W_]*\W[\W_]*", "_", definition.name).rstrip("_") or "struct"
        name, attempt = base, 0
        while name in self.structs or name in self.groups or name in types.SCALARS:
            if table.get(name) == definition.model_copy(update={"name": name}):
                return name
            attempt += 1
            name = f"{base}_{kernel}{attempt if attempt > 1 else ''}"
        table[name] = definition.model_copy(update={"name": name})
        return name

    def _dtype(self, type_: types.Type, kernel: str, target: Target) -> tuple[str, tuple[int, ...]]:
        base, dims = types.unwrap(type_)
        if isinstance(base, types.Scalar):
            return base.dtype, dims
        assert isinstance(base, types.Struct)
        fields = []
        for (name, field), offset in zip(base.fields, base.offsets, strict=True):
            dtype, field_dims = self._dtype(field, kernel, target)
            fields.append(manifest.Field(name=name, dtype=dtype, dims=field_dims, offset=offset))
        name = f"{base.slang}_{target}" if base.stored_offsets else base.slang
        definition = manifest.Struct(name=name, size=base.size, align=base.align, fields=tuple(fields))
        return self._register(self.structs, definition, kernel), dims

    def argument(
        self, plan: VariantPlan, leaf: Leaf, target: Target, sampler: manifest.Sampler | None = None
    ) -> manifest.Argument:
        """`target` decides the layout of a buffer's elements."""
        type_, rank = leaf.type, leaf.rank or 0
        kind: manifest.Kind = "value"
        ranks: manifest.Ranks = "mapped" if leaf.mapped else "fixed"
        element = type_
        if isinstance(type_, types.Texture):
            kind, element = "texture", types.Scalar("", sample_dtype(type_.sample.dtype))
        elif isinstance(type_, types.Tensor):
            kind, element = "texture_tensor" if type_.in_texture else "tensor", type_.element
            if type_.any_rank:
                ranks, rank = "any", -1 if leaf.stated_rank is None else rank
        elif isinstance(type_, types.Buffer):
            natives = plan.signature.natives.get(target) or next(iter(plan.signature.natives.values()))
            kind, ranks, element, rank = (
                "buffer",
                "any",
                natives.elements.get(leaf.source_path, type_.element),
                type_.rank,
            )
        dtype, inner = self._dtype(element, plan.kernel.name, target)
        return manifest.Argument(
            name=leaf.name,
            path=leaf.path,
            kind=kind,
            access=leaf.access,
            dtype=leaf.storage.dtype if leaf.storage else dtype,
            rank=rank,
            inner=inner,
            storage=leaf.storage.name if leaf.storage else None,
            format=leaf.format,
            sampler=sampler,
            ranks=ranks,
            spans_call=leaf.spans_call,
            need=leaf.need,
            part=leaf.part,
            primal=next((index for index, each in enumerate(plan.arguments) if each is leaf.primal), None),
            refusal=leaf.refusal,
            writes_copy=leaf.writes_copy,
            no_copy_if=formula_of(leaf.no_copy_if, plan) if leaf.no_copy_if else None,
        )

    def parameters(self, plan: VariantPlan, target: Target) -> tuple[manifest.Parameter, ...]:
        primals = {leaf.path: leaf for leaf in plan.arguments if not leaf.primal}
        gradients = {leaf.path: leaf for leaf in plan.arguments if leaf.primal}

        def of_leaf(
            name: str, leaf: Leaf, access: types.Access, gradient: manifest.Parameter | None = None
        ) -> manifest.Parameter:
            argument = self.argument(plan, leaf, target).model_dump(include={"kind", "dtype", "rank", "inner", "ranks"})
            return manifest.Parameter(
                name=name, access=access, gradient=gradient, is_result=leaf.need == "result", **argument
            )

        def describe(name: str, path: Path, type_: types.Type) -> manifest.Parameter | None:
            """None for what the host does not pass: samplers, and structs of nothing else."""
            leaf = primals.get(path)
            if leaf and len(path) > 1:  # a group is the same for a kernel and its derivatives
                shared = of_leaf(name, gradient_of(leaf, "bwd", "grid"), "read_write") if leaf.differential else None
                return of_leaf(name, leaf, leaf.declared_access, shared)
            if leaf:
                own = gradients.get(path)
                return of_leaf(name, leaf, leaf.access, of_leaf(name, own, own.access) if own else None)
            if isinstance(type_, types.Block):
                return describe(name, path, type_.content)
            if isinstance(type_, types.Array):
                first = describe(name, (*path, 0), type_.element)
                return first and first.model_copy(update={"array": (type_.count, *first.array)})
            if not isinstance(type_, types.Struct):
                return None
            fields = tuple(filter(None, (describe(field, (*path, field), inner) for field, inner in type_.fields)))
            if not fields:
                return None
            group = self._register(self.groups, manifest.Group(name=type_.slang, fields=fields), plan.kernel.name)
            return manifest.Parameter(name=name, kind="group", dtype=group)

        passed = [
            describe(each.name, (each.name,), each.type) for each in plan.signature.parameters if not each.semantic
        ]
        if any(leaf.is_group_count for leaf in plan.arguments):
            passed.append(manifest.Parameter(name="groups", kind="groups", dtype="int64"))
        return tuple(filter(None, passed))
