"""Slang hangs or crashes on the gradient of a stored loop that reaches a tensor through one of SlangPy's interfaces.

Each of those has one implementation here, so a source that adds none of its own means the same with that in its place.
"""

import re

from aotc.slang.text import Edit

_INTERFACE = r"I(?=(?:R?W)?DiffTensor\s*<)"
_IMPLEMENTATION = re.compile(rf"\b(?:struct|interface|extension)\b(?:[^{{}};<:]|<[^{{}};]*?>)*:[^{{}};]*\b{_INTERFACE}")
# After these it constrains a generic parameter.
_USE = re.compile(rf"([:&]\s*)?\b{_INTERFACE}")


def concrete_tensor_edits(code: str) -> list[Edit]:
    if _IMPLEMENTATION.search(code):
        return []
    return [(found.start(), found.end(), "") for found in _USE.finditer(code) if not found[1]]
