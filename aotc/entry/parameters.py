"""The parameter block: where each argument lies in it. The runtime's parameters.cpp fills it."""

from dataclasses import dataclass

from aotc import manifest
from aotc import slang_types as types
from aotc.plan.model import Leaf, VariantPlan
from aotc.slang.jobs import Natives, Target

MAX_PUSHED_BYTES = 128  # every Vulkan device allows this much in push constants
# A Vulkan uniform buffer on any device, and CUDA's kernel parameters.
MAX_BYTES: dict[Target, int] = {"spirv": 16384, "ptx": 4096}
MAX_UNIFORM_BUFFERS = 8
IMAGE_WORDS: dict[Target, int] = {"spirv": 0, "ptx": 6}  # the handle, three sides and the format
SCATTERED = 0xFFFFFFFF  # the offset of an argument that is placed by moves, or takes no room

# A map kernel's one axis is followed by its count of elements and a thread's steps,
# then a size and a magic number for all but its last loop.
MAP_LOOPS = 4
MAP_HEADER = 8
_BLOCK_ALIGNMENT: dict[Target, int] = {"spirv": 256, "ptx": 16}


@dataclass(frozen=True)
class Words:
    """Slang expressions that read the block. A tensor is its address, its strides and its shape."""

    target: Target

    @property
    def address_bytes(self) -> int:
        return 8 if self.target == "ptx" else 4

    @staticmethod
    def word(offset: int) -> str:
        return f"aotc_p.aotc_{offset}"

    def address(self, offset: int) -> str:
        return f"aotc_wide({self.word(offset)}, {self.word(offset + 4)})" if self.target == "ptx" else self.word(offset)

    def stride(self, tensor: int, dimension: int) -> str:
        at = tensor + self.address_bytes * (1 + dimension)
        return f"aotc_stride({self.word(at)}, {self.word(at + 4)})" if self.target == "ptx" else self.word(at)

    def shape_offsets(self, leaf: Leaf) -> list[int]:
        """From the start of a tensor that is not mapped."""
        assert isinstance(leaf.type, types.Tensor)
        rank = leaf.type.rank
        if leaf.type.in_texture:
            return [4 * IMAGE_WORDS[self.target] + 8 + 8 * d for d in range(rank)]
        return [self.address_bytes * (1 + rank) + 4 * d for d in range(rank)]

    def size(self, leaf: Leaf) -> int:
        """In bytes. A rank that is not fixed comes after the shape, and a gradient's mode last."""
        type_ = leaf.type
        if isinstance(type_, types.Texture):
            return 4 * IMAGE_WORDS[self.target]
        if isinstance(type_, types.Buffer):
            return 16 if self.target == "ptx" else 0
        if not isinstance(type_, types.Tensor):
            return types.round_up(types.as_data(type_).size, 4)
        if type_.in_texture:
            return 4 * (IMAGE_WORDS[self.target] + 2 + 2 * type_.rank)
        strides, sizes = (MAP_LOOPS, 0) if leaf.mapped else (type_.rank, type_.rank + type_.any_rank)
        return self.address_bytes * (1 + strides) + 4 * (sizes + bool(leaf.primal))


@dataclass(frozen=True)
class ParameterBlock:
    offsets: tuple[int, ...]  # bytes, by argument
    own_size: int  # of the part that the generated entry point reads
    size: int
    native_offsets: tuple[int, ...]  # of an existing entry point's blocks, which follow that part
    moves: tuple[manifest.Move, ...]


def _moves(argument: int, leaf: Leaf, places: list[int]) -> list[manifest.Move]:
    runs: list[list[int]] = []
    for (_, source, scalar), target in zip(types.scalars_of(leaf.type), places, strict=True):
        if runs and (runs[-1][0] + runs[-1][2], runs[-1][1] + runs[-1][2]) == (source, target):
            runs[-1][2] += scalar.size
        else:
            runs.append([source, target, scalar.size])
    return [manifest.Move(argument=argument, source=source, target=target, size=size) for source, target, size in runs]


def parameter_block(plan: VariantPlan, target: Target) -> ParameterBlock:
    natives, words = plan.signature.natives.get(target, Natives()), Words(target)
    # The first group and the thread count of each axis come first.
    offsets, end = [], MAP_HEADER + 8 * MAP_LOOPS if plan.launch == "map" else 8 * len(plan.sizes)
    for leaf in plan.arguments:
        # On SPIR-V the place for reports is a descriptor alone.
        is_unused = leaf.is_group_count or (leaf.need == "faults" and (target == "spirv" or not plan.reports_on_cuda))
        is_elsewhere = is_unused or leaf.source_path in natives.places
        offsets.append(SCATTERED if is_unused or (is_elsewhere and types.is_data(leaf.type)) else end)
        end += 0 if is_elsewhere else words.size(leaf)
    own_size, starts, moves = end, [], []
    for block in natives.blocks:
        starts.append(types.round_up(end, _BLOCK_ALIGNMENT[target]))
        end = starts[-1] + types.round_up(block.size, 4)
    for index, leaf in enumerate(plan.arguments):
        if place := natives.places.get(leaf.source_path):
            places = [starts[place.block] + offset for offset in place.offsets]
            if types.is_data(leaf.type):
                moves += _moves(index, leaf, places)
            elif target == "ptx":
                offsets[index] = places[0]
    return ParameterBlock(tuple(offsets), own_size, end, tuple(starts), tuple(moves))
