"""The part of a source and its imports that a kernel can reach.

Slang is given that part alone, so an edit elsewhere cannot change the kernel's code, and the part's hash can stand
for the source in the cache.
"""

import re
from bisect import bisect
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import groupby
from pathlib import PurePosixPath
from typing import TypeVar

from aotc.diagnostics import Location
from aotc.files import sha256, source_text
from aotc.inputs import Inputs, Reads
from aotc.slang.jobs import Options, Sources
from aotc.slang.outline import Piece, is_plain_macro, macro_names, outline, words_in
from aotc.slang.rewrite import traits_of

_Item = TypeVar("_Item")

Anchor = tuple[str, int]  # a part's identity and a line in it, which stay the same when the part moves

_IMPORT = re.compile(r"import\s+[\w.]+\s*;")


@dataclass(frozen=True)
class _File:
    text: str
    pieces: list[Piece] | None
    macros: list[str]
    traits: tuple[bool, bool]


@lru_cache(maxsize=256)
def _parse(content: bytes) -> _File:
    text = source_text(content)
    if text is None:
        return _File("", None, [], (False, False))
    return _File(text, outline(text), macro_names(text), traits_of(text))


@dataclass(frozen=True)
class _Part:
    file: str
    piece: Piece
    name: str | None
    identity: str


class Unit:
    """A source with the files that it reads. One that cannot be outlined has no parts, and every slice is all of it."""

    def __init__(self, source: str, reads: Reads, inputs: Inputs, options: Options) -> None:
        self.source, self.reads = source, reads
        files = {name: _parse(content) for name in sorted(reads) if (content := inputs.content(name)) is not None}
        defined = dict(options.defines)
        self.is_sliced = (
            source in files
            and not options.debug  # as line numbers are then in the code
            and all(file.pieces is not None for file in files.values())
            and all(map(is_plain_macro, defined.values()))
        )
        self.parts = _parts(files, set(defined)) if self.is_sliced else []
        self._named: dict[str, list[int]] = {}
        for index, part in enumerate(self.parts):
            self._named.setdefault(part.name or "", []).append(index)
        self._defined_words = words_in(" ".join(defined.values()))
        self.common = self._reach(["", *self._defined_words], frozenset())
        self.common_order = sorted(self.common)
        self.common_size = self.size_of(self.common) if self.is_sliced else sum(len(f.text) for f in files.values())
        found = [(name, files[name].traits if self.is_sliced and name in files else reads[name]) for name in reads]
        self.common_digest = sha256(repr((sorted(found), self.identities(self.common))).encode())

    def _reach(self, words: Iterable[str], known: frozenset[int]) -> frozenset[int]:
        reached: set[int] = set()
        pending = list(self._named.keys() & words)
        while pending:
            for index in self._named[pending.pop()]:
                if index not in known and index not in reached:
                    reached.add(index)
                    pending += self._named.keys() & self.parts[index].piece.words
        return frozenset(reached)

    def identities(self, indices: Iterable[int]) -> list[str]:
        return [self.parts[index].identity for index in sorted(indices)]

    def size_of(self, indices: Iterable[int]) -> int:
        return sum(len(self.parts[index].piece.text) for index in indices)

    def slice(self, text: str) -> "Slice":
        """What any name in `text` reaches."""
        words = words_in(text)
        return Slice(self, words, self._reach(words, self.common))

    def rest(self, slices: Iterable["Slice"]) -> "Slice":
        """What none of them reaches, which must still be free of errors."""
        reached = self.common.union(*(each.own for each in slices))
        return self.slice(" ".join(part.name or "" for index, part in enumerate(self.parts) if index not in reached))

    @cached_property
    def _main(self) -> list[_Part]:
        return [part for part in self.parts if part.file == self.source]

    @cached_property
    def imports(self) -> tuple[str, ...] | None:
        """None unless the source holds nothing but these and named declarations."""
        others = tuple(part.piece.text for part in self._main if not part.name)
        return others if self.is_sliced and all(map(_IMPORT.fullmatch, others)) else None

    @cached_property
    def family(self) -> Hashable:
        """Units of one family can be compiled as one, if none mentions a name that another declares."""
        if self.imports is None:
            return self.source
        others = tuple(sorted(name for name in self.reads if name != self.source))
        return (
            str(PurePosixPath(self.source).parent),
            self.imports,
            others,
            traits_of(*(p.piece.text for p in self._main)),
        )

    @cached_property
    def declared(self) -> frozenset[str]:
        return frozenset(part.name for part in self._main if part.name)

    @cached_property
    def mentioned(self) -> frozenset[str]:
        return self._defined_words.union(*(part.piece.words for part in self._main))

    @cached_property
    def _by_identity(self) -> dict[str, _Part]:
        return {part.identity: part for part in self.parts}

    def locate(self, anchor: Anchor) -> Location:
        part = self._by_identity[anchor[0]]
        return Location(part.file, part.piece.line + anchor[1])


def _parts(files: dict[str, _File], defined: set[str]) -> list[_Part]:
    macros = defined.union(*(file.macros for file in files.values()))
    parts = []
    for path, file in files.items():
        unnamed = 0  # its place among the directives counts, as they change what it means
        for piece in file.pieces or ():
            name = piece.name if macros.isdisjoint(piece.head) else None
            unnamed += not name
            parts.append(_Part(path, piece, name, sha256(f"{path!a} {unnamed} {piece.text}".encode())))
    return parts


@dataclass(frozen=True)
class Slice:
    unit: Unit
    words: frozenset[str]
    own: frozenset[int]  # the parts that it has beyond the unit's common ones

    @property
    def digest(self) -> str:
        parts, common = self.unit.parts, self.unit.common_order
        own = [f"{parts[index].identity} {bisect(common, index)}" for index in sorted(self.own)]
        return sha256(" ".join([self.unit.common_digest, *own]).encode())

    @property
    def size(self) -> int:
        return self.unit.common_size + self.unit.size_of(self.own)

    def anchor(self, location: Location) -> Anchor | None:
        """None unless just one of its parts has that line."""
        for indices in (self.own, self.unit.common):
            found = [
                (part.identity, location.line - part.piece.line)
                for part in map(self.unit.parts.__getitem__, indices)
                if part.file == location.file and 0 <= location.line - part.piece.line <= part.piece.text.count("\n")
            ]
            if found:
                return found[0] if len(found) == 1 else None
        return None


def sources_of(slices: Sequence[Slice]) -> Sources:
    """What Slang is to read for them all."""
    units = list(dict.fromkeys(each.unit for each in slices))
    wanted = {each.unit.parts[index].identity for each in slices for index in each.own}
    wanted.update(*(unit.identities(unit.common) for unit in units))
    cuts: dict[str, tuple[str | None, list[tuple[int, int]]]] = {}
    for unit in units:
        own = [part for part in unit.parts if part.file not in cuts]
        for (file, is_wanted), run in groupby(own, lambda part: (part.file, part.identity in wanted)):
            pieces = [part.piece for part in run]
            spans = cuts.setdefault(file, (unit.reads[file], []))[1]
            spans += [] if is_wanted else [(pieces[0].start, pieces[-1].end)]
    return Sources(tuple(unit.source for unit in units), {file: cut for file, cut in cuts.items() if cut[1]})


def in_batches(items: Iterable[_Item], slice_of: Callable[[_Item], Slice], most: int) -> list[list[_Item]]:
    """Runs of about equal length, up to `most`, whose slices can be compiled as one."""
    families: dict[Hashable, list[_Item]] = {}
    for item in items:
        families.setdefault(slice_of(item).unit.family, []).append(item)
    batches: list[list[_Item]] = []
    for family in families.values():
        size = -(-len(family) // -(-len(family) // most))
        mentions: dict[Unit, set[str]] = {}  # in the last batch
        for item in family:
            each = slice_of(item)
            if not mentions or len(batches[-1]) == size or _clashes(each, mentions):
                batches.append([])
                mentions = {}
            batches[-1].append(item)
            if each.unit not in mentions:
                mentions[each.unit] = set(each.unit.mentioned)
            mentions[each.unit] |= each.words
    return batches


def _clashes(new: Slice, mentions: dict[Unit, set[str]]) -> bool:
    return any(
        new.unit.declared & words or unit.declared & new.words or unit.declared & new.unit.mentioned
        for unit, words in mentions.items()
        if unit is not new.unit
    )
