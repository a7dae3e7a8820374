"""How generated code reaches the fields of a user's struct."""

from aotc import slang_types as types


class StructAccess:
    """Directly, or through a mirror struct with the same fields when some are private or const."""

    def __init__(self, mirrored: bool) -> None:
        self._mirrored = mirrored
        self.mirrors: dict[str, tuple[str, list[tuple[str, str]]]] = {}  # by the user's type: a name and fields

    def open_type(self, type_: types.Type) -> str:
        """A type like `type_` whose fields can be read and assigned."""
        if not self._mirrored:
            return types.spelled(type_)
        if isinstance(type_, types.Array) and isinstance(types.unwrap(type_)[0], types.Struct):
            return f"AotcArray<{self.open_type(type_.element)}, {type_.count}>"
        if not isinstance(type_, types.Struct):
            return types.spelled(type_)
        if type_.slang not in self.mirrors:
            fields = [(self.open_type(field), name) for name, field in type_.fields]
            self.mirrors[type_.slang] = (f"AotcMirror{len(self.mirrors)}", fields)
        return self.mirrors[type_.slang][0]

    def opened(self, type_: types.Type, value: str) -> str:
        open_type = self.open_type(type_)
        return value if open_type == types.spelled(type_) else f"aotc_cast<{open_type}>({value})"

    def closed(self, type_: types.Type, value: str) -> str:
        own = types.spelled(type_)
        return value if self.open_type(type_) == own else f"aotc_cast<{own}>({value})"
