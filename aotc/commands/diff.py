"""Compare two bundles, and fail if the new one would break a caller or a device that suited the old one."""

import sys
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("old", metavar="OLD", help="a bundle's folder, or its manifest.json alone")
    parser.add_argument("new", metavar="NEW", help="likewise")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.epilog = "Exits with 1 when a change is breaking, and 2 when a bundle cannot be read."


def run(arguments: Namespace) -> int:
    import json
    from pathlib import Path

    from aotc.bundle.compare import compare
    from aotc.bundle.read import read_manifest
    from aotc.diagnostics import BuildError

    try:
        changes = compare(read_manifest(Path(arguments.old)), read_manifest(Path(arguments.new)))
    except BuildError as error:
        print(error, file=sys.stderr)
        return 2
    found = {
        "breaking": [each.what for each in changes if each.is_breaking],
        "compatible": [each.what for each in changes if not each.is_breaking],
    }
    lines = [f"{kind}: {what}" for kind, listed in found.items() for what in listed]
    print(json.dumps(found, indent=1) if arguments.json else "\n".join(lines) or "No changes")
    return 1 if found["breaking"] else 0
