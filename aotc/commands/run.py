"""Launch one kernel of a bundle on files and values, and print or save what it writes."""

from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter

_VALUES = """values:
  x=data.npy  src=photo.png      a tensor or a texture, from a file
  dt=0.01  at=1,2  x=[[1,2],[3,4]]  'p={mass:1,pos:[0,0,1]}'
                                 a number, a vector, a small tensor, a struct
  y=zeros:480,640                a new one of that shape; also ones: and random:
  job.scale=2  x.gradient=g.npy  part of an argument
  RADIUS=2  T=half               the variant

An output that is left out starts as zeros, where its shape follows from the spec."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _VALUES, RawDescriptionHelpFormatter
    parser.add_argument("bundle", metavar="DIR", help="the bundle's folder")
    parser.add_argument("kernel")
    parser.add_argument("values", nargs="*", default=[], metavar="NAME=VALUE")
    parser.add_argument(
        "-o", "--output", action="append", default=[], metavar="[NAME=]FILE", help="save an output as .npy or an image"
    )
    parser.add_argument("--overwrite", action="store_true", help="let an output replace an input's file")
    parser.add_argument("--device", help="vulkan or cuda, or one that `aotc devices` lists, such as vulkan:1")
    parser.add_argument("--time", action="store_true", help="then launch it repeatedly, and say how long one takes")
    parser.add_argument(
        "--check",
        action="store_true",
        help="instead, compare its derivatives with finite differences, and each device with the others",
    )
    parser.set_defaults(refuse=parser.error)

    # Values may follow options, which argparse allows only where there are no subcommands.
    def parse_in_any_order(args: list[str], namespace: Namespace | None) -> tuple[Namespace, list[str]]:
        del parser.parse_known_args
        return parser.parse_known_intermixed_args(args, namespace)

    vars(parser)["parse_known_args"] = parse_in_any_order


def run(arguments: Namespace) -> int:
    if arguments.check and (arguments.output or arguments.time):
        arguments.refuse("--check saves and times nothing; run -o and --time without it")

    from pathlib import Path

    from aotc.runner import reporting_errors

    with reporting_errors("run"):
        from aotc.runner.launch import Request, run_kernel

        run_kernel(
            Request(
                Path(arguments.bundle),
                arguments.kernel,
                arguments.values,
                arguments.output,
                arguments.overwrite,
                arguments.device,
                arguments.time,
                arguments.check,
            )
        )
    return 0
