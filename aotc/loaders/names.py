"""Keeps users' names usable in Python and C++, by adding `_` to those that a language or loader owns."""

import keyword
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable
from functools import cache

from aotc.resources import ROOT

C_OWN_NAMES = ("kernels", "load", "drop", "supports", "prepare", "features")  # each after the bundle's name

_C_AND_CPP_KEYWORDS = """alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class compl concept const consteval constexpr constinit const_cast continue contract_assert co_await
    co_return co_yield decltype default delete do double dynamic_cast else enum explicit export extern false float for
    friend goto if inline int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
    protected public register reinterpret_cast requires restrict return short signed sizeof static static_assert
    static_cast struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual
    union unsigned using virtual void volatile wchar_t while xor xor_eq aotc std"""
# Macros that any caller may have, so that it could not even spell the name.
_STANDARD_MACROS = r"""assert errno offsetof stdin stdout stderr linux unix i386 alloca defined setjmp math_errhandling
    va_(start|arg|copy|end) NULL W?EOF NAN INFINITY BUFSIZ DOMAIN NDEBUG (BIG|LITTLE|PDP)_ENDIAN BYTE_ORDER
    E(DOM|RANGE|ILSEQ|INVAL|IO|PERM|AGAIN|BUSY|EXIST|FAULT|INTR|NOENT|NOMEM|PIPE|TIME) EXIT_(SUCCESS|FAILURE)
    SIG(ABRT|FPE|ILL|INT|SEGV|TERM|KILL) SEEK_(SET|CUR|END) HUGE_VAL[FL]? CHAR_BIT M_(E|PI|PI_[24]|SQRT2|LN2|LN10)
    (U?(CHAR|SHRT|INT|LONG|LLONG|INT\d+)|SIZE|RAND|PATH|FLT|DBL)_(MIN|MAX|EPSILON) AOTC_\w*[^_]"""
_CPP_RESERVED = re.compile("|".join(f"{_C_AND_CPP_KEYWORDS} {_STANDARD_MACROS}".split()))
_RESERVED_START = re.compile(r"_[_A-Z]")

# Macros of windows.h, Xlib and the C library that only some callers have. Most others are in capitals.
_PLATFORM_MACROS = re.compile(
    r"min|max|near|far|small|interface|pascal|cdecl|hyper|None|Bool|True|False|Always|Success|Above|Below|Complex|"
    r"Convex|major|minor|makedev|complex|imaginary|noreturn|I|hto[bl]e\d+|[bl]e\d+toh|(sched|si|sigev|sa|st|pthread)_\w+|"
    r"strn?dupa|issubnormal|[A-Z][A-Z\d]*_\w+|[A-Z][A-Z\d]+"
)

# What the C library declares globally, which a namespace cannot share a name with.
_C_GLOBALS = re.compile(
    "|".join(
        r"""main FILE \w+_t (a?(sin|cos|tan)h?|atan2|cbrt|ceil|drem|erfc?|exp|exp2|exp10|expm1|fabs|fdim|finite|floor|
        fma|fmax|fmin|fmod|frexp|[lt]?gamma|hypot|[jy][01n]|ldexp|log|log2|log10|log1p|logb|modf|nan|pow|remainder|rint|
        round|scalb|sincos|sqrt|trunc|significand|canonicalize)[fl]? l{0,2}(abs|div) abort accept access alarm bcopy
        bind bsearch bzero calloc clock clone close connect crypt ctime daemon daylight dup encrypt environ exit ffs
        fork free getline gets index isalnum isalpha isdigit isinf isnan isspace itimerspec kill lconv link listen
        malloc mem(chr|cmp|cpy|move|set) mmap nice open pause pipe poll printf puts qsort raise s?rand s?random read
        realloc recv remove rename revoke rewind rindex scanf select send shutdown signal sleep socket stat
        str(cat|cmp|cpy|len|str) swab sync system time timespec timeval timex timezone tm tolower toupper truncate
        unlink wait write""".replace("|\n        ", "|").split()
    )
)

# The C and POSIX headers, and those that they include. The bundle's folder comes first on the include path.
_SYSTEM_HEADERS = frozenset(
    """aio alloca aotc assert complex cpio crypt ctype cuda dirent dlfcn elf endian err errno error fcntl features fenv
    float glob grp iconv inttypes iso646 jni libintl limits link locale malloc math memory netdb paths poll pthread pwd
    regex sched search semaphore setjmp signal spawn stdalign stdarg stdatomic stdbool stddef stdint stdio stdlib string
    strings syscall syslog tar termios tgmath threads time uchar ucontext unistd utime values wait wchar wctype
    windows""".split()
)


def is_python_reserved(name: str) -> bool:
    return keyword.iskeyword(name)


@cache
def is_cpp_reserved(name: str) -> bool:
    return bool(_CPP_RESERVED.fullmatch(name))


@cache
def _runtime_names() -> frozenset[str]:
    headers = [path.read_text(encoding="utf-8") for path in ROOT.glob("runtime/include/aotc/*.h")]
    return frozenset(re.findall(r"\baotc_\w+", "\n".join([*headers, "aotc_own"])))


def is_runtime_name(name: str) -> bool:
    """Whether the runtime's C interface, or a loader's helper, has it."""
    return name.startswith("aotc_") and name in _runtime_names()


def may_be_macro(name: str) -> bool:
    """Such a name keeps its spelling, and the header sets any macro aside while it uses it."""
    return bool(_PLATFORM_MACROS.fullmatch(name))


def usable_names(names: Iterable[str], is_reserved: Callable[[str], bool], taken: Iterable[str] = ()) -> dict[str, str]:
    """A distinct identifier for each name. Those that need no change keep their spelling."""
    wanted, used = dict.fromkeys(names), set(taken)
    usable = {}
    for name in wanted:
        candidate = unicodedata.normalize("NFKC", name)
        if not candidate.isidentifier():
            candidate = "".join(each if f"_{each}".isidentifier() else "_" for each in candidate)
        # Python mangles a leading double underscore. C++ reserves it, and one before a capital.
        if _RESERVED_START.match(candidate) or not candidate.isidentifier():
            candidate = f"u{candidate}"
        while is_reserved(candidate) or candidate in used or (candidate != name and candidate in wanted):
            candidate += "_"
        used.add(candidate)
        usable[name] = candidate
    return usable


def python_module(bundle: str) -> str:
    """One named as a standard module would hide that, or be hidden by it."""
    is_taken = is_python_reserved(bundle) or bundle in sys.stdlib_module_names or bundle in ("numpy", "torch")
    return bundle + "_" * is_taken


def cpp_namespace(bundle: str) -> str:
    return bundle + "_" * bool(is_cpp_reserved(bundle) or _C_GLOBALS.fullmatch(bundle))


def c_header(bundle: str) -> str:
    return bundle + "_" * (bundle.lower() in _SYSTEM_HEADERS) + ".h"


def bundle_name_warning(name: str) -> str | None:
    spellings = {"Python module": python_module(name), "C++ namespace": cpp_namespace(name)}
    changed = " and ".join(f"the {what} is '{spelling}'" for what, spelling in spellings.items() if spelling != name)
    return f"'{name}' is taken, so {changed}; a name such as '{name}_kernels' avoids that" if changed else None


def bundle_name_fault(name: str) -> str | None:
    is_taken = name in ("aotc", "aotc_runtime") or any(
        map(is_runtime_name, [name, *(f"{name}_{each}" for each in C_OWN_NAMES)])
    )
    return f"'{name}' is aotc's own name; try '{name}_kernels'" if is_taken else None
