"""Where the shipped models and prototxts are, in a wheel or in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def bundled(relative: str) -> Path:
    """The path of a shipped file or folder, such as ``models/fused``."""
    checkout = PACKAGE.parents[1]
    return (PACKAGE / "bundled" if (PACKAGE / "bundled").is_dir() else checkout) / relative
