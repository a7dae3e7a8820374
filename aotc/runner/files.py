"""Reads and writes .npy files and images."""

import io
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from aotc.diagnostics import Refusal
from aotc.files import replace_file

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def is_image(path: Path) -> bool:
    return path.suffix.lower() in Image.registered_extensions()


def read_array(path: Path) -> NDArray[Any]:
    try:
        # Mapped, so that a header that promises more than the file holds is refused and not allocated.
        mapped = np.lib.format.open_memmap(path, "r")  # type: ignore[no-untyped-call, unused-ignore]
        return np.array(mapped, mapped.dtype.newbyteorder("="))
    except OSError as error:
        raise Refusal(f"cannot read {path}: {error.strerror}") from None
    except Exception as error:  # numpy's header parser raises all kinds
        raise Refusal(f"{path} is not a whole .npy file of numbers: {error}") from None


def read_image(path: Path) -> Image.Image:
    """Upright, as a viewer shows it."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as image:
            return ImageOps.exif_transpose(image) or image.copy()
    except Exception as error:  # and so do pillow's decoders
        raise Refusal(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def pixels(image: Image.Image, channels: int | None) -> NDArray[Any]:
    """[H, W, channels], with the image's own by default. Of uint8, unless the image is a deeper grey one."""
    if image.mode[0] in "IF":
        grey = np.asarray(image)
        grey = grey.astype(np.uint16) if image.mode[0] == "I" and 0 <= grey.min() <= grey.max() < 1 << 16 else grey
        opaque = np.full_like(grey, 65535 if grey.dtype == np.uint16 else 1)
        return np.stack([opaque if band == "A" else grey for band in _MODES[channels or 1]], -1)
    own = (1 if Image.getmodebase(image.mode) == "L" else 3) + image.has_transparency_data
    return np.atleast_3d(np.asarray(image.convert(_MODES[channels or own])))


def encode(array: NDArray[Any], path: Path) -> bytes:
    content = io.BytesIO()
    if not is_image(path):
        np.save(content, array)
        return content.getvalue()
    if array.dtype.names or not array.size or not (array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)):
        raise Refusal(f"{path}: an image is [H, W] or [H, W, 1 to 4] numbers, got {list(array.shape)}; save it as .npy")
    array = np.atleast_3d(array)
    if array.dtype.kind in "fb":
        array = np.rint(np.nan_to_num(array.astype(np.float32)).clip(0, 1) * 255)
    is_deep = array.dtype == np.uint16 and array.shape[2] == 1
    if not is_deep and not 0 <= array.min() <= array.max() <= 255:
        raise Refusal(f"{path}: an image holds 0 to 255, and this has {array.min()} to {array.max()}; save it as .npy")
    kind = Image.registered_extensions()[path.suffix.lower()]
    if array.shape[2] == 2:  # red and green
        array = np.pad(array, ((0, 0), (0, 0), (0, 1)))
    array = array[..., 0] if array.shape[2] == 1 else array[..., : 3 if kind == "JPEG" else 4]
    try:
        Image.fromarray(array if is_deep else array.astype(np.uint8)).save(content, kind)
    except (OSError, KeyError, ValueError) as error:
        raise Refusal(f"{path}: cannot save it as {kind} ({error}); try .png") from None
    return content.getvalue()


def write(content: bytes, path: Path) -> None:
    try:
        replace_file(path.resolve(), content)
    except OSError as error:
        raise Refusal(f"cannot write {path}: {error.strerror}") from None
