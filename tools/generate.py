"""Rewrites the files that are derived from others and checked in. A test fails when one is stale."""

import json
import re
from pathlib import Path

from aotc.build import compile_spec
from aotc.loaders.cpp import render_tables
from aotc.manifest import Manifest
from aotc.profiles import vulkan
from aotc.resources import render
from aotc.spec.model import Spec
from aotc.workers import Workers

ROOT = Path(__file__).parent.parent


def schemas() -> dict[str, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        f"schemas/{name}.schema.json": json.dumps(dialect | schema, indent=2) + "\n"
        for name, schema in (("kernels", Spec.model_json_schema()), ("manifest", Manifest.model_json_schema()))
    }


def runtime_profiles() -> dict[str, str]:
    return {"runtime/include/aotc/profiles.hpp": render("profiles.hpp", profiles=vulkan.BUILT_IN.values())}


def _tables(spec: str, workers: Workers) -> str:
    compilation = compile_spec(ROOT / "runtime/kernels" / spec, workers)
    # These have no cubins, and must load on any driver that a bundle's cubin does. They use nothing newer.
    code = {
        path: re.sub(rb"\n\.version \d\.\d\n", b"\n.version 7.0\n", each) for path, each in compilation.code.items()
    }
    return "// Compiled from runtime/kernels by `make generated`.\n" + render_tables(compilation.manifest, code)


def runtime_kernels() -> dict[str, str]:
    with Workers() as workers:
        return {
            "runtime/src/copy_kernels.inc": _tables("kernels.yaml", workers),
            "runtime/src/sizing_kernel.inc": _tables("sizing.yaml", workers),
        }


if __name__ == "__main__":
    for path, text in (schemas() | runtime_profiles() | runtime_kernels()).items():
        (ROOT / path).write_text(text, encoding="utf-8")
