"""A guided model's replies, and what a request lets it reply."""

import jsonschema

FACTS = '"facts"'  # its verdict on a report of its own that claims no change


def call(name, /, **arguments):
    return {"thought": "Next.", "call": {"name": name, "arguments": arguments}}


def _schema(asked):
    return asked.body["response_format"]["json_schema"]["schema"]


def admits(asked, reply):
    return jsonschema.Draft202012Validator(_schema(asked)).is_valid(reply)


def choices(asked):
    calls = _schema(asked)["properties"]["call"]["anyOf"]
    return {each["properties"]["name"]["enum"][0] for each in calls}


def turns(model):
    """The requests for a call, without those that sort a text."""
    return [asked for asked in model.seen("executor") if "properties" in _schema(asked)]


def last_words(asked):
    return asked.body["messages"][-1]["content"]
