"""Ranks tools by the words that they share with a query (BM25)."""

import math
import re
from collections import Counter, defaultdict

from taskwood.memory.words import stems
from taskwood.tools.base import Tool

SATURATION, LENGTH_WEIGHT = 1.2, 0.75  # BM25's k1 and b
NAME_WEIGHT = 3

_JOINT = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=\d)(?=\D)|(?<=\D)(?=\d)")
# Fewer than for facts: "get", "remind" and "all" tell tools apart.
_STOP_TEXT = """
a an and for from in is it me my of on or please the to with в для и из к мне на о по пожалуйста с
"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())


class Index:
    def __init__(self, tools: list[Tool]) -> None:
        self._tools = tools
        self._weights: dict[str, dict[int, float]] = defaultdict(dict)
        documents = [_words_of(tool) for tool in tools]
        mean = sum(map(len, documents)) / max(len(documents), 1) or 1
        for place, words in enumerate(documents):
            damping = SATURATION * (1 - LENGTH_WEIGHT + LENGTH_WEIGHT * len(words) / mean)
            for word, count in Counter(words).items():
                self._weights[word][place] = count / (count + damping)

    def search(self, query: str, limit: int) -> list[Tool]:
        """Best first. A tool that shares no word with the query is left out."""
        scores: dict[int, float] = defaultdict(float)
        for word in dict.fromkeys(_stems(query)):
            found = self._weights.get(word, {})
            rarity = math.log(1 + (len(self._tools) - len(found) + 0.5) / (len(found) + 0.5))
            for place, weight in found.items():
                scores[place] += rarity * weight
        best = sorted(scores, key=lambda place: (-scores[place], place))
        return [self._tools[place] for place in best[:limit]]


def _words_of(tool: Tool) -> list[str]:
    rest = [tool.server or "", tool.description, *tool.schema.get("properties", {})]
    return _stems(tool.name) * NAME_WEIGHT + _stems(" ".join(rest))


def _stems(text: str) -> list[str]:
    return stems(_JOINT.sub(" ", text), _STOP_WORDS)
