"""Replies in the shapes that providers give, for the stand-in to send."""

import json

from support.stand_in import USAGE, Http


def refusal(status, message, **more):
    return Http(status, {"error": {"message": message, **more}})


def completion(message, reason="stop", **more):
    choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
    return Http(200, {"choices": [choice], "usage": USAGE, **more})


def raw(body, kind="text/event-stream"):
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n{body}".encode()


def deltas(*pieces, reason=None):
    """A stream that ends with [DONE]. The last piece carries the reason."""
    choices = [{"delta": piece} for piece in pieces]
    choices[-1]["finish_reason"] = reason
    events = [json.dumps({"choices": [choice]}, ensure_ascii=False) for choice in choices]
    return raw("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]))
