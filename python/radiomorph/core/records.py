"""The one record of a galaxy on the sky. NaN is a value that could not be measured."""

from typing import NamedTuple

import numpy as np

from radiomorph.core.statuses import STATUSES


class Column(NamedTuple):
    unit: str | None
    digits: int  # decimals that are written


class Look(NamedTuple):
    """What is kept of a galaxy beside its row of a table."""

    embedding: bytes  # little-endian float16
    view: bytes  # a PNG of what the net saw
    sketch: str  # JSON: its outline and measured places, in thirds of a beam west and north


# Each measured place, and its two columns.
PLACES = {"place": ("ra", "dec")} | {
    name: (f"{name}_ra", f"{name}_dec")
    for name in ("core", "hot_spot1", "hot_spot2", "end1", "end2")
}
_POSITION, _RATIO, _ANGLE = Column("deg", 7), Column(None, 3), Column("deg", 1)
_FLUX, _BRIGHTNESS = Column("Jy", 9), Column("Jy/beam", 10)
COLUMNS = {
    "ra": _POSITION,
    "dec": _POSITION,
    "flux": _FLUX,
    "size": Column("arcsec", 1),
    "snr": Column(None, 1),
    "noise": _BRIGHTNESS,
    "beam": Column("arcsec", 2),
    "beams": Column(None, 1),
    "peak": _BRIGHTNESS,
    "flux_error": _FLUX,
    "size_error": Column("arcsec", 1),
    "position_angle": _ANGLE,
    "position_angle_error": _ANGLE,
    "fr_ratio": _RATIO,
    "bending_angle": _ANGLE,
    "bending_angle_error": _ANGLE,
    "arm_ratio": _RATIO,
    "core_fraction": _RATIO,
    **{name: _POSITION for pair in list(PLACES.values())[1:] for name in pair},
    "group_probability": _RATIO,
    "sidelobe_probability": _RATIO,
    "oddness": Column(None, 4),
}
# ``status`` is a place in STATUSES.
GALAXY = np.dtype([*((name, "f8") for name in COLUMNS), ("status", "i1")])


def no_galaxy(status: str, position: tuple[float, float] | None = None) -> np.ndarray:
    """One record that holds only the reason, and perhaps where was looked."""
    values = (position or (np.nan, np.nan)) + (np.nan,) * (len(COLUMNS) - 2)
    return np.array([(*values, STATUSES.index(status))], GALAXY)
