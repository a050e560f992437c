"""One conversation for every format. Each turn is a prompt, calls that end in each of the four ways, and an answer.

A format joins the conformance and fuzz tests with a module in ``specimens`` that lists its ``SPECIMENS``.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from tests.ingest.formats.reading import DATABASE_SUFFIXES
from tests.support import transcripts as t

SESSION = t.codex_id(1)
PROMPT = "Répare le café"
ANSWER = "done"
MISSING = "ls: /srv/my-app/build: No such file or directory"
COMMANDS = {"good": "true", "bad": "ls build", "refused": "rm -r .", "cut": "sleep 9"}
OUTCOMES = {"good": "ok", "bad": "error", "refused": "declined", "cut": "unfinished"}
#: Of one turn: two responses, each of 10 tokens in and 5 out.
TOKENS = 30
#: Put it wherever the agent keeps credentials. It must never reach a store.
SECRET = "madeupsecret"


class Call(NamedTuple):
    """``bad`` exits with 2 and prints :data:`MISSING`. The user declines ``refused``, and ``cut`` has no result."""

    kind: str
    id: str
    command: str


@dataclass(frozen=True)
class Turn:
    """The prompt is at second 0, the response with the calls at 1, their results at 3, and the answer at 4."""

    number: int = 0
    prompt: str = PROMPT
    answer: str = ANSWER

    def id(self, name):
        return f"{name}-{self.number}" if self.number else name

    def at(self, second):
        return 100 * self.number + second

    def iso(self, second):
        return t.iso(self.at(second))

    def millis(self, second):
        return t.millis(self.at(second))

    @property
    def calls(self):
        return [Call(kind, self.id(kind), command) for kind, command in COMMANDS.items()]


@dataclass(frozen=True)
class Specimen:
    """How one kind of file or database holds the conversation. The defaults are those of an agent that records all."""

    name: str
    #: Takes a folder, which may not exist, and a list of turns. Returns the file.
    write: Callable
    session: str = SESSION
    project: str = t.PROJECT
    #: The outcomes that differ from :data:`OUTCOMES`, because the agent cannot record them.
    outcomes: dict = field(default_factory=dict)
    #: Of one turn, and how many rows of usage it gives. None where no usage is recorded.
    tokens: int | None = TOKENS
    responses: int = 2
    #: The session has one total, which the agent overwrites.
    running_total: bool = False
    #: What the agent does not record, of ``times``, ``call ids``, ``results``, ``exit codes`` and ``durations``.
    lacks: tuple = ()
    #: The variables that move its default locations, each with where a value of ``~/moved`` puts one of them.
    moved_by: dict = field(default_factory=dict)
    #: Lines that reach the code which the conversation does not, for the fuzz tests.
    more: tuple = ()

    def written(self, folder, prompt=PROMPT):
        return self.write(folder, [Turn(prompt=prompt)])


@cache
def specimens():
    paths = sorted(Path(__file__).with_name("specimens").glob("*.py"))
    modules = (import_module(f"tests.ingest.formats.specimens.{path.stem}") for path in paths)
    return {each.name: each for module in modules for each in module.SPECIMENS}


@cache
def shaped(*suffixes):
    """The names of the specimens whose files have one of those suffixes."""
    with TemporaryDirectory() as folder:
        return [name for name, each in specimens().items() if each.written(Path(folder, name)).suffix in suffixes]


def lines():
    return shaped(".jsonl")


def documents():
    return shaped(".json")


def databases():
    return shaped(*DATABASE_SUFFIXES)
