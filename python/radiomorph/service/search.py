"""Searching the store by likeness."""

import threading

import numpy as np

from radiomorph.predict.likeness import most_alike
from radiomorph.service.store import Filter, Record, RefusedError, Store


class Search:
    """It holds the embeddings in memory until more sources come in."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._key: object = None
        self._numbers, self._embeddings = np.empty(0, int), np.empty((0, 0), np.float32)

    def like(self, number: int, which: Filter, limit: int, offset: int) -> tuple[list[Record], int]:
        """The matching sources, the most alike first; and how many there are."""
        details = self._store.details(number)
        if details["embedding"] is None:
            raise RefusedError(f"source {number} has no embedding. Search by a classified one.")
        with self._lock:
            if self._key != (key := (self._store.intake_count, details["likeness_model"])):
                ids, blobs = zip(*self._store.embeddings(key[1]), strict=True)
                values = np.frombuffer(b"".join(blobs), "<f2").astype(np.float32)
                self._key, self._numbers, self._embeddings = (
                    key,
                    np.array(ids),
                    values.reshape(len(ids), -1),
                )
            numbers, embeddings = self._numbers, self._embeddings
        is_kept = np.isin(numbers, self._store.numbers(which)) & (numbers != number)
        query = np.frombuffer(details["embedding"], "<f2")
        best, cosines = most_alike(embeddings[is_kept], query, offset + limit)
        pairs = zip(
            numbers[is_kept][best][offset:].tolist(), cosines[offset:].tolist(), strict=True
        )
        return [self._store.source(n) | {"similarity": c} for n, c in pairs], int(is_kept.sum())
