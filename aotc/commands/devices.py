"""List the Vulkan and CUDA devices, and whether each can run a bundle."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", nargs="?", metavar="DIR", help="a bundle's folder")
    parser.add_argument("-v", "--verbose", action="store_true", help="also show each device's features and limits")


def run(arguments: Namespace) -> int:
    from pathlib import Path

    from aotc.runner import reporting_errors

    with reporting_errors("devices"):
        from aotc.runner.devices import list_devices

        return 0 if list_devices(Path(arguments.bundle) if arguments.bundle else None, arguments.verbose) else 1
