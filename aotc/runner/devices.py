"""Finds and opens devices, and says what keeps each from running a bundle."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import aotc_runtime as rt

from aotc import manifest
from aotc.diagnostics import Refusal
from aotc.runner.bundle import Bundle
from aotc.slang.jobs import Target

TARGETS: dict[str, Target] = {"vulkan": "spirv", "cuda": "ptx"}
_MOST_NAMED = 8


def open_device(choice: str | None, kernel: manifest.Kernel) -> rt.Device:
    """By default, the best of those that the kernel was built for."""
    if choice is None:
        built = [name for name, target in TARGETS.items() if any(target in each.programs for each in kernel.variants)]
        return rt.Device(built[0] if len(built) == 1 else None)
    if not (found := re.fullmatch(r"(vulkan|cuda)(?::([0-9]{1,4}))?", choice)):
        raise Refusal(f"'{choice}' is not a device; write vulkan, cuda, or one that `aotc devices` lists")
    return rt.Device(found[1], index=int(found[2]) if found[2] else None)


def _devices(backend: str) -> Iterator[tuple[str, rt.Device | rt.Error]]:
    for index in itertools.count():
        try:
            yield f"{backend}:{index}", rt.Device(backend, index=index)
        except rt.Error as error:
            if index == 0 or error.code != rt.Code.no_device:
                yield f"{backend}:{index}" if index else backend, error
            if error.code != rt.Code.unsupported:
                return


def every_device(choice: str | None, kernel: manifest.Kernel) -> list[tuple[str, rt.Device | rt.Error]]:
    """By name, with the one that `open_device` gives first. A back end that has none is left out."""
    first = open_device(choice, kernel)
    found = [(name, device) for backend in TARGETS for name, device in _devices(backend) if name != backend]

    def rank(name: str, device: rt.Device | rt.Error) -> tuple[bool, bool]:
        return name != choice, isinstance(device, rt.Error) or (device.backend, device.name) != (
            first.backend,
            first.name,
        )

    return sorted(found, key=lambda each: rank(*each))


def _refusals(bundle: Bundle, device: rt.Device) -> dict[str, list[str]]:
    """The kernels and variants that cannot run, by reason."""
    kernels, found = bundle.load(device), dict[str, list[str]]()
    for kernel in bundle.manifest.kernels:
        reasons = kernels.why_not(kernel.name)
        is_whole = len(reasons) == len(kernel.variants) and len(set(reasons.values())) == 1
        for label, reason in list(reasons.items())[: 1 if is_whole else None]:
            found.setdefault(reason, []).append(kernel.name if is_whole else f"{kernel.name} ({label})")
    return found


def list_devices(folder: Path | None, is_verbose: bool) -> bool:
    """Whether there is one that can run all of the bundle."""
    bundle, has_any = Bundle(folder) if folder else None, False
    for name, device in itertools.chain.from_iterable(map(_devices, TARGETS)):
        if isinstance(device, rt.Error):
            print(f"{name:9} none: {device}")
            continue
        print(f"{name:9} {device.name}")
        if is_verbose:
            print(f"  features: {', '.join(device.features) or 'none'}")
            print(f"  limits: {', '.join(f'{limit} {value}' for limit, value in device.limits.items())}")
        refusals = _refusals(bundle, device) if bundle else {}
        has_any |= not refusals
        if bundle and not refusals:
            print(f"  can run all of '{bundle.manifest.name}'")
        for reason, kernels in refusals.items():
            more = f" and {len(kernels) - _MOST_NAMED} more" * (len(kernels) > _MOST_NAMED)
            print(f"  cannot run {', '.join(kernels[:_MOST_NAMED])}{more}: {reason}")
    return has_any
