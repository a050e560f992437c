"""Invents what happens in a session, apart from how any agent records it."""

import random
import tomllib
import uuid
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from importlib.resources import files
from pathlib import PurePosixPath
from typing import Any, Literal

DAYS = 28
MATERIAL = tomllib.loads(files("agentlake.demo").joinpath("material.toml").read_text("utf-8"))

Action = Literal["shell", "read", "edit", "search", "fetch", "mcp"]
_ACTIONS: dict[Action, int] = {"shell": 9, "read": 5, "edit": 5, "search": 2, "fetch": 1}
_FAILURE_RATES = {"shell": 0.2, "read": 0.03, "edit": 0.09, "search": 0.0, "fetch": 0.25}
_DECLINE_RATE = 0.02


@dataclass(frozen=True)
class Usage:
    fresh: int
    cached: int
    output: int


@dataclass(frozen=True)
class Step:
    """One model response, with one tool call."""

    action: Action
    #: A command, a path, a pattern, a URL or the name of an MCP tool.
    target: str
    output: str
    exit_code: int
    declined: bool
    remark: str | None
    usage: Usage
    called: datetime
    answered: datetime


@dataclass(frozen=True)
class Story:
    """One turn."""

    id: str
    project: str
    started: datetime
    prompt: str
    steps: tuple[Step, ...]
    ending: str
    ending_usage: Usage
    #: How often its first request fails, whether the context is compacted first, and whether it is cut off at its end.
    api_errors: int = 0
    compacted: bool = False
    interrupted: bool = False

    @property
    def ended(self) -> datetime:
        return self.steps[-1].answered + timedelta(seconds=4)


def iso(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def new_id(chance: random.Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128), version=4))


def review_of(chance: random.Random, story: Story) -> Story:
    """A subagent's work, which follows a turn."""
    project = next(each["path"] for each in MATERIAL["projects"] if PurePosixPath(each["path"]).name in story.project)
    review = invent(chance, story.ended, most_steps=6, project=project, folder=story.project)
    return replace(review, prompt=f"Review the change made for this request: {story.prompt}")


def changed_lines(step: Step) -> tuple[str, str]:
    """What an edit replaces, and with what."""
    old, new = range(step.usage.output % 7 + 1), range(step.usage.fresh % 23 + 1)
    return "\n".join(f"total_{line}" for line in old), "\n".join(f"subtotal_{line}" for line in new)


def start_times(chance: random.Random, now: datetime, count: int) -> list[datetime]:
    """In working hours of the last weeks, oldest first, and two within the last day."""
    midnight = now.replace(hour=0, minute=0, second=0, microsecond=0)
    past = [midnight + timedelta(days=-chance.randint(2, DAYS), hours=chance.uniform(8, 18)) for _ in range(count - 2)]
    return [*sorted(past), now - timedelta(hours=20), now - timedelta(hours=2)]


def invent(
    chance: random.Random,
    started: datetime,
    *,
    most_steps: int = 24,
    project: str | None = None,
    folder: str | None = None,
) -> Story:
    """``project`` chooses the material, and ``folder`` is where it is checked out."""
    projects = [each for each in MATERIAL["projects"] if project in (None, each["path"])]
    chosen = chance.choices(projects, [len(each["tasks"]) for each in projects])[0]
    chosen = chosen | {"path": folder or chosen["path"]}
    steps, moment, context = [], started, chance.randint(9_000, 16_000)
    for _ in range(chance.randint(3, most_steps)):
        usage = Usage(fresh=chance.randint(300, 4_000), cached=context, output=chance.randint(60, 900))
        steps.append(_step(chance, chosen, moment, usage))
        moment, context = steps[-1].answered, context + usage.fresh + usage.output
    return Story(
        id=new_id(chance),
        project=chosen["path"],
        started=started,
        prompt=chance.choice(chosen["tasks"]),
        steps=tuple(steps),
        ending=chance.choice(MATERIAL["remarks"]["endings"]).format(**_names(chance, chosen)),
        ending_usage=Usage(fresh=chance.randint(200, 900), cached=context, output=chance.randint(80, 400)),
    )


def _names(chance: random.Random, project: dict[str, Any]) -> dict[str, str]:
    file = PurePosixPath(chance.choice(project["files"]))
    module = file.parent.name if file.stem == "main" else file.stem
    return {"file": str(file), "module": module, "project": project["path"]}


def _step(chance: random.Random, project: dict[str, Any], after: datetime, usage: Usage) -> Step:
    action = chance.choices(list(_ACTIONS), list(_ACTIONS.values()))[0]
    names, call = _names(chance, project), _call(chance, project, action)
    failed = "error" in call and chance.random() < _FAILURE_RATES[action]
    called = after + timedelta(seconds=chance.uniform(2, 25))
    return Step(
        action=action,
        target=call["command"].format(**names),
        output=call["error" if failed else "output"].format(**names),
        exit_code=call.get("exit_code", 1) if failed else 0,
        declined=action in ("shell", "edit") and chance.random() < _DECLINE_RATE,
        remark=chance.choice(MATERIAL["remarks"]["steps"]).format(**names) if chance.random() < 0.3 else None,
        usage=usage,
        called=called,
        answered=called + timedelta(seconds=chance.lognormvariate(1 if action in ("shell", "fetch") else -2.5, 0.8)),
    )


def _call(chance: random.Random, project: dict[str, Any], action: Action) -> dict[str, Any]:
    """What is asked for, and the answer if it works and if it does not."""
    test = {"command": project["test"], "output": project["passed"], "error": chance.choice(project["failed"])}
    calls: dict[Action, dict[str, Any]] = {
        "shell": test if chance.random() < 0.55 else chance.choice(MATERIAL["commands"]),
        "read": {"command": "{project}/{file}", "output": project["code"], "error": "No such file: {project}/{file}"},
        "edit": {
            "command": "{project}/{file}",
            "output": "Updated {file}.",
            "error": "The text to replace is not in {file}.",
        },
        "search": {"command": "{module}", "output": "{file}:12\n{file}:47"},
        "fetch": {
            "command": "https://docs.example.com/{module}",
            "output": "# {module}\nA request that meets the rate limit may be retried after a delay.",
            "error": "Request failed with status code 404",
        },
    }
    return calls[action]
