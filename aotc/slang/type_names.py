"""Slang's built-in types by name. A vector or matrix is its scalar and its sizes, with N for an unknown size."""

import re
from contextlib import suppress
from functools import cache

BYTE_BUFFER = "ByteAddressBuffer"
FLOATS = ("half", "float", "double")
INTEGERS = ("int8_t", "uint8_t", "int16_t", "uint16_t", "int", "uint", "int64_t", "uint64_t")

_RANKS = ("bool", *INTEGERS, *FLOATS)
_ALIASES = {"float16_t": "half", "float32_t": "float", "float64_t": "double", "int32_t": "int", "uint32_t": "uint"}
_NUMERIC = re.compile(rf"({'|'.join([*_RANKS, *_ALIASES])})([1-4N](?:x[1-4N])?)?")


@cache
def builtin_type(name: str) -> str:
    """One spelling for each type; empty for any other name."""
    if name in (BYTE_BUFFER, f"RW{BYTE_BUFFER}"):
        return BYTE_BUFFER
    found = _NUMERIC.fullmatch(name)
    return _ALIASES.get(found[1], found[1]) + (found[2] or "") if found else ""


@cache
def scalar_of(type_: str) -> str:
    found = _NUMERIC.fullmatch(type_)
    return found[1] if found else ""


def common_type(*types: str) -> str:
    """That of arithmetic on them. A type that is not known is taken to change nothing but the shape."""
    scalars = [scalar_of(each) for each in types]
    if not any(scalars) or any(type_ and not scalar for type_, scalar in zip(types, scalars)):
        return ""
    shapes = [type_.removeprefix(scalar) if type_ else "N" for type_, scalar in zip(types, scalars)]
    return max(filter(None, scalars), key=_RANKS.index) + max(shapes)


def float_literal(text: str) -> tuple[float, str] | None:
    """Its value and its suffix in small letters; None for an integer."""
    text = text.lower()
    if found := re.fullmatch(r"(0x[\da-f.]+p[-+]?\d+)(\w*)", text):
        with suppress(OverflowError, ValueError):  # which Slang reports
            return float.fromhex(found[1]), found[2]
    found = re.fullmatch(r"((?:\d+\.\d*|\.\d+|\d+(?=e))(?:e[-+]?\d+)?)(#inf)?([a-z]*)", text)
    return (float("inf" if found[2] else found[1]), found[3]) if found else None


def literal_of(text: str) -> tuple[float, str] | None:
    """The value and the type of a number."""
    if number := float_literal(text):
        return number[0], "half" if "h" in number[1] else "double" if "l" in number[1] else "float"
    found = re.fullmatch(r"(0x[\da-f]+|0b[01]+|\d+)([ul]*)", text.lower())
    if not found:
        return None
    value = int(found[1], 10 if found[1].isdigit() else 0)
    is_wide = "ll" in found[2] or value >= 1 << 32
    is_unsigned = "u" in found[2] or value >= 1 << 63
    return value, "u" * is_unsigned + ("int64_t" if is_wide else "int")
