"""Search by meaning: every fact's vector in one matrix, which numpy goes through."""

import asyncio
import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taskwood.memory.facts.embeddings import Embedder
from taskwood.memory.facts.fact import Fact
from taskwood.memory.facts.storage import FactStorage

Matrix = NDArray[np.float32]

_BATCH = 256
_STORED = np.dtype("<f2")  # half the space, and a distance moves by less than 0.001


@dataclass(frozen=True)
class Space:
    facts: Sequence[Fact]
    matrix: Matrix  # a row of length 1 for each fact

    def nearest(
        self, query: Matrix, among: Sequence[int] | None, limit: int, within: float
    ) -> list[int]:
        distances = 1 - np.vecdot(self.matrix, query)  # `@` uses threads, which a busy CPU stalls
        places = np.flatnonzero(distances <= within)
        if among is not None:
            places = np.intersect1d(places, np.array(among, dtype=int), assume_unique=True)
        if len(places) > limit:
            places = np.sort(places[np.argpartition(distances[places], limit)[:limit]])
        return [int(place) for place in places[np.argsort(distances[places], kind="stable")]]


class Vectors:
    def __init__(self, storage: FactStorage, embedder: Embedder) -> None:
        self._storage = storage
        self._embedder = embedder
        self._space = Space((), np.empty((0, 0), np.float32))
        self._building = asyncio.Lock()

    async def rank(
        self,
        facts: Sequence[Fact],
        query: str,
        among: Sequence[int] | None,
        limit: int,
        within: float,
    ) -> list[int]:
        """The places of the nearest facts. Raises `Unavailable`."""
        vector = await asyncio.to_thread(lambda: self._unit([self._embedder.query(query)])[0])
        async with self._building:
            if self._space.facts is not facts or self._space.matrix.shape[1] != len(vector):
                self._space = await self._build(facts, len(vector))
            space = self._space
        return await asyncio.to_thread(space.nearest, vector, among, limit, within)

    async def _build(self, facts: Sequence[Fact], size: int) -> Space:
        """Each row comes from the last matrix, else from the store, else from the model."""
        matrix = np.empty((len(facts), size), np.float32)
        missing = await asyncio.to_thread(self._carry_over, facts, matrix)
        for start in range(0, len(missing), _BATCH):
            places = missing[start : start + _BATCH]
            matrix[places] = await self._rows([facts[place] for place in places], size)
        return Space(facts, matrix)

    def _carry_over(self, facts: Sequence[Fact], matrix: Matrix) -> list[int]:
        old = self._space
        is_comparable = old.matrix.shape[1] == matrix.shape[1]
        rows = dict(zip(old.facts, old.matrix, strict=True)) if is_comparable else {}
        missing = []
        for place, fact in enumerate(facts):
            if (row := rows.get(fact)) is None:
                missing.append(place)
            else:
                matrix[place] = row
        return missing

    async def _rows(self, facts: list[Fact], size: int) -> Matrix:
        stored = await self._storage.vectors([fact.id for fact in facts])
        sources = {fact.id: self._source(fact, size) for fact in facts}
        stale = [f for f in facts if stored.get(f.id, {}).get("source") != sources[f.id]]
        if stale:
            vectors = await asyncio.to_thread(self._embed, stale, size)
            fresh = {
                fact.id: {"source": sources[fact.id], "vector": base64.b64encode(row).decode()}
                for fact, row in zip(stale, map(bytes, vectors.astype(_STORED)), strict=True)
            }
            await self._storage.keep_vectors(fresh)
            stored |= fresh
        data = b"".join(base64.b64decode(stored[fact.id]["vector"]) for fact in facts)
        return np.frombuffer(data, _STORED).reshape(len(facts), size).astype(np.float32)

    def _source(self, fact: Fact, size: int) -> str:
        """Tells whether a stored vector is of this text, by this model."""
        source = f"{self._embedder.name}\n{size}\n{fact}"
        return hashlib.sha256(source.encode()).hexdigest()[:16]

    def _embed(self, facts: list[Fact], size: int) -> Matrix:
        vectors = self._unit(self._embedder.documents([str(fact) for fact in facts]))
        if vectors.shape != (len(facts), size):
            raise self._embedder.failure("it returned vectors of the wrong number or size")
        return vectors

    def _unit(self, vectors: list[Any]) -> Matrix:
        try:
            matrix = np.array(vectors, np.float32)
        except (TypeError, ValueError) as error:
            raise self._embedder.failure(error) from error
        if matrix.ndim != 2 or not matrix.size or not np.isfinite(matrix).all():
            raise self._embedder.failure("what it returned is not a vector")
        matrix /= np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-12)
        return matrix
