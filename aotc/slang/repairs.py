"""Makes the repairs that aotc.autodiff asks for, in a preprocessed source. They call importable/aotc_repairs.slang."""

from collections.abc import Iterator

from aotc.slang.jobs import Repairs
from aotc.slang.loops import edit_loops
from aotc.slang.own_derivatives import with_own_built_ins, with_own_divisions
from aotc.slang.statements import Statements
from aotc.slang.tokens import Token, with_texts

_ANGLES = {"<": 1, ">": -1, ">>": -2}  # how each changes the depth in generic arguments


def repair(repairs: Repairs, tokens: list[Token]) -> list[Token]:
    tokens = with_own_divisions(tokens, set(repairs.divisions), set(repairs.chain_breaks))
    statements, texts = Statements(tokens), dict[int, str]()
    partners = statements.partners
    places = {token.key: at for at, token in enumerate(tokens) if token.is_original}

    def wrap(first: int, before: str, last: int, after: str) -> None:
        texts[first] = f"{before} {texts.get(first, tokens[first].text)}"
        texts[last] = f"{texts.get(last, tokens[last].text)} {after}"

    for at in (places[key] for key in repairs.subscripts if key in places):
        texts |= {at: ". aotc_at ( int (", partners[at]: ") )"}
    for number, at in enumerate(places[key] for key in repairs.written_indices if key in places):
        texts |= {at: f"[ aotc_index ( {number} ,", partners[at]: ") ]"}
    for at in (places[key] for key in repairs.no_diff_calls if key in places):
        if last := _end_of_call(tokens, at, statements):
            wrap(at, "aotc_detach (", last, ")")
    for key, name in repairs.part_writes:
        if key in places and statements.may_start_here(at := places[key]) and tokens[at + 1].text in (".", "[", "("):
            touch = f"aotc_touch ( {name} ) ;"
            wrap(at, f"{{ {touch}", statements.end(at) - 1, f"{touch} }}")
    for key, name in repairs.renewals:
        # In the header of a loop, a variable that changes has a gradient already.
        if key in places and tokens[start := statements.start(places[key])].text not in ("[", "for", "while"):
            is_in_block = tokens[start - 1].text in (";", "{", "}", ":")
            opening, closing = ("", "") if is_in_block else ("{", "}")
            wrap(start, f"{opening} {name} = aotc_apart ( {name} ) ;", statements.end(start) - 1, closing)
    for key, name, function in repairs.parameters:
        if key in places:
            *qualifiers, body = _const_and_body(tokens, places[key], name)
            texts |= dict.fromkeys(qualifiers, "")
            wrap(body, "", body, f"{name} = {function} ( {name} ) ;")
    return with_own_built_ins(edit_loops(with_texts(tokens, texts), dict(repairs.loops), set(repairs.chain_breaks)))


def _const_and_body(tokens: list[Token], function: int, parameter: str) -> Iterator[int]:
    """From a function's name: the `const` of that parameter if it has one, and then the opening brace."""
    const, angles = None, 0
    for at in range(function + 1, len(tokens)):
        word = tokens[at].text
        if word == parameter and const:
            yield const
        if word == "{":
            yield at
            return
        angles += _ANGLES.get(word, 0)
        if word == "const" or (word == "," and not angles):
            const = at if word == "const" else None


def _end_of_call(tokens: list[Token], at: int, statements: Statements) -> int | None:
    """The last token of what follows a `no_diff`, unless that is a declaration or a whole statement."""
    last = at
    while last + 2 < len(tokens):
        word = tokens[last + 1].text
        if word in ("(", "["):
            last = statements.partners[last + 1]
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
    is_statement = following == ";" and statements.may_start_here(at)
    is_value = tokens[last].text in (")", "]") and not following.isidentifier() and following != "{"
    return last if is_value and not is_statement else None


def _end_of_generic_arguments(tokens: list[Token], at: int) -> int | None:
    depth = 0
    for last in range(at, len(tokens) - 1):
        word = tokens[last].text
        depth += _ANGLES.get(word, 0)
        if depth <= 0 or word == ";":
            return last if depth == 0 and tokens[last + 1].text in ("(", ".", "::") else None
    return None
