"""The five jobs, and what a right run of each must have done."""

import zlib
from dataclasses import dataclass

SLOW, QUICK = 1.5, 0.1
DEPARTMENTS = ("legal", "sales", "support", "finance", "design", "travel", "security")


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    request: str
    lookups: list[dict]  # the arguments of every call that must be made, and of no other
    answer: list[str]  # what the final answer must hold


def value_of(key: str, times: int = 1) -> str:
    return "value-of-" * times + key


def judgement(value: str) -> str:
    """The next key. It stands for a reading that only a model can do: no plan or code may."""
    number = zlib.crc32(value.encode())
    return f"{DEPARTMENTS[number % len(DEPARTMENTS)]}-{number % 100}"


def _trail() -> list[str]:
    keys = ["complaint"]
    while len(keys) < 5:
        keys.append(judgement(value_of(keys[-1])))
    return keys


WORKLOADS = [
    Workload(
        "a", "one lookup", "Look up the key budget.", [{"key": "budget"}], [value_of("budget")]
    ),
    Workload(
        "b",
        "20 independent lookups, 0.2 s and 2,000 characters each",
        "Look up the keys k1 to k20, with seconds 0.2 and size 2000. How many values came back?",
        [{"key": f"k{i}", "seconds": 0.2, "size": 2000} for i in range(1, 21)],
        ["20"],
    ),
    Workload(
        "c",
        "a chain of 20, each key the last result",
        "Look up the key start, then use each value as the next key, 20 lookups in all. "
        "What is the last value?",
        [{"key": value_of("start", i)} for i in range(20)],
        [value_of("start", 20)],
    ),
    Workload(
        "d",
        "4 chains of 4; step i of chain i takes 1.5 s, the rest 0.1 s",
        "From each of the keys a, b, c and d make 4 lookups, using each value as the next key. "
        "Pass seconds 1.5 for step i of chain i, and otherwise 0.1. What are the last values?",
        [
            {"key": value_of(key, step), "seconds": SLOW if step == chain else QUICK}
            for chain, key in enumerate("abcd")
            for step in range(4)
        ],
        [value_of(key, 4) for key in "abcd"],
    ),
    Workload(
        "e",
        "5 lookups, each key judged by the model from the last result",
        "Look up the key complaint. Judge from each record which key it points to, and look that "
        "up, 5 lookups in all. What is the last value?",
        [{"key": key} for key in _trail()],
        [value_of(_trail()[-1])],
    ),
]
CRITICAL_PATH_OF_D = SLOW + 3 * QUICK
