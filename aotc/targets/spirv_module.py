"""A SPIR-V binary as a list of instructions. The numbers are those of the SPIR-V specification."""

from array import array
from dataclasses import dataclass
from enum import IntEnum

from aotc.slang_types import round_up

_HEADER_WORDS = 5
_DEBUG_OPS = {2, 3, 4, 5, 6, 7, 8, 317, 330}

WRITABLE_IMAGE = 2  # the Sampled operand of an image type


class Op(IntEnum):
    Undef = 1
    SourceContinued = 2
    Source = 3
    Name = 5
    MemberName = 6
    String = 7
    Line = 8
    Extension = 10
    ExtInstImport = 11
    ExtInst = 12
    MemoryModel = 14
    EntryPoint = 15
    ExecutionMode = 16
    Capability = 17
    TypeVoid = 19
    TypeBool = 20
    TypeInt = 21
    TypeFloat = 22
    TypeVector = 23
    TypeMatrix = 24
    TypeImage = 25
    TypeArray = 28
    TypeRuntimeArray = 29
    TypeStruct = 30
    TypePointer = 32
    TypeFunction = 33
    ConstantTrue = 41
    ConstantFalse = 42
    Constant = 43
    ConstantComposite = 44
    ConstantNull = 46
    SpecConstant = 50
    Function = 54
    FunctionParameter = 55
    FunctionEnd = 56
    FunctionCall = 57
    Variable = 59
    ImageTexelPointer = 60
    Load = 61
    Store = 62
    AccessChain = 65
    InBoundsAccessChain = 66
    ArrayLength = 68
    Decorate = 71
    MemberDecorate = 72
    VectorShuffle = 79
    CompositeConstruct = 80
    CompositeExtract = 81
    CompositeInsert = 82
    CopyObject = 83
    SampledImage = 86
    ImageFetch = 95
    ImageRead = 98
    ImageWrite = 99
    ImageQuerySizeLod = 103
    ImageQuerySize = 104
    UConvert = 113
    SConvert = 114
    Bitcast = 124
    SNegate = 126
    IAdd = 128
    ISub = 130
    IMul = 132
    UDiv = 134
    SDiv = 135
    UMod = 137
    SRem = 138
    SMod = 139
    Any = 154
    All = 155
    LogicalOr = 166
    LogicalAnd = 167
    LogicalNot = 168
    Select = 169
    IEqual = 170
    INotEqual = 171
    UGreaterThan = 172
    SGreaterThan = 173
    UGreaterThanEqual = 174
    SGreaterThanEqual = 175
    ULessThan = 176
    SLessThan = 177
    ULessThanEqual = 178
    SLessThanEqual = 179
    ShiftRightLogical = 194
    ShiftRightArithmetic = 195
    ShiftLeftLogical = 196
    BitwiseAnd = 199
    ControlBarrier = 224
    AtomicLoad = 227
    AtomicStore = 228
    AtomicExchange = 229
    AtomicCompareExchange = 230
    AtomicSMin = 236
    AtomicSMax = 238
    AtomicAnd = 240
    AtomicOr = 241
    AtomicXor = 242
    Phi = 245
    LoopMerge = 246
    SelectionMerge = 247
    Label = 248
    Branch = 249
    BranchConditional = 250
    Switch = 251
    Return = 253
    ReturnValue = 254
    CopyLogical = 400
    SDot = 4450
    UDot = 4451
    SUDotAccSat = 4455


class Storage(IntEnum):
    UniformConstant = 0
    Input = 1
    Uniform = 2
    Workgroup = 4
    Private = 6
    Function = 7
    PushConstant = 9
    Image = 11
    StorageBuffer = 12


class Decoration(IntEnum):
    SpecId = 1
    Block = 2
    RowMajor = 4
    ArrayStride = 6
    MatrixStride = 7
    BuiltIn = 11
    Aliased = 20
    NonWritable = 24
    Binding = 33
    DescriptorSet = 34
    Offset = 35
    NoContraction = 42


@dataclass
class Instruction:
    op: int
    operands: list[int]


def literal_string(words: list[int]) -> str:
    return array("I", words).tobytes().split(b"\0")[0].decode(errors="replace")


def accessed_pointer(instruction: Instruction) -> int:
    """Of a load, a store or an atomic; 0 for any other instruction."""
    if instruction.op in (Op.Store, Op.AtomicStore):
        return instruction.operands[0]
    return (
        instruction.operands[2] if instruction.op == Op.Load or Op.AtomicLoad <= instruction.op <= Op.AtomicXor else 0
    )


def string_words(text: bytes) -> list[int]:
    return array("I", text + b"\0" * (4 - len(text) % 4)).tolist()


class Module:
    def __init__(self, header: list[int], instructions: list[Instruction]) -> None:
        self.header, self.instructions = header, instructions
        self.names = {operands[0]: literal_string(operands[1:]) for operands in self.all(Op.Name)}
        self.types = {each.operands[0]: each for each in self.instructions if Op.TypeBool <= each.op <= Op.TypePointer}

    @classmethod
    def parse(cls, content: bytes) -> "Module":
        words = array("I", content).tolist()
        instructions, at = [], _HEADER_WORDS
        while at < len(words):
            end = at + (words[at] >> 16)
            instructions.append(Instruction(words[at] & 0xFFFF, words[at + 1 : end]))
            at = end
        return cls(words[:_HEADER_WORDS], instructions)

    def all(self, op: int) -> list[list[int]]:
        """The operands of each such instruction. Changing them changes the module."""
        return [each.operands for each in self.instructions if each.op == op]

    def new_id(self) -> int:
        self.header[3] += 1
        return self.header[3] - 1

    def member_names(self, struct: int) -> dict[int, str]:
        return {
            operands[1]: literal_string(operands[2:]) for operands in self.all(Op.MemberName) if operands[0] == struct
        }

    def decorations(self, kind: int) -> list[list[int]]:
        return [operands for operands in self.all(Op.Decorate) if operands[1] == kind]

    def to_bytes(self, keeps_debug: bool) -> bytes:
        words = array("I", self.header)
        for each in self.instructions:
            if keeps_debug or each.op not in _DEBUG_OPS:
                words.append((len(each.operands) + 1) << 16 | each.op)
                words.extend(each.operands)
        return words.tobytes()

    def copy(self) -> "Module":
        return Module(list(self.header), [Instruction(each.op, list(each.operands)) for each in self.instructions])

    def function(self, function: int) -> list[Instruction]:
        """From its OpFunction to its OpFunctionEnd."""
        code = self.instructions
        start = next(at for at, each in enumerate(code) if each.op == Op.Function and each.operands[1] == function)
        return code[start : next(at for at in range(start, len(code)) if code[at].op == Op.FunctionEnd) + 1]

    def remove_functions(self, functions: set[int]) -> None:
        """With the names and decorations of all that they define."""
        removed = [each for function in functions for each in self.function(function)]
        defined = {
            each.operands[each.op != Op.Label] for each in removed if each.op == Op.Label or self.has_value(each)
        }
        gone = set(map(id, removed))
        self.instructions = [
            each
            for each in self.instructions
            if id(each) not in gone and not (each.op in (Op.Name, Op.Decorate) and each.operands[0] in defined)
        ]

    def has_value(self, instruction: Instruction) -> bool:
        """Of the instructions that start with a type, only declarations give none."""
        op, operands = instruction.op, instruction.operands
        is_possible = op in (Op.Undef, Op.ExtInst) or (
            op > Op.TypeFunction and op not in (Op.Decorate, Op.MemberDecorate)
        )
        return is_possible and len(operands) > 1 and operands[0] in self.types

    def definitions(self) -> dict[int, Instruction]:
        """The instruction that gives each value."""
        return {each.operands[1]: each for each in self.instructions if self.has_value(each)}

    def value_types(self) -> dict[int, int]:
        return {value: each.operands[0] for value, each in self.definitions().items()}

    def is_storage_image(self, pointer: int) -> bool:
        """Whether a variable of this pointer type holds an image that kernels can write."""
        held = self.types.get(self.types[pointer].operands[2])
        return bool(held and held.op == Op.TypeImage and held.operands[6] == WRITABLE_IMAGE)

    def members(self, type_: int) -> list[int]:
        """The type of each part of a vector, matrix, array or struct; empty for any other."""
        op, operands = self.types[type_].op, self.types[type_].operands
        if op == Op.TypeArray:
            return [operands[1]] * next(constant[2] for constant in self.all(Op.Constant) if constant[1] == operands[2])
        if op in (Op.TypeVector, Op.TypeMatrix):
            return [operands[1]] * operands[2]
        return operands[1:] if op == Op.TypeStruct else []

    def size_and_alignment(self, type_: int) -> tuple[int, int]:
        """By the rules that Vulkan counts shared memory with."""
        op, operands = self.types[type_].op, self.types[type_].operands
        if op == Op.TypePointer:
            return self.size_and_alignment(operands[2])
        if op in (Op.TypeBool, Op.TypeInt, Op.TypeFloat):
            size = 4 if op == Op.TypeBool else operands[1] // 8
            return size, size
        if op == Op.TypeStruct:
            end, widest = 0, 1
            for size, alignment in map(self.size_and_alignment, operands[1:]):
                end, widest = round_up(end, alignment) + size, max(widest, alignment)
            return round_up(end, widest), widest
        size, alignment = self.size_and_alignment(operands[1])
        if op == Op.TypeVector:
            return size * operands[2], size * (4 if operands[2] == 3 else operands[2])
        return round_up(size, alignment) * len(self.members(type_)), alignment
