"""A graph on a thread, as a LangGraph server drives it: no `Agent`, and a checkpointer."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from support.rig import plan, step

THREAD = {"configurable": {"thread_id": "1"}}


class Thread:
    def __init__(self, compiled):
        self.graph = compiled.copy({"checkpointer": InMemorySaver()})

    async def start(self, *, at=THREAD, context=None, **given):
        return await self.graph.ainvoke(given, at, context=context)

    async def resume(self, answer, *, at=THREAD, context=None):
        return await self.graph.ainvoke(Command(resume=answer), at, context=context)

    async def before(self, node):
        """The config of the thread's first checkpoint from which that node is next."""
        history = [each async for each in self.graph.aget_state_history(THREAD)]
        return next(each.config for each in reversed(history) if each.next == (node,))


def overwrite(*names):
    return plan(*(step(name, "write_file", path=name, content="new") for name in names))


def asked(state):
    """The ids of the open questions by task, and the complaint about the last answer."""
    (interrupt,) = state["__interrupt__"]
    return {q["taskId"]: q["id"] for q in interrupt.value["questions"]}, interrupt.value.get(
        "error"
    )
