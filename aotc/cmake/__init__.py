"""The CMake package, and what it asks of the compiler when a project is configured."""

from pathlib import Path

FOLDER = Path(__file__).parent


def describe(spec_path: Path) -> str:
    """One to a line: the bundle's name, the runtime's folder, and then every file that aotc is made of."""
    from aotc.diagnostics import BuildError
    from aotc.profiles import vulkan
    from aotc.resources import runtime_sources
    from aotc.spec.reader import read_spec

    spec, faults = read_spec(spec_path)
    if spec.settings.name == "unnamed" and faults:  # any other fault can wait for the build
        raise BuildError(faults)
    package = FOLDER.parent
    root = package if (package / "templates").is_dir() else package.parent
    files = {path for folder in (package, root / "templates") for path in folder.rglob("*.*")}
    files |= {root / name for name in runtime_sources()} | {Path(vulkan.__file__)}
    listed = sorted(path.as_posix() for path in files if "__pycache__" not in path.relative_to(root).parts)
    return "\n".join([spec.settings.name, (root / "runtime").as_posix(), *listed])
