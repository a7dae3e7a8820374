"""Prints a program as Slang, and its kernel as an entry of a spec."""

import re
import textwrap

from .tree import GENERICS, INTERFACE, INTERFACE_METHOD, NO_DIFF_FIELD, STRUCTS, Node

# Fields in braces are a node's type, its label and its children.
_EXPRESSIONS = {
    "variable": "{label}",
    "member": "{0}.{label}",
    "swizzle": "{0}.{label}",
    "index": "{0}[{1}]",
    "cell": "{0}[tid, {1}]",
    "binary": "({0} {label} {1})",
    "compare": "({0} {label} {1})",
    "logic": "({0} {label} {1})",
    "not": "!{0}",
    "negate": "(-{0})",
    "choose": "({0} ? {1} : {2})",
    "builtin": "{label}({all})",
    "convert": "{type}({0})",
    "construct": "{type}({all})",
    "list": "{{{all}}}",
    "detach": "detach({0})",
    "no_diff": "(no_diff {0})",
    "call": "{label}({all})",
    "method": "{0}.{label}({rest})",
    "before": "{label}{0}",
    "after": "{0}{label}",
}
_SHARED_NAMES = re.compile(rf"\b({'|'.join(STRUCTS)}|{INTERFACE}|kernel|helper\d+)\b")


def _expression(node):
    if node.kind == "constant":
        text = str(node.label).lower()
        if node.type not in ("float", "int", "bool"):
            return f"{node.type}({text})"
        return f"({text})" if node.label < 0 else text
    parts = [_expression(child) for child in node.children]
    fields = {"type": node.type, "label": node.label, "all": ", ".join(parts), "rest": ", ".join(parts[1:])}
    return _EXPRESSIONS[node.kind].format(*parts, **fields)


def _bare(node):
    text = _expression(node)
    return text[1:-1] if node.kind in ("binary", "compare", "logic", "choose") else text


def _braces(lines):
    text = "\n".join(lines)
    if "\n" not in text:
        return f"{{ {text} }}"
    return f"{{\n{textwrap.indent(text, '    ')}\n}}"


def _loop(node):
    loop, (start, condition, step, body) = node.label, node.children
    is_named = any(each.kind == "break" and each.label == loop.name for each in body.walk())
    head = f"{loop.name}: " * is_named + ("[ForceUnroll]" if loop.bound is None else f"[MaxIters({loop.bound})]")
    if loop.keyword == "for":
        return f"{head} for ({_statement(start)} {_bare(condition)}; {_statement(step)[:-1]}) {_statement(body)}"
    if loop.keyword == "while":
        return f"{head} while ({_bare(condition)}) {_statement(body)}"
    return f"{head} do {_statement(body)} while ({_bare(condition)});"


def _statement(node):
    match node:
        case Node("block", children=statements):
            return _braces(map(_statement, statements))
        case Node("empty"):
            return ";"
        case Node("declare", label=(type, name), children=value):
            return f"{type} {name}{''.join(f' = {_bare(each)}' for each in value)};"
        case Node("assign", label=operator, children=(place, value)):
            return f"{_expression(place)} {operator}= {_bare(value)};"
        case Node("evaluate", children=(value,)):
            return f"{_bare(value)};"
        case Node("if", children=(condition, then, otherwise)):
            rest = f" else {_statement(otherwise)}" if otherwise.children else ""
            return f"if ({_bare(condition)}) {_statement(then)}{rest}"
        case Node("switch", children=(selector, *cases)):
            return f"switch ({_bare(selector)}) {_braces(map(_statement, cases))}"
        case Node("case", label=value, children=(body,)):
            return f"{'default' if value is None else f'case {value}'}: {_statement(body)}"
        case Node("loop"):
            return _loop(node)
        case Node("return", children=value):
            return f"return{''.join(f' {_bare(each)}' for each in value)};"
        case Node("break" | "continue", label=name):
            return f"{node.kind} {name};" if name else f"{node.kind};"
    raise ValueError(node.kind)


def _parameter(parameter):
    if parameter.name == "tid":
        return "int tid : SV_DispatchThreadID"
    if parameter.is_tensor:
        return f"{parameter.qualifier}<{parameter.type}, {1 + parameter.is_written}> {parameter.name}"
    return f"{parameter.qualifier} {parameter.type} {parameter.name}".strip()


def _function(function):
    parameters = function.parameters[bool(function.owner) :]
    generics = "".join({GENERICS[each.type][0] for each in parameters if each.type in GENERICS})
    mutating = "[mutating] " * bool(function.owner and function.parameters[0].is_written)
    signature = f"{function.result} {function.name}{generics}({', '.join(map(_parameter, parameters))})"
    return f"{mutating}[Differentiable] {signature} {_statement(function.body)}"


def _struct(name, methods):
    fields = " ".join(
        f"{'no_diff ' * (field == NO_DIFF_FIELD)}{type} {field};" for field, type in STRUCTS[name].items()
    )
    base = INTERFACE if any(each.name == INTERFACE_METHOD for each in methods) else "IDifferentiable"
    return f"struct {name} : {base} {_braces([fields, *map(_function, methods)])};"


def slang(program):
    """Each name at file scope ends in the seed, so that programs can be compiled together."""
    text = "\n".join(_function(each) for each in program.functions if not each.owner)
    for name in reversed(STRUCTS):
        methods = [each for each in program.functions if each.owner == name]
        if methods or name in text:
            text = f"{_struct(name, methods)}\n{text}"
    if INTERFACE in text:
        method = f"[Differentiable] float {INTERFACE_METHOD}(float x);"
        text = f"interface {INTERFACE} : IDifferentiable {{ {method} }}\n{text}"
    return _SHARED_NAMES.sub(rf"\1_{program.seed}", text) + "\n"


def spec_entry(program, modes="true"):
    mapped = [each.name for each in program.kernel.parameters if each.spread != "whole" and each.is_read]
    launch = "grid: counts" if program.is_grid else f"map: [{', '.join(mapped)}]"
    return f"{program.name}: {{source: {program.name}.slang, {launch}, differentiable: {modes}}}"


def project(programs, modes="true"):
    """The arguments of support.write_project, other than the folder."""
    return {
        "source": "",
        "kernels": "\n".join(spec_entry(each, modes) for each in programs),
        "files": {f"{each.name}.slang": f"import aotc;\n{slang(each)}" for each in programs},
    }
