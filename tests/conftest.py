"""A test that uses `build` runs on each back end, unless it is marked `vulkan_only` or `cuda_only`.

One marked `every_driver` also runs on SwiftShader, whose `backend` is "vulkan" too.
CUDA is the machine's own device where it has one, and otherwise the stand-in in cuda_driver/.
A test fails if Vulkan's validation layer or the stand-in says anything.
"""

import os
import subprocess
import sys
from contextlib import closing
from functools import cache
from pathlib import Path

import pytest
from bundle_sources import Compiled, Prebuilt
from cuda_api import Driver
from support import ROOT, SWIFTSHADER, Builder, validation_messages

BACKENDS = ("vulkan", "cuda")
DRIVERS = (*BACKENDS, "swiftshader")

os.environ.setdefault("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation")
os.environ["VK_LAYER_SETTINGS_PATH"] = str(ROOT / "tests" / "vk_layer_settings.txt")


def pytest_addoption(parser):
    parser.addoption("--backend", action="append", choices=DRIVERS, help="run on this back end, and not on all")
    parser.addoption("--stand-in", action="store_true", help="use the CUDA stand-in even where there is a device")
    parser.addoption("--keep-bundles", type=Path, help="copy the bundles that the tests build to this folder")
    parser.addoption("--prebuilt", type=Path, help="take bundles from such a folder, and compile nothing")


@cache
def _has_cuda_device():
    """Asked in another process, since one process can hold only one libcuda."""
    command = [sys.executable, "-c", "import aotc_runtime; aotc_runtime.Device('cuda')"]
    return subprocess.run(command, capture_output=True).returncode == 0


def _uses_stand_in(config):
    return config.getoption("stand_in") or not _has_cuda_device()


def pytest_generate_tests(metafunc):
    if "driver_name" not in metafunc.fixturenames:
        return
    is_marked = metafunc.definition.get_closest_marker
    names = [name for name in BACKENDS if is_marked(f"{name}_only")] or list(BACKENDS)
    if "vulkan" in names and is_marked("every_driver"):
        names.append("swiftshader")
    names = [name for name in names if name in (metafunc.config.getoption("backend") or DRIVERS)]
    ids = ["cuda_stand_in" if name == "cuda" and _uses_stand_in(metafunc.config) else name for name in names]
    metafunc.parametrize("driver_name", names, ids=ids, indirect=True, scope="module")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Vulkan's loader looks for drivers whenever a device is opened, so the choice holds for one test and its fixtures."""
    with pytest.MonkeyPatch.context() as patch:
        if hasattr(item, "callspec") and item.callspec.params.get("driver_name") == "swiftshader":
            for name in ("VK_DRIVER_FILES", "VK_ICD_FILENAMES"):
                patch.setenv(name, str(SWIFTSHADER))
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.passed and (messages := validation_messages(report.capstdout)):
        report.outcome, report.longrepr = "failed", messages[0]
    return report


@pytest.fixture(scope="session", autouse=True)
def _own_build_cache(tmp_path_factory):
    os.environ["AOTC_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def workers():
    from aotc.workers import Workers  # not at the top, as prebuilt bundles need no compiler

    with Workers(2) as pool:
        yield pool


@pytest.fixture(scope="session")
def bundle_source(request):
    if folder := request.config.getoption("prebuilt"):
        return Prebuilt(folder)
    return Compiled(request.getfixturevalue("workers"), request.config.getoption("keep_bundles"))


@pytest.fixture(scope="session")
def cuda_stand_in(request):
    """None where CUDA is a real device."""
    if not _uses_stand_in(request.config):
        return None
    from cuda_driver import StandIn

    return StandIn(request.getfixturevalue("workers"))


@pytest.fixture
def stand_in(backend, cuda_stand_in):
    """For a test that controls or watches the driver."""
    if not cuda_stand_in:
        pytest.skip("it needs the stand-in, and this process has the real driver")
    yield cuda_stand_in
    cuda_stand_in.library.stand_in_pose_as(12090, 86)


@pytest.fixture(scope="module")
def driver_name(request):
    """One of DRIVERS."""
    if request.param == "swiftshader" and not SWIFTSHADER.exists():
        pytest.fail(f"{SWIFTSHADER} is missing; run `make swiftshader`", pytrace=False)
    return request.param


@pytest.fixture(scope="module")
def backend(driver_name):
    return "cuda" if driver_name == "cuda" else "vulkan"


@pytest.fixture(scope="module")
def build(request, backend, bundle_source, tmp_path_factory):
    stand_in = request.getfixturevalue("cuda_stand_in") if backend == "cuda" else None
    return Builder(bundle_source, tmp_path_factory, backend, stand_in)


@pytest.fixture
def cuda_driver(cuda_stand_in):
    with closing(Driver()) as driver:
        yield driver
