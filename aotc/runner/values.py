"""What the text after `name=` stands for."""

import ast
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from aotc.diagnostics import Refusal
from aotc.runner.files import is_image, read_array, read_image

_FILL = re.compile(r"(zeros|ones|random)(?::(.*))?")
_WORDS = {"true": "True", "false": "False", "inf": "1e999", "nan": "..."}


@dataclass(frozen=True)
class Fill:
    kind: str = "zeros"
    shape: tuple[int, ...] | None = None  # without an element's own dimensions; None leaves it to the spec

    def array(self, shape: tuple[int, ...], dtype: np.dtype[Any], seed: str, one: int = 1) -> NDArray[Any]:
        """`one` is how the type holds 1. Random numbers are from 0 to that, and follow from `seed` alone."""
        array, random = np.zeros(shape, dtype), np.random.default_rng(list(seed.encode()))

        def fill(part: NDArray[Any]) -> None:
            for name in part.dtype.names or ():
                fill(part[name])
            if not part.dtype.names and self.kind == "ones":
                part[...] = one
            elif not part.dtype.names:
                is_float = part.dtype.kind == "f"
                part[...] = random.random(part.shape) if is_float else random.integers(0, one + 1, part.shape)

        if self.kind != "zeros":
            fill(array)
        return array


@dataclass(frozen=True)
class Literal:
    value: Any  # a number, or nested lists and mappings of them


Value = Fill | Literal | Image.Image | NDArray[Any]


def file_named(text: str) -> Path | None:
    return Path(text) if text.lower().endswith(".npy") or is_image(Path(text)) else None


def parse_value(text: str) -> Value:
    if path := file_named(text):
        return read_image(path) if is_image(path) else read_array(path)
    if found := _FILL.fullmatch(text):
        if found[2] is not None and not re.fullmatch(r"(\d{1,12}([,x]\d{1,12}){0,7})?", found[2], re.ASCII):
            raise Refusal(f"'{found[2]}' is not a shape; write one as in {found[1]}:480,640")
        return Fill(found[1], None if found[2] is None else tuple(map(int, re.findall(r"\d+", found[2]))))
    # Python's literals, with bare names as keys.
    spelled = re.sub(r"""["']?\b([^\W\d]\w*)["']?(\s*:)?""", _respell, text)
    try:
        with warnings.catch_warnings(action="error"):
            return Literal(_numbers(ast.literal_eval(spelled)))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise Refusal(
            f"cannot read '{text[:80]}'; give a number, a list, a struct, a .npy file, an image, or zeros:SHAPE"
        ) from None


def _respell(word: re.Match[str]) -> str:
    return f"{word[1]!r}:" if word[2] else _WORDS.get(word[0].lower(), word[0])


def _numbers(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return [_numbers(each) for each in value]
    if isinstance(value, dict):
        return {str(name): _numbers(each) for name, each in value.items()}
    if value is not ... and not isinstance(value, int | float):
        raise ValueError
    return float("nan") if value is ... else value
