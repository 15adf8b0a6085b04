"""Classify radio galaxies as FRI, FRII or bent-tailed, after Aniyan & Thorat (2017)."""

__version__ = "0.1.0"

from radiomorph.errors import RadiomorphError
from radiomorph.fusion import Result, fuse
from radiomorph.nets.model import Model, export_published, load_model

__all__ = ["Model", "RadiomorphError", "Result", "export_published", "fuse", "load_model"]
