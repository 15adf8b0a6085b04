"""The augmented images of a run, in the form that its solver reads. Runs share equal sets."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from radiomorph.core.atomic import new_folder
from radiomorph.core.labels import KINDS, classes_of
from radiomorph.core.progress import Log
from radiomorph.data.augment import VIEW, draw_views, plain_views
from radiomorph.data.extras import SIMULATED
from radiomorph.data.sample import Sample
from radiomorph.data.statements import LIKELIHOODS
from radiomorph.training.databases import png_path, write_lmdb, write_pngs
from radiomorph.training.recipes import Recipe
from radiomorph.training.stages import Stage

AUGMENT_VERSION = 2  # raise it when a change to the code changes the rendered pixels


@dataclass(frozen=True)
class ImageSet:
    """Views of one sample. Its folder is named for their content, so it is never stale."""

    sample: Sample
    views: np.ndarray
    root: Path

    @classmethod
    def augmented(cls, sample: Sample, recipe: Recipe, root: Path) -> ImageSet:
        size, field = sample.preparation.size, sample.preparation.field
        is_simulated = np.array([source.name == SIMULATED for source in sample.sources])
        share = recipe.simulated_share if is_simulated.any() else 0
        groups = np.char.add(sample.labels, np.where(is_simulated, "\n", ""))
        counts = {
            group: round(recipe.images_per_class * (share if group.endswith("\n") else 1 - share))
            for group in np.unique(groups).tolist()
        }
        return cls(
            sample, draw_views(groups, counts, recipe.jitter, size, field, recipe.seed), root
        )

    @classmethod
    def plain(cls, sample: Sample, root: Path) -> ImageSet:
        size, field = sample.preparation.size, sample.preparation.field
        return cls(sample, plain_views(len(sample.sources), size, field), root)

    @cached_property
    def folder(self) -> Path:
        digest = hashlib.sha256(f"{AUGMENT_VERSION} {VIEW} {self.sample.preparation}".encode())
        digest.update(ascii([(s.label, s.statement) for s in self.sample.sources]).encode())
        for array in (self.views, *self.sample.fields):
            digest.update(array.tobytes())
        return self.root / digest.hexdigest()[:12]

    def numbers(self, stage: Stage, most: int | None = None) -> np.ndarray:
        """The views that a stage reads, in order."""
        return np.flatnonzero(
            np.isin(self.sample.labels, classes_of(stage.labels))[self.views["source"]]
        )[:most]

    def targets(self, stage: Stage) -> np.ndarray:
        """Each source's number for the loss: of its output, or of what its catalogue states."""
        is_stated = stage.labels == KINDS
        known = list(LIKELIHOODS if is_stated else stage.labels)
        names = ((is_stated and s.statement) or s.label for s in self.sample.sources)
        return np.array([known.index(name) if name in known else -1 for name in names])

    def lmdb(self, stage: Stage, numbers: np.ndarray, say: Log) -> Path:
        pngs, target = self.folder / "png", self.folder / f"{stage.name}-{len(numbers)}.lmdb"
        if not pngs.exists():
            say(f"Writing {len(self.views):,} PNGs to {pngs}")
            write_pngs(pngs, self.sample, self.views)
        if not target.exists():
            say(f"Writing {len(numbers):,} records to {target}")
            sources = self.views["source"][numbers]
            labels = self.sample.labels[sources].tolist()
            paths = [png_path(pngs, *pair) for pair in zip(labels, numbers.tolist(), strict=True)]
            write_lmdb(target, paths, self.targets(stage)[sources].tolist())
        return target

    def unrendered(self, stage: Stage, numbers: np.ndarray) -> Path:
        """The sources and the views' numbers, for the torch engine to render on its device."""
        target = self.folder / f"{stage.name}-{len(numbers)}.views"
        if not target.exists():
            with new_folder(target) as draft:
                np.savez_compressed(
                    draft / "views.npz",
                    fields=np.array(self.sample.fields),
                    labels=self.targets(stage),
                    views=self.views[numbers],
                    preparation=json.dumps(asdict(self.sample.preparation)),
                )
        return target / "views.npz"
