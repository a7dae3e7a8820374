"""Show a bundle's kernels, layouts, sizes and device requirements, and verify its files."""

import sys
from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", metavar="DIR", help="a folder that `aotc build` wrote")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.epilog = "Exits with 1 when a file is missing or altered, and 2 when the bundle cannot be read."


def run(arguments: Namespace) -> int:
    import json
    from pathlib import Path

    from aotc.bundle.read import check_files, manifest_path, read_manifest
    from aotc.bundle.summary import as_text, summarise
    from aotc.diagnostics import BuildError

    bundle = Path(arguments.bundle)
    try:
        manifest = read_manifest(bundle)
        files = check_files(bundle, manifest)
    except BuildError as error:
        print(error, file=sys.stderr)
        return 2
    summary = summarise(manifest, files)
    print(json.dumps(summary, indent=1) if arguments.json else as_text(summary))
    causes = {"missing": "it is missing", "altered": "its SHA-256 is not the one it was built with"}
    for each in files:
        if each.status != "ok":
            print(f"{manifest_path(bundle).parent / each.path}: error: {causes[each.status]}", file=sys.stderr)
    return 0 if summary["verified"] else 1
