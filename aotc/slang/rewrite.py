"""Changes made to users' sources as Slang reads them. Files on disk and line numbers stay as they are."""

import re
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path

from aotc.diagnostics import Location
from aotc.files import State, read_file, source_text
from aotc.slang import api
from aotc.slang.jobs import Options, Sources
from aotc.slang.messages import places_of
from aotc.slang.modules import IMPORTABLE_FOLDER
from aotc.slang.number_edits import NumberEdits
from aotc.slang.part_stores import PartStores
from aotc.slang.tensor_interfaces import concrete_tensor_edits
from aotc.slang.text import Edit, Unbalanced, apply_edits, bracket_end, code_only
from aotc.slang.tokens import Token, TokenEditor, as_source, mark_edits, read_tokens

_TORCH_NAMES = re.compile(r"\b((Diff)?TensorView\b(?!\s*<\s*\d)|cuda(ThreadIdx|BlockIdx|BlockDim)\b)")
_UNSUPPORTED_ASSIGNMENT = "E40017"
# A mere mention errs on the safe side: it only makes the build ask Slang about the kernel's derivatives.
_DERIVATIVE_WORD = re.compile(r"(?:fwd|bwd|##\s*)_diff\b|\b__apply\b")
# aotc passes parameters in push constants itself, and a slang-torch kernel is an ordinary function here.
_ALWAYS_DROPPED = r"(vk::)?push_constant|AutoPyBindCUDA|C(UDA|uda)Kernel"
# Without these an entry point is an ordinary function, which aotc's own can call.
_ENTRY_POINT = r"[nN]um[tT]hreads|[sS]hader"
_SPECIALISATION_CONSTANT = re.compile(
    r"\[\[?\s*(SpecializationConstant|vk::(specialization_constant|constant_id\s*\([^)]*\)))\s*\]\]?"
)
# A read-only texture takes any format, and one that named its own would read the others as undefined.
_SAMPLED_FORMAT = re.compile(r"\[\[?\s*(format|vk::image_format)\s*\([^)\n]*\)\s*\]\]?(?=[^;,{}<]*\bTexture[123]D\b)")


def _drop_attributes(code: str, names: str) -> list[Edit]:
    edits = []
    named = re.compile(rf"(?<=[\[,])\s*(?:{names})\b\s*(?=[(\],])")
    end = 0
    for opening in re.finditer(r"(?:^|(?<=[;{}\]]))[^\S\n]*(?=\[)", code, re.MULTILINE):
        if opening.end() < end:
            continue
        with suppress(Unbalanced):
            start, end = opening.end(), bracket_end(code, opening.end())
            kept = code[start:end]
            while found := named.search(kept):
                stop = bracket_end(kept, found.end()) if kept[found.end()] == "(" else found.end()
                kept = kept[: found.start()] + kept[stop:]
            if kept != code[start:end]:
                # Other attributes in the same brackets stay. Their strings are blanked, and none of use has any.
                rest = re.sub(r",\s*(?=[,\]])|(?<=\[)\s*,", "", kept)
                newlines = "\n" * (code.count("\n", start, end) - rest.count("\n") * bool(rest.strip("[] \t\r\n")))
                edits.append((start, end, (rest if rest.strip("[] \t\r\n") else "") + newlines))
    return edits


def _uses_torch(code: str) -> bool:
    is_possible = "TensorView" in code or "cuda" in code  # much quicker to rule out
    return is_possible and bool(_TORCH_NAMES.search(code)) and not re.search(r"\bstruct\s+TensorView\b", code)


def traits_of(*sources: str) -> tuple[bool, bool]:
    """What holds for all kernels of a file once it holds anywhere in it: slang-torch's names, and derivatives."""
    code = code_only("\n".join(sources))
    return _uses_torch(code), bool(_DERIVATIVE_WORD.search(code))


def undefines(options: Options) -> str:
    """For text that the spec's macros are not meant for, or have already been applied to."""
    return "".join(f"#undef {name}\n" for name, _ in options.defines)


@lru_cache(maxsize=64)
def _study(source: str, dropped: str) -> tuple[str, tuple[Edit, ...], bool]:
    """Its code, the edits that every job makes, and whether it is written for slang-torch."""
    code = code_only(source)
    edits = _drop_attributes(code, dropped)
    # Nothing could set one at run time, and on CUDA it would lose its default.
    edits += [(found.start(), found.end(), "static") for found in _SPECIALISATION_CONSTANT.finditer(code)]
    edits += [(found.start(), found.end(), "") for found in _SAMPLED_FORMAT.finditer(code)]
    if uses_torch := _uses_torch(code):
        edits += [
            (found.start(), found.start(), "aotc_")
            for found in _TORCH_NAMES.finditer(code)
            if found[0].startswith("cuda")
        ]
    return code, tuple(edits), uses_torch


class Rewriter:
    """Reads each file that Slang asks for, once."""

    def __init__(
        self,
        options: Options,
        sources: Sources,
        keeps_entry_points: bool,
        edit_tokens: TokenEditor | None = None,
        stores_loops: bool = False,
    ) -> None:
        self._stores_loops = stores_loops
        self._options, self._cuts, self.edit_tokens = options, sources.cuts, edit_tokens
        self._dropped = _ALWAYS_DROPPED if keeps_entry_points else f"{_ALWAYS_DROPPED}|{_ENTRY_POINT}"
        self._numbers = NumberEdits(options)
        self.part_stores = PartStores()
        self._tokens: dict[tuple[Location, int], Token] = {}  # by line and column, as Slang got them
        self.uses_torch = False
        self.may_take_derivatives = any(_DERIVATIVE_WORD.search(value) for _, value in options.defines)
        self.reads: dict[str, State] = {}  # of every path that Slang tried, but for the compiler's own
        self.originals: dict[str, str] = {}
        self._texts: dict[tuple[str, bool], str] = {}  # by path, without and with marks
        self._files: dict[str, tuple[State, bytes | None]] = {}
        self._preprocessed: dict[str, bytes | None] = {}  # None for a file that Slang is to read as it is

    def read(self, path: str) -> bytes | None:
        return self._read(path, is_marked=False)

    def read_edited(self, session_options: list[str], path: str) -> bytes | None:
        """A file whose tokens are edited comes preprocessed, with all that it includes."""
        content = self.read(path)
        if not self.edit_tokens or (path, False) not in self._texts or _is_compilers(path):
            return content
        if path not in self._preprocessed:
            self._preprocessed[path] = self._preprocess(self.edit_tokens, session_options, path)
        return self._preprocessed[path] or content

    def _preprocess(self, edit_tokens: TokenEditor, session_options: list[str], path: str) -> bytes | None:
        def read_marked(asked: str) -> bytes | None:
            self._preprocessed.setdefault(asked, None)  # a header means nothing by itself
            return self._read(asked, is_marked=True)

        with closing(api.Session(api.compiler(), session_options, read_marked)) as session:
            output = session.preprocess(path) or b""
        with suppress(Unbalanced):  # Slang reports it
            if tokens := read_tokens(output.decode("latin-1"), list(self._files), path):
                tokens = edit_tokens(self.part_stores.edit(tokens))
                source, places = as_source(tokens, code_only(self.originals[path]), undefines(self._options))
                self._tokens |= places
                return f"{source}import aotc_repairs;\n".encode("latin-1")
        return None

    def _read(self, path: str, is_marked: bool) -> bytes | None:
        if path not in self._files:
            self._files[path] = read_file(Path(self._options.root, path))
        if (path, is_marked) in self._texts:
            return self._texts[path, is_marked].encode("latin-1")
        state, content = self._files[path]
        if not _is_compilers(path):
            self.reads[Path(path).as_posix()] = state
        if content is None or path.endswith(".slang-module") or (source := source_text(content)) is None:
            return content
        self.originals[path] = source
        if Path(path).parent == IMPORTABLE_FOLDER:
            self._texts[path, is_marked] = undefines(self._options) + source
        else:
            # A file that has changed since the cuts were planned is read whole. Its hash tells the build.
            planned_for, spans = self._cuts.get(Path(path).as_posix(), (None, []))
            self._texts[path, is_marked] = self._rewrite(path, source, spans if planned_for == state else [], is_marked)
        return self._read(path, is_marked)

    def widens_stores(self, messages: str) -> bool:
        """Whether Slang failed on a store to part of an element, and the next reads may do better."""
        failures = places_of(_UNSUPPORTED_ASSIGNMENT, messages)
        if failures and not self.edit_tokens:
            self.edit_tokens = list  # the tokens as they are, to learn which of them Slang means
            return True
        if has_widened := self.part_stores.widen(self._tokens[place] for place in failures if place in self._tokens):
            self.forget_token_edits()
        return has_widened

    def forget_token_edits(self) -> None:
        self._preprocessed.clear()

    def has_learnt_more(self) -> bool:
        """Whether the files must be read again, as an imported one gave the type of a name that another uses."""
        if has_changed := self._numbers.have_changed():
            self._texts.clear()
            self.forget_token_edits()
        return has_changed

    def _rewrite(self, path: str, source: str, cuts: list[tuple[int, int]], is_marked: bool) -> str:
        code, fixed, uses_torch = _study(source, self._dropped)
        edits, imports = list(fixed), "import aotc_torch;" * uses_torch
        self.uses_torch |= uses_torch
        if self._stores_loops:
            edits += concrete_tensor_edits(code)
        self.may_take_derivatives |= bool(_DERIVATIVE_WORD.search(code))
        edits = _outside(cuts, edits)
        number_edits = [] if _is_compilers(path) else list(self._numbers.of(path, code))
        if number_edits := _outside([*cuts, *(edit[:2] for edit in edits)], number_edits):
            # Where edits meet, an expression ends before anything else is added, and starts after that.
            closing = [edit for edit in number_edits if edit[2] == ")"]
            edits = [*closing, *edits, *(edit for edit in number_edits if edit[2] != ")")]
            imports += "import aotc_folding;" * any("aotc_" in text for _, _, text in number_edits)
        imports += "import aotc_bits;" * ("countbits" in code)
        for start, end in cuts:
            # What follows keeps its line and column.
            lines, last_line = code.count("\n", start, end), max(code.rfind("\n", start, end) + 1, start)
            edits.append((start, end, "\n" * lines + " " * (end - last_line)))
        if is_marked:
            replaced = [(start + 1, end) for start, end, _ in edits if end > start + 1]
            edits[:0] = _outside(replaced, mark_edits(code, list(self._files).index(path)))
        return apply_edits(source, edits) + (f"\n{imports}\n" if imports else "")


def _outside(spans: list[tuple[int, int]], edits: Iterable[Edit]) -> list[Edit]:
    return [edit for edit in edits if not any(start <= edit[0] < end for start, end in spans)]


def _is_compilers(path: str) -> bool:
    """Whether it is aotc's own, or one of the modules that ship with Slang."""
    return Path(path).is_relative_to(IMPORTABLE_FOLDER.parent) or (
        Path(path).is_absolute() and "slang-standard-module" in path
    )
