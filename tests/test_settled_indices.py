"""A test is left out where the launch has settled it, and only there."""

import random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import refused, spirv_instructions

ROW = "(int i : SV_DispatchThreadID, Tensor<int, 1> x, WTensor<int, 1> y)"
IMAGE = "(int2 at : SV_DispatchThreadID, Tensor<int, 2> x, WTensor<int, 2> y)"
SIDES = "int h = x.shape[0], w = x.shape[1], s = 0;"
WINDOW = "for (int a = -1; a < 2; ++a) for (int b = -1; b < 2; ++b)"


def box(padded):
    return sum(padded[a : a + 5, b : b + 7] for a in range(3) for b in range(3))


# Each kernel's signature and body, the shape of its output, and what numpy makes of an input of 8, or of 5 x 7.
SETTLED = {
    "same": (ROW, "y[i] = x[i];", 8, lambda x: x),
    "ahead": (ROW, "y[i] = x[i] + x[i + 2];", 6, lambda x: x[:-2] + x[2:]),
    "pairs": (ROW, "y[i] = x[2 * i] - x[2 * i + 1];", 4, lambda x: x[::2] - x[1::2]),
    "behind": (ROW, "y[i] = i > 0 ? x[i - 1] : 0;", 8, lambda x: np.r_[0, x[:-1]]),
    "around": (ROW, "y[i] = x[(i + 3) % x.shape[0]];", 8, lambda x: np.roll(x, -3)),
    "mirror": (ROW, "y[i] = x[x.shape[0] - 1 - i];", 8, lambda x: x[::-1]),
    "upward": (ROW, "int s = 0; for (int j = 0; j < x.shape[0]; ++j) s += x[j]; y[i] = s;", 1, lambda x: [x.sum()]),
    "downward": (ROW, "int s = 0; for (int j = i; j >= 0; --j) s += x[j]; y[i] = s;", 8, np.cumsum),
    "leaping": (ROW, "int s = 0; for (uint j = i; j < x.shape[0]; j += 2) s += x[j]; y[i] = s;", 2, lambda x: x.reshape(4, 2).sum(0)),
    "tested": (ROW, "let j = x[i] - 1; y[i] = uint(j) < x.shape[0] ? x[j] : 0;", 8, lambda x: np.r_[0, x[x[1:] - 1]]),
    "clamped": (IMAGE, f"{SIDES} {WINDOW} s += x[clamp(at + int2(a, b), 0, int2(w, h) - 1)]; y[at] = s;", (5, 7), lambda x: box(np.pad(x, 1, "edge"))),
    "limited": (IMAGE, f"{SIDES} {WINDOW} s += x[min(max(at.y + a, 0), h - 1), max(min(at.x + b, w - 1), 0)]; y[at] = s;", (5, 7), lambda x: box(np.pad(x, 1, "edge"))),
    "padded": (IMAGE, f"{SIDES} {WINDOW} {{ int r = at.y + a, c = at.x + b; if (r >= 0 && r < h && c >= 0 && c < w) s += x[r, c]; }} y[at] = s;", (5, 7), lambda x: box(np.pad(x, 1))),
    "skipping": (IMAGE, f"{SIDES} {WINDOW} {{ let p = at + int2(a, b); if (any(p < 0) || any(p >= int2(w, h))) continue; s += x[p]; }} y[at] = s;", (5, 7), lambda x: box(np.pad(x, 1))),
}  # fmt: skip


@pytest.fixture(scope="module")
def settled(build):
    source = "\n".join(f"void {name}{signature} {{ {body} }}" for name, (signature, body, _, _) in SETTLED.items())
    return build(source, "\n".join(f"{name}: {{grid: y}}" for name in SETTLED))


@pytest.mark.every_driver
@pytest.mark.parametrize("name", SETTLED)
def test_a_launch_that_fits_runs_code_with_no_test(settled, name):
    signature, _, shape, expected = SETTLED[name]
    x = np.arange(8, dtype=np.int32) if signature == ROW else np.arange(35, dtype=np.int32).reshape(5, 7) ** 2
    y = settled.dev.zeros(shape, np.int32)
    getattr(settled.k, name)(settled.dev.tensor(x), y)
    assert_array_equal(y.numpy(), expected(x))

    # Code that tested an index would report it, with an atomic.
    code = (settled.folder / settled.program(name)["file"]).read_bytes()
    assert not any(227 <= op <= 242 for op, _ in spirv_instructions(code))
    assert "atom." not in (settled.folder / settled.program(name, "ptx")["file"]).read_text()
    sizes = {"x": np.empty(x.shape), "y": np.empty(shape)}
    assert all(eval(each["text"], sizes) >= 0 for each in settled.variants(name)[0]["conditions"])


def wrapped(value, is_signed=True):
    return (value + 2**31) % 2**32 - 2**31 if is_signed else value % 2**32


def quotient(a, b):
    return abs(a) // b * (1 if a >= 0 else -1)


OPERATIONS = [
    ("({} + {})", lambda a, b: a + b),
    ("({} + {})", lambda a, b: a + b),
    ("({} - {})", lambda a, b: a - b),
    ("({} * {})", lambda a, b: a * b),
    ("min({}, {})", min),
    ("max({}, {})", max),
    ("int(min(uint({}), uint({})))", lambda a, b: min(wrapped(a, False), wrapped(b, False))),
    ("({} & {})", lambda a, b: a & b),
    ("({} / max({}, 1))", lambda a, b: quotient(a, max(b, 1))),
    ("int(uint({}) % max(uint({}), 1u))", lambda a, b: wrapped(a, False) % max(wrapped(b, False), 1)),
    ("(({} >> 1) + {})", lambda a, b: (a >> 1) + b),
    ("(int(uint({}) / 3u) - {})", lambda a, b: wrapped(a, False) // 3 - b),
    ("clamp({}, 0, max({}, 0))", lambda a, b: min(max(a, 0), max(b, 0))),
]
COMPARISONS = [
    ("({} < {})", lambda a, b: a < b),
    ("({} >= {})", lambda a, b: a >= b),
    ("({} != {})", lambda a, b: a != b),
    ("(uint({}) < uint({}))", lambda a, b: wrapped(a, False) < wrapped(b, False)),
    ("(uint({}) > uint({}))", lambda a, b: wrapped(a, False) > wrapped(b, False)),
]


class Generator:
    """Gives Slang, and a Python function that works out the same from the variables' values."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def leaf(self):
        name = self.random.choice(["i", "i", "j", "j", "n", "n", "m", "d", 0, 1, 1, 2, -1, 2**31 - 2])
        return (name, lambda values: values[name]) if isinstance(name, str) else (f"({name})", lambda _: name)

    def combined(self, choices, depth):
        (text, work), (a, first), (b, second) = self.random.choice(choices), self.number(depth), self.number(depth)
        return text.format(a, b), lambda values: wrapped(work(first(values), second(values)))

    def number(self, depth):
        if depth == 0 or self.random.random() < 0.3:
            return self.leaf()
        if self.random.random() < 0.85:
            return self.combined(OPERATIONS, depth - 1)
        (test, holds), (a, yes), (b, no) = self.condition(), self.number(depth - 1), self.number(depth - 1)
        return f"({test} ? {a} : {b})", lambda values: yes(values) if holds(values) else no(values)

    def condition(self):
        if self.random.random() < 0.6:
            return self.combined(COMPARISONS, self.random.randrange(2))
        (a, first), (b, second) = self.combined(COMPARISONS, 0), self.combined(COMPARISONS, 0)
        sign, join = self.random.choice([("&&", all), ("||", any)])
        return f"({a} {sign} {b})", lambda values: join([first(values), second(values)])


# A loop's header, and its counter's values.
LOOPS = [
    ("int j = 0; j < n; ++j", lambda i, n, m: range(n)),
    ("int j = 0; j <= n; ++j", lambda i, n, m: range(n + 1)),
    ("int j = i; j < n; j += 2", lambda i, n, m: range(i, n, 2)),
    ("int j = n - 1; j >= 0; --j", lambda i, n, m: range(n - 1, -1, -1)),
    ("int j = i; j > -2; --j", lambda i, n, m: range(i, -2, -1)),
    ("int j = -1; j < 2; ++j", lambda i, n, m: range(-1, 2)),
    ("int j = 2147483646; j != -2147483646; ++j", lambda i, n, m: [2**31 - 2, 2**31 - 1, -(2**31), 1 - 2**31]),
]


def check_random_indices(build, seed, count):
    """Gives how many kernels had their tests left out."""
    generator, kernels, source = Generator(seed), {}, ""
    for number in range(count):
        (header, turns), (test, holds), (at, index) = (
            generator.random.choice(LOOPS),
            generator.condition(),
            generator.number(2),
        )
        kernels[f"k{number}"] = turns, holds, index
        source += f"""
        void k{number}(int i : SV_DispatchThreadID, Tensor<int, 1> x, Tensor<int, 1> data, WTensor<int, 1> y, int m)
        {{
            int n = x.shape[0], d = data[i], s = 0;
            for ({header}) if ({test}) s += x[{at}];
            y[i] = s;
        }}"""
    demo = build(
        source, "\n".join(f"{name}: {{grid: y, args: {{y: {{shape: [N]}}, data: {{shape: [N]}}}}}}" for name in kernels)
    )
    whole, data = np.arange(1, 65, dtype=np.int32), np.int32([3, 0, -1, 2**31 - 1, -(2**31), 6, 1])
    on_device = demo.dev.tensor(whole)
    for name, (turns, holds, index) in kernels.items():
        for n, threads, m in [
            (7, 7, 2),
            (8, 2, 0),
            (3, 7, -1),
            (0, 1, 1),
            (1, 1, 2**31 - 1),
            (20, 3, 3),
            (7, 6, 7),
            (5, 2, -(2**31)),
        ]:
            visits = [
                [{"i": i, "j": j, "n": n, "m": m, "d": int(data[i])} for j in turns(i, n, m)] for i in range(threads)
            ]
            indices = [[index(values) for values in own if holds(values)] for own in visits]
            y = demo.dev.zeros(threads, np.int32)
            getattr(demo.k, name)(on_device[16 : 16 + n], demo.dev.tensor(data[:threads]), y, m)
            if any(not 0 <= at < n for own in indices for at in own):
                with refused(f"{name}: argument 'x'", f"outside shape [{n}]", code="kernel_fault"):
                    demo.dev.sync()
            assert y.numpy().tolist() == [sum(whole[16 + at] for at in own if 0 <= at < n) for own in indices], name
    return sum(all(each["descriptor"] != "report" for each in demo.program(name)["bindings"]) for name in kernels)


@pytest.mark.every_driver
def test_random_indices_fault_exactly_when_they_leave_the_tensor(build):
    assert 5 < check_random_indices(build, seed=1, count=30) < 30
