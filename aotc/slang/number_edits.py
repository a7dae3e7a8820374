"""The edits to one job's sources that keep Slang from folding a constant wrongly."""

import re
from functools import lru_cache

from aotc.slang.byte_buffers import byte_buffer_edits
from aotc.slang.constants import constant_edits
from aotc.slang.expressions import Symbol, macro_symbol, parse
from aotc.slang.jobs import Options, Target
from aotc.slang.text import Edit

Symbols = tuple[tuple[str, Symbol], ...]


@lru_cache(maxsize=64)
def _words(code: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", code))


@lru_cache(maxsize=64)
def _study(code: str, known: Symbols, target: Target) -> tuple[tuple[Edit, ...], Symbols]:
    """A file's edits, and what it declares."""
    parsed = parse(code, dict(known))
    symbols = dict(known) | parsed.symbols
    return (*byte_buffer_edits(parsed), *constant_edits(parsed, symbols, target)), tuple(parsed.symbols.items())


class NumberEdits:
    """Slang asks for a file before those that it imports, so a name's type may be learnt only after it was needed."""

    def __init__(self, options: Options) -> None:
        self._target = options.target
        self._defined: dict[str, Symbol] = {}
        for name, value in options.defines:
            self._defined[name] = macro_symbol(value, self._defined)
        self._declared: dict[str, Symbols] = {}
        self._given: dict[str, tuple[str, tuple[Edit, ...]]] = {}

    def of(self, path: str, code: str) -> tuple[Edit, ...]:
        edits, self._declared[path] = _study(code, self._known_to(path, code), self._target)
        self._given[path] = code, edits
        return edits

    def have_changed(self) -> bool:
        """Whether a file would get other edits, now that the rest are known."""
        given = dict(self._given)
        return [self.of(path, code) for path, (code, _) in reversed(given.items())] != [
            edits for _, edits in reversed(given.values())
        ]

    def _known_to(self, path: str, code: str) -> Symbols:
        """The structs and macros of other files, and whichever of their other names this one mentions."""
        known: dict[str, Symbol] = {}
        for other, symbols in self._declared.items():
            for name, symbol in symbols if other != path else ():
                if symbol.kind in ("type", "macro") or name in _words(code):
                    known[name] = symbol if known.get(name, symbol) == symbol else Symbol("function")
        return tuple((known | self._defined).items())
