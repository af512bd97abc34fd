"""What the tests of programs share."""


def coded(source, **more):
    return {"id": "p", "title": "Run it", "code": source} | more


def block(source):
    return f"```python\n{source}\n```"


def recipients(desk):
    return [message["to"] for message in desk.sent]
