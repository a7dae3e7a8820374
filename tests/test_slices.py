"""Giving Slang only what a kernel reaches, and several files at once, changes no result and hides no edit."""

import pytest
from projects import Project, spec_of, storing

from aotc.cache.store import Cache

IMPORT = "import aotc;\n"
DERIVATIVE = "DifferentialPair<float> g(DifferentialPair<float> v) { return diffPair(v.p, float(@)); }"
SLOPE = "int(fwd_diff(f)(diffPair(0.0, 0.0)).d)"
IDENTITY = "[Differentiable] float f(float v) { return v; }\n"

# The text before the kernel, what the kernel stores, and other files. Each gives the number that stands for `@`.
# The kernel reaches it without naming what holds it, or the source defeats a simple reading.
HIDDEN = {
    "pasted": ("int get_one() { return @; }\n#define GET(x) get_##x()", "GET(one)"),
    "by macro": ("int one() { return @; }\n#define CALL one()", "CALL"),
    "named by macro": ("#define other one\nint other() { return @; }\n#undef other", "one()"),
    "body from a macro": ("#define BODY(x) { return x; }\nint other() BODY(5)\nint abs(int v) { return @; }", "abs(7)"),
    "declarator from a macro": (
        "#define BOTH 5, one = @ * LAST\n#define LAST 1\nstatic const int other = BOTH;",
        "one",
    ),
    "operator": ("struct S { int v; };\nint operator+(S s, S t) { return @; }", "S(0) + S(0)"),
    "extension": ("struct S { int v; };\nextension S { int get() { return @; } }", "S(0).get()"),
    "conformance elsewhere": (
        "import lib;\nextension S : I { int get() { return one(); } }\nint one() { return @; }",
        "use(S(0))",
        {
            "lib.slang": "interface I { int get(); }\nstruct S { int v; };\nint use<T>(T t) where T : I { return t.get(); }"
        },
    ),
    "second declarator": ("static const int other[] = {0}, one[] = {@};", "one[0]"),
    "shift after a generic type": (
        "static const int other = 1;\nstatic const vector<int, 2> one = 2 * @ >> other;",
        "one.x",
    ),
    "variable after its struct": (
        "struct S { static int get() { return @; } int v; } s;\nint own() { return s.get(); }",
        "own()",
    ),
    "overload": ("int f(float v) { return 5; }\nint f(int v) { return @; }", "f(0)"),
    "implicit conversion": (
        "struct S { int v; __implicit_conversion __init(int n) { v = @; } };\nint f(S s) { return s.v; }",
        "f(7)",
    ),
    "unscoped enum": ("[UnscopedEnum] enum E { First = @ }\ntypedef E Other;", "int(First)"),
    "property": (
        "struct S { property int p { get { return @; } } __subscript(int i) -> int { get { return p; } } };\n"
        "typealias T = S;",
        "T()[0]",
    ),
    "derivative": (f"{IDENTITY}[ForwardDerivativeOf(f)] {DERIVATIVE}", SLOPE),
    "derivative in a struct": (f"{IDENTITY}struct Rules {{ [ForwardDerivativeOf(f)] static {DERIVATIVE} }};", SLOPE),
    "attribute before #if": (
        f"{IDENTITY}[ForwardDerivativeOf(f)]\n#if 0\nvoid old() {{}}\n#else\n{DERIVATIVE}\n#endif",
        SLOPE,
    ),
    "attribute in #if": (
        f"{IDENTITY}#if 1\n[ForwardDerivativeOf(f)]\n#else\nvoid old() {{}}\n#endif\n{DERIVATIVE}",
        SLOPE,
    ),
    "substitute": (
        "float f(float v) { return v; }\n[PrimalSubstituteOf(f)] [Differentiable] float g(float v) { return v * @; }",
        "int(fwd_diff(f)(diffPair(0.0, 1.0)).d)",
    ),
    "link-time constant": (
        "import lib;\nstatic const int one = @;\nexport static const int N = one;",
        "get()",
        {"lib.slang": "extern static const int N = 9;\nint get() { return N; }"},
    ),
    "hidden by visibility": (
        "import lib;",
        "abs(-@)",
        {"lib.slang": "#define API public\nAPI void h() {}\nint abs(int v) { return 9; }"},
    ),
    "visibility as a name": (
        "import lib;",
        "abs(-@)",
        {"lib.slang": "void f(int internal) {}\npublic void h() {}\nint abs(int v) { return 9; }"},
    ),
    "re-exported": (
        'import "sub/outer.slang";',
        "abs(7)",
        {
            "sub/outer.slang": "module outer;\n__exported import inner;",
            "sub/inner.slang": "module inner;\n__include part;",
            "sub/part.slang": "implementing inner;\nint one() { return @; }\npublic int abs(int v) { return one(); }",
        },
    ),
    "same name in two modules": (
        "import first;\nimport second;",
        "from_first() - from_second()",
        {
            "first.slang": "module first;\nint own() { return 10 + @; }\npublic int from_first() { return own(); }",
            "second.slang": "module second;\nint own() { return 10; }\npublic int from_second() { return own(); }",
        },
    ),
    "chosen by #if": ("#define V @\n#if V == 1\nint f() { return 1; }\n#else\nint f() { return 2; }\n#endif", "f()"),
    "included twice": (
        '#define NAME other\n#include "f.h"\n#undef NAME\n#define NAME one\n#include "f.h"',
        "one()",
        {"f.h": "int NAME() { return @; }"},
    ),
    "twin headers": (
        '#include "p/f.h"\n#undef V\n#include "q/f.h"',
        "V",
        {"p/f.h": '#include "v.h"', "q/f.h": '#include "v.h"', "p/v.h": "#define V 9", "q/v.h": "#define V @"},
    ),
    "braces in branches": ("#if 0\nint f(int v) {\n#else\nint f() {\n#endif\nreturn @; }", "f()"),
    "braces in a macro": ("#define NEXT } int g() {\nint f() { return 5; NEXT return @; }", "g()"),
    "brace as a character": ("int f() { return '}' * 0 + @; }", "f()"),
    "raw string": (
        'int other() { return getStringHash(R"-(" /*)-"); }\nint abs(int v) { return @; }\n// */ ); }',
        "abs(7)",
    ),
    "comment in a macro": (
        "#define OWN /* its\nown */ int other() { return 5; } int one() { return @; }\nOWN",
        "one()",
    ),
    "namespace": ("namespace n { int f() { return one(); } }\nusing namespace n;\nint one() { return @; }", "f()"),
}


@pytest.fixture
def project(tmp_path, workers):
    return Project(tmp_path, workers)


@pytest.mark.parametrize("case", HIDDEN.values(), ids=HIDDEN)
def test_an_edit_is_seen_however_the_kernel_reaches_it(project, case):
    before, stored, *others = case
    # `b` keeps in the batch all that `a` might seem to do without.
    keeper = "void b(int other, int S, int f, int get_one, RWTensor<int, 0> x) {}"
    files = {"k.slang": f"{IMPORT}{before}\n{storing('a', stored)}{keeper}"} | dict(*others)
    project.write({"kernels.yaml": spec_of(a="k.slang", b="k.slang")})
    for value in (1, 2):
        project.write({name: text.replace("@", str(value)) for name, text in files.items()})
        outcome = project.build()
        assert outcome["ok"], outcome
        assert project.values("a") == [value]


def test_a_line_number_in_the_code_follows_the_line(project):
    for blank in (0, 1):
        source = IMPORT + "\n" * blank + storing("a", "__LINE__")
        project.write({"kernels.yaml": spec_of(a="k.slang"), "k.slang": source})
        project.build()
        assert project.values("a") == [2 + blank]


def test_files_compiled_together_do_not_see_each_other(project):
    files = {
        f"{name}.slang": f"{IMPORT}{own}\n{storing(name, 'abs(-4)')}"
        for name, own in {"a": "int abs(int v) { return 9; }", "b": "", "c": ""}.items()
    }
    project.write(files | {"kernels.yaml": spec_of(a="a.slang", b="b.slang", c="c.slang")})
    project.build()
    assert project.values("a", "b", "c") == [9, 4, 4]
    project.write({"b.slang": IMPORT + storing("b", "own()"), "c.slang": files["c.slang"] + "int own() { return 1; }"})
    assert "undefined identifier 'own'" in str(project.build(Cache()))
