"""The control flow of a SPIR-V entry point."""

from collections.abc import Container, Iterable

from aotc.targets.spirv_module import Instruction, Module, Op

Decision = tuple[int, bool]  # a condition, and how it came out


def _targets(branch: Instruction) -> list[int]:
    if branch.op == Op.BranchConditional:
        return branch.operands[1:3]
    if branch.op == Op.Switch:  # a case may take two words, so the caller drops what is no label
        return branch.operands[1:]
    return branch.operands if branch.op == Op.Branch else []


class Flow:
    """A position is an index into `instructions`, and a block goes by its label."""

    def __init__(self, module: Module) -> None:
        self.instructions = module.function(module.all(Op.EntryPoint)[0][1])
        self.block_at: list[int] = []
        self._branches: dict[int, Instruction] = {}
        self.loop_headers: dict[int, int] = {}  # each with the block after its loop; outer ones come first
        block = 0
        for each in self.instructions:
            block = each.operands[0] if each.op == Op.Label else block
            self.block_at.append(block)
            if each.op == Op.LoopMerge:
                self.loop_headers[block] = each.operands[0]
            if block and each.op != Op.FunctionEnd:
                self._branches[block] = each
        self._successors = {block: self._successors_of(branch) for block, branch in self._branches.items()}
        self._predecessors: dict[int, list[int]] = {block: [] for block in self._branches}
        for block, successors in self._successors.items():
            for successor in successors:
                self._predecessors[successor].append(block)
        self._decisions: dict[int, tuple[Decision, ...]] = {}
        for block in self._branches:
            self._decisions[block] = self._common_decisions(block)

    def _successors_of(self, branch: Instruction) -> list[int]:
        """A case whose number happens to be a label adds an edge, which can only hide a decision."""
        return [label for label in dict.fromkeys(_targets(branch)) if label in self._branches]

    def _common_decisions(self, block: int) -> tuple[Decision, ...]:
        earlier = [each for each in self._predecessors[block] if each in self._decisions]
        # A loop is entered only through its header, so what holds on the way in holds in every turn.
        if not earlier or (earlier != self._predecessors[block] and block not in self.loop_headers):
            return ()
        first, *others = (self.decisions_on(each, block) for each in earlier)
        return tuple(decision for decision in first if all(decision in other for other in others))

    def decisions_at(self, block: int) -> tuple[Decision, ...]:
        """Those on every way to the block."""
        return self._decisions[block]

    def decisions_on(self, source: int, target: int) -> tuple[Decision, ...]:
        """The same for the edge between two blocks."""
        branch = self._branches[source]
        if branch.op != Op.BranchConditional or branch.operands[1] == branch.operands[2]:
            return self._decisions[source]
        return (*self._decisions[source], (branch.operands[0], target == branch.operands[1]))

    def _reached_from(self, blocks: Iterable[int], avoided: Container[int]) -> set[int]:
        reached: set[int] = set()
        pending = [successor for block in blocks for successor in self._successors[block]]
        while pending:
            if (block := pending.pop()) not in reached and block not in avoided:
                reached.add(block)
                pending += self._successors[block]
        return reached

    def loops_around(self, block: int) -> list[int]:
        """Their headers, from the outermost in."""
        loops = self.loop_headers.items()
        return [header for header, after in loops if block in {header} | self._reached_from([header], {after})]

    def may_follow(self, later: Iterable[int], earlier: Iterable[int], avoided: Container[int] = ()) -> bool:
        """Whether a thread can come to one of the `later` positions after one of the `earlier`.

        On the way it must not enter an `avoided` block.
        """
        first: dict[int, int] = {}
        for position in sorted(earlier):
            first.setdefault(self.block_at[position], position)
        reached = self._reached_from(first, avoided)
        return any(self.block_at[at] in reached or first.get(self.block_at[at], at) < at for at in later)
