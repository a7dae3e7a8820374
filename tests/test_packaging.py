"""Both distributions install outside the checkout and run the main job there."""

import os
import shutil
import sys
import sysconfig

import pytest
from support import ROOT, run

WITH_FUNCTION = """cmake_minimum_required(VERSION 3.20)
project(found LANGUAGES CXX)
find_package(aotc REQUIRED)
aotc_add_bundle(sim SPEC kernels.yaml TARGETS spirv ptx)
"""


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a fresh git repository."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    for command in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "test"],
    ):
        run("git", *command, cwd=folder)
    return folder


def from_wheels(repository, folder):
    for project in (repository, repository / "runtime"):
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, project)  # by way of the sdist
    return sorted(folder.glob("*.whl"))


def from_git(repository, folder):
    return [f"git+{repository.as_uri()}", f"git+{repository.as_uri()}#subdirectory=runtime"]


@pytest.mark.parametrize("requirements", [from_wheels, from_git])
def test_main_job_after_installing(repository, tmp_path, requirements, monkeypatch):
    monkeypatch.setenv("SKBUILD_CMAKE_BUILD_TYPE", "None")  # for time; `make setup` builds it optimised
    # Only the two distributions are installed anew. Their dependencies, a gigabyte, are borrowed.
    site = tmp_path / "site"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        site,
        *requirements(repository, tmp_path),
    )
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare")
    python = tmp_path / "bare/bin/python"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(["build/sim", str(site), sysconfig.get_path("purelib")])}
    work = shutil.copytree(ROOT / "samples/particles", tmp_path / "work")
    options = {"cwd": work, "env": environment}

    origins = run(python, "-c", "import aotc, aotc_runtime; print(aotc.__file__, aotc_runtime.__file__)", **options)
    assert origins.count(str(site)) == 2
    run(python, site / "bin/aotc", "build", "kernels.yaml", **options)
    assert "equal to numpy" in run(python, "run.py", "picture.png", **options)
    run("cmake", "-G", "Ninja", "-B", "cpp", f"-DBUNDLE={work}/build/sim", **options)
    run("cmake", "--build", "cpp", **options)
    assert "equal to the CPU" in run(work / "cpp/particles")

    # CMake finds the package by the command on PATH.
    environment |= {
        "PATH": f"{site / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "AOTC_CACHE_DIR": str(tmp_path / "cache"),
    }
    (work / "CMakeLists.txt").write_text(WITH_FUNCTION)
    run("cmake", "-G", "Ninja", "-B", "found", **options)
    run("cmake", "--build", "found", "--target", "sim_aotc", **options)
    assert f"{site}/aotc/runtime/src/view.cpp" in (work / "found/build.ninja").read_text()
    assert run(python, site / "bin/aotc", "diff", "found/aotc/sim/bundle", "build/sim", **options) == "No changes\n"
