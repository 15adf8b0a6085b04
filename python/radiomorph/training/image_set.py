"""The augmented images of a run, in the form that its solver reads. Runs share equal sets."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from radiomorph.core.atomic import new_folder
from radiomorph.core.progress import Say
from radiomorph.data.augment import VIEW, draw_views, plain_views
from radiomorph.data.sample import Sample
from radiomorph.training.databases import png_path, write_lmdb, write_pngs
from radiomorph.training.recipes import Recipe
from radiomorph.training.stages import Stage

AUGMENT_VERSION = 1  # raise it when a change to the code changes the rendered pixels


@dataclass(frozen=True)
class ImageSet:
    """Views of one sample. Its folder is named for their content, so it is never stale."""

    sample: Sample
    views: np.ndarray
    root: Path

    @classmethod
    def augmented(cls, sample: Sample, recipe: Recipe, root: Path) -> "ImageSet":
        size, field = sample.preparation.size, sample.preparation.field
        per_class, jitter = recipe.images_per_class, recipe.jitter
        return cls(
            sample, draw_views(sample.labels, per_class, jitter, size, field, recipe.seed), root
        )

    @classmethod
    def plain(cls, sample: Sample, root: Path) -> "ImageSet":
        size, field = sample.preparation.size, sample.preparation.field
        return cls(sample, plain_views(len(sample.sources), size, field), root)

    @cached_property
    def folder(self) -> Path:
        digest = hashlib.sha256(f"{AUGMENT_VERSION} {VIEW} {self.sample.labels.tolist()}".encode())
        digest.update(f"{self.sample.preparation.view} {self.sample.preparation.size}".encode())
        for array in (self.views, *self.sample.fields):
            digest.update(array.tobytes())
        return self.root / digest.hexdigest()[:12]

    def numbers(self, stage: Stage, most: int | None = None) -> np.ndarray:
        """The views that a stage reads, in order."""
        return np.flatnonzero(np.isin(self.sample.labels, stage.labels)[self.views["source"]])[
            :most
        ]

    def lmdb(self, stage: Stage, numbers: np.ndarray, say: Say) -> Path:
        pngs, target = self.folder / "png", self.folder / f"{stage.name}-{len(numbers)}.lmdb"
        if not pngs.exists():
            say(f"Writing {len(self.views):,} PNGs to {pngs}")
            write_pngs(pngs, self.sample, self.views)
        if not target.exists():
            say(f"Writing {len(numbers):,} records to {target}")
            labels = self.sample.labels[self.views["source"][numbers]].tolist()
            paths = [png_path(pngs, *pair) for pair in zip(labels, numbers.tolist(), strict=True)]
            write_lmdb(target, paths, [stage.labels.index(label) for label in labels])
        return target

    def unrendered(self, stage: Stage, numbers: np.ndarray) -> Path:
        """The sources and the views' numbers, for the torch engine to render on its device."""
        target = self.folder / f"{stage.name}-{len(numbers)}.views"
        if not target.exists():
            labels = [
                stage.labels.index(n) if n in stage.labels else -1 for n in self.sample.labels
            ]
            with new_folder(target) as draft:
                np.savez_compressed(
                    draft / "views.npz",
                    fields=np.array(self.sample.fields),
                    labels=labels,
                    views=self.views[numbers],
                    size=self.sample.preparation.size,
                    is_fovea=self.sample.preparation.view == "fovea",
                )
        return target / "views.npz"
