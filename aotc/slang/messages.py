"""Turns Slang's messages into diagnostics."""

import re
from dataclasses import replace
from pathlib import Path

from aotc.diagnostics import Diagnostic, Location
from aotc.slang.jobs import GENERATED_PATH

MODULE_FOLDER = Path(__file__).parent / "module"

# These only repeat that an earlier error happened, or do not apply once aotc has wrapped the function.
_ECHOES = ("import failed due to compilation error", "compilation ceased", "entry point parameter treated as uniform")
_TENSOR_TYPE = re.compile(r"'(W|RW|Atomic|Texture|RWTexture)?Tensor'")
_REPLACEMENTS = {
    name: replacement
    for names, replacement in {
        "ContextND Context Context0D Context1D Context2D Context3D Context4D Context5D "
        "CallShapeInfo CallIdArg GridArg ThreadIdArg": (
            "use a `grid:` kernel and SV_DispatchThreadID, or map over a tensor of coordinates"
        ),
        "RandFloatArg WangHashArg": "hash SV_DispatchThreadID in the kernel, or pass a tensor of random numbers",
        "ValueRef RWValueRef": "use a Tensor or RWTensor of rank 0",
        "NDBuffer RWNDBuffer": "use a Tensor or RWTensor",
        "GradInTensor GradOutTensor GradInOutTensor": "use a WDiffTensor, DiffTensor or RWDiffTensor",
        "IBaseTensor": "use ITensor",
        "read_buffer write_buffer accumulate_buffer _data _strides _offset _shape data_ptr data_ptr_at stride": (
            "use load, store, add and shape or size, which follow any strides"
        ),
        "_primal _grad_in _grad_out primal diff": "load through the tensor itself, under detach() if need be",
        "get getv set setv": "use load and store",
        "sample": "interpolate between loads, or use a Texture2D and a SamplerState",
        "InterlockedAnd InterlockedOr InterlockedXor InterlockedCompareExchange": "use an AtomicTensor",
    }.items()
    for name in names.split()
}
_RICH_MESSAGE = re.compile(
    r"^(?:fatal |internal )?(error|warning)\[\w+\]: (.*)(?:\n *--> (.*):(\d+):\d+)?", re.MULTILINE
)


def _location(file: str, line: str) -> Location:
    is_own = not file or file == GENERATED_PATH or Path(file).parent.parent == MODULE_FOLDER.parent
    return Location(GENERATED_PATH) if is_own else Location(file, int(line))


def _with_fix(message: str) -> str:
    for name in re.findall(r"'(\w+)'", message)[:1]:
        if name in _REPLACEMENTS and re.match("undefined identifier|'\\w+' is not a member of '\\w*Tensor", message):
            return f"'{name}' is not part of what aotc covers of SlangPy and slang-torch; {_REPLACEMENTS[name]}"
    if "createSet called with non-global operands" in message:
        return "Slang cannot differentiate a parameter of an interface type here; make it generic, as in f<T : I>(T p)"
    if message.startswith("undefined identifier") and _TENSOR_TYPE.search(message):
        return f"{message.split(';')[0]}; add `import aotc;` at the top of the file"
    if message.startswith("undefined identifier") and ";" not in message:
        return f"{message}; check the spelling, or declare or import it"
    if message.startswith("cannot open file"):
        return f"{message}; check the name, or add its folder to `include:` in the spec"
    if "l-value" in message or "'store' is not a member of 'Tensor" in message:
        return f"{message}; to write to a tensor, make it an RWTensor"
    if re.match(r"expected \d+ elements, but pack|no overload for '(operator\[\]|load|store)'", message):
        return f"{message}; a tensor takes one whole number for each of its dimensions"
    return message


def places_of(code: str, messages: str) -> list[tuple[Location, int]]:
    """The line and column of each message that has this code."""
    rows = (line.split("\t") for line in messages.splitlines() if line.startswith(f"{code}\t"))
    return [(Location(file, int(line)), int(column)) for _, _, file, line, column, *_ in rows]


def parse_messages(messages: str) -> list[Diagnostic]:
    """Errors in aotc's own source are placed at GENERATED_PATH, and warnings there are dropped."""
    found: list[Diagnostic] = []
    for fields in (line.split("\t", 7) for line in messages.splitlines()):
        if len(fields) < 8:
            continue
        _, kind, file, line, _, _, _, message = fields
        message = message.rstrip(".")
        if kind == "warning" or kind.endswith("error"):
            found.append(Diagnostic(_location(file, line), message, "warning" if kind == "warning" else "error"))
            described = message.startswith(_ECHOES)
        elif found and kind == "span" and message and not described:
            # The first span repeats the headline with the details filled in.
            headline = found[-1].message
            detailed = message if len(message) > len(headline) or headline in message else f"{headline}: {message}"
            found[-1], described = replace(found[-1], message=detailed), True
        elif found and kind == "note" and message.startswith("did you mean"):
            found[-1] = replace(found[-1], message=f"{found[-1].message}; {message}")
    if not found:
        for severity, message, file, line in _RICH_MESSAGE.findall(messages):
            found.append(Diagnostic(_location(file, line), message, severity))
    return [
        replace(each, message=_with_fix(each.message))
        for each in found
        if not each.message.startswith(_ECHOES) and (each.severity == "error" or each.location.file != GENERATED_PATH)
    ]
