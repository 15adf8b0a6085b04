"""More images for a net to learn from than the labelled ones. They are never scored."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from radiomorph.core.labels import BENT, BENT_I, BENT_II, CLASS_OF_KIND, COMPACT, FRI, FRII
from radiomorph.core.workers import run_jobs
from radiomorph.data.sample import Sample, joined
from radiomorph.data.simulator.lessons import degraded_cutout, simulated_cutout, simulated_first
from radiomorph.data.simulator.real import real_galaxy
from radiomorph.data.sources import Source
from radiomorph.galaxies.galaxy import central_galaxy
from radiomorph.galaxies.paper import prepare_field
from radiomorph.models.preparation import Preparation
from radiomorph.read.sky_image import SkyImage
from radiomorph.sky.beam import PIXELS_A_BEAM

SIMULATED = "simulated"
MAX_COMPACT_PIXELS = 2.5 * PIXELS_A_BEAM  # ours
BATCH = 2500  # ours: cutouts in one job
_KINDS = {FRI: [FRI], FRII: [FRII], BENT: [BENT_I, BENT_I, BENT_II], COMPACT: [COMPACT]}


def simulated_sample(
    count: int, labels: Sequence[str], preparation: Preparation, seed: int
) -> Sample:
    """Equally many of each of the labels that can be simulated."""
    drawable = [label for label in labels if label in _KINDS]
    jobs = [
        (min(BATCH, count - start), drawable, preparation, [seed, start])
        for start in range(0, count if drawable else 0, BATCH)
    ]
    done = dict(run_jobs(_simulate, jobs))
    return joined([done[number] for number in range(len(jobs))], preparation)


def degraded_sample(sample: Sample, copies: int, seed: int) -> Sample:
    """Fainter copies of each source. They keep its position, and so its side of any split."""
    random, images = np.random.default_rng(seed), []
    for source, beams in zip(sample.sources, sample.beams, strict=True) if copies else ():
        if galaxy := real_galaxy(source.image(), source.label):
            cutouts = (degraded_cutout(galaxy, beams, random) for _ in range(copies))
            images.append(_sample_of([(source, cutout) for cutout in cutouts], sample.preparation))
    return joined(images, sample.preparation)


def _simulate(job: tuple[int, list[str], Preparation, list[int]]) -> Sample:
    count, labels, preparation, seed = job
    random, parts = np.random.default_rng(seed), []
    for number in range(count):
        kind = str(random.choice(_KINDS[labels[number % len(labels)]]))
        source = Source(SIMULATED, CLASS_OF_KIND.get(kind, kind), bytes, None, f"surely {kind}")
        if preparation.view != "crop":
            parts.append(_sample_of([(source, simulated_cutout(kind, random))], preparation))
            continue
        on_first = replace(preparation, pixel_arcsec=Preparation().pixel_arcsec)
        field = prepare_field(simulated_first(kind, preparation.field, random), on_first)
        parts += [] if field is None else [Sample((source,), (field,), preparation, (np.nan,))]
    return joined(parts, preparation)


def _sample_of(images: Sequence[tuple[Source, SkyImage]], preparation: Preparation) -> Sample:
    found = [(s, galaxy) for s, image in images if (galaxy := central_galaxy(image, preparation))]
    # A point that was joined to a stranger would teach that doubles are compact.
    found = [
        (s, g) for s, g in found if s.label != COMPACT or g.measurement.size < MAX_COMPACT_PIXELS
    ]
    return Sample(
        tuple(source for source, _ in found),
        tuple(galaxy.field(preparation) for _, galaxy in found),
        preparation,
        tuple(galaxy.measurement.size / PIXELS_A_BEAM for _, galaxy in found),
    )
