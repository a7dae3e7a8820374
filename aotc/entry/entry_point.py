"""One entry point: the statements that rebuild a kernel's arguments from the parameter block."""

from collections import Counter
from functools import reduce

from aotc import manifest
from aotc import slang_types as types
from aotc.entry import bits, gradients
from aotc.entry.call import Call, has_mode, is_given, local_of
from aotc.entry.elements import storage_code
from aotc.entry.geometry import geometry_of
from aotc.entry.parameters import IMAGE_WORDS, MAX_PUSHED_BYTES, Words, parameter_block
from aotc.entry.steps import safe_steps
from aotc.entry.structs import StructAccess
from aotc.formats import FORMATS
from aotc.plan.model import Leaf, VariantPlan, path_text, type_at
from aotc.slang.jobs import Code, Entry, Geometry, Natives, Operand, Path, Target
from aotc.targets.markers import TEXEL_BUFFERS

# All entry points of a source share these globals, and take as many of each family as they need.
# A slot is a family's first number plus the index in it.
SLOT_FAMILIES = {"input": 0, "output": 1000, "texels": 2000, "image1": 3000, "image2": 4000, "image4": 5000}


def _descriptor(leaf: Leaf) -> manifest.Descriptor:
    if isinstance(leaf.type, types.Texture):
        return "storage_image" if leaf.format else "sampled_image"
    return "sampler" if leaf.sampler else "buffer"


def _is_dense_when_fast(leaf: Leaf) -> bool:
    """The runtime has the same rule."""
    tensor = leaf.type
    return isinstance(tensor, types.Tensor) and tensor.rank > 0 and not tensor.in_texture and not tensor.any_rank


class EntryPoint:
    def __init__(self, number: int, plan: VariantPlan, target: Target, structs: StructAccess) -> None:
        self.number, self.plan, self._target = number, plan, target
        self.name = f"aotc_entry_{number}_"
        self.block = parameter_block(plan, target)
        self._words, self.natives = Words(target), plan.signature.natives.get(target, Natives())
        self.is_pushed = target == "ptx" or self.block.own_size <= MAX_PUSHED_BYTES
        self.read_size = self.block.size if target == "ptx" else self.block.own_size
        self.slots: Counter[str] = Counter()
        self.globals: list[str] = []
        self.statements: list[str] = []
        # What each global stands for, by its name.
        self.bindings = {
            f"aotc_parameters_{number}": manifest.Binding(descriptor="parameters", size=self.block.own_size)
        }
        self.sampler_names: dict[str, str] = {}
        self._binding_of: dict[int, str] = {}  # by argument, for buffers
        self._formats: dict[str, str] = {}
        self._has_dense_form = (
            target == "spirv" and plan.launch != "map" and any(map(_is_dense_when_fast, plan.arguments))
        )

        mapped = {leaf.path[0] for leaf in plan.arguments if leaf.mapped and not leaf.primal}
        for parameter in plan.signature.parameters:
            if not parameter.semantic and parameter.direction != "global" and parameter.name not in mapped:
                self.statements.append(f"{structs.open_type(parameter.type)} {local_of(plan, parameter.name)};")
        self._bind_blocks()
        # Gradients come ahead of their tensors. Texture tensors come last, so that the output slots
        # that they may borrow follow all the others.
        for index, leaf in sorted(
            enumerate(plan.arguments), key=lambda each: (getattr(each[1].type, "in_texture", False), not each[1].primal)
        ):
            self._bind(index, leaf, self.block.offsets[index])
        for index, leaf in enumerate(plan.samplers):
            self._bind_by_name(index, leaf, "aotc_no_sampler()")
        self.call = Call(plan, self.block, self._words, structs)
        self.reports = self._reports()

    @property
    def entry(self) -> Entry:
        counts = tuple((f"aotc_{family}_count", self.slots[family]) for family in SLOT_FAMILIES)
        blocks = self.natives.blocks if self._target == "ptx" else []
        return Entry(
            self.name,
            (*counts, (TEXEL_BUFFERS, 0)),
            frozenset(self.bindings),
            uses_images=any("image" in binding.descriptor for binding in self.bindings.values()),
            architectures=self.plan.kernel.architectures,
            formats=tuple(self._formats.items()),
            shared_words=(self.block.size - self.block.native_offsets[0]) // 4 if blocks else 0,
            globals_size=blocks[0].size if blocks and not blocks[0].root else 0,
            operands=self._operands(),
            geometry=geometry_of(self.plan, self.block) if self._target == "spirv" else Geometry(),
            mapped=frozenset(name for index, name in self._binding_of.items() if self.plan.arguments[index].mapped),
            source_globals=self.plan.signature.globals,
            checks_bounds=self.plan.checks_bounds,
            array_fault=self.plan.array_fault,
            has_fallback=self._target == "ptx" and any(a != b for a, b in self.plan.indexing.settled.values()),
            own_loops=int(self.plan.launch == "map"),
            outputs=self._outputs(),
        )

    def _operands(self) -> tuple[Operand, ...]:
        return tuple(
            Operand(
                index,
                self.plan.bounds_fault(leaf),
                self._binding_of.get(index, ""),
                is_buffer=isinstance(leaf.type, types.Buffer),
            )
            for index, leaf in enumerate(self.plan.arguments)
            if leaf.is_operand
        )

    def _outputs(self) -> tuple[tuple[int, str], ...]:
        """What a backward kernel will have to leave unchanged."""
        if self.plan.mode != "forward" or "bwd" not in self.plan.kernel.modes:
            return ()
        return tuple(
            (binding.argument, name)
            for name, binding in self.bindings.items()
            if binding.descriptor in ("buffer", "texel_buffer", "storage_image")
            and self.plan.arguments[binding.argument].access != "read"
            and not self.plan.arguments[binding.argument].mapped
        )

    def _reports(self) -> list[str]:
        """The last statements. On SPIR-V, the reports of bad indices are added to the compiled code."""
        plan, has_overruns = self.plan, bool(self.plan.stored_loops)
        if self._target == "spirv":
            return ["aotc_report_overrun(aotc_fault);"] * has_overruns
        if not plan.reports_on_cuda:
            return []
        record = self._words.address(self.block.offsets[-1])
        if plan.array_fault:
            buffers = [each for each in self._operands() if each.is_buffer]
            self.statements.append(f"aotc_watch({record}, {plan.array_fault}u);")
            for number, each in enumerate(buffers):
                address = self._words.address(self.block.offsets[each.argument])
                self.statements.append(f"aotc_watch_buffer({number}u, {address}, {each.fault}u);")
        return [f"aotc_report_outside({record});", *[f"aotc_report_overrun({record}, aotc_fault);"] * has_overruns]

    @property
    def first_group(self) -> str:
        axes = max(len(self.plan.sizes), 1)
        given = [self._unless_dense(None, Words.word(8 * axis), 0) if axis < axes else "0u" for axis in range(3)]
        return f"aotc_ids({', '.join(given)})"

    @property
    def inside_grid(self) -> str:
        axes = max(len(self.plan.sizes), 1)
        tests = [
            f"aotc_less(aotc_lane(aotc_thread, {axis}u), {Words.word(8 * axis + 4) if axis < axes else '1u'})"
            for axis in range(3)
            if axis < axes or self.plan.workgroup[axis] > 1
        ]
        return reduce("aotc_and({}, {})".format, tests)

    @property
    def inside_count(self) -> str | None:
        """Of a launch that is sized on the device. With `groups:` it holds for all of a group or none."""
        if not self.plan.sizes or (term := self.plan.sizes[0].terms[0]).op != "count":
            return None
        tensor = self.plan.arguments[term.argument].type
        assert isinstance(tensor, types.Tensor)
        ids = "aotc_group" if self.plan.launch == "groups" else "aotc_thread"
        count = f"aotc_load<{types.spelled(tensor.element)}>(aotc_base{term.argument})"
        return f"aotc_is_counted(aotc_lane({ids}, 0u), {count})"

    def settle_steps(self, code: Code) -> None:
        """Decides, from the compiled code, how many elements a thread of a map kernel may take."""
        if self.plan.launch == "map" and self._target == "spirv":
            self.plan.steps_per_thread = safe_steps(code, self.call.carried, self.plan.mode == "bwd")

    def _unless_dense(self, leaf: Leaf | None, given: str, when_dense: int) -> str:
        """The fast form of a grid or groups kernel has constants in place of some parameters."""
        is_known = self._has_dense_form and (leaf is None or _is_dense_when_fast(leaf))
        return f"aotc_select(aotc_is_fast, {when_dense}u, {given})" if is_known else given

    def _set(self, path: Path, inside: str, value: str) -> None:
        self.statements.append(f"{local_of(self.plan, path[0])}{path_text(path[1:])}{inside} = {value};")

    def _take_slot(self, family: str, descriptor: manifest.Descriptor, argument: int) -> str:
        index = self.slots[family]
        self.slots[family] += 1
        if descriptor == "buffer":
            self._binding_of[argument] = f"aotc_{family}_{index}"
        self.bindings[f"aotc_{family}_{index}"] = manifest.Binding(descriptor=descriptor, argument=argument)
        return f"{SLOT_FAMILIES[family] + index}u"

    def _root_name(self, root: Path) -> str:
        """A block that is a parameter becomes a global by this name."""
        return f"aotc_block_{self.number}_{[block.root for block in self.natives.blocks].index(root)}" if root else ""

    @property
    def block_names(self) -> list[str]:
        return [self._root_name(block.root) + block.name for block in self.natives.blocks]

    def _bind_blocks(self) -> None:
        starts = self.block.native_offsets
        for block, name, start in zip(self.natives.blocks, self.block_names, starts, strict=True):
            word = (start - starts[0]) // 4
            self.bindings[name] = manifest.Binding(descriptor="parameters", offset=start, size=block.size)
            if block.root and not block.name:
                slang = type_at(self.plan.signature, block.root).slang
                self.globals += [f"{slang} {name};"] * (self._target == "spirv")
                self._set(block.root, "", name if self._target == "spirv" else f"aotc_block_at<{slang}>({word}u)")
        if self._target == "ptx" and starts:
            links = {
                starts[block.pointer[0]] + block.pointer[1]: start
                for block, start in zip(self.natives.blocks, starts)
                if block.pointer
            }
            copies = [
                f"aotc_set_global({(at - starts[0]) // 4}u, {Words.word(at)});"
                for at in range(starts[0], self.block.size, 4)
            ]
            copies += [
                f"aotc_link_block({(at - starts[0]) // 4}u, {(start - starts[0]) // 4}u);"
                for at, start in links.items()
            ]
            self.statements += ["if (aotc_equal(aotc_index, 0u)) {", *copies, "}", "aotc_barrier();"]

    def _bind(self, index: int, leaf: Leaf, offset: int) -> None:
        type_, word = leaf.type, Words.word
        if isinstance(type_, types.Texture):
            self._bind_by_name(
                index, leaf, f"aotc_image<{type_.slang}>({', '.join(self._image_words(offset, leaf.format))})"
            )
        elif isinstance(type_, types.Buffer):
            self._bind_by_name(
                index,
                leaf,
                f"aotc_buffer<{type_.slang}>({self._words.address(offset)}, {self._words.address(offset + 8)})",
            )
            if self._target == "ptx" and (element := self.natives.elements.get(leaf.source_path)):
                self.statements.append(f"aotc_check_size<{types.spelled(type_.element)}, {element.size}>();")
        elif isinstance(type_, types.Tensor) and type_.in_texture:
            self._bind_texture_tensor(index, leaf, type_, offset)
        elif isinstance(type_, types.Tensor):
            self._bind_tensor(index, leaf, type_, offset)
        elif leaf.source_path and leaf.source_path not in self.natives.places:
            for path, at, scalar in types.scalars_of(type_):
                self._set(leaf.path, path, bits.from_words(scalar, offset + at, word))

    def _bind_by_name(self, index: int, leaf: Leaf, on_cuda: str) -> None:
        """A texture, sampler or buffer, which on SPIR-V must be a global: the user's own, or one made here."""
        place = self.natives.places.get(leaf.source_path)
        descriptor = _descriptor(leaf)
        name = self._root_name(place.root) + place.name if place else f"aotc_{descriptor}_{self.number}_{index}"
        if not place:
            self._set(leaf.path, "", on_cuda if self._target == "ptx" else name)
        if self._target == "ptx":
            return
        self.bindings[name] = manifest.Binding(
            descriptor=descriptor, argument=0 if leaf.sampler else index, sampler=leaf.sampler
        )
        self.sampler_names[name] = leaf.name
        if descriptor == "buffer":
            self._binding_of[index] = name
        if place and leaf.format:
            self._formats[name] = leaf.format
        if not place:
            self.globals.append((f'[format("{leaf.format}")] ' if leaf.format else "") + f"{leaf.type.slang} {name};")

    def _bind_tensor(self, index: int, leaf: Leaf, tensor: types.Tensor, offset: int) -> None:
        if leaf.need == "faults":
            return
        address = [self._unless_dense(leaf, self._words.address(offset), 0), f"{storage_code(leaf)}u"]
        if self._target == "spirv":
            is_written = leaf.access != "read" or leaf.writes_copy
            address.insert(0, self._take_slot("output" if is_written else "input", "buffer", index))
        self.statements.append(f"let aotc_base{index} = aotc_address({', '.join(address)});")
        end = offset + self._words.size(leaf)
        if leaf.primal:
            mode = Words.word(end - 4)
            if leaf.mapped and self.plan.mode == "bwd":
                mode = f"aotc_select(aotc_form_from(2u), {gradients.EXCLUSIVE}u, {mode})"
            self.statements.append(f"let aotc_mode{index} = {mode};")
        if leaf.mapped or leaf.primal:
            return

        # It is filled in apart from the argument, whose field may have an interface for its type.
        local = f"aotc_tensor{index}"
        self.statements.append(f"{tensor.slang} {local};")
        view = f"{local}.aotc_view{'.primal' if tensor.differential else ''}"
        self._fill_view(view, index, tensor.rank)
        if tensor.any_rank:
            self.statements.append(f"{local}.aotc_rank = {Words.word(end - 4)};")
        self._set_guard(index, view, f"{local}.aotc_rank" if tensor.any_rank else f"{tensor.rank}u")
        if tensor.differential:
            gradient = next((number for number, each in enumerate(self.plan.arguments) if each.primal is leaf), None)
            self._fill_view(f"{local}.aotc_view.gradient", index if gradient is None else gradient, tensor.rank)
            self.statements.append(
                f"{local}.aotc_view.has_gradient = {'false' if gradient is None else is_given(gradient)};"
            )
            self.statements.append(f"{local}.aotc_view.is_used_up = {self._is_used_up(gradient)};")
        self._set(leaf.path, "", local)

    def _is_used_up(self, gradient: int | None) -> str:
        """Whether a store takes the gradient of its element away from the stores before it."""
        if gradient is None or self.plan.mode != "bwd":
            return "false"
        leaf = self.plan.arguments[gradient]
        if leaf.writes_copy:
            return has_mode(gradient, gradients.PRIVATE_COPY)
        return "true" if leaf.access == "read_write" else "false"

    def _fill_view(self, view: str, argument: int, rank: int) -> None:
        offset, leaf = self.block.offsets[argument], self.plan.arguments[argument]
        self.statements.append(f"{view}.base = aotc_base{argument};")
        for d, at in enumerate(self._words.shape_offsets(leaf)):
            stride = self._words.stride(offset, d)
            stride = self._unless_dense(leaf, stride, leaf.element_size) if d == rank - 1 else stride
            self.statements.append(f"{view}.strides[{d}] = {stride};")
            self.statements.append(f"{view}.shape[{d}] = {Words.word(offset + at)};")

    def _set_guard(self, index: int, view: str, rank: str) -> None:
        settled = "0u"
        if self._target == "ptx":
            always, when_met = self.plan.settled_dimensions(index)
            settled = f"aotc_select(aotc_is_settled(), {when_met}u, {always}u)"
        fault = self.plan.bounds_fault(self.plan.arguments[index])
        self.statements.append(f"{view}.guard = {{ {fault}u, {rank}, {settled} }};")

    def _image_words(self, offset: int, known_format: str | None) -> list[str]:
        """A format that is known now lets NVRTC fold the conversion."""
        words = [Words.word(offset + 4 * word) for word in range(IMAGE_WORDS[self._target])]
        return [*words[:-1], f"{list(FORMATS).index(known_format)}u"] if known_format else words

    def _bind_texture_tensor(self, index: int, leaf: Leaf, tensor: types.Tensor, offset: int) -> None:
        lane_bytes, path, word = bits.stored_size(types.as_scalar(tensor.element), leaf.storage), leaf.path, Words.word
        if self._target == "ptx":
            for number, value in enumerate(self._image_words(offset, f"rgba{8 * lane_bytes}ui")):
                self._set(path, f".aotc_texels.image[{number}]", value)
        elif tensor.access == "read":
            self._set(path, ".aotc_texels.slot", self._take_slot("texels", "sampled_image", index))
        else:
            output = self.slots["output"] + sum(self.slots[f"image{size}"] for size in (1, 2, 4))
            self.bindings[f"aotc_output_{output}"] = manifest.Binding(descriptor="texel_buffer", argument=index)
            self._set(path, ".aotc_texels.slot", self._take_slot(f"image{lane_bytes}", "storage_image", index))
            self._set(path, ".aotc_texels.lane_bytes", f"{lane_bytes}u")
            self._set(path, ".aotc_texels.buffer", f"aotc_address({SLOT_FAMILIES['output'] + output}u, 0u, 0u)")
        offset += 4 * IMAGE_WORDS[self._target]
        self._set(path, ".aotc_texels.storage", f"{storage_code(leaf)}u")
        self._set(path, ".aotc_texels.sides", word(offset))
        self._set(path, ".aotc_view.packed_dim", f"aotc_decode_int32({word(offset + 4)})")
        for d, at in enumerate(self._words.shape_offsets(leaf)):
            self._set(path, f".aotc_view.shape[{d}]", word(self.block.offsets[index] + at))
            self._set(path, f".aotc_view.axes[{d}]", word(self.block.offsets[index] + at + 4))
        view = f"{local_of(self.plan, path[0])}{path_text(path[1:])}.aotc_view"
        self._set_guard(index, view, f"{tensor.rank}u")
