"""The Slang compiler library that ships in slangpy's wheel, called directly.

slangpy's own Python API needs a device and a display, and does not return target code.
"""

import ctypes
import importlib.util
from collections.abc import Callable, Collection, Sequence
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import cache, partial
from pathlib import Path
from typing import Any

Handle = int

# Places in the interfaces' tables of virtual functions, from slang.h.
_RELEASE = 2
_BLOB_POINTER, _BLOB_SIZE = 3, 4
_CREATE_SESSION, _BUILD_TAG, _SET_PRELUDE, _GET_PRELUDE, _PARSE_ARGUMENTS = 3, 8, 11, 12, 27
_COMPOSE, _CREATE_REQUEST, _LOAD_FROM_BLOB, _LOAD_FROM_STRING, _DECL_LOCATION = 6, 14, 16, 20, 23
_MODULE_COUNT, _MODULE = 17, 18
_GET_LAYOUT, _ENTRY_POINT_CODE, _LINK, _TARGET_CODE = 4, 6, 10, 14
_ENTRY_POINT_COUNT, _DEFINED_ENTRY_POINT, _SERIALISE, _FIND_ENTRY_POINT, _MODULE_REFLECTION = 18, 19, 20, 25, 28
_ENTRY_POINT_FUNCTION, _MODULE_NAME, _DISASSEMBLE = 17, 22, 29

_SLANG_LANGUAGE, _CUDA_LANGUAGE = 1, 6
_COMPUTE_STAGE = 6
_STANDARD_OUTPUT = 1  # a writer's channel
_NO_CODEGEN = 1 << 4
_SESSION_DESC_SIZE, _FILE_SYSTEM_FIELD = 96, 8  # bytes; pointers from its start
_NOT_FOUND, _NO_INTERFACE = 0x82000005 - (1 << 32), 0x80004002 - (1 << 32)
_TAB_SEPARATED_MESSAGES = "-enable-machine-readable-diagnostics"


class _SourceLocation(ctypes.Structure):
    _fields_ = (("path", c_char_p), ("line", c_int64), ("column", c_int64))


@cache
def _library(name: str = "slang-compiler") -> ctypes.CDLL:
    package = importlib.util.find_spec("slangpy")
    folders = package.submodule_search_locations if package else None
    for path in (path for folder in folders or () for path in Path(folder).glob(f"*{name}*")):
        if {".so", ".dylib", ".dll"} & set(path.suffixes):
            return ctypes.CDLL(str(path))
    raise OSError(f"the library {name} was not found; reinstall the slangpy package")


def is_valid_spirv(code: bytes) -> bool:
    """By the copy of spirv-val that Slang carries."""
    validate = _library("slang-glslang").glslang_validateSPIRV
    validate.restype = ctypes.c_bool
    return bool(validate(code, len(code) // 4))


def _native(arguments: Sequence[Any]) -> list[Any]:
    """Text becomes UTF-8, and a bare number a pointer-sized value, which suits every integer parameter."""
    return [
        each.encode(errors="surrogateescape")
        if isinstance(each, str)
        else c_void_p(each)
        if type(each) is int
        else each
        for each in arguments
    ]


def call(name: str, result: Any, *arguments: Any) -> Any:
    """Calls an exported function."""
    function = getattr(_library(), name)
    function.restype = result
    return function(*_native(arguments))


def ask(name: str, *arguments: Any, result: Any = c_void_p) -> Any:
    """Calls spReflection<name>."""
    answer = call(f"spReflection{name}", result, *arguments)
    return text(answer) if result is c_char_p else answer


def _method(this: Handle, index: int, result: Any, *arguments: Any) -> Any:
    table = ctypes.cast(this, POINTER(POINTER(c_void_p)))[0]
    return ctypes.CFUNCTYPE(result, *[c_void_p] * (1 + len(arguments)))(table[index])(this, *_native(arguments))


def release(this: Handle) -> None:
    _method(this, _RELEASE, c_int)


def output(fill: Callable[[Any], object]) -> Handle:
    """The pointer that `fill` stores through its argument; 0 if none."""
    pointer = c_void_p()
    fill(byref(pointer))
    return pointer.value or 0


def take_blob(blob: Handle) -> bytes:
    if not blob:
        return b""
    content = ctypes.string_at(_method(blob, _BLOB_POINTER, c_void_p), _method(blob, _BLOB_SIZE, c_size_t))
    release(blob)
    return content


def text(content: bytes | None) -> str:
    return (content or b"").decode(errors="replace")


def serialise(module: Handle) -> bytes:
    return take_blob(output(lambda out: _method(module, _SERIALISE, c_int, out)))


def _strings(values: Sequence[str]) -> Any:
    return (c_char_p * len(values))(*_native(values))


class Compiler:
    """Slang's global session, which takes a fifth of a second to start."""

    def __init__(self) -> None:
        _library("slang-glslang")  # Slang opens its optimiser by bare name, which on Windows finds only a loaded one
        self.handle: Handle = call("spCreateSession", c_void_p, None)
        self.version = text(_method(self.handle, _BUILD_TAG, c_char_p))
        # Kept apart, so that CUDA output holds the kernel alone.
        self.cuda_prelude = text(
            take_blob(output(lambda out: _method(self.handle, _GET_PRELUDE, None, _CUDA_LANGUAGE, out)))
        )
        _method(self.handle, _SET_PRELUDE, None, _CUDA_LANGUAGE, "")


@cache
def compiler() -> Compiler:
    return Compiler()


class _Interface:
    """An object whose virtual functions, after those of ISlangUnknown, are Python's."""

    def __init__(self, *functions: Any) -> None:
        self._functions = (
            ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_void_p)(lambda *_: _NO_INTERFACE),
            ctypes.CFUNCTYPE(c_int, c_void_p)(lambda _: 1),  # Python owns it, so references are not counted
            ctypes.CFUNCTYPE(c_int, c_void_p)(lambda _: 1),
            *functions,
        )
        self._table = (c_void_p * len(self._functions))(*(ctypes.cast(each, c_void_p) for each in self._functions))
        self._object = c_void_p(ctypes.addressof(self._table))
        self.handle = ctypes.addressof(self._object)


_DOES_NOTHING = ctypes.CFUNCTYPE(c_void_p, c_void_p)(lambda _: None)


def _file_system(read: Callable[[str], bytes | None]) -> _Interface:
    """An ISlangFileSystem."""

    def load_file(_: int, path: bytes, blob: Any) -> int:
        content = read(path.decode(errors="surrogateescape"))
        if content is None:
            return _NOT_FOUND
        blob[0] = call("slang_createBlob", c_void_p, content or b"\n", len(content) or 1)
        return 0

    return _Interface(_DOES_NOTHING, ctypes.CFUNCTYPE(c_int, c_void_p, c_char_p, POINTER(c_void_p))(load_file))


def _writer(written: list[bytes]) -> _Interface:
    """An ISlangWriter, of whose six functions the preprocessor calls only `write`."""

    def write(_: int, characters: int, count: int) -> int:
        written.append(ctypes.string_at(characters, count))
        return 0

    function = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t)(write)
    return _Interface(*[_DOES_NOTHING] * 2, function, *[_DOES_NOTHING] * 3)


class Session:
    """One target and one set of options. Imported modules are checked once and kept."""

    def __init__(
        self, compiler: Compiler, options: Sequence[str], read: Callable[[str], bytes | None] | None = None
    ) -> None:
        options = [*options, _TAB_SEPARATED_MESSAGES]
        description = (c_size_t * 32)(_SESSION_DESC_SIZE)
        parsed = c_void_p()
        if _method(
            compiler.handle, _PARSE_ARGUMENTS, c_int, len(options), _strings(options), description, byref(parsed)
        ):
            raise OSError(f"Slang refused the options {options}")
        if read:
            self._files = _file_system(read)
            description[_FILE_SYSTEM_FIELD] = self._files.handle
        self.handle = output(lambda out: _method(compiler.handle, _CREATE_SESSION, c_int, description, out))

    def close(self) -> None:
        release(self.handle)

    def load(self, name: str, path: str, source: str | bytes) -> Handle:
        """Makes one of aotc's own modules importable: its source, or what `serialise` made of it."""
        messages = c_void_p()
        if isinstance(source, str):
            module: Handle = _method(self.handle, _LOAD_FROM_STRING, c_void_p, name, path, source, byref(messages))
        else:
            blob = call("slang_createBlob", c_void_p, source, len(source))
            module = _method(self.handle, _LOAD_FROM_BLOB, c_void_p, name, path, blob, byref(messages))
            release(blob)
        if not module:
            raise OSError(f"the module '{name}' did not compile:\n{text(take_blob(messages.value or 0))}")
        return module

    def loaded(self) -> list[Handle]:
        """Each module that has been loaded or imported."""
        return [
            _method(self.handle, _MODULE, c_void_p, at) for at in range(_method(self.handle, _MODULE_COUNT, c_int64))
        ]

    def modules(self) -> list[Handle]:
        """Their declarations."""
        return [_method(module, _MODULE_REFLECTION, c_void_p) for module in self.loaded()]

    def preprocess(self, path: str) -> bytes | None:
        """The file's tokens with a space after each, or None if it has errors."""
        written: list[bytes] = []
        writer, request = _writer(written), output(lambda out: _method(self.handle, _CREATE_REQUEST, c_int, out))
        call("spProcessCommandLineArguments", c_int, request, _strings(["-E", _TAB_SEPARATED_MESSAGES]), 2)
        call("spSetWriter", None, request, _STANDARD_OUTPUT, writer.handle)
        unit = call("spAddTranslationUnit", c_int, request, _SLANG_LANGUAGE, "aotc_unit")
        call("spAddTranslationUnitSourceFile", None, request, unit, path)
        has_failed = call("spCompile", c_int, request) < 0
        has_failed |= "\terror\t" in text(call("spGetDiagnosticOutput", c_char_p, request))
        release(request)
        return None if has_failed else b"".join(written)

    def location(self, declaration: Handle) -> tuple[str, int, int]:
        """The file, line and column."""
        found = _SourceLocation()
        _method(self.handle, _DECL_LOCATION, c_int, declaration, byref(found))
        return text(found.path), found.line, found.column


class Unit:
    """A user's files, checked, with generated source beside them that can see their private names."""

    def __init__(self, session: Session, paths: Sequence[str], generated_path: str, generated: str) -> None:
        self.session = session
        self._request = output(lambda out: _method(session.handle, _CREATE_REQUEST, c_int, out))
        self._owned = [self._request]
        call("spSetCompileFlags", None, self._request, _NO_CODEGEN)
        call("spProcessCommandLineArguments", c_int, self._request, _strings([_TAB_SEPARATED_MESSAGES]), 1)
        unit = call("spAddTranslationUnit", c_int, self._request, _SLANG_LANGUAGE, "aotc_unit")
        for path in paths:
            call("spAddTranslationUnitSourceFile", None, self._request, unit, path)
        call("spAddTranslationUnitSourceString", None, self._request, unit, generated_path, generated)
        self.ok: bool = call("spCompile", c_int, self._request) >= 0
        self.messages = text(call("spGetDiagnosticOutput", c_char_p, self._request))
        if self.ok:
            self._module = self._own(lambda out: call("spCompileRequest_getModule", c_int, self._request, unit, out))

    def _own(self, fill: Callable[[Any], object]) -> Handle:
        if handle := output(fill):
            self._owned.append(handle)
        return handle

    def close(self) -> None:
        while self._owned:
            release(self._owned.pop())

    def layout(self) -> Handle:
        """Once linked, it has the globals of the imported modules too."""
        linked = self._own(lambda out: _method(self._module, _LINK, c_int, out, None))
        layout: Handle = _method(linked or self._module, _GET_LAYOUT, c_void_p, 0, None)
        return layout

    def declarations(self) -> Handle:
        declarations: Handle = _method(self._module, _MODULE_REFLECTION, c_void_p)
        return declarations

    def disassemble(self, left_out: Collection[str]) -> list[str]:
        """Its own IR, and then that of each other module in the session."""
        return [
            text(take_blob(output(partial(_method, module, _DISASSEMBLE, c_int))))
            for module in (self._module, *self.session.loaded())
            if text(_method(module, _MODULE_NAME, c_char_p)) not in left_out
        ]

    def entry_point_functions(self) -> list[Handle]:
        """The functions that the source itself marks as entry points."""
        functions = []
        for index in range(_method(self._module, _ENTRY_POINT_COUNT, c_int)):
            entry = self._own(lambda out, at=index: _method(self._module, _DEFINED_ENTRY_POINT, c_int, at, out))  # type: ignore[misc]
            functions.append(_method(entry, _ENTRY_POINT_FUNCTION, c_void_p))
        return functions

    def _entry_point(self, name: str) -> Handle:
        return self._own(lambda out: _method(self._module, _FIND_ENTRY_POINT, c_int, name, _COMPUTE_STAGE, out, None))

    def entry_point_layout(self, name: str) -> Handle:
        """0 when the name does not lead to one function."""
        entry = self._entry_point(name)
        program = entry and _method(entry, _GET_LAYOUT, c_void_p, 0, None)
        return (program and call("spReflection_getEntryPointByIndex", c_void_p, program, 0)) or 0

    def generate(self, entry_points: Sequence[str], constants: Handle = 0, whole: bool = False) -> tuple[bytes, str]:
        """Target code, empty on failure, and Slang's messages. `constants` is linked in.

        The code is that of the first entry point, or with `whole` of them all under their own names.
        """
        handles = [self._module, *filter(None, [constants]), *map(self._entry_point, entry_points)]
        parts = (c_void_p * len(handles))(*handles)
        composed = output(lambda out: _method(self.session.handle, _COMPOSE, c_int, parts, len(parts), out, None))
        messages = c_void_p()
        code = b""
        if linked := output(lambda out: _method(composed, _LINK, c_int, out, byref(messages))):
            method, *indices = (_TARGET_CODE, 0) if whole else (_ENTRY_POINT_CODE, 0, 0)
            code = take_blob(output(lambda out: _method(linked, method, c_int, *indices, out, byref(messages))))
            release(linked)
        release(composed)
        return code, text(take_blob(messages.value or 0))
