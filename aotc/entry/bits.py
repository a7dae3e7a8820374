"""Slang expressions that turn scalars into 32-bit words and back."""

from collections.abc import Callable

from aotc import slang_types as types
from aotc.formats import Storage

# `{}` may hold stray bits above the scalar's own. None of these needs a feature beyond the type itself.
_DECODE = {
    "bool": "(({} & 0xff) != 0)",
    "int8": "int8_t(asint({}))",
    "uint8": "uint8_t({})",
    "int16": "int16_t(asint({}))",
    "uint16": "uint16_t({})",
    "int32": "asint({})",
    "uint32": "{}",
    "float16": "aotc_half_from_bits({})",
    "float32": "asfloat({})",
    "int64": "bit_cast<int64_t>({})",
    "uint64": "bit_cast<uint64_t>({})",
    "float64": "bit_cast<double>({})",
}
# These leave the upper bits clear. The 64-bit ones give a uint2.
_ENCODE = {
    "bool": "select({}, 1u, 0u)",
    "int8": "(asuint(int({})) & 0xff)",
    "uint8": "uint({})",
    "int16": "(asuint(int({})) & 0xffff)",
    "uint16": "uint({})",
    "int32": "asuint({})",
    "uint32": "{}",
    "float16": "aotc_half_bits({})",
    "float32": "asuint({})",
    "int64": "bit_cast<uint2>({})",
    "uint64": "bit_cast<uint2>({})",
    "float64": "bit_cast<uint2>({})",
}


def stored_size(scalar: types.Scalar, storage: Storage | None) -> int:
    return types.SCALARS[storage.dtype][1] if storage else scalar.size


def stored_scalars(data: types.Data, storage: Storage | None) -> list[tuple[str, int, types.Scalar]]:
    """Each scalar's path, and its offset in memory."""
    return [(path, at * stored_size(each, storage) // each.size, each) for path, at, each in types.scalars_of(data)]


def decode(scalar: types.Scalar, storage: Storage | None, bits: str) -> str:
    if storage is None:
        value = _DECODE[scalar.dtype].format(bits)
        return value if scalar.slang == types.SCALARS[scalar.dtype][0] else f"(({scalar.slang}){value})"
    if storage.name == "half":
        return f"aotc_from_half({bits})"
    width = 8 * stored_size(scalar, storage)
    number = f"aotc_sign_extend({bits}, {width})" if storage.lowest else f"({bits} & {storage.highest})"
    if storage.normalised:
        return f"max(float({number}) / {storage.highest}.0, -1.0)"
    return f"{scalar.slang}({number})"


def encode(scalar: types.Scalar, storage: Storage | None, value: str) -> str:
    if storage is None:
        plain = types.SCALARS[scalar.dtype][0]
        return _ENCODE[scalar.dtype].format(value if scalar.slang == plain else f"(({plain}){value})")
    if storage.name == "half":
        return f"aotc_to_half({value})"
    mask = (1 << 8 * stored_size(scalar, storage)) - 1
    if scalar.dtype == "float32":
        scaled = f"{value} * {storage.highest}.0" if storage.normalised else value
        return f"(aotc_to_integer({scaled}, {storage.lowest}.0, {storage.highest}.0) & {mask})"
    return f"(uint(clamp({value}, {scalar.slang}({storage.lowest}), {scalar.slang}({storage.highest}))) & {mask})"


def from_words(scalar: types.Scalar, offset: int, word_at: Callable[[int], str], storage: Storage | None = None) -> str:
    """The scalar at a byte offset in word-aligned memory. `word_at` takes an aligned byte offset."""
    if scalar.size == 8:
        return decode(scalar, None, f"uint2({word_at(offset)}, {word_at(offset + 4)})")
    word = word_at(offset & ~3)
    return decode(scalar, storage, f"({word} >> {8 * (offset & 3)})" if offset & 3 else word)


def zero(scalar: types.Scalar) -> str:
    return from_words(scalar, 0, lambda _: "0u")


def load(scalar: types.Scalar, at: str, offset: int) -> str:
    """The scalar at a byte offset in a word-aligned element of a tensor."""
    if scalar.size == 8:
        return decode(scalar, None, f"aotc_pair({at}, {offset})")
    return from_words(scalar, offset, lambda word: f"aotc_word({at}, {word})")
