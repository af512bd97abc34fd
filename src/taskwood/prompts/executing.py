"""What the executor is asked in each turn."""

from taskwood.engine.context import TaskContext
from taskwood.models.messages import Message, Reply
from taskwood.prompts.guided.dates import the_days, the_days_named
from taskwood.prompts.guided.turns import Turn
from taskwood.prompts.guided.wording import wording_for
from taskwood.prompts.offers import (
    FIND_TOOLS,
    own_tool,
    servers_advice,
    tools_as_text,
    tools_for_executing,
    writes_programs,
)
from taskwood.prompts.roles import TEXTS
from taskwood.prompts.sections import system_prompt
from taskwood.prompts.situation import situation
from taskwood.prompts.transcript import Entry, messages_of, turns


async def ask_executor(context: TaskContext, transcript: list[Entry]) -> Reply:
    is_guided = context.abilities("executor").is_guided and not writes_programs(context)
    how = [] if is_guided else [("Ending", TEXTS["ending"])]
    if writes_programs(context):
        programs = f"{TEXTS['code_ending']}\n{TEXTS['programs']}"
        how = [("Programs", programs), ("Tools", await tools_as_text(context))]
    system = system_prompt(
        context,
        "executor",
        *how,
        servers_advice(context),
        ("Skills", await context.memory.skill_list()),
        *[the_days(context)] * is_guided,
        default=wording_for(context.run).instructions if is_guided else None,
    )
    messages = [Message("system", system), *await conversation_of(context, transcript)]
    searches = [
        str(call["args"].get("query", ""))
        for turn in turns(transcript)
        for call in turn["calls"]
        if own_tool(context, call["name"]) is FIND_TOOLS
    ]
    has_partial_data = any('" characters="' in message.content for message in messages)
    tools = await tools_for_executing(context, searches, has_partial_data=has_partial_data)
    if is_guided:
        opening = Message("user", await situation(context, the_days_named(context), is_brief=True))
        return await Turn(context, transcript, tools).take([messages[0], opening])
    return await context.ask_model("executor", messages, tools)


async def conversation_of(context: TaskContext, transcript: list[Entry]) -> list[Message]:
    return [Message("user", await situation(context)), *messages_of(context, transcript)]
