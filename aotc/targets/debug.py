"""Source lines for debuggers, named as the spec names their files."""

import re
from pathlib import Path
from urllib.parse import quote

from aotc.targets.spirv_module import Instruction, Module, Op, literal_string, string_words

_PACKAGE = Path(__file__).parent.parent
_LINE_DIRECTIVE = re.compile(r'^(#line \d+) "(.*)"$', re.MULTILINE)
_FILE_DIRECTIVE = re.compile(rb'^(\s*\.file\s+\d+) "(.*)".*$', re.MULTILINE)
_STAND_IN = re.compile(r"aotc_file_(\d+)$")
_SOURCE_WORDS = 60_000  # in one instruction, which has at most 65,535
_HLSL = 5  # the nearest language that older validators and drivers know


def portable_name(file: str) -> str:
    """An absolute path would tie the bundle to this machine."""
    path = Path(file)
    if path.is_relative_to(_PACKAGE):
        return f"aotc/{path.name}"
    return path.name if path.is_absolute() else path.as_posix()


def number_files(cuda: str) -> tuple[str, list[str]]:
    """Swaps the files that a CUDA source names for numbers, since NVRTC makes every path absolute."""
    files = sorted({line[2] for line in _LINE_DIRECTIVE.finditer(cuda)})
    return _LINE_DIRECTIVE.sub(lambda line: f'{line[1]} "aotc_file_{files.index(line[2])}"', cuda), files


def name_files(ptx: bytes, files: list[str]) -> bytes:
    """Undoes `number_files`. PTX is ASCII, so other letters are written as in a URL."""

    def named(directive: re.Match[bytes]) -> bytes:
        given = directive[2].decode(errors="replace")
        number = _STAND_IN.search(given)
        name = portable_name(files[int(number[1])]) if number else Path(given).name
        return b'%s "%s"' % (directive[1], quote(name, safe="/<> +").encode())

    return _FILE_DIRECTIVE.sub(named, ptx)


def embed_sources(module: Module, sources: dict[str, str]) -> None:
    """Puts in the text of each file that a line points to. `sources` holds a byte in each character."""
    module.instructions = [each for each in module.instructions if each.op not in (Op.Source, Op.SourceContinued)]
    files = {line[0] for line in module.all(Op.Line)}
    added = []
    for string in (each for each in module.all(Op.String) if each[0] in files):
        # Slang gives the last part of a path, in small letters and with a hash. Where two files fit, neither is used.
        name = Path(re.sub(r":[0-9A-F]+$", "", literal_string(string[1:]))).name
        fitting = [path for path in sources if Path(path).name.lower() == name.lower()]
        file, text = (fitting[0], sources[fitting[0]]) if len(fitting) == 1 else (name, "")
        string[1:] = string_words(portable_name(file).encode(errors="replace"))
        text = text.encode("latin-1").decode(errors="replace")
        # A character takes up to one word.
        chunks = [string_words(text[at : at + _SOURCE_WORDS].encode()) for at in range(0, len(text), _SOURCE_WORDS)]
        added.append(Instruction(Op.Source, [_HLSL, 0, string[0], *(chunks[0] if chunks else ())]))
        added += [Instruction(Op.SourceContinued, chunk) for chunk in chunks[1:]]
    module.instructions = [each for each in module.instructions if each.op != Op.String or each.operands[0] in files]
    at = max((index + 1 for index, each in enumerate(module.instructions) if each.op == Op.String), default=0)
    module.instructions[at:at] = added
