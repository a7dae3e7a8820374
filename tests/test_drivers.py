"""The suite's own choice of driver."""

import sys

import aotc_runtime as rt
import numpy as np
import pytest
from support import run


@pytest.fixture(scope="module")
def k(build):
    return build("float twice(float x) { return 2 * x; }", "twice: {map: [x]}").k


@pytest.mark.every_driver
def test_a_marked_test_runs_on_the_driver_in_its_name(k, driver_name):
    assert ("SwiftShader" in k.device.name) == (driver_name == "swiftshader")
    x = np.arange(5, dtype=np.float32)
    np.testing.assert_array_equal(k.twice(k.device.tensor(x)).numpy(), 2 * x)


@pytest.mark.every_driver
@pytest.mark.vulkan_only
def test_another_process_gets_the_same_driver(k, build):
    script = "import aotc_runtime; print(aotc_runtime.Device('vulkan').name)"
    assert run(sys.executable, "-c", script, env=build.environment()).strip() == k.device.name


@pytest.mark.vulkan_only
def test_other_tests_do_not_see_swiftshader(k):
    assert "SwiftShader" not in k.device.name + rt.Device("vulkan").name
