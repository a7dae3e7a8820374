"""The `aotc` command. It uses argparse because importing click takes three times as long as starting Python."""

import os
from argparse import ArgumentParser
from importlib import import_module

from aotc import __version__, commands

COMMANDS = sorted(name[:-3] for name in os.listdir(commands.__path__[0]) if name[0] != "_" and name.endswith(".py"))  # noqa: PTH208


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
        return int(arguments.run(arguments))
    except KeyboardInterrupt:
        return 130
