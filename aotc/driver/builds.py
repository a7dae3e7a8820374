"""Runs `aotc build`, once or on every change. It loads the compiler only when the cache has no bundle to give."""

import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NoReturn, Self

from aotc.bundle.publish import MANIFEST, publish
from aotc.cache.bundles import Bundle, recall_bundle, remember_bundle
from aotc.cache.store import Cache
from aotc.diagnostics import BuildError, Diagnostic, Location, error_at
from aotc.driver.depfile import write_depfile
from aotc.driver.limits import Limits
from aotc.driver.report import Report
from aotc.inputs import Changed, Inputs

if TYPE_CHECKING:
    from aotc.workers import Workers

_ATTEMPTS = 5  # at a build whose files change under it
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Request:
    spec: Path
    output: Path | None = None
    targets: tuple[Literal["spirv", "ptx"], ...] = ()
    checked: bool = False
    debug: bool = False
    jobs: int | None = None
    depfile: Path | None = None
    depfile_target: Path | None = None
    limits: Limits = field(default_factory=Limits)


class Driver:
    def __init__(self, request: Request, cache: Cache, report: Report, workers: "Workers | None" = None) -> None:
        self._request, self._cache, self._report = request, cache, report
        self._inputs = Inputs(request.spec.parent)  # of the last build
        self._resources = ExitStack()
        self._workers = workers

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._resources.close()

    def build(self) -> bool:
        """Whether it succeeded."""
        request, notes = self._request, []
        try:
            try:
                bundle = self._steady_bundle()
            finally:
                notes = self._save_cache()
            folder = request.output or Path("build", bundle.name)
            # First, so that a kill cannot leave a new bundle with an old list.
            if request.depfile:
                prerequisites = self._inputs.files + self._inputs.shadowing_folders
                write_depfile(request.depfile, request.depfile_target or folder / MANIFEST, prerequisites)
            publish(bundle.files, folder)
        except BuildError as error:
            self._report.failure(error.diagnostics + notes)
        except OSError as error:
            place = Location(str(error.filename or request.spec))
            self._report.failure([Diagnostic(place, f"cannot build: {error.strerror}"), *notes])
        else:
            self._report.success(bundle, folder, bundle.warnings + notes)
            return True
        return False

    def watch(self) -> NoReturn:
        while True:
            self.build()
            self._report.waiting()
            with suppress(Changed):
                while True:
                    time.sleep(_POLL_SECONDS)
                    self._inputs.check_again()

    def _save_cache(self) -> list[Diagnostic]:
        try:
            self._cache.save()
        except OSError as error:
            message = f"cannot write the cache: {error.strerror}; choose another with --cache-dir, or pass --no-cache"
            return [Diagnostic(Location(str(self._cache.folder)), message, "note")]
        return []

    def _steady_bundle(self) -> Bundle:
        for _ in range(_ATTEMPTS):
            try:
                return self._bundle()
            except Changed as changed:
                place = Location(str(changed))
        raise error_at(place, "this file keeps changing during the build; build again once it is written")

    def _bundle(self) -> Bundle:
        request = self._request
        self._inputs = inputs = Inputs(request.spec.parent)
        options = repr((sorted(set(request.targets)), request.checked, request.debug))
        if bundle := recall_bundle(self._cache, request.spec, inputs, options):
            return bundle

        if not self._workers:  # Slang starts while the rest is imported
            from aotc.workers import Workers

            self._workers = self._resources.enter_context(Workers(request.jobs, self._cache, request.limits))
        from aotc.build import bundle_files, compile_spec
        from aotc.spec.reader import BuildMode

        mode = BuildMode(checked=request.checked, debug=request.debug)
        with self._report.progress() as progress:
            done = compile_spec(request.spec, self._workers, request.targets, mode, self._cache, inputs, progress)
        kernels = done.manifest.kernels
        variants = sum(len(kernel.variants) for kernel in kernels)
        bundle = Bundle(done.manifest.name, len(kernels), variants, bundle_files(done), done.warnings, done.compiled)
        if inputs.state(request.spec.name):  # and is not a pipe
            remember_bundle(self._cache, request.spec, inputs, options, bundle)
        return bundle
