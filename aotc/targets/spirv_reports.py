"""Makes a kernel fill in the runtime's FaultRecord.

A thread keeps what it has to report in variables, with no branch, and writes it out as it ends. The record is a texel
buffer, since a phone may have only four storage buffers. A kernel that has used up the storage images instead takes a
storage buffer.
"""

from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_module import Decoration, Instruction, Op, Storage

TEXEL_RECORD, BUFFER_RECORD = "aotc_report_texels", "aotc_report_buffer"

# The words of the record.
OVERRUN, _IS_CLAIMED, FAULT, RANK, SHAPE, INDEX, _IS_CUT_SHORT = 0, 1, 2, 3, 4, 12, 20

_FEWEST_OFFERED = 4  # storage buffers, and storage images, on any device
_IMAGE_BUFFER = 47  # a capability
_BUFFER_DIMENSION, _WRITABLE, _R32UI = 5, 2, 33
_DEVICE_SCOPE, _RELAXED = 1, 0
_DONT_UNROLL = 2
_HAS_LOOP_CAP = 1  # the specialisation constant
_CANARY_TURNS = 4


class Reporter:
    def __init__(self, editor: Editor) -> None:
        self._editor = editor
        self._kept: dict[int, int] = {}  # the variable for each word
        self._record = 0
        self._is_texels = True

    @property
    def has_messages(self) -> bool:
        return bool(self._kept)

    def keep_unless(self, is_fine: int, words: dict[int, int]) -> None:
        """Notes these values for the record's words, unless the condition holds."""
        editor, uint = self._editor, self._editor.uint_type
        for word, value in words.items():
            if word not in self._kept:
                pointer = editor.pointer_type(Storage.Private, uint)
                start = editor.uint(int(SHAPE <= word < INDEX))
                self._kept[word] = editor.declare_value(Op.Variable, pointer, Storage.Private, start)
            chosen = editor.emit(Op.Select, uint, is_fine, self._load(word), editor.as_uint(value))
            editor.add(Op.Store, self._kept[word], chosen)

    def finish(self, watches_loop_cap: bool) -> None:
        """Adds the code that writes the record, if there is anything to report."""
        if not self.has_messages and not watches_loop_cap:
            return
        editor = self._editor
        self._declare_record()
        entry_point = editor.module.function(editor.module.all(Op.EntryPoint)[0][1])
        returns = {id(each) for each in entry_point if each.op == Op.Return}

        def before_return(instruction: Instruction) -> None:
            if id(instruction) in returns:
                self._write_kept_words()
                if watches_loop_cap:
                    self._watch_loop_cap()
            editor.keep(instruction)

        editor.rewrite(before_return)

    def _declare_record(self) -> None:
        editor, module, uint = self._editor, self._editor.module, self._editor.uint_type
        variables = module.all(Op.Variable)
        held = [module.types.get(module.types[each[0]].operands[2]) for each in variables]
        images = sum(bool(each and each.op == Op.TypeImage and each.operands[6] == _WRITABLE) for each in held)
        buffers = sum(each[2] == Storage.StorageBuffer for each in variables)
        self._is_texels = images < _FEWEST_OFFERED or buffers >= _FEWEST_OFFERED
        if self._is_texels:
            editor.require(_IMAGE_BUFFER)
            storage = Storage.UniformConstant
            self._type = editor.declare(Op.TypeImage, uint, _BUFFER_DIMENSION, 0, 0, 0, _WRITABLE, _R32UI)
        else:
            storage, words = Storage.StorageBuffer, editor.declare_unique(Op.TypeRuntimeArray, uint)
            self._type = editor.declare_unique(Op.TypeStruct, words)
            editor.decorate(words, Decoration.ArrayStride, 4)
            editor.decorate(self._type, Decoration.Block)
            editor.decorate(self._type, 0, Decoration.Offset, 0, op=Op.MemberDecorate)
        self._record = editor.declare_value(Op.Variable, editor.pointer_type(storage, self._type), storage)
        editor.name(self._record, TEXEL_RECORD if self._is_texels else BUFFER_RECORD)
        editor.decorate(self._record, Decoration.DescriptorSet, 0)
        editor.decorate(self._record, Decoration.Binding, 0)

    def _load(self, word: int) -> int:
        return self._editor.emit(Op.Load, self._editor.uint_type, self._kept[word])

    def _exchange(self, word: int, value: int) -> int:
        """Many threads may report at once, so every access is atomic."""
        editor, uint, zero = self._editor, self._editor.uint_type, self._editor.uint(0)
        if self._is_texels:
            pointer = editor.pointer_type(Storage.Image, uint)
            place = editor.emit(Op.ImageTexelPointer, pointer, self._record, editor.uint(word), zero)
        else:
            pointer = editor.pointer_type(Storage.StorageBuffer, uint)
            place = editor.emit(Op.AccessChain, pointer, self._record, zero, editor.uint(word))
        return editor.emit(Op.AtomicExchange, uint, place, editor.uint(_DEVICE_SCOPE), editor.uint(_RELAXED), value)

    def _compare(self, op: Op, value: int, number: int) -> int:
        return self._editor.emit(op, self._editor.bool_type, value, self._editor.uint(number))

    def _write_kept_words(self) -> None:
        if OVERRUN in self._kept:
            with self._editor.when(self._compare(Op.INotEqual, self._load(OVERRUN), 0)):
                self._exchange(OVERRUN, self._load(OVERRUN))
        if FAULT not in self._kept:
            return
        with self._editor.when(self._compare(Op.INotEqual, self._load(FAULT), 0)):
            was_claimed = self._exchange(_IS_CLAIMED, self._editor.uint(1))
            with self._editor.when(self._compare(Op.IEqual, was_claimed, 0)):
                for word in sorted(self._kept.keys() - {OVERRUN}):
                    self._exchange(word, self._load(word))

    def _watch_loop_cap(self) -> None:
        """lavapipe gives a thread 65,535 turns for all its loops, and after that ends each loop at its first turn.

        So a short loop at the end of the thread shows whether the turns ran out.
        """
        editor, uint = self._editor, self._editor.uint_type
        has_cap = editor.declare_value(Op.SpecConstant, uint, 0)
        editor.decorate(has_cap, Decoration.SpecId, _HAS_LOOP_CAP)
        header, latch, after, turns = (editor.module.new_id() for _ in range(4))
        with self._editor.when(self._compare(Op.INotEqual, has_cap, 0)) as start:
            editor.add(Op.Branch, header)
            editor.add(Op.Label, header)
            before = editor.emit(Op.Phi, uint, editor.uint(0), start, turns, latch)
            editor.add(Op.LoopMerge, after, latch, _DONT_UNROLL)
            editor.add(Op.Branch, latch)
            editor.add(Op.Label, latch)
            editor.emit(Op.IAdd, uint, before, editor.uint(1), result=turns)
            editor.add(Op.BranchConditional, self._compare(Op.ULessThan, turns, _CANARY_TURNS), header, after)
            editor.add(Op.Label, after)
            with self._editor.when(self._compare(Op.INotEqual, turns, _CANARY_TURNS)):
                self._exchange(_IS_CUT_SHORT, editor.uint(1))
