"""How SPIR-V lays out its buffers, and whether Vulkan 1.1 allows that without a feature."""

from aotc.slang.jobs import Layout
from aotc.slang_types import round_up
from aotc.targets.spirv_module import Decoration, Module, Op, Storage


class Layouts:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._strides = {type_: stride for type_, _, stride in module.decorations(Decoration.ArrayStride)}
        self._members: dict[tuple[int, int], dict[int, list[int]]] = {}
        for struct, member, decoration, *values in module.all(Op.MemberDecorate):
            self._members.setdefault((struct, member), {})[decoration] = values
        self._blocks = [
            (module.names.get(variable, ""), storage, self._of(module.types[pointer].operands[2], {}))
            for pointer, variable, storage, *_ in module.all(Op.Variable)
            if storage in (Storage.Uniform, Storage.StorageBuffer)
        ]

    def by_name(self) -> dict[str, Layout]:
        return {name: layout for name, _, layout in self._blocks}

    def need_scalar_layout(self) -> bool:
        return not all(
            _is_standard(layout, 16 if storage == Storage.Uniform else 1) for _, storage, layout in self._blocks
        )

    def _of(self, type_: int, decorations: dict[int, list[int]]) -> Layout:
        """A matrix takes its decorations from the member that holds it."""
        module = self._module
        op, (_, *operands) = module.types[type_].op, module.types[type_].operands
        if op == Op.TypeStruct:
            names, members = module.member_names(type_), []
            for number, member in enumerate(operands):
                own = self._members[type_, number]
                members.append((names.get(number, ""), own[Decoration.Offset][0], self._of(member, own)))
            # Slang keeps some matrices as arrays, in a struct whose name alone says which way they lie.
            name = module.names.get(type_, "")
            return Layout(members=tuple(members), by_columns=name.startswith("_MatrixStorage") and "ColMajor" in name)
        if op in (Op.TypeArray, Op.TypeRuntimeArray):
            count = len(module.members(type_)) if op == Op.TypeArray else 0
            return Layout(element=self._of(operands[0], decorations), count=count, stride=self._strides[type_])
        if op == Op.TypeMatrix:
            # SPIR-V's columns are Slang's rows.
            row, stride = self._of(operands[0], {}), decorations[Decoration.MatrixStride][0]
            if Decoration.RowMajor not in decorations:
                return Layout(element=row, count=operands[1], stride=stride)
            column = Layout(count=operands[1], stride=row.stride)
            return Layout(element=column, count=row.count, stride=stride, by_columns=True)
        if op == Op.TypeVector:
            return Layout(count=operands[1], stride=self._of(operands[0], {}).stride)
        return Layout(count=1, stride=operands[0] // 8 if op in (Op.TypeInt, Op.TypeFloat) else 8)


def _alignment(layout: Layout, least: int) -> int:
    """`least` is that of an array or a struct, which is 16 in a uniform buffer."""
    if inner := [member for _, _, member in layout.members] + [layout.element] * bool(layout.element):
        return max(least, *(_alignment(each, least) for each in inner if each))
    return layout.stride * (4 if layout.count == 3 else layout.count)


def _is_standard(layout: Layout, least: int, start: int = 0) -> bool:
    """By the rules of the Vulkan specification's "Offset and Stride Assignment", with relaxed block layout."""
    if not layout.members and not layout.element:
        straddles = start % 16 + layout.end > 16 if layout.end <= 16 else start % 16 != 0
        return start % layout.stride == 0 and not straddles
    if start % _alignment(layout, least):
        return False
    if layout.element:
        places = {(start + layout.stride * index) % 32 for index in range(min(layout.count or 32, 32))}
        inner = layout.element
        return layout.stride % _alignment(layout, least) == 0 and all(_is_standard(inner, least, at) for at in places)
    free = 0
    for _, offset, member in layout.members:
        if offset < free or not _is_standard(member, least, start + offset):
            return False
        is_padded = member.members or member.element
        free = round_up(offset + member.end, _alignment(member, least) if is_padded else 1)
    return True
