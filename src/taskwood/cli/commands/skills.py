"""`taskwood skills`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from taskwood.cli.session import Session, command

if TYPE_CHECKING:
    from rich.console import RenderableType

NONE_YET = "No skills yet. Save a completed run with: taskwood skills create NAME"

app = Typer(no_args_is_help=True, help="List skills, and save a run as one.")


@app.command("list")
@command
def list_(session: Session) -> None:
    """List the skills of the home folder and the workspace."""
    skills = session.agent.skills.all()

    def for_people() -> "RenderableType":
        from taskwood.cli.terminal.rendering import table

        rows = [[each.name, "yes" if each.has_plan else "no", each.description] for each in skills]
        return table(["Skill", "Plan", "Description"], rows) if skills else NONE_YET

    session.show({"skills": [skill.to_dict() for skill in skills]}, for_people)


@app.command()
@command
def create(
    session: Session,
    name: Annotated[str, Argument(help="Such as team-report.")],
    run_id: Annotated[
        str | None, Option("--from", metavar="RUN", help="Default: the current plan.")
    ] = None,
) -> None:
    """Save a completed run, to do it again with no planning."""
    skill = session.agent.skills.create(name, run_id)

    def for_people() -> str:
        import shlex

        from taskwood.memory.skills.files import PLAN_FILE
        from taskwood.plans.files import read_plan_file

        words = ["taskwood", "run", "--skill", name]
        for key, value in read_plan_file(skill.folder / PLAN_FILE).inputs.items():
            words += ["--set", f"{key}={value}"] if not isinstance(value, list | dict) else []
        return f"Saved in {skill.folder}. Look it over, then: {shlex.join(words)}"

    session.show(skill.to_dict(), for_people)
