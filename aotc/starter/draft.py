"""Drafts a spec for Slang files. Each guess is built, and gives way to the next if it fails."""

import json
import os
import re
import tempfile
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from aotc.build import compile_spec
from aotc.cache.store import Cache
from aotc.context import Context, path_name
from aotc.diagnostics import BuildError, Diagnostic, Location, Refusal, error_at, has_errors
from aotc.driver.limits import Limits, tells_of_a_limit
from aotc.inputs import Inputs
from aotc.loaders.comments import read_source
from aotc.progress import Progress
from aotc.reflection import reflect, survey
from aotc.slang.jobs import GENERATED_PATH, Query, Reflected, Signature, Target
from aotc.spec.reader import read_spec
from aotc.starter import guesses
from aotc.starter.functions import Function, count_uses, find_functions, read_code
from aotc.starter.guesses import Entry
from aotc.workers import Workers

_PLAIN = re.compile(r"(?!(?i:null|on|off|yes|no)$)[\w./][\w./-]*(::\w+)*", re.ASCII)


@dataclass
class _Kernel:
    name: str
    source: Path
    function: str
    candidates: list[Entry] = field(default_factory=lambda: [Entry()])  # the first is in use
    left_out: str | None = None  # why


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


@dataclass
class Draft:
    name: str
    include: list[Path]
    defines: dict[str, str]
    kernels: list[_Kernel] = field(default_factory=list)
    errors: list[Diagnostic] = field(default_factory=list)  # of the kernels that passed a limit

    @property
    def chosen(self) -> list[_Kernel]:
        return [each for each in self.kernels if not each.left_out]

    def text(self, folder: Path | None) -> str:
        """Paths are from the folder, or else absolute."""

        def place(path: Path) -> str:
            return Path(os.path.relpath(path.resolve(), folder.resolve()) if folder else path.resolve()).as_posix()

        lines = ["# yaml-language-server: $schema=./kernels.schema.json", f"name: {_flow(self.name)}"]
        settings = {"include": list(map(place, self.include)), "defines": self.defines}
        lines += [*(f"{key}: {_flow(value)}" for key, value in settings.items() if value), "kernels:"]
        for kernel in self.kernels:
            keys: dict[str, Any] = {
                "source": place(kernel.source),
                "function": kernel.function,
                **kernel.candidates[0].keys,
            }
            own = [f"{_flow(kernel.name)}:"]
            for key, value in keys.items():
                remark = f"  # {text}" if (text := kernel.candidates[0].remarks.get(key)) else ""
                if key == "args":
                    own += [f"  args:{remark}", *(f"    {_flow(name)}: {_flow(each)}" for name, each in value.items())]
                elif (key, value) != ("function", kernel.name):
                    own.append(f"  {key}: {_flow(value)}{remark}")
            if kernel.left_out:
                own = [f"# {line}" for line in [f"{own[0]}  # {kernel.left_out}", *own[1:]]]
            lines += [f"  {line}" for line in own]
        return "\n".join(lines) + "\n"

    def summary(self) -> str:
        lines = [f"Kernels: {', '.join(each.name for each in self.chosen)}"] * bool(self.chosen)
        return "\n".join(lines + [f"Left out {each.name}: {each.left_out}" for each in self.kernels if each.left_out])


def draft_spec(name: str, sources: list[Path], include: list[Path], defines: list[str], limits: Limits) -> Draft:
    draft = Draft(name, include, dict(each.partition("=")[::2] if "=" in each else (each, "1") for each in defines))
    codes = {source: _read(source) for source in sources}
    with Workers(limits=limits) as workers, tempfile.TemporaryDirectory(prefix="aotc-") as scratch:
        drafter = _Drafter(draft, workers, Path(scratch, "kernels.yaml"), codes)
        for source in codes:
            drafter.add_functions(source)
        drafter.settle()
    if draft.errors and not draft.chosen:
        raise BuildError(draft.errors)
    if not draft.chosen:
        raise Refusal(f"found no function that can be a kernel, outside structs\n{draft.summary()}".strip())
    return draft


def _read(source: Path) -> str:
    if not os.path.isfile(source):  # noqa: PTH113 (Path's raises on a name too long)
        raise error_at(Location(str(source)), "there is no such file")
    return read_code(read_source(source))


class _Drafter:
    def __init__(self, draft: Draft, workers: Workers, spec: Path, codes: dict[Path, str]) -> None:
        self._draft, self._workers, self._spec = draft, workers, spec
        self._functions = {source: list(find_functions(code)) for source, code in codes.items()}
        self._code = "\n".join(codes.values())
        self._names: set[str] = set()
        self._uses = count_uses(self._code)

    def _write(self, kernels: Iterable[_Kernel]) -> Path:
        self._spec.write_text(replace(self._draft, kernels=list(kernels)).text(None), encoding="utf-8")
        return self._spec

    def _reflect(self, source: Path, queries: list[Query]) -> Reflected:
        spec, faults = read_spec(self._write([_Kernel("any", source, "any")]))
        if has_errors(faults):
            raise Refusal("; ".join(each.message for each in faults))
        context = Context(spec, self._workers, Inputs(self._spec.parent), Cache(), Progress())
        [unit] = survey(context, [path_name(spec.kernels[0].entry.source)]).values()
        reflected = reflect(context, "spirv", {unit: queries})[unit]
        if has_errors(reflected.diagnostics):
            raise BuildError(
                replace(each, location=Location(str(source))) if each.location.file == GENERATED_PATH else each
                for each in reflected.diagnostics
            )
        return reflected

    def add_functions(self, source: Path) -> None:
        functions = {each.name: each for each in self._functions[source]}
        asked = [(each, lists) for each in functions.values() for lists in guesses.template_arguments(each, self._code)]
        queries = [
            Query(each.name, tuple((key, values[0]) for key, values in lists.items()), ()) for each, lists in asked
        ]
        kernels = {name: _Kernel(self._new_name(each), source, name, []) for name, each in functions.items()}
        for (function, lists), answer in zip(asked, self._reflect(source, queries).answers, strict=True):
            kernel = kernels[function.name]
            if isinstance(answer, Signature):
                generics = (
                    Entry({"template_args": lists}, {"template_args": "check: the values to build"})
                    if lists
                    else Entry()
                )
                kernel.candidates += [generics | each for each in guesses.entries(function, answer, self._code)]
                kernel.left_out = self._why_no_kernel(function, answer)
            elif self._note_limit(kernel, answer[0].message):  # every build of this source would read it again
                raise BuildError(self._draft.errors)
            elif not kernel.candidates:
                kernel.left_out = _brief(answer[0].message)
        for kernel in kernels.values():
            kernel.candidates = kernel.candidates or [Entry()]
        self._draft.kernels += kernels.values()

    def _note_limit(self, kernel: _Kernel, reason: str) -> bool:
        """Whether the reason is a limit. Then no other guess is tried, as each could take as long."""
        if is_limit := tells_of_a_limit(reason):
            self._draft.errors.append(Diagnostic(Location(str(kernel.source)), f"kernel '{kernel.name}': {reason}"))
        return is_limit

    def _new_name(self, function: Function) -> str:
        name = re.sub(r"^[\d_]+", "", re.sub(r"\W+", "_", function.name, flags=re.ASCII))[:80] or "kernel"
        endings = ["", "_bwd", "_jvp"] if function.is_differentiable else [""]
        while any(name + ending in self._names for ending in endings):
            name += "_2"
        self._names |= {name + ending for ending in endings}
        return name

    def _why_no_kernel(self, function: Function, signature: Signature) -> str | None:
        if "graphics_stage" in function.attributes:
            return "it is not a compute shader"
        if guesses.is_kernel(function, signature):
            return None
        if self._uses[function.name.rpartition(":")[2]] > 0:
            return "a helper, which other code calls"
        return None if guesses.writes_anything(signature) else "it has no result"

    def _failures(self, kernels: list[_Kernel], only: Target) -> dict[str, str]:
        """Why kernels do not build, by their names."""
        try:
            if kernels:
                compile_spec(self._write(kernels), self._workers, (only,))
            return {}
        except BuildError as error:
            messages = [each.message for each in error.diagnostics if each.severity == "error"]
        names, found, is_explained = {each.name for each in kernels}, dict[str, str](), True
        for message in messages:
            if named := re.match(r"kernel '((\w+?)(?:_bwd|_jvp)?)'(?: \(.*?\))?: (.*)", message, re.DOTALL):
                found.setdefault(named[1] if named[1] in names else named[2], named[3])
            elif len(kernels) == 1:
                found.setdefault(kernels[0].name, message)
            else:  # Slang's own messages name a line, and no kernel
                is_explained = False
        rest = [] if is_explained else [each for each in kernels if each.name not in found]
        return found | self._failures(rest[: len(rest) // 2], only) | self._failures(rest[len(rest) // 2 :], only)

    def settle(self) -> None:
        waiting = self._draft.chosen
        likeliest, reasons = {each.name: each.candidates[0] for each in waiting}, dict[str, str]()
        while failures := self._failures(waiting, "spirv"):
            reasons = failures | reasons
            waiting = [each for each in waiting if each.name in failures]
            for kernel in waiting:
                if self._note_limit(kernel, failures[kernel.name]):
                    kernel.left_out = _brief(failures[kernel.name])
                    continue
                fixed = guesses.with_fix(kernel.candidates[0], failures[kernel.name])
                kernel.candidates[:1] = [fixed] if fixed else []
                if not kernel.candidates:
                    kernel.candidates, kernel.left_out = [likeliest[kernel.name]], _brief(reasons[kernel.name])
            waiting = [each for each in waiting if not each.left_out]
        failures = self._failures(self._draft.chosen, "ptx")
        for kernel in (each for each in self._draft.chosen if each.name in failures):
            self._note_limit(kernel, failures[kernel.name])
            remark = f"not for CUDA: {_brief(failures[kernel.name])}"
            kernel.candidates[0] |= Entry({"targets": ["spirv"]}, {"targets": remark})


def _brief(message: str) -> str:
    """On one line, and without this machine's folders."""
    return textwrap.shorten(re.sub(r"(?<= )(?:[A-Z]:)?[/\\](?:[^/\\:]*[/\\])+", "", message), 240, placeholder=" ...")
