"""Build the kernels of a spec into a bundle. Needs no GPU."""

import gc
import io
import math
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress

from aotc.driver.limits import Limits


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"expected a whole number from 1, got '{text}'")
    return int(text)


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"expected a number of seconds above 0, got '{text}'")


def add_limits(parser: ArgumentParser) -> None:
    """The options that `aotc init` has too."""
    parser.add_argument(
        "--time-limit",
        metavar="SECONDS",
        type=_seconds,
        default=Limits.seconds,
        help="the CPU time that compiling one kernel may take (default: %(default)s)",
    )
    parser.add_argument(
        "--memory-limit",
        metavar="MIB",
        type=_count,
        default=Limits.mebibytes,
        help="the memory that compiling one kernel may take (default: %(default)s)",
    )


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("spec", nargs="?", default="kernels.yaml", help="the spec, or its folder (default: kernels.yaml)")
    add("-o", "--output", metavar="DIR", help="the bundle's folder (default: build/<name>)")
    add("--target", action="append", default=[], choices=["spirv", "ptx"], help="build only this of the spec's targets")
    add("-j", "--jobs", type=_count, help="compiler processes (default: one for each core)")
    add(
        "--checked",
        action="store_true",
        help="also report bad indices into buffers and arrays, and in unchecked kernels",
    )
    add("--debug", action="store_true", help="keep source lines, for RenderDoc and Nsight")
    add("--watch", action="store_true", help="build again whenever an input changes")
    add("--json", action="store_true", help="print the outcome and diagnostics as one line of JSON")
    add("--depfile", metavar="FILE", help="list the files that were read, for Make, Ninja or CMake")
    add("--depfile-target", metavar="PATH", help="the depfile's target (default: the bundle's manifest.json)")
    add(
        "--cache-dir",
        metavar="DIR",
        default=os.getenv("AOTC_CACHE_DIR"),
        help="default: AOTC_CACHE_DIR, or else aotc in the user's cache folder",
    )
    add(
        "--cache-size",
        metavar="MIB",
        type=_count,
        default=os.getenv("AOTC_CACHE_SIZE") or "1024",
        help="the cache's limit (default: AOTC_CACHE_SIZE, or else 1024)",
    )
    add("--no-cache", action="store_true", help="neither read nor write the cache")
    add_limits(parser)
    parser.set_defaults(refuse=parser.error)


def run(arguments: Namespace) -> int:
    if arguments.depfile_target and not arguments.depfile:
        arguments.refuse("--depfile-target needs --depfile")
    # A build makes many objects and few cycles, and by default spends a tenth of its time looking for them.
    gc.set_threshold(1_000_000)
    os.environ["PYDANTIC_DISABLE_PLUGINS"] = "1"  # it would read the metadata of every installed package
    if isinstance(sys.stdout, io.TextIOWrapper):  # a path may hold what the console's encoding cannot
        sys.stdout.reconfigure(errors="backslashreplace")

    from pathlib import Path

    from aotc.cache.store import Cache, cache_folder
    from aotc.driver.builds import Driver, Request
    from aotc.driver.report import Report

    def path(text: str | None) -> Path | None:
        return Path(text) if text else None

    request = Request(
        spec=Path(arguments.spec, "kernels.yaml" * os.path.isdir(arguments.spec)),  # noqa: PTH112 (never raises)
        output=path(arguments.output),
        targets=tuple(arguments.target),
        checked=arguments.checked,
        debug=arguments.debug,
        jobs=arguments.jobs,
        depfile=path(arguments.depfile),
        depfile_target=path(arguments.depfile_target),
        limits=Limits(arguments.time_limit, arguments.memory_limit),
    )
    folder = None if arguments.no_cache else cache_folder(arguments.cache_dir)
    with Driver(request, Cache(folder, arguments.cache_size << 20), Report(arguments.json)) as driver:
        try:
            succeeded = driver.watch() if arguments.watch else driver.build()
        except BrokenPipeError:  # nobody reads the output any more, which Python would complain of at exit
            sys.stdout = sys.stderr = io.StringIO()
            succeeded = False
    gc.freeze()  # spares the collection at exit
    return 0 if succeeded else 1
