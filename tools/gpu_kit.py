"""Packs build/gpu-kit.tar.gz: the conformance suite and CUDA benchmarks, to run offline without the compiler."""

import importlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from aotc.resources import runtime_sources
from aotc.targets import nvrtc

ROOT = Path(__file__).resolve().parent.parent
KIT = ROOT / "build" / "gpu-kit"
MOST_BYTES = 60 << 20
# Tests of the compiler and of packaging, which no device bears on, and those that need SlangPy.
_LEFT_OUT_NAMES = """arm build_command bundle cache cmake cuda_build diagnostics doc_fragments docs init inspect
limits loaders packaging profiles run run_check slangpy slices spec stored_bundles"""
LEFT_OUT = [f"test_{name}.py" for name in _LEFT_OUT_NAMES.split()]


def copy_sources() -> None:
    ignored = shutil.ignore_patterns("__pycache__", "build", *LEFT_OUT)
    for name in ("aotc", "benchmarks", "runtime", "samples", "templates", "tests"):
        shutil.copytree(ROOT / name, KIT / name, ignore=ignored)
    shutil.copy(ROOT / "pyproject.toml", KIT)
    shutil.copy(ROOT / "tools" / "gpu_kit_run.py", KIT / "run.py")


def copy_dependencies() -> None:
    """What building the runtime needs, and Vulkan's loader for a machine that has only the driver."""
    shutil.copytree(importlib.import_module("nanobind").__path__[0], KIT / "vendor" / "nanobind")
    headers = Path(os.getenv("VULKAN_SDK", "/usr")) / "include"
    for name in ("vulkan", "vk_video"):
        shutil.copytree(headers / name, KIT / "vendor" / "include" / name, ignore=shutil.ignore_patterns("*.hpp"))
    shutil.copy(nvrtc.include_folder() / "cuda.h", KIT / "vendor" / "include")
    loader = Path("/usr/lib") / (sysconfig.get_config_var("MULTIARCH") or "") / "libvulkan.so.1"
    if loader.exists():
        shutil.copy(loader, KIT / "vendor")


def build_bundles() -> None:
    """The tests build their own bundles, so they are run, and must pass."""
    options = ["--quiet", "--numprocesses=auto", "--dist=loadfile", f"--keep-bundles={KIT / 'bundles'}"]
    options += [f"--ignore=tests/{name}" for name in LEFT_OUT]
    subprocess.run([sys.executable, "-m", "pytest", *options, *sys.argv[1:]], cwd=ROOT, check=True)
    for name, content in runtime_sources().items():
        (KIT / "bundles" / name).parent.mkdir(parents=True, exist_ok=True)
        (KIT / "bundles" / name).write_bytes(content)
    spec, output = ROOT / "benchmarks/kernels/cuda/kernels.yaml", KIT / "build/bench/bundles/cuda"
    subprocess.run([sys.executable, "-m", "aotc", "build", spec, "--output", output], check=True)


def main() -> None:
    shutil.rmtree(KIT, ignore_errors=True)
    copy_sources()
    copy_dependencies()
    build_bundles()
    archive = Path(shutil.make_archive(str(KIT), "gztar", KIT.parent, KIT.name))
    size = archive.stat().st_size
    if size > MOST_BYTES:
        sys.exit(f"{archive} is {size >> 20} MiB, and should be under {MOST_BYTES >> 20}")
    print(f"{archive} is {size / (1 << 20):.1f} MiB. Unpack it on the GPU machine and run `python3 gpu-kit/run.py`.")


if __name__ == "__main__":
    main()
