"""The address of a Spark Connect server, and what may be said of its failures."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from agentlake_engine.errors import ClusterError, Error, QueryError, UnsupportedError, UsageError
from agentlake_engine.spark.types import LOCAL_HINT
from agentlake_engine.spark.values import RAISED

_URL = re.compile(
    r"sc://(?P<endpoint>(?:[\w.-]+|\[[0-9a-fA-F:.]+\])(?::\d{1,5})?)(?:/(?P<options>(?:;[\w.-]+=[^;=\s#?]*)*))?"
)
_SECRET_VARIABLES = (
    "AWS_ACCESS_KEY_ID",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "SPARK_CONNECT_AUTHENTICATE_TOKEN",
)
#: The cluster has credentials of its own, which S3 may quote in a refusal.
_QUOTED_CREDENTIAL = re.compile(r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|(?i:(?:credential|signature|token)[\w-]*[=>])[^\s&<]+")
_BAD_VALUE = re.compile(r"overflow|out.of.range|can't cast|too large to store|cannot be represented", re.I)
_LONGEST_MESSAGE = 600


@dataclass(frozen=True)
class Remote:
    #: May hold a token, so only ``endpoint`` is ever shown.
    url: str = field(repr=False)
    endpoint: str

    @classmethod
    def parse(cls, url: str) -> "Remote":
        if not (found := _URL.fullmatch(url)):
            raise UsageError(
                "the remote is not the address of a Spark Connect server",
                hint="Write sc://HOST:PORT, or sc://HOST:PORT/;use_ssl=true;token=TOKEN with = in a value as %3D.",
            )
        return cls(url, found["endpoint"])

    def unreachable(self) -> Error:
        return ClusterError(
            f"no Spark Connect server answers at {self.endpoint}",
            hint="Check its host and port (15002 by default), and whether it expects TLS, which a token turns on.",
        )

    def explain(self, error: BaseException) -> Error:
        text = str(error)
        if raised := RAISED.search(text):
            if raised[1] == "invalid":
                return QueryError(raised[2])
            return UnsupportedError(f"a row needs {raised[2]}, which Spark cannot give exactly", hint=LOCAL_HINT)
        # What follows these quotes the translated statement, or the server's own code.
        message = self._without_secrets(re.split(r"\n\s*(?:== SQL|JVM stacktrace|debug_error_string)", text)[0])
        message = " ".join(message.split())[:_LONGEST_MESSAGE]
        if _BAD_VALUE.search(message):
            return QueryError(f"a value is out of range: {message}")
        return ClusterError(
            f"the Spark Connect server at {self.endpoint} failed: {message}",
            hint="It must accept your token, and reach the store and any target at the same address as you do.",
        )

    def _without_secrets(self, text: str) -> str:
        options = [option.split("=") for option in self.url.split(";")[1:]]
        secrets = {form for name, value in options if name != "use_ssl" for form in (value, unquote(value))}
        secrets |= {os.environ.get(name, "") for name in _SECRET_VARIABLES}
        for secret in sorted(filter(None, secrets), key=len, reverse=True):
            text = text.replace(secret, "***")
        return _QUOTED_CREDENTIAL.sub("***", text)
