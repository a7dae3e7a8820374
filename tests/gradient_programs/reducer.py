"""Shrinks a failing program for as long as it fails in the same way."""

from dataclasses import replace

from .cases import case_for
from .printer import slang
from .tree import SHAPES, node


def _simpler_expressions(expression):
    yield from {each: None for each in expression.walk() if each.type == expression.type and each is not expression}
    if expression.kind == "constant":
        return
    if expression.type in SHAPES:
        yield node("constant", expression.type, 0.75)
    for value in {"int": (0, 1, 2), "bool": (True, False)}.get(expression.type, ()):
        yield node("constant", expression.type, value)


def _stand_ins(statement):
    """Runs of statements that could take its place."""
    yield ()
    if statement.kind == "if":
        yield from (side.children for side in statement.children[1:] if side.children)
    elif statement.kind == "switch":
        for case in statement.children[1:]:
            yield tuple(each for each in case.children[0].children if each.kind != "break")
    elif statement.kind == "loop":
        start, *_, body = statement.children
        yield (*[start] * (start.kind != "empty"), *body.children)
    elif statement.kind == "assign" and statement.label:
        yield (replace(statement, label=""),)


def _changes(tree, is_place=False):
    """Pairs of a change, which is what goes and what comes, and the tree after it."""
    if tree.type and not is_place:
        yield from (((tree, each), each) for each in _simpler_expressions(tree))
    for at, child in enumerate(tree.children):
        before, after = tree.children[:at], tree.children[at + 1 :]
        if tree.kind == "block" or (child.kind == "case" and len(tree.children) > 2):
            for run in _stand_ins(child):
                yield (child, run), replace(tree, children=(*before, *run, *after))
        is_written = at == 0 and (is_place or tree.kind in ("assign", "before", "after"))
        for change, changed in _changes(child, is_written):
            yield (change, at * bool(tree.type)), replace(tree, children=(*before, changed, *after))


def _used_names(body):
    return {each.label for each in body.walk() if each.kind == "variable"}


def _without_dead_declarations(tree, used):
    kept = (each for each in tree.children if each.kind != "declare" or each.label[1] in used or tree.kind != "block")
    return replace(tree, children=tuple(_without_dead_declarations(each, used) for each in kept))


def _size(program):
    return sum(
        1 + (each.kind != "constant") + (each.kind == "assign" and each.label != "")
        for function in program.functions
        for each in function.body.walk()
    ) + len(program.kernel.parameters)


def _is_well_formed(function):
    """Slang would refuse the others too, but far more slowly."""
    declared = {each.label[1] for each in function.body.walk() if each.kind == "declare"}
    has_result = function.result == "void" or any(each.kind == "return" for each in function.body.children)
    return has_result and _used_names(function.body) <= declared | {each.name for each in function.parameters}


def _candidates(program):
    def with_function(at, **fields):
        functions = list(program.functions)
        functions[at] = replace(functions[at], **fields)
        return replace(program, functions=tuple(functions)).without_unused_functions()

    for at, function in enumerate(program.functions):
        for change, body in _changes(function.body):
            yield (function.name, change), with_function(at, body=body)
            if (tidy := _without_dead_declarations(body, _used_names(body))) != body:
                yield (function.name, change, "tidy"), with_function(at, body=tidy)
    parameters, needed = program.kernel.parameters, _used_names(program.kernel.body) | {"x", "tid", "counts"}
    for unused in (each for each in parameters if each.name not in needed):
        kept = tuple(each for each in parameters if each != unused)
        if not program.is_grid or any(each.is_written for each in kept):
            yield unused, with_function(-1, parameters=kept)


def reduce(case, fails):
    """Yields ever smaller cases for which `fails` is true. The changes that remove most are tried first."""
    rejected, seen = set(), set()
    while True:
        size = _size(case.program)
        smaller = [each for each in _candidates(case.program) if each[0] not in rejected and _size(each[1]) < size]
        for change, program in sorted(smaller, key=lambda each: _size(each[1])):
            if change in rejected or not all(map(_is_well_formed, program.functions)) or slang(program) in seen:
                continue
            seen.add(slang(program))
            if not (candidate := case_for(program)):
                continue
            if fails(candidate):
                yield (case := candidate)
                break
            rejected.add(change)
        else:
            return
