"""What a build leaves on disk, whatever happens to it."""

import json
import os
import pickle
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import generate
import jsonschema
import numpy as np
import pytest
import yaml
from projects import contents
from support import AOTC, ROOT, Bundle, names_a_local_path, run, write_project

from aotc.bundle.publish import publish, sha256
from aotc.bundle.swap import swap
from aotc.diagnostics import BuildError

pytestmark = pytest.mark.vulkan_only


def source(value):
    return f"void put(RWTensor<int, 0> x) {{ x.store({value}); }}"


def result(folder):
    x = np.zeros((), np.int32)
    Bundle(folder).k.put(x)
    return x


@pytest.fixture
def rebuild(build, tmp_path):
    def rebuild(value, output=tmp_path / "out"):
        return build.spec(write_project(tmp_path, source(value), "put: {grid: x}"), output, only=("spirv",)).folder

    return rebuild


def test_cli_builds_with_no_driver_or_display_and_the_bundle_moves(tmp_path):
    write_project(tmp_path / "a b" / "prøve", source(7), "put: {grid: x}")
    bare = {"PATH": "", "VK_ICD_FILENAMES": "absent", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert run(AOTC, "build", "a b/prøve/kernels.yaml", cwd=tmp_path, env=bare) == "Built 1 kernel into build/demo\n"
    moved = (tmp_path / "build/demo").rename(tmp_path / "moved")
    files = contents(moved)
    assert {path.split("/")[0] for path in files} == {
        "manifest.json",
        "spirv",
        "ptx",
        "demo.py",
        "demo.pyi",
        "python",
        "demo.h",
        "demo.hpp",
        "demo_c.cpp",
        "demo.cpp",
        "runtime",
        "CMakeLists.txt",
    }
    assert json.loads(files.pop("manifest.json"))["files"] == {path: sha256(content) for path, content in files.items()}
    assert not any(names_a_local_path(content, tmp_path) for content in files.values())
    assert result(moved) == 7
    assert any((tmp_path / "cache/aotc").iterdir())


def test_files_as_people_save_them_give_the_same_bundle(build, tmp_path):
    clean = write_project(tmp_path / "clean", source(1), "on: {function: put, grid: x}\nno: {function: put, grid: x}")
    messy = tmp_path / "messy"
    messy.mkdir()
    (messy / "k.slang").write_bytes(b"\xef\xbb\xbf" + (clean.parent / "k.slang").read_bytes().replace(b"\n", b"\r\n"))
    text = '---\nname: "demo"  \ndefines:\nkernels:\n  on: &k\n    source: .\\k.slang\n    function: put\n    grid: x\n  no: {<<: *k}'
    (messy / "kernels.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    first, second = build.spec(clean), build.spec(messy / "kernels.yaml")
    assert contents(first.folder) == contents(second.folder)
    assert first.k.supports("on") and first.k.supports("no")


@pytest.mark.parametrize("has_guests", [False, True])
def test_a_rebuild_replaces_only_what_it_wrote(rebuild, has_guests):
    folder = rebuild(1)
    guests = {"notes.txt": b"mine", "spirv/hand.spv": b"mine too"} if has_guests else {}
    for path, content in guests.items():
        (folder / path).write_bytes(content)
    assert result(folder) == 1
    stamp = (folder / "runtime/CMakeLists.txt").stat().st_mtime_ns
    rebuild(2)
    assert result(folder) == 2
    assert contents(folder) == contents(rebuild(2, folder.with_name("fresh"))) | guests
    assert (folder / "runtime/CMakeLists.txt").stat().st_mtime_ns == stamp
    assert sorted(path.name for path in folder.parent.iterdir()) == ["fresh", "k.slang", "kernels.yaml", "out"]


@pytest.mark.parametrize("name", ["CMakeLists.txt", "manifest.json", "demo.py", "spirv"])
def test_a_file_that_aotc_did_not_write_stops_the_build(rebuild, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("{}")
    with pytest.raises(BuildError, match=f"{name}: error: aotc did not write"):
        rebuild(1)
    assert contents(tmp_path / "out") == {name: b"{}"}


def test_an_edited_file_is_kept_and_damaged_code_is_repaired(rebuild):
    folder = rebuild(1)
    next(folder.glob("spirv/*")).write_bytes(b"cut")
    assert result(rebuild(1)) == 1
    (folder / "CMakeLists.txt").write_text("# mine")
    with pytest.raises(BuildError, match="edited"):
        rebuild(2)
    assert (folder / "CMakeLists.txt").read_text() == "# mine"


def test_a_manifest_cannot_make_the_build_delete_other_files(rebuild, tmp_path):
    folder = rebuild(1)
    for path in (tmp_path / "precious", folder / "precious"):
        path.write_bytes(b"data")
    manifest = json.loads((folder / "manifest.json").read_text())
    manifest["files"] |= {
        "../precious": sha256(b"data"),
        "spirv/../precious": "",
        str(tmp_path / "precious"): sha256(b"data"),
    }
    (folder / "manifest.json").write_text(json.dumps(manifest))
    rebuild(2)
    assert (tmp_path / "precious").exists() and (folder / "precious").exists()


def test_building_into_the_projects_own_folder(rebuild, tmp_path):
    for value in (1, 2):
        assert result(rebuild(value, tmp_path)) == value
    assert (tmp_path / "kernels.yaml").exists()


def test_a_failed_build_leaves_the_bundle_whole(rebuild):
    before = contents(folder := rebuild(1))
    with pytest.raises(BuildError):
        rebuild("undefined")
    assert contents(folder) == before


# Kills itself, or finds the disk full, at the given file operation.
INTERRUPTED = """
import errno, os, pickle, sys
from pathlib import Path
import aotc.bundle.publish
from aotc.bundle.publish import publish
if sys.argv[4] == "False":
    aotc.bundle.publish.swap = lambda *_: False
files, left = pickle.load(sys.stdin.buffer), int(sys.argv[2])
def hook(event, arguments):
    global left
    if event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link") or event == "open" and "w" in str(arguments[1]):
        left -= 1
        if left == 0 and sys.argv[3] == "kill":
            os._exit(9)
        if left == 0:
            raise OSError(errno.ENOSPC, "No space left on device")
sys.addaudithook(hook)
publish(files, Path(sys.argv[1]))
os._exit(0 if left > 0 else 8)
"""


def fake_bundle(version):
    files = {f"spirv/{version}.spv": b"code", "demo.py": f"spirv/{version}.spv".encode(), "runtime/same": b"same"}
    record = {"compiler": {"aotc": "0"}, "files": {path: sha256(content) for path, content in files.items()}}
    return files | {"manifest.json": json.dumps(record).encode()}


@pytest.mark.parametrize("fault", ["kill", "full"])
@pytest.mark.parametrize("can_swap", [True, False])
def test_a_fault_at_any_step_leaves_a_bundle_that_loads(tmp_path, can_swap, fault):
    guests = {"notes.txt": b"mine", "spirv/hand.spv": b"mine too"}
    old, new, folder = fake_bundle("old"), fake_bundle("new"), tmp_path / "out"
    for step in range(1, 100):
        shutil.rmtree(folder, ignore_errors=True)
        publish(old, folder)
        for path, content in guests.items():
            (folder / path).write_bytes(content)
        command = [sys.executable, "-c", INTERRUPTED, folder, str(step), fault, str(can_swap)]
        status = subprocess.run(command, input=pickle.dumps(new), capture_output=True).returncode
        found = {path: content for path, content in contents(folder).items() if not path.startswith(".aotc")}
        assert found["demo.py"].decode() in found and set(json.loads(found["manifest.json"])["files"]) <= set(found)
        assert not can_swap or found in (old | guests, new | guests)
        publish(fake_bundle("next"), folder)
        assert contents(tmp_path) == {
            f"out/{path}": content for path, content in (fake_bundle("next") | guests).items()
        }
        if status == 0:
            break
    assert 5 < step < 99


def test_a_folder_and_its_unchanged_files_stay_the_same_ones(tmp_path):
    publish(fake_bundle("old"), folder := tmp_path / "out")
    (folder / "mine").mkdir()
    (folder / "link").symlink_to("mine")
    kept = [folder, folder / "mine", folder / "link", folder / "runtime/same"]
    before = [path.lstat().st_ino for path in kept]
    publish(fake_bundle("new"), folder)
    assert [path.lstat().st_ino for path in kept] == before


def test_a_file_saved_into_the_folder_during_a_build_is_kept(tmp_path, monkeypatch):
    publish(fake_bundle("old"), folder := tmp_path / "out")
    (folder / "edited").write_bytes(b"0")
    os.utime(folder / "edited", (0, 0))
    saved = {}

    def save_and_swap(*folders):
        for name in [f"new{len(saved)}", "edited"]:
            saved[name] = str(len(saved)).encode()
            (folder / "saving").write_bytes(saved[name])
            (folder / "saving").replace(folder / name)
            os.utime(folder / name, (len(saved), len(saved)))
        return swap(*folders)

    monkeypatch.setattr("aotc.bundle.publish.swap", save_and_swap)
    publish(fake_bundle("new"), folder)
    assert len(saved) == 3 and contents(folder) == fake_bundle("new") | saved


def test_builds_into_one_folder_take_turns(tmp_path):
    bundles = [fake_bundle(version) for version in "abcd"]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda files: publish(files, tmp_path / "out"), bundles * 10))
    assert contents(tmp_path / "out") in bundles and len(list(tmp_path.iterdir())) == 1


def test_an_interrupt_ends_the_build_quietly(rebuild, tmp_path):
    before = contents(folder := rebuild(1))
    (tmp_path / "kernels.yaml").unlink()
    os.mkfifo(tmp_path / "kernels.yaml")  # holds the build at a known point
    with subprocess.Popen(
        [AOTC, "build", "--no-cache", "-o", folder], cwd=tmp_path, stderr=subprocess.PIPE, text=True
    ) as process:
        with (tmp_path / "kernels.yaml").open("w"):
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.stderr.read()
        assert process.wait() != 0
    assert contents(folder) == before


def test_derived_files_are_current():
    for path, text in (generate.schemas() | generate.runtime_kernels()).items():
        assert (ROOT / path).read_text() == text, f"{path} is stale; run `make generated`"


@pytest.mark.parametrize("spec", sorted(ROOT.glob("samples/*/kernels.yaml")), ids=lambda path: path.parent.name)
def test_schemas_describe_real_files(build, spec):
    schemas = {name: json.loads((ROOT / f"schemas/{name}.schema.json").read_text()) for name in ("kernels", "manifest")}
    document = yaml.safe_load(spec.read_text())
    jsonschema.validate(document, schemas["kernels"])
    jsonschema.validate(build.spec(spec).manifest, schemas["manifest"])
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(document | {"kernels": {"f": {"source": "k.slang", "gird": "x"}}}, schemas["kernels"])
