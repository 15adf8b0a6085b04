"""The report's figures, as PNG bytes."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from radiomorph.core.labels import BENT, CLASSES, FRII
from radiomorph.data.augment import Jitter, draw_views, render
from radiomorph.galaxies.paper import centre, prepare, prepare_field
from radiomorph.models.caffe.log import readings
from radiomorph.models.model import load_model
from radiomorph.reproduction.experiments import CLIPPINGS, Experiments
from radiomorph.reproduction.tables import answer_text
from radiomorph.scoring.evaluate import scores_of, verdicts
from radiomorph.training.solve import LOG

Panel = tuple[str, np.ndarray]
MAX_PANELS = 12


def preprocessing(experiments: Experiments) -> bytes:
    """Figure 4."""
    preparation = CLIPPINGS["3σ"]
    source = experiments.runs["3σ"].validation[0]
    image = source.image()
    field = prepare_field(image, preparation)
    assert field is not None  # the run kept only images that hold a source
    views = draw_views(np.array([source.label]), 3, Jitter(), preparation.size, len(field), 0, 0.1)
    panels = [("raw", _visible(image.pixels)), ("clipped at 3σ", field)]
    panels.append(("cropped", centre(field, preparation.size)))
    return _gallery(panels + [("turned", render(field, v, preparation)) for v in views])


def learning_curves(experiments: Experiments) -> bytes:
    """Figure 5, with the paper's kind of test beside a fair one."""
    figure = Figure(figsize=(11, 5.5), layout="constrained")
    axes = figure.subplots(2, len(experiments.moments), sharey="row", sharex=True)
    losses = {"paper sample": "training loss", "paper solver": "the same with the paper's solver"}
    for (name, moments), top, bottom in zip(experiments.moments.items(), *axes, strict=True):
        for run_name in filter(experiments.runs.__contains__, losses):
            lines = (experiments.runs[run_name].folder / name / LOG).read_text().splitlines()
            curve = {r.iteration: r.value for r in readings(lines) if r.name == "loss"}
            colour = "C3" if run_name == "paper solver" else "k"
            top.plot(*zip(*sorted(curve.items()), strict=True), colour, label=losses[run_name])
        iterations = [moment.iteration for moment in moments]
        leaked, unseen = np.array([(m.leaked.mean(), m.unseen.mean()) for m in moments]).T
        bottom.plot(iterations, leaked, "o--", label="new turns of training sources")
        bottom.plot(iterations, unseen, "o-", label="validation sources")
        top.set_title(name)
        bottom.set_xlabel("iteration")
    for axis, quantity in zip(axes[:, 0], ("loss", "accuracy"), strict=True):
        axis.set_ylabel(quantity)
        axis.legend(frameon=False)
    return _png(figure)


def first_layer(experiments: Experiments) -> bytes:
    """Figure 6: the six channels of conv1 that end most active, at up to four snapshots."""
    moments = experiments.moments["fr1vsfr2"]
    channels = np.argsort(-moments[-1].conv1.std(axis=(1, 2)))[:6]
    chosen = np.unique(np.linspace(0, len(moments) - 1, 4).round().astype(int))
    return _gallery(
        [
            (f"iteration {moments[n].iteration}, channel {channel}", moments[n].conv1[channel])
            for n in chosen
            for channel in channels
        ]
    )


def bent_taken_for_frii(experiments: Experiments) -> bytes | None:
    """Figure 8, or None if no bent source was taken for an FRII."""
    answers = experiments.runs["paper sample"].answers
    mistakes = [
        number
        for number, answer in enumerate(answers)
        if experiments.validation.labels[number] == BENT
        and answer
        and answer.label.removesuffix("?") == FRII
    ]
    return _predictions(experiments, mistakes[:MAX_PANELS]) if mistakes else None


def sample_predictions(experiments: Experiments) -> bytes:
    """Figure 9: the first four sources of each class, right or wrong."""
    labels = experiments.validation.labels
    return _predictions(experiments, [n for c in CLASSES for n in np.flatnonzero(labels == c)[:4]])


def with_and_without_clipping(experiments: Experiments) -> tuple[bytes, str]:
    """Figure 10, for the first source that only clipping gets right; and how often that matters."""
    run = experiments.runs["3σ"]
    unclipped = verdicts(
        replace(load_model(run.model), preparation=CLIPPINGS["none"]), run.validation
    )
    pairs = list(zip(run.answers, unclipped, strict=True))
    said = [[answer and answer.label.strip("?") for answer in pair] for pair in pairs]
    changed = (n for n, (a, b) in enumerate(said) if b and a == run.validation[n].label != b)
    number = next(changed, 0)
    source, panels = run.validation[number], []
    for clipping, answer in zip(("3σ", "none"), pairs[number], strict=True):
        pixels = prepare(source.image(), CLIPPINGS[clipping])
        assert pixels is not None
        panels.append((f"{source.label}, clipping: {clipping}\n{answer_text(answer)}", pixels))
    right = scores_of(run.validation, unclipped).right
    return _gallery(panels), (
        f"The nets trained at 3σ get {run.scores.right} of {run.scores.size} raw cutouts right "
        f"when they are clipped, and {right} when they are not."
    )


def _predictions(experiments: Experiments, numbers: Sequence[int]) -> bytes:
    sample, answers = experiments.validation, experiments.runs["paper sample"].answers
    panels = []
    for n in numbers:
        ra, dec = sample.sources[n].position or (np.nan, np.nan)
        title = f"{ra:.3f} {dec:+.3f}: {sample.labels[n]}\n{answer_text(answers[n])}"
        panels.append((title, centre(sample.fields[n], sample.preparation.size)))
    return _gallery(panels)


def _visible(raw: np.ndarray) -> np.ndarray:
    return np.nan_to_num(raw - np.nanmin(raw))


def _gallery(panels: Sequence[Panel]) -> bytes:
    """Six to a row, on a square-root scale so that faint emission shows."""
    columns, rows = min(len(panels), 6), -(-len(panels) // 6)
    figure = Figure(figsize=(1.9 * columns, 2.2 * rows), layout="constrained")
    for place, (title, pixels) in enumerate(panels, start=1):
        axis = figure.add_subplot(rows, columns, place)
        axis.imshow(np.sqrt(pixels.astype(float)), origin="lower", cmap="magma")
        axis.set_title(title, fontsize=8)
        axis.set_axis_off()
    return _png(figure)


def _png(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="png", dpi=90)
    return content.getvalue()
