"""`aotc run` and `aotc devices`: the only parts of the compiler's package that need the runtime and a driver."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from aotc.diagnostics import BuildError, Refusal


@contextmanager
def reporting_errors(command: str) -> Iterator[None]:
    """Ends the process with a message where the runtime is missing, or the user's input is refused."""
    try:
        import aotc_runtime as rt
    except ImportError as error:
        sys.exit(
            f"aotc {command}: error: it needs the aotc-runtime package ({error}); "
            "install that with `pip install ./runtime` in a checkout of aotc"
        )
    try:
        yield
    except BuildError as error:
        sys.exit(str(error))
    except (Refusal, rt.Error) as error:
        sys.exit(f"aotc {command}: error: {error}")
    except MemoryError:
        sys.exit(f"aotc {command}: error: the arguments do not fit in this machine's memory")
