"""Whether a model answers alike for a source's raw FITS and for its clipped PNG."""

from collections.abc import Sequence
from dataclasses import replace

from radiomorph.core.errors import RadiomorphError
from radiomorph.data.sources import Source, located
from radiomorph.data.split import SAME_SOURCE_ARCSEC, close_pairs, positions_of
from radiomorph.models.model import load_model
from radiomorph.models.preparation import PUBLISHED
from radiomorph.predict.vote import Verdict
from radiomorph.scoring.evaluate import scores_of, verdicts
from radiomorph.scoring.metrics import with_interval
from radiomorph.training.pipeline import Run


def compare_with_raw(runs: Sequence[Run], raw: Sequence[Source]) -> str:
    """Score each run's unseen sources again, from their raw cutouts, in both preparations."""
    raw_positions = positions_of(list(map(located, raw)))
    matched: list[Source] = []
    as_trained: list[Verdict | None] = []
    ours: list[Verdict | None] = []
    published: list[Verdict | None] = []
    for run in runs:
        pairs = close_pairs(positions_of(run.validation), raw_positions, SAME_SOURCE_ARCSEC)
        nearest = {i: raw[j] for i, j, _ in sorted(pairs, key=lambda pair: -pair[2])}
        model, cutouts = load_model(run.model), list(nearest.values())
        matched += [run.validation[i] for i in nearest]
        as_trained += [run.answers[i] for i in nearest]
        ours += verdicts(model, cutouts)
        if model.combine == "vote":  # no other net takes the published tool's view
            published += verdicts(replace(model, preparation=PUBLISHED), cutouts)
    if not matched:
        raise RadiomorphError("no raw cutout is of a source in the sample. Check their positions.")
    lines = [f"The {len(matched)} unseen sources that also have a raw cutout:"]
    for title, answers in (
        ("training images", as_trained),
        ("raw FITS", ours),
        ("raw FITS as the published tool prepares it", published),
    ):
        if not answers:
            continue
        summary = scores_of(matched, answers, runs[0].labels).summary()
        same = sum(_class_of(a) == _class_of(b) for a, b in zip(answers, as_trained, strict=True))
        lines.append(
            f"{title}: accuracy {with_interval(summary['accuracy'])}, "
            f"class-balanced {with_interval(summary['balanced_accuracy'])}"
            + ("" if answers is as_trained else f", same class for {same / len(matched):.1%}")
        )
    return "\n".join(lines)


def _class_of(answer: Verdict | None) -> str | None:
    return answer.label.removesuffix("?") if answer else None
