"""Proving a build of Caffe: train on simulated sources, then fuse through pycaffe."""

from pathlib import Path

from radiomorph.core.errors import RadiomorphError
from radiomorph.data.simulator.cutouts import write_simulated
from radiomorph.data.sources import list_sources
from radiomorph.models.caffe.locate import find_pycaffe
from radiomorph.predict.fusion import fuse
from radiomorph.training.pipeline import train
from radiomorph.training.recipes import CHECK
from radiomorph.training.run import TrainingOptions

SOURCES_PER_CLASS = 50
MIN_ACCURACY = 0.8  # ours: chance is a third, and a working build gets nearly all right
PARITY = 1e-4


def check_caffe(scratch: Path, gpus: str | None) -> str:
    """Raise RadiomorphError unless Caffe learns, and pycaffe agrees with the default engine."""
    find_pycaffe()  # fail now, not after the training
    images = write_simulated(scratch / "simulated", SOURCES_PER_CLASS)[::10]
    run = train(
        CHECK, list_sources(scratch / "simulated"), workshop=TrainingOptions(scratch, gpus=gpus)
    )
    learned = f"{run.scores.right} of {run.scores.size} unseen simulated sources right"
    if run.scores.right < MIN_ACCURACY * run.scores.size:
        raise RadiomorphError(f"Caffe ran, but did not learn: {learned}. Run its own tests.")
    gap = max(
        abs(probability - theirs.probabilities[net][label])
        for ours, theirs in zip(
            fuse(images, run.model), fuse(images, run.model, "caffe"), strict=True
        )
        for net, probabilities in ours.probabilities.items()
        for label, probability in probabilities.items()
    )
    if not gap <= PARITY:
        raise RadiomorphError(f"pycaffe and the default engine differ by {gap:.1e}. Rebuild Caffe.")
    return f"Caffe works: {learned}, and pycaffe matches the default engine to {gap:.1e}."
