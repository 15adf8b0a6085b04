"""Embeddings, which say what looks alike, and oddness, which says what looks like nothing known."""

import warnings
from dataclasses import replace
from functools import lru_cache

import numpy as np

from radiomorph.models.model import Familiar, Model, Net, load_model
from radiomorph.models.schema import copy_of
from radiomorph.predict.predictor import Predictor, in_batches

# All ours.
PROTOTYPES, PATTERNS, QUANTILES = 400, 24, 1001
SHRINK = 3  # a view's pixels across one of a pattern's


def likeness_model(model: Model) -> Model:
    """The model whose first net gives embeddings: the shipped one, if this cannot."""
    return model if model.familiar else load_model()


def embed(predictor: Predictor, net: Net, views: np.ndarray) -> np.ndarray:
    """Unit vectors, from the layer under the outputs."""
    net = _without_outputs(net)
    return _unit(np.sqrt(in_batches(predictor.forward(net), views)[0].reshape(len(views), -1)))


def oddness(familiar: Familiar, embeddings: np.ndarray, views: np.ndarray) -> np.ndarray:
    """0 for the most usual of the training sources, and 1 for the oddest. It goes on above 1."""
    scores, known = _scores(familiar, embeddings, views), familiar.quantiles
    beyond = np.maximum(scores - known[-1], 0) / (known[-1] - known[0])
    return np.interp(scores, known, np.linspace(0, 1, len(known))) + beyond


def familiar_with(embeddings: np.ndarray, views: np.ndarray) -> Familiar:
    from scipy.cluster.vq import kmeans2

    count = min(PROTOTYPES, len(views) // 4 + 1)
    start = embeddings[np.random.default_rng(0).choice(len(views), count, replace=False)]
    with warnings.catch_warnings(action="ignore"):  # of a prototype that nothing is nearest to
        prototypes = _unit(kmeans2(embeddings, start, minit="matrix")[0])
    small = _small(views)
    mean = small.mean(axis=0)
    components = np.linalg.eigh(np.cov(small.T))[1].T[-PATTERNS:]
    found = Familiar(prototypes, np.vstack([mean, components]).astype(np.float32), np.empty(0))
    scores = _scores(found, embeddings, views)
    return replace(found, quantiles=np.quantile(scores, np.linspace(0, 1, QUANTILES)))


def most_alike(
    embeddings: np.ndarray, query: np.ndarray, top: int
) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of the nearest embeddings, the nearest first, and their cosines."""
    cosines = embeddings @ query.astype(embeddings.dtype)
    best = np.argpartition(-cosines, top)[:top] if top < len(cosines) else np.arange(len(cosines))
    best = best[np.argsort(-cosines[best], kind="stable")]
    return best, cosines[best].clip(-1, 1)


def _scores(familiar: Familiar, embeddings: np.ndarray, views: np.ndarray) -> np.ndarray:
    """Far from every prototype, and poorly drawn by the usual patterns."""
    distances = 1 - (embeddings @ familiar.prototypes.T).max(axis=1)
    centred, components = _small(views) - familiar.patterns[0], familiar.patterns[1:]
    residuals = np.square(centred - centred @ components.T @ components).sum(axis=1)
    return np.log(distances.clip(1e-5)) + np.log(residuals + 1e-6)


def _small(views: np.ndarray) -> np.ndarray:
    side = views.shape[1] // SHRINK
    lifted = np.sqrt(views[:, : side * SHRINK, : side * SHRINK] / np.float32(255))
    return lifted.reshape(len(views), side, SHRINK, side, SHRINK).mean((2, 4)).reshape(-1, side**2)


def _unit(vectors: np.ndarray) -> np.ndarray:
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)).astype(np.float32)


@lru_cache(maxsize=4)
def _without_outputs(net: Net) -> Net:
    definition = copy_of(net.definition)
    kinds = [layer.type for layer in definition.layer]
    del definition.layer[len(kinds) - 1 - kinds[::-1].index("InnerProduct") :]
    return replace(net, name=f"{net.name}-embedding", definition=definition)
