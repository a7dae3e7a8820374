"""Finds a miscompilation in the code that Slang makes of a derivative.

Slang turns the arguments of a branch into stores to variables, which it shares between values. An argument may then be
read from a variable that the store for an earlier one has just overwritten. Slang's IR after that pass shows it.
"""

import re
from itertools import takewhile

from aotc.autodiff.ir import Instruction, Module

DUMP_OPTIONS = ("-dump-ir-after", "eliminatePhis")
_DUMP = re.compile(r"^### AFTER eliminatePhis:\n(.*?)^###\n", re.DOTALL | re.MULTILINE)


class Miscompiled(Exception):
    """The code has this fault."""


def without_checked_dump(messages: str) -> str:
    """Slang puts the IR among its messages. Raises Miscompiled."""
    for dump in _DUMP.findall(messages):
        module = Module(dump)
        if any(_reads_overwritten(each, module) for each in module.definitions.values() if each.kind == "block"):
            raise Miscompiled
    return _DUMP.sub("", messages)


def _reads_overwritten(block: Instruction, module: Module) -> bool:
    """Earlier passes leave no load that directly follows a store to its variable."""
    if not block.children or block.children[-1].value.op not in ("unconditionalBranch", "loop"):
        return False
    copies = list(takewhile(lambda each: each.text.startswith(("load(", "store(", "Debug")), block.children[-2::-1]))
    overwritten, loaded_from = set[str](), dict[str, str]()
    for each in reversed(copies):
        op, operands = each.value
        if op == "load":
            if operands[0].op in overwritten:
                return True
            loaded_from[each.name] = operands[0].op
        elif op == "store" and loaded_from.get(operands[1].op) != operands[0].op:
            variable = module.definitions.get(operands[0].op)
            overwritten |= {variable.name} if variable and variable.text == "var" else set()
    return False
