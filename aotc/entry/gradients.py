"""Slang statements that move a gradient between memory and a value of Slang's Differential type."""

from dataclasses import dataclass

from aotc import slang_types as types
from aotc.entry import bits

# The word after a gradient's strides and shape, as the runtime sets it.
ABSENT, EXCLUSIVE, SHARED, SHARED_AND_STILL, PRIVATE_COPY = range(5)


@dataclass(frozen=True)
class Component:
    """One differentiable scalar of an element."""

    path: str
    offset: int
    own: types.Scalar  # in the Differential
    stored: types.Scalar

    def widened(self, value: str) -> str:
        return value if self.own == self.stored else f"aotc_real<{types.spelled(self.stored)}>({value})"

    def load_stored(self, at: str) -> str:
        return bits.load(self.stored, at, self.offset)

    def _narrowed(self, value: str) -> str:
        return value if self.own == self.stored else f"aotc_real<{types.spelled(self.own)}>({value})"

    def load(self, at: str) -> str:
        return self._narrowed(self.load_stored(at))

    def take(self, at: str) -> str:
        """A load that leaves zero behind. A tensor of doubles has no derivative, so it never takes."""
        return self._narrowed(f"aotc_take_gradient({at}, {self.offset}u)") if self.stored.size == 4 else self.load(at)

    def store(self, at: str, value: str) -> str:
        """Here and below, the value is widened."""
        encoded = bits.encode(self.stored, None, value)
        return f"aotc_set_{'pair' if self.stored.size == 8 else 'word'}({at}, {self.offset}u, {encoded});"

    def add_atomically(self, at: str, value: str) -> str:
        """The runtime lets no gradient with doubles be shared."""
        return f"aotc_add_gradient({at}, {self.offset}u, {value});" if self.stored.size == 4 else ""


def components(element: types.Data, differential: types.Type) -> list[Component]:
    """`element` is the primal's; the gradient is kept as its widened form."""
    own = {path: scalar for path, _, scalar in types.scalars_of(differential)}
    stored = types.scalars_of(types.widened(element))
    return [Component(path, offset, own[path], scalar) for path, offset, scalar in stored if path in own]
