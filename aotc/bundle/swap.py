"""Hides a change of many files behind two atomic steps.

A stand-in, which already shows the result, is swapped for the folder. The folder is changed out of sight and
swapped back. So it stays the same folder, for a shell that is in it, and other people's files are never copied.
"""

import ctypes
import os
import shutil
import sys
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

_MOST_GUESTS = 5000  # each takes a link in the stand-in, and a project's whole tree would take too long
_CURRENT_FOLDER, _EXCHANGE = -100, 2  # Linux's AT_FDCWD; its RENAME_EXCHANGE, and RENAME_SWAP on macOS


def swap(first: Path, second: Path) -> bool:
    """False on a system or a mount point that cannot."""
    if sys.platform == "darwin":
        return bool(ctypes.CDLL(None).renamex_np(bytes(first), bytes(second), _EXCHANGE) == 0)
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return bool(rename and rename(_CURRENT_FOLDER, bytes(first), _CURRENT_FOLDER, bytes(second), _EXCHANGE) == 0)


def _entries(folder: Path, skipped: Collection[str] = (), prefix: str = "") -> Iterator[tuple[str, bool]]:
    """Each path inside, and whether it is a real folder. A folder comes before what it holds."""
    with os.scandir(folder) as found:
        for entry in [each for each in found if prefix + each.name not in skipped]:
            yield prefix + entry.name, entry.is_dir(follow_symlinks=False)
            if entry.is_dir(follow_symlinks=False):
                yield from _entries(Path(entry.path), skipped, f"{prefix}{entry.name}/")


def make_stand_in(stand_in: Path, folder: Path, new: dict[str, Path], own: Collection[str], gone: set[str]) -> bool:
    """Links to the `new` files and to what stays in the folder. False where that cannot be done."""
    if sys.platform == "win32":
        return False
    try:
        entries = dict(islice(_entries(folder, gone), len(own) + _MOST_GUESTS))
        if len(entries) == len(own) + _MOST_GUESTS or not os.access(folder, os.W_OK):
            return False
        for path, is_folder in {"": True, **entries}.items():
            if is_folder:
                (stand_in / path).mkdir()
                shutil.copymode(folder / path, stand_in / path)
            elif path not in new:
                os.link(f"{folder}/{path}", f"{stand_in}/{path}", follow_symlinks=False)
        for parent in {(stand_in / path).parent for path in new}:
            if parent.resolve() != parent:
                return False  # through a symbolic link, it would change the real file
            parent.mkdir(parents=True, exist_ok=True)
        for path, staged in new.items():
            os.link(staged, f"{stand_in}/{path}")
    except OSError:
        return False
    return True


def discard(twin: Path, folder: Path, is_own: Callable[[str], bool]) -> None:
    """Removes whichever of the two was left aside. What someone saved into it meanwhile goes to the folder."""
    if not twin.is_dir():
        return
    for path, is_folder in list(_entries(twin)):
        if is_folder or is_own(path):
            continue
        with suppress(OSError):
            saved = (twin / path).lstat()
            if saved.st_nlink == 1 and not (
                os.path.lexists(folder / path) and (folder / path).lstat().st_mtime_ns >= saved.st_mtime_ns
            ):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (twin / path).replace(folder / path)
    shutil.rmtree(twin, ignore_errors=True)
