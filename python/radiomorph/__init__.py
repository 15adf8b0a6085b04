"""Classify radio galaxies as FRI, FRII, bent-tailed or compact."""

__version__ = "0.1.0"

from importlib import import_module
from typing import Any

# Imported on first use, so that each command pays only for what it needs.
_HOMES = {
    "classify": "surveys.classification",
    "fuse": "predict.fusion",
    "Result": "predict.fusion",
    "survey": "surveys.run",
    "fetch": "data.fetch",
    "finetune": "training.finetune",
    "load_model": "models.model",
    "export_published": "models.model",
    "Model": "models.model",
    "RadiomorphError": "core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'radiomorph' has no attribute {name!r}")
    return getattr(import_module(f"radiomorph.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
