"""Holds kernels to the oldest device that they must run on."""

from pathlib import Path
from typing import TYPE_CHECKING

# The runtime reads profiles too, and neither distribution needs the other installed. So they share one file:
# a wheel has it in this folder, and a checkout in the runtime's.
if TYPE_CHECKING:
    from aotc_runtime import _profiles as vulkan
else:
    __path__.append(str(Path(__file__).parents[2] / "runtime/python/aotc_runtime"))
    from aotc.profiles import _profiles as vulkan

__all__ = ["vulkan"]
