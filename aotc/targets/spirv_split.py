"""Cuts one entry point out of a module that holds many.

Slang makes a batch of entry points in one go three times faster than one by one. Only common
instructions are understood here; an entry point with any other is left to be compiled by itself.
Blocks come out in the order of their flow, and ids and declarations in order of first use, so that the result does
not show the batch.
"""

from array import array
from itertools import chain, pairwise

from aotc.targets.spirv_module import Instruction, Module, Op, Storage, literal_string

# For each known opcode, the operands that are numbers and not ids.
_NONE = slice(0, 0)
_LITERALS = {
    **dict.fromkeys((1, 19, 20, 28, 29, 30, 33, 41, 42, 44, 46, 55, 56, 57, 65, 66, 77, 78, 80, 83, 84), _NONE),
    **dict.fromkeys((*range(109, 116), 124, *range(126, 206), 224, 225, *range(227, 243)), _NONE),
    **dict.fromkeys((245, 248, 249, 253, 254, 255), _NONE),
    **dict.fromkeys((5, 6, 11, 16, 21, 22, 71, 72, 247), slice(1, None)),
    **dict.fromkeys((23, 24, 43, 50, 62, 246), slice(2, None)),
    **dict.fromkeys((61, 81, 250), slice(3, None)),
    **dict.fromkeys((79, 82), slice(4, None)),
    Op.TypePointer: slice(1, 2),
    Op.Function: slice(2, 3),
    Op.Variable: slice(2, 3),
    Op.ExtInst: slice(3, 4),
    Op.Switch: slice(2, None, 2),
}
_ANNOTATIONS = (
    Op.ExecutionMode,
    Op.Name,
    Op.MemberName,
    Op.Decorate,
    Op.MemberDecorate,
)  # in the order that a module has them
_SHADER, _INT64 = 1, 11
_CAPABILITY_OF_TYPE = {
    (Op.TypeFloat, 16): 9,
    (Op.TypeFloat, 64): 10,
    (Op.TypeInt, 64): _INT64,
    (Op.TypeInt, 16): 22,
    (Op.TypeInt, 8): 39,
}
# Only instructions that are not known here need these, so an entry point that is cut out does not.
_IMAGE_CAPABILITIES = {43, 44, 49, 50, 55, 56}
_KNOWN_CAPABILITIES = {_SHADER, *_CAPABILITY_OF_TYPE.values(), *_IMAGE_CAPABILITIES}
_MAIN = list(array("I", b"main\0\0\0\0"))


class Unsplittable(Exception):
    """The entry point may need an instruction or a capability that is not known here."""


def _successors(block: list[Instruction]) -> list[int]:
    """The one that should come last in the function is first."""
    merge, end = block[-2:]
    joins = merge.operands[: {Op.LoopMerge.value: 2, Op.SelectionMerge.value: 1}.get(merge.op, 0)]
    targets = {Op.Branch.value: slice(1), Op.BranchConditional.value: slice(1, 3), Op.Switch.value: slice(1, None, 2)}
    return joins + end.operands[targets.get(end.op, _NONE)][::-1]


def _in_flow_order(function: list[Instruction]) -> list[Instruction]:
    """The optimiser orders blocks, and the choices of a phi, by ids that the other entry points shift."""
    starts = [at for at, each in enumerate(function) if each.op == Op.Label]
    blocks = {function[start].operands[0]: function[start:end] for start, end in pairwise([*starts, -1])}
    first = next(iter(blocks))
    finished, seen, path = [], {first}, [(first, iter(_successors(blocks[first])))]
    while path:
        label = next((each for each in path[-1][1] if each not in seen), None)
        if label is None:
            finished.append(path.pop()[0])
        elif label in blocks:
            seen.add(label)
            path.append((label, iter(_successors(blocks[label]))))
    if len(finished) != len(blocks):
        raise Unsplittable
    places = {label: place for place, label in enumerate(reversed(finished))}

    def ordered(each: Instruction) -> Instruction:
        if each.op != Op.Phi:
            return each
        choices = sorted(zip(each.operands[2::2], each.operands[3::2]), key=lambda choice: places[choice[1]])
        return Instruction(each.op, [*each.operands[:2], *chain(*choices)])

    return [*function[: starts[0]], *(ordered(each) for label in places for each in blocks[label]), function[-1]]


class Splitter:
    def __init__(self, module: Module) -> None:
        self._header, self._memory_model = module.header, module.all(Op.MemoryModel)[0]
        self._is_understood = {operands[0] for operands in module.all(Op.Capability)} <= _KNOWN_CAPABILITIES
        self._declared: dict[int, Instruction] = {}
        self._bodies: dict[int, list[Instruction]] = {}
        self._annotations: dict[int, list[Instruction]] = {}
        self._entry_points = {literal_string(operands[2:]): operands for operands in module.all(Op.EntryPoint)}
        body = None
        for each in module.instructions:
            if each.op == Op.Function:
                body = self._bodies[each.operands[1]] = []
            if body is not None:
                body.append(each)
            elif each.op in _ANNOTATIONS:
                self._annotations.setdefault(each.operands[0], []).append(each)
            elif each.op == Op.ExtInstImport or Op.TypeVoid <= each.op <= Op.TypeFunction:
                self._declared[each.operands[0]] = each
            elif each.op == Op.Undef or each.op > Op.TypeFunction:
                self._declared[each.operands[1]] = each

    def entry_point(self, name: str) -> Module:
        if not self._is_understood:
            raise Unsplittable
        numbers: dict[int, int] = {}
        declarations: list[Instruction] = []

        def number(old: int) -> int:
            if old not in numbers:
                numbers[old] = len(numbers) + 1
                if old in self._declared:
                    declarations.append(renumbered(self._declared[old]))
            return numbers[old]

        def renumbered(each: Instruction) -> Instruction:
            if each.op not in _LITERALS:
                raise Unsplittable
            literals = range(len(each.operands))[_LITERALS[each.op]]
            return Instruction(
                each.op, [word if at in literals else number(word) for at, word in enumerate(each.operands)]
            )

        model, function, *rest = self._entry_points[name]
        body = [renumbered(each) for each in _in_flow_order(self._bodies[function])]
        for called in [old for old in numbers if old in self._bodies and old != function]:
            if any(each.op == Op.FunctionCall for each in self._bodies[called]):
                raise Unsplittable
            body += map(renumbered, _in_flow_order(self._bodies[called]))
        if any(each.op == Op.Variable and each.operands[2] == Storage.Private for each in declarations):
            raise Unsplittable  # the optimiser would have removed it, had no other entry point used it
        annotations = [renumbered(each) for old in list(numbers) for each in self._annotations.get(old, ())]
        inputs = sorted(numbers[old] for old in rest[len(name) // 4 + 1 :] if old in numbers)
        widths = {(each.op, each.operands[1]) for each in declarations if each.op in (Op.TypeFloat, Op.TypeInt)}
        capabilities = [_SHADER, *(capability for type_, capability in _CAPABILITY_OF_TYPE.items() if type_ in widths)]
        if _INT64 in capabilities and any(each.op == Op.Switch for each in body):
            raise Unsplittable  # its cases may be two words wide
        instructions = [
            *(Instruction(Op.Capability, [capability]) for capability in capabilities),
            *(each for each in declarations if each.op == Op.ExtInstImport),
            Instruction(Op.MemoryModel, self._memory_model),
            Instruction(Op.EntryPoint, [model, numbers[function], *_MAIN, *inputs]),
            *sorted(annotations, key=lambda each: _ANNOTATIONS.index(Op(each.op))),
            *(each for each in declarations if each.op != Op.ExtInstImport),
            *body,
        ]
        return Module([*self._header[:3], len(numbers) + 1, 0], instructions)
