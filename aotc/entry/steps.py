"""How many elements a thread of a map kernel can safely take, judged from its SPIR-V."""

from itertools import takewhile

from aotc.slang.jobs import Code
from aotc.targets.spirv_module import Module, Op

MOST_STEPS = 256
_PHI, _LABEL = 245, 248
_PRIVATE_STORAGE = 6


def safe_steps(code: Code, carried: int, is_backward: bool) -> int:
    """`carried` counts the values that the entry point itself keeps from one step to the next."""
    # lavapipe ends a thread's loops after 65,535 turns in all, so only a kernel with none of its own takes steps.
    gradient_adds = code.compare_exchanges * is_backward  # each is a short loop
    if code.loops != 1 + gradient_adds or _keeps_state(code, carried):
        return 1
    return max(min(MOST_STEPS, 2048 // (1 + gradient_adds)), 1)


def _keeps_state(code: Code, carried: int) -> bool:
    """A `static` variable must start afresh for each element."""
    module = Module.parse(code.content)
    if code.scratch or any(variable[2] == _PRIVATE_STORAGE for variable in module.all(Op.Variable)):
        return True
    ops = [each.op for each in module.instructions]
    header = takewhile(lambda op: op != _LABEL, reversed(ops[: ops.index(Op.LoopMerge)]))
    return list(header).count(_PHI) > carried
