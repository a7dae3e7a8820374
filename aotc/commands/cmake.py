"""Print the folder of aotc's CMake package, for -Daotc_DIR."""

import sys
from argparse import SUPPRESS, ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--describe", metavar="SPEC", help=SUPPRESS)  # what aotc_add_bundle asks when it configures


def run(arguments: Namespace) -> int:
    from pathlib import Path

    from aotc import cmake
    from aotc.diagnostics import BuildError

    try:
        text = cmake.describe(Path(arguments.describe)) if arguments.describe else cmake.FOLDER.as_posix()
    except BuildError as error:
        print(error, file=sys.stderr)
        return 1
    sys.stdout.buffer.write(text.encode(errors="surrogateescape") + b"\n")
    return 0
