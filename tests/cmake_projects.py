"""Configures and builds projects that use find_package(aotc)."""

import os
import subprocess
from functools import cache
from pathlib import Path

from support import AOTC, run


@cache
def package_folder():
    return run(AOTC, "cmake").strip()


class CMake:
    def __init__(self, source, folder, generator="Ninja", aotc=AOTC, cache_folder=None):
        self.source, self.folder, self._generator = source, folder, generator
        self._environment = os.environ | {
            "PATH": os.pathsep.join([str(Path(aotc).parent), os.environ["PATH"]]),
            "AOTC_CACHE_DIR": str(cache_folder or folder / "cache"),
            "MAKEFLAGS": "",  # of the `make test` that may be running this
        }

    def configure(self, *options):
        places = ["-G", self._generator, "-S", self.source, "-B", self.folder, f"-Daotc_DIR={package_folder()}"]
        return run("cmake", *places, *options, env=self._environment)

    def build(self, *targets):
        return run("cmake", "--build", self.folder, *(["--target", *targets] if targets else []), env=self._environment)

    def failure(self, *targets):
        """The output of a build that must fail."""
        command = ["cmake", "--build", self.folder, *(["--target", *targets] if targets else [])]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        assert done.returncode != 0, done.stdout
        return done.stdout + done.stderr
