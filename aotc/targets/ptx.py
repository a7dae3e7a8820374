"""Compiles Slang's CUDA source to PTX."""

import re
import tempfile
from functools import cache
from pathlib import Path

from aotc.slang.jobs import Code, CudaImage, Entry
from aotc.targets import cuda_corrections, debug, markers, nvrtc

OLDEST = 53  # the first architecture with half arithmetic; newer drivers compile its PTX forward
# Those from there on that NVRTC 12.9 compiles for.
ARCHITECTURES = [f"sm_{n}" for n in (53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121)]
ENTRY_NAME = "aotc_main"

_GLOBALS = re.compile(r'extern "C" __constant__ (\w+) SLANG_globalParams;\s*#define (\w+) .*')


def kernel_source(emitted: str, entry: Entry) -> str:
    source = cuda_corrections.correct(emitted).replace(entry.name, ENTRY_NAME)
    buffers = sum(each.is_buffer for each in entry.operands)
    source = (f"AOTC_WITH_WATCH({buffers})\n" if entry.array_fault else "AOTC_WITHOUT_WATCH\n") + source
    if not entry.shared_words:
        return source
    # A constant symbol would be shared by every launch, so the globals travel as parameters instead.
    check = f'static_assert(sizeof(\\1) == {entry.globals_size}, "the globals are not laid out as reflected");'
    source = _GLOBALS.sub(rf"{check if entry.globals_size else ''}\n#define \2 ((\1*)aotc_globals)", source)
    return f"__shared__ __align__(16) uint aotc_globals[{entry.shared_words}];\n{source}"


def support_header(prelude: str, source: str) -> str:
    """What a kernel's source needs in front of it."""
    return _support_header(prelude, bool(re.search(r"__half|F16_|f16tof32|f32tof16", source)))


@cache
def _support_header(prelude: str, uses_half: bool) -> str:
    prologue, *own = (
        (Path(__file__).parent / f"cuda_{name}.cuh").read_text(encoding="utf-8")
        for name in ("prologue", "corrections", "memory", "images", "buffers", "reports")
    )
    return "\n".join(["#define SLANG_CUDA_ENABLE_HALF 1"] * uses_half + [prologue, prelude, *own])


@cache
def _header_folder(header: str, architecture: str) -> Path:
    """NVRTC parses the header once and keeps the result beside it."""
    folder = Path(tempfile.mkdtemp())
    (folder / "aotc_support.h").write_bytes(header.encode())
    return folder


def _compile(source: str, prelude: str, architecture: str, keeps_lines: bool) -> tuple[bytes, bytes]:
    folder = _header_folder(support_header(prelude, source), architecture)
    options = [f"-arch={architecture}", "-std=c++17", "-w", f"-I{nvrtc.include_folder()}", f"-I{folder}"]
    options += ["-pch", f"--pch-dir={folder}", "--pch-messages=false", *["-lineinfo"] * keeps_lines]
    return nvrtc.compile_source(f'#include "aotc_support.h"\n{source}', options)


def compile_cuda(emitted: str, entry: Entry, prelude: str, keeps_lines: bool) -> Code:
    markers.check(set(re.findall(markers.PREFIX + r"[a-z_]*[a-z]", emitted)))
    # Slang may put a namespace in front of a name, and changes its underscores.
    set_at_launch = tuple(name.replace("_", "") for name in entry.source_globals)
    for used in re.findall(r"globalParams_\d+->(\w+)_\d+\b", emitted):
        if not used.replace("_", "").endswith(set_at_launch):
            raise markers.refuse_global(f"'{used}'")
    source, files = debug.number_files(kernel_source(emitted, entry))
    code = _compile_images(f"#define AOTC_IS_SETTLED() true\n{source}", files, entry, prelude, keeps_lines)
    if entry.has_fallback:
        code.fallback = _compile_images(
            f"#define AOTC_IS_SETTLED() false\n{source}", files, entry, prelude, keeps_lines
        )
    return code


def _compile_images(source: str, files: list[str], entry: Entry, prelude: str, keeps_lines: bool) -> Code:
    images = []
    for architecture in entry.architectures or [f"compute_{OLDEST}"]:
        code, cubin = _compile(source, prelude, architecture, keeps_lines)
        code = debug.name_files(code, files) if keeps_lines else code
        images.append(CudaImage(architecture.replace("compute", "sm"), "ptx", code))
        if entry.architectures and not keeps_lines:  # a cubin's lines would hold this machine's paths
            images.append(CudaImage(architecture, "cubin", cubin))
    has_barrier = bool(re.search(rb"\bbar(rier)?\.(sync|red)", images[0].content))
    scratch = sum(map(int, re.findall(rb"__local_depot\d+\[(\d+)\]", images[0].content)))
    return Code(images[0].content, has_barrier, scratch, cuda_source=source, images=images)
