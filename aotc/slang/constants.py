"""Edits that make a constant give what the same value gives at run time. They call importable/aotc_folding.slang.

Slang folds constants before it emits anything, so these faults cannot be corrected in its output:

- It compares a uint64_t, and converts it to a float, as if it were signed.
- It converts a float to an integer without saturating.
- Its optimiser can take NaN for the least or the greatest of two floats.
- It rounds a literal without a suffix to float, even where a double is wanted.
- It writes a double into CUDA source with 17 decimals, which for a small one are not all its digits.
"""

import math
import struct
from collections.abc import Iterator, Mapping

from aotc.slang.expressions import GENERIC_FUNCTIONS, Node, Parsed, Symbol, parse
from aotc.slang.jobs import Target
from aotc.slang.text import Edit, apply_edits
from aotc.slang.type_names import FLOATS, INTEGERS, common_type, float_literal, scalar_of

_ORDERINGS = ("<", ">", "<=", ">=")
_ARITHMETIC = ("+", "-", "*", "/", "%")
_CHOICES = ("min", "max", "fmin", "fmax", "clamp", "saturate")
_ALSO_FOR_DOUBLES = ("abs", "clamp", "max", "min", "rcp", "rsqrt", "sqrt")  # on Vulkan


def _conversions(parsed: Parsed, symbols: Mapping[str, Symbol]) -> Iterator[tuple[Node, str]]:
    """Each value with the type that it is converted to, which is empty where that is not known."""

    def into(value: Node, type_: str, is_array: bool = False) -> Iterator[tuple[Node, str]]:
        if value.kind != "list":
            yield value, type_
        elif is_array:
            for part in value.parts:
                yield from into(part, type_)
        else:
            yield from into_parts(value.parts, type_)

    def into_parts(values: list[Node], type_: str) -> Iterator[tuple[Node, str]]:
        members = symbols[type_].members if type_ in symbols else ()
        fields = [member.type for _, member in members if member.kind == "variable"]
        for at, value in enumerate(values):
            yield from into(value, fields[at] if at < len(fields) else type_)

    for value, type_ in parsed.returned:
        yield from into(value, type_)
    for node in parsed.nodes:
        if node.kind in ("assign", "declaration"):
            target, value = node.parts
            type_ = node.type if node.text == "=" else common_type(node.type, value.type)
            yield from into(value, type_, is_array=target.kind == "index")
        elif node.kind == "cast":
            yield from into_parts(node.parts, node.type)
        elif node.kind == "choice" or (node.kind == "binary" and node.text in (*_ARITHMETIC, *_ORDERINGS, "==", "!=")):
            left, right = node.parts[-2:]
            for value, other in ((left, right), (right, left)):
                yield value, common_type(value.type, other.type) if other.type else ""
        elif node.kind == "call":
            callee, *arguments = node.parts
            wanted = [each.type for _, each in callee.symbol.members] if callee.symbol else []
            if not callee.symbol and node.text in GENERIC_FUNCTIONS:
                wanted = [node.type] * len(arguments)
            elif not callee.symbol and callee.kind == "member" and node.text == "store":
                wanted = [""] * (len(arguments) - 1) + [callee.parts[0].type]
            for at, value in enumerate(arguments):
                type_ = wanted[at] if at < len(wanted) else ""
                if scalar_of(type_) or not _may_be_written(value):
                    yield from into(value, type_)


def _may_be_written(argument: Node) -> bool:
    if argument.kind == "name":
        return not argument.symbol or argument.symbol.kind not in ("const", "macro")
    return argument.kind in ("member", "index", "group") and any(map(_may_be_written, argument.parts[:1]))


def _terms(*expressions: Node) -> set[Node]:
    """They and those of their parts that are computed in their type."""
    found, pending = set(), list(expressions)
    while pending:
        if (node := pending.pop()) in found:
            continue
        found.add(node)
        if node.kind in ("group", "prefix", "choice") or (node.kind == "binary" and node.text in _ARITHMETIC):
            pending += node.parts[-2:]
        elif node.kind == "call" and node.text in _ALSO_FOR_DOUBLES and not node.parts[0].symbol:
            pending += node.parts[1:]
    return found


def _has_double_term(node: Node) -> bool:
    """Once literals without a suffix are doubles."""
    return any(
        each.type == "double" or (each.kind == "literal" and each.type == "float" and each.text[-1] not in "fF")
        for each in _terms(node)
    )


def _elements(values: list[Node]) -> Iterator[Node]:
    for value in values:
        yield from _elements(value.parts) if value.kind == "list" else [value]


def _is_near_or_beyond_ends(number: float, integer: str) -> bool:
    """Slang converts by way of int64_t. The number may yet be rounded to a float."""
    is_signed = not integer.startswith("u")
    limit = 2 ** min((8 << INTEGERS.index(integer) // 2) - is_signed, 63)
    return not -limit * is_signed - 1 < number * (1 + 2**-20) < limit


class _Edits:
    def __init__(self, parsed: Parsed, symbols: Mapping[str, Symbol], target: Target) -> None:
        self._parsed, self._symbols, self._target = parsed, symbols, target
        self._wrapped: dict[Node, str] = {}
        self._replaced: dict[Node, str] = {}

    def find(self, doubles: list[Node]) -> list[Edit]:
        """`doubles` are expressions that are known to be wanted as doubles."""
        for value, wanted in _conversions(self._parsed, self._symbols):
            if scalar_of(wanted) == "double":
                doubles.append(value)
            if scalar_of(wanted) not in (*INTEGERS, "bool"):
                self._keep_unsigned(value)
        for node in self._parsed.nodes:
            scalar = scalar_of(node.type)
            if node.kind == "binary" and node.text in _ORDERINGS:
                self._order(node)
            elif node.kind in ("cast", "declaration") and scalar in INTEGERS:
                for value in _elements(node.parts[node.kind == "declaration" :]):
                    self._saturate(value, scalar)
            elif node.kind in ("literal", "binary") and scalar == "double":
                doubles.append(node)
            elif node.kind == "call" and node.text in _CHOICES and not node.parts[0].symbol:
                self._pass_over_nan(*node.parts)
            elif scalar == "double":
                self._keep_digits(node)
        for term in _terms(*doubles):
            self._widen(term)
        return self._in_order()

    def _keep_unsigned(self, value: Node) -> None:
        if scalar_of(value.type) != "uint64_t" or (
            value.kind == "name" and value.symbol and value.symbol.kind == "type"
        ):
            return
        # What is small must still fold where a loop is to be unrolled.
        is_settled = not value.known.may_change or value in self._parsed.in_loop_headers
        if not (is_settled and value.known and all(0 <= each < 2**62 for each in value.known.numbers)):
            self._wrapped[value] = "aotc_unfolded("

    def _order(self, comparison: Node) -> None:
        for operand in comparison.parts:
            self._keep_unsigned(operand)
        texts = [self._parsed.code[each.start : each.end] for each in comparison.parts]
        if (
            comparison in self._parsed.in_static_consts
            and any(each in self._wrapped for each in comparison.parts)
            and all(each.type in INTEGERS for each in comparison.parts)
            and "?" not in "".join(texts)
        ):
            # Slang cannot emit `?:` there unless it folds. With the last bit apart, the rest compares alike either way.
            left, right = (f"uint64_t({' '.join(text.split())})" for text in texts)
            high, low = "({} >> 1ull & 0x7FFFFFFFFFFFFFFFull)", "({} & 1ull)"
            by_high, by_low = (f"{part.format(left)} {comparison.text} {part.format(right)}" for part in (high, low))
            lines = "\n" * self._parsed.code.count("\n", comparison.start, comparison.end)
            self._replaced[comparison] = f"({high.format(left)} == {high.format(right)} ? {by_low} : {by_high}){lines}"

    def _saturate(self, value: Node, integer: str) -> None:
        if scalar_of(value.type) in FLOATS and any(
            _is_near_or_beyond_ends(each, integer) for each in value.known.numbers
        ):
            self._wrapped[value] = f"aotc_saturated<{integer}>("

    def _pass_over_nan(self, callee: Node, *arguments: Node) -> None:
        has_nan = any(number != number for each in arguments for number in each.known.numbers)
        if has_nan and callee.kind == "name" and all(each.type in (*FLOATS, "int") for each in arguments):
            self._replaced[callee] = f"aotc_{callee.text.removeprefix('f')}"

    def _keep_digits(self, node: Node) -> None:
        """Of a double that Slang would compute itself."""
        if node.kind == "call" and node.text == "getPi" and node.parts[0].kind == "member":
            self._replaced[node] = f"{math.pi!r}L"
        elif node.kind == "call" and node.text == "exp2":
            callee, argument = node.parts[0], node.parts[-1]
            if callee.kind == "name" and not callee.symbol and argument.known and argument.type == "double":
                self._replaced[callee] = "aotc_exp2"

    def _widen(self, node: Node) -> None:
        if node.kind == "binary" and node.text == "/":
            if self._target == "ptx" and node.known and node.type in FLOATS and _has_double_term(node):
                self._wrapped.setdefault(node.parts[1], f"({_opaque(1)} * ")
        elif node.kind == "name" and node.symbol and node.symbol.text:
            # Other uses of the macro may want a float, so this one gets its text.
            text = node.symbol.text
            symbols = {name: each for name, each in self._symbols.items() if name != node.text}
            parsed = parse(text, symbols)
            if edits := _Edits(parsed, symbols, self._target).find(parsed.nodes[-1:]):
                self._replaced[node] = apply_edits(text, edits)
        elif node.kind == "literal" and (number := float_literal(node.text)) and (not number[1] or "l" in number[1]):
            # A multiple of 1/256 has few decimals, and so has a product of two.
            if self._target == "ptx" and number[0] < 2**53 and number[0] * 256 % 1:
                self._replaced[node] = _opaque(number[0])
            elif not number[1]:
                self._replaced[node] = f"{node.text}L"

    def _in_order(self) -> list[Edit]:
        """Where edits meet, brackets close, then the outer call opens, and then text is replaced."""
        gone = {part for node in self._replaced for part in _inside(node)}
        wrapped = [node for node in reversed(self._parsed.nodes) if node in self._wrapped and node not in gone]
        return [
            *((node.end, node.end, ")") for node in wrapped),
            *((node.start, node.start, self._wrapped[node]) for node in wrapped),
            *((node.start, node.end, text) for node, text in self._replaced.items() if node not in gone),
        ]


def _inside(node: Node) -> Iterator[Node]:
    for part in node.parts:
        yield part
        yield from _inside(part)


def _opaque(number: float) -> str:
    return f"aotc_double(0x{struct.pack('>d', number).hex()}ull)"


def constant_edits(parsed: Parsed, symbols: Mapping[str, Symbol], target: Target) -> list[Edit]:
    return _Edits(parsed, symbols, target).find([])
