"""Fails the kernels that need more than their profile promises."""

from pathlib import Path

from aotc import manifest
from aotc.diagnostics import Diagnostic, Location
from aotc.profiles import vulkan
from aotc.profiles.needs import Shortfall, as_record, oldest_built_in, shortfalls
from aotc.spec.reader import KernelSpec, SpecFile

_KEY = ("targets", "spirv", "profile")


class ProfileChecker:
    def __init__(self, faults: list[Diagnostic]) -> None:
        self._faults = faults
        self._found: dict[str, manifest.Profile | None] = {}
        self.files: list[Path] = []  # that the profiles were read from

    def _find(self, wanted: str, spec: SpecFile, place: Location) -> manifest.Profile | None:
        if wanted not in self._found:
            try:
                self._found[wanted] = as_record(vulkan.find_profile(wanted, spec.path.parent, self.files))
            except vulkan.ProfileError as error:
                self._found[wanted] = None
                self._faults.append(Diagnostic(place, str(error)))
        return self._found[wanted]

    def _of_spec(self, spec: SpecFile) -> manifest.Profile | None:
        wanted = spec.settings.targets.spirv and spec.settings.targets.spirv.profile
        return self._find(wanted, spec, spec.location(*_KEY)) if wanted else None

    def _of_kernel(self, kernel: KernelSpec) -> manifest.Profile | None:
        if not kernel.profile or "spirv" not in kernel.targets:
            return None
        self._of_spec(kernel.file)  # so that a fault in an inherited profile is put on the spec's line
        return self._find(kernel.profile, kernel.file, kernel.location(*_KEY))

    def of_bundle(self, kernels: list[KernelSpec]) -> manifest.Profile | None:
        """The spec's, or else the only one that its kernels name."""
        if kernels and (stated := self._of_spec(kernels[0].file)):
            return stated
        return next(iter(self._found.values())) if len(self._found) == 1 else None

    def check(
        self, name: str, kernel: KernelSpec, variants: list[manifest.Variant], structs: dict[str, manifest.Struct]
    ) -> str | None:
        """`name` is the kernel's, or that of one of its derivatives. Gives the name of its profile."""
        profile = self._of_kernel(kernel)
        if not profile:
            return None
        labels: dict[Shortfall, list[str]] = {}
        for variant in variants:
            for shortfall in shortfalls(variant, structs, profile):
                labels.setdefault(shortfall, []).append(variant.label)
        newer = oldest_built_in(variants, structs) if labels and profile.name in vulkan.BUILT_IN else None
        for shortfall, failing in labels.items():
            which = (
                "" if len(failing) == len(variants) else f" ({'; '.join(failing[:4])}{'; ...' * (len(failing) > 4)})"
            )
            own = (
                f", or give the kernel its own `targets:` with {f'`profile: {newer}`' if newer else 'another profile'}"
            )
            message = f"it needs {shortfall.need}, and {profile.name} {shortfall.offer}; {shortfall.fix}{own}"
            self._faults.append(Diagnostic(kernel.location(*shortfall.key), f"kernel '{name}'{which}: {message}"))
        return profile.name
