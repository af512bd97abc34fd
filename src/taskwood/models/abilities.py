"""What a model can be trusted with, so that no caller has to know which model it is."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Abilities:
    plans_trees: bool = True  # or else it gets the trial planner
    writes_reports: bool = True  # or else results are shown as the tools returned them
    recovers: bool = True  # it can repair a step, and plan again
    acts_unasked: bool = True  # or else each of its changes is confirmed
    is_guided: bool = False  # its replies are held to a schema, and it makes one call a turn


TRIAL_ABILITIES = Abilities(
    plans_trees=False, writes_reports=False, recovers=False, acts_unasked=False
)
