"""The one guard on outputs: a file is replaced only if it matches its seal, or the user says so."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from radiomorph.core.atomic import new_files
from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.read.images import is_image_name
from radiomorph.results.seals import has_seal, is_unedited, seal


@dataclass(frozen=True)
class Guard:
    """An input is never replaced. One that is a folder stands for the images in it."""

    inputs: Sequence[Path] = ()
    overwrite: bool = False

    def check(self, path: Path, suffixes: Collection[str] = ()) -> None:
        """Refuse an output before any work is done, if writing would fail or destroy something."""
        with blaming(path):
            if suffixes and path.suffix.lower() not in suffixes:
                raise RadiomorphError(f"has no known extension. End it in {', '.join(suffixes)}.")
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if not (folder.is_dir() and os.access(folder, os.W_OK)):
                raise RadiomorphError("is not in a folder that can be written to. Name another.")
            if not path.exists():
                return
            if not path.is_file():
                raise RadiomorphError("exists, and is not a plain file. Name another output.")
            if self._is_input(path):
                raise RadiomorphError("is also an input. Name another file for the output.")
            if not (self.overwrite or path.stat().st_size == 0 or is_unedited(path)):
                raise RadiomorphError(
                    "exists, and is not an earlier result as radiomorph wrote it. Name another "
                    "output, or give --overwrite (overwrite=True in Python) to replace it."
                )

    @contextmanager
    def writing(self, *paths: Path) -> Iterator[list[Path]]:
        """Yield a draft for each, which must get ``UNSEALED``. All replace their files, or none."""
        with blaming(paths[0]), new_files(paths) as drafts:
            yield drafts
            for draft in drafts:
                seal(draft)
            for path in paths:  # again, as one may have been edited during a long run
                self.check(path)

    def _is_input(self, path: Path) -> bool:
        present = [given for given in self.inputs if given.exists()]
        if any(path.samefile(given) for given in present):
            return True
        folders = (given.resolve() for given in present if given.is_dir())
        is_inside = any(folder in path.resolve().parents for folder in folders)
        return is_inside and is_image_name(path.name) and not has_seal(path)
