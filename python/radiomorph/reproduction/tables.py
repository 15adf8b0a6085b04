"""The report's tables, each beside the paper's figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from radiomorph.core.labels import BENT, FRI, FRII
from radiomorph.models.graph import steps
from radiomorph.predict.vote import Verdict
from radiomorph.read.tables import read_rows
from radiomorph.reproduction.experiments import CLIPPINGS, VALIDATION_LIST, Experiments
from radiomorph.scoring.evaluate import scores_of
from radiomorph.scoring.metrics import Scores, score
from radiomorph.training.recipes import PAPER
from radiomorph.training.stages import deploy_net

Table = list[list[str]]  # the first row is the header

# The paper's Tables 3 and 4: precision, recall and F1 in percent, and sources.
PAPER_CLASSES = {BENT: "95 / 79 / 87 (77)", FRI: "91 / 91 / 91 (53)", FRII: "75 / 91 / 83 (57)"}
PAPER_BY_SHARE = {"25%": "54 / 50 / 51", "50%": "66 / 65 / 65", "paper sample": "88 / 86 / 86"}
UNDER_60 = "under 60"


def layers() -> Table:
    rows = [["Layer", "Type", "Output", "Parameters"]]
    total = 0
    for step in steps(deploy_net(PAPER, 2)):
        count = sum(map(math.prod, step.blob_shapes))
        total += count
        if count or step.layer.type in ("LRN", "Pooling", "Softmax"):
            shape = "×".join(map(str, step.output_shape))
            rows.append([step.layer.name, step.layer.type, shape, f"{count:,}" if count else ""])
    return [*rows, ["Total", "", "", f"{total:,}"]]


def by_class(experiments: Experiments, shipped: Sequence[Verdict | None]) -> Table:
    validation = experiments.validation.sources
    columns = {
        "Paper, on the sources held here": score(
            [source.label for source in validation],
            [row["paperlabel"] for row in _paper_rows(experiments)],
        )
    }
    titles = {"paper sample": "Paper's sample", "whole set": "Whole set"}
    for name, title in (titles | {"paper solver": "Paper's sample and solver"}).items():
        if name in experiments.runs:
            columns[f"{title} ({experiments.sizes[name]})"] = experiments.runs[name].scores
    columns["Shipped model"] = scores_of(validation, shipped)
    summaries = [scores.summary() for scores in columns.values()]
    rows = [["Precision / recall / F1 (sources)", "Paper", *columns]]
    for label, printed in PAPER_CLASSES.items():
        figures = (summary["classes"][label] for summary in summaries)
        rows.append([label, printed, *(f"{_triple(f)} ({f['sources']})" for f in figures)])
    return [
        *rows,
        ["Weighted", PAPER_BY_SHARE["paper sample"], *map(_weighted, columns.values())],
        ["F1 (interval)", "86", *(_percent(summary["f1"]) for summary in summaries)],
        ["Right", "161 of 187", *(f"{s.right} of {s.size}" for s in columns.values())],
    ]


def by_sample_size(experiments: Experiments) -> Table:
    rows = [["Share", "Training sources", "Paper", "Precision / recall / F1", "F1 (interval)"]]
    for name, printed in PAPER_BY_SHARE.items():
        scores, share = experiments.runs[name].scores, name if "%" in name else "100%"
        f1 = _percent(scores.summary()["f1"])
        rows.append([share, str(experiments.sizes[name]), printed, _weighted(scores), f1])
    return rows


def by_source(experiments: Experiments, shipped: Sequence[Verdict | None]) -> Table:
    rows = [["Source", "Class", "Paper", "Reproduced", "Shipped model"]]
    reproduced = experiments.runs["paper sample"].answers
    for row, *ours in zip(_paper_rows(experiments), reproduced, shipped, strict=True):
        theirs = Verdict(row["paperlabel"], float(row["paperconfidence"]))
        rows.append([row["name"], row["label"], *map(answer_text, (theirs, *ours))])
    return rows


def one_net_or_three(experiments: Experiments) -> Table:
    claims = {
        "paper sample": ("Three binary nets, fused", "86"),
        "three-class": ("One three-class net", UNDER_60),
        "InfoGain": ("One three-class net, InfoGain loss", "poor"),
    }
    return _accuracies(experiments, "Classifier", claims)


def by_clipping(experiments: Experiments) -> Table:
    printed = {"3σ": "86", "none": "not given"}
    claims = {name: (name, printed.get(name, UNDER_60)) for name in CLIPPINGS}
    return _accuracies(experiments, "Clipping", claims)


def leakage(experiments: Experiments) -> Table:
    rows = [["Net", "New turns of training sources", "Validation sources", "Inflation (points)"]]
    for name, moments in experiments.moments.items():
        leaked, unseen = moments[-1].leaked, moments[-1].unseen
        inflation = f"{100 * (leaked.mean() - unseen.mean()):+.0f}"
        rows.append([name, _share(leaked), _share(unseen), inflation])
    return rows


def answer_text(answer: Verdict | None) -> str:
    return f"{answer.label} {answer.confidence:.2f}" if answer else "no source"


def _paper_rows(experiments: Experiments) -> list[Any]:
    by_line = {row.line: row.cells for row in read_rows(VALIDATION_LIST, ("ra", "dec"))}
    return [by_line[line] for line in experiments.validation_lines]


def _accuracies(experiments: Experiments, what: str, claims: dict[str, tuple[str, str]]) -> Table:
    rows = [[what, "Paper", "Accuracy", "Class-balanced", "Training / validation sources"]]
    for name, (title, printed) in claims.items():
        summary = experiments.runs[name].scores.summary()
        figures = (_percent(summary[key]) for key in ("accuracy", "balanced_accuracy"))
        rows.append([title, printed, *figures, f"{experiments.sizes[name]} / {summary['sources']}"])
    return rows


def _percent(figure: dict[str, Any]) -> str:
    low, high = figure["interval"]
    return f"{100 * figure['value']:.0f} ({100 * low:.0f}–{100 * high:.0f})"


def _share(right: np.ndarray) -> str:
    draws = np.random.default_rng(0).binomial(len(right), right.mean(), 10_000) / len(right)
    figure = {"value": right.mean(), "interval": np.percentile(draws, [2.5, 97.5])}
    return f"{_percent(figure)}, {len(right)} images"


def _triple(figures: dict[str, float]) -> str:
    return " / ".join(f"{100 * figures[name]:.0f}" for name in ("precision", "recall", "f1"))


def _weighted(scores: Scores) -> str:
    summary = scores.summary()
    return _triple({name: summary[name]["value"] for name in ("precision", "recall", "f1")})
