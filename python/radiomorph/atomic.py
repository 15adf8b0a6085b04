"""Outputs that appear whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from radiomorph.errors import RadiomorphError, blaming


def _draft_of(target: Path) -> Path:
    target = target.absolute()
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{os.getpid()}.part")


def write_file(target: Path, content: bytes | str) -> None:
    """Write or replace a file in one step."""
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    with blaming(target):
        draft = _draft_of(target)
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def require_unused(folder: Path) -> None:
    """Refuse a destination that already holds anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise RadiomorphError(f"{folder}: already exists. Name a new or empty folder.")


@contextmanager
def new_folder(target: Path) -> Iterator[Path]:
    """Yield a draft folder that takes the target's name once the block has succeeded."""
    require_unused(target)
    draft = _draft_of(target)
    try:
        draft.mkdir()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise RadiomorphError(f"{target}: {error}. Check the path and the disk.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
