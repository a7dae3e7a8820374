"""Finds the expressions in Slang source, with the types that its declarations give them.

Slang shows neither, and has folded constants by the time that it emits anything. This is no compiler: what it cannot
follow, such as a generic's parameter, has no type here, and what it cannot parse it steps over.
"""

import re
import struct
from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from aotc.slang.known_values import Known, computed, either
from aotc.slang.type_names import builtin_type, common_type, literal_of, scalar_of

_TOKEN = re.compile(
    r"0[xX][\da-fA-F.]+(?:[pP][-+]?\d+)?\w*|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?:#INF)?\w*|\w+|'(?:\\.|[^'\n])+'"
    r"|<<=?|>>=?|&&|\|\||\+\+|--|::|->|=>|##|[-+*/%&|^<>=!]=|[^\s\\]"
)
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+)(\([^)\n]*\))?)?((?:\\\r?\n|[^\n])*)", re.MULTILINE)
_LEVELS = "= += -= *= /= %= &= |= ^= <<= >>=, ?, ||, &&, |, ^, &, == !=, < > <= >=, << >>, + -, * / %".split(",")
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_TESTS = {"||", "&&", "==", "!=", "<", ">", "<=", ">="}
_PREFIXES = {"-", "+", "~", "!", "++", "--", "&", "*", "no_diff"}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_CONTROL = {"if", "for", "while", "switch"}
_SKIPPED = set("else do case default static const public private internal export extern uniform in out inout".split())
_SKIPPED |= set("groupshared precise inline row_major column_major constexpr property".split())
_IN_GENERIC = re.compile(r"[\w.]+|[-+*/,:=()\[\]<>]|::|>>")
# The built-in functions whose result has the scalar type of their arguments.
GENERIC_FUNCTIONS = frozenset(
    """abs acos acosh asin asinh atan atan2 atanh ceil clamp copysign cos cosh cross degrees detach distance dot exp
    exp10 exp2 floor fma fmax fmin fmod frac ldexp length lerp log log10 log2 mad max min mul normalize pow radians rcp
    reflect reversebits rint round rsqrt saturate select sin sinh smoothstep sqrt step tan tanh transpose
    trunc""".split()
)
_UNKNOWN = Known()
_RESULTS = {"asfloat": "float", "asdouble": "double", "asfloat16": "half"}


@dataclass(frozen=True)
class Symbol:
    """The type of an array, a tensor or a buffer is that of its elements, and a function's is that of its result."""

    kind: Literal["variable", "const", "function", "type", "macro"]
    type: str = ""
    known: Known = _UNKNOWN
    members: tuple[tuple[str, "Symbol"], ...] = ()  # of a struct, or a function's parameters
    text: str = ""  # of a macro that has one definition


@dataclass(eq=False)
class Node:
    """`text` is a literal, a name, a member's name or an operator. A call's first part is what it calls."""

    kind: Literal[
        "literal",
        "name",
        "group",
        "list",
        "prefix",
        "binary",
        "choice",
        "assign",
        "declaration",
        "cast",
        "call",
        "member",
        "index",
    ]
    start: int
    end: int
    text: str = ""
    parts: list["Node"] = field(default_factory=list)
    type: str = ""
    known: Known = _UNKNOWN
    symbol: Symbol | None = None
    generic: str = ""  # the type of the first generic argument, where there is one
    text_end: int = 0  # of a member's name


@dataclass
class Parsed:
    code: str
    nodes: list[Node] = field(default_factory=list)  # every expression, each after its parts
    returned: list[tuple[Node, str]] = field(default_factory=list)  # with the function's result type
    in_loop_headers: set[Node] = field(default_factory=set)
    in_static_consts: set[Node] = field(default_factory=set)
    symbols: dict[str, Symbol] = field(default_factory=dict)  # at the top of the file


class _Parser:
    def __init__(self, code: str, start: int, end: int, scope: ChainMap[str, Symbol], parsed: Parsed) -> None:
        found = list(_TOKEN.finditer(code, start, end))
        self._words = [each[0] for each in found] + [""] * 3
        self._spans = [each.span() for each in found] + [(end, end)] * 3
        self._at, self._scope, self._parsed, self._result = 0, scope, parsed, ""

    def _peek(self, ahead: int = 0) -> str:
        return self._words[self._at + ahead]

    def _take(self) -> str:
        word = self._words[self._at]
        self._at += bool(word)
        return word

    def _node(self, node: Node) -> Node:
        node.end = self._spans[self._at - 1][1]
        self._parsed.nodes.append(node)
        return node

    def sequence(self, closer: str = "") -> list[Node]:
        """The statements, declarations or arguments up to a closing bracket, which is taken."""
        nodes: list[Node] = []
        declared: str | None = None  # the type of the declaration that a comma would continue
        modifiers: set[str] = set()
        while (word := self._peek()) not in ("", ")", "]", "}"):
            if word == "{" and closer != ")" and not (closer == "}" and self._words[self._at - 1] in ("{", ",")):
                self._block()
            elif word in _CONTROL and self._peek(1) == "(":
                self._at += 2
                first = len(self._parsed.nodes)
                self.sequence(")")
                self._parsed.in_loop_headers.update(self._parsed.nodes[first:] if word in ("for", "while") else ())
            elif word == "[":  # an attribute
                self._skip_brackets()
            elif word in ("struct", "enum", "extension", "interface", "namespace", "cbuffer"):
                self._aggregate()
            elif word in ("typealias", "typedef"):
                self._alias()
            elif word == "return":
                self._take()
                if value := self._initialiser():
                    self._parsed.returned.append((value, self._result))
            elif word in ("let", "var"):
                declared, modifiers = "", modifiers | {self._take()}
                self._declarator(declared, modifiers)
            elif (
                word == ","
                and declared is not None
                and _is_name(self._peek(1))
                and self._peek(2) in ("=", ",", ";", "[")
            ):
                self._take()
                self._declarator(declared, modifiers)
            elif word in _SKIPPED:
                modifiers.add(self._take())
            elif not (node := self._initialiser()):
                self._take()
                declared, modifiers = None, set()
            elif (
                node.kind in ("name", "member", "index") and _is_name(self._peek()) and self._peek() not in ("is", "as")
            ):
                declared = node.type or node.text
                self._declarator(declared, modifiers)
                if self._words[self._at - 1] == "}" and self._peek() not in (",", ";"):  # a function's body
                    declared, modifiers = None, set()
            else:
                nodes.append(node)
        if self._peek() == closer:
            self._take()
        return nodes

    def whole(self) -> list[Node]:
        nodes = self.sequence()
        while self._take():  # the branches of an #if need not balance
            nodes += self.sequence()
        return nodes

    def _skip_brackets(self) -> None:
        closer = _CLOSERS[self._take()]
        while self._peek() not in ("", closer):
            self._skip_brackets() if self._peek() in _CLOSERS else self._take()
        self._take()

    def _scoped(self, closer: str) -> dict[str, Symbol]:
        """What is declared up to the closer, in a scope that is left open."""
        self._take()
        own: dict[str, Symbol] = {}
        self._scope = self._scope.new_child(own)
        self.sequence(closer)
        return own

    def _block(self) -> dict[str, Symbol]:
        own = self._scoped("}")
        self._scope = self._scope.parents
        return own

    def _aggregate(self) -> None:
        keyword, name, base = self._take(), self._take() if _is_name(self._peek()) else "", ""
        generics = self._generic_parameters()
        while self._peek() not in ("", "{", ";"):
            base = builtin_type(self._take())
        if self._peek() != "{":
            return
        if keyword == "enum":
            self._scope[name] = Symbol("type", base or "int")
            self._skip_brackets()
            return
        self._scope = self._scope.new_child(generics)
        members = self._block()
        self._scope = self._scope.parents
        if keyword in ("namespace", "cbuffer"):
            self._scope.update(members)
        earlier = self._scope[name].members if name in self._scope and keyword != "struct" else ()
        if not builtin_type(name):
            self._scope[name] = Symbol("type", name, members=(*earlier, *members.items()))

    def _alias(self) -> None:
        name = ""
        if self._take() == "typealias":
            name = self._take()
            while self._take() not in ("", "="):
                pass
        if aliased := self._unary():
            self._scope[name or self._take()] = Symbol("type", aliased.type or aliased.text)

    def _declarator(self, type_: str, modifiers: set[str]) -> None:
        is_const = not modifiers.isdisjoint(("const", "let"))
        start, name = self._spans[self._at][0], self._take()
        while name == "operator" and self._peek() not in ("", "("):
            self._take()
        generics = self._generic_parameters()
        if self._peek() == "(":
            self._function(name, "" if type_ in generics else type_, generics)
            return
        target = Node("name", start, start + len(name), name, type=type_)
        while self._peek() == "[":
            self._skip_brackets()
            target.kind = "index"
        if self._peek() == ":" and not type_:
            self._take()
            target.type = stated.type if (stated := self._unary()) else ""
        known = _UNKNOWN
        if self._peek() == "=":
            self._take()
            first = len(self._parsed.nodes)
            if value := self._initialiser():
                if {"static", "const"} <= modifiers:
                    self._parsed.in_static_consts.update(self._parsed.nodes[first:])
                target.type = target.type or value.type
                known = replace(value.known, may_change=value.known.may_change or not is_const)
                self._node(Node("declaration", start, 0, "=", [target, value], target.type))
        self._scope[name] = Symbol("const" if is_const else "variable", target.type, known)

    def _generic_parameters(self) -> dict[str, Symbol]:
        """They hide what else has their names."""
        words = self._generic_arguments()
        return {word: Symbol("const") for before, word in zip([",", *words], words) if before in (",", "let")}

    def _function(self, name: str, result: str, generics: dict[str, Symbol]) -> None:
        outside, self._scope = self._scope, self._scope.new_child(generics)
        parameters = tuple(self._scoped(")").items())
        while self._peek() not in ("", "{", ";", "}"):
            self._take()
        if self._peek() == "{":
            outer, self._result = self._result, result
            self._block()
            self._result = outer
        self._scope = outside
        function = Symbol("function", result, members=parameters)
        # Which of several overloads a call means is not known here.
        self._scope[name] = function if self._scope.maps[0].get(name, function) == function else Symbol("function")

    def _initialiser(self) -> Node | None:
        if self._peek() != "{":
            return self._expression(0)
        start, _ = self._spans[self._at][0], self._take()
        parts = self.sequence("}")
        return self._node(Node("list", start, 0, parts=parts, known=either(*(each.known for each in parts))))

    def _expression(self, level: int) -> Node | None:
        left = self._unary()
        while left and (own := _PRECEDENCE.get(self._peek(), -1)) >= level:
            operator = self._take()
            right = self._initialiser() if own <= 1 else self._expression(own + 1)
            if not right:
                break
            if operator == "?":
                other = self._expression(0) if self._peek() == ":" and self._take() else None
                if not other:
                    break
                left = Node("choice", left.start, 0, "?", [left, right, other], common_type(right.type, other.type))
                left.known = either(right.known, other.known)
            elif own == 0:
                left = Node("assign", left.start, 0, operator, [left, right], left.type)
            else:
                type_ = left.type if operator in ("<<", ">>") else common_type(left.type, right.type)
                left = Node("binary", left.start, 0, operator, [left, right], "bool" if operator in _TESTS else type_)
                left.known = computed(operator, *(each.known for each in left.parts))
            self._node(left)
        return left

    def _unary(self) -> Node | None:
        start, word = self._spans[self._at][0], self._peek()
        if word in _PREFIXES:
            self._take()
            operand = self._unary()
            type_ = operand.type if operand and word != "&" else ""
            return operand and self._node(
                Node("prefix", start, 0, word, [operand], type_, computed(word, operand.known))
            )
        if word == "(" and self._peek(2) == ")" and (type_ := self._type_named(self._peek(1))):
            self._at += 3
            operand = self._unary()
            return operand and self._node(Node("cast", start, 0, "", [operand], type_, operand.known))
        node = self._primary()
        while node and (longer := self._postfix(node)):
            node = self._node(longer)
        return node

    def _type_named(self, name: str) -> str:
        symbol = self._scope.get(name)
        return builtin_type(name) or (symbol.type if symbol and symbol.kind == "type" else "")

    def _primary(self) -> Node | None:
        start, word = self._spans[self._at][0], self._peek()
        if word == "(":
            self._take()
            parts = self.sequence(")")
            type_, known = (parts[0].type, parts[0].known) if len(parts) == 1 else ("", _UNKNOWN)
            return self._node(Node("group", start, 0, "", parts, type_, known))
        if not _is_name(word):
            if not (word.lstrip(".")[:1].isdigit() and (number := literal_of(word))):
                return None
            return self._node(Node("literal", start, 0, self._take(), type=number[1], known=Known(number[:1])))
        node = Node("name", start, 0, self._take())
        self._resolve(node, Symbol("type", type_) if (type_ := builtin_type(word)) else self._scope.get(word))
        return self._node(node)

    def _resolve(self, node: Node, symbol: Symbol | None) -> None:
        """Of a name or a member, whose generic arguments are next."""
        node.symbol = symbol
        if symbol:
            node.type, node.known = symbol.type, symbol.known
        if symbol and symbol.kind in ("variable", "const", "macro"):
            return
        if arguments := self._generic_arguments():
            node.generic = self._type_named(arguments[0]) or arguments[0]
            sizes = "x".join(each if each.isdigit() else "N" for each in arguments[2::2])
            if node.text in ("vector", "matrix") and (scalar := scalar_of(node.generic)):
                node.symbol = Symbol("type", scalar + sizes)
            elif re.search(r"Tensor|Buffer$|Texture|^Array$|^bit_cast$|^reinterpret$|^Load", node.text):
                node.type = node.generic
            node.type = node.symbol.type if node.symbol and node.text in ("vector", "matrix") else node.type
            node.generic = node.generic if len(arguments) == 1 else "unknown"

    def _generic_arguments(self) -> list[str]:
        """The words between angle brackets, which are taken; empty if a `<` here is an operator."""
        depth, parentheses, end = 0, 0, self._at
        while self._peek() == "<" and _IN_GENERIC.fullmatch(word := self._words[end]) and parentheses >= 0:
            depth += (word == "<") - word.count(">")
            parentheses += (word in ("(", "[")) - (word in (")", "]"))
            end += 1
            if depth <= 0:
                if depth or parentheses or self._words[end][:1].isdigit():
                    break
                start, self._at = self._at, end
                return self._words[start + 1 : end - 1]
        return []

    def _postfix(self, node: Node) -> Node | None:
        word = self._peek()
        if word in ("++", "--"):
            return Node("prefix", node.start, 0, self._take(), [node], node.type)
        if word == "[":
            self._take()
            return Node("index", node.start, 0, "", [node, *self.sequence("]")], node.type, node.known)
        if word == "(":
            self._take()
            return _call(node, self.sequence(")"))
        if word not in (".", "::", "->") or not _is_name(self._peek(1)):
            return None
        self._take()
        member = Node("member", node.start, 0, self._take(), [node], text_end=self._spans[self._at - 1][1])
        owner = self._scope.get(node.type)
        self._resolve(member, dict(owner.members).get(member.text) if owner else None)
        if member.symbol:
            return member
        scalar, is_of_type = scalar_of(node.type), bool(node.symbol and node.symbol.kind == "type")
        if scalar and re.fullmatch("[xyzw]{1,4}|[rgba]{1,4}", member.text):
            member.type, member.known = scalar + str(len(member.text)).strip("1"), node.known
        elif is_of_type or (member.text in ("load", "Load") and not member.generic):
            member.type = node.type if scalar else member.type
        return member


def _is_name(word: str) -> bool:
    return word[:1].isalpha() or word[:1] == "_"


def _call(callee: Node, arguments: list[Node]) -> Node:
    known = either(*(each.known for each in arguments))
    if callee.symbol and callee.symbol.kind == "type":
        return Node("cast", callee.start, 0, "", arguments, callee.type, known, callee.symbol)
    call = Node("call", callee.start, 0, callee.text, [callee, *arguments], callee.type)
    if callee.kind == "name" and not callee.symbol:
        call.type = _RESULTS.get(callee.text, call.type)
        if callee.text == "asfloat":
            bits = [struct.pack("I", each % 2**32) for each in known.numbers if isinstance(each, int)]
            call.known = replace(known, numbers=tuple(struct.unpack("f", each)[0] for each in bits))
        if callee.text in GENERIC_FUNCTIONS and (scalar := scalar_of(common_type(*(each.type for each in arguments)))):
            call.type = f"{scalar}N"
    return call


def macro_symbol(body: str, known: Mapping[str, Symbol]) -> Symbol:
    """Of a macro without parameters."""
    nodes = _Parser(body, 0, len(body), ChainMap({}, dict(known)), Parsed(body)).whole()
    if len(nodes) != 1:
        return Symbol("macro")
    if nodes[0].kind == "name" and nodes[0].symbol and nodes[0].symbol.kind == "type":
        return nodes[0].symbol
    return Symbol("macro", nodes[0].type, nodes[0].known, text=" ".join(body.replace("\\", " ").split()))


def parse(code: str, known: Mapping[str, Symbol]) -> Parsed:
    """`code` has no comments or strings. `known` holds what is declared elsewhere."""
    parsed = Parsed(code)
    scope = ChainMap(parsed.symbols, dict(known))
    macros = [each for each in _DIRECTIVE.finditer(code) if each[1]]
    for macro in macros:
        if macro[1] in known and known[macro[1]].kind == "macro" and f"ifndef {macro[1]}" in code:
            continue  # it is only a default
        symbol = Symbol("function") if macro[2] else macro_symbol(macro[3], scope)
        if (earlier := parsed.symbols.get(macro[1], symbol)) != symbol:
            symbol = Symbol("macro", common_type(earlier.type, symbol.type), either(earlier.known, symbol.known))
        parsed.symbols[macro[1]] = symbol
    plain = _DIRECTIVE.sub(lambda directive: " " * len(directive[0]), code)
    _Parser(plain, 0, len(plain), scope, parsed).whole()
    if any(node.kind == "name" and not node.symbol and node.text in parsed.symbols for node in parsed.nodes):
        # A name is used ahead of its declaration.
        parsed.nodes, parsed.returned = [], []
        _Parser(plain, 0, len(plain), scope, parsed).whole()
    for macro in macros:
        if "#" not in macro[3]:  # what is pasted or quoted must keep its spelling
            parameters = dict.fromkeys(re.findall(r"\w+", macro[2] or ""), Symbol("variable"))
            _Parser(code, *macro.span(3), scope.new_child(parameters), parsed).whole()
    return parsed
