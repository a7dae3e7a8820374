"""What changed between two bundles, and whether a program or a device that suited the old one still does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from aotc import manifest
from aotc.bundle import notation
from aotc.profiles import vulkan
from aotc.profiles.needs import needed_limits

_Member = TypeVar("_Member", manifest.Field, manifest.Parameter)
_Named = TypeVar("_Named", manifest.Struct, manifest.Group, manifest.Kernel)
_Terms = tuple[tuple[str, str, int], ...]
_READS_ARGUMENT = "dimension", "argument", "count"


@dataclass(frozen=True)
class Change:
    is_breaking: bool
    what: str

    def of(self, owner: str) -> "Change":
        return Change(self.is_breaking, f"{owner}: {self.what}")


def compare(old: manifest.Manifest, new: manifest.Manifest) -> list[Change]:
    changes = [
        *_changed("the bundle's name", old.name, new.name),
        *_changed(
            "the format version", old.format_version, new.format_version, new.format_version > old.format_version
        ),
        *_changed("the profile", old.profile and old.profile.name, new.profile and new.profile.name, False),
    ]
    for tool in old.compiler.keys() & new.compiler.keys():
        changes += _changed(f"the version of {tool}", old.compiler[tool], new.compiler[tool], False)
    changes += _by_name("struct", old.structs, new.structs, _struct)
    changes += _by_name("struct", old.groups, new.groups, _group)
    changes += _by_name("kernel", old.kernels, new.kernels, _Kernels(old, new).compare)
    return sorted(changes, key=lambda change: (not change.is_breaking, change.what))


def _changed(what: str, old: object, new: object, is_breaking: bool = True) -> Iterator[Change]:
    if old != new:
        before, after = ("none" if each is None else each for each in (old, new))
        yield Change(is_breaking, f"{what} changed from {before} to {after}")


def _by_name(
    noun: str, old: Sequence[_Named], new: Sequence[_Named], compare_pair: Callable[[_Named, _Named], Iterator[Change]]
) -> Iterator[Change]:
    added = {each.name: each for each in new}
    for each in old:
        if each.name in added:
            yield from (change.of(f"{noun} '{each.name}'") for change in compare_pair(each, added.pop(each.name)))
        else:
            yield Change(True, f"{noun} '{each.name}' was removed")
    yield from (Change(False, f"{noun} '{name}' was added") for name in added)


def _members(
    noun: str, old: Sequence[_Member], new: Sequence[_Member], text: Callable[[_Member], str]
) -> Iterator[Change]:
    """Fields and parameters, which callers give by name or by position."""
    before, after = ({each.name: text(each) for each in members} for members in (old, new))
    yield from (Change(True, f"{noun} '{name}' was removed") for name in before if name not in after)
    yield from (Change(True, f"{noun} '{name}' was added") for name in after if name not in before)
    kept = [name for name in before if name in after]
    yield from _changed(
        f"the order of the {noun}s", ", ".join(kept), ", ".join(each for each in after if each in before)
    )
    for name in kept:
        yield from _changed(f"{noun} '{name}'", before[name], after[name])


def _struct(old: manifest.Struct, new: manifest.Struct) -> Iterator[Change]:
    yield from _changed("the size", old.size, new.size)
    yield from _changed("the alignment", old.align, new.align)
    yield from _members("field", old.fields, new.fields, lambda each: f"{notation.field_text(each)} at {each.offset}")


def _group(old: manifest.Group, new: manifest.Group) -> Iterator[Change]:
    return _members("field", old.fields, new.fields, notation.parameter_text)


def _is_nameable(option: manifest.Option) -> bool:
    return option.required or option.kind == "template"


def _options(old: manifest.Kernel, new: manifest.Kernel) -> Iterator[Change]:
    before, after = ({each.name: each for each in kernel.options} for kernel in (old, new))
    for name, option in before.items():
        if _is_nameable(option) and not (name in after and _is_nameable(after[name])):
            yield Change(True, f"callers can no longer name the option {name}")
    for name, option in after.items():
        if option.required and not (name in before and before[name].required):
            yield Change(True, f"callers must now name the option {name}")
    # C++ takes them by position, so a new number must come after those that callers could already give.
    kept = [name for name in before if name in after and _is_nameable(before[name])]
    order = [name for name in after if name in kept or (name not in before and isinstance(after[name].values[0], int))]
    if order[: len(kept)] != kept:
        yield from _changed("the order of the options", ", ".join(kept), ", ".join(order))


class _Kernels:
    def __init__(self, old: manifest.Manifest, new: manifest.Manifest) -> None:
        self._structs = [{each.name: each for each in bundle.structs} for bundle in (old, new)]

    def compare(self, old: manifest.Kernel, new: manifest.Kernel) -> Iterator[Change]:
        yield from _options(old, new)
        shared = sorted(old.variants[0].options.keys() & new.variants[0].options.keys())
        heirs: dict[tuple[object, ...], list[manifest.Variant]] = {}
        for variant in new.variants:
            heirs.setdefault(tuple(map(variant.options.get, shared)), []).append(variant)
        labels: dict[Change, list[str]] = {}
        matched, kept = set(), 0
        for variant in old.variants:
            # Where one side has an option that the other lacks, the nearest variant is the same one.
            outcomes = [
                (list(self._variant(variant, heir)), heir.label)
                for heir in heirs.get(tuple(map(variant.options.get, shared)), [])
            ]
            changes, label = min(outcomes, key=lambda each: _count_breaks(each[0]), default=([], None))
            if label is None or (
                len(variant.options) > len(shared) and _count_breaks(changes) and len(old.variants) > 1
            ):
                yield Change(True, f"the variant {variant.label} was removed")
                continue
            matched.add(label)
            kept += 1
            for change in changes:
                labels.setdefault(change, []).append(variant.label)
        for change, where in labels.items():
            yield change if len(where) == kept else change.of(f"with {'; '.join(where)}")
        for variant in new.variants:
            if variant.label and variant.label not in matched:
                yield Change(False, f"the variant {variant.label} was added")

    def _variant(self, old: manifest.Variant, new: manifest.Variant) -> Iterator[Change]:
        parameters = list(_members("parameter", old.parameters, new.parameters, notation.parameter_text))
        yield from parameters
        yield from _arguments(old, new, bool(parameters))
        yield from (Change(True, f"it now requires {rule}") for rule in _rules_beyond(new, old))
        yield from (Change(False, f"it no longer requires {rule}") for rule in _rules_beyond(old, new))
        # A caller that counts the groups depends on their size.
        counts_groups = any(each.kind == "groups" for each in old.parameters) and old.workgroup != new.workgroup
        if (old.launch, old.workgroup, _sizes(old)) != (new.launch, new.workgroup, _sizes(new)):
            yield from _changed("the launch", notation.launch_text(old), notation.launch_text(new), counts_groups)
        yield from _gone_and_new("the target", list(old.programs), list(new.programs))
        for target in old.programs.keys() & new.programs.keys():
            before, after = old.programs[target], new.programs[target]
            if [each.sha256 for each in before.with_fallback] != [each.sha256 for each in after.with_fallback]:
                yield Change(False, f"the {target} code changed")
            yield from _architectures(before, after)
            if before.requirements and after.requirements:
                yield from _requirements(before.requirements, after.requirements)
                yield from _limits(_own_limits(old, self._structs[0]), _own_limits(new, self._structs[1]))


def _count_breaks(changes: list[Change]) -> int:
    return sum(change.is_breaking for change in changes)


def _gone_and_new(noun: str, old: Sequence[str], new: Sequence[str]) -> Iterator[Change]:
    yield from (Change(True, f"{noun} {name} was removed") for name in old if name not in new)
    yield from (Change(False, f"{noun} {name} was added") for name in new if name not in old)


def _arguments(old: manifest.Variant, new: manifest.Variant, has_new_types: bool) -> Iterator[Change]:
    """What the parameters' types leave unsaid."""
    before = {each.name: each for each in old.arguments}
    for now in new.arguments:
        if not (was := before.get(now.name)):
            continue
        name = f"'{now.name}'"
        if not has_new_types and len(now.path) > 1:  # a derivative uses a struct's tensors in its own way
            yield from _changed(name, notation.element_text(was), notation.element_text(now))
        yield from _changed(f"the format of {name}", was.format, now.format)
        yield from _changed(f"the storage of {name}", was.storage, now.storage)
        samplers = (notation.sampler_text(each.sampler) for each in (was, now))
        yield from _changed(f"the sampler of {name}", next(samplers), next(samplers), False)
        yield from _changed(name, was.need, now.need, now.need != "optional")
        if was.spans_call != now.spans_call:
            yield Change(now.spans_call, f"{name} can {'no longer' if now.spans_call else 'now'} be broadcast")
        if bool(was.refusal) != bool(now.refusal):
            yield Change(bool(now.refusal), f"{name} can {'no longer' if now.refusal else 'now'} be given")


def _named_terms(variant: manifest.Variant, formula: manifest.Formula) -> _Terms:
    """Free of the spec's names for sizes, and of the arguments' order."""
    return tuple(
        (term.op, variant.arguments[term.argument].name if term.op in _READS_ARGUMENT else "", term.value)
        for term in formula.terms
    )


def _sizes(variant: manifest.Variant) -> list[_Terms]:
    return [_named_terms(variant, size) for size in variant.sizes]


def _equation(variant: manifest.Variant, rule: manifest.ShapeRule) -> tuple[_Terms, _Terms]:
    return (("dimension", variant.arguments[rule.argument].name, rule.dimension),), _named_terms(variant, rule.size)


def _rules_beyond(variant: manifest.Variant, other: manifest.Variant) -> Iterator[str]:
    """The shape rules of `variant` that do not follow from those of `other`."""
    equations = [_equation(other, rule) for rule in other.shape_rules]
    definitions = dict(equations)

    def expand(terms: _Terms) -> _Terms:
        return tuple(each for term in terms for each in definitions.get((term,), (term,)))

    known = {(expand(dimension), expand(size)) for dimension, size in equations}
    for rule in variant.shape_rules:
        dimension, size = map(expand, _equation(variant, rule))
        if dimension != size and (dimension, size) not in known:
            yield notation.rule_text(variant, rule)


def _architectures(old: manifest.Program, new: manifest.Program) -> Iterator[Change]:
    """PTX also runs on later architectures, and a cubin is what lets an older driver run the kernel."""
    if old.images and new.images:
        before, after = (min(int(each.architecture.removeprefix("sm_")) for each in one.images) for one in (old, new))
        yield from _changed("the oldest CUDA architecture", f"sm_{before}", f"sm_{after}", after > before)
    cubins = [[each.architecture for each in one.images if each.kind == "cubin"] for one in (old, new)]
    yield from _gone_and_new("the cubin for", *cubins)


def _requirements(old: manifest.Requirements, new: manifest.Requirements) -> Iterator[Change]:
    before, after = (
        {*each.features, *(f"linear filtering of '{name}'" for name in each.linear_filtering)}
        | {f"a wave size of {size}" for size in [each.wave_size] if size}
        for each in (old, new)
    )
    everywhere = vulkan.BUILT_IN["vulkan-1.1"].features
    yield from (Change(name not in everywhere, f"it now needs {name}") for name in after - before)
    yield from (Change(False, f"it no longer needs {name}") for name in before - after)


def _own_limits(variant: manifest.Variant, structs: dict[str, manifest.Struct]) -> dict[str, int]:
    """Without the report of a bad index, which aotc adds by itself, as long as every device has room for that."""
    limits = needed_limits(variant, structs)
    bindings = variant.programs["spirv"].with_fallback[-1].bindings
    has_report = variant.faults and any(each.descriptor == "report" for each in bindings)
    if has_report and limits.get("storage_images", 0) <= vulkan.LIMITS["storage_images"][1]:
        limits["storage_images"] = limits.get("storage_images", 0) - 1
    return limits


def _limits(old: dict[str, int], new: dict[str, int]) -> Iterator[Change]:
    for name in old | new:
        before, after = old.get(name, 0), new.get(name, 0)
        # The others follow from aotc's own choices, and matter only past what every device has.
        counts = name in manifest.Requirements.model_fields or max(before, after) > vulkan.LIMITS[name][1]
        if counts and before != after:
            yield Change(after > before, f"{name} {'rose' if after > before else 'fell'} from {before} to {after}")
