"""What a result says of itself. Only ``ok`` is a promise."""

OK, UNCERTAIN, FEW_BEAMS = "ok", "uncertain", "few beams"
OTHER_BEAM, TOO_LARGE, DOUBTFUL_GROUP = "other beam", "too large", "doubtful group"
FAINT, OFF_CENTRE, EDGE, BEAM_GUESSED = "faint", "off centre", "edge", "beam guessed"
SIDELOBE, ARTEFACT, NO_SOURCE, BLANK = "sidelobe", "artefact", "no source", "blank"
OFF_IMAGE, BAD_POSITION, ERROR = "off image", "bad position", "error"

# From the most to the least useful. A result with several gets the last.
MEANINGS = {
    OK: "Nothing casts doubt on this answer.",
    UNCERTAIN: "The probability is under the model's threshold.",
    FEW_BEAMS: "Too few beams lie across the source to show its shape.",
    DOUBTFUL_GROUP: "A piece may be missing from the galaxy, or may be a stranger.",
    OTHER_BEAM: "The model learned at a much sharper beam.",
    TOO_LARGE: "The galaxy is larger than any that the model learned from.",
    FAINT: "The detection is too faint to trust.",
    OFF_CENTRE: "The centre is empty, so this is the likeliest galaxy near it.",
    EDGE: "The galaxy meets blank sky or the image's border, so part may be missing.",
    BEAM_GUESSED: "The image does not state its beam. Sizes and fluxes rest on a guess.",
    SIDELOBE: "This is probably a sidelobe or a stripe, and not a source.",
    ARTEFACT: "The peak is sharper than the beam, or lies beside a deep hole.",
    NO_SOURCE: "Nothing here stands out from the noise.",
    BLANK: "The position lies on blank pixels.",
    ERROR: "The image cannot be read.",
    OFF_IMAGE: "No image covers the position.",
    BAD_POSITION: "The position cannot be read.",
}
STATUSES = tuple(MEANINGS)
UNCLASSIFIED = STATUSES[STATUSES.index(ARTEFACT) :]


def worst(*statuses: str) -> str:
    return max(statuses, key=STATUSES.index)
