"""The heart of an entry point: finding a map kernel's elements, and calling the function or its derivative."""

from aotc import slang_types as types
from aotc.entry import bits, gradients
from aotc.entry.parameters import MAP_HEADER, MAP_LOOPS, ParameterBlock, Words
from aotc.entry.structs import StructAccess
from aotc.plan.model import Leaf, VariantPlan, path_text
from aotc.slang.jobs import Parameter

_SYSTEM_VALUES = {
    "SV_DISPATCHTHREADID": "aotc_thread",
    "SV_GROUPID": "aotc_group",
    "SV_GROUPTHREADID": "aotc_local",
    "SV_GROUPINDEX": "aotc_ids(aotc_index, 0u, 0u)",
}


def local_of(plan: VariantPlan, name: str | int) -> str:
    return f"aotc_argument{[each.name for each in plan.signature.parameters].index(str(name))}"


def packed_size(plan: VariantPlan) -> int:
    """The size that all mapped outputs of one or two bytes have, or 0. The runtime follows the same rule."""
    sizes = {leaf.element_size for leaf in plan.arguments if leaf.mapped and leaf.access != "read"} & {1, 2}
    return sizes.pop() if len(sizes) == 1 else 0


def has_mode(gradient: int, mode: int) -> str:
    return f"aotc_equal(aotc_mode{gradient}, {mode}u)"


def is_given(gradient: int) -> str:
    return f"aotc_not({has_mode(gradient, gradients.ABSENT)})"


class Call:
    """Argument N of the table has the address `aotc_baseN`, and a gradient also `aotc_modeN`."""

    def __init__(self, plan: VariantPlan, block: ParameterBlock, words: Words, structs: StructAccess) -> None:
        self._plan, self._block, self._words, self._structs = plan, block, words, structs
        self._leaves = list(enumerate(plan.arguments))
        self.setup: list[str] = []  # once for a thread
        self.finish: list[str] = []  # likewise, after its steps
        self.carried = 1  # values that pass from one step to the next
        self._packed_size = packed_size(plan) if words.target == "spirv" else 0
        self._before: list[str] = []
        self._after: list[str] = []
        if plan.launch == "map":
            self._find_elements()
        parameters = [each for each in plan.signature.parameters if each.direction != "global"]
        passed = [(each, self._pass(each)) for each in parameters]
        is_backward = plan.mode == "bwd"
        arguments = [text for each, text in passed if text and (each.direction != "result" or is_backward)]
        result = next((f"{text} = " for each, text in passed if each.direction == "result" and not is_backward), "")
        function = (
            plan.signature.call
            if plan.mode == "forward"
            else f"{'bwd' if is_backward else 'fwd'}_diff({plan.signature.call})"
        )
        self.body = [*self._before, f"{result}{function}({', '.join(arguments)});", *self._after]

    def _find_elements(self) -> None:
        header = (self._words.word(MAP_HEADER + 4 * word) for word in range(2 * MAP_LOOPS))
        self.setup.append(f"let aotc_own = aotc_walk(aotc_lane(aotc_thread, 0u), {', '.join(header)});")
        for index, leaf in self._leaves:
            if leaf.mapped:
                *inner, last = self._strides(index)
                self.setup.append(
                    f"let aotc_start{index} = aotc_placed(aotc_base{index}, aotc_own, {', '.join(inner)});"
                )
                self._before.append(f"let aotc_at{index} = aotc_advanced(aotc_start{index}, aotc_turn, {last});")

    def _strides(self, index: int) -> list[str]:
        return [self._words.stride(self._block.offsets[index], loop) for loop in range(MAP_LOOPS)]

    def _store(self, index: int, slang: str, value: str) -> None:
        store = f"aotc_store<{slang}>(aotc_at{index}, {value});"
        leaf = self._plan.arguments[index]
        if leaf.element_size != self._packed_size:
            self._after.append(store)
            return
        assert isinstance(leaf.type, types.Tensor)
        element, word, size = leaf.type.element, f"aotc_packed{index}", self._packed_size
        encoded = bits.joined(
            (at, bits.encode(scalar, leaf.storage, self._structs.opened(element, value) + path))
            for path, at, scalar in bits.stored_scalars(element, leaf.storage)
        )
        self.setup.append(f"var {word} = 0u;")
        self.carried += 1
        self._after += [
            f"if (aotc_is_fast) {word} = aotc_gathered({word}, aotc_own, aotc_turn, {size}u, {encoded});",
            f"else {store}",
        ]
        place = f"aotc_start{index}, aotc_own, {self._strides(index)[-1]}"
        self.finish.append(f"if (aotc_is_fast) aotc_set_packed({place}, {size}u, {word});")

    def _pass(self, parameter: Parameter) -> str:
        """The expression to pass; empty for what the backward function does not take."""
        if parameter.semantic:
            ids, (scalar, dims) = _SYSTEM_VALUES[parameter.semantic], types.unwrap(parameter.type)
            if dims:
                return f"aotc_id_vector<{types.spelled(scalar)}, {dims[0]}>({ids})"
            return f"aotc_id<{types.spelled(scalar)}>(aotc_lane({ids}, 0u))"
        local, mode, slang = local_of(self._plan, parameter.name), self._plan.mode, types.spelled(parameter.type)
        is_input, is_output = parameter.direction in ("in", "inout"), parameter.direction != "in"
        mapped = next(
            (i for i, leaf in self._leaves if leaf.mapped and not leaf.primal and leaf.path == (parameter.name,)), None
        )
        value = self._structs.closed(parameter.type, local) if mapped is None else local
        if mapped is not None and (is_input or mode != "bwd"):
            self._before.append(f"{slang} {local}{f' = aotc_load<{slang}>(aotc_at{mapped})' if is_input else ''};")
        passed = value if is_input or mode != "bwd" else ""
        if parameter.differential and mode != "forward":
            passed = self._pass_with_gradient(parameter, parameter.differential, value, is_input)
            value = f"aotc_primal({passed})"
        if is_output and mode != "bwd":
            assert mapped is not None
            self._store(mapped, slang, value)
        return passed

    def _pass_with_gradient(self, parameter: Parameter, differential: types.Type, value: str, is_input: bool) -> str:
        local, slang = local_of(self._plan, parameter.name), types.spelled(parameter.type)
        # A DiffTensor looks after its own gradient.
        own = [
            (index, leaf, leaf.primal)
            for index, leaf in self._leaves
            if leaf.primal
            and leaf.path[0] == parameter.name
            and (leaf.primal.mapped or not isinstance(leaf.primal.type, types.Tensor))
        ]
        given, pair, found = f"{local}_given", f"{local}_pair", f"{local}_found"
        self._before.append(f"var {given} = {self._structs.opened(differential, f'aotc_zero<{slang}>()')};")
        for index, leaf, primal in own:
            if leaf.access in ("read", "read_write"):
                at, inside = self._address(index, leaf), path_text(leaf.path[1:])
                loads = (f"{given}{inside}{each.path} = {each.load(at)};" for each in self._components(primal))
                self._before += [f"if ({is_given(index)}) {{", *loads, "}"]
        closed = self._structs.closed(differential, given)
        if not is_input and self._plan.mode == "bwd":
            return closed
        self._before.append(
            f"AotcPair<{slang}> {pair}{f' = aotc_pair_of<{slang}>({value}, {closed})' if is_input else ''};"
        )
        self._after.append(f"let {found} = {self._structs.opened(differential, f'aotc_gradient({pair})')};")
        for index, leaf, primal in own:
            if leaf.access != "read":
                self._write_gradient(index, leaf, primal, found + path_text(leaf.path[1:]))
        return pair

    @staticmethod
    def _address(index: int, leaf: Leaf) -> str:
        return f"aotc_{'at' if leaf.mapped else 'base'}{index}"

    @staticmethod
    def _components(primal: Leaf) -> list[gradients.Component]:
        assert primal.differential
        element = primal.type.element if isinstance(primal.type, types.Tensor) else types.as_data(primal.type)
        return gradients.components(element, primal.differential)

    def _write_gradient(self, index: int, leaf: Leaf, primal: Leaf, found: str) -> None:
        at, parts = self._address(index, leaf), self._components(primal)
        if leaf.access != "atomic":
            stores = (each.store(at, each.widened(found + each.path)) for each in parts)
            self._after += [f"if ({is_given(index)}) {{", *stores, "}"]
            return
        # Where a thread stays on one element of a broadcast gradient, it adds its whole sum at its last step.
        sums = [(each, f"aotc_sum{index}_{number}") for number, each in enumerate(parts)]
        goes_on = f"aotc_and({has_mode(index, gradients.SHARED_AND_STILL)}, aotc_takes(aotc_own, aotc_next(aotc_turn)))"
        is_due, is_shared = f"aotc_not({goes_on})" if self._plan.launch == "map" else "true", is_given(index)
        if leaf.mapped:
            is_due, is_shared = f"aotc_or(aotc_is_fast, {is_due})", f"aotc_and(aotc_not(aotc_is_fast), {is_shared})"
        self.setup += [f"var {total} = {bits.zero(each.stored)};" for each, total in sums]
        self.carried += len(sums)
        self._after += [f"{total} = aotc_sum({total}, {each.widened(found + each.path)});" for each, total in sums]
        self._after += [f"if ({is_due}) {{", f"if ({has_mode(index, gradients.EXCLUSIVE)}) {{"]
        self._after += [each.store(at, f"aotc_sum({each.load_stored(at)}, {total})") for each, total in sums]
        self._after += [
            f"}} else if ({is_shared}) {{",
            *(each.add_atomically(at, total) for each, total in sums),
            "}",
        ]
        self._after += [*(f"{total} = {bits.zero(each.stored)};" for each, total in sums), "}"]
