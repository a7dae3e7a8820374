"""Makes a kernel fill in the runtime's FaultRecord.

A thread keeps what it has to report in variables, with no branch, and writes it out as it ends. The record is a texel
buffer, since a phone may have only four storage buffers. A kernel that has used up the storage images instead takes a
storage buffer.
"""

from collections.abc import Callable

from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_module import WRITABLE_IMAGE, Decoration, Instruction, Op, Storage

TEXEL_RECORD, BUFFER_RECORD = "aotc_report_texels", "aotc_report_buffer"

# The words of the record.
OVERRUN, _IS_CLAIMED, FAULT, RANK, SHAPE, INDEX, _IS_CUT_SHORT = 0, 1, 2, 3, 4, 12, 20

_FEWEST_OFFERED = 4  # storage buffers, and storage images, on any device
_IMAGE_BUFFER = 47  # a capability
_BUFFER_DIMENSION, _R32UI = 5, 33
_DEVICE_SCOPE, _RELAXED = 1, 0
_DONT_UNROLL = 2
_MAY_CAP_LOOPS = 1  # the specialisation constant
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
                if watches_loop_cap:
                    self._watch_loop_cap()
                self._write_kept_words()
            editor.keep(instruction)

        editor.rewrite(before_return)

    def _declare_record(self) -> None:
        editor, module, uint = self._editor, self._editor.module, self._editor.uint_type
        variables = module.all(Op.Variable)
        images = sum(module.is_storage_image(each[0]) for each in variables)
        buffers = sum(each[2] == Storage.StorageBuffer for each in variables)
        self._is_texels = images < _FEWEST_OFFERED or buffers >= _FEWEST_OFFERED
        if self._is_texels:
            editor.require(_IMAGE_BUFFER)
            storage = Storage.UniformConstant
            self._type = editor.declare(Op.TypeImage, uint, _BUFFER_DIMENSION, 0, 0, 0, WRITABLE_IMAGE, _R32UI)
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
            place = editor.emit(Op.ImageTexelPointer, pointer, self._record, word, zero)
        else:
            pointer = editor.pointer_type(Storage.StorageBuffer, uint)
            place = editor.emit(Op.AccessChain, pointer, self._record, zero, word)
        return editor.emit(Op.AtomicExchange, uint, place, editor.uint(_DEVICE_SCOPE), editor.uint(_RELAXED), value)

    def _compare(self, op: Op, value: int, number: int) -> int:
        return self._editor.emit(op, self._editor.bool_type, value, self._editor.uint(number))

    def _write_kept_words(self) -> None:
        if OVERRUN in self._kept:
            with self._editor.when(self._compare(Op.INotEqual, self._load(OVERRUN), 0)):
                self._exchange(self._editor.uint(OVERRUN), self._load(OVERRUN))
        if FAULT in self._kept:
            with self._editor.when(self._compare(Op.INotEqual, self._load(FAULT), 0)) as start:
                self._count(start, self._write_word)

    def _write_word(self, turn: int) -> int:
        """The first turn claims the record, and only the thread that gets it goes on to the other words.

        It is a loop because an older lavapipe pays for each atomic even in a branch that no thread takes.
        """
        editor, uint, words = self._editor, self._editor.uint_type, sorted(self._kept.keys() - {OVERRUN})
        place, value = editor.uint(_IS_CLAIMED), editor.uint(1)
        for number, word in enumerate(words, 1):
            is_due = self._compare(Op.IEqual, turn, number)
            place = editor.emit(Op.Select, uint, is_due, editor.uint(word), place)
            value = editor.emit(Op.Select, uint, is_due, self._load(word), value)
        was_free = self._compare(Op.IEqual, self._exchange(place, value), 0)
        is_ours = editor.emit(Op.LogicalOr, editor.bool_type, was_free, self._compare(Op.INotEqual, turn, 0))
        return editor.emit(Op.LogicalAnd, editor.bool_type, is_ours, self._compare(Op.ULessThan, turn, len(words)))

    def _watch_loop_cap(self) -> None:
        """An older lavapipe gives a thread 65,535 turns for all its loops, and then ends each loop at its first turn.

        So a short loop at the end of the thread shows whether the turns ran out.
        """
        editor = self._editor
        may_have_cap = editor.declare_value(Op.SpecConstant, editor.uint_type, 0)
        editor.decorate(may_have_cap, Decoration.SpecId, _MAY_CAP_LOOPS)
        with editor.when(self._compare(Op.INotEqual, may_have_cap, 0)) as start:
            turns = self._count(start, lambda turn: self._compare(Op.ULessThan, turn, _CANARY_TURNS - 1))
            with editor.when(self._compare(Op.INotEqual, turns, _CANARY_TURNS)):
                self._exchange(editor.uint(_IS_CUT_SHORT), editor.uint(1))

    def _count(self, start: int, goes_on: Callable[[int], int]) -> int:
        """A loop from the block `start`, whose body is given its turn from 0. Gives how many it took."""
        editor, uint = self._editor, self._editor.uint_type
        header, body, after, turns = (editor.module.new_id() for _ in range(4))
        editor.add(Op.Branch, header)
        editor.add(Op.Label, header)
        turn = editor.emit(Op.Phi, uint, editor.uint(0), start, turns, body)
        editor.add(Op.LoopMerge, after, body, _DONT_UNROLL)
        editor.add(Op.Branch, body)
        editor.add(Op.Label, body)
        editor.emit(Op.IAdd, uint, turn, editor.uint(1), result=turns)
        editor.add(Op.BranchConditional, goes_on(turn), header, after)
        editor.add(Op.Label, after)
        return turns
