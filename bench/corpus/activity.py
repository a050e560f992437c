"""What happens in a session, before it is written in an agent's own format."""

from dataclasses import dataclass
from random import Random

from bench.corpus.draws import SPAN_SECONDS, START, Sizes, iso, uuid
from bench.corpus.text import Writer, word_at

#: Each is written once in this many sessions, whatever the size of the corpus, and cannot arise by chance.
PLANTED_SESSIONS = 8
PLANTED_PROMPT = "Why is the quillwort check slow?"
PLANTED_COMMAND = "kubectl rollout undo deploy/ledger-gateway"
#: One line with a word of its own, and one made only of common words.
PLANTED_OUTPUT = "read tcp: ECONNRESET from upstream\ncache lock => retry later; queue is empty"

_PROJECTS = 60
_COMMANDS = {
    "git status --short": 8,
    "git diff {path}": 8,
    "git log --oneline -20": 4,
    "git commit -m '{prose}'": 4,
    "rg -n '{word}' src": 14,
    "sed -n '1,220p' {path}": 14,
    "ls -la {folder}": 6,
    "cat {path}": 5,
    "go test ./internal/{word}/...": 8,
    "pytest -q tests/test_{word}.py": 6,
    "npm run build": 4,
    "cargo check -p {word}": 2,
    "make lint": 3,
    "docker compose logs {word}": 1,
    "python3 - <<'EOF'\n{code}\nEOF": 12,
}
_FAILURES = (
    "error: cannot find {word} in this scope",
    "FAILED tests/test_{word}.py - AssertionError",
    "bash: {word}: command not found",
    "open {path}: permission denied",
    "Error: {word} timed out after 120s",
)
_SCRIPT = Sizes(60, 500, 2400, 5500, 22_000)


@dataclass(frozen=True)
class Shell:
    command: str
    output: str
    exit_code: int


class Activity:
    """One session's project, clock, files and text."""

    def __init__(self, seed: str, *, planted: bool = False) -> None:
        self.random = random = Random(seed)
        self.writer = Writer(random)
        self.id = uuid(random)
        self.project = f"/home/dev/{word_at(200 + int(_PROJECTS * random.random() ** 2.5))}"
        self.seconds = START + random.random() * SPAN_SECONDS
        self._paths: list[str] = []
        self._plant_prompt = self._plant_shell = planted

    @property
    def owes_shell(self) -> bool:
        """The planted command has yet to run."""
        return self._plant_shell

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def tick(self) -> str:
        self.seconds += 0.01 + self.random.expovariate(1 / 4)
        return iso(self.seconds)

    def prose(self, sizes: Sizes) -> str:
        return self.writer.text("prose", sizes.draw(self.random)).strip() or "Done."

    def code(self, sizes: Sizes) -> str:
        return self.writer.text("code", sizes.draw(self.random))

    def prompt(self, sizes: Sizes) -> str:
        planted, self._plant_prompt = self._plant_prompt, False
        return f"{self.prose(sizes)} {PLANTED_PROMPT}" if planted else self.prose(sizes)

    def path(self) -> str:
        if not self._paths or self.chance(0.25):
            suffix = self.random.choice(("py", "go", "ts", "rs", "md"))
            self._paths.append(f"{self.project}/src/{self.writer.word()}/{self.writer.word()}.{suffix}")
        return self.random.choice(self._paths)

    def shell(self, sizes: Sizes, failure_rate: float) -> Shell:
        [shape] = self.random.choices(list(_COMMANDS), list(_COMMANDS.values()))
        shows_code = shape.startswith(("sed", "cat", "git diff"))
        output = self.writer.text("code" if shows_code else "output", sizes.draw(self.random))
        if self._plant_shell:
            self._plant_shell = False
            return Shell(PLANTED_COMMAND, f"{output}\n{PLANTED_OUTPUT}", 1)
        if self.chance(failure_rate):
            return Shell(self._fill(shape), f"{output}\n{self._fill(self.random.choice(_FAILURES))}", 1)
        return Shell(self._fill(shape), output, 0)

    def _fill(self, shape: str) -> str:
        path = self.path()
        return shape.format(
            path=path,
            folder=path.rpartition("/")[0],
            word=self.writer.word(),
            prose=self.writer.text("prose", 60) if "{prose}" in shape else "",
            code=self.code(_SCRIPT) if "{code}" in shape else "",
        )
