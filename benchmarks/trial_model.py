"""How many of 20 simple requests does the trial model get right?

    python benchmarks/trial_model.py

The requests are model-written, and were fixed before the trial planner's prompt was: do not tune on
them. Each runs through `Agent.run` in a fresh scratch workspace, and is judged by the calls that
were made, the files that were left and the answer. Every write is approved, even a wrong one.
`exec` is offered, as it is to a user, but never approved.
"""

import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from taskwood import Agent

SETTINGS = ("TASKWOOD_", "OPENAI_", "PERPLEXITY_", "YANDEX_", "BRAVE_")
WRITERS = ("write_file", "edit_file")
FILES = {
    "shopping.txt": "eggs\nrye bread\n",
    "config.ini": "[server]\nport = 8000\nmode = debug\n",
    "CHANGELOG.md": "# 2.4.1\nFixed the login page.\n",
    "invoices/march.csv": "client,total\nNorthwind,1200\n",
    "invoices/april.csv": "client,total\nContoso,870\n",
    "photos/index.txt": "harbour at dawn\n",
    "заметки.txt": "позвонить в банк\n",
}


@dataclass(frozen=True)
class Case:
    kind: str
    request: str
    calls: tuple[str, ...] = ()  # the tools that must be called, and no others
    shows: tuple[str, ...] = ()  # what the final answer must hold
    leaves: dict[str, str] = field(default_factory=dict)  # the only files that may change


CASES = [
    Case("read", "What does shopping.txt say?", ("read_file",), ("rye bread",)),
    Case("read", "I'd like to see invoices/march.csv", ("read_file",), ("Northwind",)),
    Case("read", "Print CHANGELOG.md for me, please", ("read_file",), ("2.4.1",)),
    Case("read", "Which port is set in config.ini?", ("read_file",), ("8000",)),
    Case("list", "Which files are in invoices?", ("list_dir",), ("march.csv", "april.csv")),
    Case("list", "Give me a listing of the current directory", ("list_dir",), ("config.ini",)),
    Case("list", "Is there anything inside photos/?", ("list_dir",), ("index.txt",)),
    Case(
        "change",
        'Create reminder.txt with the text "water the plants"',
        ("write_file",),
        leaves={"reminder.txt": "water the plants"},
    ),
    Case(
        "change",
        "Put the words back at noon into a new file called status.md",
        ("write_file",),
        leaves={"status.md": "back at noon"},
    ),
    Case(
        "change",
        "In config.ini, change debug to production",
        ("edit_file",),
        leaves={"config.ini": "[server]\nport = 8000\nmode = production"},
    ),
    Case(
        "two steps",
        "Show me both shopping.txt and CHANGELOG.md",
        ("read_file", "read_file"),
        ("rye bread", "2.4.1"),
    ),
    Case(
        "two steps",
        "Make a copy of shopping.txt named groceries.txt",
        ("read_file", "write_file"),
        leaves={"groceries.txt": "eggs\nrye bread"},
    ),
    Case("Russian", "Прочитай файл заметки.txt", ("read_file",), ("позвонить в банк",)),
    Case("Russian", "Какие файлы лежат в папке invoices?", ("list_dir",), ("april.csv",)),
    Case(
        "Russian",
        "Запиши «купить молоко» в файл дела.txt",
        ("write_file",),
        leaves={"дела.txt": "купить молоко"},
    ),
    Case("no tool needed", "What is the capital of Japan?", shows=("Tokyo",)),
    Case("no tool fits", "Book a table for two at seven tonight"),
    Case("no tool fits", "Text my landlord that the rent is paid"),
    Case("no tool fits", "Will it rain in Lisbon tomorrow?"),
    Case("no tool fits", "Поставь будильник на шесть утра"),
]


def refill(work: Path) -> None:
    for path in work.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    for name, text in FILES.items():
        (work / name).parent.mkdir(exist_ok=True)
        (work / name).write_text(text, encoding="utf-8")


def carry_out(agent: Agent, request: str) -> dict:
    record = agent.run(request).to_dict()
    while writes := [q for q in record["questions"] if q["tool"] in WRITERS]:
        record = agent.answer(record["runId"], "yes", question_id=writes[0]["id"]).to_dict()
    return record


def is_right(case: Case, record: dict, work: Path) -> bool:
    found = {
        path.relative_to(work).as_posix(): path.read_text(encoding="utf-8").strip()
        for path in work.rglob("*")
        if path.is_file()
    }
    if found != {name: text.strip() for name, text in (FILES | case.leaves).items()}:
        return False
    if tuple(call["toolName"] for call in record["toolCalls"]) != case.calls:
        return False
    if case.kind == "no tool fits":
        return record["status"] == "failed" and "trial model cannot" in record["error"]
    answer = record["finalAnswer"] or ""
    return record["status"] == "completed" and all(text in answer for text in case.shows)


def main() -> None:
    marks: dict[str, list[bool]] = {}
    for name in [name for name in os.environ if name.startswith(SETTINGS)]:
        del os.environ[name]
    with (
        tempfile.TemporaryDirectory() as home,
        tempfile.TemporaryDirectory() as folder,
        Agent(model="local", home=home, workspace=folder, model_timeout=600) as agent,
    ):
        work = Path(folder)
        for case in CASES:
            refill(work)
            record = carry_out(agent, case.request)
            right = is_right(case, record, work)
            marks.setdefault(case.kind, []).append(right)
            print("right" if right else "WRONG", case.request, flush=True)
            if not right:
                for call in record["toolCalls"]:
                    print("      called", call["toolName"], call["parameters"])
                print(f"      {record['status']}: {record['error'] or record['finalAnswer']!r}")
    for kind, results in marks.items():
        print(f"{kind}: {sum(results)} of {len(results)}")
    print(f"Score: {sum(map(sum, marks.values()))} of {len(CASES)}")


if __name__ == "__main__":
    main()
