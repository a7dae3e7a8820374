"""The `aotc` command. It uses argparse because importing click takes three times as long as starting Python."""

import os
import sys
from argparse import ArgumentParser
from importlib import import_module

from aotc import __version__

COMMANDS = ("init", "build", "run", "devices", "inspect", "diff", "cmake")


def main() -> int:
    parser = ArgumentParser(prog="aotc", description="Compile Slang kernels ahead of time, for Vulkan and CUDA.")
    parser.add_argument("--version", action="version", version=f"aotc {__version__}")
    parsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        command = import_module(f"aotc.commands.{name}")
        own = parsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(own)
        own.set_defaults(run=command.run)
    arguments = parser.parse_args()
    try:
        status = int(arguments.run(arguments))
        sys.stdout.flush()
        return status
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
