"""How well, and how fast, facts are found.

    python benchmarks/recall.py [--embeddings local:Xenova/all-MiniLM-L6-v2] [--speed]

The facts and queries in recall.yaml are model-written. With --speed, the stored facts get random
vectors, as embedding 100,000 would take many minutes and a search costs the same for any values;
each query is still embedded by the real model.
"""

import argparse
import asyncio
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import yaml

from taskwood.config.settings import Settings
from taskwood.memory.facts.embeddings import choose_embedder
from taskwood.memory.facts.fact import Fact
from taskwood.memory.facts.facts import Facts
from taskwood.memory.facts.storage import FactStorage
from taskwood.store.opening import open_database

DATA = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text("utf-8"))
FACTS = [Fact.at(row[0], row[1], None, row[2], row[3]) for row in DATA["facts"]]
QUERIES = {row[4]: fact for row, fact in zip(DATA["facts"], FACTS, strict=True) if row[4:]}
SIZES = (10_000, 100_000)


class Model:
    """The real model, loaded once. With `is_random`, it embeds only the queries."""

    def __init__(self, settings: Settings) -> None:
        self.embedder = choose_embedder(settings, None)
        self.is_random = False

    def embed_query(self, text: str):
        return self.embedder.query(text)

    def embed_documents(self, texts: list[str]):
        if not self.is_random:
            return self.embedder.documents(texts)
        return np.random.default_rng(0).normal(size=(len(texts), len(self.embed_query("size"))))


@contextmanager
def new_storage(settings: Settings) -> Iterator[FactStorage]:
    with tempfile.TemporaryDirectory() as home:
        database = open_database(settings.model_copy(update={"home": Path(home)}))
        try:
            yield FactStorage(database, None)
        finally:
            database.close()


def share(hits: list[bool]) -> str:
    return f"{sum(hits) / len(hits):.2f} ({sum(hits)} of {len(hits)})"


async def quality(settings: Settings, model: Model | None) -> None:
    with new_storage(settings) as storage:
        facts = Facts(settings, storage, model)
        await facts.put(FACTS)
        found = {q: fact in await facts.search(q, limit=5) for q, fact in QUERIES.items()}
        english = [hit for q, hit in found.items() if (q + str(QUERIES[q])).isascii()]
        russian = [hit for q, hit in found.items() if not (q + str(QUERIES[q])).isascii()]
        print(f"recall@5 of search: {share(list(found.values()))}")
        print(f"  all English: {share(english)}; with Russian: {share(russian)}")
        for distance in (0.5, 0.6, 0.7) if model else (settings.recall_distance,):
            facts = Facts(settings.model_copy(update={"recall_distance": distance}), storage, model)
            recalled = [fact in await facts.recall(query) for query, fact in QUERIES.items()]
            false = [bool(await facts.recall(request)) for request in DATA["unrelated"]]
            within = f" within {distance}" if model else ""
            print(f"recalled{within}: {share(recalled)}; false recalls: {share(false)}")


async def speed(settings: Settings, model: Model) -> None:
    model.is_random = True
    medians = []
    for size in SIZES:
        with new_storage(settings) as storage:
            writer = Facts(settings, storage, model)
            await writer.put(Fact.at("Domain", n % 50, None, n, f"value {n}") for n in range(size))
            await writer.search("stores the vectors")
            facts = Facts(settings, storage, model)
            cold = await timed(facts, "reads them back")
            warm = sorted([await timed(facts, query) for query in QUERIES])
        medians.append(statistics.median(warm))
        print(
            f"{size:,} facts: warm search {medians[-1]:.1f} ms (median), "
            f"{warm[len(warm) * 95 // 100]:.1f} ms (95%); first search {cold:,.0f} ms"
        )
    load = f"; load {os.getloadavg()[0]:.1f}" if hasattr(os, "getloadavg") else ""
    print(f"ratio of the medians: {medians[1] / medians[0]:.1f}{load} on {os.cpu_count()} cores")


async def timed(facts: Facts, query: str) -> float:
    start = time.perf_counter()
    found = await facts.search(query)
    milliseconds = 1000 * (time.perf_counter() - start)
    assert len(found) == 10
    return milliseconds


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--embeddings", default="local")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    cache = Path(tempfile.gettempdir()) / "taskwood-recall"
    settings = Settings(home=cache, workspace=cache, embeddings=options.embeddings)
    model = None if options.embeddings == "none" else Model(settings)
    if model:
        model.embed_query("Stops here if the model cannot load, and does not measure words.")
    print(f"{options.embeddings}: {len(FACTS)} facts and {len(QUERIES)} queries, model-written")
    await quality(settings, model)
    if options.speed and model:
        await speed(settings, model)


if __name__ == "__main__":
    asyncio.run(main())
