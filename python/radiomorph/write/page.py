"""One self-contained page of a survey's galaxies, to sort and filter."""

import base64
from collections.abc import Sequence
from html import escape
from pathlib import Path
from string import Template

import numpy as np
from astropy.table import Table

from radiomorph.errors import RadiomorphError
from radiomorph.surveys.mosaic import Mosaic
from radiomorph.write.thumbnails import as_png, stretched

MOST_OF_A_CLASS = 150  # ours: a page of some megabytes
LEAST_MARGIN, MOST_MARGIN = 24, 150  # pixels from a thumbnail's centre to its side


def gallery_page(galaxies: Table, mosaics: Sequence[Mosaic]) -> str:
    """Of a large class it shows an even spread, from the most to the least confident."""
    by_name, cards = {mosaic.name: mosaic for mosaic in mosaics}, []
    labels = np.unique(galaxies["label"]).tolist()
    for label in labels:
        members = np.flatnonzero(galaxies["label"] == label)
        members = members[np.argsort(-galaxies["probability"][members], kind="stable")]
        places = np.unique(np.linspace(0, len(members) - 1, MOST_OF_A_CLASS).round().astype(int))
        cards += [_card(galaxies[row], by_name[galaxies["mosaic"][row]]) for row in members[places]]
    template = Template(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        {key: escape(value) for key, value in galaxies.meta.items()},
        shown=f"{len(cards):,} of {len(galaxies):,}",
        labels="".join(f"<option>{escape(label)}</option>" for label in labels),
        cards="\n".join(cards),
    )


def _card(galaxy: Table.Row, mosaic: Mosaic) -> str:
    margin = int(np.clip(0.8 * galaxy["size"] / mosaic.pixel_arcsec, LEAST_MARGIN, MOST_MARGIN))
    try:
        pixels = mosaic.cutout(galaxy["ra"], galaxy["dec"], margin)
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
