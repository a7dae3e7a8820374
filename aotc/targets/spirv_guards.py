"""Puts the bounds tests that a kernel needs where the Slang module has marked its accesses."""

from aotc.indices.study import GUARD, Guard, Test
from aotc.slang.jobs import Entry
from aotc.targets import spirv_reports as words
from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_module import Instruction, Module, Op
from aotc.targets.spirv_reports import Reporter

_OVERRUN = "aotc_report_overrun"  # the other mark in bounds.slangh


def add_guards(module: Module, entry: Entry, tests: dict[int, list[Test]], is_fallback: bool, has_loops: bool) -> bool:
    """Gives whether the code can report a bad index or an overrun.

    The fallback is for launches that do not meet the kernel's conditions, and for a driver that caps loops.
    """
    marks = {function for function, name in module.names.items() if name in (GUARD, _OVERRUN)}
    if not marks and not entry.array_fault and not (is_fallback and has_loops):
        return False
    module.remove_functions(marks)
    writer = _Writer(module, entry, tests, {Test.ALL, Test.UNSETTLED} if is_fallback else {Test.ALL})
    writer.editor.rewrite(writer.replace)
    writer.reporter.finish(watches_loop_cap=is_fallback and has_loops)
    return writer.reporter.has_messages


class _Writer:
    def __init__(self, module: Module, entry: Entry, tests: dict[int, list[Test]], needed: set[Test]) -> None:
        self._module, self._entry, self._tests, self._needed = module, entry, tests, needed
        self.editor = Editor(module)
        self.reporter = Reporter(self.editor)
        self._numbers = {constant[1]: constant[2] for constant in module.all(Op.Constant)}
        self._buffer_faults = {each.binding: each.fault for each in entry.operands if each.is_buffer}
        self._tested: dict[tuple[int, ...], int] = {}  # in this block
        guards = [guard for each in module.instructions if (guard := Guard.of(module, each))]
        # A report is always written whole, so that none shows part of an earlier one.
        sizes = [
            d + 1
            for each in guards
            if self._dimensions(each)
            for d, size in enumerate(each.sizes)
            if size not in self._numbers
        ]
        self._rank = max(sizes, default=1)

    def _dimensions(self, guard: Guard) -> list[int]:
        return [d for d, test in enumerate(self._tests[guard.result]) if test in self._needed]

    def replace(self, instruction: Instruction) -> None:
        editor = self.editor
        if guard := Guard.of(self._module, instruction):
            key = (guard.fault, *guard.indices, *guard.sizes)
            if key not in self._tested:  # as in `t[i] += x`
                self._tested[key] = self._test(
                    guard.fault, guard.rank, guard.indices, guard.sizes, self._dimensions(guard)
                )
            editor.emit(Op.CopyObject, editor.bool_type, self._tested[key], result=guard.result)
        elif instruction.op == Op.FunctionCall and self._module.names.get(instruction.operands[2]) == _OVERRUN:
            fault = instruction.operands[3]
            self.reporter.keep_unless(
                editor.emit(Op.IEqual, editor.bool_type, fault, editor.uint(0)), {words.OVERRUN: fault}
            )
        else:
            if instruction.op == Op.Label:
                self._tested.clear()
            elif instruction.op in (Op.AccessChain, Op.InBoundsAccessChain) and self._entry.array_fault:
                self._check_chain(instruction.operands)
            editor.keep(instruction)

    def _test(self, fault: int, rank: int, indices: list[int], sizes: list[int], dimensions: list[int]) -> int:
        editor, bool_ = self.editor, self.editor.bool_type
        if not dimensions:
            return editor.constant(Op.ConstantTrue, bool_)
        is_inside, *others = (editor.emit(Op.ULessThan, bool_, indices[d], sizes[d]) for d in dimensions)
        for other in others:
            is_inside = editor.emit(Op.LogicalAnd, bool_, is_inside, other)
        report = {words.FAULT: fault, words.RANK: rank}
        for d in range(self._rank):
            report |= {words.INDEX + d: indices[d], words.SHAPE + d: sizes[d]}
        self.reporter.keep_unless(is_inside, report)
        return is_inside

    def _check_chain(self, operands: list[int]) -> None:
        """For --checked. The device keeps a buffer's accesses inside it, and an array's go to its first element."""
        editor, module, base = self.editor, self._module, operands[2]
        type_, member = module.types[editor.type_of(base)].operands[2], 0
        for at, index in enumerate(operands[3:], 3):
            kind = module.types[type_]
            if kind.op == Op.TypeStruct:
                member = self._numbers[index]
                type_ = kind.operands[1 + member]
                continue
            if kind.op == Op.TypeRuntimeArray:
                if fault := self._buffer_faults.get(module.names.get(base, "")):
                    self._test_one(fault, index, editor.emit(Op.ArrayLength, editor.uint_type, base, member))
            elif self._numbers.get(index, length := len(module.members(type_))) >= length:
                is_inside = self._test_one(self._entry.array_fault, index, editor.uint(length))
                operands[at] = editor.emit(
                    Op.Select, editor.uint_type, is_inside, editor.as_uint(index), editor.uint(0)
                )
            type_ = kind.operands[1]

    def _test_one(self, fault: int, index: int, size: int) -> int:
        editor, rest = self.editor, self._rank - 1
        indices, sizes = [editor.as_uint(index)] + [editor.uint(0)] * rest, [size] + [editor.uint(1)] * rest
        return self._test(editor.uint(fault), editor.uint(1), indices, sizes, [0])
