"""A source as Slang's preprocessor leaves it, in tokens that know where they came from.

The preprocessor's output has no lines. So marks, which it passes on as it would any name, are put in the text first.
"""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from aotc.diagnostics import Location
from aotc.slang.jobs import TokenKey
from aotc.slang.text import Edit

_MARK = re.compile(r"aotc_at_(\d+)_(\d+)_(\d+)")
_DIRECTIVE_OR_PLACE = re.compile(
    r"(?P<directive>^[ \t]*#(?:.*\\\r?\n)*.*)|^[ \t]*(?=[^\s(,)])|(?P<separator>[{};])", re.MULTILINE
)
_TOKEN = re.compile(r"""R"(\w*)\(.*?\)\1"|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)+'|[^ \n]+""", re.DOTALL)
# These choose the language, and leave no tokens.
_LANGUAGE = re.compile(r"^[ \t]*#[ \t]*(?:lang|language|version)\b.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Token:
    text: str
    location: Location
    key: TokenKey

    @property
    def is_original(self) -> bool:
        """What an edit adds has the key of a token beside it."""
        return self.text == self.key[2]


TokenEditor = Callable[[list[Token]], list[Token]]


def mark_edits(code: str, file_number: int) -> list[Edit]:
    """A mark for the start of each line, but for where it could part a macro from an argument, and of each statement.

    So a declaration keeps its marks when the one before it on the line is cut out.
    """
    edits, line, counted = [], 1, 0
    for found in _DIRECTIVE_OR_PLACE.finditer(code):
        at, before = found.end(), code[max(found.start() - 200, 0) : found.start()].rstrip()[-1:]
        if found["directive"] or (not found["separator"] and before in (",", "(", "\\")):
            continue
        line, counted = line + code.count("\n", counted, at), at
        edits.append((at, at, f" aotc_at_{file_number}_{line}_{at} "))
    return edits


def read_tokens(preprocessed: str, files: list[str], first_file: str) -> list[Token]:
    """`files` holds the paths by the numbers that `mark_edits` was given."""
    tokens, location, position = [], Location(first_file, 1), 0
    seen = Counter[tuple[str, int, str]]()
    for found in _TOKEN.finditer(preprocessed):
        if mark := _MARK.fullmatch(found[0]):
            location, position = Location(files[int(mark[1])], int(mark[2])), int(mark[3])
        else:
            kind = location.file, position, found[0]
            tokens.append(Token(found[0], location, (*kind, seen[kind])))
            seen[kind] += 1
    return tokens


def with_texts(tokens: list[Token], texts: dict[int, str]) -> list[Token]:
    """Puts the words of each text in the place of a token. They all have its key."""
    edited = []
    for at, token in enumerate(tokens):
        edited += (
            [replace(token, text=word) for word in (found[0] for found in _TOKEN.finditer(texts[at]))]
            if at in texts
            else [token]
        )
    return edited


def as_source(tokens: list[Token], original_code: str, preamble: str) -> tuple[str, dict[tuple[Location, int], Token]]:
    """Text whose messages and debug information point to the original lines, and the token at each line and column.

    The text has a byte in each character.
    """
    pieces, places = [*_LANGUAGE.findall(original_code), preamble], {}
    location, column = Location(""), 1
    for token in tokens:
        if token.location == Location(location.file, location.line + 1):
            pieces.append("\n")
        elif token.location != location:
            file = token.location.file.encode(errors="surrogateescape").decode("latin-1")
            escaped = file.replace("\\", "\\\\").replace('"', '\\"')
            pieces.append(f'\n#line {token.location.line} "{escaped}"\n')
        location, column = token.location, column if token.location == location else 1
        places[location, column] = token
        pieces.append(f"{token.text} ")
        column += len(token.text) + 1
    return "".join(pieces) + "\n", places
