"""Figures of results: a gallery of classified images, a model's scores, and an assessment."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure

from radiomorph.core.labels import probability_column
from radiomorph.galaxies.paper import centre
from radiomorph.models.model import Model
from radiomorph.predict.predictor import Predictor
from radiomorph.results.guard import Guard
from radiomorph.results.page import measured_words
from radiomorph.results.seals import CREATOR, PNG_KEYWORD, UNSEALED
from radiomorph.results.thumbnails import stretched, unpacked
from radiomorph.scoring.assess import BINS, Assessment
from radiomorph.scoring.evaluate import Evaluation
from radiomorph.surveys.cutouts import Stated, sight

MAX_ROWS, MAX_MISTAKES, MISTAKE_SIDE = 24, 12, 150
OCCLUSION_STEPS = 8  # patches a side
_SEAL_KEYS = {"png": PNG_KEYWORD, "pdf": "Keywords", "svg": "Identifier"}
_TITLES = ("image", "what the net saw", "probabilities", "where it looked")


def plot_gallery(table: Table, stated: Stated, model: Model, path: Path, guard: Guard) -> None:
    """The first images that were classified. ``table`` is what ``classify`` gave for some files."""
    rows = table[table["label"] != ""][:MAX_ROWS]
    figure = Figure(figsize=(9, 0.4 + 2.2 * max(len(rows), 1)))
    figure.subplots_adjust(
        0.02, 0.2 / figure.get_figheight(), 0.98, 1 - 0.7 / figure.get_figheight(), 0.5, 0.4
    )
    with Predictor(model) as predict:
        for number, row in enumerate(rows):
            sighting, cutout = sight(stated.image(Path(name := row["source"])), model)
            view = sighting.view
            assert view is not None
            image, seen, bars, looked = (
                figure.add_subplot(len(rows), 4, 4 * number + n) for n in (1, 2, 3, 4)
            )
            image.imshow(unpacked(cutout.portrait, sighting.sketch)[..., ::-1])
            image.set_axis_off()
            image.text(0, -0.02, measured_words(row), va="top", size=7, transform=image.transAxes)
            _show(seen, stretched(view))
            values = [row[probability_column(label)] for label in model.labels]
            bars.barh(model.labels[::-1], values[::-1])
            bars.set_xlim(0, 1)
            _show(looked, stretched(view), "gray")
            heat = _occlusion(view, model.labels.index(row["label"]), predict)
            looked.imshow(np.ones_like(heat), "autumn", alpha=0.6 * heat, origin="lower")
            caption = (
                f"{Path(name).name[:48]}: {row['label']} {row['probability']:.2f} ({row['status']})"
            )
            image.set_title(_printable(caption), loc="left", fontsize=9, parse_math=False)
    for column, title in enumerate(_TITLES if len(rows) else ["nothing was classified"]):
        figure.text(0.11 + 0.262 * column, 1 - 0.25 / figure.get_figheight(), title, ha="center")
    _save(figure, path, guard)


def plot_evaluation(evaluation: Evaluation, path: Path, guard: Guard) -> None:
    """The confusion matrix, the reliability of the probabilities, and the worst mistakes."""
    figure = Figure(figsize=(11, 9), layout="constrained")
    top, bottom = np.ravel(np.array(figure.subfigures(2, 1)))
    confusion, reliability = top.subplots(1, 2)
    _confusion(confusion, evaluation.scores.confusion, evaluation.model.labels)
    share, confidence, accuracy = evaluation.reliability.bins()
    reliability.plot([0, 1], [0, 1], "k:")
    reliability.scatter(confidence, accuracy, 20 + 600 * share)
    reliability.set(xlabel="probability", ylabel="share right", title="Reliability", aspect=1)
    bottom.suptitle("The most confident mistakes")
    for place, (source, label, probability) in enumerate(evaluation.mistakes()[:MAX_MISTAKES]):
        axis = bottom.add_subplot(2, MAX_MISTAKES // 2, place + 1)
        _show(axis, stretched(centre(source.image().pixels, MISTAKE_SIDE)))
        caption = f"{Path(source.name).name[:22]}\n{source.label} as {label} {probability:.2f}"
        axis.set_title(_printable(caption), fontsize=8, parse_math=False)
    _save(figure, path, guard)


def plot_assessment(assessment: Assessment, path: Path, guard: Guard) -> None:
    """Completeness and purity of each class, by size and by brightness."""
    figure = Figure(figsize=(10, 7), layout="constrained")
    truths, labels = (np.array(assessment.painted[name]) for name in ("truth", "label"))
    titles = {"beams": "size in beams", "snr": "peak over noise"}
    for column, axes in zip(BINS, figure.subplots(2, 2, sharey=True).T, strict=True):
        names, bins = zip(*assessment.bins(column), strict=True)
        for axis, among, quantity in zip(axes, (truths, labels), ("complete", "pure"), strict=True):
            for label in dict.fromkeys(truths.tolist()):
                hits = [(truths == labels)[inside & (among == label)] for inside in bins]
                shares = np.array([hit.mean() if len(hit) > 2 else np.nan for hit in hits])
                errors = np.sqrt(shares * (1 - shares) / np.maximum(list(map(len, hits)), 1))
                axis.errorbar(
                    range(len(names)), shares, errors, marker="o", label=_printable(label)
                )
            axis.set_xticks(range(len(names)), names)
            axis.set(xlabel=titles[column], ylabel=quantity, ylim=(0, 1.03))
    figure.axes[0].legend(frameon=False)
    figure.suptitle(
        f"{len(truths):,} {'simulated' if assessment.is_simulated else 'real'} galaxies"
    )
    _save(figure, path, guard)


def _confusion(axis: Any, counts: np.ndarray, labels: Sequence[str]) -> None:
    axis.imshow(
        counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), "Blues", vmin=0, vmax=1.5
    )
    for (row, column), count in np.ndenumerate(counts):
        axis.text(column, row, count, ha="center", va="center")
    axis.set_xticks(range(len(labels) + 1), [*labels, "none"], parse_math=False)
    axis.set_yticks(range(len(labels)), labels, parse_math=False)
    axis.set(xlabel="answer", ylabel="true class", title="Confusion")


def _occlusion(view: np.ndarray, label: int, predict: Predictor) -> np.ndarray:
    """From 0 to 1: how far a class's probability falls when each part of the view is blanked."""
    edges = np.linspace(0, len(view), OCCLUSION_STEPS + 1).round().astype(int)
    views = np.repeat(view[None], OCCLUSION_STEPS**2, axis=0)
    for number, (row, column) in enumerate(np.ndindex(OCCLUSION_STEPS, OCCLUSION_STEPS)):
        views[number, edges[row] : edges[row + 1], edges[column] : edges[column + 1]] = 0
    changed, fall = (views != view).any(axis=(1, 2)), np.zeros(len(views))
    fall[changed] = (
        predict([view]).probabilities[0, label] - predict(views[changed]).probabilities[:, label]
    )
    heat = cv2.resize(fall.reshape(OCCLUSION_STEPS, -1).clip(0), view.shape)
    return (heat / max(heat.max(), 1e-6)).clip(0, 1)


def _show(axis: Any, pixels: np.ndarray, colours: str = "magma") -> None:
    axis.imshow(pixels, colours, origin="lower", vmin=0, vmax=255)
    axis.set_axis_off()


def _printable(text: str) -> str:
    return text.encode("latin-1", "replace").decode("latin-1")  # the font has no more for certain


def _save(figure: Figure, path: Path, guard: Guard) -> None:
    kind = path.suffix.lower()[1:]
    metadata = {"Creator": CREATOR, _SEAL_KEYS[kind]: UNSEALED}
    with guard.writing(path) as [draft]:
        figure.savefig(draft, format=kind, dpi=90, metadata=metadata)
