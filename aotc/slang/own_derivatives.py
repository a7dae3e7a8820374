"""Leads the built-ins and divisions of a preprocessed source to importable/aotc_derivatives.slang."""

from collections.abc import Collection
from dataclasses import replace
from itertools import accumulate

from aotc.slang.expressions import Node, parse
from aotc.slang.jobs import TokenKey
from aotc.slang.statements import BEFORE_OPERAND
from aotc.slang.tokens import Token, with_texts
from aotc.slang.type_names import INTEGERS, scalar_of

# The module has a namespace for each.
NAMES = frozenset(
    """abs acos acosh asin asinh atan2 atanh ceil clamp copysign cosh cospi degrees distance divide exp exp10 exp2 fabs
    fdim floor fmax fmin fmod fract ldexp length lerp lit log log10 log2 max max3 median3 min min3 normalize pow powr
    radians rcp refract rint round rsqrt saturate sinh sinpi smoothstep sqrt step tanpi trunc""".split()
)


def with_own_built_ins(tokens: list[Token]) -> list[Token]:
    if not tokens:
        return tokens
    words = [token.text for token in tokens] + [""]
    # A function that its rank put ahead of Slang's must stay ahead of the module's, whose rank is 1.
    ranks = [at + 2 for at, word in enumerate(words[:-2]) if word == "OverloadRank" and words[at + 2].isdigit()]
    texts = {at: str(int(words[at]) + 1) for at in ranks if int(words[at]) > 0}
    called = sorted({word for at, word in enumerate(words) if word in NAMES and _is_called(words, at)})
    imports = ["import aotc_derivatives;", *(f"using namespace aotc_own_{name};" for name in called)]
    return [*with_texts(tokens, texts), *(replace(tokens[-1], text=text) for text in imports)]


def _is_called(words: list[str], at: int) -> bool:
    """A global variable would be ambiguous with the module's function. Where a name is called, none is in sight."""
    before, after = words[at - 1], words[at + 1]
    if before in (".", "::") or (before.isidentifier() and before not in BEFORE_OPERAND):
        return False
    has_generic_arguments = after == "<" and "> (" in " ".join(words[at : at + 12])
    return after == "(" or has_generic_arguments or (before == "(" and words[at - 2].endswith("_diff"))


def with_own_divisions(
    tokens: list[Token], operators: Collection[TokenKey], chain_breaks: Collection[TokenKey]
) -> list[Token]:
    """`a / b` becomes `operator/(a, b)`, for which Slang does look for overloads. The same goes for `%`."""
    if not any(token.key in operators for token in tokens):
        return tokens
    words = ["0" if '"' in token.text else token.text for token in tokens]
    starts = list(accumulate((len(word) + 1 for word in words), initial=0))
    starting_at, ending_at = (
        {start: at for at, start in enumerate(starts)},
        {end - 1: at - 1 for at, end in enumerate(starts)},
    )
    parsed, texts = parse(" ".join(words), {}), dict[int, str]()
    # `(T) - a / b` is misread where T is not known to be a type.
    doubtful = {ending_at.get(node.end) for node in parsed.nodes if _may_be_cast(node)}
    for node in parsed.nodes:  # inner ones first
        if node.kind != "binary" or node.text not in ("/", "%") or node in parsed.in_static_consts or _needs_none(node):
            continue
        first, left_end, last = starting_at.get(node.start), ending_at.get(node.parts[0].end), ending_at.get(node.end)
        if first is None or left_end is None or last is None or tokens[left_end + 1].key not in operators:
            continue
        before = first - 1 - (words[first - 1] in ("-", "+"))
        is_cut_short = words[last + 1].isidentifier() or words[last + 1][0].isdigit() or words[last + 1] in ("-", "+")
        if before in doubtful or (last in doubtful and is_cut_short):
            continue
        before_it, after_it = ("aotc_apart (", ")") if tokens[left_end + 1].key in chain_breaks else ("", "")
        texts[first] = f"{before_it} operator {node.text} ( {texts.get(first, words[first])}"
        texts[left_end + 1] = ","
        texts[last] = f"{texts.get(last, tokens[last].text)} ) {after_it}"
    return with_texts(tokens, texts)


def _needs_none(division: Node) -> bool:
    """A constant divisor has no gradient, and Slang's derivative is right along the dividend."""
    divisor = division.parts[1]
    is_constant = divisor.kind == "literal" or scalar_of(divisor.type) in INTEGERS
    return (division.text == "/" and is_constant) or all(scalar_of(each.type) in INTEGERS for each in division.parts)


def _may_be_cast(node: Node) -> bool:
    if node.kind != "group" or len(node.parts) != 1 or (name := node.parts[0]).kind != "name":
        return False
    return not name.symbol or (name.symbol.kind != "variable" and not scalar_of(name.type))
