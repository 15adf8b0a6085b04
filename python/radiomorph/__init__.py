"""Classify radio galaxies as FRI, FRII, bent-tailed or compact."""

__version__ = "0.4.0"

from importlib import import_module
from typing import TYPE_CHECKING, Any

# Imported on first use, so that each command pays only for what it needs.
_HOMES = {
    "classify": "surveys.classification",
    "fuse": "predict.fusion",
    "Result": "predict.fusion",
    "survey": "surveys.run",
    "Survey": "surveys.result",
    "similar": "surveys.similarity",
    "Gallery": "surveys.similarity",
    "assess": "scoring.assess",
    "fetch": "data.fetch",
    "finetune": "training.finetune",
    "load_model": "models.model",
    "export_published": "models.model",
    "Model": "models.model",
    "RadiomorphError": "core.errors",
}
__all__ = list(_HOMES)


if TYPE_CHECKING:  # for editors
    from radiomorph.core.errors import RadiomorphError as RadiomorphError
    from radiomorph.data.fetch import fetch as fetch
    from radiomorph.models.model import Model as Model
    from radiomorph.models.model import export_published as export_published
    from radiomorph.models.model import load_model as load_model
    from radiomorph.predict.fusion import Result as Result
    from radiomorph.predict.fusion import fuse as fuse
    from radiomorph.scoring.assess import assess as assess
    from radiomorph.surveys.classification import classify as classify
    from radiomorph.surveys.result import Survey as Survey
    from radiomorph.surveys.run import survey as survey
    from radiomorph.surveys.similarity import Gallery as Gallery
    from radiomorph.surveys.similarity import similar as similar
    from radiomorph.training.finetune import finetune as finetune
else:

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module 'radiomorph' has no attribute {name!r}")
        return getattr(import_module(f"radiomorph.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
