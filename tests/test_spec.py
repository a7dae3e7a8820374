"""Reading specs and formulas: as people write them, past the limits, and damaged at random."""

import ast
import random
import resource
import subprocess
import sys

import jsonschema
import numpy as np
import pytest
import yaml
from support import refused

from aotc.diagnostics import BuildError, Refusal
from aotc.manifest import Term
from aotc.plan.formula import evaluate, parse_formula
from aotc.spec.model import json_schema
from aotc.spec.reader import read_spec

CLEAN = """\
name: demo
defines: {SCALE: 1e-6}
kernels:
  on:
    source: k.slang
    template_args: {A: [1, 2], B: [3, 4], C: 5}
    args:
      x: {shape: [N, "ceil_div(N, 2)"], storage: [half, unorm8]}
    grid: {x: N}
    differentiable: true
  null:
    source: k.slang
    targets: {ptx: {arch: [sm_87]}, spirv: {}}
    map: [x]
"""


@pytest.fixture
def read(tmp_path):
    folder = tmp_path / "a b" / "prøve"
    folder.mkdir(parents=True)
    (folder / "k.slang").touch()

    def read(content):
        """What the spec says, in its order, and the faults."""
        (folder / "kernels.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        try:
            spec, faults = read_spec(folder / "kernels.yaml")
        except BuildError as error:
            return None, error.diagnostics
        return repr([spec.settings, *((each.name, each.entry) for each in spec.kernels)]), faults

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        "%YAML 1.1\n---\n" + CLEAN.replace("\n", "  # é\n") + "...\n",
        CLEAN.replace("true", "Yes"),
        CLEAN.replace("1e-6", "!!str 1e-6"),
        "defaults: &d\n  source: k.slang\n" + CLEAN.replace("source: k.slang", "<<: *d"),
        "x-unused: 1\n.hidden: {a: &a [1, 2]}\n" + CLEAN.replace("A: [1, 2]", "A: *a"),
        "shared: {one: &a {A: [1, 2], B: 0}, two: &b {A: 9, C: 5}}\n"
        + CLEAN.replace("{A: [1, 2], B: [3, 4], C: 5}", "{<<: [*a, *b], B: [3, 4]}"),
    ],
    ids=range(9),
)
def test_a_spec_as_people_save_it_reads_as_a_clean_one(read, content):
    assert "'on'" in read(CLEAN)[0] and "'null'" in read(CLEAN)[0]
    assert read(content) == (read(CLEAN)[0], [])


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("    grid:", "    source: k.slang\n    grid:", 9, "'source' is already set on line 5"),
        ("    grid:", "\tgrid:", 9, "tabs"),
        ("    grid:", "    \tgrid:", 9, "tabs"),
        ("defines", "defnies", 2, "did you mean 'defines'"),
        ("defines: {SCALE: 1e-6}", "defnies: &d {SCALE: 1}\nx-a: *d", 2, "did you mean 'defines'"),
        ("{x: N}", "{lik: x}", 9, "did you mean 'like'"),
        ("storage", "storge", 8, "did you mean 'storage'"),
        ("spirv: {}", "spirv: {profil: a}", 13, "did you mean 'profile'"),
        ("arch", "archs", 13, "did you mean 'arch'"),
        ('"ceil_div(N, 2)"', "ceil_div(N, 2)", 8, "put the value in quotes"),
        ("{x: N}", "{x: min(N, 2, 3)}", 9, "put the value in quotes"),
        ("[3, 4]", "[vector<float, 2>]", 6, "put the value in quotes"),
        ("map: [x]", "map: !!python/object/apply:os.system [x]", 14, "no tag"),
        ("  null:", "  ../up:", 11, "cannot name a kernel"),
        ("source: k.slang", "source: " + "k" * 300, 5, "no file"),
        ("source: k.slang", "source: " + "k" * 300 + "/k.slang", 5, "no file"),
        ("name: demo", "name: demo\ninclude: " + "k" * 300, 2, "no folder"),
        ("name: demo", 'name: "demo\\n"', 1, "one line"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_slip_is_named_with_its_line(read, old, new, line, words):
    [fault] = read(CLEAN.replace(old, new, 1))[1]
    assert fault.location.line == line and words in fault.message, fault


def test_the_schema_takes_a_key_that_holds_anchors():
    text = "x-common: &c {source: k.slang}\nname: a\nkernels: {f: {<<: *c, map: x}}"
    jsonschema.validate(yaml.safe_load(text), json_schema())


def many(pattern, count):
    return "".join(pattern.format(n=n, next=n + 1) for n in range(count))


HEAD = "name: a\nkernels:\n"
WIDE = f"x-k: &k {{source: k.slang, template_args: {{A: {list(range(256))}}}}}\n"
OVERSIZED = {
    "4 MiB": "#" * (5 << 20),
    "32 levels": "name: " + "{a: " * 500_000,
    "32 levels deep": "a0: &a0 x\n" + many("a{next}: &a{next} [*a{n}]\n", 1000),
    "500,000 keys": "name: [" + "x," * 2_000_000 + "]",
    "aliases expanded": "a0: &a0 x\n" + many("a{next}: &a{next} [" + "*a{n}," * 9 + "]\n", 20),
    "keys and values": "a: &a {" + many("k{n}: 1, ", 10_000) + "}\nb: {<<: [" + "*a," * 100_000 + "]}",
    "4,096 characters": "? " + "k" * (3 << 20) + "\n: 1",
    "100 errors": HEAD + many("  k{n}: {{sorce: a}}\n", 10_000),
    "the rest was not read": "a: 1\n" * 10_000,
    "'f' has more than 10,000": HEAD + "  f: {source: k.slang, map: [" + "'-'," * 100_000 + "]}",
    "outside `kernels:`": "name: a\ninclude: [" + ".," * 20_000 + "]",
    "passes 500,000": f"x-a: &a {'k' * 4000}\nx-b: [{'*a,' * 100_000}]",
    "20,000 variants": WIDE + HEAD + many("  k{n}: *k\n", 100),
    "and the limit is 256": HEAD + "  f: {source: k.slang, template_args: {" + many("A{n}: [1, 2], ", 2000) + "}}",
}
READ_EACH = """
import sys
from pathlib import Path
from aotc.diagnostics import BuildError
from aotc.plan.variants import queries_for
from aotc.spec.reader import read_spec
for path in sys.argv[1:]:
    try:
        spec, faults = read_spec(Path(path))
        [queries_for(kernel, faults) for kernel in spec.kernels]
    except BuildError as error:
        faults = error.diagnostics
    print(*faults)
"""


def test_specs_past_the_limits_are_refused_in_little_memory(tmp_path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (256 << 20, 256 << 20))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # only to turn a blow-up into a failure

    (tmp_path / "k.slang").touch()
    paths = [tmp_path / f"{index}.yaml" for index in range(len(OVERSIZED))]
    for path, text in zip(paths, OVERSIZED.values()):
        path.write_text(text)
    done = subprocess.run([sys.executable, "-c", READ_EACH, *paths], capture_output=True, text=True, preexec_fn=cap)
    assert done.returncode == 0, done.stderr
    for words, message in zip(OVERSIZED, done.stdout.splitlines(), strict=True):
        assert words in message and len(message) < 50_000


PIECES = [
    *"[]{}:,-?&*!|>'\"#%@\t\n \\\0\x85\u2028é",
    "<<: ",
    "&a ",
    "*a",
    "null",
    "~",
    "[]",
    "{}",
    "- ",
    "---\n",
    "like: ",
]


def damaged(text, generator):
    for _ in range(generator.randint(1, 3)):
        at, other = generator.randrange(len(text)), generator.randrange(len(text))
        piece = generator.choice([generator.choice(PIECES), text[other : other + generator.randrange(20)]])
        text = text[:at] + piece + text[at + generator.choice([0, 1, 8]) :]
    return text


def reshaped(value, generator):
    """With some values of the wrong kind."""
    if generator.random() < 0.04:
        return generator.choice([None, "", "x", 1, [], [None], [[1]], [{"a": 1}], {}, {"a": None}, {"x": [1]}])
    if isinstance(value, dict):
        return {key: reshaped(each, generator) for key, each in value.items()}
    return [reshaped(each, generator) for each in value] if isinstance(value, list) else value


def test_a_damaged_spec_gives_faults_and_no_traceback(read, count=200):
    generator, document = random.Random(0), yaml.load(CLEAN, yaml.BaseLoader)
    texts = [damaged(CLEAN, generator) for _ in range(count)]
    texts += [yaml.dump(reshaped(document, generator), Dumper=yaml.CDumper) for _ in range(count)]
    assert sum(bool(read(text)[1]) for text in texts) > count


NAMES = {name: Term(op="argument", argument=index) for index, name in enumerate(["a", "lambda", "_b"], 1)}
NUMBERS = [0, 1, 2, 3, 7, 64, 2**31, 2**62, 2**63 - 1]


def formula(generator, depth=3):
    if depth == 0 or generator.random() < 0.15:
        return generator.choice([*NAMES, *NAMES, *NAMES, *map(str, NUMBERS)])
    forms = [
        "{} + {}",
        "{} - {}",
        "{} * {}",
        "{} // {}",
        "({})",
        "-{}",
        "ceil_div({}, {})",
        "min({}, {})",
        "max({}, {}, {})",
    ]
    return generator.choice(forms).format(*(formula(generator, depth - 1) for _ in range(3)))


def in_python(text, values):
    """Its value, and whether every step fits in 64 bits; or None for a division by zero."""
    scope = dict(zip(["a", "c", "_b"], values), ceil_div=lambda a, b: -(-a // b))
    nodes = [each for each in ast.walk(ast.parse(text.strip().replace("lambda", "c"))) if isinstance(each, ast.expr)]
    try:
        steps = [eval(ast.unparse(each), scope) for each in nodes]
    except ZeroDivisionError:
        return None, True
    return steps[0], all(abs(each) < 2**63 for each in steps if isinstance(each, int))


def test_formulas_mean_what_they_do_in_python(count=1500):
    generator, compared = random.Random(0), 0
    for index in range(count):
        text = damaged(formula(generator) + " " * 30, generator) if index % 2 else formula(generator)
        values = [generator.randint(-50, 50) for _ in NAMES]
        try:
            parsed = parse_formula(text, NAMES)
        except Refusal as refusal:
            assert index % 2 or any(word in str(refusal) for word in ("zero", "overflows", "long"))
            continue
        if (expected := in_python(text, values)[0]) is not None:
            assert evaluate(parsed, lambda term, values=values: values[term.argument - 1]) == expected, text
            compared += 1
    assert compared > count / 3


@pytest.mark.vulkan_only
def test_the_runtime_evaluates_formulas_as_python_does(build, count=12):
    generator, texts = random.Random(1), ["a // lambda", "ceil_div(a, lambda)", "a - (" * 29 + "_b" + ")" * 29]
    while len(texts) < count:
        try:
            if len(parse_formula(text := formula(generator), NAMES).terms) > 3:
                texts.append(text)
        except Refusal:
            continue
    kernels = "\n".join(
        f'f{n}: {{function: f, grid: 0, args: {{x: {{shape: ["{text}"]}}}}}}' for n, text in enumerate(texts)
    )
    demo = build("void f(RWTensor<int, 1> x, int64_t a, int lambda, int _b) { x[0] = 1; }", kernels, only=("spirv",))
    x = demo.dev.zeros(12345, np.int32)
    for n, text in enumerate(texts):
        for _ in range(20):
            values = [
                generator.choice([0, -1, 2**62, 1 - 2**63, 9, -9]),
                generator.randint(-4, 4),
                generator.randint(-99, 99),
            ]
            expected, fits = in_python(text, values)
            with refused(
                *([] if expected is None else [f" {expected}"] if fits else ["overflows"]), code="wrong_shape"
            ):
                getattr(demo.k, f"f{n}")(x, *values)
