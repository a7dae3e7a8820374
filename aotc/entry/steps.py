"""How many elements a thread of a map kernel can safely take, judged from its SPIR-V."""

from aotc.slang.jobs import Code

MOST_STEPS = 256


def safe_steps(code: Code, carried: int, is_backward: bool) -> int:
    """`carried` counts the values that the entry point itself keeps from one step to the next."""
    # lavapipe ends a thread's loops after 65,535 turns in all, so only a kernel with none of its own takes steps.
    gradient_adds = code.compare_exchanges * is_backward  # each is a short loop
    # A `static` variable must start afresh for each element.
    keeps_state = code.scratch or code.has_statics or code.carried_values > carried
    if code.loops != 1 + gradient_adds or keeps_state:
        return 1
    return max(min(MOST_STEPS, 2048 // (1 + gradient_adds)), 1)
