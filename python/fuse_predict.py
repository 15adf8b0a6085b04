#!/usr/bin/env python3
"""Classify cutouts with the three fused nets. The same command as ``radiomorph fuse``."""

import os
import sys
from importlib import metadata
from pathlib import Path

if __name__ == "__main__":
    # After `make setup` this works from any Python, whether or not .venv is activated.
    python = Path(__file__).resolve().parents[1] / ".venv" / "bin" / "python"
    is_installed = any(metadata.distributions(name="radiomorph"))
    if not is_installed and python.exists() and sys.executable != str(python):
        os.execv(python, [str(python), __file__, *sys.argv[1:]])
    try:
        from radiomorph.cli import main

        sys.exit(main(["fuse", *sys.argv[1:]]))
    except ModuleNotFoundError as error:
        sys.exit(f"radiomorph: {error.name} is not installed. Run `make setup` first.")
