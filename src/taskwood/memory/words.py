"""Matching by words: in any letter case and script, and in any English or Russian inflection."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Container, Iterable
from functools import lru_cache

# Chinese and Japanese put no spaces between words, so there each character counts as one.
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[^\W_\u3040-\u30ff\u3400-\u9fff]+")
_CYRILLIC = re.compile("[а-я]")
_STOP_TEXT = """
a about after again all also am an and any are as at be been before but by can could d did do does
each every for from get had has have he help her here him his how i if in into is it its just know
let ll m me mine more my need no not now of on once one or our out please re remind s she should so
some t tell than that the their them then there these they this those to too up us use used ve very
want was we were what when where which who whom whose why will with would you your
а без бы был была были было быть в вам вас ваш во вот все всех вы где да для до его ее ей ему если
есть еще же за зачем и из или им их к как какая какие каким какое какой какую кем ко когда кого кому
который кто куда ли меня мне мной мое моего моей моем моему можно мои моим моих мой мою моя мы на
над надо нам напомни нас наш наша наше нашего нашей наши не него нее нет ни них но ну нужно о об он
она они оно от по под подскажи пожалуйста помоги почему при про с свои свой свою скажи сколько со
так там тебе тебя то тоже только тот ты у уже чего чем через что чтобы эта эти это этого этой этот я
"""
_STOP_WORDS = frozenset(_STOP_TEXT.split())


def fold(text: str) -> str:
    """The same for spellings that a reader would call the same."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("ё", "е").split())


def stems(text: str, stop_words: Container[str] = _STOP_WORDS) -> list[str]:
    return [_stem(word) for word in _WORD.findall(fold(text)) if word not in stop_words]


class WordIndex:
    def __init__(self, texts: Iterable[str]) -> None:
        self._places: dict[str, list[int]] = defaultdict(list)
        self._sizes: list[int] = []
        for place, text in enumerate(texts):
            found = set(stems(text))
            self._sizes.append(len(found))
            for stem in found:
                self._places[stem].append(place)

    def rank(self, query: str) -> list[int]:
        """The texts that share a word with the query. Rare words count most, then brevity."""
        scores: dict[int, float] = defaultdict(float)
        for stem in sorted(self._places.keys() & stems(query)):
            places = self._places[stem]
            rarity = math.log(1 + len(self._sizes) / len(places))
            for place in places:
                scores[place] += rarity
        return sorted(scores, key=lambda place: (-scores[place], self._sizes[place], place))


@lru_cache(maxsize=100_000)
def _stem(word: str) -> str:
    if not word.isalpha():
        return word
    import snowballstemmer

    # A stemmer has state, so threads cannot share one.
    stemmer = snowballstemmer.stemmer("russian" if _CYRILLIC.match(word) else "english")
    # Snowball takes the end of some nouns for an ending: Иван gives ива and then ив, Ивану иван.
    for _ in range(3 if _CYRILLIC.match(word) else 1):
        word = str(stemmer.stemWord(word))
    return word
