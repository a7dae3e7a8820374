"""Device profiles: the built-in ones, and files in Khronos's Vulkan Profiles format.

The compiler's wheel carries this file too, so it imports the standard library alone.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

MAX_BYTES = 16 << 20


@dataclass(frozen=True)
class Profile:
    """What the oldest device that a program must run on is sure to offer."""

    name: str
    features: Sequence[str]
    limits: Mapping[str, int]
    writable_formats: Sequence[str]
    linear_formats: Sequence[str]


class ProfileError(Exception):
    """Its message names the file and the cause."""


# Each of aotc's limits: Vulkan's name for it, and the least that Vulkan 1.1 allows.
LIMITS = {
    "groups_per_axis": ("maxComputeWorkGroupCount", 65535),
    "threads_per_group": ("maxComputeWorkGroupInvocations", 128),
    "workgroup_x": ("maxComputeWorkGroupSize[0]", 128),
    "workgroup_y": ("maxComputeWorkGroupSize[1]", 128),
    "workgroup_z": ("maxComputeWorkGroupSize[2]", 64),
    "shared_memory": ("maxComputeSharedMemorySize", 16384),
    "buffer_range": ("maxStorageBufferRange", 1 << 27),
    "storage_buffers": ("maxPerStageDescriptorStorageBuffers", 4),
    "storage_images": ("maxPerStageDescriptorStorageImages", 4),
    "sampled_images": ("maxPerStageDescriptorSampledImages", 16),
    "samplers": ("maxPerStageDescriptorSamplers", 16),
    "uniform_buffers": ("maxDescriptorSetUniformBuffersDynamic", 8),
    "resources": ("maxPerStageResources", 44),
    "uniform_range": ("maxUniformBufferRange", 16384),
    "push_constants": ("maxPushConstantsSize", 128),
    "texture_1d": ("maxImageDimension1D", 4096),
    "texture_2d": ("maxImageDimension2D", 4096),
    "texture_3d": ("maxImageDimension3D", 256),
    "offset_alignment": ("minStorageBufferOffsetAlignment", 256),
}
# Where a file states one of these, it bounds the limit too.
_FURTHER_BOUNDS = {
    "storage_buffers": "maxDescriptorSetStorageBuffers",
    "storage_images": "maxDescriptorSetStorageImages",
    "sampled_images": "maxDescriptorSetSampledImages",
    "samplers": "maxDescriptorSetSamplers",
    "uniform_buffers": "maxPerStageDescriptorUniformBuffers",
}
_LEAST = dict(LIMITS.values())
_NUMBERS = {name.partition("[")[0] for name in (*_LEAST, *_FURTHER_BOUNDS.values())}
_ALIGNMENT = LIMITS["offset_alignment"][0]  # the one limit where less is better

# Every struct that holds one of these, under whichever alias, spells it the same.
_FEATURES = """shaderFloat16 shaderFloat64 shaderInt8 shaderInt16 shaderInt64 shaderStorageImageExtendedFormats
shaderImageGatherExtended shaderSubgroupExtendedTypes storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess
storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess scalarBlockLayout""".split()
_SUBGROUP_BITS = {
    operation.upper(): "subgroup" + operation.title().replace("_", "")
    for operation in "basic vote arithmetic ballot shuffle shuffle_relative clustered quad".split()
}
_FORMAT_BITS = {"STORAGE_IMAGE": 1 << 1, "SAMPLED_IMAGE_FILTER_LINEAR": 1 << 12}
_CHANNEL_TYPES = {"": "UNORM", "_snorm": "SNORM", "f": "SFLOAT", "i": "SINT", "ui": "UINT"}
_FORMATS = {
    f"VK_FORMAT_{''.join(f'{each}{bits}' for each in channels.upper())}_{type_}": f"{channels}{bits}{suffix}"
    for channels in ("r", "rg", "rgba")
    for bits in (8, 16, 32)
    for suffix, type_ in _CHANNEL_TYPES.items()
    if suffix in ("i", "ui") or (suffix == "f") != (bits == 8)
}


@dataclass(frozen=True)
class _Promises:
    """What a part of a profile states, with limits under Vulkan's names."""

    features: frozenset[str] = frozenset()
    numbers: Mapping[str, int] = field(default_factory=dict)
    writable: frozenset[str] = frozenset()
    linear: frozenset[str] = frozenset()

    def __or__(self, other: "_Promises") -> "_Promises":
        """Both hold."""
        numbers = {**self.numbers, **other.numbers}
        for name, value in self.numbers.items():
            numbers[name] = (min if name == _ALIGNMENT else max)(value, numbers[name])
        features, writable = self.features | other.features, self.writable | other.writable
        if "shaderStorageImageExtendedFormats" in features:
            writable = frozenset(_FORMATS.values())
        return _Promises(features, numbers, writable, self.linear | other.linear)

    def __and__(self, other: "_Promises") -> "_Promises":
        """One of them holds, and there is no telling which."""
        numbers = {
            name: (max if name == _ALIGNMENT else min)(
                each.numbers.get(name, _LEAST.get(name, value)) for each in (self, other)
            )
            for name, value in {**self.numbers, **other.numbers}.items()
        }
        return _Promises(
            self.features & other.features, numbers, self.writable & other.writable, self.linear & other.linear
        )

    def as_profile(self, name: str) -> Profile:
        """Vulkan's least fills in what is not stated. A limit that is stated lower is believed."""
        whole = self | _VULKAN_1_1
        limits = {limit: whole.numbers.get(vulkan, least) for limit, (vulkan, least) in LIMITS.items()}
        for limit, bound in _FURTHER_BOUNDS.items():
            limits[limit] = min(limits[limit], whole.numbers.get(bound, limits[limit]))
        if "maxPerStageResources" not in whole.numbers:  # Vulkan promises 128, or else the sum of all the kinds
            kinds = ("storage_buffers", "storage_images", "sampled_images")
            limits["resources"] = min(128, 20 + sum(limits[kind] for kind in kinds))
        return Profile(name, sorted(whole.features), limits, sorted(whole.writable), sorted(whole.linear))


# From the Vulkan specification's required formats, and Khronos's VP_ANDROID_vulkan_profile_2021, 2022 and 2025.
_VULKAN_1_1 = _Promises(
    frozenset({"subgroupBasic", "robustBufferAccess"}),
    writable=frozenset(name for name in _FORMATS.values() if "rgba" in name or "32" in name),
    linear=frozenset(name for name in _FORMATS.values() if not name.endswith("i") and "32" not in name),
)
_ANDROID_2021 = _Promises(numbers={**_LEAST, "maxImageDimension3D": 512})
_ANDROID_2022 = _ANDROID_2021 | _Promises(frozenset({"shaderInt16"}))
_ANDROID_2025 = _ANDROID_2022 | _Promises(
    frozenset({"shaderStorageImageExtendedFormats"}),
    {
        "maxComputeWorkGroupInvocations": 256,
        "maxComputeWorkGroupSize[0]": 256,
        "maxComputeWorkGroupSize[1]": 256,
        "maxPerStageDescriptorStorageBuffers": 35,
        "maxPerStageDescriptorStorageImages": 8,
        "maxPerStageDescriptorSampledImages": 48,
        "maxPerStageDescriptorSamplers": 32,
        "maxPerStageResources": 224,
        "maxUniformBufferRange": 65536,
        "maxImageDimension3D": 2048,
    },
)
# Oldest first.
BUILT_IN = {
    name: promises.as_profile(name)
    for name, promises in {
        "vulkan-1.1": _VULKAN_1_1,
        "android-2022": _ANDROID_2022,
        "android-2025": _ANDROID_2025,
    }.items()
}
# Those that a file may require without defining them.
_WELL_KNOWN = {f"VP_LUNARG_minimum_requirements_1_{minor}": _VULKAN_1_1 for minor in range(5)} | {
    f"VP_ANDROID_{series}_{year}": promises
    for series in ("baseline", "vulkan_profile")
    for year, promises in ((2021, _ANDROID_2021), (2022, _ANDROID_2022), (2025, _ANDROID_2025))
}


def find_profile(wanted: str, folder: Path, files: list[Path] | None = None) -> Profile:
    """`wanted` is a built-in name, or FILE.json or FILE.json#PROFILE from `folder`. `files` gains those sought."""
    if wanted in BUILT_IN:
        return BUILT_IN[wanted]
    parts = re.fullmatch(r"([^\0]*\.json)(?:#(.+))?", wanted, re.IGNORECASE)
    if not parts:
        choices = f"{', '.join(BUILT_IN)}, or a Vulkan Profiles file ending in .json"
        raise ProfileError(f"there is no profile '{wanted}'; choose from {choices}")
    path = folder / parts[1].replace("\\", "/")
    try:
        document = _Document(path, [] if files is None else files)
        name = parts[2] or document.main_profile()
        document.require_vulkan_1_1(name)
        return document.promises(name, ()).as_profile(re.sub(r"[^ -~]", "_", name)[:100])
    except RecursionError:
        raise ProfileError(f"{path}: it is nested too deeply to be a Vulkan profile") from None


class _Document:
    def __init__(self, path: Path, files: list[Path]) -> None:
        self._path, self._files = path, files
        self._resolved: dict[str, _Promises] = {}
        files.append(path)
        content = self._read()
        if not isinstance(content, dict) or not content.get("capabilities") or not content.get("profiles"):
            raise self._error(
                "it is no Vulkan Profiles file, which has `capabilities` and `profiles`; "
                "export one with `vulkaninfo --json` or from vulkan.gpuinfo.org"
            )
        self._blocks = self._mapping(content, "capabilities")
        self._profiles = self._mapping(content, "profiles")

    def _read(self) -> Any:
        try:
            with self._path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
            if len(content) > MAX_BYTES:
                raise self._error(f"a profile may be up to {MAX_BYTES >> 20} MiB")
            return json.loads(content.decode(json.detect_encoding(content), "replace"))
        except OSError as error:
            raise self._error(f"cannot read the profile: {error.strerror}") from None
        except ValueError as error:
            raise self._error(f"it is not JSON: {error}") from None

    def _error(self, message: str) -> ProfileError:
        return ProfileError(f"{self._path}: {message}")

    def _wrong(self, key: str, expected: str, value: object) -> ProfileError:
        return self._error(f"`{key}` must be {expected}, got {json.dumps(value)[:60]}")

    def _mapping(self, holder: dict[str, Any], key: str) -> dict[str, Any]:
        value = holder.get(key) or {}  # some exporters write an empty one as []
        if not isinstance(value, dict):
            raise self._wrong(key, "an object", value)
        return value

    def _names(self, key: str, value: object) -> list[str]:
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            raise self._wrong(key, "a list of names", value)
        return value

    def _parents(self, name: str) -> list[str]:
        return self._names("profiles", self._profile(name).get("profiles") or [])

    def _profile(self, name: str) -> dict[str, Any]:
        if name not in self._profiles:
            raise self._error(f"it has no profile '{name}'; choose from {', '.join(self._profiles)}")
        return self._mapping(self._profiles, name)

    def main_profile(self) -> str:
        """The one that no other in the file requires."""
        required = {parent for name in self._profiles for parent in self._parents(name)}
        first, *others = [name for name in self._profiles if name not in required] or [next(iter(self._profiles))]
        if others:
            raise self._error(
                f"it holds the profiles {first}, {', '.join(others)}; choose one, as in {self._path.name}#{first}"
            )
        return first

    def require_vulkan_1_1(self, name: str) -> None:
        if re.match(r"1\.0\b", str(self._profile(name).get("api-version"))):
            raise self._error(f"{name} is a Vulkan 1.0 device, and aotc's kernels need Vulkan 1.1")

    def promises(self, name: str, children: tuple[str, ...]) -> _Promises:
        if name in children:
            raise self._error(f"the profile '{name}' requires itself")
        if name not in self._resolved:
            whole = _Promises()
            for parent in dict.fromkeys(self._parents(name)):
                whole |= self._parent(parent, (*children, name))
            entries = self._profile(name).get("capabilities")
            if not isinstance(entries, list):
                raise self._wrong(f"{name}.capabilities", "a list", entries)
            for entry in entries:  # a name, or a list of names of which a device has at least one
                alternatives = self._names(f"{name}.capabilities", entry if isinstance(entry, list) else [entry])
                whole |= self._weakest([self._block(each) for each in alternatives])
            self._resolved[name] = whole
        return self._resolved[name]

    @staticmethod
    def _weakest(alternatives: list[_Promises]) -> _Promises:
        weakest = alternatives[0] if alternatives else _Promises()
        for each in alternatives[1:]:
            weakest &= each
        return weakest

    def _parent(self, name: str, children: tuple[str, ...]) -> _Promises:
        if name in self._profiles:
            return self.promises(name, children)
        if name in _WELL_KNOWN:
            return _WELL_KNOWN[name]
        if re.fullmatch(r"\w{1,200}", name, re.ASCII):
            if (beside := self._path.with_name(f"{name}.json")).is_file():
                return _Document(beside, self._files).promises(name, children)
            self._files.append(beside)
        raise self._error(f"it requires the profile '{name}'; put {name}.json beside it")

    def _block(self, name: str) -> _Promises:
        if name not in self._blocks:
            raise self._error(f"a profile names the capabilities '{name}', which the file does not define")
        block = self._mapping(self._blocks, name)
        whole = _Promises()
        for key, value in _members(self._mapping(block, "features")):
            if key in _FEATURES and value not in (True, False):
                raise self._wrong(key, "true or false", value)
            if key in _FEATURES and value:
                whole |= _Promises(frozenset({key}))
        for key, value in _members(self._mapping(block, "properties")):
            if key in _NUMBERS:
                whole |= _Promises(numbers=self._numbers(key, value))
            elif key in ("supportedOperations", "subgroupSupportedOperations"):
                bits = self._bits(key, value, {bit: 1 << index for index, bit in enumerate(_SUBGROUP_BITS)})
                whole |= _Promises(frozenset(_SUBGROUP_BITS[bit] for bit in bits))
        formats = self._mapping(block, "formats")
        for vulkan, own in _FORMATS.items():
            for key, value in _members(self._mapping(formats, vulkan)):
                bits = self._bits(key, value, _FORMAT_BITS) if key == "optimalTilingFeatures" else []
                writable, linear = (frozenset([own] if bit in bits else []) for bit in _FORMAT_BITS)
                whole |= _Promises(writable=writable, linear=linear)
        return whole

    def _bits(self, key: str, value: object, known: dict[str, int]) -> list[str]:
        """Those of the known flags that are set, in a list of Vulkan's names or in a mask."""
        if isinstance(value, int):
            return [bit for bit, mask in known.items() if value & mask]
        given = {re.sub(r"^VK_\w+?_FEATURE_(2_)?|_BIT(_KHR)?$", "", each) for each in self._names(key, value or [])}
        return [bit for bit in known if bit in given]

    def _numbers(self, key: str, value: object) -> dict[str, int]:
        if not key.startswith(("maxComputeWorkGroupCount", "maxComputeWorkGroupSize")):
            return {key: self._number(key, value)}
        if not isinstance(value, list) or len(value) != 3:
            raise self._wrong(key, "three numbers", value)
        axes = {f"{key}[{axis}]": self._number(key, each) for axis, each in enumerate(value)}
        return {key: min(axes.values())} if key in _LEAST else axes

    def _number(self, key: str, value: object) -> int:
        """vulkan.gpuinfo.org writes some as text."""
        digits = re.fullmatch(r"(0|[1-9][0-9]{0,17}|0x[0-9a-fA-F]{1,15})(\.0)?", str(value))
        if not digits:
            raise self._wrong(key, "a whole number", value)
        number = int(digits[1], 0)
        if key == _ALIGNMENT and number not in (1 << power for power in range(9)):
            raise self._wrong(key, "a power of two up to 256", value)
        return number


def _members(structs: dict[str, Any]) -> Iterator[tuple[str, object]]:
    """Of the structs, and of those nested in them."""
    for key, value in structs.items():
        if isinstance(value, dict) and key not in _NUMBERS and key not in _FEATURES:
            yield from _members(value)
        else:
            yield key, value
