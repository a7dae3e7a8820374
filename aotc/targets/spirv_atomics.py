"""Keeps atomics inside Slang's own buffers. robustBufferAccess promises that too, but SwiftShader does not do it."""

from functools import partial

from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_module import Instruction, Module, Op, Storage, accessed_pointer


def guard_atomics(module: Module, buffers: set[str]) -> None:
    """Each atomic moves to a function of its own, which can branch without changing the caller's blocks."""
    chains = {each[1]: each for each in module.all(Op.AccessChain)}
    moved: dict[int, tuple[Instruction, int, list[int]]] = {}  # by the instruction's id: its buffer and indices too
    for each in module.instructions:
        base, indices = accessed_pointer(each), list[int]()
        while base in chains:
            base, indices = chains[base][2], chains[base][3:] + indices
        if each.op not in (Op.Load, Op.Store) and module.names.get(base) in buffers:
            moved[id(each)] = each, base, indices
    if not moved:
        return
    editor, functions = Editor(module), {key: module.new_id() for key in moved}
    constants = {each[1] for each in module.all(Op.Constant)}

    def variables_of(atomic: Instruction, indices: list[int]) -> list[int]:
        rest = atomic.operands[1 if atomic.op == Op.AtomicStore else 3 :]
        return [each for each in dict.fromkeys(indices + rest) if each not in constants]

    def replace(instruction: Instruction) -> None:
        if id(instruction) not in moved:
            editor.keep(instruction)
            return
        given = variables_of(instruction, moved[id(instruction)][2])
        type_, result = instruction.operands[:2] if module.has_value(instruction) else (editor.uint_type, 0)
        editor.emit(Op.FunctionCall, type_, functions[id(instruction)], *given, result=result)

    editor.rewrite(replace)
    for key, (atomic, buffer, indices) in moved.items():
        define = partial(_define, editor, functions[key], atomic, buffer, indices, variables_of(atomic, indices))
        editor.append_function(define)


def _define(
    editor: Editor, function: int, atomic: Instruction, buffer: int, indices: list[int], given: list[int]
) -> None:
    """Past the end, it gives zero."""
    has_result = editor.module.has_value(atomic)
    type_, types = atomic.operands[0] if has_result else editor.uint_type, list(map(editor.type_of, given))
    editor.emit(Op.Function, type_, 0, editor.declare(Op.TypeFunction, type_, *types), result=function)
    own = {value: editor.emit(Op.FunctionParameter, each) for value, each in zip(given, types, strict=True)}
    indices = [own.get(each, each) for each in indices]
    rest = [own.get(each, each) for each in atomic.operands[3 if has_result else 1 :]]
    editor.add(Op.Label, editor.module.new_id())
    zero = editor.constant(Op.ConstantNull, type_)
    old = editor.emit(Op.Variable, editor.pointer_type(Storage.Function, type_), Storage.Function, zero)
    length = editor.emit(Op.ArrayLength, editor.uint_type, buffer, 0)
    with editor.when(editor.emit(Op.ULessThan, editor.bool_type, editor.as_uint(indices[1]), length)):
        pointer = editor.emit(Op.AccessChain, editor.type_of(accessed_pointer(atomic)), buffer, *indices)
        if has_result:
            editor.add(Op.Store, old, editor.emit(atomic.op, type_, pointer, *rest))
        else:
            editor.add(atomic.op, pointer, *rest)
    editor.add(Op.ReturnValue, editor.emit(Op.Load, type_, old))
    editor.add(Op.FunctionEnd)
