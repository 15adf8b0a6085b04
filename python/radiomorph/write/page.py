"""One self-contained page of a survey's galaxies, to sort and filter."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

import numpy as np
from astropy.table import Table

from radiomorph.core.errors import RadiomorphError
from radiomorph.surveys.mosaic import Cut, Mosaic
from radiomorph.write.thumbnails import as_png, stretched

MOST_OF_A_CLASS = 100  # ours: a page of some megabytes
LEAST_HALF, MOST_HALF = 24, 150  # pixels from a thumbnail's centre to its side


def gallery_page(galaxies: Table, mosaics: Sequence[Mosaic]) -> str:
    """Of a large class it shows an even spread, from the most to the least confident."""
    shown: list[int] = []
    labels = np.unique(galaxies["label"]).tolist()
    for label in labels:
        members = np.flatnonzero(galaxies["label"] == label)
        members = members[np.argsort(-galaxies["probability"][members], kind="stable")]
        places = np.unique(np.linspace(0, len(members) - 1, MOST_OF_A_CLASS).round().astype(int))
        shown += members[places].tolist()
    cards: list[str] = []
    for mosaic in {mosaic.name: mosaic for mosaic in mosaics}.values():
        if here := [row for row in shown if galaxies["mosaic"][row] == mosaic.name]:
            chosen = galaxies[here]
            halves = np.clip(
                0.8 * np.array(chosen["size"]) / mosaic.pixel_arcsec, LEAST_HALF, MOST_HALF
            )
            cuts = mosaic.cutouts(
                np.c_[np.array(chosen["ra"]), np.array(chosen["dec"])], halves.astype(int).tolist()
            )
            cards += map(_card, chosen, cuts)
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        {key: escape(value) for key, value in galaxies.meta.items()},
        shown=f"{len(cards):,} of {len(galaxies):,}",
        labels="".join(f"<option>{escape(label)}</option>" for label in labels),
        cards="\n".join(cards),
    )


def _card(galaxy: Table.Row, cut: Cut) -> str:
    try:
        pixels = cut.read()
    except RadiomorphError:  # a damaged part of the file, beside the galaxy
        pixels = np.zeros((2, 2))
    png = base64.b64encode(as_png(stretched(pixels))).decode()
    keys = ("galaxy", "label", "probability", "status", "size", "flux")
    data = " ".join(f'data-{key}="{escape(str(galaxy[key]))}"' for key in keys)
    return (
        f'<figure {data}><img alt="" src="data:image/png;base64,{png}"><figcaption>'
        f"<b>{escape(galaxy['label'])}</b> {galaxy['probability']:.2f} {escape(galaxy['status'])}"
        f"<br>no. {galaxy['galaxy']}, {galaxy['size']:.0f}″, {1000 * galaxy['flux']:.1f} mJy"
        f"<br>{galaxy['ra']:.4f} {galaxy['dec']:+.4f}</figcaption></figure>"
    )
