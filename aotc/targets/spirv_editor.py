"""Adds declarations and instructions to a SPIR-V module."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from aotc.targets.spirv_module import Instruction, Module, Op, Storage, string_words


class Editor:
    """Types and constants are declared only if the module does not have them yet."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self._value_types = module.value_types()
        self._output: list[Instruction] = []
        self._declared: dict[tuple[int, ...], int] = {}
        for each in module.instructions:
            if Op.TypeVoid <= each.op <= Op.TypeFunction:
                self._declared.setdefault((each.op, *each.operands[1:]), each.operands[0])
            elif Op.ConstantTrue <= each.op <= Op.ConstantNull:
                self._declared.setdefault((each.op, each.operands[0], *each.operands[2:]), each.operands[1])

    def type_of(self, value: int) -> int:
        return self._value_types[value]

    def _insert_before(self, is_later: Callable[[int], bool], instruction: Instruction) -> None:
        instructions = self.module.instructions
        instructions.insert(next(at for at, each in enumerate(instructions) if is_later(each.op)), instruction)

    def declare_unique(self, op: int, *operands: int) -> int:
        """A type that will have decorations of its own."""
        declaration = Instruction(op, [self.module.new_id(), *operands])
        self._insert_before(lambda later: later == Op.Function, declaration)
        self.module.types[declaration.operands[0]] = declaration
        return declaration.operands[0]

    def declare(self, op: int, *operands: int) -> int:
        """A type."""
        if (op, *operands) not in self._declared:
            self._declared[op, *operands] = self.declare_unique(op, *operands)
        return self._declared[op, *operands]

    def declare_value(self, op: int, type_: int, *operands: int) -> int:
        """A global variable or a specialisation constant."""
        result = self.module.new_id()
        self._insert_before(lambda later: later == Op.Function, Instruction(op, [type_, result, *operands]))
        self._value_types[result] = type_
        return result

    def constant(self, op: int, type_: int, *operands: int) -> int:
        if (op, type_, *operands) not in self._declared:
            self._declared[op, type_, *operands] = self.declare_value(op, type_, *operands)
        return self._declared[op, type_, *operands]

    @property
    def bool_type(self) -> int:
        return self.declare(Op.TypeBool)

    @property
    def uint_type(self) -> int:
        return self.declare(Op.TypeInt, 32, 0)

    def pointer_type(self, storage: Storage, type_: int) -> int:
        return self.declare(Op.TypePointer, storage, type_)

    def uint(self, value: int) -> int:
        return self.constant(Op.Constant, self.uint_type, value)

    def decorate(self, target: int, *operands: int, op: Op = Op.Decorate) -> None:
        self._insert_before(lambda later: Op.TypeVoid <= later <= Op.TypeFunction, Instruction(op, [target, *operands]))

    def name(self, target: int, name: str) -> None:
        self.module.names[target] = name
        self._insert_before(
            lambda later: later >= Op.TypeVoid, Instruction(Op.Name, [target, *string_words(name.encode())])
        )

    def require(self, capability: int) -> None:
        if [capability] not in self.module.all(Op.Capability):
            self.module.instructions.insert(0, Instruction(Op.Capability, [capability]))

    def rewrite(self, replace: Callable[[Instruction], object]) -> None:
        """Calls `replace` for each instruction of the functions. What it keeps, adds and emits takes their place."""
        start = next(at for at, each in enumerate(self.module.instructions) if each.op == Op.Function)
        functions, self._output = self.module.instructions[start:], []
        for each in functions:
            replace(each)
        self.module.instructions[-len(functions) :] = self._output

    @contextmanager
    def when(self, condition: int) -> Iterator[int]:
        """What is emitted inside runs only then. Gives the label of its block. The block that it splits must have no
        successor with a phi."""
        then, after = self.module.new_id(), self.module.new_id()
        self.add(Op.SelectionMerge, after, 0)
        self.add(Op.BranchConditional, condition, then, after)
        self.add(Op.Label, then)
        yield then
        self.add(Op.Branch, after)
        self.add(Op.Label, after)

    def as_uint(self, value: int) -> int:
        """Of an integer of any type."""
        type_ = self.type_of(value)
        if type_ == self.uint_type:
            return value
        return self.emit(
            Op.Bitcast if self.module.types[type_].operands[1] == 32 else Op.UConvert, self.uint_type, value
        )

    def keep(self, instruction: Instruction) -> None:
        self._output.append(instruction)

    def add(self, op: int, *operands: int) -> None:
        """An instruction that has no result."""
        self.keep(Instruction(op, list(operands)))

    def emit(self, op: int, type_: int, *operands: int, result: int = 0) -> int:
        """An instruction that has one. Its id is new unless `result` gives it."""
        result = result or self.module.new_id()
        self._value_types[result] = type_
        self.add(op, type_, result, *operands)
        return result

    def instruction_set(self, name: str) -> int:
        """The id of an extended instruction set, which is imported if it is not yet."""
        words = string_words(name.encode())
        if (Op.ExtInstImport, *words) not in self._declared:
            found = next((each[0] for each in self.module.all(Op.ExtInstImport) if each[1:] == words), 0)
            if not found:
                found = self.module.new_id()
                self._insert_before(
                    lambda later: later == Op.MemoryModel, Instruction(Op.ExtInstImport, [found, *words])
                )
            self._declared[Op.ExtInstImport, *words] = found
        return self._declared[Op.ExtInstImport, *words]

    def append_function(self, write: Callable[[], object]) -> None:
        """What `write` adds and emits goes to the end of the module. It cannot be called inside `rewrite`."""
        self._output = []
        write()
        self.module.instructions += self._output
