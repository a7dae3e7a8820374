"""The options of `aotc build`, and how it behaves as a process."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from projects import Project, contents, spec_of, storing
from support import AOTC, ROOT, assemble, names_a_local_path, run

from aotc.diagnostics import BuildError
from aotc.progress import Progress
from aotc.spec.reader import read_spec

LIBRARY = "int value() { return 1; }\n"


@pytest.fixture
def project(tmp_path, workers):
    project = Project(tmp_path, workers)
    project.folder = tmp_path / "a $b #c: prøve"
    project.write(
        {
            "kernels.yaml": spec_of("include: ../lib ø", a="k.slang"),
            "k.slang": "// blåbær\nimport aotc;\nimport lib;\n" + storing("a", "value()"),
            "../lib ø/lib.slang": LIBRARY,
        }
    )
    return project


def command(project, *options):
    return [
        AOTC,
        "build",
        project.folder / "kernels.yaml",
        "-o",
        project.output,
        "--cache-dir",
        project.cache,
        *options,
    ]


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_a_depfile_makes_a_build_system_run_exactly_when_needed(project, tmp_path, tool):
    stamp, depfile = tmp_path / "stamp", tmp_path / "deps/kernels.d"
    assert project.build(depfile=depfile, depfile_target=stamp)["ok"]
    (tmp_path / "Makefile").write_text(f"{stamp}:\n\t@echo REBUILT; touch $@\ninclude {depfile}\n")
    (tmp_path / "build.ninja").write_text(
        f"rule aotc\n command = echo REBUILT; touch $out\n description = -\n depfile = {depfile}\n generator = 1\nbuild {stamp}: aotc\n"
    )
    read = [project.folder / name for name in ("kernels.yaml", "k.slang", "../lib ø/lib.slang")]
    assert "REBUILT" in run(tool, cwd=tmp_path)
    for path in read:
        assert "REBUILT" not in run(tool, cwd=tmp_path)
        os.utime(path, (0, time.time() + 100))
        assert "REBUILT" in run(tool, cwd=tmp_path)
        os.utime(path, (0, 1))
    os.utime(project.folder, (0, time.time() + 100))  # as a new lib.slang there would, which hides the other
    assert "REBUILT" in run(tool, cwd=tmp_path)


def test_a_depfile_is_the_same_from_the_cache(project, tmp_path):
    texts = []
    for _ in range(2):
        arguments = [Path(project.folder.name, "kernels.yaml"), "--target=spirv", "--cache-dir=cache", "--depfile=d"]
        run(AOTC, "build", *arguments, cwd=tmp_path)
        texts.append((tmp_path / "d").read_text())
        (tmp_path / "d").unlink()
    folder = rf"{tmp_path}/a\ $$b\ \#c\:\ prøve"
    lines = [rf"{tmp_path}/lib\ ø/lib.slang", f"{folder}/k.slang", f"{folder}/kernels.yaml", folder]
    assert texts == [" \\\n  ".join([f"{tmp_path}/build/demo/manifest.json:", *lines]) + "\n"] * 2


def test_a_depfile_replaces_only_a_depfile(project, tmp_path):
    assert all(project.build(depfile=tmp_path / "d", depfile_target=tmp_path / name)["ok"] for name in "ab")
    before = contents(project.folder)
    assert "no depfile" in str(project.build(depfile=project.folder / "kernels.yaml"))
    assert contents(project.folder) == before and (tmp_path / "d").read_text().startswith(f"{tmp_path}/b:")


def test_a_folder_or_a_source_in_place_of_the_spec(project):
    project.build()
    assert "Built 1 kernel" in run(AOTC, "build", project.folder, "--target=spirv", *command(project)[3:])
    for name, fix in (("none/kernels.yaml", "`aotc init` writes one"), ("k.slang", "not a spec; `aotc init")):
        with pytest.raises(BuildError, match=fix):
            read_spec(project.folder / name)


def test_a_read_only_install_keeps_its_slang_module_in_the_cache(project, tmp_path):
    for name in ("aotc", "templates", "runtime"):
        shutil.copytree(ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("*.slang-module"))
    shutil.rmtree(kept := tmp_path / "aotc/slang/module/__pycache__", ignore_errors=True)
    kept.touch()  # stops even root from writing there
    project.edit("kernels.yaml", "../lib ø", "[../lib ø, ..]")  # which holds the install, as it may hold a .venv
    stamps, options = [], ["--target=spirv", "-j1", "--depfile=d"]
    for _ in range(2):
        project.edit("k.slang", "value()", "value() + 1")
        run(sys.executable, "-m", "aotc", *command(project, *options)[1:], cwd=tmp_path)
        [entry] = (path for path in project.cache.glob("*/*") if b"smod" in path.read_bytes()[:64])
        stamps.append(entry.stat())
    assert stamps[0].st_ino == stamps[1].st_ino and stamps[0].st_mtime_ns < stamps[1].st_mtime_ns, "read, not written"
    assert "aotc.slang" not in (tmp_path / "d").read_text()


def test_json_describes_errors_for_tools(project):
    project.edit("k.slang", "value()", "absent")
    done = subprocess.run(command(project, "--json"), capture_output=True, text=True)
    outcome = json.loads(done.stdout)
    assert (done.returncode, done.stderr, outcome["ok"]) == (1, "", False)
    [error] = outcome["diagnostics"]
    assert "absent" in error.pop("message")
    assert error == {"file": str(project.folder / "k.slang"), "line": 4, "severity": "error"}


def test_watch_builds_again_after_each_change_and_outlives_errors(project):
    def save(name, text):
        project.write({"saving": text})
        (project.folder / "saving").replace(project.folder / name)
        return json.loads(process.stdout.readline())["ok"]

    arguments = command(project, "--target=spirv", "--watch", "--json")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert json.loads(process.stdout.readline())["ok"]
            assert save("../lib ø/lib.slang", LIBRARY.replace("1", "2")) and project.values("a") == [2]
            assert not save("lib.slang", "broken") and project.values("a") == [2]
            assert save("lib.slang", LIBRARY.replace("1", "3")) and project.values("a") == [3]
            assert not save("kernels.yaml", spec_of(a="new.slang"))
            assert save("new.slang", "import aotc;\n" + storing("a", 4)) and project.values("a") == [4]
        finally:
            process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_for_long_builds(monkeypatch, is_terminal):
    stream, now = io.StringIO(), 0
    stream.isatty = lambda: is_terminal
    monkeypatch.setattr("aotc.progress.time.monotonic", lambda: now)
    monkeypatch.setattr("aotc.progress.os.getenv", lambda name: None)
    progress = Progress(stream)
    progress.begin("Compiling", 4)
    progress.advance(1)
    assert stream.getvalue() == ""
    now = 60
    progress.advance(1)
    progress.advance(1)
    progress.clear()
    bar = "Compiling 2/4 [##########          ]"
    assert stream.getvalue() == (f"{bar}\r{' ' * len(bar)}\r" if is_terminal else "Compiling 2/4\n")


def test_debug_keeps_lines_and_sources_but_no_absolute_path(project, tmp_path):
    project.edit("k.slang", "value()", "value(x.load() ^ 8)")
    project.write({"../lib ø/lib.slang": "\n\nint value(int v) { return v * v + 6; }\n" + "// ø\n" * 20_000})
    project.edit("kernels.yaml", "kernels:", "targets: {spirv: {}, ptx: {arch: sm_75}}\nkernels:")
    assert project.build(debug=True, targets=())["ok"] and project.values("a") == [70]
    [spirv], [ptx] = project.output.glob("spirv/*"), project.output.glob("ptx/*/*")
    run("spirv-val", "--target-env", "vulkan1.1", spirv)
    listing = run("spirv-dis", spirv)
    [file] = re.findall(r'(%\d+) = OpString "\.\./lib ø/lib\.slang"', listing)
    assert f"OpLine {file} 3 " in listing and "// blåbær" in listing and listing.count("// ø") >= 19_999
    assert "non_semantic" not in listing
    assemble(ptx, "sm_75")
    [number] = re.findall(r'\.file\s+(\d+) "\.\./lib %C3%B8/lib\.slang"', ptx.read_text())
    assert re.search(rf"\.loc\s+{number} 3 ", ptx.read_text())
    first = contents(project.output)
    assert not any(names_a_local_path(each, tmp_path) for each in first.values())
    run(*command(project, "--debug", "--no-cache"), cwd=project.folder)
    assert contents(project.output) == first


@pytest.mark.parametrize("debug", [False, True])
def test_sources_as_people_save_them_give_the_same_bundle(project, debug):
    # Slang does not lay out a function that is named as a built-in, so its semantic is read from the text.
    texts = {
        "k.slang": '// blåbær\nimport aotc;\nimport lib;\n#include "two.h"\n[Differentiable] float f(float x) {\n'
        "[MaxIters(2)] for (int i = 0; i < x; ++i) x *= TWO;\nreturn x; }\n"
        "void step(uint i : SV_DispatchThreadID, RWTensor<int, 1> x) { x[i] = value() * TWO; }\n",
        "../lib ø/lib.slang": LIBRARY,
        "two.h": "#define TWO \\\n 2\n",
        "kernels.yaml": spec_of("include: ../lib ø", step="k.slang")
        + "  f: {source: k.slang, map: x, differentiable: bwd}",
    }
    bundles = []
    for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-be", "\r")):
        mark = "\ufeff" * (encoding == "utf-16-be")
        project.write({name: (mark + text).replace("\n", newline).encode(encoding) for name, text in texts.items()})
        shutil.rmtree(project.cache, ignore_errors=True)
        assert project.build(debug=debug)["ok"]
        bundles.append(contents(project.output))
    assert all(each == bundles[0] for each in bundles)


def test_a_comment_in_an_old_encoding_does_no_harm(project):
    project.write({"k.slang": (project.folder / "k.slang").read_text().encode("cp1252")})
    assert project.build()["ok"] and project.values("a") == [1]


def test_spirv_needs_no_nvrtc(project, tmp_path):
    (tmp_path / "bare/nvidia").mkdir(parents=True)
    (tmp_path / "bare/nvidia/__init__.py").touch()  # hides the real one
    settings = os.environ | {"PYTHONPATH": str(tmp_path / "bare")}
    run(*command(project, "--target=spirv"), env=settings)
    assert project.values("a") == [1]
    done = subprocess.run(command(project), env=settings, capture_output=True, text=True)
    assert done.returncode == 1 and "PTX needs NVRTC" in done.stderr and "--target spirv" in done.stderr


def test_it_builds_with_no_fork_and_an_ascii_console(project):
    code = "import aotc.cli, aotc.workers as w; w._CAN_FORK = False; raise SystemExit(aotc.cli.main())"
    project.output = project.output.with_name("prøve")
    settings = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert "pr\\xf8ve" in run(sys.executable, "-c", code, *command(project, "-j2")[1:], env=settings)
    assert project.values("a") == [1]


@pytest.mark.parametrize("most_bytes", [0, 5000])
def test_a_full_disk_leaves_the_old_bundle_and_no_traceback(project, most_bytes):
    project.build()
    before = contents(project.output)
    project.edit("k.slang", "value()", "2")
    limited = ["prlimit", f"--fsize={most_bytes}", *command(project, "--target=spirv")]
    done = subprocess.run(limited, capture_output=True, text=True, env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"})
    assert done.returncode == 1 and ": error: cannot" in done.stderr and "Traceback" not in done.stderr
    assert contents(project.output) == before
    project.rebuild()
    assert project.values("a") == [2]


def processes_using(folder):
    def uses(path):
        try:
            return str(folder).encode() in path.read_bytes()
        except OSError:
            return False

    return [path.parent for path in Path("/proc").glob("[0-9]*/cmdline") if uses(path)]


def wait_until(condition):
    while not condition():  # the tests' time-out ends a hang
        time.sleep(0.02)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_workers_in_mid_job_end_with_the_build(project, tmp_path, ending):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    # A Slang that says when it has a job, and never finishes it.
    hook = "import sys\nif '-P' in sys.orig_argv:\n    import os, time\n    from aotc.slang import worker\n"
    hook += f"    worker.answer = lambda job: (os.mkdir({str(tmp_path / 'busy')!r}), time.sleep(1000))\n"
    (tmp_path / "sitecustomize.py").write_text(hook)
    settings = os.environ | {"TMPDIR": str(scratch), "PYTHONPATH": str(tmp_path)}
    with subprocess.Popen(command(project, "-j2"), env=settings, stderr=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "busy").exists)
        assert processes_using(scratch)
        process.send_signal(ending)
        assert process.stderr.read() == ""
    wait_until(lambda: not processes_using(scratch))
    assert not any(scratch.iterdir()) and not project.output.exists()
