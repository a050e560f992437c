"""What the code for published stores shares, which needs none of the s3 extra's libraries."""

from dataclasses import dataclass

from agentlake_engine.errors import UsageError


@dataclass(frozen=True)
class Listed:
    bytes: int
    #: By the clock of whatever keeps it, so that no two machines have to agree on the time.
    age_seconds: float


@dataclass(frozen=True)
class Content:
    data: bytes
    #: Changes whenever the data does.
    version: str


def missing_extra() -> UsageError:
    return UsageError(
        "a store in S3 needs agentlake's s3 extra", hint="Run `pip install '.[s3]'` in agentlake's source folder."
    )
