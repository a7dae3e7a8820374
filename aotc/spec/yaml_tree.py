"""Reads YAML into plain lists, dicts and strings, remembering the line of everything.

Scalars stay as written, so `on` and `1e-6` keep their spelling; the model gives them their types.
"""

from dataclasses import dataclass, field
from typing import Any

import yaml

from aotc.diagnostics import BuildError, Diagnostic, Location, error_at

MAX_DEPTH = 32
MAX_NODES = 500_000  # with aliases expanded
MAX_FAULTS = 100
MAX_TEXT = 4096  # characters of one key or value

_TEXT_PER_NODE = 64  # a longer text counts as several
_MERGE = "<<"

KeyPath = tuple[str | int, ...]


@dataclass(slots=True)
class Node:
    line: int
    value: "str | list[Node] | dict[str, Node] | None"
    key_lines: dict[str, int] = field(default_factory=dict)
    weight: int = 1  # nodes at and below this one
    height: int = 1
    is_aliased: bool = False

    @property
    def lends_values(self) -> bool:
        """Whether an alias names it, or something inside it."""
        children = self.value.values() if isinstance(self.value, dict) else self.value
        return self.is_aliased or (not isinstance(children, str) and any(each.lends_values for each in children or ()))

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def line_of(self, path: KeyPath) -> int:
        """The line of as much of `path` as exists."""
        node, line = self, self.line
        for key in path:
            if isinstance(node.value, dict) and isinstance(key, str) and key in node.value:
                node, line = node.value[key], node.key_lines[key]
            elif isinstance(node.value, list) and isinstance(key, int) and key < len(node.value):
                node = node.value[key]
                line = node.line
        return line


def add_fault(faults: list[Diagnostic], fault: Diagnostic) -> None:
    """Gives up on a file that is all faults."""
    if len(faults) >= MAX_FAULTS:
        raise BuildError([*faults, Diagnostic(fault.location, f"more than {MAX_FAULTS} errors; the rest was not read")])
    faults.append(fault)


def read_tree(content: bytes, file: str) -> tuple[Node, list[Diagnostic]]:
    """The document, and the faults that did not stop it from being read."""
    reader = _Reader(content, file)
    try:
        return reader.document(), reader.faults
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        has_tab = b"\t" in b"".join(content.splitlines()[line : line + 1])
        fix = "indent with spaces, not tabs" if has_tab else "check the indentation, brackets and quotes"
        if b"\xc2\xa0" in b"".join(content.splitlines()[max(line - 1, 0) : line + 1]):
            fix = "replace the no-break space on this line or the one before with a plain one"
        opened = error.context_mark
        context = f" {error.context} from line {opened.line + 1}" if opened and opened.line != line else ""
        raise error_at(Location(file, line + 1), f"invalid YAML: {error.problem}{context}; {fix}") from None
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise error_at(Location(file, line), f"invalid text: {error.reason}; save the file as UTF-8") from None


class _Reader:
    def __init__(self, content: bytes, file: str) -> None:
        self.events = yaml.parse(content, yaml.CBaseLoader)
        self.file = file
        self.anchors: dict[str, Node] = {}
        self.faults: list[Diagnostic] = []
        self.count = 0  # of nodes so far, with aliases expanded

    def refuse(self, line: int, message: str) -> BuildError:
        return error_at(Location(self.file, line), message)

    def document(self) -> Node:
        roots = [self.node(event, 1) for event in self.events if isinstance(event, yaml.NodeEvent)]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            raise self.refuse(roots[1].line, "a second YAML document starts here; a spec is one document")
        return roots[0] if roots else Node(1, None)

    def grow(self, line: int, count: int, depth: int) -> None:
        self.count += count
        if depth > MAX_DEPTH:
            raise self.refuse(line, f"the spec nests more than {MAX_DEPTH} levels deep")
        if self.count > MAX_NODES:
            raise self.refuse(line, f"with aliases expanded, the spec passes {MAX_NODES:,} keys and values")

    def node(self, event: Any, depth: int, is_key: bool = False) -> Node:
        line, before = event.start_mark.line + 1, self.count
        if isinstance(event, yaml.AliasEvent):
            if not (node := self.anchors.get(name := str(event.anchor))):
                raise self.refuse(line, f"the alias '*{name[:80]}' has no finished anchor above it")
            self.grow(line, node.weight, depth + node.height - 1)
            node.is_aliased = True
            return node
        self.grow(line, 1, depth)
        if event.tag and event.tag.removeprefix("tag:yaml.org,2002:") not in (
            "str",
            "int",
            "float",
            "bool",
            "seq",
            "map",
        ):
            raise self.refuse(line, f"a spec has no tag '{event.tag[:80]}'; put a value that starts with '!' in quotes")
        if isinstance(event, yaml.ScalarEvent):
            if len(event.value) > MAX_TEXT:
                raise self.refuse(line, f"a key or value may be up to {MAX_TEXT:,} characters long")
            is_null = not event.style and event.value in (("",) if is_key else ("", "~", "null"))
            self.grow(line, extra := len(event.value) // _TEXT_PER_NODE, depth)
            node = Node(line, None if is_null else event.value, weight=1 + extra)
        else:
            is_mapping = isinstance(event, yaml.MappingStartEvent)
            children: list[Node] = []
            while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
                children.append(self.node(child, depth + 1, is_mapping and len(children) % 2 == 0))
            if event.flow_style:
                self.refuse_split_values(children)
            node = self.mapping(line, children) if is_mapping else Node(line, children)
            node.weight = self.count - before
            node.height += max((child.height for child in children), default=0)
        if event.anchor:
            self.anchors[event.anchor] = node
        return node

    def refuse_split_values(self, children: list[Node]) -> None:
        """Between brackets, YAML ends a value at the comma of ceil_div(N, 64) or of vector<float, 2>."""
        texts = [(each.line, each.value) for each in children if isinstance(each.value, str) and each.value != _MERGE]
        for opening, closing in (("(", ")"), ("<", ">")):
            unbalanced = [(line, text) for line, text in texts if text.count(opening) != text.count(closing)]
            if len(unbalanced) > 1 and opening in (first := unbalanced[0])[1] and closing in unbalanced[1][1]:
                raise self.refuse(first[0], f"a comma cuts the value short at '{first[1]}'; put the value in quotes")

    def mapping(self, line: int, children: list[Node]) -> Node:
        """Merged keys take the place of their `<<`, as the order of template arguments and variants counts."""
        entries: dict[str, Node] = {}
        lines: dict[str, int] = {}
        own: set[str] = set()
        for key, value in zip(children[::2], children[1::2], strict=True):
            if not isinstance(key.value, str):
                raise self.refuse(key.line, "a key must be a name; put it in quotes if it is one")
            if key.value == _MERGE:
                for base in value.value if isinstance(value.value, list) else [value]:
                    if not isinstance(base.value, dict):
                        raise self.refuse(key.line, "`<<` merges mappings only")
                    for name, inner in base.value.items():
                        entries.setdefault(name, inner)
                        lines.setdefault(name, base.line_of((name,)))
            elif key.value in own:
                message = f"'{key.value}' is already set on line {lines[key.value]}; remove or rename one of them"
                add_fault(self.faults, Diagnostic(Location(self.file, key.line), message))
            else:
                own.add(key.value)
                entries[key.value], lines[key.value] = value, key.line
        return Node(line, entries, lines)
