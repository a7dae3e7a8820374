"""Makes a read outside an image give zero.

Vulkan leaves such a read undefined without robustImageAccess. It drops such a write itself.
"""

from aotc.targets.spirv_arithmetic import Arithmetic, Value, select, vector
from aotc.targets.spirv_module import Instruction, Op

_IMAGE_QUERY = 50  # a capability
_BUFFER = 5  # the dimension of a texel buffer, which has no levels
_LOD, _CONSTANT_OFFSET, _OFFSET = 2, 8, 16  # image operands, in the order that their values follow the mask
# Their indices are those of a tensor, which has tests of its own.
_TEXTURE_TENSORS = ("aotc_texels", "aotc_image1", "aotc_image2", "aotc_image4")


def _where(condition: Value, value: Value) -> Value:
    """Zero elsewhere."""
    return select(vector([condition] * value.type.lanes), value, value.like(0))


def read_inside(arithmetic: Arithmetic, read: Instruction) -> Value | None:
    """For an ImageFetch or an ImageRead. An image has one level, so any other is outside it."""
    editor = arithmetic.editor
    type_, _, image, coordinates, *rest = read.operands
    mask, *extras = rest or [0]
    if mask & ~(_LOD | _CONSTANT_OFFSET | _OFFSET):
        return None  # the image is multisampled, and no launch can pass one
    variable = arithmetic.operand_of(image, Op.Load)
    if editor.module.names.get(variable, "").startswith(_TEXTURE_TENSORS):
        return None
    editor.require(_IMAGE_QUERY)
    at = arithmetic.value(coordinates)
    if mask & (_CONSTANT_OFFSET | _OFFSET):
        at += arithmetic.value(extras[-1])
    first_level = editor.uint(0)
    if read.op == Op.ImageFetch and editor.module.types[editor.type_of(image)].operands[2] != _BUFFER:
        size = arithmetic.emit(Op.ImageQuerySizeLod, at.type, image, first_level)
    else:
        size = arithmetic.emit(Op.ImageQuerySize, at.type, image)
    is_inside = at.test(Op.ULessThan, size)
    if at.type.lanes > 1:
        is_inside = is_inside.apply(Op.All, to=is_inside.type.scalar)
    if mask & _LOD and arithmetic.numbers(extras[0]) != [0]:
        is_inside &= arithmetic.value(extras[0]).equals(0)
    level = [_LOD, first_level] if mask & _LOD else []
    return _where(is_inside, arithmetic.emit(read.op, arithmetic.numeric(type_), image, _where(is_inside, at), *level))
