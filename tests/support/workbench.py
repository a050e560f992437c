"""The sessions that the workbench's tests read."""

from tests.support.transcripts import (
    claude_assistant,
    claude_user,
    text,
    tool_result,
    tool_use,
    write_claude,
    write_claude_subagent,
)

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
LONG_SESSION = 10_000
MANY = 130
DAY = 86_400
DOT = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg=="
PICTURE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DOT}}
FILLER = "".join(f"step {n} went well\n" for n in range(300))


def call(name, at, output, tool="Bash", error=False, **params):
    return [
        claude_assistant(name, [tool_use(f"toolu_{name}", tool, **params)], at),
        claude_user(f"{name}-result", [tool_result(f"toolu_{name}", output, error)], at + 1),
    ]


def write_sessions(projects):
    deploy = [
        claude_user("ask", "deploy the site"),
        *call(
            "make",
            1,
            f"Exit code 2\n{FILLER}error: quota exceeded 🚀 in zanzibar\n{FILLER}",
            error=True,
            command=f"make deploy\n{FILLER}",
        ),
        *call("refused", 3, "The user doesn't want to proceed with this tool use.", error=True, command="rm -r build"),
        claude_assistant("answer", "It failed.", 9),
    ]
    write_claude(projects, "deploy", deploy)
    write_claude_subagent(projects, "deploy", "a1", [claude_user("errand", "look at the quota", 5)], "Explore")
    resumed = [claude_user("again", "try once more", 20), *call("retry", 21, "done", command="make again")]
    write_claude(projects, "resumed", [*deploy, *resumed])

    marked_up = [
        claude_user("m1", f"markup {MARKUP} \x07 \u202e", DAY),
        *call("m2", DAY + 1, MARKUP, MARKUP, error=True, command=MARKUP),
        claude_assistant(
            "m3",
            f"**{MARKUP}** ![far](http://far.invalid/a.png) [run](javascript:alert(1))",
            DAY + 3,
            model=f"claude-sonnet-4-5{MARKUP}",
        ),
    ]
    write_claude(projects, "markup", marked_up, cwd=f"/srv/{MARKUP}")

    rich = [
        claude_user("look", [text("make it look like this"), PICTURE], 2 * DAY),
        claude_assistant(
            "plan", "## The plan\n\n- use `retry`\n\n```python\ndef retry(): pass\n```", 2 * DAY + 1, tokens=(10**6, 0)
        ),
        *call(
            "edit",
            2 * DAY + 2,
            "ok",
            "Edit",
            file_path="/home/u/app/a.py",
            old_string="keep\nwait(1)",
            new_string="keep\nwait(30)",
        ),
        *call("lint", 2 * DAY + 4, "10%\r100%\n\x1b[31mThe \x1b[1massignment\x1b[0m is misplaced", command="lint"),
        *call(
            "read",
            2 * DAY + 6,
            f"concatenate a setup\n{FILLER}the cat is set\tup   here\n{FILLER}",
            command="less notes",
        ),
        claude_user("thanks", "thanks, pelican", 2 * DAY + 90),
    ]
    write_claude(projects, "rich", rich, cwd="/home/u/app")
    write_claude(projects, "legacy", [claude_user("old", "an older pelican", 2 * DAY)], cwd="/home/u/app-legacy")

    notes = [(claude_assistant if n % 10 else claude_user)(f"n{n}", f"note {n}.", n) for n in range(LONG_SESSION - 2)]
    write_claude(
        projects,
        "long",
        [*notes, *call("last", LONG_SESSION, "a folded needle", command="true")],
        cwd="/srv/a-folder-with-a-name-that-is-wider-than-a-phone/long",
    )
    write_claude_subagent(projects, "long", "a2", [claude_user("aside", "a side errand", 7003.5)], "Explore")

    for n in range(MANY):
        # The oldest costs the most.
        chore = [
            claude_user(f"c{n}", f"chore {n}", n - DAY),
            claude_assistant(f"d{n}", "ok", n - DAY, tokens=((MANY - n) * 10**4, 0)),
        ]
        write_claude(projects, f"chore-{n}", chore, cwd="/srv/chores")
