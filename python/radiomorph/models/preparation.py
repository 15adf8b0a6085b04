"""How a model's training images were made. It is stored in the model's manifest."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Preparation:
    """The settings that turn an image into what a net sees. docs/models.md defines each.

    floor: pixels under ``sigma`` times the noise are set to zero (the paper), or that level
        is subtracted from every pixel (RadioGalaxyDataset), or nothing is clipped.
    view: the net sees the galaxy ``scaled`` to fill ``size`` pixels, or a central ``crop`` of the
        ``field`` (the paper), or the whole image after a ``shrink`` (the published tool), or a
        ``fovea``.
    """

    floor: Literal["zero", "subtract", "none"] = "zero"
    sigma: float = 3.0
    view: Literal["crop", "shrink", "fovea", "scaled"] = "crop"
    scaling: Literal["peak"] = "peak"
    channels: Literal["linear"] = "linear"
    size: int = 150
    field: int = 300
    pixel_arcsec: float = 1.8  # FIRST
    beam_arcsec: float = 5.4
    # Since format 2. Format 1 had the fovea of these defaults, and no scaled view.
    fovea_stride: float = 1.2
    fovea_reach: float = 80.0
    min_beams: float = 8.0  # across a scaled view, so that a point looks like one
    margin: float = 1.1  # a scaled view's width, over the galaxy's

    @property
    def window(self) -> int:
        """The side of the field's centre, where the source must be."""
        return self.field // 2 if self.view == "fovea" else self.size


SINCE_FORMAT_2 = ("fovea_stride", "fovea_reach", "min_beams", "margin")
PUBLISHED = Preparation(view="shrink")
SCALED = Preparation(floor="subtract", view="scaled", size=48, field=48)
