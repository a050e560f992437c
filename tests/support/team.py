"""Laptops that publish below one folder or prefix, and the hub that reads them."""

from dataclasses import dataclass, field
from pathlib import Path

import agentlake
from tests.support.syncing import column, rows
from tests.support.transcripts import write_claude


@dataclass
class Laptop:
    user: str
    home: Path
    url: str

    @property
    def projects(self):
        return self.home / "projects"

    @property
    def store(self):
        return self.home / "store"

    def write(self, session_id, records, **more):
        return write_claude(self.projects, session_id, records, **more)

    def push(self, **options):
        agentlake.sync(self.projects, self.store, **{"user": self.user, "machine": f"{self.user}-pc", **options})
        return self.publish()

    def publish(self, **options):
        return agentlake.publish(self.url, self.store, grace=0, **options)


@dataclass
class Team:
    folder: Path
    url: str
    laptops: dict[str, Laptop] = field(default_factory=dict)

    @property
    def hub(self):
        return self.folder / "hub"

    def laptop(self, user, **sessions):
        """With ``sessions``, it has published them."""
        laptop = self.laptops.setdefault(user, Laptop(user, self.folder / user, f"{self.url}/{user}/pc"))
        for session_id, records in sessions.items():
            laptop.write(session_id, records)
        if sessions:
            laptop.push()
        return laptop

    def sync(self, **options):
        return agentlake.sync(f"team={self.url}", self.hub, **options)

    def sessions(self):
        return column(self.hub, "SELECT session_id FROM sessions ORDER BY 1")

    def owners(self):
        return dict(rows(self.hub, "SELECT session_id, user_name FROM sessions"))


def totals(store):
    """Messages, calls and tokens."""
    counts = ("count(*) FROM messages", "count(*) FROM tool_uses", "sum(total_tokens) FROM token_usage")
    return rows(store, f"SELECT {', '.join(f'(SELECT {each})' for each in counts)}")[0]
