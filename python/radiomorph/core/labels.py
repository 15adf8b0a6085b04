"""The classes, and the ways in which catalogues spell them."""

import re
from collections.abc import Sequence

# The published tool's spellings, in sorted order as DIGITS numbered them.
BENT, FRI, FRII = CLASSES = ("Bent-tail", "FRI", "FRII")
COMPACT = "Compact"
FOUR_CLASSES = (FRI, FRII, BENT, COMPACT)

# The answers to three questions: resolved or not, type I or II, bent or not. A net that gives
# these gives each class as a sum of them.
BENT_I, BENT_II = "Bent FRI", "Bent FRII"
KINDS = (FRI, FRII, BENT_I, BENT_II, COMPACT)
CLASS_OF_KIND = {BENT_I: BENT, BENT_II: BENT}
TYPE_I, TYPE_II = (FRI, BENT_I), (FRII, BENT_II)

# The published tool's file names, each with its labels in output order.
PAIRS = {"fr1vsfr2": (FRI, FRII), "fr1vsbent": (BENT, FRI), "fr2vsbent": (BENT, FRII)}

_SPELLINGS = {
    "fri": FRI,
    "fr1": FRI,
    "frii": FRII,
    "fr2": FRII,
    "bent": BENT,
    "benttail": BENT,
    "benttailed": BENT,
    "bt": BENT,
    "compact": COMPACT,
}


def class_named(spelling: str) -> str | None:
    """The class meant by ``FR-II``, ``fr2``, ``BT`` and the like, or None if there is none."""
    return _SPELLINGS.get(re.sub(r"[\s_-]", "", spelling).lower())


def probability_column(label: str) -> str:
    """The name of a class's column in a table of results, such as ``p_fri``."""
    return "p_bent" if label == BENT else "p_" + re.sub(r"\W+", "_", label.lower())


def in_output_order(labels: set[str]) -> tuple[str, ...]:
    """The usual classes first, and then a user's own."""
    usual = (label for label in FOUR_CLASSES if label in labels)
    return (*usual, *sorted(labels - {*FOUR_CLASSES}))


def classes_of(outputs: Sequence[str]) -> tuple[str, ...]:
    """The classes that a net's outputs add up to."""
    return tuple(dict.fromkeys(CLASS_OF_KIND.get(output, output) for output in outputs))
