"""Says how a build went, to a person or as JSON."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from aotc.cache.bundles import Bundle
from aotc.diagnostics import Diagnostic
from aotc.progress import Progress


class Report:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json

    @contextmanager
    def progress(self) -> Iterator[Progress]:
        progress = Progress(None if self._as_json else sys.stderr)
        try:
            yield progress
        finally:
            progress.clear()

    def failure(self, diagnostics: list[Diagnostic]) -> None:
        self._say(diagnostics, {"ok": False})

    def success(self, bundle: Bundle, folder: Path, diagnostics: list[Diagnostic]) -> None:
        counts = {"kernels": bundle.kernels, "variants": bundle.variants, "compiled": bundle.compiled}
        self._say(diagnostics, {"ok": True, "name": bundle.name, "output": str(folder), **counts})
        if not self._as_json:
            variants = f" in {bundle.variants} variants" * (bundle.variants > bundle.kernels)
            print(f"Built {bundle.kernels} kernel{'s' * (bundle.kernels > 1)}{variants} into {folder}", flush=True)

    def waiting(self) -> None:
        if not self._as_json:
            print("Watching for changes; Ctrl+C stops", flush=True)

    def _say(self, diagnostics: list[Diagnostic], outcome: dict[str, object]) -> None:
        if not self._as_json:
            sys.stderr.writelines(f"{each}\n" for each in diagnostics)
            return
        described = [
            {
                "file": each.location.file,
                "line": each.location.line or None,
                "severity": each.severity,
                "message": each.message,
            }
            for each in diagnostics
        ]
        print(json.dumps(outcome | {"diagnostics": described}), flush=True)
