"""The CMake package, and what it asks of the compiler when a project is configured."""

from pathlib import Path

FOLDER = Path(__file__).parent


def describe(spec_path: Path) -> str:
    """One to a line: the bundle's name, its C header, the runtime's folder, and then every file that aotc is made of."""
    from aotc.diagnostics import BuildError
    from aotc.loaders.names import c_header
    from aotc.resources import ROOT, compiler_files
    from aotc.spec.reader import read_spec

    spec, faults = read_spec(spec_path)
    if spec.settings.name == "unnamed" and faults:  # any other fault can wait for the build
        raise BuildError(faults)
    paths = (ROOT / name for name in ("runtime", *compiler_files()))
    return "\n".join([spec.settings.name, c_header(spec.settings.name), *(path.as_posix() for path in paths)])
