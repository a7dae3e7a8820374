"""Slang expressions that turn scalars into 32-bit words and back, through the functions of scalars.slangh."""

from collections.abc import Callable, Iterable

from aotc import slang_types as types
from aotc.formats import Storage


def stored_size(scalar: types.Scalar, storage: Storage | None) -> int:
    return types.SCALARS[storage.dtype][1] if storage else scalar.size


def stored_scalars(data: types.Data, storage: Storage | None) -> list[tuple[str, int, types.Scalar]]:
    """Each scalar's path, and its offset in memory."""
    return [(path, at * stored_size(each, storage) // each.size, each) for path, at, each in types.scalars_of(data)]


def _narrow_call(verb: str, scalar: types.Scalar, storage: Storage, given: str) -> str:
    kind = "fraction" if storage.normalised else scalar.dtype
    return f"aotc_{verb}_{kind}({given}, {stored_size(scalar, storage)}u, {str(storage.lowest < 0).lower()})"


def decode(scalar: types.Scalar, storage: Storage | None, bits: str) -> str:
    """`bits` may have stray ones above the scalar's own. It is two words for a 64-bit scalar."""
    if storage is None:
        value = f"aotc_decode_{scalar.dtype}({bits})"
        return f"aotc_bit_cast<{scalar.slang}>({value})" if scalar.is_enum else value
    return f"aotc_from_half({bits})" if storage.name == "half" else _narrow_call("widen", scalar, storage, bits)


def encode(scalar: types.Scalar, storage: Storage | None, value: str) -> str:
    if storage is None:
        number = f"aotc_bit_cast<{types.alias_of(scalar.dtype)}>({value})" if scalar.is_enum else value
        return f"aotc_encode_{scalar.dtype}({number})"
    return f"aotc_to_half({value})" if storage.name == "half" else _narrow_call("narrow", scalar, storage, value)


def joined(parts: Iterable[tuple[int, str]]) -> str:
    """One word, from bits and the bytes at which they start."""
    word = "0u"
    for byte, bits in parts:
        word = bits if (word, byte) == ("0u", 0) else f"aotc_insert({word}, {bits}, {byte}u)"
    return word


def from_words(scalar: types.Scalar, offset: int, word_at: Callable[[int], str], storage: Storage | None = None) -> str:
    """The scalar at a byte offset in word-aligned memory. `word_at` takes an aligned byte offset."""
    if scalar.size == 8:
        return decode(scalar, None, f"aotc_two_words({word_at(offset)}, {word_at(offset + 4)})")
    word = word_at(offset & ~3)
    return decode(scalar, storage, f"aotc_extract({word}, {offset & 3}u)" if offset & 3 else word)


def zero(scalar: types.Scalar) -> str:
    return from_words(scalar, 0, lambda _: "0u")


def load(scalar: types.Scalar, at: str, offset: int) -> str:
    """The scalar at a byte offset in a word-aligned element of a tensor."""
    if scalar.size == 8:
        return decode(scalar, None, f"aotc_pair({at}, {offset}u)")
    return from_words(scalar, offset, lambda word: f"aotc_word({at}, {word}u)")
