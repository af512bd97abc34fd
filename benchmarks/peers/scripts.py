"""What an ideal model replies to each framework, for each workload.

A script is a generator: it yields a reply, and is sent the text that the framework showed the model
in return. It learns values only from that text, so a framework that loses a result fails the run.
`seconds` stands for a delay that nobody knows beforehand, so no script orders its calls by it.
"""

import json
import re

from workloads import QUICK, SLOW, judgement

from support.stand_in import Use


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def calls(tool, *arguments):
    return Use([(tool, compact(each)) for each in arguments])


def values_in(text):
    return re.findall(r"value-of-[\w-]+", text)


def report(shown):
    return f"Result: {', '.join(values_in(shown))}."


# A tool-calling loop makes, in each turn, every call whose arguments it knows.


def loop_a():
    yield report((yield calls("lookup", {"key": "budget"})))


def loop_b():
    every = [{"key": f"k{i}", "seconds": 0.2, "size": 2000} for i in range(1, 21)]
    shown = yield calls("lookup", *every)
    yield f"Result: {len(values_in(shown))}."


def loop_c():
    key = "start"
    for _ in range(20):
        [key] = values_in((yield calls("lookup", {"key": key})))
    yield report(key)


def loop_d():
    keys = "abcd"
    for step in range(4):
        wave = [{"key": k, "seconds": SLOW if i == step else QUICK} for i, k in enumerate(keys)]
        keys = values_in(shown := (yield calls("lookup", *wave)))
    yield report(shown)


def follow_the_trail(key="complaint", steps=5, call=lambda key: calls("lookup", {"key": key})):
    for _ in range(steps):
        [value] = values_in((yield call(key)))
        key = judgement(value)
    yield report(value)


# An interpreter gets one program, and the model reads only what that returns.


def program(tool, code):
    def script():
        shown = yield calls(tool, {"code": code})
        yield report(shown) if values_in(shown) else f"Result: {re.sub('<.*?>', '', shown)}."

    return script


JS_B = """\
(await Promise.all(Array.from({length:20},(_,i)=>
tools.lookup({key:"k"+(i+1),seconds:0.2,size:2000})))).length"""
JS_C = 'let k="start";for(let i=0;i<20;i++)k=(await tools.lookup({key:k}))[0].text;k'
JS_D = """\
await Promise.all([..."abcd"].map(async(k,c)=>{
for(let i=0;i<4;i++)k=(await tools.lookup({key:k,seconds:i==c?1.5:0.1}))[0].text;return k}))"""
PYTHON_A = "await lookup(key='budget')"
PYTHON_B = """\
import asyncio
len(await asyncio.gather(*[lookup(key=f'k{i}',seconds=0.2,size=2000) for i in range(1,21)]))"""
PYTHON_C = """\
k='start'
for _ in range(20):k=await lookup(key=k)
k"""
PYTHON_D = """\
import asyncio
async def f(c,k):
 for i in range(4):k=await lookup(key=k,seconds=1.5 if i==c else 0.1)
 return k
await asyncio.gather(*[f(c,k) for c,k in enumerate('abcd')])"""


def python_e():
    return follow_the_trail(call=lambda key: calls("run_code", {"code": f"await lookup({key=})"}))


# Taskwood's planner replies with the same programs. As its prompt says, it needs no imports,
# passes arguments by position, and builds the answer in the program.


def block(*lines):
    return re.sub(r"\b(key|seconds|size)=", "", "\n".join(["```python", *lines, "```"]))


def finishing(code, joined=False):
    *body, value = code.removeprefix("import asyncio\n").splitlines()
    value = f"', '.join({value})" if joined else value
    return block(*body, f'finish(f"Result: {{{value}}}.")')


def one_reply(code, joined=False):
    def script():
        yield finishing(code, joined)

    return script


def taskwood_e():
    key = "complaint"
    for _ in range(4):
        key = judgement(values_in((yield block(f"await lookup({key=})")))[-1])
    yield finishing(f"await lookup({key=})")


LOOP = {"a": loop_a, "b": loop_b, "c": loop_c, "d": loop_d, "e": follow_the_trail}
SCRIPTS = {
    "Taskwood": {
        "a": one_reply(PYTHON_A),
        "b": one_reply(PYTHON_B),
        "c": one_reply(PYTHON_C),
        "d": one_reply(PYTHON_D, joined=True),
        "e": taskwood_e,
    },
    "create_agent": LOOP,
    "deepagents": LOOP,
    # It keeps its tools beside the interpreter, and a plain call is the cheaper way to make one.
    "deepagents + QuickJS": LOOP
    | {"b": program("eval", JS_B), "c": program("eval", JS_C), "d": program("eval", JS_D)},
    "pydantic-ai + CodeMode": {
        "a": program("run_code", PYTHON_A),
        "b": program("run_code", PYTHON_B),
        "c": program("run_code", PYTHON_C),
        "d": program("run_code", PYTHON_D),
        "e": python_e,
    },
}
