"""The samples, run as their docs say. The particle sample runs in test_packaging.py."""

import os
import sys

import numpy as np
import pytest
from cmake_projects import CMake
from PIL import Image
from support import ROOT, run
from test_textures import sample_on_host

pytestmark = pytest.mark.vulkan_only

ON_A_PHONE = ("--profile", "android-2022")


def run_sample(bundle, name, *arguments):
    script = ROOT / "samples" / name / "run.py"
    path = os.pathsep.join(filter(None, [str(bundle.folder), os.getenv("PYTHONPATH")]))
    return run(sys.executable, script, *arguments, env=os.environ | {"PYTHONPATH": path})


@pytest.fixture(scope="module")
def imaging(build):
    return build.spec(ROOT / "samples/imaging/kernels.yaml")


def pipeline_on_host(rgba):
    height, width = (round(side * 0.75) for side in rgba.shape[:2])
    at = (np.indices((height, width))[::-1].reshape(2, -1).T + 0.5) / (width, height)
    image = sample_on_host(rgba, at, "linear", "clamp").reshape(height, width, 4)
    for axis in (0, 1):
        index = np.arange(image.shape[axis])
        image = sum((3 - abs(step)) * image.take(index + step, axis, mode="clip") for step in range(-2, 3)) / 9
    lit = image[..., :3] * 3
    return 255 * np.dstack([lit * (1 + lit / 9) / (1 + lit), image[..., 3]])


def assert_picture(path, expected):
    with Image.open(path) as picture:
        np.testing.assert_allclose(np.asarray(picture), expected, atol=3)


def test_imaging_from_a_png(imaging, tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (45, 61, 4), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "in.png")
    run_sample(imaging, "imaging", tmp_path / "in.png", tmp_path / "out.png", *ON_A_PHONE)
    assert_picture(tmp_path / "out.png", pipeline_on_host(pixels / 255))
    assert (imaging.module.FEATURES, imaging.manifest["profile"]["name"]) == ([], "android-2022")


def test_imaging_from_a_padded_nv12_frame(imaging, tmp_path):
    frame = np.random.default_rng(0).integers(16, 236, (45 + 23, 67), np.uint8)
    frame.tofile(tmp_path / "frame")
    run_sample(imaging, "imaging", tmp_path / "frame", tmp_path / "out.png", "--nv12", 61, 45, 67, *ON_A_PHONE)
    y = (frame[:45, :61] - 16.0) / 219
    u, v = ((frame[45:, first:62:2].repeat(2, 0).repeat(2, 1)[:45, :61] - 128.0) / 224 for first in (0, 1))
    rgba = np.dstack([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u, y * 0 + 1]).clip(0, 1)
    assert_picture(tmp_path / "out.png", pipeline_on_host(rgba))


def test_matmul(build):
    assert "equal numpy" in run_sample(build.spec(ROOT / "samples/matmul/kernels.yaml"), "matmul")


def test_mlp_learns_and_draws_the_same_from_cpp(build, tmp_path, request):
    bundle = build.spec(ROOT / "samples/mlp/kernels.yaml")
    y, x = np.indices((64, 64)) / 64
    picture = np.uint8(255 * np.dstack([x, np.exp(-9 * ((x - 0.5) ** 2 + (y - 0.4) ** 2)), x * y]))
    Image.fromarray(picture).save(tmp_path / "in.png")
    printed = run_sample(bundle, "mlp", tmp_path / "in.png", tmp_path / "weights", tmp_path / "fitted.png")
    losses = [float(line.split()[-1]) for line in printed.splitlines()]
    assert losses[-1] < losses[0] / 100

    if request.config.getoption("prebuilt"):
        pytest.skip("its C++ half needs the compiler")
    cmake = CMake(ROOT / "samples/mlp", tmp_path)
    cmake.configure()
    cmake.build()
    run(tmp_path / "draw", tmp_path / "weights", tmp_path / "drawn.ppm")
    with Image.open(tmp_path / "fitted.png") as fitted:
        assert np.abs(np.float32(fitted) - picture).mean() < 6
        assert_picture(tmp_path / "drawn.ppm", fitted)
