"""Finds the functions that a Slang file defines. Slang itself is then asked for their signatures."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from aotc.slang.text import Unbalanced, bracket_end, code_only, skip_attributes

_DIRECTIVE = re.compile(r"^[ \t]*#(?:.*\\\n)*.*", re.MULTILINE)
_DEFINITION = re.compile(r"(?<![\w.])(?P<name>[^\W\d]\w*)\s*(?:<(?P<generics>[^(){};]*)>)?\s*\(")
_BODY = re.compile(r"\)[^;{}()]*\{")
_NOT_FUNCTIONS = ("struct", "class", "interface", "extension", "enum", "cbuffer", "tbuffer")


@dataclass(frozen=True)
class Generic:
    name: str
    is_value: bool
    bound: str  # a value's type, or a type's constraint


@dataclass(frozen=True)
class Function:
    name: str  # with its namespaces
    attributes: str
    generics: tuple[Generic, ...]
    body: str

    @property
    def is_differentiable(self) -> bool:
        return bool(re.search(r"\b(Backward|Forward)?Differentiable\b", self.attributes))


def read_code(source: str) -> str:
    """Without comments, strings or directives."""
    marked = re.sub(r'\bshader\s*\(\s*"(?!compute)\w+"\s*\)', "graphics_stage", source)
    return _DIRECTIVE.sub("", code_only(marked))


def split_list(text: str) -> list[str]:
    """At the commas that are outside any brackets."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "<([") - (character in ">)]")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part.strip()]


def _generic(text: str) -> Generic:
    declared, _, bound = (part.strip() for part in text.partition("=")[0].partition(":"))
    *words, name = declared.split() or [""]
    is_value = bool(words) and words[0] not in ("typename", "each")
    return Generic(name, is_value, bound or ("int" if words == ["let"] else words[-1] if is_value else ""))


def find_functions(code: str, scope: str = "") -> Iterator[Function]:
    """Those outside structs."""
    at = 0
    with suppress(Unbalanced):
        while found := re.compile(r"[;{]").search(code, start := skip_attributes(code, at)):
            attributes, head = code[at:start], code[start : found.start()]
            at = found.end() if found[0] == ";" else bracket_end(code, found.start())
            body, words = code[found.start() : at], re.findall(r"\w+", head.partition("(")[0])
            if found[0] == ";" or any(word in _NOT_FUNCTIONS for word in words):
                continue
            if namespace := re.search(r"\bnamespace\s+([\w.:]+)", head):
                yield from find_functions(body[1:-1], f"{scope}{namespace[1].replace('.', '::')}::")
                continue
            older = re.search(r"__generic\s*<((?:[^<>]|<[^<>]*>)*)>", head)
            head = head[older.end() :] if older else head
            attributes += head[: skip_attributes(head, 0)]
            head = head[skip_attributes(head, 0) :]
            if (named := _DEFINITION.search(head)) and "=" not in head[: named.start()] and "operator" not in words:
                generics = split_list(older[1] if older else named["generics"] or "")
                bounds = dict(re.findall(r"\bwhere\s+(\w+)\s*:\s*(.+?)\s*(?=\bwhere\b|\Z)", head, re.DOTALL))
                listed = [f"{each} : {bounds[each]}" if each in bounds else each for each in generics]
                yield Function(scope + named["name"], attributes, tuple(map(_generic, listed)), body)


def count_uses(code: str) -> Counter[str]:
    """How often each name is called from a body, or is given as a derivative."""
    calls = Counter(re.findall(r"(?:Derivative|Substitute|wd_diff)\s*\(\s*(\w+)", code))
    at = 0
    with suppress(Unbalanced):
        while found := _BODY.search(code, at):
            at = bracket_end(code, found.end() - 1)
            calls.update(re.findall(r"(?<![\w.])(\w+)\s*(?:<[^;(){}]*>\s*)?\(", code[found.end() : at]))
    return calls
