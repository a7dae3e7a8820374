"""Rewrites what Slang emits for ordinary source, but Vulkan 1.1 does not have. The validator has the last word."""

from aotc.targets.spirv_module import Instruction, Module, Op, Storage, literal_string

_VERSION_1_3, _VERSION_1_4 = 0x00010300, 0x00010400
_DOT_CAPABILITIES = range(6016, 6020)


class _Rewriter:
    def __init__(self, module: Module) -> None:
        self._module = module
        self._types = module.value_types()
        self._inputs = {variable[1] for variable in module.all(Op.Variable) if variable[2] == Storage.Input}
        self.output: list[Instruction] = []

    def _emit(self, op: Op, type_: int, *operands: int, result: int = 0) -> int:
        self.output.append(Instruction(op, [type_, result or self._module.new_id(), *operands]))
        return self.output[-1].operands[1]

    def _select(self, type_: int, condition: int, yes: int, no: int, result: int = 0) -> int:
        """Before SPIR-V 1.4, one condition chooses only between scalars."""
        parts = [
            self._select(
                member, condition, *(self._emit(Op.CompositeExtract, member, each, index) for each in (yes, no))
            )
            for index, member in enumerate(self._module.members(type_))
        ]
        if parts:
            return self._emit(Op.CompositeConstruct, type_, *parts, result=result)
        return self._emit(Op.Select, type_, condition, yes, no, result=result)

    def _dot(self, scalar: int, result: int, left: int, right: int) -> None:
        """dot() on integers uses an extension that most phones lack."""
        products = self._emit(Op.IMul, self._types[left], left, right)
        count = len(self._module.members(self._types[left]))
        total, *lanes = (self._emit(Op.CompositeExtract, scalar, products, index) for index in range(count))
        for lane in lanes:
            total = self._emit(Op.IAdd, scalar, total, lane, result=result if lane == lanes[-1] else 0)

    def _copy(self, type_: int, value: int, from_type: int, result: int = 0) -> int:
        """Between two types that differ only in layout."""
        if type_ == from_type and not result:
            return value
        parts = [
            self._copy(member, self._emit(Op.CompositeExtract, source, value, index), source)
            for index, (member, source) in enumerate(zip(self._module.members(type_), self._module.members(from_type)))
        ]
        return self._emit(Op.CompositeConstruct, type_, *parts, result=result)

    def _is_vector(self, value: int) -> bool:
        return self._module.types[self._types[value]].op == Op.TypeVector

    def rewrite(self, each: Instruction) -> None:
        if each.op == Op.Select and not self._is_vector(each.operands[2]):
            type_, result, condition, yes, no = each.operands
            self._select(type_, condition, yes, no, result)
        elif each.op in (Op.SDot, Op.UDot) and self._is_vector(each.operands[2]):
            self._dot(*each.operands)
        elif each.op == Op.CopyLogical:
            type_, result, value = each.operands
            self._copy(type_, value, self._types[value], result)
        else:
            if each.op == Op.EntryPoint:  # it lists only its inputs, and not all that it uses
                first = 2 + len(literal_string(each.operands[2:])) // 4 + 1
                each.operands[first:] = [variable for variable in each.operands[first:] if variable in self._inputs]
            self.output.append(each)


def lower_to_vulkan_1_1(module: Module) -> None:
    rewriter = _Rewriter(module)
    for each in module.instructions:
        rewriter.rewrite(each)
    module.instructions = rewriter.output
    if module.header[1] == _VERSION_1_4:
        module.header[1] = _VERSION_1_3
    # Packed dot products are asked for by name, and keep their extension.
    if not any(Op.SDot <= each.op <= Op.SUDotAccSat for each in module.instructions):
        module.instructions = [
            each
            for each in module.instructions
            if not (each.op == Op.Capability and each.operands[0] in _DOT_CAPABILITIES)
            and not (each.op == Op.Extension and literal_string(each.operands) == "SPV_KHR_integer_dot_product")
        ]
