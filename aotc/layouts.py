"""Makes the manifest follow the layouts in the compiled SPIR-V, which Slang's reflection does not always give."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from aotc import slang_types as types
from aotc.diagnostics import Refusal
from aotc.entry.entry_point import EntryPoint
from aotc.slang.jobs import Code, Layout, Natives, Path, Place


def as_compiled(entry: EntryPoint, code: Code) -> Natives:
    """With the elements of each buffer, and the values in each constant buffer, where the code has them."""
    natives, elements = entry.natives, dict(entry.natives.elements)
    for name, layout in code.layouts.items():
        binding = entry.bindings.get(name)
        leaf = binding and binding.descriptor == "buffer" and entry.plan.arguments[binding.argument]
        if leaf and isinstance(leaf.type, types.Buffer) and leaf.type.rank:
            array = layout.members[0][2]
            try:
                elements[leaf.source_path] = _element(leaf.type.element, elements[leaf.source_path], array)
            except Refusal as refusal:
                raise Refusal(f"in the buffer '{leaf.name}', {refusal}; use the default data layout") from None
    places = dict(natives.places)
    for number, name in enumerate(entry.block_names):
        if name in code.layouts:
            places |= _places_in_block(natives, number, code.layouts[name])
    return replace(natives, elements=elements, places=places)


def _unwrapped(layout: Layout) -> Layout:
    """Of an array or a matrix, which Slang may have put in a struct by itself."""
    return layout.members[0][2] if layout.members else layout


def _element(declared: types.Data, reflected: types.Data, array: Layout) -> types.Data:
    """As long as the array's stride."""
    assert array.element
    element = _stored(declared, reflected, array.element, array.stride, fills_room=True)
    if element.size != array.stride:
        raise Refusal(f"each {declared.slang} takes {array.stride} bytes, which no array on the host can match")
    return element


def _stored(
    declared: types.Type, reflected: types.Type, layout: Layout, room: int, fills_room: bool = False
) -> types.Data:
    """A type with the code's offsets. A vector that fills its room is as long as its padding makes it."""
    if isinstance(declared, types.Struct):
        assert isinstance(reflected, types.Struct)
        return _stored_struct(declared, reflected, layout, room, fills_room)
    if not isinstance(declared, types.Array):
        return types.as_data(reflected)
    assert isinstance(reflected, types.Array)
    if declared.slang.startswith("vector"):
        return replace(reflected, count=room // layout.stride if fills_room else declared.count)
    array = _unwrapped(layout)
    element = _element(types.as_data(declared.element), types.as_data(reflected.element), array)
    return replace(reflected, element=element, count=array.count)


def _stored_struct(
    declared: types.Struct, reflected: types.Struct, layout: Layout, room: int, fills_room: bool
) -> types.Struct:
    offsets = tuple(offset for _, offset, _ in layout.members)
    if len(offsets) != len(declared.fields):
        raise Refusal(f"the code does not have the fields of {declared.slang}")
    fields = tuple(
        (name, _stored(own, hint, member, end - offset))
        for (name, own), (_, hint), (_, offset, member), end in zip(
            declared.fields, reflected.fields, layout.members, (*offsets[1:], room), strict=True
        )
    )
    end = offsets[-1] + fields[-1][1].size
    align = max(field.align for _, field in fields)
    # Where the code leaves it open, the size stays the one that an array of this struct has.
    size = room if fills_room else reflected.size if end <= reflected.size <= room else types.round_up(end, align)
    if size > room or size % align:
        raise Refusal(f"{declared.slang} lacks the padding at its end that C gives it")
    is_plain = (fields, offsets, size) == (declared.fields, declared.offsets, declared.size)
    return declared if is_plain else types.Struct(declared.slang, fields, offsets, size)


def _places_in_block(natives: Natives, number: int, layout: Layout) -> dict[Path, Place]:
    places = {path: place for path, place in natives.places.items() if place.block == number and place.is_data}
    if natives.blocks[number].name == "globalParams":  # which also holds the globals that this kernel does not use
        members = {each[0].rpartition(".")[2]: each for each in layout.members}
        used = dict.fromkeys(str(path[0]) for path in places)
        layout = Layout(members=tuple(members[name] for name in used if name in members))
    offsets = list(_scalar_offsets(layout, 0))
    if len(offsets) != sum(len(place.offsets) for place in places.values()) or layout.end > natives.blocks[number].size:
        names = ", ".join(sorted({f"'{path[0]}'" for path in places}))
        raise Refusal(
            f"Slang's code does not lay out {names} as its reflection says; use the default data layout, "
            "or pass the values as parameters"
        )
    rest = iter(offsets)
    return {path: replace(place, offsets=tuple(islice(rest, len(place.offsets)))) for path, place in places.items()}


def _scalar_offsets(layout: Layout, at: int, by_columns: bool = False) -> Iterator[int]:
    """In the order of slang_types.scalars_of, which takes a matrix row by row."""
    if layout.element:
        lines = [list(_scalar_offsets(layout.element, at + layout.stride * index)) for index in range(layout.count)]
        yield from (offset for line in (zip(*lines) if by_columns or layout.by_columns else lines) for offset in line)
    elif not layout.members:
        yield from range(at, at + layout.end, layout.stride or 1)
    for _, offset, member in layout.members:
        yield from _scalar_offsets(member, at + offset, layout.by_columns)
