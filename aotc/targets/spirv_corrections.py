"""Gives Slang's built-in functions the same meaning on every Vulkan driver."""

from aotc.targets.spirv_module import Module, Op

_ROUND, _ROUND_EVEN = 1, 2  # in GLSL.std.450


def correct(module: Module) -> None:
    for operands in module.all(Op.ExtInst):
        if operands[3] == _ROUND:
            operands[3] = _ROUND_EVEN
