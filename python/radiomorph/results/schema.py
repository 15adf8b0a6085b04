"""Every column of a result, described once for all formats and for docs/columns.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Column, MaskedColumn, Table

from radiomorph.core.labels import FOUR_CLASSES, probability_column


@dataclass(frozen=True)
class Kind:
    """``precision`` is a format of Python's: ``.3f`` for decimals, or ``.3e`` for figures."""

    description: str
    ucd: str  # from the IVOA's UCD1+ vocabulary
    unit: str | None = None
    precision: str | None = None


def class_kind(label: str) -> Kind:
    return Kind(f"Probability of the class {label}", "stat.probability", None, ".6f")


def _position(name: str, what: str, suffix: str = "") -> dict[str, Kind]:
    return {
        f"{name}ra": Kind(f"ICRS right ascension of {what}", f"pos.eq.ra{suffix}", "deg", ".7f"),
        f"{name}dec": Kind(f"ICRS declination of {what}", f"pos.eq.dec{suffix}", "deg", ".7f"),
    }


def _with_error(name: str, kind: Kind) -> dict[str, Kind]:
    error = Kind(f"Standard error of {name}", f"stat.error;{kind.ucd}", kind.unit, kind.precision)
    return {name: kind, f"{name}_error": error}


IDENTITY = {
    "galaxy": Kind("The galaxy's number in this result, or 0 for none", "meta.id;meta.main"),
    "source": Kind("The cutout's path, or its place among the inputs", "meta.id;meta.file"),
    "same_as": Kind("An earlier cutout that holds the same galaxy", "meta.id.cross"),
    "error": Kind("Why the cutout cannot be read, and the remedy", "meta.note"),
    "mosaic": Kind("The image that the galaxy was measured in", "meta.id;obs.image"),
    "components": Kind("Number of the catalogue's rows in the galaxy", "meta.number"),
}
CLASS = {
    "label": Kind("The likeliest class", "src.morph.type"),
    "probability": Kind("Probability of the label", "stat.probability", None, ".6f"),
    **{probability_column(label): class_kind(label) for label in FOUR_CLASSES},
    "status": Kind("The worst doubt about the answer, or ok", "meta.code.qual"),
    "fr_type": Kind("Fanaroff-Riley type, I or II, of a resolved galaxy", "src.morph.type"),
    "p_type_ii": Kind("Probability of type II, if it is resolved", "stat.probability", None, ".6f"),
}
MEASUREMENTS = {
    **_position("", "the galaxy", ";meta.main"),
    **_with_error("flux", Kind("Integrated flux density", "phot.flux.density", "Jy", ".9f")),
    "peak": Kind("Peak brightness", "phot.flux.density;stat.max", "Jy/beam", ".10f"),
    "noise": Kind("Local rms noise at the peak", "stat.stdev;phot.flux.density", "Jy/beam", ".10f"),
    "snr": Kind("Peak over noise", "stat.snr", None, ".1f"),
    **_with_error(
        "size", Kind("End to end, less the beam's blur", "phys.angSize", "arcsec", ".1f")
    ),
    "beam": Kind(
        "FWHM of the round beam of the measurements", "pos.angResolution", "arcsec", ".2f"
    ),
    "beams": Kind("Size over beam", "phys.angSize;arith.ratio", None, ".1f"),
    **_with_error(
        "position_angle", Kind("Of the long axis, east of north", "pos.posAng", "deg", ".1f")
    ),
    **_with_error(
        "bending_angle", Kind("Between the arms; 0 is straight", "src.morph.param", "deg", ".1f")
    ),
    "fr_ratio": Kind(
        "Distance between the two sides' peaks over size", "src.morph.param", None, ".3f"
    ),
    "arm_ratio": Kind("The longer arm over the shorter", "src.morph.param", None, ".3f"),
    "core_fraction": Kind("The core's share of the flux", "src.morph.param", None, ".3f"),
    **_position("core_", "the core"),
    **_position("hot_spot1_", "the longer arm's hot spot"),
    **_position("hot_spot2_", "the shorter arm's hot spot"),
    **_position("end1_", "the longer arm's end"),
    **_position("end2_", "the shorter arm's end"),
    "group_probability": Kind(
        "Probability that under 15% is missing, and under 15% strangers",
        "stat.probability",
        None,
        ".3f",
    ),
    "sidelobe_probability": Kind(
        "Probability that every piece is a sidelobe or a stripe", "stat.probability", None, ".3f"
    ),
    "oddness": Kind("Share of the training sources that are less odd", "stat.rank", None, ".4f"),
}
HOST = {
    "host_offset": Kind("Distance from the galaxy to its host", "pos.angDistance", "arcsec", ".2f"),
    "host_probability": Kind("Probability that this is the host", "stat.probability", None, ".3f"),
    "redshift": Kind(
        "The best redshift of the galaxy's rows and host", "src.redshift", None, ".6f"
    ),
    "redshift_source": Kind("The column that gave the redshift", "meta.ref;src.redshift"),
    "size_kpc": Kind("Projected size, in the Planck18 cosmology", "phys.size", "kpc", ".1f"),
    "luminosity": Kind(
        "At the image's frequency, K-corrected for an index of -0.7",
        "phys.luminosity;em.radio",
        "W/Hz",
        ".4e",
    ),
}
REVIEW = {
    "reviewed_label": Kind("The class that a reviewer chose", "src.morph.type"),
    "comment": Kind("The reviewer's comment", "meta.note"),
    "similarity": Kind("Cosine between embeddings; 1 is the same", "stat.correlation", None, ".4f"),
}
SECTIONS = {
    "Identity": IDENTITY,
    "Class": CLASS,
    "Measurements": MEASUREMENTS,
    "Hosts and redshifts": HOST,
    "Review and likeness": REVIEW,
}
SCHEMA = {name: kind for section in SECTIONS.values() for name, kind in section.items()}
# The rows of a survey with no catalogue.
PIECE = _position("", "the piece's centroid", ";meta.main") | {"peak": SCHEMA["peak"]}


def column(name: str, values: Any, kind: Kind | None = None) -> Column:
    """Described, and rounded to its precision. A NaN is an empty cell."""
    kind = kind or SCHEMA[name]
    if kind.precision is None:
        return describe(Column(np.asanyarray(values), name, copy=False), kind)
    values = _rounded(np.asarray(values, float), kind.precision)
    return describe(MaskedColumn(values, name, np.isnan(values), np.nan, copy=False), kind)


def columns(named: dict[str, Any]) -> dict[str, Column]:
    return {name: column(name, values) for name, values in named.items()}


def describe(target: Column, kind: Kind) -> Column:
    """Modifies the column."""
    target.description, target.unit, target.format = kind.description, kind.unit, kind.precision
    target.meta = {"ucd": kind.ucd}
    return target


def is_icrs(target: Column) -> bool:
    """Whether it is one of our positions. The frame of a user's own is not known."""
    return (target.description or "").startswith("ICRS ")


def restore(table: Table, names: list[str]) -> None:
    """Describe some columns of a table that was read back, and mend what its format lost."""
    for name in (name for name in names if name in SCHEMA):
        kind, found = SCHEMA[name], table[name]
        if kind.precision and found.dtype.kind in "fiu":
            table[name] = column(name, np.ma.filled(found.astype(float), np.nan))
        elif kind.precision and not any(np.ma.filled(found, "").tolist()):  # CSV's empty column
            table[name] = column(name, np.full(len(table), np.nan))
        elif not kind.precision:
            describe(found, kind)


def _rounded(values: np.ndarray, precision: str) -> np.ndarray:
    if precision.endswith("f"):
        return values.round(int(precision[1:-1]))
    return np.array([float(format(value, precision)) for value in values.tolist()])
