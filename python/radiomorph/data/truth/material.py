"""All that the judges of association learn from, and random scenes made of it."""

import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np

from radiomorph.core.errors import RadiomorphError, blaming
from radiomorph.data.simulator.backgrounds import Background, background_of
from radiomorph.data.simulator.close_calls import (
    bare_lobes_scene,
    listed_at_its_peak,
    touching_point_scene,
)
from radiomorph.data.simulator.real import RealGalaxy, real_galaxy
from radiomorph.data.simulator.scenes import (
    cloud_scene,
    giant_scene,
    ordinary_scene,
    rich_scene,
    scene_on_background,
)
from radiomorph.data.simulator.truths import Scene
from radiomorph.data.sources import Source, list_sources, located
from radiomorph.data.split import NEIGHBOUR_ARCSEC, close_pairs, positions_of
from radiomorph.data.truth.emu import EmuField, emu_scene, read_emu
from radiomorph.data.truth.first import first_scenes
from radiomorph.data.truth.vlass import is_for_testing, read_epochs, vlass_scene
from radiomorph.data.truth.zoo import SIDE, ZooSource, part_of_zoo, read_zoo, zoo_scene
from radiomorph.read.coordinates import Position
from radiomorph.read.images import is_image_name, read_image
from radiomorph.sky.regrid import Patch, central_cut

EMU, ZOO, VLASS, FIRST, LOTSS = PARTS = (
    *("emu-train.npz", "zoo", "vlass", "first-raw", "lotss/unlabelled.zip"),
)
RESERVED_EVERY = 6  # ours: one in so many of EMU's and the Zoo's sources is kept for calibration
ZOO_FIELD_ARCSEC = 260.0  # from the middle of a field of 6′ to its corner


@dataclass(frozen=True)
class Material:
    real: Sequence[RealGalaxy] = ()
    emu: Sequence[EmuField] = ()
    zoo: Sequence[ZooSource] = ()
    vlass: Sequence[Scene] = ()
    first: Sequence[Scene] = ()
    backgrounds: dict[str, list[Background]] = field(default_factory=dict)  # by survey

    def counts(self) -> dict[str, int]:
        """How many there are of each kind."""
        kinds = {name: getattr(self, name) for name in ("real", "emu", "zoo", "vlass", "first")}
        kinds |= {f"{survey} backgrounds": own for survey, own in self.backgrounds.items()}
        return {name: len(items) for name, items in kinds.items()}

    def parted(self) -> tuple[Material, Material]:
        """With most of the labelled groups, to learn from; and with the rest, to calibrate on."""
        is_reserved = [int(each.position[0]) // 10 % RESERVED_EVERY == 0 for each in self.zoo]
        learning = replace(
            self,
            emu=[each for number, each in enumerate(self.emu) if number % RESERVED_EVERY],
            zoo=list(compress(self.zoo, np.logical_not(is_reserved))),
        )
        zoo = list(compress(self.zoo, is_reserved))
        return learning, replace(self, emu=self.emu[::RESERVED_EVERY], zoo=zoo)

    @cached_property
    def emu_in_parts(self) -> list[EmuField]:
        return [each for each in self.emu if each.has_several_islands]

    def draw(self, random: np.random.Generator, shares: Mapping[str, float]) -> tuple[str, Scene]:
        """A kind of scene, by the shares of those whose material is there; and one of that kind."""

        def one[Item](items: Sequence[Item]) -> Item:
            return items[int(random.integers(len(items)))]

        surveys = list(self.backgrounds.values())
        wide = [each for kept in surveys for each in kept if min(each.heights.shape) >= SIDE]
        makers: dict[str, Callable[[], Scene]] = {
            "ordinary": lambda: ordinary_scene(random, self.real),
            "rich": lambda: rich_scene(random, self.real),
            "giant": lambda: giant_scene(random, self.real),
            "cloud": lambda: cloud_scene(random, self.real),
        }
        if self.zoo:
            makers |= {
                "background": lambda: scene_on_background(random, self.real, one(one(surveys))),
                "zoo": lambda: zoo_scene(one(self.zoo), one(wide), random),
                "emu": lambda: emu_scene(one(self.emu), random),
                "emu in parts": lambda: emu_scene(one(self.emu_in_parts), random),
                "vlass": lambda: one(self.vlass),
                "first": lambda: one(self.first),
            }
        makers["bare lobes"] = lambda: bare_lobes_scene(random)
        makers["touching point"] = lambda: touching_point_scene(random)
        makers |= {
            f"{kind} at its peak": lambda make=makers[kind]: listed_at_its_peak(make())
            for kind in ("bare lobes", "zoo", "emu")
            if kind in makers
        }
        odds = np.array([shares.get(kind, 0) for kind in makers])
        kind = str(random.choice(list(makers), p=odds / odds.sum()))
        return kind, makers[kind]()


def read_material(
    sources: Sequence[Source], holdout: Sequence[Position], surveys: Path | None
) -> Material:
    """``surveys`` is a folder that holds the PARTS. Nothing near a test source is taken."""
    material = Material(paintable(sources, holdout)[0])
    if surveys is None:
        return material
    if missing := [part for part in PARTS if not (surveys / part).exists()]:
        raise RadiomorphError(f"{surveys}: lacks {', '.join(missing)}. Name the folder with them.")
    zoo = read_zoo(surveys / ZOO)
    kept_apart = [*holdout, *(each.position for each in zoo if part_of_zoo(each) != "training")]
    kept_apart += filter(_is_odd, positions_of(list(map(located, sources))))
    zoo = _far_from(zoo, [each.position for each in zoo], kept_apart, ZOO_FIELD_ARCSEC)
    cutouts = list_sources(surveys / FIRST / "labels.csv")
    cutouts = _far_from(cutouts, positions_of(cutouts), kept_apart, ZOO_FIELD_ARCSEC)
    first = list(first_scenes(cutouts, surveys / FIRST / "components.csv"))
    vlass = [vlass_scene(each) for each in read_epochs(surveys / VLASS) if not is_for_testing(each)]
    patches = {
        "FIRST": (scene.patch for scene in first),
        "VLASS": (scene.patch for scene in vlass),
        "LoTSS": _lotss_patches(surveys / LOTSS),
    }
    random = np.random.default_rng(0)
    backgrounds = {
        survey: [found for patch in own if (found := background_of(patch, random))]
        for survey, own in patches.items()
    }
    emu = read_emu(surveys / EMU)
    return replace(material, emu=emu, zoo=zoo, vlass=vlass, first=first, backgrounds=backgrounds)


def paintable(
    sources: Sequence[Source], holdout: Sequence[Position]
) -> tuple[list[RealGalaxy], list[RealGalaxy]]:
    """The real galaxies to fit on, and those to test on: in even and in odd degrees of RA."""
    sources = list(map(located, sources))
    kept = _far_from(sources, positions_of(sources), holdout, NEIGHBOUR_ARCSEC)
    halves: tuple[list[RealGalaxy], list[RealGalaxy]] = [], []
    for source, position in zip(kept, positions_of(kept), strict=True):
        if galaxy := real_galaxy(source.image(), source.label):
            halves[_is_odd(position)].append(galaxy)
    return halves


def _is_odd(position: Position) -> bool:
    return int(position[0]) % 2 == 1


def _far_from[Item](
    items: Sequence[Item], positions: Sequence[Position], others: Sequence[Position], arcsec: float
) -> list[Item]:
    near = {number for number, _, _ in close_pairs(positions, others, arcsec)}
    return [item for number, item in enumerate(items) if number not in near]


def _lotss_patches(path: Path) -> Iterator[Patch]:
    """Those in even degrees of RA."""
    with blaming(path):
        if not zipfile.is_zipfile(path):
            raise RadiomorphError("is not a zip file, or is cut short. Copy it again.")
        with zipfile.ZipFile(path) as archive:
            for name in filter(is_image_name, archive.namelist()):
                with archive.open(name) as stream:
                    image = read_image(stream, name)
                if image.position and not _is_odd(image.position):
                    yield central_cut(image, SIDE).read()
