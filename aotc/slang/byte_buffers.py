"""Edits that make byte buffers move anything but a scalar, or a vector of two or four, one scalar at a time.

Where Slang knows an offset to be a multiple of a vector's or an array's size, it moves that whole, in the target's own
layout. So on Vulkan it finds a float3 at 16 bytes for every 12. Here it is kept from knowing.
"""

import re

from aotc.slang.expressions import Node, Parsed
from aotc.slang.text import Edit
from aotc.slang.type_names import BYTE_BUFFER, scalar_of

_ACCESS = re.compile(r"(Load|Store)(3?)(Aligned)?")


def _is_laid_out_alike(type_: str) -> bool:
    scalar = scalar_of(type_)
    return scalar not in ("", "bool") and type_.removeprefix(scalar) in ("", "2", "4")


def _access_edits(call: Node) -> list[Edit]:
    method, *arguments = call.parts
    found = _ACCESS.fullmatch(method.text) if method.kind == "member" else None
    if not found:
        return []
    verb, three, aligned = found.groups("")
    needed, owner = 1 if verb == "Load" else 2, method.parts[0].type
    # An owner of unknown type, such as a macro's parameter, may be anything that has such a method.
    is_likely = not owner and (three or aligned or len(arguments) == needed)
    if len(arguments) < needed or not (owner == BYTE_BUFFER or is_likely):
        return []
    if not three and _is_laid_out_alike(method.generic or ("uint" if verb == "Load" else arguments[1].type)):
        return []
    edits = [(arguments[0].start, arguments[0].start, "aotc_opaque("), (arguments[0].end, arguments[0].end, ")")]
    if arguments[needed:]:  # an alignment of 0 promises nothing
        edits += [(arguments[-1].start, arguments[-1].start, "0 * ("), (arguments[-1].end, arguments[-1].end, ")")]
    elif aligned:
        edits.append((method.text_end - len(aligned), method.text_end, ""))
    return edits


def byte_buffer_edits(parsed: Parsed) -> list[Edit]:
    return [edit for node in parsed.nodes if node.kind == "call" for edit in _access_edits(node)]
