"""The blocks of a function in Slang's IR, and the branches between them."""

from aotc.autodiff.ir import Instruction

# Which operands of a block's last instruction may be the blocks that follow.
_SUCCESSORS = {"unconditionalBranch": slice(1), "loop": slice(1), "ifElse": slice(1, 3), "switch": slice(2, None)}


class Graph:
    def __init__(self, function: Instruction) -> None:
        self.blocks = {block.name: block for block in function.children}

    def successors(self, name: str) -> list[str]:
        op, operands = self.blocks[name].children[-1].value
        return [each.op for each in operands[_SUCCESSORS.get(op, slice(0))] if each.op in self.blocks]

    def natural_loop(self, header: str, entry: str) -> set[str]:
        """The blocks from which the header is reached again. It is empty for a region that only `break` uses."""
        reached = self._reached(header, {entry})
        inside = {name for name in reached if header in self.successors(name)}
        while more := {name for name in reached - inside if (inside - {header}).intersection(self.successors(name))}:
            inside |= more
        return inside

    def falls_through(self, switch: Instruction) -> bool:
        """Cases that only share their statements do not, unless `default` is among them."""
        _, end, default, *cases = (operand.op for operand in switch.value.operands)
        labels = {default, *cases[1::2]} - {end}
        own_block = next(name for name, block in self.blocks.items() if block.children[-1] is switch)
        runs_on = any(self._reached(label, {end, own_block}) & labels != {label} for label in labels)
        return runs_on or (default != end and default in cases[1::2])

    def _reached(self, start: str, stops: set[str]) -> set[str]:
        reached, pending = set[str](), [start]
        while pending:
            if (name := pending.pop()) not in reached and name not in stops:
                reached.add(name)
                pending += self.successors(name)
        return reached
