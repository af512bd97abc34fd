"""What Taskwood itself says inside a run, in the language of the request."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Phrases:
    approve: str
    after_failure: str
    called_before: str
    edited_before: str
    in_doubt: str
    assumed: str
    refused: str
    cancelled: str
    left_in_doubt: str
    cause_failed: str
    cause_cancelled: str
    cause_skipped: str
    condition_false: str
    empty_list: str
    unknown_result: str
    failed_call: str
    not_done: str
    not_run: str
    and_more: str


ENGLISH = Phrases(
    approve="Allow this call of {tool}?",
    after_failure="An earlier item of this list was not done.",
    called_before="This task has already made a successful call of {tool}.",
    edited_before="You gave other arguments for an earlier call of {tool}.",
    in_doubt="This call of {tool} may or may not have happened. Please check, then answer "
    "done (it happened), retry (make it again) or cancel.",
    assumed="You confirmed that this call happened. Its result is unknown.",
    refused="You refused the call of {tool}.",
    cancelled="The run was cancelled.",
    left_in_doubt="This call may or may not have happened: {call}",
    cause_failed="Not run, because '{id}' failed.",
    cause_cancelled="Not run, because '{id}' was cancelled.",
    cause_skipped="Skipped, because '{id}' was skipped.",
    condition_false="Skipped, because the condition {when} does not hold.",
    empty_list="Skipped, because the list {source} is empty.",
    unknown_result="It needs the result of '{id}', which was lost when that call was in doubt.",
    failed_call="A call of {tool} failed: {error}",
    not_done="Not done:",
    not_run="Not run as a result: {titles}",
    and_more="… and {count} more.",
)

RUSSIAN = Phrases(
    approve="Разрешить этот вызов {tool}?",
    after_failure="Один из предыдущих пунктов списка не выполнен.",
    called_before="В этой задаче уже был успешный вызов {tool}.",
    edited_before="Для прошлого вызова {tool} вы указали другие аргументы.",
    in_doubt="Неизвестно, состоялся ли этот вызов {tool}. Проверьте и ответьте: "
    "done (состоялся), retry (повторить) или cancel (отменить).",
    assumed="Вы подтвердили, что вызов состоялся. Его результат неизвестен.",
    refused="Вы отклонили вызов {tool}.",
    cancelled="Запуск отменён.",
    left_in_doubt="Неизвестно, состоялся ли этот вызов: {call}",
    cause_failed="Не выполнялась: задача '{id}' не удалась.",
    cause_cancelled="Не выполнялась: задача '{id}' отменена.",
    cause_skipped="Пропущена: задача '{id}' пропущена.",
    condition_false="Пропущена: условие {when} не выполнено.",
    empty_list="Пропущена: список {source} пуст.",
    unknown_result="Нужен результат задачи '{id}', но он потерян: исход вызова был неизвестен.",
    failed_call="Вызов {tool} не удался: {error}",
    not_done="Не выполнено:",
    not_run="Из-за этого не выполнялись: {titles}",
    and_more="… и ещё {count}.",
)


def phrases_for(request: str) -> Phrases:
    """Russian if most words are: an English request may well name a Russian project."""
    words = re.findall(r"[^\W\d_]+", request[:500])
    russian = sum(1 for word in words if re.match("[а-яё]", word, re.IGNORECASE))
    return RUSSIAN if russian and 2 * russian >= len(words) else ENGLISH
