"""The named ways to train a model."""

from dataclasses import dataclass, field, replace
from typing import Literal

from radiomorph.core.errors import RadiomorphError, check_seed
from radiomorph.core.labels import CLASSES, FOUR_CLASSES, KINDS
from radiomorph.data.augment import Jitter
from radiomorph.models.preparation import SCALED, Preparation

MAX_IMAGES_PER_CLASS = 5_000_000  # ours: over a hundred times the paper's


@dataclass(frozen=True)
class Recipe:
    """Everything that decides the weights, but for the sources. The defaults are the paper's."""

    name: str = "paper"
    net: str = "paper_net.prototxt"
    solver: str = "paper_solver.prototxt"
    batch: int = 100
    images_per_class: int = 32_000  # the paper trained on 25,488 to 36,000
    epochs: float = 30
    preparation: Preparation = field(default_factory=Preparation)
    jitter: Jitter = field(default_factory=Jitter)
    seed: int = 0
    # Ours, and off in the paper's recipe.
    three_class_epochs: float = 0  # first train one net on all classes; each pair starts from it
    infogain: bool = False  # weight that net's loss by the rarity of each class's sources
    scaled_fillers: bool = False  # start each layer at He et al.'s (2015) scale, with no bias
    dropout: float | None = None  # None keeps the prototxt's
    batch_norm: bool = False  # during training only
    rank: int | None = None  # train the wide layers factored, and store them in half precision
    warm_rate: float = 0.1  # share of the base rate, for a pair that starts from that net
    finish_on: str = ""  # a shipped list, whose sources and labels alone the pairs learn from
    # The paper's pairs; or an ensemble of one net on all sources and one on all but each fold. The
    # folds calibrate the model, and all the nets go into it.
    mode: Literal["pairs", "ensemble"] = "pairs"
    folds: int = 5  # of an ensemble
    labels: tuple[str, ...] = CLASSES
    separate_questions: bool = False  # give the five kinds, and learn only what each label states
    simulated: int = 0  # galaxies
    simulated_share: float = 0  # of the views
    degraded_copies: int = 0  # of each real source

    @property
    def outputs(self) -> tuple[str, ...]:
        return KINDS if self.separate_questions else self.labels

    @property
    def nets(self) -> int:
        """That are solved apart, each through all the stages."""
        return 1 + self.folds if self.mode == "ensemble" else 1

    def for_classes(self, labels: tuple[str, ...]) -> Recipe:
        """Simulations and the separate questions are only for the usual classes."""
        if set(labels) == set(self.labels):
            return self
        plain = replace(self, separate_questions=False, simulated=0, simulated_share=0)
        return replace(plain, labels=labels)

    def __post_init__(self) -> None:
        if not 1 <= self.images_per_class <= MAX_IMAGES_PER_CLASS:
            raise RadiomorphError(f"give 1 to {MAX_IMAGES_PER_CLASS:,} images for each class.")
        if not (0 <= self.epochs <= 1000 and self.epochs + self.three_class_epochs > 0):
            raise RadiomorphError("give a number of epochs above 0, and at most 1,000.")
        if not 2 <= self.folds <= 20:
            raise RadiomorphError(f"cannot make {self.folds} folds. Give 2 to 20.")
        check_seed(self.seed)


PAPER = Recipe()

QUICK = Recipe(
    name="quick",
    solver="adam_solver.prototxt",
    batch=40,
    images_per_class=12_000,
    three_class_epochs=1,
    epochs=0.1,
    jitter=Jitter(shift=3, zoom=0.1, dimming=0.3),
    scaled_fillers=True,
    dropout=0.1,
    rank=64,
)

BEST = replace(
    QUICK,
    name="best",
    solver="muon_solver.prototxt",
    batch=64,
    images_per_class=110_000,
    epochs=0.012,
    warm_rate=0.3,
    finish_on="data/paper-sample.csv",
    simulated=3_000,
    simulated_share=0.2,
    preparation=Preparation(floor="subtract"),
    jitter=Jitter(shift=4, zoom=0.2, dimming=0.7, shrunk=0.5, zeroed=0.2),
    batch_norm=True,
)

# Just enough to learn simulated sources, to prove that a build of Caffe works.
CHECK = replace(QUICK, name="check", images_per_class=1_200, epochs=0.2)

RESNET = Recipe(
    name="resnet",
    net="resnet.prototxt",
    solver="resnet_solver.prototxt",
    batch=96,
    images_per_class=125_000,
    epochs=1,
    preparation=SCALED,
    jitter=Jitter(shift=1.5, zoom=0.12, contrast=0.25, tilt=0.2, stretch=0.15),
    batch_norm=True,
    mode="ensemble",
    labels=FOUR_CLASSES,
    separate_questions=True,
    simulated=30_000,
    simulated_share=0.3,
    degraded_copies=3,
)

PRESETS = {recipe.name: recipe for recipe in (PAPER, QUICK, BEST, CHECK, RESNET)}


def preset(name: str) -> Recipe:
    if name.lower() not in PRESETS:
        raise RadiomorphError(f"there is no preset {name!r}. Use one of {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
