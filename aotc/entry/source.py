"""The generated Slang source for some variants that share a source file and a target."""

from aotc.entry import bits
from aotc.entry.elements import elements_of
from aotc.entry.entry_point import SLOT_FAMILIES, EntryPoint
from aotc.entry.structs import StructAccess
from aotc.plan.model import VariantPlan
from aotc.resources import render
from aotc.slang.jobs import Target
from aotc.targets import markers


def generate_source(plans: list[VariantPlan], target: Target, mirrored: bool) -> tuple[str, list[EntryPoint]]:
    structs = StructAccess(mirrored)
    entries = [EntryPoint(number, plan, target, structs) for number, plan in enumerate(plans)]
    elements = elements_of([leaf for plan in plans for leaf in plan.arguments], structs, target)
    slots = {
        family: {
            name: first + int(name.rpartition("_")[2])
            for entry in entries
            for name in entry.bindings
            if name.rpartition("_")[0] == f"aotc_{family}"
        }
        for family, first in SLOT_FAMILIES.items()
    }
    source = render(
        "entry_points.slang",
        target=target,
        entries=entries,
        elements=elements,
        slots=slots,
        mirrors=structs.mirrors,
        needs_atomics=any(each.is_atomic or each.in_texture or each.shares_words or each.gradient for each in elements)
        or any(plan.mode == "bwd" for plan in plans),
        markers=markers,
        bits=bits,
    )
    return source, entries
