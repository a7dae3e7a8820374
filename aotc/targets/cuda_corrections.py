"""Corrects what Slang emits for CUDA, where a macro in cuda_corrections.cuh cannot."""

import math
import re
import struct

from aotc.targets.cuda_operators import correct_operators

# Slang asks the handle for its size in a way that is not defined for a surface.
_SIZE_QUERY = re.compile(r'\{uint32_t ([\w, ]+); asm\("txq\.width[^"]*" :[^:]*: "l"\((.*?)\)\); \*')
# And it scales a surface's x by what it takes for the texel's size. No other factor is a bare number.
_SURFACE_SCALE = re.compile(r" \* \d+(?=, (\(\(|SLANG_CUDA_BOUNDARY_MODE))")
# Slang's ldexp multiplies by a power of two, which can overflow where the product would not.
_WHOLE_LDEXP = re.compile(
    r"(\bldexp_\d+\(\w+ +(x_\d+), u?(?:char|short|int|longlong)\d? +(exp_\d+)\)\s*\{)[^}]*return ldexp_\d+\(\2, [^}]*"
)
# aotc/slang/constants.py hides a double from Slang in this form, as Slang would not print all its digits.
_DOUBLE_BITS = re.compile(r"aotc_double\(\((\d+)ULL\)\)")
# Slang stores to several lanes of an element through a swizzle, which CUDA lacks. A field's name ends in a number.
_LANES_STORE = re.compile(r"^( *)(\w+)\.([xyzw]{2,4}) = (.*);$", re.MULTILINE)
_CONSTANTS = {
    # Slang has these two doubles only to a float's digits.
    re.compile(r"(\bdouble_getPi_\d+\(\)[^;]*return )3\.14159274101257324"): repr(math.pi),
    re.compile(r"(\bexp10_\d+\(double[^;]*)2\.30258512496948242"): repr(math.log(10)),
    # In C++ this negates a number that is too large to be signed.
    re.compile(r"()-9223372036854775808LL"): "(-9223372036854775807LL - 1)",
}


def _by_lanes(store: re.Match[str]) -> str:
    stores = (f"{store[2]}.{lane} = aotc_lanes.{source};" for lane, source in zip(store[3], "xyzw"))
    return f"{store[1]}{{ const auto aotc_lanes = {store[4]}; {' '.join(stores)} }}"


def correct(emitted: str) -> str:
    source = _SURFACE_SCALE.sub("", _SIZE_QUERY.sub(r"{uint32_t \1; aotc_sides(\2, \1); *", emitted))
    source = _WHOLE_LDEXP.sub(r"\1\n    return aotc_ldexp(\2, \3);\n", source)
    source = _LANES_STORE.sub(_by_lanes, source)
    # f32tof16 gives a uint, and Slang's form of it a ushort.
    source = source.replace("__half_as_ushort(__float2half(", "aotc_narrow((")
    for pattern, value in _CONSTANTS.items():
        source = pattern.sub(rf"\g<1>{value}", source)
    source = _DOUBLE_BITS.sub(lambda bits: struct.unpack(">d", int(bits[1]).to_bytes(8))[0].hex(), source)
    return correct_operators(source)
