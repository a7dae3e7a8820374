"""The Slang statements that load, store and update one element of a tensor."""

import math
from dataclasses import dataclass, field

from aotc import slang_types as types
from aotc.entry import bits
from aotc.entry.gradients import Component, components
from aotc.entry.structs import StructAccess
from aotc.formats import STORAGES
from aotc.plan.model import Leaf
from aotc.slang.jobs import Target

DROPS_STORES = 256  # aotc_takes_stores has the same number


def storage_code(leaf: Leaf) -> int:
    """How a tensor tells the load and store of its element type which form memory has."""
    return (1 + list(STORAGES).index(leaf.storage.name) if leaf.storage else 0) + DROPS_STORES * leaf.drops_stores


@dataclass
class Form:
    """An element type in one storage. Statements act on `aotc_value` and the address `aotc_at`."""

    load: list[str]
    store: list[str]
    decode: str = ""  # of `aotc_bits`, for texture tensors
    encode: str = ""


@dataclass
class Gradient:
    """As in Element, but of its Differential."""

    open_type: str
    opened: str
    closed: str
    components: list[Component]


@dataclass
class Element:
    slang: str
    open_type: str
    opened: str  # the element `aotc_element` as the open type
    closed: str  # and `aotc_value` as the element
    scalars: list[tuple[str, int, types.Scalar]]
    forms: dict[int, Form] = field(default_factory=dict)  # by storage code
    is_atomic: bool = False
    in_texture: bool = False
    shares_words: bool = False
    gradient: Gradient | None = None


def _by_words(leaf: Leaf, data: types.Data, target: Target) -> Form:
    """For an element that starts on a word. Its padding is its own, so whole words are written."""
    scalars, form = bits.stored_scalars(data, leaf.storage), Form([], [])
    parts: dict[int, list[tuple[int, str]]] = {}
    for path, offset, scalar in scalars:
        encoded = bits.encode(scalar, leaf.storage, f"aotc_value{path}")
        if scalar.size == 8:
            form.store.append(f"aotc_set_pair(aotc_at, {offset}u, {encoded});")
        else:
            parts.setdefault(offset & ~3, []).append((offset & 3, encoded))
    words = {offset: bits.joined(each) for offset, each in parts.items()}

    # CUDA moves up to four words at once. Vulkan leaves that to the driver.
    run = math.gcd(leaf.element_size, 16) if target == "ptx" and data.align < 8 else 4
    for start in words if run == 4 else range(0, leaf.element_size, run):
        if run == 4:
            form.load.append(f"let aotc_run{start} = aotc_word(aotc_at, {start}u);")
            form.store.append(f"aotc_set_word(aotc_at, {start}u, {words[start]});")
        else:
            values = ", ".join(words[offset] for offset in range(start, start + run, 4))
            form.load.append(f"let aotc_run{start} = aotc_run<{run // 4}>(aotc_at, {start}u);")
            form.store.append(f"aotc_set_run(aotc_at, {start}u, aotc_{'two' if run == 8 else 'four'}_words({values}));")

    def word_at(offset: int) -> str:
        return f"aotc_run{offset}" if run == 4 else f"aotc_lane(aotc_run{offset - offset % run}, {offset % run // 4}u)"

    for path, offset, scalar in scalars:
        is_wide = scalar.size == 8
        value = (
            bits.load(scalar, "aotc_at", offset) if is_wide else bits.from_words(scalar, offset, word_at, leaf.storage)
        )
        form.load.append(f"aotc_value{path} = {value};")
    return form


def _by_parts(leaf: Leaf, data: types.Data, target: Target) -> Form:
    """For an element that may share its words with others."""
    form, storage, scalars = Form([], []), leaf.storage, bits.stored_scalars(data, leaf.storage)
    for path, offset, scalar in scalars:
        place = f"aotc_at, {offset}u, {bits.stored_size(scalar, storage)}u"
        form.load.append(f"aotc_value{path} = {bits.decode(scalar, storage, f'aotc_part({place})')};")
        form.store.append(f"aotc_set_part({place}, {bits.encode(scalar, storage, f'aotc_value{path}')});")
    if leaf.element_size % 4:
        return form
    # Such as half2, or four unorm8. These nearly always start on a word, and then need no atomics.
    whole, if_aligned = _by_words(leaf, data, target), "if (aotc_starts_word(aotc_at)) {"
    return Form(
        [if_aligned, *whole.load, "} else {", *form.load, "}"], [if_aligned, *whole.store, "} else {", *form.store, "}"]
    )


def elements_of(leaves: list[Leaf], structs: StructAccess, target: Target) -> list[Element]:
    elements: dict[str, Element] = {}
    for leaf in leaves:
        if not isinstance(leaf.type, types.Tensor) or leaf.primal or leaf.need == "faults":
            continue
        data = leaf.type.element
        if data.slang not in elements:
            elements[data.slang] = Element(
                types.spelled(data),
                structs.open_type(data),
                structs.opened(data, f"aotc_cast<{types.spelled(data)}>(aotc_element)"),
                structs.closed(data, "aotc_value"),
                list(types.scalars_of(data)),
            )
        element = elements[data.slang]
        element.is_atomic |= leaf.type.access == "atomic" or (leaf.type.any_rank and data.align <= 4)
        if differential := leaf.type.differential:
            opened = structs.opened(differential, f"aotc_cast<{types.spelled(differential)}>(aotc_element)")
            element.gradient = Gradient(
                structs.open_type(differential),
                opened,
                structs.closed(differential, "aotc_value"),
                components(data, differential),
            )
        element.in_texture |= leaf.type.in_texture
        if (code := storage_code(leaf) % DROPS_STORES) not in element.forms:
            aligned = data.align >= 4 and not leaf.storage
            element.shares_words |= not aligned
            form = element.forms[code] = (_by_words if aligned else _by_parts)(leaf, data, target)
            if isinstance(data, types.Scalar):
                form.decode = bits.decode(data, leaf.storage, "aotc_bits")
                form.encode = bits.encode(data, leaf.storage, "aotc_value")
    return list(elements.values())
