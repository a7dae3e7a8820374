"""What a function's text and signature suggest for its entry in a spec. Each list has the likeliest first."""

import itertools
import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from aotc import slang_types as types
from aotc.plan.launch import MAX_THREADS
from aotc.slang.jobs import Signature
from aotc.slang.text import Unbalanced, bracket_end
from aotc.starter.functions import Function, Generic, split_list

_WHOLE_GROUPS = re.compile(r"\b(\w*MemoryBarrier\w*|Wave[A-Z]\w+)\s*\(")
_COUNT = re.compile(r"n|N|count|size|length|len|total|num\w*|\w+_?[cC]ount")
_MOST_BINDINGS = 24


@dataclass
class Entry:
    """A kernel's keys, and for some a remark to the reader."""

    keys: dict[str, Any] = field(default_factory=dict)
    remarks: dict[str, str] = field(default_factory=dict)

    def __or__(self, other: "Entry") -> "Entry":
        return Entry(self.keys | other.keys, self.remarks | other.remarks)


def _values_of(generic: Generic, code: str) -> list[list[str]]:
    bound = re.escape(generic.bound.partition("<")[0].strip())
    if generic.is_value:
        enum = re.search(rf"\benum\s+(?:class\s+)?{bound}\b[^{{]*{{([^}}]*)", code)
        cases = [re.split(r"\W", each)[0] for each in split_list(enum[1])] if enum else []
        return [cases] if cases else [["false", "true"]] if generic.bound == "bool" else [["4"], ["2"], ["1"]]
    if tensor := re.fullmatch(r"I(\w*Tensor\s*<.*>)", generic.bound, re.DOTALL):
        return [[tensor[1]]]
    own = re.findall(rf"\b(?:struct|extension)\s+(\w+)\s*:[^{{;]*\b{bound}\b", code) if bound else []
    if own and re.search(rf"\binterface\s+{bound}\b", code):
        return [list(dict.fromkeys(own))]
    return [["float"], ["int"], ["uint"], ["float3"], *([each] for each in own)]


def template_arguments(function: Function, code: str) -> list[dict[str, list[str]]]:
    names = [each.name for each in function.generics]
    choices = itertools.product(*(_values_of(each, code) for each in function.generics))
    return [dict(zip(names, values)) for values in itertools.islice(choices, _MOST_BINDINGS)]


def _leaf_types(signature: Signature) -> dict[str, types.Type]:
    """By the names that a spec gives them."""
    found, waiting = {}, [(each.name, each.type) for each in signature.parameters if not each.semantic]
    for name, type_ in waiting:
        inner = types.unwrap(type_.content if isinstance(type_, types.Block) else type_)[0]
        if isinstance(inner, types.Struct) and not types.is_data(inner):
            waiting += [(f"{name}.{field}", each) for field, each in inner.fields]
        else:
            found[name] = type_ if types.is_data(type_) else inner
    return found


def _rank(type_: types.Type) -> int:
    """0 also where there are no dimensions to name."""
    if isinstance(type_, types.Buffer):
        return type_.rank
    return type_.rank if isinstance(type_, types.Resource) and not getattr(type_, "any_rank", False) else 0


class _Threads:
    """Which dimensions of a kernel's tensors and textures the thread id runs along."""

    def __init__(self, function: Function, signature: Signature) -> None:
        self._body = function.body
        self._axes: dict[str, str] = {}  # by a name for the id, or for part of it
        for each in signature.parameters:
            if each.semantic == "SV_DISPATCHTHREADID":
                self._axes[each.name] = "xyz"[: (*types.unwrap(each.type)[1], 1)[0]]
        self.width = max(map(len, self._axes.values()), default=1)
        for name, value in re.findall(r"\b(\w+)\s*=(?!=)\s*([\w.()\s]+?)\s*[;,]", self._body):
            if (axes := self._axes_of(value)) and len(re.findall(rf"\b{name}\s*[-+*/]?=(?!=)", self._body)) == 1:
                self._axes[name] = axes

    def _axes_of(self, expression: str) -> str:
        found = re.fullmatch(r"(?:u?int\d?\s*\(|\(u?int\d?\))?\s*(\w+)(?:\.([xyz]+))?\s*\)?", expression)
        whole = self._axes.get(found[1], "") if found else ""
        return "".join(whole["xyz".index(each) :][:1] for each in found[2]) if found and found[2] else whole

    def along(self, name: str, rank: int) -> list[str]:
        """The axis of each dimension, or "", at the access that has most."""
        best = [""] * rank
        for found in re.finditer(
            rf"(?<![\w.]){re.escape(name)}\s*(?:\.(?:load|store|add)\s*(?=\()|(?=\[))", self._body
        ):
            with suppress(Unbalanced):
                indices = split_list(self._body[found.end() + 1 : bracket_end(self._body, found.end()) - 1]) or [""]
                vector = re.fullmatch(r"u?int[234]\s*\((.*,.*)\)", indices[0], re.DOTALL)
                axes = [self._axes_of(each) for each in (split_list(vector[1])[::-1] if vector else indices[:rank])]
                axes = list(axes[0][::-1]) if len(axes[0]) > 1 else axes
                if len(axes) == rank and all(len(each) < 2 for each in axes):
                    best = max(best, axes, key=lambda each: len("".join(each)))
        return best


def _sizes(function: Function, signature: Signature) -> tuple[dict[str, Any], dict[str, str], str | None]:
    """`args`, the size of each axis, and the argument whose shape is just those sizes."""
    threads, leaves = _Threads(function, signature), _leaf_types(signature)
    ranked = {name: type_ for name, type_ in leaves.items() if isinstance(type_, types.Resource) and _rank(type_)}
    along = {name: threads.along(name, _rank(type_)) for name, type_ in ranked.items()}
    used = sorted({axis for axes in along.values() for axis in axes if axis})
    if not used:
        counts = [
            name for name, type_ in leaves.items() if _COUNT.fullmatch(name) and "int" in getattr(type_, "dtype", "")
        ]
        written = [name for name, type_ in ranked.items() if type_.access != "read" and _rank(type_) <= threads.width]
        if counts and not re.search(r"\.[xz]?y\b", function.body):
            return {}, {"x": counts[0]}, None
        if not written:
            return {}, {}, None
        used = list("xyz"[: _rank(ranked[written[-1]])])
        along[written[-1]] = used[::-1]
    taken = {*leaves, *(each.name for each in function.generics)}
    letters = {"x": "N"} if used == ["x"] else {"x": "W", "y": "H", "z": "D"}
    sizes = {axis: letters[axis] + "_size" * (letters[axis] in taken) for axis in used}
    args = {
        name: {"shape": [sizes.get(axis) or re.sub(r"\W+", "_", f"{name}_{at}") for at, axis in enumerate(axes)]}
        for name, axes in along.items()
        if any(axes)
    }
    whole = [name for name, axes in along.items() if "".join(axes[::-1]) == "xyz"[: len(used)] and all(axes)]
    return args, sizes, max(whole, key=lambda name: ranked[name].access != "read", default=None)


def _unpadded(length: int) -> int:
    return next((each for each in (length, length - 1, length - 2) if each.bit_count() == 1), length)


def _counted(function: Function, signature: Signature, sizes: dict[str, str]) -> list[Entry]:
    """A count that the function takes and never reads can only be there to size its launch."""
    return [
        Entry({"grid": sizes | {"x": name, "max": sizes["x"]}}, {"grid": f"check: {name} threads, read on the device"})
        for name, type_ in _leaf_types(signature).items()
        if isinstance(type_, types.Tensor) and (type_.rank, type_.access) == (0, "read") and "x" in sizes
        if "int" in getattr(type_.element, "dtype", "") and not re.search(rf"\b{name.split('.')[0]}\b", function.body)
    ]


def _threaded(function: Function, signature: Signature, code: str) -> list[Entry]:
    args, sizes, like = _sizes(function, signature)
    remark = {"args": "check: sizes of one name must be equal"} if len(args) > 1 else {}
    shapes = Entry({"args": args}, remark) if args else Entry()
    why = "check: one thread for each element" if sizes else "check: nothing shows how many threads it needs"
    grid = (Entry() if like and len(args) == 1 else shapes) | Entry({"grid": like or sizes or 1}, {"grid": why})
    grids = [shapes | each for each in _counted(function, signature, sizes)] + [grid]
    shared = re.findall(r"\bgroupshared\b[^;=\[]*?(\w+)\s*((?:\[[^\]]*\]\s*)*);", code)
    own = [dims for name, dims in shared if re.search(rf"\b{name}\b", function.body)]
    constants = dict(re.findall(r"\b(\w+)\s*=\s*(\d+)\s*;", code)) | signature.template_values
    lengths = [str(constants.get(each.strip(), each.strip())) for each in re.findall(r"\[([^\]]*)\]", "".join(own[:1]))]
    sizes = sizes or {"x": "1"}
    # A shared array is often as long as the group is wide, or a little padded.
    widths = [_unpadded(int(each)) for each in lengths[::-1] if each.isdecimal()]
    if not len(lengths) == len(widths) == len(sizes) or not 1 < math.prod(widths) <= MAX_THREADS:
        widths = [[64], [8, 8], [4, 4, 4]][len(sizes) - 1]
    workgroup = dict(zip(sizes, widths))
    counts = {axis: size if size == "1" else f"ceil_div({size}, {workgroup[axis]})" for axis, size in sizes.items()}
    groups = Entry(
        {"groups": counts, "workgroup": workgroup},
        {"groups": "check: there is no guard at the edge", "workgroup": "check: the size that the code expects"},
    )
    in_groups = any((each.semantic or "").startswith("SV_GROUP") for each in signature.parameters)
    is_whole = own or in_groups or _WHOLE_GROUPS.search(function.body)
    return [shapes | groups] if is_whole else [*grids, shapes | groups]


def _mapped(signature: Signature) -> list[Entry]:
    data = [each for each in signature.parameters if types.is_data(each.type)]
    names = [each.name for each in data if each.direction != "result"]
    if not data:
        return [Entry({"grid": 1}, {"grid": "it has no thread id, so it runs once"})]
    remark = {"map": "check: leave out what is the same for every element"} if len(names) > 1 else {}
    return [Entry({"map": names}, remark)]


def writes_anything(signature: Signature) -> bool:
    resources = [each for each in _leaf_types(signature).values() if isinstance(each, types.Resource)]
    return any(each.direction not in ("in", "global") for each in signature.parameters) or any(
        each.access != "read" or getattr(each, "any_rank", False) for each in resources
    )


def is_kernel(function: Function, signature: Signature) -> bool:
    """Whatever else calls it."""
    has_ids = any(each.semantic for each in signature.parameters)
    return bool(signature.workgroup or has_ids or re.search(r"C(UDA|uda)Kernel", function.attributes))


def entries(function: Function, signature: Signature, code: str) -> list[Entry]:
    from_caller = "the caller passes groups=; or add `groups:`"
    if signature.workgroup:
        launches = [Entry({}, {"source": f"an entry point, so {from_caller}"})]
    elif any(each.semantic for each in signature.parameters):
        launches = _threaded(function, signature, code)
    elif is_kernel(function, signature):
        launches = [Entry({"workgroup": 128}, {"workgroup": f"check: the block size; {from_caller}"})]
    else:
        launches = _mapped(signature)
    derivatives = [Entry()]
    if function.is_differentiable:
        why = {"differentiable": "`true` does not build; try it to see why"}
        derivatives = [
            Entry({"differentiable": mode}, {} if mode is True else why) for mode in (True, "bwd", "jvp", False)
        ]
    return [launch | derivative for launch in launches for derivative in derivatives]


def with_fix(entry: Entry, error: str) -> Entry | None:
    """Where the compiler has said just what is missing."""
    found = re.fullmatch(r"argument '(\S+)': the kernel has several samplers;.*`sampler: (\S+)`", error)
    args = entry.keys.get("args", {})
    if not found or "sampler" in args.get(found[1], {}):
        return None
    return entry | Entry({"args": args | {found[1]: args.get(found[1], {}) | {"sampler": found[2]}}})
