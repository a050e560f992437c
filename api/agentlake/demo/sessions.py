"""Invents a team's sessions: several turns on a branch, with what gets in their way and what comes of them."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import PurePosixPath

from agentlake.demo.stories import MATERIAL, Action, Step, Story, invent, start_times

HOST = "git.example.com"


@dataclass(frozen=True)
class Work:
    """One session. Its id is that of its first turn."""

    turns: tuple[Story, ...]
    remote: str
    branch: str


def invent_work(chance: random.Random, now: datetime, count: int, user: str, *, worktrees: bool) -> Iterator[Work]:
    """Everyone has a clone of every repository."""
    for number, started in enumerate(start_times(chance, now, count)):
        project = MATERIAL["projects"][number % len(MATERIAL["projects"])]
        name, task = PurePosixPath(project["path"]).name, chance.randrange(len(project["tasks"]))
        branch = project["branches"][task] if chance.random() < 0.8 else "main"
        folder = f"/home/{user}/{name}" + f"/.worktrees/{branch}" * (worktrees and number % 5 == 2 and branch != "main")
        turns: list[Story] = []
        for prompt in (project["tasks"][task], *chance.sample(MATERIAL["remarks"]["follow_ups"], chance.randint(0, 2))):
            turn = invent(chance, started, most_steps=10, project=project["path"], folder=folder)
            turns.append(_with_troubles(chance, replace(turn, prompt=prompt)))
            started = turns[-1].ended + timedelta(minutes=chance.uniform(1, 9))
        if branch != "main" and not turns[-1].interrupted:
            turns[-1] = _shipped(chance, turns[-1], f"acme/{name}", branch, turns[0].prompt.split(". ")[0].rstrip("."))
        yield Work(tuple(turns), f"git@{HOST}:acme/{name}.git", branch)


def _with_troubles(chance: random.Random, story: Story) -> Story:
    if chance.random() < 0.5:
        tool = chance.choice(MATERIAL["mcp"])
        failed = chance.random() < tool["failure_rate"]
        story = _then(chance, story, "mcp", tool["name"], tool["error" if failed else "output"], failed=failed)
    failures = [step for step in story.steps if step.action == "shell" and step.exit_code]
    for _ in range(chance.randint(2, 4) if failures and chance.random() < 0.3 else 0):
        story = _then(chance, story, "shell", failures[-1].target, failures[-1].output, failed=True)
    return replace(
        story,
        api_errors=chance.randint(1, 3) if chance.random() < 0.15 else 0,
        compacted=chance.random() < 0.1,
        interrupted=chance.random() < 0.12,
    )


def _shipped(chance: random.Random, story: Story, repository: str, branch: str, subject: str) -> Story:
    committed = f"[{branch} {chance.randbytes(4).hex()[:7]}] {subject}\n 2 files changed"
    story = _then(chance, story, "shell", f'git add -A && git commit -m "{subject}"', committed)
    if chance.random() < 0.6:
        pushed = f"To {HOST}:{repository}.git\n * [new branch]      {branch} -> {branch}"
        story = _then(chance, story, "shell", f"git push -u origin {branch}", pushed)
        url = f"https://{HOST}/{repository}/pull/{chance.randint(100, 999)}"
        story = _then(chance, story, "shell", "gh pr create --fill", url)
    return story


def _then(
    chance: random.Random, story: Story, action: Action, target: str, output: str, *, failed: bool = False
) -> Story:
    """With one more step."""
    last = story.steps[-1]
    called = last.answered + timedelta(seconds=chance.uniform(2, 12))
    answered = called + timedelta(seconds=chance.lognormvariate(0.5, 0.8))
    usage = replace(last.usage, cached=last.usage.cached + last.usage.fresh + last.usage.output)
    step = Step(action, target, output, int(failed), False, None, usage, called, answered)
    return replace(story, steps=(*story.steps, step))
