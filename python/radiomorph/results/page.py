"""One self-contained page with a sample of a result's galaxies, to sort and filter."""

import base64
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from string import Template
from typing import Any

import cv2
import numpy as np

from radiomorph.core.statuses import MEANINGS
from radiomorph.results.seals import UNSEALED

SPREAD, EXTREMES = 60, 20  # ours: of each class, for a page of some megabytes


def brightness(records: np.ndarray) -> np.ndarray:
    """The flux, or where that is not known the peak over the noise."""
    return np.where(np.isnan(records["flux"]), records["snr"], records["flux"])


def sampled(labels: np.ndarray, probabilities: np.ndarray, fluxes: np.ndarray) -> np.ndarray:
    """Of each class: the surest, the brightest, and an even spread down to the least sure."""
    shown = [np.empty(0, int)]
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        members = members[np.argsort(-probabilities[members], kind="stable")]
        spread = np.linspace(0, len(members) - 1, SPREAD).round().astype(int)
        brightest = np.argsort(-fluxes[members], kind="stable")[:EXTREMES]
        shown += [members[:EXTREMES], members[spread], members[brightest]]
    return np.unique(np.concatenate(shown))


def gallery_page(cards: Sequence[str], counts: Mapping[str, int], meta: Mapping[str, str]) -> str:
    """``counts`` is the number of galaxies of each class in the whole result."""
    total = sum(counts.values())
    scope = f"This page holds all {total:,} galaxies."
    if len(cards) < total:
        scope = (
            f"This page is a sample: {len(cards):,} of {total:,} galaxies. Of each class it holds "
            f"the {EXTREMES} surest, the {EXTREMES} brightest, and a spread of the rest."
        )
    options = (
        f'<option value="{escape(label)}">{escape(label)} ({count:,} in all)</option>'
        for label, count in counts.items()
    )
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        {key: escape(value) for key, value in meta.items()},
        scope=scope,
        mix=escape(f"the mix {meta['prior']}" if "prior" in meta else "equally common classes"),
        seal=UNSEALED,
        labels="".join(options),
        cards="\n".join(cards),
    )


def card(galaxy: Any, name: str, picture: np.ndarray) -> str:
    """``galaxy`` is its row of the table."""
    jpeg = base64.b64encode(cv2.imencode(".jpg", picture)[1].tobytes()).decode()
    keys = ("galaxy", "label", "probability", "status", "size", "flux", "oddness")
    data = " ".join(f'data-{key}="{escape(str(np.ma.filled(galaxy[key], 0)))}"' for key in keys)
    position = "" if galaxy["ra"] is np.ma.masked else f"{galaxy['ra']:.4f} {galaxy['dec']:+.4f}"
    return (
        f'<figure {data} tabindex="0"><img alt="" src="data:image/jpeg;base64,{jpeg}"><figcaption>'
        f"<b>{escape(galaxy['label'])}</b> {galaxy['probability']:.2f} "
        f'<abbr title="{escape(MEANINGS[galaxy["status"]])}">{galaxy["status"]}</abbr>'
        f"<br>no. {galaxy['galaxy']} {escape(name)}<br>{measured_words(galaxy)}"
        f"<br>{position}</figcaption></figure>"
    )


def measured_words(galaxy: Any) -> str:
    facts = (
        ("size", 1, "{:.0f}″"),
        ("flux", 1000, "{:.1f} mJy"),
        ("fr_ratio", 1, "FR ratio {:.2f}"),
        ("bending_angle", 1, "bent {:.0f}°"),
    )
    known = (form.format(galaxy[k] * by) for k, by, form in facts if galaxy[k] is not np.ma.masked)
    return ", ".join(known)
