"""The two ends of an `Agent`'s graph. It has stored the run already, to have its id at once.

It stores each answer as it comes, too. So the journal is this graph's only checkpoint.
"""

from taskwood.engine.services import Services
from taskwood.nodes.run.state import Front, RunGraphState


async def _pass_on(state: RunGraphState, services: Services) -> RunGraphState:
    return {}


FRONT = Front("taskwood", RunGraphState, RunGraphState, intake=_pass_on, finish=_pass_on)
