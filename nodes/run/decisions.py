"""Questions and answers in the shapes of LangChain's `HumanInTheLoopMiddleware` and Agent Inbox."""

from typing import Any

from taskwood.errors import ValidationError
from taskwood.nodes.run.messages import describe_question
from taskwood.runs.answers import NO, YES
from taskwood.runs.record import Json

# Agent Chat UI has no `respond`, so there an answer in words is an edit of this action.
ASKING, ANSWER = "ask_user", "answer"


def action_requests(questions: list[Json]) -> Json:
    """One for each question, in order: decisions are matched to them by position."""
    requests, configs = [], []
    for question in questions:
        name, args, allowed = ASKING, {ANSWER: ""}, ["edit", "respond", "reject"]
        if question["kind"] == "approval":
            name, args, allowed = question["tool"], question["args"], ["approve", "edit", "reject"]
        description = describe_question(question)
        # Agent Inbox reads `arguments`, and draws its box for a response only if `reject` is there.
        requests.append({"name": name, "args": args, "arguments": args, "description": description})
        configs.append({"action_name": name, "allowed_decisions": allowed})
    return {"action_requests": requests, "review_configs": configs}


def decisions_in(reply: Any) -> list[Any] | None:
    if isinstance(reply, dict) and isinstance(reply.get("decisions"), list):
        return list(reply["decisions"])
    return reply if isinstance(reply, list) else None


def as_answer(decision: Any, question: Json) -> Json:
    """The decision as `{"text", "args", "reason"}`."""
    is_approval = question["kind"] == "approval"
    match decision:
        case {"type": "approve" | "accept"}:
            return {"text": "yes"}
        case {"type": "edit", "edited_action": {"name": name, "args": dict(args)}} | {
            "type": "edit",
            "args": {"action": name, "args": dict(args)},
        }:
            if not is_approval:
                return {"text": args.get(ANSWER)}
            if name != question["tool"]:
                raise ValidationError(
                    f"Question {question['id']} is about '{question['tool']}', and an edit cannot "
                    f"make it '{name}'. Reject it, and say what to do in its place."
                )
            return {"text": "yes", "args": args}
        case {"type": "reject" | "ignore" | "respond" | "response" as kind}:
            words = str(decision.get("message") or decision.get("args") or "").strip()
            refuses = kind in ("reject", "ignore")
            if not is_approval:
                return {"text": words or ("cancel" if refuses else "")}
            if not refuses and words.casefold() in ("", *YES):
                return {"text": words}
            return {"text": "no", "reason": None if words.casefold() in NO else words or None}
    raise ValidationError(
        f"Question {question['id']} got no decision. One has the `type` approve, reject, respond, "
        'or edit with "edited_action": {"name", "args"}.'
    )
