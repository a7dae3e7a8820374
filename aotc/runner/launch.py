"""`aotc run`, from its command line to its output."""

import os
import statistics
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import aotc_runtime as rt
import numpy as np

from aotc.diagnostics import Refusal, suggest
from aotc.runner import files
from aotc.runner.bundle import Bundle
from aotc.runner.call import Call
from aotc.runner.check.command import check_kernel
from aotc.runner.devices import open_device
from aotc.runner.values import file_named

_TIMED_SECONDS = 0.5
_FEWEST_TIMED, _MOST_TIMED = 3, 1000


@dataclass(frozen=True)
class Request:
    folder: Path
    kernel: str
    values: list[str]
    outputs: list[str]
    may_overwrite: bool
    device: str | None
    is_timed: bool
    is_checked: bool


def run_kernel(request: Request) -> None:
    bundle = Bundle(request.folder)
    kernel, texts = bundle.kernel(request.kernel), _by_name(request.values)
    if request.is_checked:
        check_kernel(bundle, kernel, request.device, texts)
        return
    device = open_device(request.device, kernel)
    call = Call(bundle, kernel, device, texts)
    destinations = _destinations(request.outputs, call.outputs)
    if not request.may_overwrite:
        _protect_inputs(texts, destinations)
    launch = call.launcher()
    launch()
    device.sync()

    arrays = {name: output.numpy() for name, output in call.outputs.items()}
    contents = {name: files.encode(arrays[name], path) for name, path in destinations.items()}
    for name, content in contents.items():
        files.write(content, destinations[name])
    if len(kernel.variants) > 1:
        print(f"variant: {call.variant.label}")
    for name, array in arrays.items():
        dtype = "{" + ", ".join(array.dtype.names) + "}" if array.dtype.names else array.dtype
        shown = (
            f", saved to {destinations[name]}" if name in destinations else f"\n{np.array2string(array, threshold=200)}"
        )
        print(f"{name}: {dtype}{list(array.shape)}{shown}")
    if request.is_timed:
        print(_time(launch, device))


def _by_name(pairs: list[str]) -> dict[str, str]:
    texts: dict[str, str] = {}
    for pair in pairs:
        name, _, text = pair.partition("=")
        if not name or not text:
            raise Refusal(f"expected NAME=VALUE, got '{pair}'; put a value that holds spaces in quotes")
        if name in texts:
            raise Refusal(f"'{name}' is given twice" + "; put braces in quotes" * (":" in text))
        texts[name] = os.path.expanduser(text)  # noqa: PTH111 (not every shell does so after `=`)
    return texts


def _destinations(stated: list[str], outputs: Collection[str]) -> dict[str, Path]:
    if len(outputs) != 1 and (bare := next((each for each in stated if "=" not in each), None)):
        raise Refusal(f"say which output goes to {bare}, as in -o NAME={bare}; {suggest('', outputs)}")
    paths: dict[str, Path] = {}
    for name, text in _by_name([each if "=" in each else f"{next(iter(outputs))}={each}" for each in stated]).items():
        if name not in outputs:
            raise Refusal(f"the kernel has no output '{name}'; {suggest(name, outputs)}")
        if not (path := file_named(text)):
            raise Refusal(f"cannot tell how to save {text}; end its name in .npy, or as an image's does")
        if any(_is_same_file(path, other) for other in paths.values()):
            raise Refusal(f"two outputs would be saved to {text}")
        paths[name] = path
    return paths


def _is_same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return os.path.realpath(first) == os.path.realpath(second)


def _protect_inputs(texts: Mapping[str, str], destinations: Mapping[str, Path]) -> None:
    for name, text in texts.items():
        for path in destinations.values():
            if (source := file_named(text)) and _is_same_file(source, path):
                raise Refusal(f"{path} is the input '{name}'; save to another file, or add --overwrite")


def _time(launch: Callable[[], object], device: rt.Device) -> str:
    seconds: list[float] = []
    while len(seconds) < _FEWEST_TIMED or (sum(seconds) < _TIMED_SECONDS and len(seconds) < _MOST_TIMED):
        start = time.perf_counter()
        launch()
        device.sync()
        seconds.append(time.perf_counter() - start)
    return (
        f"time: median {statistics.median(seconds) * 1e3:.3f} ms, fastest {min(seconds) * 1e3:.3f} ms, "
        f"of {len(seconds)} launches, each with its wait, on {device.name}"
    )
