"""Write a project that works, or draft a spec for Slang files. Never overwrites a file."""

import sys
from argparse import ArgumentParser, Namespace

from aotc.commands.build import add_limits
from aotc.driver.limits import Limits


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="DIR | FILE.slang",
        help="where to write (default: here), and any sources to draft for",
    )
    parser.add_argument("-I", "--include", action="append", default=[], metavar="DIR", help="a folder to import from")
    parser.add_argument("-D", "--define", action="append", default=[], metavar="NAME[=VALUE]", help="a macro")
    parser.add_argument("--schema", action="store_true", help="only print the JSON Schema of kernels.yaml")
    add_limits(parser)


def run(arguments: Namespace) -> int:
    from pathlib import Path

    from aotc.diagnostics import BuildError, Refusal
    from aotc.starter.project import schema_text, start_from_sources, start_project

    if arguments.schema:
        print(schema_text(), end="")
        return 0
    paths = list(map(Path, arguments.paths))
    sources = [path for path in paths if path.suffix.lower() in (".slang", ".hlsl")]
    [folder, *others] = [path for path in paths if path not in sources] or [Path()]
    try:
        if others:
            raise Refusal(f"expected one folder and any .slang files, got {folder} and {others[0]}")
        if not sources and (arguments.include or arguments.define):
            raise Refusal("-I and -D are for drafting a spec; name a .slang file too")
        if sources:
            include, limits = list(map(Path, arguments.include)), Limits(arguments.time_limit, arguments.memory_limit)
            report, errors = start_from_sources(folder, sources, include, arguments.define, limits)
            print(report)
            if errors:
                raise BuildError(errors)
        else:
            print(start_project(folder))
    except (BuildError, Refusal) as error:
        print("aotc init: error: " * isinstance(error, Refusal) + str(error), file=sys.stderr)
        return 1
    return 0
