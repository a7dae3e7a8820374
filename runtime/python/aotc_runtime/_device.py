import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from aotc_runtime import _core, _dlpack, _textures
from aotc_runtime._core import Tensor, Texture, TextureTensor
from aotc_runtime._errors import Error
from aotc_runtime._graphs import Graph, Param
from aotc_runtime._values import describe, host_array

if TYPE_CHECKING:
    from aotc_runtime._profiles import Profile

Shape = int | Sequence[int]


class Timing(NamedTuple):
    """One launch, by the device's own clock."""

    kernel: str
    start_ns: int  # from an arbitrary moment
    duration_ns: int


def _as_profile(given: object) -> "Profile":
    from aotc_runtime import _profiles  # here, as most programs start sooner without it

    if isinstance(given, Mapping) and given.keys() == _profiles.Profile.__dataclass_fields__.keys():
        return _profiles.Profile(**given)
    if not isinstance(given, (str, os.PathLike)):
        raise Error(f"profile: expected a name, a JSON file or a bundle's PROFILE, got {describe(given)}")
    try:
        return _profiles.find_profile(os.fspath(given), Path())
    except _profiles.ProfileError as error:
        raise Error(str(error)) from None


class Device(_core.Device):
    """A GPU, or a driver that stands in for one. Whatever is made on it keeps it open.

    `backend` is "cuda" or "vulkan"; by default CUDA where a device opens. `stream` is the CUstream to work on.
    `features` lists those to enable, by default all that it has. `limits` lowers its limits and
    `staging` copies as a discrete GPU does, both to behave as another device would.
    `profile` holds a Vulkan device to a phone's features, limits and formats. It is "vulkan-1.1", "android-2022",
    "android-2025", a Vulkan Profiles JSON file, or a bundle's PROFILE.
    On Vulkan, `pipeline_cache` is the file that keeps compiled pipelines, and `labels` names launches for debuggers.
    """

    def __init__(
        self,
        backend: str | None = None,
        *,
        index: int | None = None,
        features: Iterable[str] | None = None,
        limits: Mapping[str, int] | None = None,
        staging: bool = False,
        stream: int = 0,
        profile: str | os.PathLike[str] | Mapping[str, object] | None = None,
        pipeline_cache: str | os.PathLike[str] | None = None,
        labels: bool = False,
    ) -> None:
        held_to = None if profile is None else _as_profile(profile)
        cache = os.fsencode(Path(pipeline_cache).absolute() if pipeline_cache else "")
        super().__init__(
            backend,
            -1 if index is None else index,
            features,
            dict(limits or {}),
            staging,
            stream,
            held_to,
            cache,
            labels,
        )

    def __repr__(self) -> str:
        return f"Device({self.name!r})"

    def empty(self, shape: Shape, dtype: DTypeLike = np.float32) -> Tensor:
        return self._allocate(shape, dtype, False)

    def zeros(self, shape: Shape, dtype: DTypeLike = np.float32) -> Tensor:
        return self._allocate(shape, dtype, True)

    def mapped(self, shape: Shape, dtype: DTypeLike = np.float32) -> Tensor:
        """Zeros that `map()` gives as an array in place, for upload and read-back in each frame."""
        return self._allocate_mapped(shape, dtype)

    def record(self) -> Graph:
        return Graph(self)

    def param(self, value: Any) -> Param:
        return Param(value)

    def timings(self) -> list[Timing]:
        """The launches timed under `set_timing(True)` that have finished since the last call. Does not wait."""
        return [Timing(*each) for each in self._timings()]

    @contextmanager
    def timing(self) -> Iterator[list[Timing]]:
        """Times the launches inside it. On leaving, it waits for them and fills the list."""
        results: list[Timing] = []
        self.set_timing(True)
        try:
            yield results
            self.sync()
        finally:
            self.set_timing(False)
            results += self.timings()

    def tensor(self, array: Any, dtype: DTypeLike | None = None) -> Tensor:
        """A dense copy of the array, of its own dtype unless another is given."""
        if not isinstance(array, (Tensor, TextureTensor)):
            array = host_array(array, dtype, "tensor")
        tensor = self.empty(array.shape, array.dtype if dtype is None else dtype)
        tensor.copy_from(array)
        return tensor

    def from_dlpack(self, producer: Any) -> Tensor:
        """The producer's own memory where that is on this CUDA device, and a copy where it is on the host.

        Strides and offset are kept. A CUDA torch tensor moves the device to torch's current stream.
        """
        return _dlpack.from_dlpack(self, producer)

    def empty_texture(self, shape: Shape, format: str) -> Texture:
        """Zeros. `shape` is [width], [height, width] or [depth, height, width]."""
        texture = self._allocate_texture(shape, format)
        texture._has_channel_axis = True
        return texture

    def texture(self, pixels: Any, format: str, ndim: int | None = None) -> Texture:
        """A copy of the pixels: an array or a tensor, with the channels last.

        One-channel pixels may leave that axis out. A last size of 1 is taken for it unless `ndim` says otherwise.
        """
        if not isinstance(pixels, Tensor):
            pixels = host_array(pixels, None, "texture")
        shape = _textures.texel_shape(pixels.shape, format, ndim)
        texture = self._allocate_texture(shape, format)
        texture._has_channel_axis = pixels.ndim > len(shape)
        texture.copy_from(pixels)
        return texture

    def empty_texture_tensor(self, shape: Shape, dtype: DTypeLike = np.float32, packed_dim: int = -1) -> TextureTensor:
        """Zeros."""
        return self._allocate_texture_tensor(shape, dtype, packed_dim)

    def texture_tensor(self, source: Any, packed_dim: int = -1) -> TextureTensor:
        """A copy of an array or a tensor, with four elements of `packed_dim` to a texel."""
        if not isinstance(source, (Tensor, TextureTensor)):
            source = host_array(source, None, "texture_tensor")
        tensor = self.empty_texture_tensor(source.shape, source.dtype, packed_dim)
        tensor.copy_from(source)
        return tensor
