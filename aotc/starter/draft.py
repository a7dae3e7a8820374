"""Drafts a spec for Slang files. Each guess is built, and gives way to the next if it fails."""

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from aotc.build import compile_spec
from aotc.diagnostics import BuildError, Diagnostic, Location, Refusal, error_at, has_errors
from aotc.signatures import slang_options
from aotc.slang.jobs import GENERATED_PATH, Query, Reflected, ReflectJob, Signature, Target
from aotc.spec.reader import read_spec
from aotc.starter import guesses
from aotc.starter.functions import Function, find_functions, read_code
from aotc.starter.guesses import Entry
from aotc.workers import WorkerCrash, Workers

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

    @property
    def chosen(self) -> list[_Kernel]:
        return [each for each in self.kernels if not each.left_out]

    def text(self, folder: Path | None) -> str:
        """Paths are from the folder, or else as they were given."""

        def place(path: Path) -> str:
            return Path(os.path.relpath(path.resolve(), folder.resolve()) if folder else path.absolute()).as_posix()

        lines = ["# yaml-language-server: $schema=./kernels.schema.json", f"name: {_flow(self.name)}"]
        settings = {"include": list(map(place, self.include)), "defines": self.defines}
        lines += [*(f"{key}: {_flow(value)}" for key, value in settings.items() if value), "kernels:"]
        for kernel in self.kernels:
            keys = {"source": place(kernel.source)} | {"function": kernel.function} | kernel.candidates[0].keys
            own = [f"{_flow(kernel.name)}:"]
            for key, value in keys.items():
                remark = f"  # {text}" if (text := kernel.candidates[0].remarks.get(key)) else ""
                if key == "args":
                    own += [f"  args:{remark}", *(f"    {_flow(name)}: {_flow(each)}" for name, each in value.items())]
                elif (key, value) != ("function", kernel.name):
                    own.append(f"  {key}: {_flow(value)}{remark}")
            if kernel.left_out:
                own = [f"# {line}" for line in [f"{own[0]}  # {' '.join(kernel.left_out.split())}", *own[1:]]]
            lines += [f"  {line}" for line in own]
        return "\n".join(lines) + "\n"

    def summary(self) -> str:
        lines = [f"Kernels: {', '.join(each.name for each in self.chosen)}"] * bool(self.chosen)
        return "\n".join(lines + [f"Left out {each.name}: {each.left_out}" for each in self.kernels if each.left_out])


def draft_spec(name: str, sources: list[Path], include: list[Path], defines: list[str]) -> Draft:
    draft = Draft(name, include, dict(each.partition("=")[::2] if "=" in each else (each, "1") for each in defines))
    codes = {source: _read(source) for source in sources}
    with Workers() as workers, tempfile.TemporaryDirectory(prefix="aotc-") as scratch:
        drafter = _Drafter(draft, workers, Path(scratch, "kernels.yaml"), codes)
        for source in codes:
            drafter.add_functions(source)
        drafter.settle()
    if not draft.chosen:
        raise Refusal(f"found no function that can be a kernel, outside structs\n{draft.summary()}".strip())
    return draft


def _read(source: Path) -> str:
    try:
        return read_code(source.read_text(encoding="utf-8-sig", errors="replace"))
    except OSError as error:
        raise error_at(Location(str(source)), f"cannot read it: {error.strerror}") from None


class _Drafter:
    def __init__(self, draft: Draft, workers: Workers, spec: Path, codes: dict[Path, str]) -> None:
        self._draft, self._workers, self._spec = draft, workers, spec
        self._functions = {source: list(find_functions(code)) for source, code in codes.items()}
        self._code = "\n".join(codes.values())
        self._names: set[str] = set()
        # A function that is named anywhere but in its own declarations is a helper.
        self._mentions = Counter(re.findall(r"(?<![\w.])\w+(?=\s*[(<)])", self._code))
        self._mentions.subtract(
            re.findall(r"^(?!\s*return)[\w <>,]*[\w>] (\w+)\s*\([^;{}=]*\)\s*;$", self._outside_bodies(), re.M)
        )

    def _outside_bodies(self) -> str:
        code = self._code
        for function in (each for functions in self._functions.values() for each in functions):
            code = code.replace(function.body, "{}", 1)
        return code

    def _write(self, kernels: Iterable[_Kernel]) -> Path:
        self._spec.write_text(replace(self._draft, kernels=list(kernels)).text(None), encoding="utf-8")
        return self._spec

    def _reflect(self, source: Path, queries: list[Query]) -> Reflected:
        spec, faults = read_spec(self._write([_Kernel("any", source, "any")]))
        if has_errors(faults):
            raise Refusal("; ".join(each.message for each in faults))
        try:
            reflected: Reflected = self._workers.run(
                ReflectJob(slang_options(spec, "spirv"), str(source), tuple(queries))
            )
        except WorkerCrash as crash:
            raise error_at(Location(str(source)), f"Slang crashed while reading this file ({crash})") from None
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
        kernels = {name: _Kernel(self._new_name(name), source, name, []) for name in functions}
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
            elif not kernel.candidates:
                kernel.left_out = answer[0].message
        for kernel in kernels.values():
            kernel.candidates = kernel.candidates or [Entry()]
        self._draft.kernels += kernels.values()

    def _new_name(self, function: str) -> str:
        name = re.sub(r"^[\d_]+", "", re.sub(r"\W+", "_", function, flags=re.ASCII))[:80] or "kernel"
        while name in self._names:
            name += "_2"
        self._names.add(name)
        return name

    def _why_no_kernel(self, function: Function, signature: Signature) -> str | None:
        if "graphics_stage" in function.attributes:
            return "it is not a compute shader"
        if guesses.is_kernel(function, signature):
            return None
        name = function.name.rpartition(":")[2]
        definitions = sum(each.name.rpartition(":")[2] == name for own in self._functions.values() for each in own)
        if self._mentions[name] > definitions:
            return "a helper, which other code calls"
        return None if guesses.writes_anything(signature) else "it has no result"

    def _failures(self, kernels: list[_Kernel], only: Target) -> dict[str, str]:
        """Why kernels do not build, by their names."""
        errors: list[Diagnostic] = []
        try:
            compile_spec(self._write(kernels), self._workers, (only,))
        except BuildError as error:
            errors = [each for each in error.diagnostics if each.severity == "error"]
        if errors and len(kernels) == 1:
            return {kernels[0].name: re.sub(r"^kernel '\w+'( \(.*?\))?: ", "", errors[0].message)}
        names, found = {each.name for each in kernels}, dict[str, str]()
        for each in errors:
            if named := re.match(r"kernel '((\w+?)(?:_bwd|_jvp)?)'(?: \(.*?\))?: (.*)", each.message, re.DOTALL):
                found.setdefault(named[1] if named[1] in names else named[2], named[3])
        if errors and not found:  # Slang's own messages name a line, and no kernel
            half = len(kernels) // 2
            return self._failures(kernels[:half], only) | self._failures(kernels[half:], only)
        return found

    def settle(self) -> None:
        waiting, first_failures = self._draft.chosen, dict[str, tuple[Entry, str]]()
        while waiting and (failures := self._failures(waiting, "spirv")):
            for kernel in (each for each in waiting if each.name in failures):
                first_failures.setdefault(kernel.name, (kernel.candidates[0], failures[kernel.name]))
                del kernel.candidates[0]
                if not kernel.candidates:
                    entry, kernel.left_out = first_failures[kernel.name]
                    kernel.candidates = [entry]
            waiting = self._draft.chosen
        while waiting and (failures := self._failures(waiting, "ptx")):
            for kernel in (each for each in waiting if each.name in failures):
                reason = " ".join(f"not for CUDA: {failures[kernel.name]}".split())[:200]
                kernel.candidates[0] |= Entry({"targets": ["spirv"]}, {"targets": reason})
            waiting = [each for each in waiting if each.name not in failures]
