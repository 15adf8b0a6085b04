"""Fitting the judges of association on simulated scenes, some painted with real galaxies."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from radiomorph.core.errors import needing_extra
from radiomorph.core.progress import Log
from radiomorph.data.simulator.real import RealGalaxy, real_galaxy
from radiomorph.data.simulator.scenes import draw_scene
from radiomorph.data.sources import Source, located
from radiomorph.data.split import NEIGHBOUR_ARCSEC, close_pairs, positions_of
from radiomorph.galaxies.association import grow
from radiomorph.galaxies.evidence import Links, find_links, piece_evidence
from radiomorph.models.judges import Judge, Judges
from radiomorph.read.coordinates import Position
from radiomorph.sky.islands import Pieces, find_pieces, pixels_at

# All ours.
SCENES, HIDDEN_UNITS, STEPS, BATCH = 14_000, (64, 32), 12_000, 1024
EASY_CHANCE, EASY_SHARE = 0.003, 0.1  # strangers that are this plain are sampled, and weighed up

Examples = tuple[np.ndarray, np.ndarray, np.ndarray]  # evidence, truths and weights


@dataclass(frozen=True)
class _Lesson:
    """A scene without its images."""

    pieces: Pieces
    links: Links
    hosts: np.ndarray
    evidence: np.ndarray
    owners: np.ndarray  # each piece's true source, or −1


def paintable(
    sources: Sequence[Source], holdout: Sequence[Position]
) -> tuple[list[RealGalaxy], list[RealGalaxy]]:
    """The real galaxies to fit on, and those to test on: in even and in odd degrees of RA."""
    positions = positions_of(list(map(located, sources)))
    held = {number for number, _, _ in close_pairs(positions, holdout, NEIGHBOUR_ARCSEC)}
    halves: tuple[list[RealGalaxy], list[RealGalaxy]] = [], []
    for number, (source, (ra, _)) in enumerate(zip(sources, positions, strict=True)):
        if number not in held and (galaxy := real_galaxy(source.image(), source.label)):
            halves[int(ra) % 2].append(galaxy)
    return halves


def fit_judges(real: Sequence[RealGalaxy], log: Log, scenes: int = SCENES, seed: int = 0) -> Judges:
    """The judge first follows the true groups as they grow, and then also its own mistakes."""
    with needing_extra("torch"):
        import torch  # noqa: F401
    random = np.random.default_rng(seed)
    log(f"Drawing {scenes:,} scenes")
    lessons = [lesson for _ in range(scenes) if (lesson := _lesson(random, real))]
    steps = max(STEPS * scenes // SCENES, 200)
    is_spurious = np.concatenate([lesson.owners < 0 for lesson in lessons])
    evidence = np.concatenate([lesson.evidence for lesson in lessons])
    spurious = _fit([(evidence, is_spurious, np.ones(len(evidence)))], (24,), steps // 3, seed)
    judge = None
    for share in (0.25, 0.5, 1):
        log(f"Fitting on {share:.0%} of them")
        chosen = lessons[: round(share * len(lessons))]
        examples = [
            part for lesson in chosen for part in _examples(lesson, spurious, judge, random)
        ]
        judge = _fit(examples, HIDDEN_UNITS, round(share * steps), seed)
    assert judge
    return Judges(judge, spurious)


def _lesson(random: np.random.Generator, real: Sequence[RealGalaxy]) -> _Lesson | None:
    scene = draw_scene(random, real)
    pieces = find_pieces(scene.patch, np.c_[scene.hosts.real, scene.hosts.imag])
    if not len(pieces):
        return None
    links, evidence = find_links(scene.patch, pieces), piece_evidence(scene.patch, pieces)
    owners, nothing = pixels_at(scene.field.owners, pieces.summits), np.empty((0, 0))
    bare = replace(pieces, numbers=nothing, glow=nothing)
    return _Lesson(bare, links, scene.hosts, evidence, owners)


def _examples(
    lesson: _Lesson, spurious: Judge, judge: Judge | None, random: np.random.Generator
) -> list[Examples]:
    examples = []

    def verdicts(evidence: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        pairs = lesson.links.pairs[chosen]
        first, second = lesson.owners[pairs].T
        truths = (first == second) & (first >= 0)
        if judge:
            chances = judge(evidence)
            is_easy = ~truths & (chances < EASY_CHANCE)
        else:  # join the true pairs, the nearest first
            distances = np.abs(np.subtract(*lesson.pieces.centres[pairs].T))
            chances, is_easy = truths * (0.6 + 0.3 / (1 + distances)), np.zeros_like(truths)
        kept = ~is_easy | (random.random(len(truths)) < EASY_SHARE)
        weights = np.where(is_easy, 1 / EASY_SHARE, 1)
        examples.append((evidence[kept].astype(np.float32), truths[kept], weights[kept]))
        return chances

    grow(lesson.pieces, lesson.links, lesson.hosts, spurious(lesson.evidence), verdicts)
    return examples


def _fit(examples: Sequence[Examples], hidden: Sequence[int], steps: int, seed: int) -> Judge:
    import torch
    from torch import nn

    evidence, truths, weights = (
        torch.tensor(np.concatenate(part), dtype=torch.float32)
        for part in zip(*examples, strict=True)
    )
    torch.manual_seed(seed)
    mean, deviation = evidence.mean(0), evidence.std(0) + 1e-6
    widths = [evidence.shape[1], *hidden, 1]
    layers = list(map(nn.Linear, widths[:-1], widths[1:], strict=True))
    net = nn.Sequential(*[part for layer in layers for part in (layer, nn.ReLU())][:-1])
    optimiser = torch.optim.AdamW(net.parameters(), weight_decay=0.02)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(steps):
        rows = torch.randint(len(truths), (BATCH,))
        logits = net((evidence[rows] - mean) / deviation)[:, 0]
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(
            logits, truths[rows], weights[rows]
        ).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():  # the standardising goes into the first layer
        layers[0].weight /= deviation
        layers[0].bias.sub_(layers[0].weight @ mean)
    return Judge(tuple((n.weight.detach().numpy().T, n.bias.detach().numpy()) for n in layers))
