"""Builds bundles from text, checks every code file in them, and loads them."""

import hashlib
import importlib.util
import json
import os
import re
import struct
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import aotc_runtime as rt
import pytest

ROOT = Path(__file__).parent.parent
AOTC = str(Path(sys.executable).with_name("aotc"))
SWIFTSHADER = ROOT / "build/swiftshader/vk_swiftshader_icd.json"

# What every Android 2022 phone guarantees, and no more.
PHONE = {
    "groups_per_axis": 65535,
    "threads_per_group": 128,
    "shared_memory": 16384,
    "buffer_range": 128 << 20,
    "storage_buffers": 4,
    "storage_images": 4,
    "texture_2d": 4096,
    "texture_3d": 512,
    "offset_alignment": 256,
}


def nvidia_file(pattern):
    folders = importlib.util.find_spec("nvidia").submodule_search_locations
    return next(path for folder in folders for path in Path(folder).glob(pattern))


def cuda_include():
    """The folder of cuda.h, which the GPU kit carries."""
    return os.getenv("AOTC_CUDA_INCLUDE") or nvidia_file("cuda_runtime/include")


def assemble(path, architecture):
    run(nvidia_file("cuda_nvcc/bin/ptxas"), f"-arch={architecture}", "-O0", "-o", "/dev/null", path)


def validation_messages(output):
    return re.findall(r"^.*Validation (?:Error|Warning|Performance Warning).*\n?.*", output, re.MULTILINE)


def run(*command, **options):
    """The output of a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    assert not validation_messages(done.stdout)
    return done.stdout


@contextmanager
def refused(*words, code=None):
    """Expects an rt.Error whose message holds all the words."""
    with pytest.raises(rt.Error) as caught:
        yield
    assert all(word in str(caught.value) for word in words), str(caught.value)
    assert code is None or caught.value.code.name == code


def names_a_local_path(content, tmp_path):
    """The checkout counts only with a folder of its own after it, as it may be called /src."""
    places = (tmp_path, sys.prefix, *(f"{ROOT}/{name}/" for name in ("aotc", "runtime", "templates", "tests", "build")))
    return any(str(place).encode() in content for place in places)


def spirv_instructions(code):
    words = struct.unpack(f"<{len(code) // 4}I", code)
    at = 5
    while at < len(words):
        yield words[at] & 0xFFFF, words[at + 1 : at + (words[at] >> 16)]
        at += words[at] >> 16


def _check_spirv(path, program, features):
    run("spirv-val", "--target-env", "vulkan1.1", *["--scalar-block-layout"] * ("scalarBlockLayout" in features), path)
    code = path.read_bytes()
    assert struct.unpack_from("<I", code, 4) == (0x00010300,)
    instructions = list(spirv_instructions(code))
    ops = [op for op, _ in instructions]
    assert ops.count(15) == 1, "one entry point"
    assert not {2, 3, 4, 5, 6, 7, 8, 317, 330} & set(ops), "no debug instructions"
    capabilities = {operands[0] for op, operands in instructions if op == 17}
    assert not capabilities & {55, 56, 4434, 4449}, "no format-less images or narrow buffers"
    assert all((operands[6] == 1) == (operands[7] == 0) for op, operands in instructions if op == 25), (
        "only writable images have a format"
    )
    bindings = sorted(operands[2] for op, operands in instructions if op == 71 and operands[1] == 33)
    assert bindings == list(range(len(program["bindings"])))
    # aotc's own parameters are words at offsets 0, 4, 8 and so on; the optimiser may drop them whole.
    members = {}
    for struct_id, _, _, offset in (operands for op, operands in instructions if op == 72 and operands[2] == 35):
        members.setdefault(struct_id, []).append(offset)
    is_pushed = any(op == 59 and operands[2] == 9 for op, operands in instructions)
    sizes = [each["size"] for each in program["bindings"] if each["descriptor"] == "parameters" and not each["offset"]]
    for size in sizes + [program["pushed_size"]] * is_pushed:
        assert list(range(0, size, 4)) in members.values()
    assert program["pushed_size"] <= 128


def _check_ptx(path, program):
    for image in program["images"]:
        if image["kind"] == "ptx":
            assemble(path.parents[2] / image["file"], image["architecture"])
    sizes = re.findall(rf"\.param \.align \d+ \.b8 {program['entry_point']}_param_\d+\[(\d+)\]", path.read_text())
    assert sizes == [str(program["parameter_size"])]


class Bundle:
    def __init__(self, folder, compilation=None, backend="vulkan", is_validated=False):
        self.folder, self.compilation, self.backend = folder, compilation, backend
        self.manifest = json.loads((folder / "manifest.json").read_text())
        if not is_validated:
            self._check_code()

    def _check_code(self):
        for kernel in self.manifest["kernels"]:
            for variant in kernel["variants"]:
                for target, program in variant["programs"].items():
                    for each in filter(None, (program, program.get("fallback"))):
                        if target == "spirv":  # a fallback has no requirements of its own
                            _check_spirv(self.folder / each["file"], each, program["requirements"]["features"])
                        else:
                            _check_ptx(self.folder / each["file"], each)

    @cached_property
    def module(self):
        name = f"bundle_{id(self)}"
        spec = importlib.util.spec_from_file_location(name, self.folder / f"{self.manifest['name']}.py")
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def load(self, **options):
        """On a new device with a phone's limits, and only the features that the bundle declares."""
        target = {"vulkan": "spirv", "cuda": "ptx"}[self.backend]
        if self.compilation and not (self.folder / target).is_dir():
            pytest.skip(f"the bundle has no {target}")
        options["limits"] = PHONE | options.get("limits", {})
        return self.module.load(rt.Device(self.backend, **{"features": self.module.FEATURES} | options))

    @cached_property
    def k(self):
        return self.load()

    @property
    def dev(self):
        return self.k.device

    def variants(self, kernel):
        return next(each for each in self.manifest["kernels"] if each["name"] == kernel)["variants"]

    def program(self, kernel, target="spirv", variant=0):
        return self.variants(kernel)[variant]["programs"][target]


def write_project(folder, source, kernels, head="", files=None):
    """`kernels` is the YAML under `kernels:`, where `name: {...}` gets `source` as its source."""
    text = textwrap.dedent(kernels).strip("\n")
    text = re.sub(r"^(\S+: \{)(?!.*source: \w+\.slang)", r"\1source: k.slang, ", text, flags=re.MULTILINE)
    files = {
        "k.slang": "import aotc;\n" + textwrap.dedent(source).strip("\n") + "\n",
        "kernels.yaml": f"name: demo\n{head}kernels:\n{textwrap.indent(text, '  ')}\n",
    } | (files or {})
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content, encoding="utf-8")
    return folder / "kernels.yaml"


def _key(*inputs):
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


class Builder:
    """Its bundles load on `backend`. One with the same text, or from the repository's files, is compiled once."""

    def __init__(self, source, tmp_path_factory, backend="vulkan", stand_in=None):
        self._source, self._folders, self.backend, self._stand_in = source, tmp_path_factory, backend, stand_in

    def spec(self, path, output=None, only=(), key=None, checked=False):
        if path.is_relative_to(ROOT) and not path.is_relative_to(self._folders.getbasetemp()):
            key = _key(path.relative_to(ROOT).as_posix(), only)
        folder = output or self._folders.mktemp("bundle")
        compilation, is_new = self._source.write(key, path, only, folder, checked)
        if self._stand_in:
            self._stand_in.register(compilation.code, compilation.cuda_sources)
        return Bundle(folder, compilation, self.backend, is_validated=not is_new)

    def __call__(self, source, kernels, only=(), checked=False, **options):
        path = write_project(self._folders.mktemp("project"), source, kernels, **options)
        return self.spec(path, only=only, key=_key(source, kernels, only, checked, options), checked=checked)

    def errors(self, source, kernels, **options):
        """The messages of a build that must fail, with paths from the project's folder."""
        path = write_project(self._folders.mktemp("project"), source, kernels, **options)
        errors = self._source.errors(path, self._folders.mktemp("bundle"))
        return [str(each).replace(f"{path.parent}/", "") for each in errors]

    def environment(self):
        """For another process that is to run on this back end."""
        return os.environ | (self._stand_in.environment() if self._stand_in else {})
