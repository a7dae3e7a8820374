"""Looks for the cause once Slang has crashed on a source, which leaves no message."""

from aotc.diagnostics import Diagnostic, Location
from aotc.slang.expressions import parse
from aotc.slang.text import code_only


def derivatives_of_bound_methods(file: str, source: str) -> list[Diagnostic]:
    """As in `bwd_diff(ball.gap)`, where `ball` is a value."""
    code, found = code_only(source), []
    for node in parse(code, {}).nodes:
        if (
            node.kind != "call"
            or node.text.lstrip("_") not in ("fwd_diff", "bwd_diff")
            or node.parts[-1].kind != "member"
        ):
            continue
        method = node.parts[-1]
        owner = method.parts[0]
        if owner.text == "this" or (owner.symbol.kind != "type" if owner.symbol else owner.kind != "name"):
            value, type_ = " ".join(code[owner.start : owner.end].split()), owner.type or "Type"
            message = (
                "Slang crashes on the derivative of a value's method; name its type and pass the value, "
                f"as in {node.text}({type_}.{method.text})({value}, ...)"
            )
            found.append(Diagnostic(Location(file, code.count("\n", 0, node.start) + 1), message))
    return found
