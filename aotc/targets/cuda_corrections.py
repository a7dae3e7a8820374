"""Corrects what Slang emits for CUDA, where a macro in cuda_corrections.cuh cannot."""

import re

# Slang asks the handle for its size in a way that is not defined for a surface.
_SIZE_QUERY = re.compile(r'\{uint32_t ([\w, ]+); asm\("txq\.width[^"]*" :[^:]*: "l"\((.*?)\)\); \*')
# And it scales a surface's x by what it takes for the texel's size. No other factor is a bare number.
_SURFACE_SCALE = re.compile(r" \* \d+(?=, (\(\(|SLANG_CUDA_BOUNDARY_MODE))")


def correct(emitted: str) -> str:
    return _SURFACE_SCALE.sub("", _SIZE_QUERY.sub(r"{uint32_t \1; aotc_sides(\2, \1); *", emitted))
