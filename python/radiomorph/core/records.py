"""The one record of a galaxy on the sky. NaN is a value that could not be measured."""

from typing import NamedTuple

import numpy as np

from radiomorph.core.statuses import STATUSES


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
# In the order of a result's columns. results/schema.py gives each one's unit.
MEASURED = (
    *("ra", "dec", "flux", "size", "snr", "noise", "beam", "beams", "peak"),
    *("flux_error", "size_error", "position_angle", "position_angle_error", "fr_ratio"),
    *("bending_angle", "bending_angle_error", "arm_ratio", "core_fraction"),
    *(name for pair in list(PLACES.values())[1:] for name in pair),
    *("group_probability", "sidelobe_probability", "oddness"),
)
# ``status`` is a place in STATUSES.
GALAXY = np.dtype([*((name, "f8") for name in MEASURED), ("status", "i1")])


def no_galaxy(status: str, position: tuple[float, float] | None = None) -> np.ndarray:
    """One record that holds only the reason, and perhaps where was looked."""
    values = (position or (np.nan, np.nan)) + (np.nan,) * (len(MEASURED) - 2)
    return np.array([(*values, STATUSES.index(status))], GALAXY)
