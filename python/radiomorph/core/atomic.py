"""Outputs that appear whole or not at all."""

import errno
import fcntl
import glob
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.core.progress import say_on_stderr

# What a file system without flock answers, as Lustre does unless it is mounted with it.
_NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


def _draft_of(target: Path) -> Path:
    target = target.absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{os.getpid()}.part")


def _remove_dead_drafts(target: Path) -> None:
    """Those that a process was writing when it was killed."""
    for draft in target.absolute().parent.glob(f".{glob.escape(target.name)}.*.part"):
        writer = draft.name[len(target.name) + 2 : -len(".part")]
        if writer.isdecimal() and not _is_running(int(writer)):
            _remove(draft)


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)  # which sends nothing
    except ProcessLookupError, OverflowError:
        return False
    except PermissionError:
        pass  # it is another user's
    return True


def _remove(draft: Path) -> None:
    if draft.is_dir():
        shutil.rmtree(draft, ignore_errors=True)
    else:
        draft.unlink(missing_ok=True)


def write_file(target: Path, content: bytes | str) -> None:
    """Write or replace a file in one step."""
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    with blaming(target), _draft_for(target) as draft:
        draft.write_bytes(content)


@contextmanager
def _draft_for(target: Path) -> Iterator[Path]:
    draft = _draft_of(target)
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def new_files(targets: Sequence[Path]) -> Iterator[list[Path]]:
    """Yield a draft's path for each. No target is replaced until the block has succeeded."""
    for target in targets:
        _remove_dead_drafts(target)
    with ExitStack() as stack:
        yield [stack.enter_context(_draft_for(target)) for target in targets]


def require_unused(folder: Path) -> None:
    """Refuse a destination that already holds anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RadiomorphError(f"{folder}: already exists. Name a new or empty folder.")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a draft folder that takes the target's name once the block has succeeded."""
    require_unused(target)
    _remove_dead_drafts(target)
    draft = _draft_of(target)
    try:
        draft.mkdir()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise RadiomorphError(f"{target}: {error}. Check the path and the disk.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait for any other process that is using the folder, and clear away a killed one's drafts."""
    with blaming(folder):
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / ".lock").open("w")
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say_on_stderr(f"Waiting for another process that is using {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
            say_on_stderr(f"{folder} cannot be locked, so run only one command on it at a time.")
        for draft in folder.glob(".*.part"):
            _remove(draft)
        yield
