"""Builds tests/cpp with CMake under a sanitizer, and runs its cases."""

import re
import subprocess
from functools import cache

from support import ROOT, cuda_include, run

FOLDER = ROOT / "tests/cpp"


def cases_in(pattern, for_vulkan_only=False):
    return [
        name
        for path in sorted(FOLDER.glob(pattern))
        for kind, name in re.findall(r"^(\w*)CASE\((\w+)\)", path.read_text(), re.MULTILINE)
        if (kind == "VULKAN_") == for_vulkan_only
    ]


def compile_cases(bundles, folder, sanitizers):
    options = [f"-DBUNDLES={bundles}", f"-DAOTC_CUDA_INCLUDE={cuda_include()}", f"-DSANITIZERS={sanitizers}"]
    run("cmake", "-G", "Ninja", "-S", FOLDER, "-B", folder, *options)
    run("cmake", "--build", folder)
    return folder / "tests"


@cache
def fixed_addresses():
    """Debian 12's sanitizers cannot start under the address randomisation of newer kernels."""
    command = ["setarch", "--addr-no-randomize"]
    return command if subprocess.run([*command, "true"], capture_output=True).returncode == 0 else []


def run_case(program, case, backend, environment, folder):
    # The program counts its own leaks, as LeakSanitizer cannot tell them from a driver's.
    options = {
        "ASAN_OPTIONS": "detect_leaks=0:protect_shadow_gap=0",
        "TSAN_OPTIONS": "halt_on_error=1:ignore_noninstrumented_modules=1",
    }
    if case.startswith("each_call"):  # these open hundreds of devices
        options["VK_INSTANCE_LAYERS"] = ""
    run(*fixed_addresses(), program, case, backend, env=environment | options, cwd=folder)
