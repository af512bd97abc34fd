"""What a guided model is told, in the language of the request: told in English, it translates."""

from dataclasses import dataclass

from taskwood.prompts.roles import TEXTS
from taskwood.runs import phrases
from taskwood.runs.state import RunState


@dataclass(frozen=True)
class Wording:
    instructions: str
    near_days: tuple[str, ...]  # from yesterday on
    weekdays: tuple[str, ...]
    go_on: str
    done: str
    failed: str
    none: str
    listing_all: str
    listed_all: str
    open_it: str
    reading_first: str
    look_it_up: str
    ask_for_it: str


ENGLISH = Wording(
    instructions=TEXTS["guided_executor"],
    near_days=("yesterday", "today", "tomorrow", "the day after tomorrow"),
    weekdays=("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"),
    go_on="The user's request was: {request}",
    done="That is done. The request was: {request} Do what is left of it, or else use finish.",
    failed="Correct the call, or use another tool. If nothing can help, use give_up.",
    none="There are none. If the request is about them, use finish and say so.",
    listing_all="Nothing was found, so I list them all.",
    listed_all="These are all there are. Take only what the user means.",
    open_it="This is only a list. To see what one holds, use {tool} with its id.",
    reading_first="The file is not empty, so I read it first.",
    look_it_up="Nothing was done: you made up {value}. Find the real one with {tool}.",
    ask_for_it="Nothing was done: you made up {value}. Use ask_user.",
)

RUSSIAN = Wording(
    instructions=TEXTS["guided_executor_ru"],
    near_days=("вчера", "сегодня", "завтра", "послезавтра"),
    weekdays=("понедельник", "вторник", "среда", "четверг", "пятница", "суббота", "воскресенье"),
    go_on="Просьба пользователя: {request}",
    done="Это сделано. Просьба была: {request} Сделай то, что осталось, или вызови finish.",
    failed="Исправь вызов или возьми другой инструмент. Если ничто не поможет, вызови give_up.",
    none="Таких нет. Если просьба о них, вызови finish и скажи об этом.",
    listing_all="Ничего не нашлось, поэтому смотрю весь список.",
    listed_all="Это весь список. Бери только то, что имеет в виду пользователь.",
    open_it="Это только список. Чтобы увидеть содержимое, вызови {tool} с нужным id.",
    reading_first="Файл не пуст, поэтому сначала читаю его.",
    look_it_up="Ничего не сделано: значение {value} выдумано. Найди настоящее через {tool}.",
    ask_for_it="Ничего не сделано: значение {value} выдумано. Вызови ask_user.",
)


def wording_for(run: RunState) -> Wording:
    return RUSSIAN if run.phrases is phrases.RUSSIAN else ENGLISH
