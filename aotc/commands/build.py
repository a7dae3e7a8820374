"""Build the kernels of a spec into a bundle. Needs no GPU."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1, got '{text}'")
    return int(text)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("spec", nargs="?", default="kernels.yaml", help="default: kernels.yaml")
    parser.add_argument("-o", "--output", metavar="DIR", help="the bundle's folder (default: build/<name>)")
    parser.add_argument(
        "--target", action="append", default=[], choices=["spirv", "ptx"], help="build only this of the spec's targets"
    )
    parser.add_argument("-j", "--jobs", type=_count, help="compiler processes (default: one for each core)")


def run(arguments: Namespace) -> int:
    from pathlib import Path

    from aotc.workers import Workers

    with Workers(arguments.jobs) as workers:
        from aotc.build import compile_spec, write_bundle
        from aotc.diagnostics import BuildError

        try:
            compilation = compile_spec(Path(arguments.spec), workers, tuple(arguments.target))
            folder = Path(arguments.output or Path("build", compilation.manifest.name))
            write_bundle(compilation, folder)
        except BuildError as error:
            print(error, file=sys.stderr)
            return 1
    for warning in compilation.warnings:
        print(warning, file=sys.stderr)
    kernels = compilation.manifest.kernels
    variants = sum(len(kernel.variants) for kernel in kernels)
    counts = f"{len(kernels)} kernel{'s' * (len(kernels) > 1)}" + (
        f" in {variants} variants" if variants > len(kernels) else ""
    )
    print(f"Built {counts} into {folder}")
    return 0
