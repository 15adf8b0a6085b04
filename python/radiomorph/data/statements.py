"""What each catalogue's label says of a galaxy's kind, and what it leaves open."""

from radiomorph.core.labels import BENT, FRI, FRII, KINDS

TYPE_I_BENT = "type I and bent"
ONLY_TYPE = {
    ("I", True): "type I",
    ("II", True): "type II",
    ("I", False): "perhaps type I",
    ("II", False): "perhaps type II",
}
# How readily a catalogue says so of each kind: FRI, FRII, bent FRI, bent FRII, compact. The shares
# are ours. A catalogue's FRI or FRII may be bent, though a plainly bent one is often listed apart.
LIKELIHOODS: dict[str, tuple[float, ...]] = {
    f"surely {kind}": tuple(float(kind == other) for other in KINDS) for kind in KINDS
} | {
    FRI: (1, 0, 0.1, 0, 0),
    FRII: (0, 1, 0, 0.1, 0),
    BENT: (0, 0, 1, 1, 0),
    KINDS[-1]: (0, 0, 0, 0, 1),
    TYPE_I_BENT: (0, 0, 1, 0, 0),
    "type I": (1, 0, 1, 0, 0),
    "type II": (0, 1, 0, 1, 0),
    "perhaps type I": (1, 0.15, 1, 0.15, 0),
    "perhaps type II": (0.15, 1, 0.15, 1, 0),
}
