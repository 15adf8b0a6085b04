"""The named ways to train a model."""

from dataclasses import dataclass, field, replace

from radiomorph.core.errors import RadiomorphError
from radiomorph.core.labels import CLASSES, FOUR_CLASSES
from radiomorph.data.augment import Jitter
from radiomorph.galaxies.prepare import Preparation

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
    # With folds, there are no pairs. One net learns all labels from all sources, and one more from
    # all but each fold. The folds calibrate the model, and all the nets go into it.
    folds: int = 0
    labels: tuple[str, ...] = CLASSES

    def __post_init__(self) -> None:
        if not 1 <= self.images_per_class <= MAX_IMAGES_PER_CLASS:
            raise RadiomorphError(f"give 1 to {MAX_IMAGES_PER_CLASS:,} images for each class.")
        if not (0 <= self.epochs <= 1000 and self.epochs + self.three_class_epochs > 0):
            raise RadiomorphError("give a number of epochs above 0, and at most 1,000.")
        if self.folds and not 2 <= self.folds <= 20:
            raise RadiomorphError(f"cannot make {self.folds} folds. Give 2 to 20.")
        if not 0 <= self.seed < 2**31:
            raise RadiomorphError(f"give a seed from 0 to {2**31 - 1}.")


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
    epochs=0.03,
    preparation=Preparation(floor="subtract"),
    jitter=Jitter(shift=4, zoom=0.2, dimming=0.7, shrunk=0.35, zeroed=0.2),
    batch_norm=True,
)

# Just enough to learn simulated sources, to prove that a build of Caffe works.
CHECK = replace(QUICK, name="check", images_per_class=1_200, epochs=0.2)

RESNET = Recipe(
    name="resnet",
    net="resnet.prototxt",
    solver="resnet_solver.prototxt",
    batch=32,
    images_per_class=64_000,
    epochs=1,
    preparation=Preparation(floor="subtract", view="fovea", size=48),
    jitter=Jitter(
        shift=3, zoom=0.25, dimming=0.25, zeroed=0.05, contrast=0.25, noisy=0.3, astray=0.15
    ),
    batch_norm=True,
    folds=5,
    labels=FOUR_CLASSES,
)

PRESETS = {recipe.name: recipe for recipe in (PAPER, QUICK, BEST, CHECK, RESNET)}


def preset(name: str) -> Recipe:
    if name.lower() not in PRESETS:
        raise RadiomorphError(f"there is no preset {name!r}. Use one of {', '.join(PRESETS)}.")
    return PRESETS[name.lower()]
