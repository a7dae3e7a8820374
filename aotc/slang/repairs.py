"""Makes the repairs that aotc.autodiff asks for, in a preprocessed source. They call importable/aotc_repairs.slang."""

from aotc.slang.jobs import Repairs
from aotc.slang.loops import edit_loops
from aotc.slang.statements import Statements
from aotc.slang.tokens import Token, with_texts


def repair(repairs: Repairs, tokens: list[Token]) -> list[Token] | None:
    partners, texts = Statements(tokens).partners, dict[int, str]()
    places = {token.key: at for at, token in enumerate(tokens)}

    def append(at: int, text: str) -> None:
        texts[at] = f"{texts.get(at, tokens[at].text)} {text}"

    for at in (places[key] for key in repairs.subscripts if key in places):
        texts |= {at: ". aotc_at ( int (", partners[at]: ") )"}
    for at in (places[key] for key in repairs.no_diff_calls if key in places):
        if last := _end_of_call(tokens, at, partners):
            texts[at] = "aotc_detach ( no_diff"
            append(last, ")")
    for key, name in repairs.no_diff_parameters:
        if key in places and (body := _body_that_may_set(tokens, places[key], name)):
            append(body, f"{name} = detach ( {name} ) ;")
    edited = edit_loops(with_texts(tokens, texts), dict(repairs.loops))
    return edited if edited != tokens else None


def _body_that_may_set(tokens: list[Token], function: int, parameter: str) -> int | None:
    """The opening brace after a function's name, unless that parameter is const."""
    is_const = False
    for at in range(function + 1, len(tokens)):
        word = tokens[at].text
        if word == "{" or (word == parameter and is_const):
            return at if word == "{" else None
        is_const = word == "const" or (is_const and word != ",")
    return None


def _end_of_call(tokens: list[Token], at: int, partners: dict[int, int]) -> int | None:
    """The last token of what follows a `no_diff`, unless that is a declaration or a whole statement."""
    last = at
    while last + 2 < len(tokens):
        word = tokens[last + 1].text
        if word in ("(", "["):
            last = partners[last + 1]
        elif word in (".", "::", "->"):
            last += 2
        elif (
            word == "<" and tokens[last].text.isidentifier() and (closer := _end_of_generic_arguments(tokens, last + 1))
        ):
            last = closer
        elif word.isidentifier() and last == at:
            last += 1
        else:
            break
    following = tokens[last + 1].text
    is_statement = (
        following == ";"
        and tokens[at - 1].text in (";", "{", "}", ")", ":", "else")
        and not _is_in_expression(tokens, at)
    )
    is_value = tokens[last].text in (")", "]") and not following.isidentifier() and following != "{"
    return last if is_value and not is_statement else None


def _is_in_expression(tokens: list[Token], at: int) -> bool:
    """Tells what follows a cast, or the colon of a choice, from the start of a statement."""
    while tokens[at].text not in (";", "{", "}"):
        if (
            tokens[at].text in ("?", "return")
            or (tokens[at].text.endswith("=") and tokens[at].text[0] not in "=!<>")
            or tokens[at].text == "="
        ):
            return True
        at -= 1
    return False


def _end_of_generic_arguments(tokens: list[Token], at: int) -> int | None:
    depth = 0
    for last in range(at, len(tokens) - 1):
        word = tokens[last].text
        depth += {"<": 1, ">": -1, ">>": -2}.get(word, 0)
        if depth <= 0 or word == ";":
            return last if depth == 0 and tokens[last + 1].text in ("(", ".", "::") else None
    return None
