"""Puts a bundle on disk without ever leaving half of one, and without touching anyone else's files.

Changed files are first written to a staging folder. They are then renamed into place, behind a stand-in where the
system can swap folders. Where it cannot, their order still lets every loader find the code it was written for:
new code comes first, and old code goes last.
"""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath

from aotc.bundle.swap import discard, make_stand_in, swap
from aotc.diagnostics import BuildError, Diagnostic, Location, error_at
from aotc.files import sha256 as sha256

MANIFEST = "manifest.json"
_STAGE = ".aotc-stage"
_JOURNAL = ".aotc-pending.json"  # what an unfinished build may have put in place
_CODE_FOLDERS = ("spirv/", "ptx/")


def publish(files: dict[str, bytes], folder: Path) -> None:
    try:
        folder = folder.resolve()
        folder.mkdir(parents=True, exist_ok=True)
        with _exclusive(folder):
            _publish(files, folder)
    except OSError as error:
        raise error_at(Location(str(error.filename or folder)), f"cannot write the bundle: {error.strerror}") from None


@contextmanager
def _exclusive(folder: Path) -> Iterator[None]:
    """Makes builds into one folder take turns."""
    with ExitStack() as stack:
        if sys.platform == "win32":
            from filelock import FileLock

            stack.enter_context(FileLock(folder.with_name(f".{folder.name}.aotc-lock")))
        else:
            import fcntl

            descriptor = os.open(folder.parent, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            with suppress(OSError):  # some network file systems cannot lock a folder
                fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _uninterrupted() -> Iterator[None]:
    with ExitStack() as stack:
        if sys.platform != "win32":
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _written_before(folder: Path) -> dict[str, set[str]]:
    """The hashes that earlier builds gave each path."""
    known: dict[str, set[str]] = {}
    with suppress(FileNotFoundError, ValueError):
        known = {path: set(hashes) for path, hashes in json.loads((folder / _JOURNAL).read_bytes()).items()}
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        content = (folder / MANIFEST).read_bytes()
        record = json.loads(content)
        if "aotc" in record["compiler"]:
            for path, digest in (record["files"] | {MANIFEST: sha256(content)}).items():
                known.setdefault(path, set()).add(digest)
    is_inside = cache(lambda parent: (folder / parent).resolve().is_relative_to(folder))
    return {path: hashes for path, hashes in known.items() if is_inside(os.path.dirname(path))}  # noqa: PTH120


def _publish(files: dict[str, bytes], folder: Path) -> None:
    known = _written_before(folder)
    wanted = {path: sha256(content) for path, content in files.items()}
    present = {path: sha256(file.read_bytes()) for path in wanted | known if (file := folder / path).is_file()}
    # A code file is named by its hash, so one that differs is damaged and not edited.
    own = {
        path for path in known if present.get(path) in known[path] or (path in files and path.startswith(_CODE_FOLDERS))
    }
    changed = [path for path in files if present.get(path) != wanted[path]]
    _refuse_to_overwrite(folder, [path for path in changed if path not in own], known)
    stale = [path for path in own if path not in files and path in present]

    stage, twin = folder / _STAGE, folder.with_name(f".{folder.name}{_STAGE}")
    journal = {path: sorted(known.get(path, set()) | {wanted.get(path, "")}) for path in wanted | known}

    def clean_up() -> None:
        if twin.is_dir():
            listed = journal.keys() | _written_before(twin).keys()
            discard(twin, folder, lambda path: path in listed or path.startswith((".aotc-", "__pycache__/")))
        shutil.rmtree(stage, ignore_errors=True)

    clean_up()
    if not changed and not stale:
        (folder / _JOURNAL).unlink(missing_ok=True)
        return
    try:
        _stage(stage, {path: files[path] for path in changed} | {_JOURNAL: json.dumps(journal).encode()})
        # Python trusts cached bytecode of the same size and second.
        for path in (path for path in changed if path.endswith(".py")):
            for cached in folder.glob(f"__pycache__/{path.removesuffix('py')}*.pyc"):
                cached.unlink()
        new = {path: stage / path for path in changed}
        has_stand_in = make_stand_in(twin, folder, new, own, {*stale, _STAGE, _JOURNAL})
        with _uninterrupted():
            if has_stand_in and swap(twin, folder):
                with suppress(OSError):  # the stand-in is whole, and then stays
                    _replace_one_by_one(twin, changed, stale)
                    swap(twin, folder)
            else:
                _replace_one_by_one(folder, changed, stale)
    finally:
        clean_up()


def _stage(stage: Path, files: dict[str, bytes]) -> None:
    for parent in {PurePosixPath(path).parent for path in files}:
        (stage / parent).mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        (stage / path).write_bytes(content)


def _refuse_to_overwrite(folder: Path, paths: list[str], known: dict[str, set[str]]) -> None:
    blockers = {folder / path: path in known for path in paths if os.path.lexists(folder / path)}
    parents = {
        folder / each for parent in {PurePosixPath(path).parent for path in paths} for each in (parent, *parent.parents)
    }
    blockers |= {parent: False for parent in parents if os.path.lexists(parent) and not parent.is_dir()}
    why = {True: "this file was edited since aotc wrote it", False: "aotc did not write this file"}
    if blockers:
        raise BuildError(
            Diagnostic(
                Location(str(path)),
                f"{why[edited]}, and the bundle needs its name; move it, or choose another folder with -o",
            )
            for path, edited in blockers.items()
        )


def _replace_one_by_one(folder: Path, changed: list[str], stale: list[str]) -> None:
    for parent in {PurePosixPath(path).parent for path in changed}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    for path in [_JOURNAL, *sorted(changed, key=lambda path: (not path.startswith(_CODE_FOLDERS), path == MANIFEST))]:
        (folder / _STAGE / path).replace(folder / path)
    for path in stale:
        (folder / path).unlink()
        with suppress(OSError):
            os.removedirs((folder / path).parent)
    shutil.rmtree(folder / _STAGE)
    (folder / _JOURNAL).unlink()
