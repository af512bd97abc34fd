"""`agent.facts` and `agent.skills`."""

from taskwood.agent.dispatcher import Dispatcher
from taskwood.agent.loop import Loop
from taskwood.memory.facts.fact import Fact
from taskwood.memory.facts.facts import DEFAULT_LIMIT
from taskwood.memory.skills.files import Skill


class _Part:
    def __init__(self, agent: object, loop: Loop, dispatcher: Dispatcher) -> None:
        self._agent = agent  # which closes once nothing refers to it
        self._loop = loop
        self._dispatcher = dispatcher
        self._memory = dispatcher.services.memory


class AgentFacts(_Part):
    def add(
        self, domain: str, category: str, key: str, value: str, *, sub_category: str | None = None
    ) -> Fact:
        """Replaces whatever is at that place."""
        fact = Fact.at(domain, category, sub_category, key, value)
        return self._loop.call(self._memory.facts.put([fact]))[0]

    def search(
        self,
        query: str | None = None,
        *,
        domain: str | None = None,
        category: str | None = None,
        limit: int = DEFAULT_LIMIT,
    ) -> list[Fact]:
        """Nearest first. It needs a query or a filter."""
        facts = self._memory.facts
        return self._loop.call(facts.search(query, domain=domain, category=category, limit=limit))

    def all(self) -> list[Fact]:
        return self._loop.call(self._memory.facts.all())

    def forget(self, id: str) -> Fact:
        return self._loop.call(self._memory.facts.forget(id))


class AgentSkills(_Part):
    def all(self) -> list[Skill]:
        return self._memory.skills.all()

    def create(self, name: str, run_id: str | None = None) -> Skill:
        """Save a completed run. `agent.run(skill=name, inputs=...)` does it again."""
        return self._loop.call(self._create(name, run_id))

    async def _create(self, name: str, run_id: str | None) -> Skill:
        return await self._memory.skills.create(name, await self._dispatcher.read(run_id))
