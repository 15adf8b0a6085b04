"""The EMU team's outlines of galaxies, from RadioGalaxyNET (Gupta et al. 2024)."""

import math
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import cv2
import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.data.simulator.fields import beam_noise
from radiomorph.data.simulator.truths import STRANGER, UNKNOWN, Marks, Scene, patch_of
from radiomorph.sky.beam import PIXELS_A_BEAM, beam_area
from radiomorph.sky.clipping import FLOOR_SIGMA
from radiomorph.sky.islands import PEAK_SIGMA, pixels_at, shared_out
from radiomorph.sky.regrid import Patch

BEAM_PIXELS = 7.0  # 14″, in pixels of 2″
# All ours.
ZOOMS, WINGS = (0.85, 1.15), (2.0, 4.5)  # the second is in pixels, to fall by a factor e
DIMMED_SHARE, DIMMINGS = 0.4, (0.25, 1.0)  # dimming breaks one island into several
POWER_SCATTER, STRETCH_SCATTER, HOSTED_SHARE = 0.1, 0.06, 0.2
RESOLVED_AREA = 2.0  # over that of a point with the same peak
# The outlines follow the islands, sidelobes and all. So near a peak of this height, within this
# many pixels, nothing is known of what is under this share of it.
CASTING_SIGMA, SIDELOBE_REACH, SIDELOBE_SHARE = 150, 50, 0.025


@dataclass(frozen=True)
class EmuField:
    """The pixels over 3σ of a square field, with one outlined galaxy at its centre."""

    side: int
    places: np.ndarray  # in the flattened image
    heights: np.ndarray  # in σ
    is_member: np.ndarray
    islands: np.ndarray  # numbered from 1

    def image(self, values: np.ndarray) -> np.ndarray:
        """From a value for each place. It is 0 elsewhere."""
        image = np.zeros((self.side, self.side), np.float32)
        image.ravel()[self.places] = values
        return image

    @property
    def has_several_islands(self) -> bool:
        return len(np.unique(self.islands[self.is_member])) > 1


def read_emu(path: Path) -> list[EmuField]:
    with blaming(path):
        try:
            with np.load(path) as stored:
                sigmas, masks = stored["sigmas"], stored["masks"]
        except (ValueError, KeyError, EOFError, BadZipFile) as error:
            raise RadiomorphError("lacks the arrays sigmas and masks. Copy it again.") from error
    fields = []
    for heights, mask in zip(sigmas, masks, strict=True):
        places = np.flatnonzero(heights).astype(np.int32)
        islands = cv2.connectedComponents((heights > 0).view(np.uint8))[1].astype(np.int16)
        lit = (image.ravel()[places] for image in (heights, mask, islands))
        fields.append(EmuField(len(mask), places, *lit))
    return fields


def emu_scene(field: EmuField, random: np.random.Generator) -> Scene:
    """With fresh noise under 3σ, on the common grid, stretched a little, and perhaps dimmed.

    Each island's brightness is only an estimate, so it is varied: h becomes 3σ × (h / 3σ)^power.
    """
    powers = random.lognormal(0, POWER_SCATTER, field.islands.max() + 1)[field.islands]
    pixels = _with_noise(field.image(FLOOR_SIGMA * (field.heights / FLOOR_SIGMA) ** powers), random)
    if random.random() < DIMMED_SHARE:
        dimming = random.uniform(*DIMMINGS)
        noise = beam_noise(pixels.shape, random, BEAM_PIXELS)
        pixels = dimming * pixels + math.sqrt(1 - dimming**2) * noise
    zooms = random.uniform(*ZOOMS) * random.lognormal(0, STRETCH_SCATTER, 2)
    width, height = np.round(field.side * zooms * PIXELS_A_BEAM / BEAM_PIXELS).astype(int).tolist()
    patch = patch_of(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_CUBIC))
    owners = cv2.resize(_owners(field), (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    hosts = [complex(width - 1, height - 1) / 2] if random.random() < HOSTED_SHARE else []
    marks = _components(patch, owners)
    return Scene(patch, np.array(hosts, complex), owners, marks)


def _components(patch: Patch, owners: np.ndarray) -> Marks:
    """Each peak over 5σ, which counts by the area over 3σ that is nearest to it on its island."""
    heights = patch.pixels / patch.noise
    is_top = heights == cv2.dilate(heights, np.ones((3, 3), np.uint8))
    y, x = np.nonzero(is_top & (heights > PEAK_SIGMA) & (owners != UNKNOWN))
    areas, _ = areas_of_components(heights > FLOOR_SIGMA, np.c_[x, y])
    return Marks(x + 1j * y, owners[y, x].astype(int), areas)


def areas_of_components(is_lit: np.ndarray, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each (x, y): how many lit pixels of its island it is nearest to; and that island."""
    labels = cv2.connectedComponents(is_lit.view(np.uint8))[1] - 1
    islands = pixels_at(labels, places @ [1, 1j])
    _, nearest = shared_out(labels, places, islands)
    return np.bincount(nearest, minlength=len(places)) + 1e-9, islands


def _with_noise(heights: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Each island gets wings that fall from 3σ, and that give way to noise as they fall."""
    distances = cv2.distanceTransform((heights == 0).view(np.uint8), cv2.DIST_L2, 5)
    wings = np.exp(-((distances / random.uniform(*WINGS)) ** 1.3))
    noise = beam_noise(heights.shape, random, BEAM_PIXELS * random.uniform(0.8, 1))
    under = np.minimum(FLOOR_SIGMA * wings + (1 - wings) * noise, FLOOR_SIGMA)
    return np.where(heights > 0, heights, under)


def _owners(field: EmuField) -> np.ndarray:
    """The outlined galaxy is 0, and each other island with a 5σ peak is a stranger.

    Two resolved ones may be a double that the team passed over, so they share a number.
    """
    heights, islands = field.image(field.heights), field.image(field.islands).astype(int)
    count = islands.max() + 1
    of_islands = np.full(count, UNKNOWN, np.int32)
    real = np.unique(islands[heights >= PEAK_SIGMA])
    of_islands[real] = STRANGER - real
    peaks = np.zeros(count, np.float32)
    np.maximum.at(peaks, islands.ravel()[field.places], field.heights)
    point_areas = np.log(np.maximum(peaks / FLOOR_SIGMA, 1.5)) * beam_area(BEAM_PIXELS)
    is_resolved = np.bincount(islands.ravel()) > RESOLVED_AREA * point_areas
    of_islands[real[is_resolved[real]]] = STRANGER
    owners = of_islands[islands]
    owners.ravel()[field.places[field.is_member]] = 0
    if heights.max() > CASTING_SIGMA:
        nearby = cv2.dilate(heights, np.ones((2 * SIDELOBE_REACH + 1,) * 2, np.uint8))
        owners[(nearby > CASTING_SIGMA) & (heights < SIDELOBE_SHARE * nearby)] = UNKNOWN
    return owners
