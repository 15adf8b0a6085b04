"""One self-contained HTML page of the reproduced tables and figures."""

import base64
import hashlib
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path

from radiomorph.core.atomic import write_file
from radiomorph.data.sources import Source
from radiomorph.models.model import FUSED, load_model
from radiomorph.reproduction import figures, tables
from radiomorph.reproduction.experiments import SCHEDULES, Experiments, run_experiments
from radiomorph.scoring.evaluate import verdicts
from radiomorph.training.pipeline import schedule_of
from radiomorph.training.progress import image_passes
from radiomorph.training.recipes import PAPER
from radiomorph.training.run import TrainingOptions

Part = str | bytes | tables.Table  # a paragraph, a PNG or a table

TITLE = "Aniyan & Thorat (2017), reproduced with radiomorph"
_STYLE = (
    "body{font:15px/1.5 sans-serif;max-width:68em;margin:2em auto;padding:0 1em}img{max-width:100%}"
    "table{border-collapse:collapse}td,th{padding:.2em .8em;border-bottom:1px solid #ccc;"
    "text-align:left}"
)
_PNG_NOTE = (
    "The images are RadioGalaxyDataset's PNGs, which are clipped otherwise than the paper's: "
    "their floor is subtracted, not zeroed."
)


def reproduce(
    sources: Sequence[Source], raw: Sequence[Source], schedule: str, workshop: TrainingOptions
) -> Path:
    """Train what is not yet trained, and write a report that is named for its runs."""
    experiments = run_experiments(sources, raw, SCHEDULES[schedule], workshop)
    body = "".join(
        f"<h2>{escape(title)}</h2>\n" + "".join(map(_html, parts))
        for title, parts in _sections(experiments)
    )
    names = " ".join(run.folder.name for run in experiments.runs.values())
    path = (
        workshop.work
        / f"reproduction-{schedule}-{hashlib.sha256(names.encode()).hexdigest()[:8]}.html"
    )
    write_file(
        path,
        f'<!doctype html>\n<meta charset="utf-8">\n<title>{escape(TITLE)}</title>\n'
        f"<style>{_STYLE}</style>\n<h1>{escape(TITLE)}</h1>\n{body}",
    )
    return path


def _sections(experiments: Experiments) -> Iterator[tuple[str, list[Part]]]:
    recipe, paper_solver = experiments.schedule.comparisons, experiments.schedule.paper
    schedule = "The paper's full schedule."
    if recipe != PAPER:
        schedule = (
            f"Shortened schedule: {image_passes(recipe):,} image passes for three nets, against "
            f"the paper's {image_passes(PAPER):,}, with Adam standing in for its solver."
        )
    size = len(experiments.validation.sources)
    from_pngs = (
        f"{schedule} Trained on {experiments.sizes['paper sample']} sources of the paper's sample "
        f"unless stated, and scored on {size} of its validation sources. {_PNG_NOTE}"
    )
    shipped = verdicts(load_model(FUSED), experiments.validation.sources)
    own_solver = [f"Paper's solver: {schedule_of(paper_solver)}."] if paper_solver else []
    yield (
        "Reading this report",
        [
            "Figures are percentages, and ranges are 95% bootstrap intervals over test images. "
            "They leave out the scatter between seeds. An answer with a ? counts as its class, and "
            "Strange as wrong. Images: FIRST (Becker, White & Helfand 1995), non-commercial use."
        ],
    )
    yield (
        "Table 2: the net",
        ["Computed from the prototxt. The paper misprints conv3.", tables.layers()],
    )
    yield "Table 3: the fused vote", [from_pngs, *own_solver, tables.by_class(experiments, shipped)]
    yield "Table 4: fewer sources", [from_pngs, tables.by_sample_size(experiments)]
    yield "One net or three", [from_pngs, tables.one_net_or_three(experiments)]
    yield "Splitting after augmenting", [from_pngs, tables.leakage(experiments)]
    yield (
        "Figure 5: learning curves",
        [from_pngs, *own_solver, figures.learning_curves(experiments)],
    )
    yield (
        "Figure 6: conv1 as FRI against FRII learns",
        [from_pngs, figures.first_layer(experiments)],
    )
    mistakes = figures.bent_taken_for_frii(experiments) or "There are none."
    yield "Figure 8: bent sources taken for FRII", [from_pngs, mistakes]
    yield "Figure 9: sample predictions", [from_pngs, figures.sample_predictions(experiments)]
    if "3σ" in experiments.runs:
        from_raw = f"{schedule} Raw FIRST cutouts, with the floor zeroed as in the paper."
        yield "The clipping level", [from_raw, tables.by_clipping(experiments)]
        yield "Figure 4: preprocessing", [figures.preprocessing(experiments)]
        yield (
            "Figure 10: clipped or not",
            [from_raw, *figures.with_and_without_clipping(experiments)],
        )
    else:
        yield "The clipping level, and Figures 4 and 10", ["Left out: give raw cutouts as RAW."]
    yield "Table 5: source by source", [from_pngs, tables.by_source(experiments, shipped)]


def _html(part: Part) -> str:
    if isinstance(part, str):
        return f"<p>{escape(part)}</p>\n"
    if isinstance(part, bytes):
        return f'<img alt="figure" src="data:image/png;base64,{base64.b64encode(part).decode()}">\n'
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(part, ["th"] + ["td"] * len(part), strict=False)
    )
    return "<table>\n" + "".join(f"<tr>{row}</tr>\n" for row in rows) + "</table>\n"
