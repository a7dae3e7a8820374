"""NVIDIA's run-time compiler, from its wheel. It needs no GPU and no driver."""

import ctypes
import importlib.util
import os
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from functools import cache
from pathlib import Path

from aotc.diagnostics import Refusal


def _find(*patterns: str) -> Path:
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or ():
        for path in (path for pattern in patterns for path in Path(folder).glob(pattern)):
            return path
    raise Refusal(
        "PTX needs NVRTC; install nvidia-cuda-nvrtc-cu12 and nvidia-cuda-runtime-cu12, or build with `--target spirv`"
    )


@cache
def _library() -> ctypes.CDLL:
    # NVRTC opens its built-ins by bare name, which finds them only if they are loaded already.
    ctypes.CDLL(str(_find("cuda_nvrtc/lib/libnvrtc-builtins.so.12*", "cuda_nvrtc/bin/nvrtc-builtins64_12*.dll")))
    return ctypes.CDLL(str(_find("cuda_nvrtc/lib/libnvrtc.so.12", "cuda_nvrtc/bin/nvrtc64_120_0.dll")))


def include_folder() -> Path:
    return _find("cuda_runtime/include/cuda_fp16.h").parent


def version() -> str:
    major, minor = c_int(), c_int()
    _library().nvrtcVersion(byref(major), byref(minor))
    return f"{major.value}.{minor.value}"


def _fetch(program: c_void_p, what: str) -> bytes:
    size = c_size_t()
    getattr(_library(), f"nvrtcGet{what}Size")(program, byref(size))
    buffer = ctypes.create_string_buffer(size.value)
    getattr(_library(), f"nvrtcGet{what}")(program, buffer)
    return buffer.raw


def compile_source(source: str, options: list[str]) -> tuple[bytes, bytes]:
    """The PTX, and the cubin, which is empty for a virtual architecture."""
    library, program = _library(), c_void_p()
    library.nvrtcCreateProgram(byref(program), source.encode(), b"kernel.cu", 0, None, None)
    try:
        if library.nvrtcCompileProgram(program, len(options), (c_char_p * len(options))(*map(os.fsencode, options))):
            log = _fetch(program, "ProgramLog").decode(errors="replace")
            errors = dict.fromkeys(line.partition("error: ")[2] for line in log.splitlines() if "error: " in line)
            raise Refusal(
                f"NVRTC refused its CUDA form ({'; '.join(errors) or log}); set `targets: [spirv]` to leave PTX out"
            )
        return _fetch(program, "PTX").rstrip(b"\0"), _fetch(program, "CUBIN")
    finally:
        library.nvrtcDestroyProgram(byref(program))
