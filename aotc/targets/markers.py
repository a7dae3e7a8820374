"""Faults that only show once generics are resolved, where Slang has no way to assert.

The generated code touches a marker there. One that is still in the compiled code was reachable.
"""

from aotc.diagnostics import Refusal

PREFIX = "aotc_marker_"
TEXEL_BUFFERS = "aotc_texel_buffers"  # the link-time constant that answers NeedsTexelBuffers

_REFUSALS = {
    "unknown_element": (
        "it uses a tensor whose element type is not that of any argument; "
        "take every tensor as an argument, and leave `column_major` off its elements"
    ),
    "wide_exchange": "exchange and compare_exchange are atomic only on one scalar; make the element a scalar",
}
_ELEMENT_STORE = "element_store"
NAMES = (*_REFUSALS, _ELEMENT_STORE)


class NeedsTexelBuffers(Exception):
    """The kernel writes single elements of a texture tensor, which a Vulkan image cannot do safely."""


def check(code_mentions: set[str]) -> None:
    for name, reason in _REFUSALS.items():
        if PREFIX + name in code_mentions:
            raise Refusal(reason)
    if PREFIX + _ELEMENT_STORE in code_mentions:
        raise NeedsTexelBuffers


def refuse_global(name: str) -> Refusal:
    return Refusal(
        f"it uses the global {name}, which no launch can set; make it a parameter or `static const`, "
        "or give the function [numthreads]"
    )
