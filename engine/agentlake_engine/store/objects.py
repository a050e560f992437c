"""What the code for published stores shares, which needs none of the s3 extra's libraries."""

import re
from dataclasses import dataclass

from agentlake_engine.errors import UsageError

_URL = re.compile(r"(?i:s3)://?(?P<bucket>[\w.-]+)(?:/(?P<prefix>[^?#]*))?", re.ASCII)
CREDENTIALS_HINT = "Set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."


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


def is_remote(location: str) -> bool:
    """A ``Path`` leaves only one slash of the two."""
    return location[:4].lower() == "s3:/"


def plain_url(url: str) -> str:
    """The one way to write an S3 URL."""
    if not (found := _URL.fullmatch(url)):
        # The text is not repeated, since it may hold a password or a signature.
        raise UsageError("a store's URL must be s3://BUCKET/PREFIX, with no credentials", hint=CREDENTIALS_HINT)
    return "s3://" + "/".join([found["bucket"], *filter(None, (found["prefix"] or "").split("/"))])


def missing_extra() -> UsageError:
    return UsageError(
        "a store in S3 needs agentlake's s3 extra", hint="Run `pip install '.[s3]'` in agentlake's source folder."
    )
