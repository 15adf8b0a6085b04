#!/usr/bin/env python3
"""Classify cutouts with the three fused nets. The same command as ``radiomorph fuse``."""

import os
import sys
from pathlib import Path

if __name__ == "__main__":
    # After `make setup` this works from any Python, whether or not .venv is activated.
    environment = Path(__file__).resolve().parents[1] / ".venv"
    python = environment / "bin" / "python"
    if sys.prefix == sys.base_prefix and "CONDA_PREFIX" not in os.environ and python.exists():
        os.execv(python, [str(python), __file__, *sys.argv[1:]])
    try:
        from radiomorph.cli import main
    except ModuleNotFoundError as error:
        sys.exit(f"radiomorph: {error.name} is not installed. Run `make setup` first.")
    sys.exit(main(["fuse", *sys.argv[1:]]))
