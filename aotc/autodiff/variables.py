"""The variables of a function that Slang's front end leaves in memory, and the addresses of their parts."""

from functools import cached_property

from aotc.autodiff.ir import Instruction, Term
from aotc.autodiff.program import Bound, is_pointer

ADDRESSES = ("getElementPtr", "get_field_addr")


class Variables:
    def __init__(self, function: Bound) -> None:
        self._function = function

    def chain(self, address: Term) -> list[Instruction]:
        """From the address of a part to its variable. It is empty for what is no address."""
        named = self._function.named(address)
        if not named or not is_pointer(named.type):
            return []
        return [named, *(self.chain(named.value.operands[0]) if named.value.op in ADDRESSES else ())]

    def name_of(self, variable: Instruction) -> str:
        """Empty for a static variable or a temporary. The copy of a parameter goes by that parameter's name."""
        if variable.kind == "global_var":
            return ""
        first = self._first_value(variable)
        if not variable.source_name and first and first in self._function.definition.parameters:
            return first.source_name
        return variable.source_name

    def behind(self, variable: Instruction) -> Instruction:
        """Lanes of a vector are passed by reference in a temporary. For that, this gives the vector's variable."""
        value = None if variable.source_name else self._first_value(variable)
        loaded = self._function.named(value.value.operands[0]) if value and value.value.op == "swizzle" else None
        chain = self.chain(loaded.value.operands[0]) if loaded and loaded.value.op == "load" else []
        return chain[-1] if chain else variable

    def users(self, used: Instruction) -> list[Instruction]:
        return self._users.get(used.name, [])

    def _first_value(self, variable: Instruction) -> Instruction | None:
        stores = (each.value.operands for each in self.users(variable) if each.value.op == "store")
        return next((self._function.named(value) for _, value in stores), None)

    @cached_property
    def _users(self) -> dict[str, list[Instruction]]:
        users: dict[str, list[Instruction]] = {}
        for each in self._function.definition.body():
            for operand in each.value.operands:
                users.setdefault(operand.op, []).append(each)
        return users
