"""Gives Slang's built-in functions and operators the same meaning on every Vulkan driver. docs/numbers.md states it."""

from aotc.diagnostics import Refusal
from aotc.targets import spirv_float_functions, spirv_integers
from aotc.targets.spirv_arithmetic import GLSL, Arithmetic, Glsl, MathOp, Value
from aotc.targets.spirv_editor import Editor
from aotc.targets.spirv_module import Instruction, Module, Op, literal_string
from aotc.targets.spirv_remainder import Remainders
from aotc.targets.spirv_texel_bounds import read_inside

_NOT_FOR_DOUBLES = range(Glsl.Sin, Glsl.Log2 + 1)


class NoDoubleForm(Refusal):
    def __init__(self, function: str, lines: list[tuple[str, int]]) -> None:
        super().__init__(
            f"Vulkan has no '{function}' for double; convert the argument to float, or build it for ptx only"
        )
        self.function = function
        self.lines = lines  # the files and lines that lead up to it, where the module has them


class _Corrector:
    def __init__(self, module: Module) -> None:
        self._module, self._editor = module, Editor(module)
        self._arithmetic = Arithmetic(self._editor)
        self._remainders = Remainders(self._arithmetic)
        self._glsl = [each[0] for each in module.all(Op.ExtInstImport) if literal_string(each[1:]) == GLSL]
        self._lines: list[list[int]] = []

    def run(self) -> None:
        self._editor.rewrite(self._replace)
        self._remainders.define_functions()

    def _replace(self, each: Instruction) -> None:
        if each.op == Op.Line:
            self._lines.append(each.operands)
        if corrected := self._corrected(each):
            type_, result = each.operands[:2]
            corrected = corrected.bits_as(self._arithmetic.numeric(type_))
            self._editor.emit(Op.CopyObject, type_, corrected.id, result=result)
        else:
            self._editor.keep(each)

    def _corrected(self, each: Instruction) -> Value | None:
        operands = map(self._arithmetic.value, each.operands[2:])
        match each.op:
            case Op.ExtInst if each.operands[2] in self._glsl:
                return self._corrected_function(each.operands[3], each.operands[4:])
            case Op.ShiftLeftLogical | Op.ShiftRightLogical | Op.ShiftRightArithmetic:
                return spirv_integers.shift(each.op, *operands)
            case Op.UDiv | Op.SDiv | Op.UMod | Op.SRem:
                return spirv_integers.divide(each.op, *operands)
            case MathOp.ConvertFToS | MathOp.ConvertFToU:
                return spirv_integers.from_float(each.op, next(operands), self._arithmetic.numeric(each.operands[0]))
            case MathOp.FConvert if self._arithmetic.numeric(each.operands[0]).width == 64:
                return self._corrected_widening(each.operands[2])
            case MathOp.FRem:
                return self._remainders.of(*operands)
            case Op.ImageFetch | Op.ImageRead:
                return read_inside(self._arithmetic, each)
        return None

    def _corrected_widening(self, narrow: int) -> Value | None:
        """Slang takes exp2 of a scalar double by way of float."""
        operand_of = self._arithmetic.operand_of
        exponent = operand_of(operand_of(narrow, Op.ExtInst, Glsl.Exp2), MathOp.FConvert)
        if exponent and self._arithmetic.value(exponent).type.width == 64:
            return spirv_float_functions.exp2_of_double(self._arithmetic.value(exponent))
        return None

    def _corrected_function(self, function: int, ids: list[int]) -> Value | None:
        operands = [self._arithmetic.value(each) for each in ids]
        if function == Glsl.Exp2 and operands[0].type.width == 64:
            return spirv_float_functions.exp2_of_double(*operands)
        if function in _NOT_FOR_DOUBLES and operands[0].type.width == 64:
            files = {each[0]: literal_string(each[1:]) for each in self._module.all(Op.String)}
            raise NoDoubleForm(Glsl(function).name.lower(), [(files[file], line) for file, line, _ in self._lines])
        if operands[0].type.kind != "float":
            return spirv_integers.function(function, *operands)
        correction = spirv_float_functions.CORRECTIONS.get(function)
        return correction(*operands) if correction else None


def correct(module: Module) -> None:
    _Corrector(module).run()
